package offline

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/kmend/kmend/host"
	"github.com/kmend/kmend/internal/testlog"
	"github.com/kmend/kmend/offline/internal/faultfs"
	"github.com/kmend/kmend/offline/internal/journal"
	"github.com/kmend/kmend/offline/internal/vfs"
)

var crashSeeds = flag.Int("crash-seeds", 1, "how often to repeat the crash tests, with other random choices")

// increment must not be applied twice.
var increment chainFunc = func(r *host.Record) host.Action {
	for _, part := range [][]byte{r.Key, r.Value} {
		if len(part) > 0 {
			part[0]++
		}
	}
	return host.Changed
}

// A fault is a way in which one operation goes wrong.
type fault string

const (
	opFails  fault = "an error"
	killed   fault = "a kill"
	loseAll  fault = "a power cut that loses all that is unsynced"
	loseSome fault = "a power cut that loses some"
	loseNone fault = "a power cut that loses nothing"
)

var faults = []fault{opFails, killed, loseAll, loseSome, loseNone}

// crashDirs fills a folder with two log dirs. In the first, a segment is edited
// in place and grows. They have no metadata, so keys are guarded.
func crashDirs(t *testing.T, root string) {
	keyed := testlog.Batch(host.Record{Offset: 0, Key: []byte("k"), Value: []byte("v")})
	writeLog(t, filepath.Join(root, "a"), "t-0", 0, keyed, tight(1), loose(2), tight(3))
	writeLog(t, filepath.Join(root, "b"), "t-1", 0, keyed, loose(1))
	writeLog(t, filepath.Join(root, "b"), "t-1", 2, loose(2))
}

// A crashRig runs rewrites of crashDirs under faults.
type crashRig struct {
	t         *testing.T
	root      string
	groupSize int
	// skip matches the syncs that do nothing, as "kind path".
	skip *regexp.Regexp

	fsys *faultfs.FS
	rng  *rand.Rand
	// lastSyncLost says that a fault hit the sync that follows a rewrite's very last change.
	lastSyncLost bool
	// Of the run without a fault:
	ops   []faultfs.Op
	whole Summary
	want  string
}

func newCrashRig(t *testing.T, groupSize int) *crashRig {
	r := &crashRig{t: t, root: filepath.Join(memoryDir(t), "root"), groupSize: groupSize}
	r.reset(0, 0)
	r.fsys.Hook = func(op faultfs.Op) error { r.ops = append(r.ops, op); return nil }
	var err error
	if r.whole, err = r.rewrite(); err != nil || r.whole.Changed != 7 || r.whole.SegmentsGrown != 1 {
		t.Fatalf("%+v, %v", r.whole, err)
	}
	r.want = snapshot(t, r.root, true)
	return r
}

func (r *crashRig) reset(seed, step int) {
	testlog.Must(r.t, os.RemoveAll(r.root))
	crashDirs(r.t, r.root)
	var err error
	r.fsys, err = faultfs.New(r.root)
	testlog.Must(r.t, err)
	r.rng, r.lastSyncLost = rand.New(rand.NewPCG(uint64(seed), uint64(step))), false
}

func (r *crashRig) rewrite() (Summary, error) {
	o := scrambling(r.root, NoFitGrow)
	o.Workers, o.AllowKeyChange = 1, true
	return rewriteOn(r.t.Context(), disk{fsys: r.fsys, groupSize: r.groupSize}, o)
}

func (r *crashRig) recover() (Summary, error) {
	_, err := recoverOn(r.t.Context(), r.fsys, RecoverOptions{DataDirs: []string{r.root}})
	return Summary{}, err
}

