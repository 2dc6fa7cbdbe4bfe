package host

// The choice between two Protobuf messages, where serializers count a record's message indexes in two ways.

import (
	"fmt"

	"github.com/kmend/kmend/host/internal/registry"
	"github.com/kmend/kmend/sdk"
	"github.com/kmend/kmend/sdk/payload"
	"github.com/kmend/kmend/sdk/wire"
)

// messageChoice has the layouts of the two messages, and what holds for data that fits both or neither.
type messageChoice struct {
	withEntries, withoutEntries *layout
	both, neither               *layout
}

// newMessageChoice takes the layout that counts the entry types of maps, and the one that does not.
func (s *Schemas) newMessageChoice(side *side, id registry.ID, d *registry.Definition, withEntries, withoutEntries *layout) *layout {
	problem := func(text string) *layout {
		return s.newHandle(&wire.Schema{ID: id.String(), Problem: fmt.Sprintf("its message indexes can mean two messages of schema %v, and %s", id, text)}, nil)
	}
	choice := &messageChoice{withEntries: withEntries, withoutEntries: withoutEntries}
	choice.neither = problem("it fits neither; check that the schemas are those of the registry that it was written with")
	switch {
	case side.normalized != nil && *side.normalized:
		choice.both = withoutEntries
	case side.normalized != nil || !d.Registered():
		choice.both = withEntries
	default:
		// By default, serializers register a text that spells the entry types out. This one has
		// map<…>, so it was normalized or registered by hand, and its writers may count either way.
		choice.both = problem(fmt.Sprintf("it fits both; set %s.converter.normalize.schemas to true if its writer does not count "+
			"the entry types of maps among the nested messages, or to false if it does", side.name))
	}
	return &layout{choice: choice}
}

func (c *messageChoice) choose(data []byte) *layout {
	fitsWith := fits(c.withEntries.schema, data)
	fitsWithout := fits(c.withoutEntries.schema, data)
	switch {
	case fitsWith && fitsWithout:
		return c.both
	case fitsWith:
		return c.withEntries
	case fitsWithout:
		return c.withoutEntries
	}
	return c.neither
}

// fits reports whether package payload can read data by a layout.
func fits(described *wire.Schema, data []byte) bool {
	probe := sdk.NewRecord(sdk.Origin{ValueSchema: described})
	probe.Value = sdk.Bytes(data)
	return payload.Value(probe).EditFields(payload.Fields{}, func(*payload.Field) error { return nil }) == nil
}
