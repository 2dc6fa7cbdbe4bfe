package main

import (
	"bytes"
	"context"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/spf13/cobra"
)

func TestWrongUsageIsExit2(t *testing.T) {
	for line, want := range map[string]string{
		"streem":                                   "stream",
		"stream --form a":                          `(did you mean "--force" or "--from"?)`,
		"--data-dri x":                             `(did you mean "--data-dir"?)`,
		"stream --config=":                         "it is empty",
		"stream --config a --config b":             "given twice",
		"stream --set a=hunter2 --set a=b":         `--set gives "a" two values`,
		"stream --log-level loud":                  `--log-level is "loud"`,
		"stream --updater a --updater-class b":     "--updater is given 2 times",
		"stream --updater a --set hunter2":         "--set takes KEY=VALUE",
		"stream --config /no/such\x1b[2J.json":     `"/no/such\x1b[2J.json": no such file`,
		"stream --topic a":                         `(did you mean "--from"?)`,
		"scan --topics a":                          `(did you mean "--topic"?)`,
		"stream --to clean.":                       "single quotes",
		"stream --to=-clean":                       "single quotes",
		"stream --to _clean.${topic}":              "missing bootstrap.servers",
		"scan --data-dir x leak.txt":               `"leak.txt" belongs to no flag`,
		"scan --data-dir x --bootstrap-server b:1": "give either --bootstrap-server",
		"dump --broker-config x --leader-wait 1s":  "--leader-wait is for",
		"dump --property bootstrap.servers=b:1":    "a cluster with --bootstrap-server",
		"scan --bootstrap-server=":                 "--bootstrap-server is empty",
		"dump --bootstrap-server u:hunter2@b":      "entry 1 is not HOST:PORT",
		"help scna":                                `unknown command "scna" (did you mean "scan"?)`,
		"help plugin lst":                          `(did you mean "list"?)`,
		"completion bashh":                         `(did you mean "bash"`,
		"try":                                      "plugin",
		"undo":                                     "the argument FILE is missing",
		"scan --backup b":                          "kmend scan does not take it, but kmend rewrite does",
		"purge --data-dir d":                       "but kmend dump, recover, repair, rewrite, scan, undo and verify do",
		"plugin --markdown":                        "but kmend plugin describe does",
		"scan -topic a":                            `(did you mean "--topic"?)`,
		"health --wait 30":                         "--wait takes a time with its unit, such as 30s or 5m",
		"health --broker one":                      "--broker takes a whole number",
		"scan --summary=maybe":                     "--summary takes no value",
		"rewrite --live mincore":                   "as in --live=mincore",
		"scan --data-dir --topic a":                "--data-dir has no value, and so took --topic for one",
		"scan --data-dir no-such":                  "a relative one starts in ",
		"stream no-such.json":                      "a relative one starts in ",
		"receipts no-such.json":                    "a relative one starts in ",
		"undo no-such --data-dir ../../examples/demo/logdir --dry-run":       "name the file that rewrite --backup wrote",
		"repair --data-dir ../../examples/demo/logdir --dry-run --from nope": "--from \"nope\": no such file or directory\n  check the path",
		"scan --data-dir ../../examples/demo/logdir --schema-dir nope":       "--schema-dir \"nope\": no such file or directory\n  check the path",
		"undo no-such": "no log dir given",
		"plugin new":   "usage: kmend plugin new NAME",
		"plugin lst":   `(did you mean "list"?)`,
		"--json stream --plugin-timeout sometime": "--plugin-timeout",
	} {
		var stdout, stderr bytes.Buffer
		code := run(context.Background(), strings.Fields(line), strings.NewReader(""), &stdout, &stderr)
		if got := stderr.String(); code != exitUsage || !strings.Contains(got, want) || strings.Contains(got, "hunter2") || strings.Contains(got, "\x1b") {
			t.Errorf("%q gave exit %d and\n%s\nwant exit 2 and %s", line, code, got, want)
		}
	}
}

func TestHelpNeedsNoCommand(t *testing.T) {
	for _, args := range [][]string{nil, {"--help"}, {"help"}} {
		var out bytes.Buffer
		if code := run(context.Background(), args, nil, &out, &out); code != 0 || !strings.Contains(out.String(), "\n  scan ") {
			t.Errorf("%q gave exit %d and\n%s", args, code, &out)
		}
	}
}

func TestVersionIsAlsoACommand(t *testing.T) {
	var out bytes.Buffer
	if code := run(context.Background(), []string{"version"}, nil, &out, &out); code != 0 || !strings.HasPrefix(out.String(), "kmend version") {
		t.Errorf("exit %d and\n%s", code, &out)
	}
}

func TestOnlyCtrlCCutsAStopShort(t *testing.T) {
	signals := make(chan os.Signal, 4)
	for _, sig := range []os.Signal{syscall.SIGTERM, syscall.SIGHUP, syscall.SIGINT, syscall.SIGTERM} {
		signals <- sig
	}
	close(signals)
	if awaitInterrupt(signals); len(signals) != 1 {
		t.Errorf("ended at signal %d of 4, want the third", 4-len(signals))
	}
}

func TestTopicNamedLikeACommandIsStillRewritten(t *testing.T) {
	root, rewrite := &cobra.Command{Use: "kmend"}, &cobra.Command{Use: "rewrite"}
	root.PersistentFlags().Bool("json", false, "")
	rewrite.Flags().Bool("dry-run", false, "")
	rewrite.Flags().String("topic", "", "")
	root.AddCommand(rewrite, &cobra.Command{Use: "stream"})
	for line, want := range map[string]string{
		"--json --dry-run --topic stream": "rewrite --json --dry-run --topic stream",
		"--json stream":                   "--json stream",
		"--topic=a rewrite":               "--topic=a rewrite",
	} {
		if got := strings.Join(withDefaultCommand(root, strings.Fields(line)), " "); got != want {
			t.Errorf("%q became %q, want %q", line, got, want)
		}
	}
}
