package journal

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/internal/testlog"
	"github.com/kmend/kmend/offline/internal/faultfs"
	"github.com/kmend/kmend/offline/internal/logdir"
	"github.com/kmend/kmend/offline/internal/vfs"
	"github.com/kmend/kmend/sdk/wire"
)

const segmentPath = "t-0/00000000000000000000.log"

var head = testlog.Batch(wire.Record{Offset: 1})

// startGrowth makes a segment of head and before, and reserves a new batch for the latter.
func startGrowth(t *testing.T, value string) (*Growth, *faultfs.FS, []byte) {
	dir, old := &logdir.Dir{Path: t.TempDir()}, testlog.Batch(before)
	path := filepath.Join(dir.Path, segmentPath)
	testlog.Write(t, path, slices.Concat(head, old))
	testlog.Must(t, os.Chtimes(path, mtime, mtime))
	fsys, err := faultfs.New(dir.Path)
	testlog.Must(t, err)
	progress, err := OpenProgress(fsys, []*logdir.Dir{dir}, job)
	testlog.Must(t, err)
	t.Cleanup(progress.Close)
	w := NewWriter(fsys, progress, GroupSize)
	g, err := w.Grow(t.Context(), dir, Target{segmentPath, int64(len(head) + len(old)), mtime})
	testlog.Must(t, err)
	b := Batch{int64(len(head)), testlog.Batch(wire.Record{Offset: before.Offset, Value: []byte(value)})}
	testlog.Must(t, g.Reserve(b, len(old)))
	testlog.Must(t, g.Add(b, "t", 0, []Mark{{Offset: before.Offset}}))
	return g, fsys, slices.Concat(head, b.Raw)
}

func TestAShorterBatchLeavesNoOldBytes(t *testing.T) {
	g, fsys, want := startGrowth(t, "")
	path, wiped := filepath.Join(g.dir.Path, segmentPath), false
	fsys.Hook = func(op faultfs.Op) error {
		if op == (faultfs.Op{Kind: "truncate", Path: segmentPath}) {
			content, _ := os.ReadFile(path)
			wiped = bytes.Equal(content[len(want):], make([]byte, len(before.Value)))
		}
		return nil
	}
	testlog.Must(t, g.Commit(t.Context(), func() {}))
	if got, _ := os.ReadFile(path); !wiped || !bytes.Equal(got, want) {
		t.Errorf("wiped %t: %q", wiped, got)
	}
}

func TestGrowthStopsAt2GiB(t *testing.T) {
	g := &Growth{end: 1<<31 - 11}
	testlog.Must(t, g.Reserve(Batch{Raw: make([]byte, 110)}, 100))
	if err := g.Reserve(Batch{Raw: make([]byte, 101)}, 100); !errors.As(err, new(*CannotGrowError)) || g.delta != 10 {
		t.Error(err, g.delta)
	}
}

func TestGrowthRefusesAnIndexBeyondTheLimit(t *testing.T) {
	dir := &logdir.Dir{Path: t.TempDir()}
	path := filepath.Join(dir.Path, segmentPath)
	index := strings.TrimSuffix(path, "log") + "index"
	testlog.Write(t, path, head)
	testlog.Write(t, index, nil)
	testlog.Must(t, os.Truncate(index, maxIndexSize+1))
	progress, err := OpenProgress(vfs.OS{}, []*logdir.Dir{dir}, job)
	testlog.Must(t, err)
	defer progress.Close()
	_, err = NewWriter(vfs.OS{}, progress, GroupSize).Grow(t.Context(), dir, Target{segmentPath, int64(len(head)), mtime})
	if !errors.As(err, new(*CannotGrowError)) || !strings.Contains(err.Error(), "64 MiB") {
		t.Error(err)
	}
}

// pendingGrowth returns the journal of a growth that was killed before its first write.
func pendingGrowth(t *testing.T) (dir *logdir.Dir, journal, want []byte) {
	g, fsys, want := startGrowth(t, "much longer than before")
	fsys.Hook = func(op faultfs.Op) error {
		fsys.Killed = op.Kind == "syncdir" && strings.HasSuffix(op.Path, Interlock)
		return nil
	}
	if err := g.Commit(t.Context(), func() {}); !errors.Is(err, faultfs.ErrKilled) {
		t.Fatal(err)
	}
	journal, err := os.ReadFile(filepath.Join(g.dir.Path, Interlock, growthName))
	testlog.Must(t, err)
	return g.dir, journal, want
}

func TestReplayOfAGrowth(t *testing.T) {
	dir, good, want := pendingGrowth(t)
	if bytes.Contains(good, before.Value) {
		t.Error("the journal holds what the edit removed")
	}
	old, path := slices.Concat(head, testlog.Batch(before)), filepath.Join(dir.Path, segmentPath)
	replay := func(journal, segment []byte) ([]byte, error) {
		testlog.Write(t, filepath.Join(dir.Path, Interlock, growthName), journal)
		testlog.Write(t, path, segment)
		_, err := Recover(vfs.OS{}, []*logdir.Dir{dir})
		got, _ := os.ReadFile(path)
		return got, err
	}
	refused := [][2][]byte{
		{good, head},
		{good, slices.Concat(want, head)},
		{good, slices.Concat(testlog.Batch(wire.Record{Offset: 2}), testlog.Batch(before))},
		{good, slices.Concat(head, testlog.Batch(wire.Record{Offset: 6, Value: before.Value}))},
		{slices.Concat(good, good), old},
	}
	for at := range good {
		damaged := bytes.Clone(good)
		damaged[at] ^= 0x10
		refused = append(refused, [2][]byte{damaged, old}, [2][]byte{good[:at], old})
	}
	for i, test := range refused {
		if got, err := replay(test[0], test[1]); !errors.Is(err, explain.ErrRefused) || !bytes.Equal(got, test[1]) || !Pending(dir) {
			t.Errorf("case %d was not refused untouched: %v", i, err)
		}
	}
	for _, segment := range [][]byte{old, want, want[:len(old)+1]} {
		if got, err := replay(good, segment); err != nil || !bytes.Equal(got, want) || Pending(dir) {
			t.Errorf("not replayed: %v", err)
		}
	}
}

func FuzzKeyEdit(f *testing.F) {
	f.Add([]byte("a secret key"), []byte("a ****** kex"))
	f.Fuzz(func(t *testing.T, old, mended []byte) {
		KeyEdit(mended).Apply(bytes.Clone(old)) // any bytes are survived
		n := min(len(old), len(mended))
		key := bytes.Clone(old[:n])
		if NewKeyEdit(key, mended[:n]).Apply(key); !bytes.Equal(key, mended[:n]) {
			t.Fatalf("%q", key)
		}
	})
}
