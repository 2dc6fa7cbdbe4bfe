package offline

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"testing"

	"github.com/kmend/kmend/host"
	"github.com/kmend/kmend/internal/testlog"
)

// laggingChain matches every record. It holds up partition 0 until the other
// worker has finished partition 1 and come to 2, and then returns err for it.
type laggingChain struct {
	chainFunc
	overtaken chan struct{}
	err       error
}

func (c laggingChain) Mend(ctx context.Context, records []host.Record) ([]host.Outcome, error) {
	switch records[0].Partition {
	case 0:
		if <-c.overtaken; c.err != nil {
			return nil, c.err
		}
	case 2:
		close(c.overtaken)
	}
	return destroy.Mend(ctx, records)
}

// scanOvertaken returns the partition of each match. Partition 1 has n records, and 0 and 2 have one.
func scanOvertaken(t *testing.T, n int, failure error) (partitions []int32) {
	dir := smallDir(t)
	for partition, count := range []int{1, n, 1} {
		records := make([]host.Record, count)
		for i := range records {
			records[i] = host.Record{Offset: int64(i), Value: []byte("v")}
		}
		testlog.Write(t, filepath.Join(dir, fmt.Sprint("t-", partition), firstSegment), testlog.Batch(records...))
	}
	var next [3]int64
	_, err := Scan(t.Context(), ScanOptions{
		Source: Source{DataDirs: []string{dir}, Workers: 2},
		Chain:  laggingChain{overtaken: make(chan struct{}), err: failure},
		OnMatch: func(m Match) {
			if m.Offset != next[m.Partition] {
				t.Errorf("partition %d: got offset %d, want %d", m.Partition, m.Offset, next[m.Partition])
			}
			partitions, next[m.Partition] = append(partitions, m.Partition), m.Offset+1
		},
	})
	if !errors.Is(err, failure) {
		t.Fatalf("got %v, want %v", err, failure)
	}
	return partitions
}

func TestMatchesKeepTheirOrderWhenAWorkerOvertakes(t *testing.T) {
	if got := scanOvertaken(t, 2, nil); !slices.Equal(got, []int32{0, 1, 1, 2}) {
		t.Errorf("the matches came from partitions %v", got)
	}
}

func TestTooManyMatchesDoNotWait(t *testing.T) {
	const maxHeld = 50_000 // as the manual says
	if got := scanOvertaken(t, maxHeld+10, nil); len(got) != maxHeld+12 || slices.Index(got, 0) < maxHeld {
		t.Errorf("there were %d matches, and that of partition 0 was number %d", len(got), slices.Index(got, 0))
	}
}

func TestFailedScanListsTheMatchesThatWaited(t *testing.T) {
	if got := scanOvertaken(t, 2, errors.New("the plugin died")); len(got) < 2 || !slices.Equal(got[:2], []int32{1, 1}) {
		t.Errorf("the matches came from partitions %v", got)
	}
}
