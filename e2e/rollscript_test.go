package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kmend/kmend/e2e/internal/kmend"
	"github.com/kmend/kmend/e2e/internal/suite"
)

// This site has a log dir and no broker, and notes what the script does to it.
const notingSite = `
on() { shift; [ "$1" != kmend ] || echo "$2" >> steps; "$@"; }
broker_config() { echo server.properties; }
stop_broker() { echo stop >> steps; }
start_broker() { echo start >> steps; }
kafka_topics() { :; }
remote_dir=$PWD
`

func TestRollingScriptTakesItsStepsInOrder(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	suite.Must(t, os.CopyFS(filepath.Join(dir, "logdir"), os.DirFS(suite.Root(t, "examples", "demo", "logdir"))))
	for name, content := range map[string]string{
		"site.sh": notingSite, "server.properties": "log.dirs=" + filepath.Join(dir, "logdir"),
		"ids.txt": "nobody@example.test", "key": strings.Repeat("0123456789abcdef", 4),
	} {
		suite.Must(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	roll := func(list string, code int, want string) {
		t.Helper()
		cmd := exec.Command(suite.Root(t, "examples", "roll-cluster.sh"), "stopped", "site.sh", "1", "--", "--id-file", list, "--pseudonym-key-file", "key")
		cmd.Dir, cmd.Env = dir, append(os.Environ(), "PATH="+kmend.Install(t)+":"+os.Getenv("PATH"))
		output, _ := cmd.CombinedOutput()
		steps, err := os.ReadFile(filepath.Join(dir, "steps"))
		suite.Must(t, err)
		suite.Must(t, os.Remove(filepath.Join(dir, "steps")))
		if got := strings.Join(strings.Fields(string(steps)), " "); got != want || cmd.ProcessState.ExitCode() != code {
			t.Fatalf("got exit %d after %q, want %d after %q\n%s", cmd.ProcessState.ExitCode(), got, code, want, output)
		}
	}
	roll("misspelt.txt", 2, "rewrite")
	roll("ids.txt", 0, "rewrite verify stop rewrite verify start scan")
	if kept, _ := filepath.Glob(filepath.Join(dir, "receipts", "1.rewrite-*.json")); len(kept) != 1 {
		t.Errorf("the receipts of the rewrite are %q, want one", kept)
	}

	// A rewrite of ids passes over Kafka's own topics, so only verify finds this damage.
	suite.Must(t, os.WriteFile(filepath.Join(dir, "logdir", "__consumer_offsets-0", "00000000000000000000.log"), []byte(strings.Repeat("no batch", 20)), 0o600))
	roll("ids.txt", 4, "rewrite verify")
}
