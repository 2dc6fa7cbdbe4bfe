package diff

import (
	"testing"

	"github.com/kmend/kmend/internal/findings"
)

// A value that differs shows a field, one that is the same shows none, and what is shown is bounded.
func FuzzCompare(f *testing.F) {
	f.Add(`{"a":[1,{"b":"{\"c\":2}"}]}`, `{"a":[1,{"b":"{\"c\":3}"}],"d":null}`)
	f.Add(base64Of(gzipped(`{"a":"some text that is packed"}`)), gzipped(`{"a":"x"}`))
	f.Add(`{"a":1,"a":2}`, `{"a":1, "a":2}`)
	f.Add(avro("a", 1), protobuf("b"))
	schemas := testSchemas(f)
	f.Fuzz(func(t *testing.T, before, after string) {
		fields, _ := compareRecords(t.Context(), schemas, new(policy), findings.Change{Before: value(before), After: value(after)})
		if (len(fields) == 0) != (before == after) || len(fields) > maxFields {
			t.Errorf("got %+v", fields)
		}
		for _, field := range fields {
			for _, side := range []*Value{field.Old, field.New} {
				if side != nil && len(side.Text) > 2*maxText {
					t.Errorf("%s shows %d bytes", field.Path, len(side.Text))
				}
			}
		}
	})
}
