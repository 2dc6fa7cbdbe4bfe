package offline

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/internal/testlog"
)

func TestLessThanALogDirIsRead(t *testing.T) {
	root := t.TempDir()
	at := func(path string) string { return filepath.Join(root, path) }
	const second = "00000000000000000001.log"
	for path, data := range map[string][]byte{
		"broker/meta.properties": nil, "broker/notes.txt": []byte("x"),
		"broker/a-0/" + firstSegment: valued(0, leaked), "broker/a-0/" + second: valued(1, leaked), "broker/b-0/" + firstSegment: valued(0, leaked),
		"copies/a-3/" + firstSegment: valued(0, leaked), "copies/a-3/leader-epoch-checkpoint": []byte("0"), "copies/b-0/" + firstSegment: valued(0, "x", leaked),
		"flat/" + firstSegment: valued(0, leaked, "x", leaked), "flat/" + second: valued(1, leaked),
		"untidy/" + firstSegment: valued(0, "x"), "untidy/orders.log.bak": valued(5, leaked), "untidy/more/" + firstSegment: valued(0, leaked),
		"backup-2026/" + firstSegment: valued(0, "x", "x", leaked), "backup-2026/" + second: valued(1, "x"),
		"mounts/kafka-1/deep/er/still/" + firstSegment: valued(0, leaked), "root/bootstrap.checkpoint": nil, "root/copy.log": valued(0, leaked),
		"text/app.log": []byte(strings.Repeat("no batch at all\n", 9)),
	} {
		testlog.Write(t, at(path), data)
	}
	for _, c := range []struct {
		paths     string
		selection Selection
		want      string
	}{
		{paths: "broker/a-0", want: "[a-0@0 a-0@1] []"},
		{paths: "broker/a-0/" + second, want: "[a-0@1] []"},
		{paths: "broker/a-0/" + second + " broker/b-0 broker/b-0/" + firstSegment, want: "[a-0@1 b-0@0] []"},
		{paths: "broker/a-0 broker", want: "[a-0@0 a-0@1 b-0@0] [foreign_file]"},
		{paths: "copies", want: "[a-3@0 b-0@1] []"},
		{paths: "copies", selection: Selection{Topics: []string{"b"}}, want: "[b-0@1] []"},
		{paths: "copies/a-3", want: "[a-3@0] []"},
		{paths: "copies/a-3/" + firstSegment, want: "[a-3@0] []"},
		// These two segments overlap, so the second's name must not hide the first's end.
		{paths: "flat", selection: Selection{OffsetMin: new(int64(1))}, want: "[unknown--1@2 unknown--1@1] []"},
		{paths: "backup-2026", selection: Selection{OffsetMin: new(int64(2))}, want: "[backup-2026@2] []"},
		{paths: "root/copy.log", want: "[unknown--1@0] []"},
		{paths: "untidy", want: "[] [foreign_file foreign_file]"},
		{paths: "untidy/orders.log.bak", want: "[unknown--1@5] []"},
		{paths: "text/app.log", want: "[] [corrupt]"},
	} {
		source := Source{Selection: c.selection, Workers: 1}
		source.Selection.Secrets = []string{leaked}
		for path := range strings.FieldsSeq(c.paths) {
			source.DataDirs = append(source.DataDirs, at(path))
		}
		_, matches, problems := mustScan(t, ScanOptions{Source: source})
		var found []string
		for _, m := range matches {
			found = append(found, fmt.Sprintf("%s-%d@%d", m.Topic, m.Partition, m.Offset))
		}
		if got := fmt.Sprint(found, reasonsOf(problems)); got != c.want {
			t.Errorf("%s: got %s, want %s", c.paths, got, c.want)
		}
	}

	for path, selection := range map[string]Selection{
		"broker/notes.txt": {}, "text": {}, "mounts": {}, "backup-2026": {Topics: []string{"a"}, MissingOK: true},
		"flat": {Topics: []string{"a"}, MissingOK: true}, "broker/a-0": {Topics: []string{"b"}},
	} {
		if _, err := Scan(t.Context(), ScanOptions{Source: Source{DataDirs: []string{at(path)}, Selection: selection}}); !errors.Is(err, explain.ErrUsage) {
			t.Errorf("%s: got %v", path, err)
		}
	}
	for _, path := range []string{"broker/a-0", "copies", "flat/" + second} {
		if _, err := Rewrite(t.Context(), RewriteOptions{Source: seeking(at(path)), Chain: blankValue}); !errors.Is(err, explain.ErrUsage) {
			t.Errorf("a rewrite of %s: %v", path, err)
		}
	}
}

func TestANamedSegmentThatGoesAwayIsNotClean(t *testing.T) {
	dir := smallDir(t, valued(0, leaked))
	source := seeking(segmentAt(dir, 0))
	source.OnProgress = func(int64, int64) { _ = os.Rename(segmentAt(dir, 0), segmentAt(dir, 0)+".deleted") }
	if _, _, problems := mustScan(t, ScanOptions{Source: source}); !slices.Equal(reasonsOf(problems), []Reason{ReasonUnreadable}) {
		t.Errorf("got %+v", problems)
	}
}

func TestLessThanALogDirCoversNoReplica(t *testing.T) {
	folder := filepath.Join(testlog.Unpack(t, "kafka-4.4"), "users-compacted-0")
	if got, err := gapsOf(t, scanReceipt(t, folder, "a secret that is nowhere")); got != "no_metadata" || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestVerifyChecksTheIndexesOfACopiedFolder(t *testing.T) {
	dir := t.TempDir()
	writeLog(t, dir, "t-0", 0, loose(0), loose(1))
	writeLog(t, dir, "t-0", 2, loose(2))
	removeAll(t, dir, "meta.properties", ".kafka_cleanshutdown")
	if s, found := mustVerify(t, filepath.Join(dir, "t-0"), Selection{}); found != nil || s.Visited != 3 || s.SegmentsIndexed != 1 {
		t.Errorf("got %+v and %v", s, found)
	}
}
