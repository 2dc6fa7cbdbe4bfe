package proc

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/kmend/kmend/e2e/internal/suite"
)

// The test binary plays both a test that dies and the server that it started.
func TestMain(m *testing.M) {
	switch os.Args[len(os.Args)-1] {
	case "play-test":
		if _, err := Start(exec.Command(os.Args[0], "play-server")); err != nil {
			panic(err)
		}
		fmt.Println("started")
		time.Sleep(2 * suite.Patience)
	case "play-server":
		time.Sleep(2 * suite.Patience)
	default:
		m.Run()
	}
}

func TestNothingOutlivesAKilledTestBinary(t *testing.T) {
	self, err := os.Executable()
	suite.Must(t, err)
	dir := t.TempDir()
	link := filepath.Join(dir, "player")
	suite.Must(t, os.Symlink(self, link))
	count := func() int {
		found, err := From(dir)
		suite.Must(t, err)
		return len(found)
	}

	p, err := Start(exec.Command(link, "play-test"))
	suite.Must(t, err)
	defer p.Kill()
	suite.Eventually(t, "both to run", func() bool { return strings.Contains(p.Stdout(), "started") && count() == 2 })
	p.Kill()
	suite.Eventually(t, "the server to end", func() bool { return count() == 0 })
}
