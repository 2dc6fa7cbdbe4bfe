package offline

import (
	"bytes"
	"context"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/kmend/kmend/host"
	"github.com/kmend/kmend/internal/codec"
	"github.com/kmend/kmend/internal/testlog"
)

// togglingChain changes the first byte of every record, in memory that it reuses.
type togglingChain struct {
	chainFunc
	outcomes []host.Outcome
	values   []byte
}

func (c *togglingChain) Mend(_ context.Context, records []host.Record) ([]host.Outcome, error) {
	c.outcomes, c.values = c.outcomes[:0], c.values[:0]
	for i, r := range records {
		start := len(c.values)
		c.values = append(c.values, r.Value...)
		r.Value = c.values[start:]
		r.Value[0] ^= 1
		c.outcomes = append(c.outcomes, host.Outcome{Index: i, Action: host.Changed, Record: r})
	}
	return c.outcomes, nil
}

// A run allocates for itself, and for each file, chunk and commit. The limit is
// below one allocation a batch.
func TestNothingIsAllocatedForEachRecord(t *testing.T) {
	const batches, perBatch = 1000, 20
	encoder, err := zstd.NewWriter(nil)
	testlog.Must(t, err)
	plain := func(records []host.Record) []byte { return testlog.Batch(records...) }
	packed := func(records []host.Record) []byte {
		return testlog.Wrap(records, uint16(codec.Zstd), encoder.EncodeAll(testlog.Payload(records), nil))
	}
	scan := func(s Source) (Summary, error) {
		s.Selection.Secrets = []string{"a secret that is in no record"}
		return Scan(t.Context(), ScanOptions{Source: s})
	}
	rewrite := func(chain Chain) func(Source) (Summary, error) {
		return func(s Source) (Summary, error) {
			return Rewrite(t.Context(), RewriteOptions{Source: s, Chain: chain, Confirm: yes})
		}
	}
	for name, c := range map[string]struct {
		batch   func([]host.Record) []byte
		command func(Source) (Summary, error)
		changes int64
	}{
		"scan":                 {plain, scan, 0},
		"scan of zstd":         {packed, scan, 0},
		"rewrite of no record": {plain, rewrite(idleChain{}), 0},
		"rewrite of all":       {plain, rewrite(new(togglingChain)), 1},
	} {
		allocations := func(batches int) float64 {
			var log [][]byte
			records := make([]host.Record, perBatch)
			for i := range batches {
				for j := range records {
					records[j] = host.Record{
						Offset: int64(i*perBatch + j), Key: []byte("key"), Value: bytes.Repeat([]byte("value"), 40),
						Headers: []host.Header{{Name: []byte("name"), Value: []byte("value")}},
					}
				}
				log = append(log, c.batch(records))
			}
			source := Source{DataDirs: []string{smallDir(t, log...)}, Workers: 1}
			return testing.AllocsPerRun(1, func() {
				s, err := c.command(source)
				if testlog.Must(t, err); s.Visited != int64(batches*perBatch) || s.Changed != c.changes*s.Visited {
					t.Fatalf("%s: %+v", name, s)
				}
			})
		}
		if more := allocations(2*batches) - allocations(batches); more > batches/2 {
			t.Errorf("%s: %v allocations for %d more records in %d batches", name, more, batches*perBatch, batches)
		}
	}
}
