package envelope

import (
	"reflect"
	"strings"
	"testing"

	"github.com/kmend/kmend/sdk/internal/jsontext"
)

const head = `{"schema":{"type":"string"},"payload":`

func openValid(b []byte) *Envelope {
	if jsontext.Validate(b) != nil {
		return nil
	}
	return Open(jsontext.Cursor{Text: b, Pos: jsontext.Start(b)})
}

func TestReopenOutlivesTheFirstRecord(t *testing.T) {
	first := []byte(head + `"a"}`)
	openValid(first)
	clear(first)
	if e := Reopen([]byte(head + `"bc"}`)); e == nil || e.Schema().Kind() != "string" {
		t.Errorf("got %+v", e)
	}
}

func TestReopenKnowsEnvelopesThatTakeTurns(t *testing.T) {
	kinds := []string{"string", "int32", "bytes"}
	record := func(kind string) []byte { return []byte(`{"schema":{"type":"` + kind + `"},"payload":null}`) }
	for _, kind := range kinds {
		openValid(record(kind))
	}
	for _, kind := range kinds {
		if e := Reopen(record(kind)); e == nil || e.Schema().Kind() != kind {
			t.Errorf("%s: got %+v", kind, e)
		}
	}
}

func FuzzReopenAgreesWithOpen(f *testing.F) {
	nested := func(levels int) string { return strings.Repeat("[", levels) + strings.Repeat("]", levels) + "}" }
	for _, rest := range []string{`1}`, ` 1}`, `1 } `, `1`, `}`, ``, `1}}`, `1,"more":2}`, `1,"schema":null}`, `"\x"}`, nested(9_999), nested(10_000)} {
		f.Add([]byte(head+`0}`), []byte(head+rest))
	}
	f.Add([]byte(`{"payload":1,"schema":null}`), []byte(`{"payload":1}`))
	f.Add([]byte(head+`0}`), []byte(`{"schema":{"type":"double"},"payload":0}`))
	f.Fuzz(func(t *testing.T, first, second []byte) {
		openValid(first)
		got := Reopen(second)
		if got == nil {
			return
		}
		want := openValid(second)
		if want == nil || got.SchemaAt != want.SchemaAt || got.PayloadAt != want.PayloadAt ||
			got.AllText() != want.AllText() || !reflect.DeepEqual(got.Schema(), want.Schema()) {
			t.Errorf("got %+v, want %+v", got, want)
		}
	})
}
