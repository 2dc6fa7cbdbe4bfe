package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kmend/kmend/sdk"
	"github.com/kmend/kmend/sdk/datatype"
	"github.com/kmend/kmend/sdk/payload"
)

type insertField struct {
	Topic       string  `key:"topic.field" help:"A name for the topic. Each name may end in ! for a required field, or in ? for an optional one, which is the default."`
	Partition   string  `key:"partition.field" help:"A name for the input's partition."`
	Offset      string  `key:"offset.field" help:"A name for the input's offset."`
	Timestamp   string  `key:"timestamp.field" help:"A name for the record's timestamp."`
	Static      string  `key:"static.field" help:"A name for static.value."`
	StaticValue *string `key:"static.value" help:"A string."`
	ignoredDefaultsSetting

	side       side
	insertions []insertion
	members    []payload.Member // of the present record
}

type insertion struct {
	name  string
	t     *datatype.Type
	value func(*sdk.Record) any // nil if the record has none
}

func (p *insertField) Validate() error {
	if p.Static != "" && p.StaticValue == nil {
		return errors.New("static.field needs static.value")
	}
	p.plan(p.Topic, datatype.Type{Kind: datatype.String}, func(r *sdk.Record) any { return r.Topic() })
	p.plan(p.Partition, datatype.Type{Kind: datatype.Int32}, func(r *sdk.Record) any { return int64(r.Origin().Partition) })
	p.plan(p.Offset, datatype.Type{Kind: datatype.Int64}, func(r *sdk.Record) any { return r.Origin().Offset })
	p.plan(p.Timestamp, timeTypes[targetTimestamp], func(r *sdk.Record) any {
		if when := r.Origin().Time; !when.IsZero() {
			return when.UnixMilli()
		}
		return nil
	})
	if p.Static != "" {
		var text any = *p.StaticValue
		p.plan(p.Static, datatype.Type{Kind: datatype.String}, func(*sdk.Record) any { return text })
	}
	if len(p.insertions) == 0 {
		return errors.New("nothing is inserted; set topic.field, partition.field, offset.field, timestamp.field or static.field")
	}
	for i, each := range p.insertions {
		if each.name == "" || slices.ContainsFunc(p.insertions[:i], func(earlier insertion) bool { return earlier.name == each.name }) {
			return errors.New("each new field needs a name of its own")
		}
	}
	return nil
}

func (p *insertField) plan(setting string, t datatype.Type, value func(*sdk.Record) any) {
	setting = strings.TrimSpace(setting)
	if setting == "" {
		return
	}
	name, required := strings.CutSuffix(setting, "!")
	if !required {
		name = strings.TrimSuffix(name, "?")
	}
	t.Optional = !required
	p.insertions = append(p.insertions, insertion{name, &t, value})
}

func (p *insertField) ValidateFormats(empty *sdk.Record) error { return p.side.checkNewFields(empty) }

func (p *insertField) Mend(_ context.Context, r *sdk.Record) error {
	part := p.side.of(r)
	whole, err := structOrNull(part)
	if err != nil || whole.IsNull() {
		return err
	}
	t, err := whole.Type().Derive(p, p.widen)
	if err != nil {
		return err
	}
	p.members = whole.AppendMembers(p.members[:0])
	for _, each := range p.insertions {
		value := each.value(r)
		if value == nil && t == nil {
			continue
		}
		if p.members, err = addMember(p.members, each.name, payload.DatumOf(value, nil)); err != nil {
			return err
		}
	}
	return part.SetDatum(payload.DatumOf(p.members, nil), t)
}

// addMember takes the place of a null of that name, as that loses nothing.
func addMember(members []payload.Member, name string, value payload.Datum) ([]payload.Member, error) {
	for i := range members {
		if members[i].Name != name {
			continue
		}
		if !members[i].Value.IsNull() {
			return nil, errNameTaken(name)
		}
		members[i].Value = value
		return members, nil
	}
	return append(members, payload.Member{Name: name, Value: value}), nil
}

func (p *insertField) widen(old *datatype.Type) (*datatype.Type, error) {
	t, err := requiredStruct(old)
	for i := 0; i < len(p.insertions) && err == nil; i++ {
		err = addField(t, p.insertions[i].name, p.insertions[i].t)
	}
	return t, err
}

type setSchemaMetadata struct {
	Name    string `key:"schema.name" help:"The schema's new name."`
	Version *int32 `key:"schema.version" help:"Its new version."`
	ignoredDefaultsSetting

	side side
}

func (p *setSchemaMetadata) Validate() error {
	p.Name = strings.TrimSpace(p.Name)
	if p.Name == "" && p.Version == nil {
		return errors.New("set schema.name, schema.version or both")
	}
	return nil
}

func (p *setSchemaMetadata) ValidateFormats(empty *sdk.Record) error {
	return p.side.checkNewType(empty)
}

func (p *setSchemaMetadata) Mend(_ context.Context, r *sdk.Record) error {
	part := p.side.of(r)
	whole, err := part.Datum()
	if err != nil || whole.IsNull() && whole.Type() == nil {
		return err
	}
	if whole.Type() == nil {
		return fmt.Errorf("the %s has no schema that kmend can name, as it is plain JSON or Protobuf; remove this step", p.side)
	}
	t, err := whole.Type().Derive(p, func(old *datatype.Type) (*datatype.Type, error) {
		t := old.Copy()
		if p.Name != "" {
			t.Name = p.Name
		}
		if p.Version != nil {
			t.Version = int(*p.Version)
		}
		return t, nil
	})
	if err != nil {
		return err
	}
	return part.SetDatum(whole, t)
}
