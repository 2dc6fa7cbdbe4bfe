package batch

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"testing"

	"github.com/kmend/kmend/internal/codec"
	"github.com/kmend/kmend/internal/testlog"
	"github.com/kmend/kmend/sdk/wire"
)

// A realBatch is one that a broker wrote, with the records that Kafka's classes read from it.
type realBatch struct {
	name    string
	raw     []byte
	records []wire.Record
}

func realBatches(t testing.TB, fixture string) (batches []realBatch) {
	dir, files := testlog.Unpack(t, fixture), map[string][]byte{}
	for lines := json.NewDecoder(testlog.Open(t, fixture+".records.jsonl.gz")); lines.More(); {
		var line struct {
			File              string
			Position          int
			Size              int `json:"batch_size"`
			Offset, Timestamp int64
			Key, Value        []byte
			Headers           []struct {
				Name  string
				Value []byte
			}
		}
		testlog.Must(t, lines.Decode(&line))
		if files[line.File] == nil {
			data, err := os.ReadFile(filepath.Join(dir, line.File))
			testlog.Must(t, err)
			files[line.File] = data
		}
		if name := fmt.Sprint(line.File, "@", line.Position); len(batches) == 0 || batches[len(batches)-1].name != name {
			batches = append(batches, realBatch{name: name, raw: files[line.File][line.Position:][:line.Size]})
		}
		r := wire.Record{Offset: line.Offset, Timestamp: line.Timestamp, Key: line.Key, Value: line.Value}
		for _, h := range line.Headers {
			r.Headers = append(r.Headers, wire.Header{Name: []byte(h.Name), Value: h.Value})
		}
		batches[len(batches)-1].records = append(batches[len(batches)-1].records, r)
	}
	return batches
}

func TestEveryMagicReadsAsKafkaDoesAndSurvivesAnEdit(t *testing.T) {
	coder, kinds := new(codec.Coder), map[string]bool{}
	for _, real := range append(realBatches(t, "kafka-0.10"), realBatches(t, "kafka-2.8")...) {
		stored := bytes.Clone(real.raw)
		b, got, err := decode(real.raw)
		if err != nil || !reflect.DeepEqual(got, real.records) || !bytes.Equal(stored, real.raw) {
			t.Fatalf("%s is not what Kafka read, or reading changed it: %v", real.name, err)
		}
		if b.FirstOffset != got[0].Offset || b.LastOffset != got[len(got)-1].Offset {
			t.Errorf("%s: bounds %d to %d", real.name, b.FirstOffset, b.LastOffset)
		}
		kinds[fmt.Sprint(b.Magic, b.Codec)] = true
		for _, value := range [][]byte{got[0].Value, real.records[0].Value} {
			copy(value, bytes.Repeat([]byte{'*'}, len(value)))
		}
		fitted, _, err := b.Encode(coder, []byte("x"), true)
		testlog.Must(t, err)
		grown, err := b.EncodeGrown(coder, []byte("x"))
		testlog.Must(t, err)
		if !SameIdentity(stored, fitted[1:]) {
			t.Errorf("%s lost its identity", real.name)
		}
		for _, out := range [][]byte{fitted[1:], grown[1:]} {
			again, got, err := decode(out)
			if err != nil || again.Header != b.Header || !reflect.DeepEqual(got, real.records) {
				t.Fatalf("%s after the edit: %v", real.name, err)
			}
			// Java wrote these seven bytes for a frame with the same descriptor.
			if m, _ := splitMessage(out); b.Magic == 0 && b.Codec == codec.LZ4 && len(b.Plain) <= 64<<10 &&
				(!bytes.HasPrefix(m.value, []byte(brokenFrame)) || !bytes.Contains(stored, []byte(brokenFrame))) {
				t.Errorf("%s has the frame header %x", real.name, m.value[:7])
			}
		}
	}
	if len(kinds) != 4+4+5 {
		t.Errorf("only these were tried: %v", kinds)
	}
}

const brokenFrame = "\x04\x22\x4d\x18\x60\x40\x1a"
