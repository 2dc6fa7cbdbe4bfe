package main

import (
	"context"
	"errors"
	"slices"

	"github.com/kmend/kmend/sdk"
)

type filter struct{}

func (*filter) Mend(_ context.Context, r *sdk.Record) error {
	r.Drop()
	return nil
}

type insertHeader struct {
	Name  string `key:"header,required" help:"The header's name."`
	Value string `key:"value.literal,required" help:"Its value, written as it stands."`
}

func (p *insertHeader) Mend(_ context.Context, r *sdk.Record) error {
	r.Headers = append(r.Headers, sdk.Header{Name: p.Name, Value: sdk.Bytes([]byte(p.Value))})
	return nil
}

type dropHeaders struct {
	Names []string `key:"headers,required" help:"The names of the headers to remove, in their exact case."`
}

func (p *dropHeaders) Validate() error {
	if slices.Contains(p.Names, "__key_schema_id") || slices.Contains(p.Names, "__value_schema_id") {
		return errors.New("headers names a schema's id, without which no consumer could read the record; take it off the list")
	}
	return nil
}

func (p *dropHeaders) Mend(_ context.Context, r *sdk.Record) error {
	r.Headers = slices.DeleteFunc(r.Headers, func(h sdk.Header) bool { return slices.Contains(p.Names, h.Name) })
	return nil
}
