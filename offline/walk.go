package offline

import (
	"cmp"
	"context"
	"io/fs"
	"os"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/kmend/kmend/internal/batch"
	"github.com/kmend/kmend/internal/codec"
	"github.com/kmend/kmend/internal/segment"
	"github.com/kmend/kmend/offline/internal/logdir"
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

// A visitor is one worker. It gets a file's chunks in order, then endFile, for
// each file that could be opened. An error ends the run.
type visitor interface {
	chunk(context.Context, visit) error
	endFile(context.Context, *segmentFile) error
}

// walk reads the files of a plan, each by one worker, and reports what cannot
// be read. It calls newVisitor for each worker. One worker keeps the plan's order.
func (r *run) walk(ctx context.Context, p *plan, newVisitor func() visitor) error {
	vanished, err := r.walkPlan(ctx, p, newVisitor)
	if err == nil && r.readOnly {
		err = r.follow(ctx, p, append(vanished, p.vanished...), newVisitor)
	}
	if err == nil {
		r.reportConditions()
	}
	return err
}

func (r *run) walkPlan(ctx context.Context, p *plan, newVisitor func() visitor) (vanished []*segmentFile, err error) {
	for _, problem := range p.problems {
		r.report.problem(problem)
	}
	r.report.planned(p)
	return r.walkFiles(ctx, p.segments, newVisitor)
}

func (r *run) walkFiles(ctx context.Context, files []*segmentFile, newVisitor func() visitor) (vanished []*segmentFile, err error) {
	workers := cmp.Or(r.workers, min(runtime.GOMAXPROCS(0), maxDefaultWorkers))
	if workers > 1 {
		// The largest first, so that no worker is left alone with one at the end.
		files = slices.Clone(files)
		slices.SortStableFunc(files, func(a, b *segmentFile) int { return cmp.Compare(b.size/(64<<20), a.size/(64<<20)) })
	}
	r.meter.expect(files)
	r.report.lineUp(files)
	defer r.report.breakLine()
	var (
		gate  segment.Gate
		taken atomic.Int64
		mu    sync.Mutex
	)
	group, ctx := errgroup.WithContext(ctx)
	for range min(workers, len(files)) {
		reader, do := segment.NewReader(&gate), newVisitor()
		reader.SmallChunks = r.chainless
		group.Go(func() error {
			for i := taken.Add(1); i <= int64(len(files)); i = taken.Add(1) {
				gone, err := r.walkFile(ctx, reader, files[i-1], do)
				if err != nil {
					return err
				}
				r.report.leaveLine(files[i-1])
				if gone {
					mu.Lock()
					vanished = append(vanished, files[i-1])
					mu.Unlock()
				}
			}
			return nil
		})
	}
	err = group.Wait()
	return vanished, err
}

func (r *run) walkFile(ctx context.Context, reader *segment.Reader, s *segmentFile, do visitor) (vanished bool, err error) {
	metered := r.meter.start(ctx, s.size)
	defer metered.finish()
	file, err := os.Open(s.path())
	if err == nil {
		defer file.Close()
		s.opened, err = file.Stat()
	}
	if err != nil {
		if vanished = r.hasVanished(s, err); !vanished {
			r.report.fault(s, unreadable(s, err))
		}
		return vanished, ctx.Err()
	}
	metered.file, s.end = file, s.base
	ceiling, bounded := r.ceilings[s.key()]
	bounded = bounded && (s.State == "" || s.State == logdir.Future) // others may be of an earlier topic of that name
	v := segment.Visitor{
		Topic: s.Topic, Partition: s.Number,
		Want: func(h batch.Header) bool {
			s.end = max(s.end, h.LastOffset+1)
			return r.wants(h) && (!bounded || h.FirstOffset <= ceiling)
		},
		Chunk: func(c *segment.Chunk) error {
			chunk := visit{c, s, s.opened, &reader.Coder}
			r.report.read(chunk)
			return do.chunk(ctx, chunk)
		},
		// A damaged header cannot vouch for its offsets, so damage is reported
		// even where it claims to lie outside the selection.
		Fault: func(f segment.Fault) {
			if ctx.Err() == nil {
				r.report.fault(s, faultProblem(s, f))
			}
		},
	}
	if r.readOnly {
		err = r.walkGrowing(ctx, reader, metered, s, v)
	} else {
		err = reader.Walk(ctx, metered, s.opened.Size(), v)
	}
	if err != nil {
		return false, err
	}
	r.report.readWhole(s)
	return false, do.endFile(ctx, s)
}

// wants rules out the batches that need not be decompressed.
func (r *run) wants(h batch.Header) bool {
	tooOld := h.MaxTimestamp >= 0 && h.MaxTimestamp < r.selector.since
	tooNew := h.AppendTime && h.MaxTimestamp >= 0 && h.MaxTimestamp > r.selector.until
	return (r.control || !h.Control) && !tooOld && !tooNew && r.selector.overlaps(h.FirstOffset, h.LastOffset)
}
