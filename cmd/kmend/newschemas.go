package main

import (
	"strings"

	"github.com/kmend/kmend/host"
	"github.com/kmend/kmend/internal/wiring"
	"github.com/kmend/kmend/sdk/wire"
	"github.com/kmend/kmend/stream"
)

// newSchemasOf says whether the plugins of a stream or a redrive may derive schemas.
func newSchemasOf(o stream.Options) wire.NewSchemas {
	value, _ := host.ExpandWith(o.Config["output.register.schemas"], o.Config, o.Client) // Options.Check reports what is wrong
	redrive := wiring.Attached(&o).Redrive
	if redrive != nil && redrive.RegisterSchemas || redrive == nil && strings.EqualFold(strings.TrimSpace(value), "true") {
		return wire.NewSchemasAllowed
	}
	return wire.NewSchemasNotAsked
}