// attempt runs a command with a fault at one operation, or with none at -1. Its
// own error is the second; the third says that a broker could now load damage.
func (r *crashRig) attempt(command func() (Summary, error), at int, f fault) (s Summary, failed, broken error) {
	r.fsys.Killed = false
	var hit faultfs.Op
	r.fsys.Hook = func(op faultfs.Op) error {
		if at--; at == -1 {
			r.fsys.Killed, hit = f != opFails, op
			return syscall.EIO
		}
		if r.skip != nil && r.skip.MatchString(op.Kind+" "+op.Path) {
			return faultfs.ErrSkip
		}
		return nil
	}
	s, failed = command()
	r.lastSyncLost = failed == nil && hit.Kind == "syncdir"
	if f != opFails && f != killed {
		share := map[fault]float64{loseAll: 0, loseNone: 1, loseSome: 0.2 + 0.7*r.rng.Float64()}[f]
		testlog.Must(r.t, r.fsys.PowerCut(func() bool { return r.rng.Float64() < share }))
	}
	for dir, batches := range map[string]int{"a": 4, "b": 3} {
		dir = filepath.Join(r.root, dir)
		if _, err := os.Stat(filepath.Join(dir, journal.Interlock)); err == nil {
			continue
		}
		if n, err := checkLog(dir); err != nil || n != batches {
			return s, failed, fmt.Errorf("no interlock, %d batches, %w", n, err)
		}
	}
	return s, failed, nil
}

func progressFiles(dir string) []string {
	names, _ := filepath.Glob(filepath.Join(dir, journal.ProgressPrefix+"*"))
	return names
}

// finish runs the rewrite again, unless that has ended, and checks the result.
func (r *crashRig) finish(ended bool) error {
	if r.lastSyncLost { // no order of operations can keep the progress file from coming back
		testlog.Must(r.t, r.fsys.PowerCut(faultfs.None))
	}
	if !ended || len(progressFiles(filepath.Join(r.root, "a"))) > 0 {
		s, failed, broken := r.attempt(r.rewrite, -1, opFails)
		if err := errors.Join(failed, broken); err != nil {
			return fmt.Errorf("the rerun: %w", err)
		}
		if s.Changed+s.Resumed != r.whole.Changed || len(s.Problems) > 0 {
			return fmt.Errorf("the rerun counts %+v, %v", s.Counts, s.Problems)
		}
	}
	testlog.Must(r.t, r.fsys.PowerCut(faultfs.None))
	if got := snapshot(r.t, r.root, true); got != r.want {
		return fmt.Errorf("the result differs:\n%s\nwant:\n%s", got, r.want)
	}
	return nil
}

// trial follows a fault with a seeded sequel: a plain rerun, a recover, or a
// second fault in either.
func (r *crashRig) trial(seed, at int, f fault) error {
	r.reset(seed, at*len(faults)+slices.Index(faults, f))
	_, failed, broken := r.attempt(r.rewrite, at, f)
	if broken != nil {
		return broken
	}
	if failed == nil {
		return r.finish(true)
	}
	second, ended := faults[r.rng.IntN(len(faults))], false
	switch r.rng.IntN(4) {
	case 1:
		_, failed, broken = r.attempt(r.recover, -1, loseAll)
		interlocks, _ := filepath.Glob(filepath.Join(r.root, "*", journal.Interlock))
		if failed != nil || len(interlocks) > 0 {
			return fmt.Errorf("recover left %v: %w", interlocks, failed)
		}
	case 2:
		_, _, broken = r.attempt(r.recover, r.rng.IntN(20), second)
	case 3:
		_, failed, broken = r.attempt(r.rewrite, r.rng.IntN(40), second)
		ended = failed == nil
	}
	if broken != nil {
		return fmt.Errorf("after the next command: %w", broken)
	}
	return r.finish(ended)
}

func TestRerunAfterAFaultAtEachOperation(t *testing.T) {
	t.Parallel()
	for _, groupSize := range []int{1, journal.GroupSize} {
		t.Run(fmt.Sprint("groups of ", groupSize), func(t *testing.T) {
			t.Parallel()
			r := newCrashRig(t, groupSize)
			t.Log(len(r.ops), "operations")
			for seed := range *crashSeeds {
				for at, op := range r.ops {
					for _, f := range faults {
						if err := r.trial(seed, at, f); err != nil {
							t.Fatalf("seed %d, %s at operation %d %v: %v", seed, f, at, op, err)
						}
					}
				}
			}
		})
	}
}

