package offline

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"github.com/kmend/kmend/internal/segment"
	"github.com/kmend/kmend/offline/internal/journal"
	"github.com/kmend/kmend/offline/internal/logdir"
	"github.com/kmend/kmend/offline/internal/quiet"
)

const (
	defaultLiveTimeout = 2 * time.Minute
	retryPause         = 100 * time.Millisecond
	// spanSize bounds a write of several batches. The guard is asked before each.
	spanSize = 32 << 10
	// maxLiveFiles bounds the files that are open at once.
	maxLiveFiles = 128
)

// A span is edited batches that lie close together, and are written at once.
type span struct {
	file    *segmentFile
	batches []journal.Batch
	heads   [][headSize]byte // of each batch as it was read
	marks   []journal.Mark
	fitted  fitCounts
	// lastOffset is that of its last batch.
	lastOffset int64

	// reason and why say what it last waited for.
	reason Reason
	why    string
	done   bool
}

func (s *span) start() int64 { return s.batches[0].Position }

func (s *span) end() int64 {
	last := s.batches[len(s.batches)-1]
	return last.Position + int64(len(last.Raw))
}

// liveWriter holds edits until they can be written under a running broker. The
// run's one worker calls it, so none of the run's own reads overlaps an attempt.
type liveWriter struct {
	*rewrite
	brokers map[*logdir.Dir]*liveBroker
	// patience is the time left for retries.
	patience time.Duration
	waiting  []*span
}

// add copies an edited batch. Those of one file come in order.
func (w *liveWriter) add(file *segmentFile, b *segment.Batch, edited []byte, marks []journal.Mark, fitted fitCounts) {
	var s *span
	if n := len(w.waiting); n > 0 {
		s = w.waiting[n-1]
	}
	if s == nil || s.file != file || s.reason != "" || b.Position+int64(len(edited))-s.start() > spanSize {
		s = &span{file: file}
		w.waiting = append(w.waiting, s)
	}
	s.batches, s.heads = append(s.batches, journal.Batch{Position: b.Position, Raw: bytes.Clone(edited)}), append(s.heads, [headSize]byte(b.Raw))
	s.marks, s.lastOffset = append(s.marks, marks...), b.LastOffset
	s.fitted.switched, s.fitted.blanked = s.fitted.switched+fitted.switched, s.fitted.blanked+fitted.blanked
}

// load is how full the writer is, where 1 is full.
func (w *liveWriter) load() float64 {
	var size int64
	files := 0
	for i, s := range w.waiting {
		if size += s.end() - s.start() + quiet.Page; i == 0 || s.file != w.waiting[i-1].file {
			files++
		}
	}
	return max(float64(size)/float64(w.groupSize), float64(files)/maxLiveFiles)
}

// flushIfFull goes on with the walk once half is written, so that busy spans wait beside new ones.
func (w *liveWriter) flushIfFull(ctx context.Context) error {
	if w.load() < 1 {
		return nil
	}
	return w.flush(ctx, 0.5)
}

