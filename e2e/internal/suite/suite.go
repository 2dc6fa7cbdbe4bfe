// Package suite holds what lasts for a whole run of the end-to-end tests: a
// scratch folder, things to stop at the end, and the list of what was skipped.
package suite

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/kmend/kmend/internal/testlog"
)

// Patience bounds every wait. It is far above any healthy duration, so that
// only a hang reaches it, even on a loaded machine.
const Patience = 3 * time.Minute

var run struct {
	sync.Mutex
	dir     string
	atExit  []func()
	skipped []string
}

// Main runs the tests, cleans up, and returns the exit code. Call it from TestMain.
func Main(m *testing.M) int {
	dir, err := os.MkdirTemp("", "kmend-e2e-")
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	defer os.RemoveAll(dir)
	if run.dir, err = filepath.EvalSymlinks(dir); err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}

	code := m.Run()
	for _, f := range slices.Backward(run.atExit) {
		f()
	}
	if len(run.skipped) > 0 {
		bar := strings.Repeat("!", 78)
		fmt.Fprintf(os.Stderr, "\n%s\nSKIPPED %d end-to-end tests, because something is missing:\n  %s\n"+
			"To run them, install what docs/internals/contributing.md lists for make test-e2e.\n%s\n\n",
			bar, len(run.skipped), strings.Join(run.skipped, "\n  "), bar)
	}
	return code
}

// Dir returns the path of name in a folder that is removed after the last test.
func Dir(name string) string {
	if run.dir == "" {
		panic("suite: TestMain must call suite.Main")
	}
	return filepath.Join(run.dir, name)
}

// AtExit runs f after the last test.
func AtExit(f func()) {
	run.Lock()
	defer run.Unlock()
	run.atExit = append(run.atExit, f)
}

// Need skips the test unless all the programs are on PATH; [Main] then lists
// it. Where the variable CI is set, it fails the test instead.
func Need(t testing.TB, programs ...string) {
	t.Helper()
	var missing []string
	for _, p := range programs {
		if _, err := exec.LookPath(p); err != nil {
			missing = append(missing, p)
		}
	}
	if len(missing) == 0 {
		return
	}
	why := "needs " + strings.Join(missing, ", ")
	if os.Getenv("CI") != "" {
		t.Fatalf("%s; with CI set, no test may be skipped", why)
	}
	Skip(t, why)
}

// Skip skips the test, also where the variable CI is set; [Main] then lists it with the reason.
func Skip(t testing.TB, why string) {
	t.Helper()
	run.Lock()
	run.skipped = append(run.skipped, t.Name()+" "+why)
	run.Unlock()
	t.Skip(why)
}

// Root returns the path of a file of the repository.
func Root(t testing.TB, path ...string) string {
	t.Helper()
	return testlog.Root(t, path...)
}

// Eventually waits until done returns true, and fails the test after [Patience].
func Eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(Patience); !done(); time.Sleep(25 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited %v for %s", Patience, what)
		}
	}
}

// Must fails the test at once if err is not nil.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
