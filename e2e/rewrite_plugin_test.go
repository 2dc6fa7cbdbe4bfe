package e2e

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/kmend/kmend/e2e/internal/kafka"
	"github.com/kmend/kmend/e2e/internal/kmend"
	"github.com/kmend/kmend/e2e/internal/suite"
)

// oneBatch selects the fixture's batch that holds offsets 17 to 41 of
// orders-none-0. A batch goes to a plugin in one call.
func oneBatch(dir string, args ...string) []string {
	return append([]string{"rewrite", "--data-dir", dir, "--topic", "orders-none", "--partition", "0",
		"--offset-min", "17", "--offset-max", "41"}, args...)
}

func maskOneBatch(r *kafka.Record) { within("orders-none", 0, 17, 41, mask)(r) }

// The record stays exactly as it was, and its neighbours are mended.
func TestRewriteRefusesARecord(t *testing.T) {
	suite.Need(t, "java", "javac")
	cases := map[string][]string{"error": {"--updater", "saboteur", "--set", "fault=error"}}
	for how := range resizes {
		cases[how] = []string{"--updater", "resize", "--set", "how=" + how}
	}
	for name, flags := range cases {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir, before := onlyPartition(t, "orders-none-0")
			files := kafka.Snapshot(t, dir)

			run := kmend.Run(t, 4, oneBatch(dir, slices.Concat(flags, []string{"--set", "at=30", "--json"})...)...)

			if p := run.Lines("problem"); len(p) != 1 || p[0].Topic != "orders-none" || p[0].Partition != 0 || p[0].Offset != 30 {
				t.Errorf("want one problem, at orders-none-0 offset 30\n%v", run)
			}
			if sum := run.Summary(); sum.Changed != 24 || sum.Left != 1 {
				t.Errorf("want 24 records changed and 1 left\n%v", run)
			}
			run.Hides(string(before[30].Key))
			changedFiles(t, dir, files)
			want := edited(plain(before), maskOneBatch)
			want[30] = before[30].Record
			kafka.Same(t, "the segments", readBack(t, dir, before), want)
		})
	}
}

func TestRewriteWritesNothingWhenThePluginCrashes(t *testing.T) {
	for name, flags := range crashes {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir, _ := onlyPartition(t, "orders-none-0")
			files, mark := kafka.Snapshot(t, dir), filepath.Join(t.TempDir(), "mark")

			run := kmend.Run(t, 1, append(oneBatch(dir, "--updater", "saboteur",
				"--set", "at=41", "--set", "child=true", "--set", "mark="+mark), flags...)...)

			if !exists(mark) {
				t.Errorf("the run failed before the fault\n%v", run)
			}
			run.Says("saboteur")
			untouched(t, dir, files)
		})
	}
}

func TestRewriteOutlivesOneCrash(t *testing.T) {
	suite.Need(t, "java", "javac")
	t.Parallel()
	dir, before := onlyPartition(t, "orders-none-0")
	mark := filepath.Join(t.TempDir(), "mark")

	kmend.Run(t, 0, oneBatch(dir, "--updater", "saboteur",
		"--set", "at=41", "--set", "fault=kill", "--set", "once=true", "--set", "mark="+mark)...)

	if !exists(mark) {
		t.Error("the plugin never crashed")
	}
	kafka.Same(t, "the segments", readBack(t, dir, before), edited(plain(before), maskOneBatch))
}

// The signal reaches kmend while its plugin, which has a child, hangs in a call.
func TestRewriteEndedBySignal(t *testing.T) {
	for _, sig := range []syscall.Signal{syscall.SIGKILL, syscall.SIGTERM, syscall.SIGINT} {
		t.Run(sig.String(), func(t *testing.T) {
			t.Parallel()
			dir, _ := onlyPartition(t, "orders-none-0")
			files, mark := kafka.Snapshot(t, dir), filepath.Join(t.TempDir(), "mark")
			p := kmend.Start(t, oneBatch(dir, "--updater", "saboteur", "--plugin-timeout", "10m",
				"--set", "at=41", "--set", "fault=hang", "--set", "child=true", "--set", "mark="+mark)...)
			p.Await("the plugin to hang", func() bool { return exists(mark) })
			if family := p.Family(); len(family) < 3 {
				t.Fatalf("want kmend, its plugin and a child, got %v", family)
			}
			kmend.Run(t, 5, oneBatch(dir, "--updater", "destroy-value")...) // the first run holds the lock

			p.Signal(sig)

			if run := p.Finish(kmend.AnyCode); run.Code == 0 {
				t.Errorf("an unfinished rewrite reported success\n%v", run)
			}
			kmend.Run(t, 0, "recover", "--data-dir", dir)
			untouched(t, dir, files)
		})
	}
}

func TestAPluginsErrorStaysOutOfTheReceipt(t *testing.T) {
	t.Parallel()
	dir, _ := onlyPartition(t, "orders-none-0")
	receipt := filepath.Join(t.TempDir(), "receipt.json")

	run := kmend.Run(t, 4, oneBatch(dir, "--updater", "saboteur", "--set", "at=30", "--set", "fault=error", "--json", "--receipt", receipt)...)

	if problems := run.Lines("problem"); len(problems) != 1 || !strings.Contains(problems[0].Message, "failed on purpose") {
		t.Errorf("the user is not told the plugin's error\n%v", run)
	}
	if text, err := os.ReadFile(receipt); err != nil || !bytes.Contains(text, []byte("saboteur")) || bytes.Contains(text, []byte("on purpose")) {
		t.Errorf("the receipt is %s, %v", text, err)
	}
}
