package offline

import (
	"context"
	"io/fs"
	"os"
	"runtime"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/offline/internal/batch"
	"github.com/kmend/kmend/offline/internal/codec"
	"github.com/kmend/kmend/offline/internal/segment"
)

const (
	// Each worker holds some 12 MiB.
	maxDefaultWorkers = 8
	maxWorkers        = 256
)

// A visit is a chunk of a segment in a worker's hands. Its batches overlap the
// selection, but some of their records may lie outside it.
type visit struct {
	*segment.Chunk
	file *segmentFile
	// info describes the file before this run wrote to it.
	info  fs.FileInfo
	coder *codec.Coder
}

// A visitor is what one worker does with each chunk. An error ends the run.
type visitor func(context.Context, visit) error

// walker reads the segments of a plan in parallel, each by one worker and in
// order, and reports what cannot be read. Control batches are passed over.
type walker struct {
	selector *selector
	report   *report
	workers  int
}

func checkWorkers(n int) error {
	if n < 0 || n > maxWorkers {
		return explain.Usagef("--workers must be from 1 to %d", maxWorkers)
	}
	return nil
}

// walk calls newVisitor once for each worker.
func (w walker) walk(ctx context.Context, files []*segmentFile, newVisitor func() visitor) error {
	workers := w.workers
	if workers == 0 {
		workers = min(runtime.GOMAXPROCS(0), maxDefaultWorkers)
	}
	var (
		gate  segment.Gate
		taken atomic.Int64
	)
	group, ctx := errgroup.WithContext(ctx)
	for range min(workers, len(files)) {
		reader, do := segment.NewReader(&gate), newVisitor()
		group.Go(func() error {
			for i := taken.Add(1); i <= int64(len(files)); i = taken.Add(1) {
				if err := w.walkFile(ctx, reader, files[i-1], do); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return group.Wait()
}

func (w walker) walkFile(ctx context.Context, reader *segment.Reader, s *segmentFile, do visitor) error {
	var info fs.FileInfo
	file, err := os.Open(s.path())
	if err == nil {
		defer file.Close()
		info, err = file.Stat()
	}
	if err != nil {
		w.report.problem(s.problem(ReasonUnreadable, 0, explain.Text(err.Error())))
		return ctx.Err()
	}
	return reader.Walk(ctx, file, info.Size(), segment.Visitor{
		Topic: s.Topic, Partition: s.Number,
		Want: func(h batch.Header) bool {
			return !h.Control && w.selector.overlaps(h.FirstOffset, h.LastOffset)
		},
		Chunk: func(c *segment.Chunk) error { return do(ctx, visit{c, s, info, &reader.Coder}) },
		// A damaged header cannot vouch for its offsets, so damage is reported
		// even where it claims to lie outside the selection.
		Fault: func(f segment.Fault) { w.report.problem(faultProblem(s, f)) },
	})
}
