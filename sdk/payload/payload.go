// Package payload reads and edits what is inside a record's key or value, whatever
// its format. Bytes that a plugin does not change stay exactly as they were.
//
//	type upper struct {
//		Fields payload.Fields `key:"fields" help:"Fields to change."`
//	}
//
//	func (p *upper) Mend(_ context.Context, r *sdk.Record) error {
//		return payload.Value(r).EditStrings(p.Fields, func(s *payload.String) error {
//			s.Set(strings.ToUpper(s.Text()))
//			return nil
//		})
//	}
//
// # Formats
//
// The key.converter and value.converter settings declare JSON, JSON in Kafka
// Connect's schema envelope, or text, which is one string with an empty path. In
// an envelope, paths start inside "payload", the schema is never changed, and
// fields of type bytes are not strings.
//
// With no converter, a JSON object or array is recognised, and so is an envelope.
// Anything else is opaque: reading or editing it is an error that names the
// setting. Null and empty data have no fields, and pass without an error.
//
// An edit that fails changes nothing, and errors never quote data. Values may nest
// 10,000 levels deep.
package payload

import (
	"github.com/kmend/kmend/sdk"
	"github.com/kmend/kmend/sdk/payload/internal/jsontext"
)

// Part is a record's key or value. Edits go straight to the record.
type Part struct {
	record *sdk.Record
	isKey  bool
}

// Key returns the record's key.
func Key(r *sdk.Record) Part { return Part{record: r, isKey: true} }

// Value returns the record's value.
func Value(r *sdk.Record) Part { return Part{record: r} }

// MayContain reports false if no string or member name in the fields holds text,
// however the format spells it. It is a search of the bytes, which neither parses
// nor allocates: use it to pass over clean records. True may be a false alarm.
func (p Part) MayContain(fields Fields, text string) bool {
	b, _ := p.data().Get()
	if len(b) == 0 {
		return false
	}
	if p.format() == sdk.FormatText {
		fields.usage.Glimpse(func(string) bool { return false })
		return jsontext.ContainsPlain(b, text)
	}
	if jsontext.Contains(b, text) {
		return true
	}
	fields.usage.Glimpse(func(name string) bool { return jsontext.Contains(b, name) })
	return false
}

// EditStrings calls edit for each string value in the fields, in order, at any
// depth. It stops at the first error, and returns it.
func (p Part) EditStrings(fields Fields, edit func(*String) error) error {
	return p.visit(fields, visitor{text: edit})
}

// EditNames is like [Part.EditStrings] for the names of members and the keys of
// maps. It is an error to make two names of one object equal, or to change a
// name that a schema declares.
func (p Part) EditNames(fields Fields, edit func(*String) error) error {
	return p.visit(fields, visitor{name: edit})
}

// EditFields calls edit for each value that a path of fields names, whatever its
// type, and not again for those inside it. With no paths, that is the whole
// payload. It stops at the first error, and returns it.
func (p Part) EditFields(fields Fields, edit func(*Field) error) error {
	return p.visit(fields, visitor{field: edit})
}

// visitor is what a walk calls. One of its functions is set.
type visitor struct {
	text, name func(*String) error
	field      func(*Field) error
}

func (p Part) visit(fields Fields, v visitor) error {
	b, _ := p.data().Get()
	if len(b) == 0 {
		return nil
	}
	doc, err := p.open(b)
	if err != nil {
		return err
	}
	edited, err := doc.walk(fields, v)
	if err == nil && edited != nil {
		*p.data() = sdk.Bytes(edited)
	}
	return err
}

func (p Part) data() *sdk.Data {
	if p.isKey {
		return &p.record.Key
	}
	return &p.record.Value
}

func (p Part) format() sdk.Format {
	if p.isKey {
		return p.record.Origin().KeyFormat
	}
	return p.record.Origin().ValueFormat
}

func (p Part) name() string {
	if p.isKey {
		return "key"
	}
	return "value"
}