func TestASecondFaultAtEachOperationOfARecovery(t *testing.T) {
	t.Parallel()
	r := newCrashRig(t, journal.GroupSize)
	for first, op := range r.ops {
		// Each kind of journal, with a segment or index half written.
		if op.Kind != "write" || !strings.HasPrefix(op.Path, "a/t-0/") || r.ops[first-1].Kind == "write" {
			continue
		}
		for at, reached := 0, true; reached; at++ {
			for _, f := range []fault{opFails, loseSome} {
				r.reset(first, at)
				_, _, before := r.attempt(r.rewrite, first, killed)
				_, failed, after := r.attempt(r.recover, at, f)
				if err := errors.Join(before, after, r.finish(false)); err != nil {
					t.Fatalf("a kill at %v, then %s at operation %d: %v", op, f, at, err)
				}
				reached = failed != nil
			}
		}
	}
}

// The trials are worth something only if they notice a missing sync.
func TestTrialsCatchARemovedSync(t *testing.T) {
	t.Parallel()
	r := newCrashRig(t, journal.GroupSize)
	for _, sync := range []string{
		`^sync a/.*\.log$`, `^sync b/.*\.log$`, `^sync .*\.index$`, `^sync .*/journal\.tmp$`, `^sync .*/growth\.tmp$`,
		`^sync a/kmend-progress-\w+$`, `^sync ./kmend-progress-.*tmp$`, `^syncdir .*recover$`, `^syncdir a$`, `^syncdir b$`,
	} {
		r.skip = regexp.MustCompile(sync)
		caught := false
		// Losses show most readily while a segment is being written.
		for seed := 0; seed < 20 && !caught; seed++ {
			for at, op := range r.ops {
				if op.Kind == "mtime" {
					caught = caught || r.trial(seed, at, loseSome) != nil || r.trial(seed, at, loseAll) != nil
				}
			}
		}
		if !caught {
			t.Errorf("no trial fails without %s", sync)
		}
	}
}

func TestAFullOrReadOnlyDiskAtEachOperation(t *testing.T) {
	t.Parallel()
	r := newCrashRig(t, journal.GroupSize)
	for errno, advice := range map[syscall.Errno]string{syscall.ENOSPC: "the disk is full", syscall.EROFS: "mount", syscall.EACCES: "broker's user"} {
		for first, op := range r.ops {
			hits := func(op faultfs.Op) bool {
				if errno == syscall.EACCES {
					return op.Kind == "open" && strings.Contains(op.Path, "/t-")
				}
				return op.Kind == "create" || op.Kind == "mkdir" || op.Kind == "write" || errno == syscall.EROFS && op.Kind != "syncdir"
			}
			if !hits(op) || errno == syscall.EROFS && first%5 != 0 {
				continue
			}
			r.reset(0, 0)
			at := 0
			r.fsys.Hook = func(op faultfs.Op) error {
				if at++; at > first && hits(op) {
					return errno
				}
				return nil
			}
			_, err := r.rewrite()
			if err == nil { // only tidying up was left
				testlog.Must(t, r.finish(true))
				continue
			}
			interlocks, _ := filepath.Glob(filepath.Join(r.root, "*", journal.Interlock))
			message := err.Error()
			if !strings.Contains(message, advice) || strings.Contains(message, "kmend recover --data-dir") != (len(interlocks) > 0) {
				t.Errorf("%v from %v on, with %v: %s", errno, op, interlocks, message)
			}
			if errno == syscall.EACCES && len(interlocks) > 0 {
				if r.ops[first+1].Kind != "write" {
					t.Errorf("a read-only file must be found before the journal is written: %s", message)
				}
			}
			testlog.Must(t, r.finish(false))
		}
	}
}

