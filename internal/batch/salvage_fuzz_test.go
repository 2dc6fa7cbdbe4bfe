package batch

import (
	"bytes"
	"testing"

	"github.com/kmend/kmend/internal/codec"
	"github.com/kmend/kmend/sdk/wire"
)

// The file of salvaged records can be read again, whatever was made out in the damage.
func FuzzSalvagedLines(f *testing.F) {
	for _, raw := range soundSamples() {
		f.Add(raw)
	}
	var coder codec.Coder
	f.Fuzz(func(t *testing.T, data []byte) {
		records := Records{Topic: "t"}
		Salvage(&coder, data, 0, 100, &records)
		file := wire.AppendLines(nil, records.List...)
		var again []byte
		for record, err := range wire.ReadLines(bytes.NewReader(file)) {
			if err != nil {
				t.Fatalf("%v in %s", err, file)
			}
			again = wire.AppendLines(again, record)
		}
		if !bytes.Equal(again, file) {
			t.Errorf("%s is read as %s", file, again)
		}
	})
}
