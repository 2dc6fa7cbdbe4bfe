// Package testdir makes small log dirs, and plans of them, for the tests of the packages beside it.
package testdir

import (
	"fmt"
	"log/slog"
	"path/filepath"
	"testing"
	"time"

	"github.com/kmend/kmend/internal/findings"
	"github.com/kmend/kmend/internal/scan"
	"github.com/kmend/kmend/internal/selection"
	"github.com/kmend/kmend/internal/testlog"
	"github.com/kmend/kmend/offline/internal/logdir"
	"github.com/kmend/kmend/offline/internal/walk"
	"github.com/kmend/kmend/sdk/wire"
)

// Files has the content of a log dir's files, by their paths within it.
type Files map[string][]byte

// Segment returns the path of a segment of partition t-0.
func Segment(baseOffset int64) string { return fmt.Sprintf("t-0/%020d.log", baseOffset) }

// Batch returns one with a record at each offset, and leader epoch 0.
func Batch(offsets ...int64) []byte {
	var records []wire.Record
	for _, offset := range offsets {
		records = append(records, wire.Record{Offset: offset, Value: fmt.Append(nil, "the value of record ", offset)})
	}
	return testlog.Batch(records...)
}

// Stopped adds what a broker writes when it stops cleanly, with t-0 ending before an offset.
func Stopped(endOffset int64, files Files) Files {
	files[".kafka_cleanshutdown"] = nil
	files[logdir.RecoveryPointFile] = fmt.Appendf(nil, "0\n1\nt 0 %d\n", endOffset)
	return files
}

// Make writes a log dir of broker 1.
func Make(t testing.TB, files Files) *logdir.Dir {
	root := t.TempDir()
	testlog.Write(t, filepath.Join(root, logdir.MetaFile), []byte("node.id=1\ncluster.id=c\n"))
	for path, content := range files {
		testlog.Write(t, filepath.Join(root, path), content)
	}
	dirs, err := logdir.Discover([]string{root}, nil)
	testlog.Must(t, err)
	return dirs[0]
}

// Plan returns a walker of whole files that reports to onProblem, and its plan of all the dir.
func Plan(t testing.TB, dir *logdir.Dir, onProblem func(findings.Problem)) (*walk.Walker, *walk.Plan) {
	selector, err := selection.New(selection.Spec{}, time.Now())
	testlog.Must(t, err)
	meter, err := scan.NewMeter(0, nil)
	testlog.Must(t, err)
	run := scan.Run{Selector: selector, Report: findings.NewReport(findings.Search, findings.Listener{OnProblem: onProblem})}
	walker := &walk.Walker{
		Source: walk.Source{Dirs: []*logdir.Dir{dir}, Run: run, Meter: meter, Log: slog.New(slog.DiscardHandler)},
		Mode:   walk.Mode{Workers: 1, WholeFiles: true},
	}
	plan, err := walker.Plan(t.Context())
	testlog.Must(t, err)
	return walker, plan
}