// flush tries the waiting spans until the load is down to a level. When the
// patience is used up, what one attempt leaves is reported.
func (w *liveWriter) flush(ctx context.Context, level float64) error {
	for tries := 0; w.load() > level; tries++ {
		began := time.Now()
		if tries == 20 {
			s := w.waiting[0]
			w.log.Info("waiting to write", "topic", s.file.Topic, "partition", s.file.Number, "cause", s.why, "time_left", w.patience.Round(time.Second))
		}
		if tries > 0 {
			if err := sleep(ctx, min(retryPause, w.patience)); err != nil {
				return err
			}
		}
		for _, dir := range w.dirs {
			if err := w.attempt(ctx, dir); err != nil {
				return err
			}
		}
		if tries > 0 {
			w.patience -= time.Since(began)
		}
		for _, s := range w.waiting {
			s.done = s.done || w.patience <= 0 && w.leave(s)
		}
		w.waiting = slices.DeleteFunc(w.waiting, func(s *span) bool { return s.done })
	}
	return nil
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// leave reports a span that will not be written.
func (w *liveWriter) leave(s *span) (done bool) {
	first, last := s.marks[0].Offset, s.marks[len(s.marks)-1].Offset
	w.report.count(s.file, Counts{Left: int64(len(s.marks))})
	p := s.file.problem(s.reason, s.start(), fmt.Sprintf("%d records of offsets %d to %d stay as they were: %s", len(s.marks), first, last, s.why))
	p.Offset = &first
	w.report.problem(p)
	if hold := s.file.policy.hold; s.reason == ReasonCleaner && hold != nil && s.file.policy.compacted != "" {
		w.report.locked(func(sum *Summary) {
			if !slices.ContainsFunc(sum.CleanerHolds, func(h CleanerHold) bool { return h.Topic == hold.Topic }) {
				sum.CleanerHolds = append(sum.CleanerHolds, *hold)
			}
		})
	}
	return true
}

func (w *liveWriter) written(s *span) {
	s.done = true
	w.report.changeOf(s.file, s.marks)()
	w.report.locked(s.fitted.addTo)
}

// attempt writes those of a dir's spans that nothing keeps from it now.
func (w *liveWriter) attempt(ctx context.Context, dir *logdir.Dir) error {
	files, err := w.admit(dir)
	defer func() {
		for _, f := range files {
			f.close()
		}
	}()
	if err != nil || len(files) == 0 {
		return err
	}
	g := w.brokers[dir].guard
	var edits []journal.Edit
	for _, f := range files {
		if err := f.prepare(w.fsys, g); err != nil {
			return fmt.Errorf("%q cannot be rewritten: %w", f.path(), err)
		}
		edits = append(edits, f.edits()...)
	}
	if len(edits) == 0 {
		return nil
	}
	if g != nil {
		if drained, err := w.drain(ctx, dir, files); !drained {
			return err
		}
	}
	return w.writer.Live(dir, edits, func() error {
		// All writes come before any sync, so that the guard's findings are fresh.
		for _, f := range files {
			if err := f.write(g); err != nil {
				return fmt.Errorf("writing a segment: %w", err)
			}
		}
		for _, f := range files {
			if err := f.finish(w.fsys, g, w.written); err != nil {
				return fmt.Errorf("writing a segment: %w", err)
			}
		}
		return nil
	})
}

func (w *liveWriter) drain(ctx context.Context, dir *logdir.Dir, files []*liveFile) (drained bool, err error) {
	err = w.brokers[dir].guard.Drain(ctx)
	if stalled, ok := errors.AsType[*quiet.StalledError](err); ok {
		for _, f := range files {
			for _, s := range f.spans {
				s.reason, s.why = ReasonBusy, stalled.Error()+busyAdvice
			}
		}
		return false, nil
	}
	return err == nil, err
}

// admit returns the dir's files with the spans that the broker's state allows to be written.
func (w *liveWriter) admit(dir *logdir.Dir) (files []*liveFile, err error) {
	if !slices.ContainsFunc(w.waiting, func(s *span) bool { return s.file.Dir == dir }) {
		return nil, nil
	}
	if pid, held := dir.Holder(); !held || pid != w.brokers[dir].pid {
		return nil, fmt.Errorf("the broker on %q has stopped or restarted", dir.Path)
	}
	watermarks, err := dir.HighWatermarks()
	if err != nil {
		return nil, err
	}
	listings := map[*partition][]logdir.Segment{}
	for _, s := range w.waiting {
		file := s.file
		if file.Dir != dir {
			continue
		}
		if _, listed := listings[file.partition]; !listed {
			if listings[file.partition], _, err = file.Segments(); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return nil, err
			}
		}
		f := &liveFile{segmentFile: file, watermark: watermarks[file.key()]}
		if !w.allows(s, f, listings[file.partition]) {
			continue
		}
		if w.DryRun {
			w.written(s)
			continue
		}
		if len(files) == 0 || files[len(files)-1].segmentFile != file {
			files = append(files, f)
		}
		last := files[len(files)-1]
		last.spans = append(last.spans, &readySpan{span: s})
	}
	return files, nil
}

func (w *liveWriter) allows(s *span, f *liveFile, segments []logdir.Segment) bool {
	why, passing := cleanerObstacle(s.file, segments)
	switch {
	case !f.inPlace():
		s.done = true // the last check reads whatever took its place
	case f.State == logdir.Future:
		s.reason, s.why = ReasonReplaced, "the replica is being moved between log dirs; when that has ended, run the same command again"
		s.done = w.leave(s)
	case why != "":
		s.reason, s.why = ReasonCleaner, why
		s.done = (!passing || w.DryRun) && w.leave(s)
	case !f.committed(s.lastOffset) && !w.DryRun:
		s.reason, s.why = ReasonUncommitted, fmt.Sprintf("the checkpointed high watermark is %d, and what lies above it may yet be truncated; "+
			"when the replicas are in sync, run the same command again", f.watermark)
	default:
		return true
	}
	return false
}
