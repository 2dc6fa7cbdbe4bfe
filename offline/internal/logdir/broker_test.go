package logdir

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/internal/testlog"
	"github.com/kmend/kmend/internal/topicname"
	"github.com/kmend/kmend/offline/internal/vfs"
)

func TestBrokerConfig(t *testing.T) {
	root := t.TempDir()
	for dir, node := range map[string]int{"a": 1, "b": 1, "m": 1, "other": 2} {
		testlog.Write(t, filepath.Join(root, dir, MetaFile), fmt.Appendf(nil, "node.id=%d", node))
	}
	const compact = "\nlog.cleanup.policy = Delete, compact "
	utf16 := func(s string) string { return "\xff\xfe" + strings.Join(strings.Split(s, ""), "\x00") + "\x00" }
	// A dir is marked + if it compacts, - if its file says otherwise.
	for _, test := range []struct{ roots, file, want string }{
		{"", "log.dirs=@/a, @/b/,\r\nlog.dir=@/other\r\nmetadata.log.dir=@/m" + compact, "a+ b+ m+"},
		{"", utf16("log.dir=" + root + "/a\r\nmetadata.log.dir=" + root + "/a"), "a-"},
		{"b other", "log.dirs=@/a" + compact, "b+ other a+"},
		{"a b other", "node.id=1\nlog.dirs=/hunter2/x,hunter2" + compact, "a+ b+ other"},
		{"a", "password=hunter2" + compact, "a+"},
		{"a other", "broker.id=1\nlog.dirs=/hunter2/x,/hunter2/y", "names 2 log dirs, and 1"},
		{"", "log.dirs=@/a,@/hunter2", "entry 2 of log.dirs is no log dir"},
		{"", "log.dirs=hunter2", "not an absolute path"},
		{"", "password=hunter2", "neither log.dirs nor log.dir"},
		{"", "node.id=hunter2\nlog.dirs=@/a", "another id"},
		{"a", "node.id=hunter2", "none of the log dirs"},
		{"a other", compact, "several nodes"},
		{"a", "log.cleanup.policy=${env:hunter2}", "log.cleanup.policy is neither"},
		{"a", `password=hunter2\uXhunter2`, "backslash"},
	} {
		file := filepath.Join(t.TempDir(), "server.properties")
		testlog.Write(t, file, []byte(strings.ReplaceAll(test.file, "@", root)))
		var roots, got []string
		for name := range strings.FieldsSeq(test.roots) {
			roots = append(roots, filepath.Join(root, name))
		}
		dirs, err := Discover(roots, []string{file})
		if err != nil {
			if !errors.Is(err, explain.ErrUsage) || !strings.Contains(err.Error(), test.want) || strings.Contains(err.Error(), "hunter2") {
				t.Errorf("%q: %v", test.file, err)
			}
			continue
		}
		for _, dir := range dirs {
			name := filepath.Base(dir.Path)
			if dir.Config != nil {
				name += map[bool]string{true: "+", false: "-"}[dir.Config.Compacts]
			}
			got = append(got, name)
		}
		if strings.Join(got, " ") != test.want {
			t.Errorf("%q: %v", test.file, got)
		}
	}
}

func TestEveryFileIsASegmentASideFileOrAStranger(t *testing.T) {
	const n = "00000000000000000007"
	dir := &Dir{Path: t.TempDir()}
	var wantRead, wantStrange []string
	for list, names := range map[*[]string]string{
		&wantRead: "bootstrap.checkpoint t-0/N.log t-0/N.log.cleaned.deleted t-0/N.log.swap M/N.log " +
			"M/N-0000000001.checkpoint M/N-0000000001.checkpoint.deleted M/N-000000000181726354.checkpoint.part",
		&wantStrange: "N.log.bak copy.tar.gz t-0/N.log.bak t-0/dump.txt t-0/N.index~ t-0/N-0000000001.checkpoint",
		new([]string): ".kafka_cleanshutdown cleaner-offset-checkpoint.tmp t-0/N.index.deleted t-0/N.timeindex.swap t-0/N.txnindex.cleaned t-0/N.snapshot " +
			"t-0/partition.metadata t-0/leader-epoch-checkpoint.tmp M/quorum-state",
	} {
		for name := range strings.FieldsSeq(strings.NewReplacer("N", n, "M", topicname.Metadata+"-0").Replace(names)) {
			*list = append(*list, name)
			testlog.Write(t, filepath.Join(dir.Path, name), []byte("x"))
		}
		slices.Sort(*list)
	}
	testlog.Write(t, filepath.Join(dir.Path, "t-0/empty"), nil)
	partitions, strange, err := dir.Partitions()
	testlog.Must(t, err)
	var read []string
	for _, p := range partitions {
		segments, strangers, err := p.Segments()
		testlog.Must(t, err)
		for _, s := range segments {
			read = append(read, filepath.Join(p.Folder, s.Name))
		}
		for _, name := range strangers {
			strange = append(strange, filepath.Join(p.Folder, name))
		}
	}
	slices.Sort(read)
	if slices.Sort(strange); !slices.Equal(read, wantRead) || !slices.Equal(strange, wantStrange) {
		t.Errorf("read %v\nstrangers %v", read, strange)
	}
}

func TestInUse(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("elsewhere, a process does not see its own lock")
	}
	dir := &Dir{Path: t.TempDir(), Owner: vfs.Owner{UID: os.Geteuid(), GID: os.Getegid()}}
	if dir.InUse() || dir.has(".lock") {
		t.Error("a dir without a lock file is in use, or has one now")
	}
	testlog.Write(t, filepath.Join(dir.Path, ".lock"), nil)
	lock, err := dir.Lock(vfs.OS{})
	testlog.Must(t, err)
	held := dir.InUse()
	testlog.Must(t, lock.Release())
	if !held || dir.InUse() {
		t.Errorf("held: %t; released: %t", held, dir.InUse())
	}
}
