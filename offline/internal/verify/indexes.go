package verify

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"strings"

	"github.com/kmend/kmend/internal/findings"
	"github.com/kmend/kmend/offline/internal/index"
	"github.com/kmend/kmend/offline/internal/walk"
)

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
	problem := file.Unit.Problem(findings.BadIndex, d.Err.Error()).Advise(findings.RunRepair)
	problem.Position = d.Position
	return problem
}
