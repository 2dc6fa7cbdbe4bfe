package offline

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/kmend/kmend/host"
	"github.com/kmend/kmend/offline/internal/journal"
	"github.com/kmend/kmend/offline/internal/testlog"
	"github.com/kmend/kmend/offline/internal/vfs"
)

// increment must not be applied twice.
var increment chainFunc = func(r *host.Record) host.Action {
	for _, part := range [][]byte{r.Key, r.Value} {
		if len(part) > 0 {
			part[0]++
		}
	}
	return host.Changed
}

var errInjected = errors.New("injected fault")

// faultyFS fails one operation, and tears it if it is a write. With dead set,
// all later ones fail too, as if the process had been killed.
type faultyFS struct {
	vfs.OS
	countdown int
	dead      bool
}

func (f *faultyFS) do(op func() error) error {
	if f.countdown--; f.countdown == -1 || f.countdown < 0 && f.dead {
		return errInjected
	}
	return op()
}

func (f *faultyFS) open(op func() (vfs.File, error)) (file vfs.File, err error) {
	if err := f.do(func() error { file, err = op(); return err }); err != nil {
		return nil, err
	}
	return faultyFile{file, f}, nil
}

func (f *faultyFS) Create(p string, m fs.FileMode) (vfs.File, error) {
	return f.open(func() (vfs.File, error) { return f.OS.Create(p, m) })
}

func (f *faultyFS) OpenWrite(p string) (vfs.File, error) {
	return f.open(func() (vfs.File, error) { return f.OS.OpenWrite(p) })
}

func (f *faultyFS) Mkdir(p string, m fs.FileMode) error {
	return f.do(func() error { return f.OS.Mkdir(p, m) })
}

func (f *faultyFS) SetModTime(p string, t time.Time) error {
	return f.do(func() error { return f.OS.SetModTime(p, t) })
}
func (f *faultyFS) Rename(a, b string) error { return f.do(func() error { return f.OS.Rename(a, b) }) }
func (f *faultyFS) Remove(p string) error    { return f.do(func() error { return f.OS.Remove(p) }) }
func (f *faultyFS) SyncDir(string) error     { return f.do(func() error { return nil }) }

type faultyFile struct {
	vfs.File
	fsys *faultyFS
}

func (f faultyFile) Sync() error { return f.fsys.do(func() error { return nil }) }

func (f faultyFile) WriteAt(b []byte, at int64) (n int, err error) {
	if f.fsys.countdown == 0 {
		n, _ = f.File.WriteAt(b[:len(b)/2], at)
	}
	err = f.fsys.do(func() error { n, err = f.File.WriteAt(b, at); return err })
	return n, err
}

func healthy() *faultyFS { return &faultyFS{countdown: 1 << 30} }

// twoDirs returns a folder with two log dirs. They have no metadata, so keys are guarded.
func twoDirs(t *testing.T) string {
	root, mtime := t.TempDir(), time.Unix(1_700_000_000, 0)
	write := func(name string, data []byte) {
		testlog.Write(t, filepath.Join(root, name), data)
		testlog.Must(t, os.Chtimes(filepath.Join(root, name), mtime, mtime))
	}
	for partition, dir := range []string{"a", "b"} {
		write(dir+"/meta.properties", nil)
		for _, base := range []int64{0, 3} {
			write(fmt.Sprintf("%s/t-%d/%020d.log", dir, partition, base), append(
				testlog.Batch(host.Record{Offset: base, Value: []byte("v")}, host.Record{Offset: base + 1, Key: []byte("k"), Value: []byte("v")}),
				testlog.Batch(host.Record{Offset: base + 2, Value: []byte("v")})...))
		}
	}
	return root
}

func TestRerunAfterAFaultAtEachOperation(t *testing.T) {
	attempt := func(root string, fsys vfs.FS, groupSize int) (Summary, error) {
		return rewriteOn(t.Context(), disk{fsys, groupSize}, RewriteOptions{DataDirs: []string{root}, Chain: increment, Confirm: yes, Workers: 1})
	}
	for _, groupSize := range []int{1, journal.GroupSize} {
		root, counter := twoDirs(t), healthy()
		whole, err := attempt(root, counter, groupSize)
		if err != nil || whole.Changed != 12 || whole.Left != 4 {
			t.Fatal(whole, err)
		}
		want := snapshot(t, root, true)
		for step := range 2 * (healthy().countdown - counter.countdown) {
			root, op, dead := twoDirs(t), step/2, step%2 == 0
			s, err := attempt(root, &faultyFS{countdown: op, dead: dead}, groupSize)
			for _, dir := range []string{filepath.Join(root, "a"), filepath.Join(root, "b")} {
				if _, missing := os.Stat(filepath.Join(dir, journal.Interlock)); missing != nil && len(readRecords(t, dir)) != 6 {
					t.Fatalf("operation %d: a torn batch, and no interlock", op)
				}
			}
			if err != nil { // the second attempt dies too, somewhere else
				s, err = attempt(root, &faultyFS{countdown: step * 7 % 31, dead: true}, groupSize)
			}
			if err != nil && op%2 == 0 {
				_, recoverErr := recoverOn(t.Context(), healthy(), RecoverOptions{DataDirs: []string{root}})
				testlog.Must(t, recoverErr)
			}
			if err != nil {
				s, err = attempt(root, healthy(), groupSize)
			}
			if got := snapshot(t, root, true); err != nil || got != want || s.Changed+s.Resumed != whole.Changed || s.Left != whole.Left {
				t.Fatalf("group size %d, operation %d, dead %t: %+v, %v\n%s", groupSize, op, dead, s.Counts, err, got)
			}
		}
	}
}

func TestRerunAfterABrokerHasRun(t *testing.T) {
	record := func(offset int64, v byte) host.Record { return host.Record{Offset: offset, Value: []byte{v}} }
	dir := smallDir(t, testlog.Batch(record(0, 1), record(1, 1), record(2, 1), record(3, 1)))
	// A segment that cannot be read keeps the run from completing.
	unreadable := filepath.Join(dir, "t-0", "00000000000000000009.log")
	testlog.Must(t, os.Symlink("nowhere", unreadable))
	o := RewriteOptions{DataDirs: []string{dir}, Chain: increment}
	if s, _ := mustRewrite(t, o); s.Changed != 4 || s.Problems[ReasonUnreadable] != 1 {
		t.Fatalf("%+v", s)
	}
	// The cleaner drops offset 0, offset 3 comes back unmended from a leader, and 4 is new.
	testlog.Must(t, os.Remove(unreadable))
	testlog.Write(t, filepath.Join(dir, "t-0", firstSegment), append(testlog.Batch(record(1, 2), record(2, 2)), testlog.Batch(record(3, 1), record(4, 1))...))
	s, _ := mustRewrite(t, o)
	for at, r := range readRecords(t, dir) {
		if r.Value[0] != 2 {
			t.Errorf("offset %d was mended %d times", at.offset, r.Value[0]-1)
		}
	}
	if left, _ := filepath.Glob(filepath.Join(dir, "kmend-*")); s.Changed != 2 || s.Resumed != 2 || len(left) > 0 {
		t.Errorf("%+v, %v", s, left)
	}
}
