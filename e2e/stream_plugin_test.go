package e2e

import (
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/kmend/kmend/e2e/internal/kafka"
	"github.com/kmend/kmend/e2e/internal/kmend"
)

// resizes is what each "how" of the resize plugin does, after masking.
var resizes = map[string]edit{
	"grow":      func(r *kafka.Record) { r.Value = slices.Concat(r.Value, []byte("+++")) },
	"shrink":    func(r *kafka.Record) { r.Value = []byte("#") },
	"grow-key":  func(r *kafka.Record) { r.Key = slices.Concat(r.Key, []byte("+++")) },
	"tombstone": func(r *kafka.Record) { r.Value = nil },
	"add-header": func(r *kafka.Record) {
		r.Headers = append(slices.Clip(r.Headers), kafka.Header{Name: "added", Value: []byte("yes")})
	},
	"drop": unchanged,
}

func TestStreamTakesAnotherSize(t *testing.T) {
	for how, resize := range resizes {
		t.Run(how, func(t *testing.T) {
			t.Parallel()
			pipe := newPipe(t, 1)
			records := orders(pipe.from, 0, 0, 31)
			pipe.broker.Produce(t, records)

			kmend.Run(t, 0, pipe.stream("--until-end", "--updater", "resize", "--set", "at=30", "--set", "how="+how)...)

			want := edited(records, mask, within(pipe.from, 0, 30, 30, resize))
			if how == "drop" {
				want = want[:30]
			}
			pipe.holds(t, want)
		})
	}
}

// halfDone returns a pipe whose first 20 records are mended and committed, and
// whose next 20 wait in one batch, which goes to a plugin in one call.
func halfDone(t *testing.T) (pipe, []kafka.Record) {
	t.Helper()
	pipe := newPipe(t, 1)
	records := orders(pipe.from, 0, 0, 40)
	pipe.broker.Produce(t, records[:20])
	kmend.Run(t, 0, pipe.stream("--until-end", "--updater", "saboteur")...)
	pipe.broker.Produce(t, records[20:])
	return pipe, records
}

// stoppedAt checks that no more than n records are written or committed, and
// that a run with a sound plugin then delivers every record once.
func (p pipe) stoppedAt(t *testing.T, n int, records []kafka.Record) {
	t.Helper()
	written, committed := p.broker.Written(t, p.to), int(p.broker.Committed(t, p.group, p.from)[0])
	if written > n || committed != written {
		t.Errorf("%d records are written and %d committed; want the same, and at most %d", written, committed, n)
	}
	kmend.Run(t, 0, p.stream("--until-end", "--updater", "saboteur")...)
	p.holds(t, edited(records, mask))
}

func TestStreamCommitsNothingWhenThePluginCrashes(t *testing.T) {
	for name, flags := range crashes {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			pipe, records := halfDone(t)
			mark := filepath.Join(t.TempDir(), "mark")

			run := kmend.Run(t, 1, append(pipe.stream("--updater", "saboteur",
				"--set", "at=39", "--set", "child=true", "--set", "mark="+mark), flags...)...)

			if !exists(mark) {
				t.Errorf("the run failed before the fault\n%v", run)
			}
			run.Says("saboteur")
			pipe.stoppedAt(t, 20, records)
		})
	}
}

func TestStreamStopsAtAFailedRecord(t *testing.T) {
	t.Parallel()
	pipe, records := halfDone(t)

	run := kmend.Run(t, 1, pipe.stream("--updater", "saboteur", "--set", "at=33", "--set", "fault=error")...)

	run.Says("saboteur", "failed on purpose", pipe.from, "partition 0", "offset 33")
	run.Hides(string(records[33].Key))
	pipe.stoppedAt(t, 33, records)
}

func TestStreamOutlivesOneCrash(t *testing.T) {
	t.Parallel()
	pipe, records := halfDone(t)
	mark := filepath.Join(t.TempDir(), "mark")

	kmend.Run(t, 0, pipe.stream("--until-end", "--updater", "saboteur",
		"--set", "at=39", "--set", "fault=kill", "--set", "once=true", "--set", "mark="+mark)...)

	if !exists(mark) {
		t.Error("the plugin never crashed")
	}
	pipe.holds(t, edited(records, mask))
}

func TestStreamKilledLeavesNoProcess(t *testing.T) {
	t.Parallel()
	pipe, records := halfDone(t)
	mark := filepath.Join(t.TempDir(), "mark")
	p := kmend.Start(t, append(pipe.stream("--updater", "saboteur", "--plugin-timeout", "10m",
		"--set", "at=39", "--set", "fault=hang", "--set", "child=true", "--set", "mark="+mark), quickTakeover...)...)
	p.Await("the plugin to hang", func() bool { return exists(mark) })
	if family := p.Family(); len(family) < 3 {
		t.Fatalf("want kmend, its plugin and a child, got %v", family)
	}

	p.Signal(syscall.SIGKILL)

	p.Finish(kmend.Killed)
	pipe.stoppedAt(t, 20, records)
}
