package payload_test

import (
	"strings"
	"testing"

	"github.com/kmend/kmend/sdk/payload"
	"github.com/kmend/kmend/sdk/sdktest"
)

// In each text, @ is the value and _ is where spaces may stand.
func TestADatumEndsWithItsValue(t *testing.T) {
	const schema = `{"type":"struct","optional":true,"fields":[{"type":"int8","field":"a"}]}`
	for _, c := range []struct{ text, value, want string }{
		{`@_`, `{"a":1}`, `@`},
		{"\ufeff_@_", `[1]`, `@`},
		{`{"schema":` + schema + `,"payload":_@_}_`, `{"a":1}`, `{"schema":` + schema + `,"payload":@}`},
		{`{"payload":_@_,"schema":` + schema + `_}_`, `{"a":1}`, `{"schema":` + schema + `,"payload":@}`},
		{`{"schema":{"type":"int8"},"payload":@_}_`, `1`, `{"schema":{"type":"int8"},"payload":@}`},
		{`{"schema":null,"payload":@_}_`, `"}"`, `{"schema":null,"payload":@}`},
		{`@_`, `{"schema":null,"payload":1,"more":2}`, `@`},
		{`@_`, `{"schema":null,"payload":1,"payload":2}`, `@`},
	} {
		// The later rounds find the envelope among the recent ones.
		for _, space := range []string{"", " \t\r\n", "\x00", "\n\x00 \x00"} {
			text := strings.NewReplacer("@", c.value, "_", space).Replace(c.text)
			r := sdktest.Value(text)
			whole, err := payload.Value(r).Datum()
			if err == nil {
				err = payload.Value(r).SetDatum(whole, whole.Type())
			}
			if got, _ := r.Value.Get(); err != nil || string(got) != strings.Replace(c.want, "@", c.value, 1) {
				t.Errorf("%q became %q, %v", text, got, err)
			}
		}
	}
}

func TestAnIntegerKeepsOutOfAUnionsFloats(t *testing.T) {
	const schema = `{"type":"record","name":"R","fields":[{"name":"n","type":["float","double","int","string"]}]}`
	for name, set := range map[string]func(payload.Part) error{
		"Put": func(p payload.Part) error { return p.Put("n", 5) },
		"SetDatum": func(p payload.Part) error {
			whole, err := p.Datum()
			if err != nil {
				return err
			}
			return p.SetDatum(payload.DatumOf([]payload.Member{{Name: "n", Value: payload.DatumOf(5, nil)}}, nil), whole.Type())
		},
	} {
		r := sdktest.AvroJSON(t, schema, `{"n":"x"}`)
		err := set(payload.Value(r))
		if got, _ := r.Value.Get(); err != nil || string(got[5:]) != "\x04\x0a" {
			t.Errorf("%s wrote %q, %v", name, got, err)
		}
	}
}
