package e2e

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/kmend/kmend/e2e/internal/kafka"
	"github.com/kmend/kmend/e2e/internal/kmend"
	"github.com/kmend/kmend/e2e/internal/proc"
	"github.com/kmend/kmend/e2e/internal/suite"
)

func TestInstallFromAGitURL(t *testing.T) {
	t.Parallel()
	prefix := kmend.MakeRelease(t).Prefix
	prefixIsComplete(t, prefix, "site-functions")
	prefixDoesTheJobs(t, prefix)

	copied := t.TempDir()
	mustRun(t, "cp", "-R", prefix+"/.", copied)
	theirs := filepath.Join(copied, "bin", "kmend-plugin-theirs")
	suite.Must(t, os.WriteFile(theirs, nil, 0o755))
	mustRun(t, "make", "-C", suite.Root(t), "uninstall", "DESTDIR=", "PREFIX="+copied)
	if left := mustRun(t, "find", copied, "-type", "f"); left != theirs+"\n" {
		t.Errorf("make uninstall must leave just the user's own plugin, and left:\n%s", left)
	}
}

func TestInstallFromTheArchive(t *testing.T) {
	t.Parallel()
	stem, dir := kmend.MakeRelease(t).Stem, t.TempDir()
	mustRun(t, "tar", "-xpzf", stem+".tar.gz", "-C", dir)
	prefix := filepath.Join(dir, filepath.Base(stem))
	prefixIsComplete(t, prefix, "site-functions")
	prefixDoesTheJobs(t, prefix)
}

func TestInstalledManPagesAndCompletions(t *testing.T) {
	t.Parallel()
	suite.Need(t, "man")
	prefix := kmend.MakeRelease(t).Prefix
	bin := filepath.Join(prefix, "bin", "kmend")

	// Letters alone would not show that Markdown had swallowed a "<id>" or a "*".
	plain := strings.NewReplacer(" ", "", "\n", "", "`", "", "'", "", `"`, "")
	for _, command := range []string{"", "stream", "rewrite", "plugin try"} {
		words := strings.Fields("kmend " + command)
		man := exec.Command("man", "-M", filepath.Join(prefix, "share", "man"), strings.Join(words, "-"))
		man.Env = append(os.Environ(), "LC_ALL=C", "MANWIDTH=1000", "MANPAGER=cat")
		page, err := proc.Output(man)
		suite.Must(t, err)
		page = plain.Replace(page)
		marked := 0
		for _, word := range strings.Fields(mustRun(t, bin, append(words[1:], "--help")...)) {
			if word = plain.Replace(strings.Trim(word, ",.;()")); strings.ContainsAny(word, "<*_$") || strings.HasPrefix(word, "--") {
				if marked++; !strings.Contains(page, word) {
					t.Errorf("the man page of %q lacks %s", words, word)
				}
			}
		}
		if marked == 0 || !strings.Contains(page, "kmend"+kmend.ReleaseVersion) {
			t.Errorf("the help of %q names no flag, or its man page no version", words)
		}
	}

	for _, script := range []string{"bash-completion/completions/kmend", "zsh/site-functions/_kmend", "fish/vendor_completions.d/kmend.fish"} {
		installed, err := os.ReadFile(filepath.Join(prefix, "share", script))
		suite.Must(t, err)
		if shell := script[:strings.IndexAny(script, "-/")]; string(installed) != mustRun(t, bin, "completion", shell) {
			t.Errorf("%s is not the script for %s", script, shell)
		}
	}
	// This is how the scripts ask.
	if got := mustRun(t, bin, "__complete", "rewrite", "--secret-f"); !strings.HasPrefix(got, "--secret-file\t") {
		t.Errorf("--secret-f is completed to %q", got)
	}
}

func mustRun(t *testing.T, program string, args ...string) string {
	t.Helper()
	out, err := proc.Output(exec.Command(program, args...))
	suite.Must(t, err)
	return out
}

func prefixIsComplete(t *testing.T, prefix, zshFolder string) {
	t.Helper()
	for name, want := range map[string]string{
		"man/man1/kmend-scan.1":                "data-dir",
		"bash-completion/completions/kmend":    "__complete",
		"zsh/" + zshFolder + "/_kmend":         "#compdef kmend",
		"fish/vendor_completions.d/kmend.fish": "__complete",
		"doc/kmend/docs/jobs/install.md":       "make install",
		"doc/kmend/LICENSE":                    "Apache License",
		"doc/kmend/THIRD-PARTY-LICENSES":       "Mozilla Public License", // go-plugin's
	} {
		if text, err := os.ReadFile(filepath.Join(prefix, "share", name)); !bytes.Contains(text, []byte(want)) {
			t.Errorf("share/%s lacks %q (%v)", name, want, err)
		}
	}
	suite.Must(t, filepath.Walk(prefix, func(path string, info fs.FileInfo, err error) error {
		if err != nil {
			return err
		}
		want := fs.FileMode(0o644)
		if info.IsDir() || filepath.Dir(path) == filepath.Join(prefix, "bin") || filepath.Base(path) == "roll-cluster.sh" {
			want = 0o755
		}
		if info.Mode().Perm() != want {
			t.Errorf("%s has mode %v, want %v", path, info.Mode().Perm(), want)
		}
		return nil
	}))
}

