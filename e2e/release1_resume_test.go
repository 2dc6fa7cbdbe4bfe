package e2e

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kmend/kmend/e2e/internal/kafka"
	"github.com/kmend/kmend/e2e/internal/kmend"
	"github.com/kmend/kmend/e2e/internal/noise"
	"github.com/kmend/kmend/e2e/internal/proc"
	"github.com/kmend/kmend/e2e/internal/suite"
)

// An unfinishedJob is a rewrite that release 1 began on one partition of the
// fixture. The archive of its name holds the files that the run changed or left.
type unfinishedJob struct {
	name, folder string
	flags        []string
	// killAt is when the run was killed; see kill.go.txt. Without it, the run ended with exit 4.
	killAt string
	// remedy is what the rerun adds to the flags.
	remedy []string
	// edit is what the whole job does to a record.
	edit edit
	// mayNeedTwoRuns allows the first rerun to end with exit 4. Release 1's progress
	// does not say which list a plugin had loaded, so that run cannot vouch for the records it passes over.
	mayNeedTwoRuns bool
}

// The plugin scramble gives another result when it is applied twice.
var unfinishedJobs = []unfinishedJob{
	{
		name: "journal", folder: "orders-none-1", killAt: "write 2",
		flags: []string{"--topic", "orders-none", "--offset-min", "55", "--offset-max", "135", "--updater", "scramble"},
		edit:  within("orders-none", 1, 55, 135, scrambleValue),
	},
	{
		name: "growth", folder: "orders-gzip-1", killAt: "write 2",
		flags: []string{"--topic", "orders-gzip", "--offset-min", "42", "--updater", "scramble", "--if-no-fit", "grow"},
		edit:  within("orders-gzip", 1, 42, 249, scrambleValue),
	},
	{
		name: "progress-range", folder: "orders-none-1", killAt: "commit 1",
		flags: []string{"--topic-regex", "orders-.*", "--partition", "1", "--offset-min", "55", "--offset-max", "70", "--updater", "scramble"},
		edit:  within("orders-none", 1, 55, 70, scrambleValue),
	},
	{
		name: "progress-chain", folder: "orders-none-1", killAt: "commit 1",
		flags: []string{"--topic", "orders-none", "--offset-min", "55", "--offset-max", "70", "--config", release1Fixtures + "chain.properties"},
		edit: within("orders-none", 1, 55, 70, func(r *kafka.Record) {
			r.Value = noise.Of(bytes.ReplaceAll(r.Value, []byte("example.test"), []byte("************")))
		}),
	},
	{
		// Of the records with these keys, offset 0 is too early, 140 has another city, and 219 is too late.
		name: "progress-where", folder: "orders-none-1", killAt: "commit 1",
		flags: []string{
			"--where", "city=Zürich", "--where", "city=São Paulo", "--where", "city=Austin",
			"--key", "order-100711", "--key", "order-100551", "--key", "order-100571", "--key", "order-100629", "--key", "order-100691", "--key", "order-100770",
			"--since", "2025-03-01", "--until", "2025-03-04T00:00:00Z", "--updater", "scramble",
		},
		edit: func(r *kafka.Record) {
			if slices.Contains([]int64{20, 78, 160}, r.Offset) {
				scrambleValue(r)
			}
		},
	},
	{
		name: "progress-secrets", folder: "orders-none-1", killAt: "commit 1",
		flags: []string{"--secret-file", release1Secrets, "--regex", "SKU-14[0-9]", "--regex", "Lisbon|Leeds"},
		edit: func(r *kafka.Record) {
			maskRelease1Secrets(r)
			r.Value = regexp.MustCompile("SKU-14[0-9]|Lisbon|Leeds").ReplaceAllFunc(r.Value, func(b []byte) []byte { return fill(b, '*') })
		},
	},
	{
		name: "progress-redact-file", folder: "orders-none-1", killAt: "commit 1",
		flags: []string{"--topic", "orders-none", "--updater", "redact", "--set", "file=" + release1Secrets},
		edit:  maskRelease1Secrets, mayNeedTwoRuns: true,
	},
	{
		// The values are changed, and the new keys wait in the progress file.
		name: "progress-keys", folder: "users-compacted-0",
		flags:  []string{"--topic", "users-compacted", "--secret-file", release1Secrets},
		remedy: []string{"--allow-key-change"},
		edit:   maskRelease1Secrets,
	},
}

func scrambleValue(r *kafka.Record) { r.Value = noise.Of(r.Value) }

// maskRelease1Secrets masks the lines of secrets.txt.
func maskRelease1Secrets(r *kafka.Record) {
	maskLeak(r)
	for _, mail := range []string{"malik.diallo@example.test", "dara.costa@example.test"} {
		if bytes.Contains(r.Value, []byte(mail)) {
			r.Value = bytes.ReplaceAll(r.Value, []byte(mail), fill([]byte(mail), '*'))
		}
	}
}

func unfinishedJobNamed(name string) unfinishedJob {
	return unfinishedJobs[slices.IndexFunc(unfinishedJobs, func(j unfinishedJob) bool { return j.name == name })]
}

func (j unfinishedJob) archive() string { return release1Fixtures + j.name + ".tar.gz" }

func (j unfinishedJob) command(dir string) []string {
	return append([]string{"rewrite", "--json", "--data-dir", dir}, j.flags...)
}

// logDir returns the log dir as release 1 left it.
func (j unfinishedJob) logDir(t *testing.T) string {
	t.Helper()
	dir := release1LogDir(t, j.folder)
	_, err := proc.Output(exec.Command("tar", "-xzf", j.archive(), "-C", dir, "--no-same-owner"))
	suite.Must(t, err)
	if len(progressFiles(t, dir)) != 1 {
		t.Fatalf("%s should hold one progress file", j.archive())
	}
	return dir
}

