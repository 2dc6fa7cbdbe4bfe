package main

import (
	"context"

	"github.com/kmend/kmend/sdk"
	"github.com/kmend/kmend/sdk/payload"
)

type erase struct {
	Fields payload.Fields `key:"fields" help:"The paths in the value to erase. Empty or * means all."`
	Keep   payload.Fields `key:"keep" help:"The paths to leave as they are, such as op,source,ts_ms."`

	selected payload.Fields
}

func (p *erase) Validate() error {
	p.selected = p.Fields.Except(p.Keep)
	return nil
}

func (p *erase) ValidateFormats(empty *sdk.Record) error {
	return payload.Value(empty).CheckPaths(p.selected)
}

func (p *erase) Mend(_ context.Context, r *sdk.Record) error {
	return payload.Value(r).Erase(p.selected)
}