// prefixDoesTheJobs runs kmend by its path, and then through a symlink with an empty environment.
func prefixDoesTheJobs(t *testing.T, prefix string) {
	t.Helper()
	bin, link := filepath.Join(prefix, "bin", "kmend"), filepath.Join(t.TempDir(), "mend")
	suite.Must(t, os.Symlink(bin, link))
	for _, way := range []struct {
		name, path string
		env        []string
	}{
		{"by its path", bin, append(os.Environ(), "KMEND_PLUGIN_PATH=")},
		{"through a symlink with no environment", link, []string{}},
	} {
		t.Run(way.name, func(t *testing.T) {
			work := t.TempDir()
			doesTheJobs(t, work, func(args ...string) *exec.Cmd {
				cmd := exec.Command(way.path, args...)
				cmd.Dir, cmd.Env = work, way.env
				return cmd
			})
		})
	}
}

// doesTheJobs takes an installed kmend, which command must start in the folder
// work, through both main jobs and a new plugin.
func doesTheJobs(t *testing.T, work string, command func(args ...string) *exec.Cmd) {
	t.Helper()
	run := func(input string, args ...string) string {
		t.Helper()
		cmd := command(args...)
		cmd.Stdin = strings.NewReader(input)
		out, err := proc.Output(cmd)
		suite.Must(t, err)
		return out
	}

	if got := run("", "--version"); got != "kmend version "+kmend.ReleaseVersion+"\n" {
		t.Errorf("--version printed %q", got)
	}
	plugins := run("", "plugin", "list")
	for _, name := range []string{"redact", "strip-null", "destroy-value", "MaskField", "validate", "edit", "pseudonymize"} { // one of each binary
		if !strings.Contains(plugins, name) {
			t.Errorf("%s is not among the plugins:\n%s", name, plugins)
		}
	}

	p, clean := pipeWithNULs(t)
	run("", p.stream("--updater", "strip-null", "--until-end")...)
	p.holds(t, clean)

	const leaked = "sk_test_4f9a1c7e2b8d6035e1" // in one record of the demo's log dir
	logDir := filepath.Join(work, "logdir")
	suite.Must(t, os.CopyFS(logDir, os.DirFS(suite.Root(t, "examples", "demo", "logdir"))))
	giveLike(t, work, logDir)
	run(leaked+"\n", "rewrite", "--data-dir", "logdir", "--secret-file", "-")
	records, err := kafka.Dump(t, logDir)
	suite.Must(t, err)
	if len(records) != 5 || !bytes.Contains(records[3].Value, []byte("key="+strings.Repeat("*", len(leaked))+`"`)) {
		t.Errorf("the key is not masked in %v", records)
	}

	run("", "plugin", "new", "hide")
	build := exec.Command("go", "build", "-trimpath", "-buildvcs=false", "-ldflags=-s", "-o", "kmend-plugin-hide", ".")
	build.Dir, build.Env = filepath.Join(work, "hide"), append(os.Environ(), "CGO_ENABLED=0")
	_, err = proc.Output(build)
	suite.Must(t, err)
	giveLike(t, work, build.Dir)
	if got := run(`{"value":"[\"a secret recipe\"]"}`, "plugin", "try", "--updater", "hide/kmend-plugin-hide"); !strings.Contains(got, "a ****** recipe") {
		t.Errorf("the new plugin printed %s", got)
	}
}

// pipeWithNULs returns a topic with a few NULs, and its records without them.
func pipeWithNULs(t *testing.T) (pipe, []kafka.Record) {
	t.Helper()
	p := newPipe(t, 1)
	clean := orders(p.from, 0, 0, 10)
	p.broker.Produce(t, edited(clean, func(r *kafka.Record) { r.Value = bytes.Replace(r.Value, []byte("Paulo"), []byte(`Pau\u0000lo`), 1) }))
	return p, clean
}

// giveLike gives a tree to the owner of model.
func giveLike(t *testing.T, model, tree string) {
	t.Helper()
	info, err := os.Stat(model)
	suite.Must(t, err)
	owner := info.Sys().(*syscall.Stat_t)
	mustRun(t, "chown", "-R", fmt.Sprintf("%d:%d", owner.Uid, owner.Gid), tree)
}
