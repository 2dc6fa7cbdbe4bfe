package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"github.com/kmend/kmend/e2e/internal/kafka"
	"github.com/kmend/kmend/e2e/internal/kmend"
	"github.com/kmend/kmend/e2e/internal/proc"
	"github.com/kmend/kmend/e2e/internal/suite"
)

// The release1 files hold today's kmend to what release 1 stored, printed and
// built. This file has what they share.

const (
	release1Commit = "27724aa40742793398b26b57d8e68a829d6588c0"
	// release1Fixtures is relative to this package. The path of secrets.txt is a
	// plugin's setting in one job, and so must be the same text in every clone.
	release1Fixtures = "fixtures/release-1/"
	release1Secrets  = release1Fixtures + "secrets.txt"
)

// release1LogDir returns a copy of these partition folders of the fixture, with the broker's metadata.
func release1LogDir(t *testing.T, folders ...string) string {
	t.Helper()
	dir, err := filepath.EvalSymlinks(kafka.Fixture(t, fixture, append([]string{"meta.properties", "__cluster_metadata-0"}, folders...)...))
	suite.Must(t, err)
	return dir
}

// A runner runs some release's kmend to its end, and checks the exit code.
type runner func(t testing.TB, code int, args ...string) kmend.Result

// runnerOf runs the kmend in the folder kmendFrom with only the plugins in the folder pluginsFrom.
func runnerOf(kmendFrom, pluginsFrom string) runner {
	return func(t testing.TB, code int, args ...string) kmend.Result {
		t.Helper()
		dir, err := os.MkdirTemp(suite.Dir(""), "bin-")
		suite.Must(t, err)
		suite.Must(t, os.Link(filepath.Join(kmendFrom, "kmend"), filepath.Join(dir, "kmend")))
		pluginPath := filepath.Join(dir, "plugins")
		suite.Must(t, os.Mkdir(pluginPath, 0o755))
		plugins, err := filepath.Glob(filepath.Join(pluginsFrom, "kmend-plugin-*"))
		suite.Must(t, err)
		for _, plugin := range plugins {
			suite.Must(t, os.Link(plugin, filepath.Join(pluginPath, filepath.Base(plugin))))
		}
		switch args[0] {
		case "scan", "rewrite", "stream":
			args = append([]string{args[0], "--plugin-path", pluginPath}, args[1:]...)
		}
		return kmend.StartIn(t, dir, args...).Finish(code)
	}
}

var release1Build struct {
	once sync.Once
	err  error
}

// release1Binaries returns the folder of release 1's kmend and plugins, which are built on first use.
func release1Binaries(t *testing.T) string {
	t.Helper()
	suite.Need(t, "git")
	root := suite.Root(t)
	if exec.Command("git", "-C", root, "cat-file", "-e", release1Commit).Run() != nil {
		suite.Skip(t, fmt.Sprintf(`needs release 1's commit %.7s, which "git fetch --unshallow" gets; this is no failure, even with CI set`, release1Commit))
	}
	source := suite.Dir("release-1")
	release1Build.once.Do(func() {
		release1Build.err = exportRelease1(root, source)
		if release1Build.err == nil {
			release1Build.err = buildRelease1(source)
		}
	})
	suite.Must(t, release1Build.err)
	return filepath.Join(source, "bin")
}

// exportRelease1 puts release 1's source into a new folder.
func exportRelease1(root, source string) error {
	if err := os.Mkdir(source, 0o755); err != nil {
		return err
	}
	archive := filepath.Join(source, "source.tar")
	if _, err := proc.Output(exec.Command("git", "-C", root, "archive", "-o", archive, release1Commit)); err != nil {
		return err
	}
	_, err := proc.Output(exec.Command("tar", "-xf", archive, "-C", source, "--no-same-owner"))
	return err
}

// buildRelease1 compiles the programs into the source's folder bin.
func buildRelease1(source string) error {
	cmd := exec.Command("go", "build", "-trimpath", "-buildvcs=false", "-ldflags=-s -X main.version=1.0.0", "-o", "bin/",
		"./cmd/kmend", "./plugins/...", "./e2e/internal/kmend-plugin-test")
	cmd.Dir = source
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0", "GOWORK=off")
	_, err := proc.Output(cmd)
	return err
}
