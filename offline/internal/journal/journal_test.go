package journal

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/internal/testlog"
	"github.com/kmend/kmend/offline/internal/logdir"
	"github.com/kmend/kmend/offline/internal/vfs"
	"github.com/kmend/kmend/sdk/wire"
)

var (
	before = wire.Record{Offset: 5, Value: []byte("secret")}
	after  = wire.Record{Offset: 5, Value: []byte("******")}
	mtime  = time.Unix(1_700_000_000, 0)
	job    = Job{Chain: []byte("chain with a password"), Scope: []byte("scope")}
)

func journalOf(path string) []byte {
	raw := testlog.Batch(after)
	e := entry{Target{path, int64(len(raw)), mtime}, []Batch{{0, raw}}}
	return appendFrame(appendFrame([]byte(journalMagic), e.appendBody), func(b []byte) []byte { return b })
}

func TestReplay(t *testing.T) {
	old, edited, good := testlog.Batch(before), testlog.Batch(after), journalOf("t-0/s")
	type state struct {
		journal, segment []byte
		refused          bool
	}
	tests := []state{
		{good, old, false},
		{good, edited, false},
		{good, slices.Concat(edited[:30], old[30:]), false},
		{good, testlog.Batch(wire.Record{Offset: 6, Value: before.Value}), true},
		{good, slices.Concat(old, old), true},
		{journalOf("t-0/gone"), old, true},
		{journalOf("../s"), old, true},
		{good[:len(good)-frameHeader], old, true},
	}
	for at := range good {
		damaged := bytes.Clone(good)
		damaged[at] ^= 0x10
		tests = append(tests, state{damaged, old, true})
	}
	for i, test := range tests {
		dir := &logdir.Dir{Path: t.TempDir()}
		path := filepath.Join(dir.Path, "t-0/s")
		testlog.Write(t, path, test.segment)
		testlog.Write(t, filepath.Join(dir.Path, Interlock, journalName), test.journal)
		_, err := Recover(vfs.OS{}, []*logdir.Dir{dir})
		got, _ := os.ReadFile(path)
		info, _ := os.Stat(path)
		if test.refused && (!errors.Is(err, explain.ErrRefused) || !bytes.Equal(got, test.segment) || !Pending(dir)) {
			t.Errorf("case %d was not refused untouched: %v", i, err)
		}
		if !test.refused && (err != nil || !bytes.Equal(got, edited) || Pending(dir) || !info.ModTime().Equal(mtime)) {
			t.Errorf("case %d was not replayed: %v", i, err)
		}
	}
}

func TestProgress(t *testing.T) {
	a, b := &logdir.Dir{Path: t.TempDir()}, &logdir.Dir{Path: t.TempDir()}
	both := []*logdir.Dir{a, b}
	open := func(dirs []*logdir.Dir, job Job) *Progress {
		t.Helper()
		p, err := OpenProgress(vfs.OS{}, dirs, job)
		testlog.Must(t, err)
		t.Cleanup(p.Close)
		return p
	}
	knows := func(p *Progress, topic string, r wire.Record) bool {
		marks, err := p.Marks(topic, 0, 0, 9)
		testlog.Must(t, err)
		_, ok := marks.Find(&r)
		return ok
	}
	p := open(both, job)
	marks := []Mark{{Offset: after.Offset, Digest: Digest(&after)}}
	testlog.Must(t, p.record(a, appendMarks(nil, "t", 0, marks)))
	firstEnd := p.end
	testlog.Must(t, p.record(b, appendMarks(nil, "u", 0, marks)))
	path := filepath.Join(a.Path, p.name)
	content, _ := os.ReadFile(path)
	if info, _ := os.Stat(path); info.Mode().Perm() != 0o600 || bytes.Contains(content, job.Chain) {
		t.Error("the file is not private")
	}

	if p := open(both, job); !knows(p, "t", after) || !knows(p, "u", after) || knows(p, "t", before) || knows(p, "v", after) {
		t.Error("marks must hold for the edited records, and no others")
	}
	if p := open(both, Job{Chain: []byte("other"), Scope: job.Scope}); knows(p, "t", after) || len(p.Unrelated) != 2 {
		t.Error("another chain took the marks for its own")
	}
	narrower := open(both, Job{Chain: job.Chain})
	testlog.Must(t, narrower.Complete())
	if !knows(narrower, "t", after) || !knows(open(both, job), "t", after) {
		t.Error("another scope must heed the marks and leave them")
	}
	if _, err := OpenProgress(vfs.OS{}, both[1:], job); !errors.As(err, new(*MissingDirError)) {
		t.Errorf("without the dir that has the marks: %v", err)
	}

	damaged := bytes.Clone(content)
	damaged[firstEnd-1] ^= 1
	testlog.Write(t, path, damaged)
	if _, err := OpenProgress(vfs.OS{}, both, job); !errors.Is(err, explain.ErrRefused) {
		t.Errorf("damage before the last frame: %v", err)
	}
	testlog.Write(t, path, content[:len(content)-3])
	if p = open(both, job); !knows(p, "t", after) || knows(p, "u", after) {
		t.Error("a torn last frame must cost only itself")
	}
	testlog.Must(t, p.Complete())
	for _, dir := range both {
		if left, _ := os.ReadDir(dir.Path); len(left) > 0 {
			t.Errorf("%v is left", left)
		}
	}
}

func FuzzParseEntry(f *testing.F) {
	f.Add(entry{Target{"t-0/s", 9, mtime}, []Batch{{3, []byte("abc")}}}.appendBody(nil))
	f.Fuzz(func(t *testing.T, body []byte) {
		if e, err := parseEntry(body); err == nil {
			if again, err := parseEntry(e.appendBody(nil)); err != nil || again.Path != e.Path || len(again.batches) != len(e.batches) {
				t.Fatal("no round trip: ", err)
			}
		}
	})
}
