package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/kmend/kmend/e2e/internal/kmend"
	"github.com/kmend/kmend/e2e/internal/suite"
)

// A storedReceipt is the receipt that release 1 wrote for a command on the topic orders-none.
type storedReceipt struct {
	name    string
	command []string
	// code is the command's exit code, and verdict that of "kmend receipts".
	code, verdict int
}

var storedReceipts = []storedReceipt{
	{name: "scan-secrets-found", command: []string{"scan", "--secret-file", release1Secrets, "--regex", "SKU-14[0-9]"}, code: 3, verdict: 4},
	{name: "scan-regex-clean", command: []string{"scan", "--regex", "sk_live_[0-9a-f]+", "--regex", "AKIA[0-9A-Z]{16}"}},
	{name: "scan-plugin-found", command: []string{"scan", "--updater", "strip-null"}, code: 3, verdict: 4},
	{name: "scan-where-clean", command: []string{"scan", "--where", "status=lost", "--where", "status=gone", "--key", "order-100571"}},
	{name: "rewrite-secrets-clean", command: []string{"rewrite", "--secret-file", release1Secrets}},
	{name: "rewrite-secrets-found", command: []string{"rewrite", "--secret-file", release1Secrets, "--dry-run"}, verdict: 4},
	{name: "rewrite-plugin-clean", command: []string{"rewrite", "--updater", "strip-null", "--set", "fields=note"}},
	{name: "rewrite-where-clean", command: []string{
		"rewrite", "--where", "city=Zürich", "--since", "2025-03-02", "--until", "2025-03-03T12:00:00Z",
		"--partition", "1", "--offset-min", "10", "--offset-max", "200", "--updater", "destroy-value",
	}},
}

func (r storedReceipt) path() string { return release1Fixtures + r.name + ".receipt.json" }

// write runs the command on a fresh log dir, and returns the path of its receipt.
func (r storedReceipt) write(t *testing.T, run runner) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "receipt.json")
	dir := release1LogDir(t, "orders-none-0", "orders-none-1")
	run(t, r.code, slices.Concat(r.command, []string{"--data-dir", dir, "--topic", "orders-none", "--receipt", path})...)
	return path
}

func TestRelease1ReceiptsJoinTodays(t *testing.T) {
	t.Parallel()
	for _, stored := range storedReceipts {
		t.Run(stored.name, func(t *testing.T) {
			t.Parallel()
			todays := stored.write(t, kmend.Run)

			run := kmend.Run(t, stored.verdict, "receipts", "--json", stored.path(), todays)

			for _, gap := range run.Lines("problem") {
				if gap.Reason != "not_clean" {
					t.Errorf("the same command has a gap %s\n%v", gap.Reason, run)
				}
			}
			varying := []string{"kmend_version", "started", "finished", "plugins.version", "plugins.path", "plugins.sha256", "log_dirs.path"}
			if lost := lostMember(jsonValues(t, fileText(t, stored.path()))[0], jsonValues(t, fileText(t, todays))[0], "", varying); lost != "" {
				t.Errorf("today's receipt differs from release 1's in %s", lost)
			}
		})
	}
}

// Each pair is equal in all that a receipt states openly, such as the number of secrets.
func TestRelease1ReceiptsDoNotJoinAnotherSelection(t *testing.T) {
	t.Parallel()
	otherSecrets := writeFile(t, "secrets.txt", leaked+"\nmalik.diallo@example.test\npia.diallo@example.test\n")
	for name, command := range map[string][]string{
		"rewrite-secrets-clean": {"rewrite", "--secret-file", otherSecrets},
		"rewrite-plugin-clean":  {"rewrite", "--updater", "strip-null", "--set", "fields=email"},
		"scan-where-clean":      {"scan", "--where", "status=lost", "--where", "status=void", "--key", "order-100571"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			other := storedReceipt{name: name, command: command}

			run := kmend.Run(t, 4, "receipts", "--json", other.path(), other.write(t, kmend.Run))

			if gaps := run.Lines("problem"); len(gaps) != 1 || gaps[0].Reason != "other_selection" {
				t.Errorf("want one gap, other_selection\n%v", run)
			}
		})
	}
}

func fileText(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	suite.Must(t, err)
	return string(text)
}
