package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kmend/kmend/e2e/internal/kmend"
	"github.com/kmend/kmend/e2e/internal/suite"
)

// A storedOutput is what release 1 printed with --json.
type storedOutput struct {
	name string
	// print runs the command and returns its output, with DIR or TOPIC for the names that vary.
	print func(t *testing.T, run runner) string
}

func (o storedOutput) path() string { return release1Fixtures + o.name + ".jsonl" }

func storedOutputs() []storedOutput {
	sound := func(t *testing.T) string { return release1LogDir(t, "orders-none-1", "orders-gzip-1") }
	torn := unfinishedJobNamed("journal").logDir
	outputs := []storedOutput{
		{"scan", diskOutput(sound, 3, "scan", "--secret-file", release1Secrets)},
		{"scan-where", diskOutput(sound, 3, "scan", "--where", "city=Austin", "--offset-max", "80")},
		{"scan-plugin", diskOutput(sound, 3, "scan", "--updater", "strip-null")},
		{"scan-damaged", diskOutput(damagedLogDir, 4, "scan", "--secret-file", release1Secrets)},
		{"scan-torn", diskOutput(torn, 4, "scan", "--regex", "sk_live_")},
		{"dump", diskOutput(sound, 0, "dump", "--offset-max", "5")},
		{"rewrite", diskOutput(sound, 0, "rewrite", "--topic", "orders-none", "--updater", "strip-null")},
		{"rewrite-dry-run", diskOutput(sound, 0, "rewrite", "--dry-run", "--secret-file", release1Secrets)},
		{"rewrite-left", diskOutput(sound, 4, "rewrite", "--dry-run", "--topic", "orders-none", "--offset-max", "3",
			"--updater", "resize", "--set", "at=2", "--set", "how=grow")},
		{"verify", diskOutput(sound, 0, "verify")},
		{"verify-damaged", diskOutput(damagedLogDir, 4, "verify")},
		{"recover", diskOutput(torn, 0, "recover")},
		{"stream", streamOutput(0, "--updater", "resize", "--set", "at=3", "--set", "how=drop")},
		{"stream-dry-run", streamOutput(0, "--dry-run", "--updater", "resize", "--set", "at=3", "--set", "how=drop")},
		{"stream-skipped", streamOutput(0, "--property", "errors.tolerance=all", "--updater", "saboteur", "--set", "at=3", "--set", "fault=error")},
	}
	for _, r := range storedReceipts {
		outputs = append(outputs, storedOutput{r.name + ".verdict", func(t *testing.T, run runner) string {
			return run(t, r.verdict, "receipts", "--json", r.path()).Stdout
		}})
	}
	return outputs
}

func diskOutput(logDir func(*testing.T) string, code int, args ...string) func(*testing.T, runner) string {
	return func(t *testing.T, run runner) string {
		dir := logDir(t)
		result := run(t, code, slices.Concat(args, []string{"--json", "--data-dir", dir})...)
		return strings.ReplaceAll(result.Stdout, dir, "DIR")
	}
}

func streamOutput(code int, args ...string) func(*testing.T, runner) string {
	return func(t *testing.T, run runner) string {
		pipe := newPipe(t, 1)
		pipe.broker.Produce(t, orders(pipe.from, 0, 0, 5))
		result := run(t, code, append(pipe.stream("--json", "--until-end"), args...)...)
		return strings.ReplaceAll(result.Stdout, pipe.from, "TOPIC")
	}
}

// damagedLogDir has one flipped bit in a batch of orders-none-1.
func damagedLogDir(t *testing.T) string {
	t.Helper()
	dir := release1LogDir(t, "orders-none-1")
	path := filepath.Join(dir, "orders-none-1", "00000000000000000064.log")
	segment := []byte(fileText(t, path))
	segment[3000] ^= 1
	suite.Must(t, os.WriteFile(path, segment, 0o644))
	return dir
}

// Lines may come in another order and have new members, and a message may be worded anew.
func TestRelease1OutputKeepsEveryMember(t *testing.T) {
	t.Parallel()
	for _, stored := range storedOutputs() {
		t.Run(stored.name, func(t *testing.T) {
			t.Parallel()
			output := stored.print(t, kmend.Run)

			want := jsonValues(t, fileText(t, stored.path()))
			got := jsonValues(t, output)
			if len(got) != len(want) {
				t.Fatalf("%d lines, and %s has %d:\n%s", len(got), stored.path(), len(want), output)
			}
			varying := []string{"message"}
			last := len(want) - 1
			if stored.name != "dump" { // it has no summary
				if lost := lostMember(want[last], got[last], "", varying); lost != "" {
					t.Fatalf("the summary differs from that of %s in %s", stored.path(), lost)
				}
			}
			for n, line := range want {
				i := slices.IndexFunc(got, func(g any) bool { return lostMember(line, g, "", varying) == "" })
				if i < 0 {
					t.Fatalf("no line has all the members of line %d of %s:\n%s", n+1, stored.path(), output)
				}
				got = slices.Delete(got, i, i+1)
			}
		})
	}
}

// jsonValues decodes one JSON value or more. Numbers keep their text.
func jsonValues(t *testing.T, text string) (values []any) {
	t.Helper()
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	for len(values) == 0 || decoder.More() {
		var value any
		suite.Must(t, decoder.Decode(&value))
		values = append(values, value)
	}
	return values
}

// lostMember describes the first member of was that is lacks or has with another
// value, or returns "". Members at the varying paths only have to be there.
func lostMember(was, is any, path string, varying []string) string {
	if slices.Contains(varying, path) {
		return ""
	}
	differs := fmt.Sprintf("%s: was %v, is %v", path, was, is)
	switch was := was.(type) {
	case map[string]any:
		object, ok := is.(map[string]any)
		if !ok {
			return differs
		}
		for _, name := range slices.Sorted(maps.Keys(was)) {
			memberPath := strings.TrimPrefix(path+"."+name, ".")
			member, ok := object[name]
			if !ok {
				return memberPath + ": missing"
			}
			if lost := lostMember(was[name], member, memberPath, varying); lost != "" {
				return lost
			}
		}
	case []any:
		list, ok := is.([]any)
		if !ok || len(list) != len(was) {
			return differs
		}
		for i := range was {
			if lost := lostMember(was[i], list[i], path, varying); lost != "" {
				return lost
			}
		}
	default:
		if was != is {
			return differs
		}
	}
	return ""
}
