package walk

// Reading beside a running broker, which appends to segments, and renames,
// merges and deletes them. A run answers for every record that was there when
// it began, and for no later one.

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/kmend/kmend/internal/findings"
	"github.com/kmend/kmend/internal/segment"
)

const (
	// maxRounds bounds how often the files are listed again.
	maxRounds = 10

	// A fault in a file that was written this recently may be an append in progress.
	recently = time.Minute
	// Such a fault is read again after a pause, this often at one position and in one file.
	appendPause        = 100 * time.Millisecond
	maxTriesAtPosition = 10
	maxTriesInFile     = 50
)

// readGrowing reads a file whose last batch may be only partly written yet.
func readGrowing(ctx context.Context, reader *segment.Reader, metered *meteredFile, file *File, v segment.Visitor) error {
	size := file.Opened.Size()
	var again bool
	var triesAtPosition, triesInFile int
	v.StopAt = func(f segment.Fault) bool {
		if f.Position >= file.Opened.Size() {
			return true // it was appended after the run began
		}
		now, err := metered.file.Stat()
		if err != nil {
			return false
		}
		changed := errors.Is(f.Err, segment.ErrShrank) || now.Size() != size
		if !changed && (time.Since(now.ModTime()) > recently || !file.Dir().InUse()) {
			return false
		}
		if f.Position != v.From {
			triesAtPosition = 0
		}
		triesAtPosition++
		triesInFile++
		again = triesAtPosition <= maxTriesAtPosition && triesInFile <= maxTriesInFile
		if again {
			v.From = f.Position
		}
		return again
	}
	for {
		again = false
		if err := reader.Walk(ctx, metered, size, v); err != nil || !again {
			return err
		}
		if err := Sleep(ctx, appendPause); err != nil {
			return err
		}
		if now, err := metered.file.Stat(); err == nil {
			size = now.Size()
		}
	}
}

// Sleep waits for d, or returns the error of ctx if that ends first.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Follow lists the files again, reads those that are not among the done ones, and
// returns them. It goes on until a round goes by in which none vanished: the
// records of one that did may now be in another. It lists at least once, as the
// first plan's listing can have missed a file that was being renamed.
func (w *Walker) Follow(ctx context.Context, first *Plan, done, vanished []*File, newVisitor func() Visitor) (appeared []*File, err error) {
	report := w.Source.Run.Report
	lister := w.Silent(findings.Listener{})
	lister.Mode.relisting = true

	seen := map[Identity]*File{}
	reported := slices.Clone(first.problems)
	for range maxRounds {
		for _, file := range done {
			// A file that was neither opened nor gone is unreadable, and has been reported.
			if !slices.Contains(vanished, file) {
				seen[file.Identity()] = file
			}
		}
		p, err := lister.Plan(ctx)
		if err != nil {
			return appeared, err
		}
		for _, problem := range p.problems {
			if !slices.ContainsFunc(reported, func(r findings.Problem) bool { return r.File == problem.File && r.Reason == problem.Reason }) {
				reported = append(reported, problem)
				report.Problem(problem)
			}
		}
		done = slices.DeleteFunc(p.Files, func(file *File) bool {
			before := seen[file.Identity()]
			return before != nil && !mayHoldVanished(before, file, vanished)
		})
		appeared = append(appeared, done...)
		if vanished, err = w.ReadFiles(ctx, done, newVisitor); err != nil {
			return appeared, err
		}
		vanished = append(vanished, p.vanished...)
		if len(vanished) == 0 {
			return appeared, nil
		}
	}
	for _, file := range vanished {
		report.Problem(file.Unit.Problem(findings.Unsettled, "the broker kept replacing files before they could be read; run this again, or with the broker stopped"))
	}
	return appeared, nil
}

// mayHoldVanished reports whether a file that was read has changed since, other
// than by appends, in a partition that lost a file: the cleaner was still writing it.
func mayHoldVanished(before, now *File, vanished []*File) bool {
	if before.Opened == nil || before.Active && now.Active {
		return false
	}
	if now.Listed.Size() == before.Opened.Size() && now.Listed.ModTime().Equal(before.Opened.ModTime()) {
		return false
	}
	return slices.ContainsFunc(vanished, func(gone *File) bool { return gone.TopicPartition() == now.TopicPartition() })
}
