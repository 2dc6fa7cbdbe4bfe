package offline

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/kmend/kmend/offline/internal/index"
	"github.com/kmend/kmend/offline/internal/logdir"
)

// layout is a segment's place in its log. It is zero for a file that is no part
// of one: a snapshot, or a segment that is being replaced or deleted.
type layout struct {
	next *logdir.Segment
	// indexed says that a broker would trust the segment's indexes as they are.
	// unsettled says that one is writing them, or would rebuild them first.
	indexed, unsettled bool
}

// flushed says how far a log dir's files are final.
type flushed struct {
	inUse, clean   bool
	recoveryPoints map[logdir.TopicPartition]int64
}

func layoutsOf(p *plan) (map[*segmentFile]layout, error) {
	dirs, byName := map[*logdir.Dir]flushed{}, map[*partition]map[string]layout{}
	for _, part := range p.partitions {
		if _, ok := dirs[part.Dir]; !ok {
			points, err := part.Dir.RecoveryPoints()
			if err != nil {
				return nil, err
			}
			dirs[part.Dir] = flushed{part.Dir.InUse(), part.Dir.StoppedCleanly(), points}
		}
		byName[part] = layoutsIn(part.Partition, dirs[part.Dir])
	}
	layouts := map[*segmentFile]layout{}
	for _, file := range p.segments {
		layouts[file] = byName[file.partition][file.name]
	}
	return layouts, nil
}

func layoutsIn(p logdir.Partition, dir flushed) map[string]layout {
	segments, _, _ := p.Segments() // the plan has reported a folder that cannot be listed
	swapping := slices.ContainsFunc(segments, func(s logdir.Segment) bool { return strings.HasSuffix(s.Suffix, ".swap") })
	segments = slices.DeleteFunc(segments, func(s logdir.Segment) bool { return s.Suffix != "" })
	point := dir.recoveryPoints[logdir.TopicPartition{Topic: p.Topic, Number: p.Number}]
	layouts := map[string]layout{}
	for i, s := range segments {
		var l layout
		if i+1 < len(segments) {
			l.next = &segments[i+1]
		}
		if p.State == "" || p.State == "future" {
			l.indexed = !dir.inUse && !swapping && (dir.clean || l.next != nil && l.next.FirstOffset <= point)
			l.unsettled = !l.indexed
		}
		layouts[s.Name] = l
	}
	return layouts
}

// openIndexes are the indexes of the segment in a verifier's hands.
type openIndexes struct {
	*index.Checker
	files []*os.File
}

func (o *openIndexes) close() {
	if o == nil {
		return
	}
	for _, file := range o.files {
		_ = file.Close() // only read
	}
	o.files = nil
}

func indexFile(s *segmentFile, suffix string) *segmentFile {
	return &segmentFile{partition: s.partition, name: strings.TrimSuffix(s.name, ".log") + suffix}
}

// openIndexes returns nil if the segment's indexes are not to be checked.
func (w *verifier) openIndexes() *openIndexes {
	if !w.layout.indexed {
		return nil
	}
	o := new(openIndexes)
	var sources []io.Reader
	for _, suffix := range []string{index.Offsets, index.Times, index.Transactions} {
		name := indexFile(w.file, suffix)
		file, err := openRegular(name.path())
		switch missing := errors.Is(err, fs.ErrNotExist); {
		case err == nil:
			o.files, sources = append(o.files, file), append(sources, file)
		case missing && suffix == index.Offsets: // the broker then rebuilds all three
			w.layout.unsettled = true
			return nil
		case missing:
			sources = append(sources, strings.NewReader(""))
		default:
			w.report.problem(unreadable(name, err))
			o.close()
			return nil
		}
	}
	o.Checker = index.NewChecker(w.file.base, sources[0], sources[1], sources[2])
	return o
}

// openRegular does not wait on a pipe.
func openRegular(path string) (*os.File, error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, errors.New("it is not a regular file")
	}
	return os.Open(path)
}

func indexProblem(s *segmentFile, d index.Damage) Problem {
	if d.Unreadable {
		return unreadable(indexFile(s, d.Suffix), d.Err)
	}
	return indexFile(s, d.Suffix).problem(ReasonBadIndex, d.Position, fmt.Sprintf(
		"%v; if the segment is whole, stop the broker and delete %s, and its next start rebuilds the segment's indexes",
		d.Err, indexFile(s, index.Offsets).name))
}
