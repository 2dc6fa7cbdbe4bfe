package host

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/kmend/kmend/internal/packed"
	"github.com/kmend/kmend/sdk/wire"
	"github.com/kmend/kmend/sdk/wire/pb"
)

// franz-go reads a serializer's prefix too.
func FuzzFraming(f *testing.F) {
	f.Add([]byte("\x00\x00\x00\x00\x07\x04\x02\x00rest"), true)
	f.Add([]byte("\x00\x00\x00\x01\x00\x00"), false)
	f.Fuzz(func(t *testing.T, data []byte, inHeader bool) {
		r, values := Record{Value: data}, side{name: "value", idHeader: "__value_schema_id", format: pb.Format_FORMAT_PROTOBUF}
		if inHeader {
			r = Record{Value: []byte{}, Headers: []wire.Header{{Name: []byte("__value_schema_id"), Value: data}}}
		}
		values.derived = new(derivedLayouts)
		var got framing
		framed := values.framingOf(&r, r.Value, &got)
		var header sr.ConfluentHeader
		id, rest, err := header.DecodeID(data)
		if got.id.GUID != "" {
			return
		}
		if framed != (err == nil) || framed && got.id.Number != uint32(id) {
			t.Fatalf("%q: got %+v, %t; want %d, %v", data, got, framed, id, err)
		}
		indexes, size := messageIndexes(got.rest, nil)
		if len(indexes) == 0 {
			indexes = []int{0}
		}
		want, after, err := header.DecodeIndex(rest, maxIndexes)
		if (size > 0) != (err == nil) || size > 0 && (!slices.Equal(indexes, want) || size != len(rest)-len(after)) {
			t.Fatalf("%q: got %v in %d bytes; want %v, %v", data, indexes, size, want, err)
		}
	})
}

func TestAKnownIDNeedsNoInflating(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "00000000-0000-4000-8000-000000000001.avsc"), []byte(`"string"`), 0o600); err != nil {
		t.Fatal(err)
	}
	s, err := NewSchemas(Options{SchemaDir: dir})
	if err != nil {
		t.Fatal(err)
	}
	stored := packed.DeflateGlue([]byte("\x03\x00\x00\x00\x00\x00\x00\x00\x40\x00\x80\x00\x00\x00\x00\x00\x00\x01\x02x"))
	for _, data := range [][]byte{stored, stored[:wire.GluePrefixSize]} {
		if l, err := s.storedLayout(t.Context(), &s.value, &Record{Value: data}, data); err != nil || l.schema.Source != `"string"` {
			t.Errorf("%q has the layout %+v, %v", data, l.schemaOrNil(), err)
		}
	}
}
