package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/kmend/kmend/e2e/internal/kafka"
	"github.com/kmend/kmend/e2e/internal/kmend"
	"github.com/kmend/kmend/e2e/internal/proc"
	"github.com/kmend/kmend/e2e/internal/suite"
)

// A pageUser types the commands of a page into a shell, all and in order.
type pageUser struct {
	t        *testing.T
	page     page
	left     []string          // the commands still to type
	dir, bin string            // the working directory, and kmend's
	here     *strings.Replacer // from the page's addresses, paths and names to the test's
}

// follow fails the test if it ends before the page does. The exception is
// make, which builds and tests this repository and so has tests of its own.
func follow(t *testing.T, path string) *pageUser {
	u := &pageUser{t: t, page: readPage(t, suite.Root(t, path)), dir: t.TempDir(), bin: kmend.Install(t), here: strings.NewReplacer()}
	u.left = slices.DeleteFunc(u.page.commands(), func(line string) bool { return strings.HasPrefix(line, "make ") })
	t.Cleanup(func() {
		if len(u.left) > 0 && !t.Failed() && !t.Skipped() {
			t.Errorf("these commands of %s were not run: %q", path, u.left)
		}
	})
	return u
}

// next takes the page's next command, which must hold the text.
func (u *pageUser) next(text string) string {
	u.t.Helper()
	if len(u.left) == 0 || !strings.Contains(u.left[0], text) {
		u.t.Fatalf("want a command with %q next; the page has %q", text, u.left)
	}
	line := u.here.Replace(u.left[0])
	u.left = u.left[1:]
	return line
}

func (u *pageUser) start(line string) *proc.Process {
	u.t.Helper()
	u.t.Log(line)
	cmd := exec.Command("bash", "-o", "pipefail", "-c", line)
	cmd.Dir = u.dir
	cmd.Env = append(os.Environ(), "PATH="+u.bin+":"+os.Getenv("PATH"), "KMEND_PLUGIN_PATH=", "CGO_ENABLED=0", "no_proxy=*")
	p, err := proc.Start(cmd)
	suite.Must(u.t, err)
	u.t.Cleanup(p.Kill)
	return p
}

func (u *pageUser) finish(p *proc.Process, code int, prints ...string) {
	u.t.Helper()
	suite.Must(u.t, p.Wait())
	if p.ExitCode() != code || slices.ContainsFunc(prints, func(text string) bool { return !strings.Contains(p.Stdout(), text) }) {
		u.t.Fatalf("want exit %d and %q, got exit %d and\n%s%s", code, prints, p.ExitCode(), p.Stdout(), p.Stderr())
	}
}

// run types the next command, and checks its exit code and output.
func (u *pageUser) run(text string, code int, prints ...string) {
	u.t.Helper()
	u.finish(u.start(u.next(text)), code, prints...)
}

// stream types the next command, and stops it once its output has n records.
// meanwhile may read what it prints.
func (u *pageUser) stream(output string, n int, meanwhile func(*proc.Process)) {
	u.t.Helper()
	p := u.start("exec " + u.next("kmend stream"))
	suite.Eventually(u.t, "the records of "+output, func() bool { return p.Ended() || kafka.Shared(u.t).Written(u.t, output) == n })
	if meanwhile != nil && !p.Ended() {
		meanwhile(p)
	}
	p.Signal(syscall.SIGTERM)
	u.finish(p, 0, fmt.Sprint(n, " written"))
}

// block returns the page's first block in a language.
func (u *pageUser) block(language string) string {
	u.t.Helper()
	i := slices.IndexFunc(u.page.blocks, func(b codeBlock) bool { return b.language == language })
	if i < 0 {
		u.t.Fatalf("the page has no %s block", language)
	}
	return u.here.Replace(u.page.blocks[i].text)
}

// outputLines returns the lines of each text block of the page, without their indentation and without the "..." that marks a cut.
func (u *pageUser) outputLines() (outputs [][]string) {
	for _, b := range u.page.blocks {
		if b.language != "text" {
			continue
		}
		var lines []string
		for line := range strings.Lines(u.here.Replace(b.text)) {
			if line = strings.TrimSpace(line); line != "..." {
				lines = append(lines, line)
			}
		}
		outputs = append(outputs, lines)
	}
	return outputs
}

func (u *pageUser) save(name, content string) {
	u.t.Helper()
	suite.Must(u.t, os.WriteFile(filepath.Join(u.dir, name), []byte(content), 0o600))
}

// onDisk makes the page's paths lead to a fresh copy of the demo's log dir.
func (u *pageUser) onDisk(more ...string) (logDir string) {
	logDir = u.t.TempDir()
	suite.Must(u.t, os.CopyFS(logDir, os.DirFS(suite.Root(u.t, "examples", "demo", "logdir"))))
	config := writeFile(u.t, "server.properties", "log.dirs="+logDir)
	u.here = strings.NewReplacer(append(more, "/var/lib/kafka", logDir, "/etc/kafka/server.properties", config)...)
	return logDir
}

// inFlight makes the page's broker the shared one, and its topic a new one with the records.
func (u *pageUser) inFlight(records []kafka.Record, more ...string) pipe {
	p := newPipe(u.t, 1)
	p.broker.Produce(u.t, edited(records, inTopic(p.from)))
	u.here = strings.NewReplacer(append(more, "localhost:9092", p.broker.Addr, "orders", p.from)...)
	return p
}
