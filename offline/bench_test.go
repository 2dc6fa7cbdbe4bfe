package offline

import (
	"context"
	"testing"

	"github.com/kmend/kmend/host"
	"github.com/kmend/kmend/internal/testlog"
)

// idleChain changes nothing, so that only the host's work is measured.
type idleChain struct{ chainFunc }

func (idleChain) Mend(context.Context, []host.Record) ([]host.Outcome, error) { return nil, nil }

func BenchmarkRewriteCleanLog(b *testing.B) {
	batches, records := make([][]byte, 4000), make([]host.Record, 32)
	for i := range batches {
		for j := range records {
			records[j] = host.Record{Offset: int64(i*len(records) + j), Key: []byte("key"), Value: make([]byte, 500)}
		}
		batches[i] = testlog.Batch(records...)
	}
	o := RewriteOptions{Source: Source{DataDirs: []string{smallDir(b, batches...)}}, Chain: idleChain{}, Confirm: yes}
	b.ReportAllocs()
	for b.Loop() {
		s, err := Rewrite(b.Context(), o)
		testlog.Must(b, err)
		b.SetBytes(s.Bytes)
	}
}
