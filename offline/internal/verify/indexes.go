package verify

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/kmend/kmend/internal/findings"
	"github.com/kmend/kmend/offline/internal/index"
	"github.com/kmend/kmend/offline/internal/logdir"
	"github.com/kmend/kmend/offline/internal/walk"
)

// layout is a segment's place in its log. It is zero for a file that is no part
// of one: a snapshot, or a segment that is being replaced or deleted.
type layout struct {
	next *logdir.Segment
	// indexed says that a broker would trust the segment's indexes as they are.
	// unsettled says that one is writing them, or would rebuild them first.
	indexed, unsettled bool
}

// dirState says how far a log dir's files are final.
type dirState struct {
	inUse, stoppedCleanly bool
	recoveryPoints        map[logdir.TopicPartition]int64
}

func layoutsOf(p *walk.Plan) (map[*walk.File]layout, error) {
	states := map[*logdir.Dir]dirState{}
	byName := map[*walk.Partition]map[string]layout{}
	for _, partition := range p.Partitions {
		dir := partition.Folder.Dir
		if _, ok := states[dir]; !ok {
			points, err := dir.RecoveryPoints()
			if err != nil {
				return nil, err
			}
			states[dir] = dirState{inUse: dir.InUse(), stoppedCleanly: dir.StoppedCleanly(), recoveryPoints: points}
		}
		byName[partition] = layoutsIn(partition.Folder, states[dir])
	}
	layouts := map[*walk.File]layout{}
	for _, file := range p.Files {
		layouts[file] = byName[file.Partition][file.Name]
	}
	return layouts, nil
}

func layoutsIn(p logdir.Partition, dir dirState) map[string]layout {
	segments, _, _ := p.Segments() // the plan has reported a folder that cannot be listed
	swapping := slices.ContainsFunc(segments, func(s logdir.Segment) bool { return strings.HasSuffix(s.Suffix, ".swap") })
	segments = slices.DeleteFunc(segments, func(s logdir.Segment) bool { return s.Suffix != "" })
	point := dir.recoveryPoints[logdir.TopicPartition{Topic: p.Topic, Number: p.Number}]
	layouts := map[string]layout{}
	for i, s := range segments {
		var l layout
		if i+1 < len(segments) && p.Number != logdir.UnknownPartition {
			l.next = &segments[i+1]
		}
		if p.State == "" || p.State == logdir.Future {
			// A loose folder has no checkpoint, and no broker will rebuild the indexes of its closed segments.
			flushed := dir.stoppedCleanly || l.next != nil && (l.next.FirstOffset <= point || p.Dir.Loose)
			l.indexed = flushed && !dir.inUse && !swapping
			l.unsettled = !l.indexed
		}
		layouts[s.Name] = l
	}
	return layouts
}

// openIndexes are the indexes of the segment that a worker is checking.
type openIndexes struct {
	checker *index.Checker
	files   []*os.File
}

func (o *openIndexes) close() {
	if o == nil {
		return
	}
	for _, file := range o.files {
		_ = file.Close() // it was only read
	}
	o.files = nil
}

func indexFile(segment *walk.File, suffix string) *walk.File {
	return segment.Partition.File(strings.TrimSuffix(segment.Name, ".log") + suffix)
}

// openIndexes returns nil if the segment's indexes are not to be checked.
func (w *worker) openIndexes() *openIndexes {
	if !w.layout.indexed {
		return nil
	}
	o := new(openIndexes)
	var sources []io.Reader
	for _, suffix := range []string{index.Offsets, index.Times, index.Transactions} {
		name := indexFile(w.file, suffix)
		file, err := openRegular(name.Path())
		switch missing := errors.Is(err, fs.ErrNotExist); {
		case err == nil:
			o.files = append(o.files, file)
			sources = append(sources, file)
		case missing && suffix == index.Offsets: // the broker then rebuilds all three
			w.layout.unsettled = true
			return nil
		case missing:
			sources = append(sources, strings.NewReader(""))
		default:
			w.shared.report.Problem(name.Unreadable(err))
			o.close()
			return nil
		}
	}
	o.checker = index.NewChecker(w.file.BaseOffset, sources[0], sources[1], sources[2])
	return o
}

// openRegular does not wait on a pipe.
func openRegular(path string) (*os.File, error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, errors.New("it is not a regular file")
	}
	return os.Open(path)
}

func indexProblem(segment *walk.File, d index.Damage) findings.Problem {
	file := indexFile(segment, d.Suffix)
	if d.Unreadable {
		return file.Unreadable(d.Err)
	}
	problem := file.Unit.Problem(findings.BadIndex, fmt.Sprintf(
		"%v; if the segment is whole, stop the broker and move %s out of the log dir, and its next start rebuilds the segment's indexes",
		d.Err, indexFile(segment, index.Offsets).Name))
	problem.Position = d.Position
	return problem
}