// records returns the partition's records before the job and after it.
func (j unfinishedJob) records(t *testing.T) (before, after []kafka.Record) {
	t.Helper()
	_, stored := onlyPartition(t, j.folder)
	return plain(stored), edited(plain(stored), j.edit)
}

// finish runs the job again with today's kmend, and returns how many records that run passed over as done.
func (j unfinishedJob) finish(t *testing.T, dir string) (resumed int) {
	t.Helper()
	command := append(j.command(dir), j.remedy...)
	run := kmend.Run(t, kmend.AnyCode, command...)
	if run.Code == 4 && j.mayNeedTwoRuns {
		kmend.Run(t, 0, command...)
	} else if run.Code != 0 {
		t.Fatalf("want exit code 0\n%v", run)
	}
	if left := progressFiles(t, dir); len(left) > 0 {
		t.Errorf("the job is complete, and yet %v is left\n%v", left, run)
	}
	if exists(filepath.Join(dir, interlock)) {
		t.Errorf("%s is left\n%v", interlock, run)
	}
	_, want := j.records(t)
	kafka.Same(t, "the segments", recordsOnDisk(t, dir), want)
	kmend.Run(t, 0, "verify", "--data-dir", dir)
	return recordsResumed(t, run)
}

func recordsResumed(t *testing.T, run kmend.Result) int {
	t.Helper()
	var summary struct {
		Resumed int `json:"records_resumed"`
	}
	lines := slices.Collect(strings.Lines(run.Stdout))
	suite.Must(t, json.Unmarshal([]byte(lines[len(lines)-1]), &summary))
	return summary.Resumed
}

func progressFiles(t *testing.T, dir string) []string {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(dir, "kmend-progress-*"))
	suite.Must(t, err)
	return paths
}

// recordsOnDisk returns the records of a log dir, as Kafka's classes read them.
func recordsOnDisk(t *testing.T, dir string) []kafka.Record {
	t.Helper()
	stored, err := kafka.Dump(t, dir)
	suite.Must(t, err)
	return plain(stored)
}

func TestRelease1JobsAreFinishedByARerun(t *testing.T) {
	suite.Need(t, "java", "javac")
	t.Parallel()
	for _, job := range unfinishedJobs {
		t.Run(job.name, func(t *testing.T) {
			t.Parallel()
			if job.finish(t, job.logDir(t)) == 0 {
				t.Error("records_resumed is 0, so release 1's progress was not taken up")
			}
		})
	}
}

func TestRelease1WritesAreFinishedByRecover(t *testing.T) {
	suite.Need(t, "java", "javac")
	t.Parallel()
	for _, name := range []string{"journal", "growth"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			job := unfinishedJobNamed(name)
			dir := job.logDir(t)
			if _, err := kafka.Dump(t, dir); err == nil || !exists(filepath.Join(dir, interlock, name)) {
				t.Fatalf("the fixture should hold a half-written batch, and the file %s", name)
			}

			kmend.Run(t, 0, "recover", "--data-dir", dir)

			if exists(filepath.Join(dir, interlock)) {
				t.Errorf("%s is left", interlock)
			}
			kmend.Run(t, 0, "verify", "--data-dir", dir)
			files := kafka.Snapshot(t, dir)
			for path, was := range kafka.Snapshot(t, release1LogDir(t, job.folder)) {
				if is := files[path]; is.Modified != was.Modified {
					t.Errorf("the mtime of %s is %v, want %v", path, time.Unix(0, is.Modified), time.Unix(0, was.Modified))
				}
			}
			before, after := job.records(t)
			got := recordsOnDisk(t, dir)
			if len(got) != len(before) {
				t.Fatalf("%d records on disk, want %d", len(got), len(before))
			}
			for i, r := range got {
				if !r.Equal(before[i]) && !r.Equal(after[i]) {
					t.Fatalf("neither as it was nor mended once: %v", r)
				}
			}
			mended := differing(before, got)
			if mended == 0 || mended == differing(before, after) {
				t.Errorf("%d records are mended; want some, and some left for the rerun", mended)
			}

			if resumed := job.finish(t, dir); resumed != mended {
				t.Errorf("records_resumed is %d, want %d", resumed, mended)
			}
		})
	}
}

// A log dir with no directory.id is known by its path, so its progress cannot be a stored fixture.
func TestRelease1ProgressOfALogDirKnownByItsPath(t *testing.T) {
	suite.Need(t, "java", "javac")
	t.Parallel()
	old := release1Binaries(t)
	dir := kafka.Fixture(t, fixture, "orders-gzip-1", "orders-none-1")
	suite.Must(t, os.WriteFile(filepath.Join(dir, "meta.properties"), []byte("version=0\nbroker.id=1\n"), 0o644))
	command := []string{"rewrite", "--json", "--data-dir", dir, "--partition", "1", "--updater", "scramble"}
	// The uncompressed batches are mended, and the compressed ones do not fit.
	first := runnerOf(old, old)(t, 4, command...).Summary()

	run := kmend.Run(t, 0, append(command, "--if-no-fit", "grow")...)

	if resumed := recordsResumed(t, run); resumed == 0 || resumed != first.Changed {
		t.Errorf("records_resumed is %d, and release 1 changed %d\n%v", resumed, first.Changed, run)
	}
	if left := progressFiles(t, dir); len(left) > 0 {
		t.Errorf("the job is complete, and yet %v is left\n%v", left, run)
	}
	before := slices.DeleteFunc(plain(ofTopics(kafka.FixtureRecords(t, fixture), "orders-gzip", "orders-none")),
		func(r kafka.Record) bool { return r.Partition != 1 })
	kafka.Same(t, "the segments", recordsOnDisk(t, dir), edited(before, scrambleValue))
}