func TestInterruptAtEachOperation(t *testing.T) {
	t.Parallel()
	r := newCrashRig(t, 1)
	interrupted := 0
	for first, op := range r.ops {
		r.reset(0, 0)
		ctx, cancel := context.WithCancel(t.Context())
		at := 0
		r.fsys.Hook = func(faultfs.Op) error {
			if at++; at > first {
				cancel()
			}
			return nil
		}
		o := scrambling(r.root, NoFitGrow)
		o.Workers, o.AllowKeyChange = 1, true
		_, err := rewriteOn(ctx, disk{fsys: r.fsys, groupSize: 1}, o)
		cancel()
		if interlocks, _ := filepath.Glob(filepath.Join(r.root, "*", journal.Interlock)); len(interlocks) > 0 {
			t.Fatalf("at %v, the interlock stays", op)
		}
		if err != nil && !errors.Is(err, context.Canceled) {
			t.Fatalf("at %v: %v", op, err)
		}
		if err != nil && strings.Contains(err.Error(), "The log is consistent") {
			interrupted++
		}
		testlog.Must(t, r.finish(err == nil))
	}
	if interrupted < len(r.ops)/2 {
		t.Errorf("only %d of %d runs said how they left the log", interrupted, len(r.ops))
	}
}

func TestAReadOnlyFileStopsTheRunCleanly(t *testing.T) {
	if os.Geteuid() == 0 {
		t.Skip("root writes to any file")
	}
	for _, name := range []string{firstSegment, firstIndex} {
		dir := t.TempDir()
		writeLog(t, dir, "t-0", 0, tight(0), tight(1))
		testlog.Must(t, os.Chmod(filepath.Join(dir, "t-0", name), 0o440))
		before := snapshot(t, dir, true)
		_, err := Rewrite(t.Context(), scrambling(dir, NoFitGrow))
		if err == nil || !strings.Contains(err.Error(), name+": permission denied; make it writable") || snapshot(t, dir, true) != before {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestRunsOnOneDirExcludeEachOther(t *testing.T) {
	root := t.TempDir()
	crashDirs(t, root)
	fsys, err := faultfs.New(root)
	testlog.Must(t, err)
	var others []error
	fsys.Hook = func(op faultfs.Op) error {
		if op.Kind == "mtime" { // a journal is in flight
			b := filepath.Join(root, "b")
			_, rewriteErr := Rewrite(t.Context(), scrambling(b, NoFitGrow))
			_, recoverErr := recoverOn(t.Context(), vfs.OS{}, RecoverOptions{DataDirs: []string{b}})
			others = append(others, rewriteErr, recoverErr)
		}
		return nil
	}
	if s, err := rewriteOn(t.Context(), disk{fsys: fsys, groupSize: 1}, scrambling(root, NoFitGrow)); err != nil || s.Changed != 7 || len(others) == 0 {
		t.Fatal(s, err)
	}
	for _, err := range others {
		if refusal, ok := errors.AsType[*Refusal](err); !ok || !strings.Contains(refusal.Cause, "is locked") {
			t.Errorf("a second run got %v", err)
		}
	}
}

func TestRerunAfterABrokerHasRun(t *testing.T) {
	record := func(offset int64, v byte) host.Record { return host.Record{Offset: offset, Value: []byte{v}} }
	dir := smallDir(t, testlog.Batch(record(0, 1), record(1, 1), record(2, 1), record(3, 1)))
	// A segment that cannot be read keeps the run from completing.
	unreadable := filepath.Join(dir, "t-0", "00000000000000000009.log")
	testlog.Must(t, os.Symlink("nowhere", unreadable))
	const once = 2
	o := RewriteOptions{Source: Source{DataDirs: []string{dir}}, Chain: increment}
	if s, _ := mustRewrite(t, o); s.Changed != 4 || s.Problems[ReasonUnreadable] != 1 {
		t.Fatalf("%+v", s)
	}
	// The cleaner drops offset 0, offset 3 comes back unmended from a leader, and 4 is new.
	testlog.Must(t, os.Remove(unreadable))
	testlog.Write(t, filepath.Join(dir, "t-0", firstSegment), append(testlog.Batch(record(1, once), record(2, once)), testlog.Batch(record(3, 1), record(4, 1))...))
	s, _ := mustRewrite(t, o)
	for at, r := range readRecords(t, dir) {
		if r.Value[0] != once {
			t.Errorf("offset %d was not mended exactly once", at.offset)
		}
	}
	if left := progressFiles(dir); s.Changed != 2 || s.Resumed != 2 || len(left) > 0 {
		t.Errorf("%+v, %v", s, left)
	}
}
