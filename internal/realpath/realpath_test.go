package realpath

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/kmend/kmend/internal/testlog"
)

func TestWhereAFileWouldLie(t *testing.T) {
	root, err := filepath.EvalSymlinks(t.TempDir())
	testlog.Must(t, err)
	testlog.Write(t, root+"/logs/t-0/segment", nil)
	testlog.Write(t, root+"/logs2/file", nil)
	testlog.Must(t, os.Symlink("logs/t-0", root+"/folder-link"))
	testlog.Must(t, os.Symlink("logs/t-0/segment", root+"/file-link"))
	t.Chdir(root)
	for path, want := range map[string]struct {
		real   string
		inside bool
	}{
		"new":                {"/new", false},
		"logs2/new":          {"/logs2/new", false},
		"logs/new":           {"/logs/new", true},
		"folder-link/new":    {"/logs/t-0/new", true},
		"folder-link/../new": {"/logs/new", true},
		"file-link":          {"/logs/t-0/segment", true},
	} {
		got, err := Of(path)
		if _, inside := Inside(got, []string{root + "/logs"}); err != nil || got != root+want.real || inside != want.inside {
			t.Errorf("%s: %s, inside: %t, %v", path, got, inside, err)
		}
	}
	if got, err := InRealFolder("file-link"); got != root+"/file-link" || err != nil {
		t.Errorf("the link itself: %s, %v", got, err)
	}
	if _, err := Of("missing/new"); err == nil {
		t.Error("a folder that is not there was accepted")
	}
}
