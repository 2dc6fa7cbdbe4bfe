package main

import (
	"errors"

	"github.com/kmend/kmend/sdk/payload"
	"github.com/kmend/kmend/sdk/wire"
)

var errBroken = errors.New("has a match that reaches beyond a string, and masking it would break the record; use erase or destroy-value")

func isBinary(schema *wire.Schema) bool {
	return schema != nil && (schema.Encoding == wire.Avro || schema.Encoding == wire.Protobuf)
}

func decodes(part payload.Part) bool {
	return part.EditFields(payload.Fields{}, func(*payload.Field) error { return nil }) == nil
}

// maskBinary masks Avro or Protobuf value by value, and so never a length. A
// number is not stored as its digits, so it counts only in fields that are named.
func (p *redact) maskBinary(part payload.Part, fields payload.Fields) error {
	text := func(s *payload.String) error {
		if b := []byte(s.Text()); p.matcher.Mask(b, byte(p.Blank)) {
			s.Set(string(b))
		}
		return nil
	}
	if err := part.EditStrings(fields, text); err != nil {
		return err
	}
	if err := part.EditNames(fields, text); err != nil {
		return err
	}
	return part.EditScalars(fields, func(f *payload.Field) error {
		b, isBytes := f.Value().([]byte)
		switch digits, number, _ := f.Text(); {
		case number && p.hasFields && p.matcher.Match([]byte(digits)) && isBytes:
			f.Set(make([]byte, len(b)))
		case number && p.hasFields && p.matcher.Match([]byte(digits)):
			f.Set(0)
		case isBytes && !number && p.matcher.Mask(b, byte(p.Blank)):
			f.Set(b)
		}
		return nil
	})
}
