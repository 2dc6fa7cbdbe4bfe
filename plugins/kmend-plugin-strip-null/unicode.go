package main

import (
	"bytes"
	"context"
	"unicode/utf8"

	"github.com/kmend/kmend/sdk"
	"github.com/kmend/kmend/sdk/payload"
)

type fixUnicode struct {
	Fields      payload.Fields `key:"fields" help:"Paths in the value to repair. Empty or * means all."`
	Replacement replacement    `key:"replacement" help:"What takes the place of each fault. On disk, an invalid byte needs one of one byte, such as ?."`
}

func (p *fixUnicode) ValidateFormats(empty *sdk.Record) error {
	return payload.Value(empty).CheckPaths(p.Fields)
}

func (p *fixUnicode) Mend(_ context.Context, r *sdk.Record) error {
	b, _ := r.Value.Get()
	mayHoldHalf := bytes.Contains(b, []byte(`\ud`)) || bytes.Contains(b, []byte(`\uD`))
	// MayContain finds nothing here, but keeps the tally of paths and has unreadable data fail.
	// Avro and Protobuf can be valid as a whole, with a character that a length completes.
	if r.Origin().ValueSchema == nil && !mayHoldHalf && utf8.Valid(b) && !payload.Value(r).MayContain(p.Fields, "\xff") {
		return nil
	}
	if err := payload.Value(r).EditStrings(p.Fields, p.repair); err != nil {
		return err
	}
	return payload.Value(r).EditNames(p.Fields, p.repair)
}

func (p *fixUnicode) repair(s *payload.String) error {
	if utf8.Valid(s.Bytes()) {
		return nil
	}
	text := s.Text()
	for i := 0; i < len(text); {
		r, size := utf8.DecodeRuneInString(text[i:])
		if r == utf8.RuneError && size == 1 {
			// Package payload gives half a surrogate pair as three bytes.
			if rest := text[i:]; len(rest) >= 3 && rest[0] == 0xed && rest[1]&0xe0 == 0xa0 && rest[2]&0xc0 == 0x80 {
				size = 3
			}
			s.Replace(i, i+size, string(p.Replacement))
		}
		i += size
	}
	return nil
}
