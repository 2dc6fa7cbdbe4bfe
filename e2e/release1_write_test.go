package e2e

import (
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kmend/kmend/e2e/internal/kafka"
	"github.com/kmend/kmend/e2e/internal/kmend"
	"github.com/kmend/kmend/e2e/internal/proc"
	"github.com/kmend/kmend/e2e/internal/suite"
)

// TestWriteRelease1Fixtures has release 1 write the fixtures that are missing.
// It never runs today's kmend, and never replaces a file.
func TestWriteRelease1Fixtures(t *testing.T) {
	if os.Getenv("KMEND_WRITE_RELEASE_1") == "" {
		t.Skip("set KMEND_WRITE_RELEASE_1=1 to write the missing fixtures")
	}
	old := release1Binaries(t)
	killable := killableRelease1(t)
	for _, job := range unfinishedJobs {
		if !exists(job.archive()) {
			writeUnfinishedJob(t, job, runnerOf(killable, old))
		}
	}
	for _, receipt := range storedReceipts {
		if !exists(receipt.path()) {
			text := fileText(t, receipt.write(t, runnerOf(old, old)))
			suite.Must(t, os.WriteFile(receipt.path(), []byte(text), 0o644))
		}
	}
	for _, output := range storedOutputs() {
		if !exists(output.path()) {
			suite.Must(t, os.WriteFile(output.path(), []byte(output.print(t, runnerOf(old, old))), 0o644))
		}
	}
}

// killableRelease1 builds a release 1 that commits each edit by itself and writes
// through the file system of kill.go.txt. It returns the folder of the binaries.
func killableRelease1(t *testing.T) string {
	t.Helper()
	source := suite.Dir("release-1-killable")
	suite.Must(t, exportRelease1(suite.Root(t), source))
	suite.Must(t, os.WriteFile(filepath.Join(source, "offline", "kill.go"), []byte(fileText(t, release1Fixtures+"kill.go.txt")), 0o644))
	path := filepath.Join(source, "offline", "rewrite.go")
	patched := strings.Replace(fileText(t, path), "disk{vfs.OS{}, journal.GroupSize,", "disk{killingFS{}, 1,", 1)
	suite.Must(t, os.WriteFile(path, []byte(patched), 0o644))
	suite.Must(t, buildRelease1(source))
	return filepath.Join(source, "bin")
}

func writeUnfinishedJob(t *testing.T, job unfinishedJob, run runner) {
	t.Helper()
	dir := release1LogDir(t, job.folder)
	before := kafka.Snapshot(t, dir)
	code := kmend.Killed
	if job.killAt == "" {
		code = 4
	}
	t.Setenv("KILL_AT", job.killAt)
	run(t, code, job.command(dir)...)

	args := []string{"-czf", job.archive(), "--owner=0", "--group=0", "--numeric-owner", "--no-recursion", "-C", dir}
	after := kafka.Snapshot(t, dir)
	for _, path := range slices.Sorted(maps.Keys(after)) {
		if after[path] != before[path] {
			args = append(args, path)
		}
	}
	_, err := proc.Output(exec.Command("tar", args...))
	suite.Must(t, err)
}
