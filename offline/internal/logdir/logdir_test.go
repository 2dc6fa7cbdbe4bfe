package logdir

import (
	"errors"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/internal/testlog"
	"github.com/kmend/kmend/offline/internal/vfs"
)

func TestDiscover(t *testing.T) {
	root := t.TempDir()
	for _, dir := range []string{"a", "b/c/d", "e/f/g/too-deep"} {
		testlog.Write(t, filepath.Join(root, dir, MetaFile), []byte("#\r\nbroker.id = 3 \r\n"))
	}
	testlog.Write(t, filepath.Join(root, "a/t-0/x"), nil)
	testlog.Must(t, os.Symlink("a", filepath.Join(root, "link")))
	dirs, err := Discover([]string{root, filepath.Join(root, "a")}, nil)
	if err != nil || len(dirs) != 2 || dirs[1].Path != filepath.Join(root, "b/c/d") || dirs[0].NodeID != "3" {
		t.Fatalf("%v, %v", dirs, err)
	}
	for path, want := range map[string]string{"nowhere": "no such file", "a/t-0": "the log dir is", "a/t-0/x": "the log dir is"} {
		if _, err := Discover([]string{filepath.Join(root, path)}, nil); !errors.Is(err, explain.ErrUsage) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", path, err)
		}
	}
}

func TestFolderNames(t *testing.T) {
	id, long := strings.Repeat("a1", 16), strings.Repeat("t", 213)
	for name, want := range map[string]Partition{
		"my.topic-2-0":                {Topic: "my.topic-2"},
		"t-delete-12":                 {Topic: "t-delete", Number: 12},
		"t-1." + id + "-future":       {Topic: "t", Number: 1, State: "future"},
		"t-1." + id + "-stray":        {Topic: "t", Number: 1, State: "stray"},
		long + "-1." + id + "-delete": {Topic: long, Number: 1, State: "delete", Cut: true},
	} {
		want.Folder = name
		if got, ok := parseFolder(name); !ok || got != want {
			t.Errorf("%s: %+v", name, got)
		}
	}
	for _, name := range []string{"lost+found", "t-", "-1", "t-99999999999", "t-1.bak"} {
		if _, ok := parseFolder(name); ok {
			t.Errorf("%s was taken for a partition", name)
		}
	}
}

func TestNamesBoundOffsetsOnlyWhileNoFileIsBeingSwapped(t *testing.T) {
	p := Partition{Dir: &Dir{Path: t.TempDir()}, Folder: "t-0"}
	check := func(add string, want ...int64) {
		t.Helper()
		testlog.Write(t, filepath.Join(p.Path(), add), nil)
		segments, _, err := p.Segments()
		var got []int64
		for _, s := range segments {
			got = append(got, s.LastOffset)
		}
		if err != nil || !slices.Equal(got, want) {
			t.Errorf("with %s: %v, %v", add, got, err)
		}
	}
	const open = math.MaxInt64
	check("00000000000000000000.log", open)
	check("00000000000000000010.index", open)
	check("00000000000000000010.log", 9, open)
	check("00000000000000000000.log.swap", open, open, open)
}

func TestLock(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("elsewhere, a process does not conflict with its own lock")
	}
	for _, existed := range []bool{false, true} {
		dir := &Dir{Path: t.TempDir(), Owner: vfs.Owner{UID: 1234, GID: 1234}}
		path := filepath.Join(dir.Path, ".lock")
		if existed {
			testlog.Write(t, path, nil)
		}
		lock, err := dir.Lock(vfs.OS{})
		testlog.Must(t, err)
		if _, err := dir.Lock(vfs.OS{}); !errors.As(err, new(*BusyError)) {
			t.Errorf("a second lock: %v", err)
		}
		info, err := os.Stat(path)
		testlog.Must(t, err)
		if os.Geteuid() == 0 && vfs.OwnerOf(info) != dir.Owner {
			t.Error("the broker's user does not own the lock file")
		}
		testlog.Must(t, lock.Release())
		if _, err := os.Stat(path); (err == nil) != existed {
			t.Errorf("existed before: %t; afterwards: %v", existed, err)
		}
	}
}
