package offline

// Reading beside a running broker, which appends to segments, and renames,
// merges and deletes them. A run answers for every record that was there when
// it began, and for no later one.

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"time"

	"github.com/kmend/kmend/internal/segment"
)

const (
	// maxRounds bounds how often the files are listed again.
	maxRounds = 10

	// A fault in a file that was written this recently may be an append in progress.
	recently = time.Minute
	// Such a fault is read again after a pause, this often at one position and in one file.
	appendPause                  = 100 * time.Millisecond
	triesAtPosition, triesInFile = 10, 50
)

// walkGrowing walks a file whose last batch may be only partly written yet.
func (r *run) walkGrowing(ctx context.Context, reader *segment.Reader, file *meteredFile, s *segmentFile, v segment.Visitor) error {
	size, again := s.opened.Size(), false
	here, inFile := 0, 0
	v.StopAt = func(f segment.Fault) bool {
		if f.Position >= s.opened.Size() {
			return true // appended after the run began
		}
		now, err := file.file.Stat()
		if err != nil {
			return false
		}
		changed := errors.Is(f.Err, segment.ErrShrank) || now.Size() != size
		if !changed && (time.Since(now.ModTime()) > recently || !s.Dir.InUse()) {
			return false
		}
		if f.Position != v.From {
			here = 0
		}
		here, inFile = here+1, inFile+1
		if again = here <= triesAtPosition && inFile <= triesInFile; again {
			v.From = f.Position
		}
		return again
	}
	for {
		again = false
		if err := reader.Walk(ctx, file, size, v); err != nil || !again {
			return err
		}
		if err := sleep(ctx, appendPause); err != nil {
			return err
		}
		if now, err := file.file.Stat(); err == nil {
			size = now.Size()
		}
	}
}

// A sighting names a file across renames. The offset and partition are part of
// it since a file system soon gives a freed inode to another file.
type sighting struct {
	id     fileID
	topic  string
	number int32
	base   int64
}

func (s *segmentFile) sighting(info fs.FileInfo) sighting {
	return sighting{idOf(info), s.Topic, s.Number, s.base}
}

// follow lists the files again and reads the new ones, until a round goes by in
// which none vanished: the records of one that did may now be in another. Beside
// a broker it lists at least once more, as a listing can miss a file that is
// being renamed.
func (r *run) follow(ctx context.Context, first *plan, vanished []*segmentFile, newVisitor func() visitor) error {
	if len(vanished) == 0 && !first.BrokerRunning && !r.brokerRunning() {
		return nil
	}
	r.report.summary.BrokerRunning = true
	lister, selector := r.silent(), *r.selector
	selector.MissingOK, lister.selector = true, &selector // a topic may have been deleted since

	read, known := map[sighting]*segmentFile{}, first.problems
	for round, files := 0, first.segments; round == 0 || len(vanished) > 0; round++ {
		if round == maxRounds {
			for _, s := range vanished {
				r.report.problem(s.problem(ReasonUnsettled, 0, "the broker kept replacing files before they could be read; run this again, or with the broker stopped"))
			}
			return nil
		}
		for _, s := range files {
			if s.opened != nil {
				read[s.sighting(s.opened)] = s
			} else if !slices.Contains(vanished, s) { // unreadable, and reported
				read[s.sighting(s.listed)] = s
			}
		}
		p, err := lister.plan(ctx)
		if err != nil {
			return err
		}
		for _, problem := range p.problems {
			if !slices.ContainsFunc(known, func(o Problem) bool { return o.File == problem.File && o.Reason == problem.Reason }) {
				known = append(known, problem)
				r.report.problem(problem)
			}
		}
		p.segments = slices.DeleteFunc(p.segments, func(s *segmentFile) bool {
			before := read[s.sighting(s.listed)]
			return before != nil && !mayHoldVanished(before, s, vanished)
		})
		r.report.extend(p.segments)
		if vanished, err = r.walkFiles(ctx, p.segments, newVisitor); err != nil {
			return err
		}
		files, vanished = p.segments, append(vanished, p.vanished...)
	}
	return nil
}

// mayHoldVanished reports whether a file that was read has changed since, other
// than by appends, in a partition that lost a file: the cleaner was still writing it.
func mayHoldVanished(before, now *segmentFile, vanished []*segmentFile) bool {
	if before.opened == nil || before.active && now.active ||
		now.size == before.opened.Size() && now.listed.ModTime().Equal(before.opened.ModTime()) {
		return false
	}
	return slices.ContainsFunc(vanished, func(s *segmentFile) bool { return s.Topic == now.Topic && s.Number == now.Number })
}
