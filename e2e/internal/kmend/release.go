package kmend

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync"
	"testing"

	"github.com/kmend/kmend/e2e/internal/suite"
)

// ReleaseVersion is what [MakeRelease] builds kmend as.
const ReleaseVersion = "7.8.9"

// Release is what is left of a clone that was installed, packed and deleted.
type Release struct {
	Prefix string // of "make install"
	Stem   string // the path of each file of dist, without its suffix
}

var released struct {
	once sync.Once
	err  error
}

// MakeRelease makes the release on first use. On Linux it includes the .deb and the image.
func MakeRelease(t testing.TB) Release {
	t.Helper()
	suite.Need(t, "git", "make")
	dir, root := suite.Dir("release"), suite.Root(t)
	name := "kmend_" + ReleaseVersion + "_" + runtime.GOOS + "_" + runtime.GOARCH
	r := Release{filepath.Join(dir, "my prefix"), filepath.Join(dir, "dist", name)}
	released.once.Do(func() { released.err = r.make(root, dir) })
	suite.Must(t, released.err)
	return r
}

// The origin is a new repository of the working tree, so that what is not yet
// committed is tested too. The umask must not reach what is installed or packed.
const releaseScript = `
	git init -q --bare origin.git
	git --git-dir origin.git --work-tree "$root" add -A
	git --git-dir origin.git --work-tree "$root" -c user.name=test -c user.email=test@example.com commit -q -m test
	umask 077
	git clone -q "file://$PWD/origin.git" clone
	make -C clone $targets PREFIX="$prefix" VERSION="$version"
	mv clone/dist .
	rm -rf clone origin.git`

func (r Release) make(root, dir string) error {
	if err := os.Mkdir(dir, 0o755); err != nil {
		return err
	}
	targets := "install archive"
	if runtime.GOOS == "linux" {
		targets += " deb image"
	}
	cmd := exec.Command("sh", "-ec", releaseScript)
	cmd.Dir = dir
	cmd.Env = append(os.Environ(), "root="+root, "targets="+targets, "prefix="+r.Prefix, "version="+ReleaseVersion,
		"MAKEFLAGS=", "DESTDIR=", "GIT_CONFIG_GLOBAL="+os.DevNull)
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("make %s: %w\n%s", targets, err, out)
	}
	return nil
}
