package offline

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kmend/kmend/host"
	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/internal/findings"
	"github.com/kmend/kmend/internal/selection"
	"github.com/kmend/kmend/internal/testlog"
	"github.com/kmend/kmend/internal/wiring"
	"github.com/kmend/kmend/offline/internal/faultfs"
	"github.com/kmend/kmend/offline/internal/journal"
	"github.com/kmend/kmend/offline/internal/logdir"
	"github.com/kmend/kmend/offline/internal/vfs"
	"github.com/kmend/kmend/sdk/wire"
)

// repaired is what a repair said.
type repaired struct {
	findings.RepairPlan
	problems []findings.Problem
}

// String gives the ways, then the losses.
func (r repaired) String() string {
	var words []string
	for _, step := range r.Repairs {
		words = append(words, string(step.Way))
	}
	for _, loss := range r.Losses {
		words = append(words, fmt.Sprintf("lost:%d-%d", loss.FirstOffset, loss.LastOffset))
	}
	if slices.ContainsFunc(r.problems, func(p findings.Problem) bool { return p.Reason != findings.Lost }) {
		words = append(words, "damaged")
	}
	return strings.Join(words, " ")
}

func tryRepair(t *testing.T, fsys vfs.FS, dir string, o wiring.Repair) (r repaired, _ error) {
	selector, err := selection.New(selection.Spec{}, time.Now())
	testlog.Must(t, err)
	s := Source{DataDirs: []string{dir}, Workers: 1}
	wiring.Attach(&s, wiring.Parts{Selector: selector, Listener: findings.Listener{OnProblem: func(p findings.Problem) { r.problems = append(r.problems, p) }}})
	o.OnPlan = func(plan findings.RepairPlan) { r.RepairPlan = plan }
	o.Confirm = func() (bool, error) { return true, nil }
	o.OnSalvaged = func(int64) {}
	_, err = repairOn(t.Context(), fsys, s, &o)
	return r, err
}

func mustRepair(t *testing.T, dir string, o wiring.Repair) repaired {
	t.Helper()
	r, err := tryRepair(t, vfs.OS{}, dir, o)
	testlog.Must(t, err)
	return r
}

func bytesAt(t *testing.T, path ...string) []byte {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(path...))
	testlog.Must(t, err)
	return data
}

func textBatch(text string, offsets ...int64) []byte {
	var records []host.Record
	for _, offset := range offsets {
		records = append(records, host.Record{Offset: offset, Timestamp: 1767225600123, Value: fmt.Appendf(nil, "the %s of record %d", text, offset)})
	}
	return testlog.Batch(records...)
}

// overwritten returns a copy with other bytes at a position.
func overwritten(raw []byte, at int, with ...byte) []byte {
	raw = bytes.Clone(raw)
	copy(raw[at:], with)
	return raw
}

func TestRepairTakesOnlyWhatIsProved(t *testing.T) {
	a, b, c, d := textBatch("value", 0, 1), textBatch("value", 2, 3), textBatch("value", 4, 5), textBatch("value", 6, 7)
	burst, headless := overwritten(b, 72, 'x', 'y', 'z'), overwritten(b, 0, make([]byte, 70)...)
	nest := testlog.Batch(host.Record{Offset: 2, Value: textBatch("false", 3)}, host.Record{Offset: 3, Value: textBatch("false", 3)})
	commit := []host.Record{{Offset: 2, Key: []byte{0, 0, 0, 1}, Value: make([]byte, 6)}}
	marker := testlog.Wrap(commit, 0x30, testlog.Payload(commit))
	old := func(offset int64) []byte {
		return testlog.Message(1, 0, host.Record{Offset: offset, Value: bytes.Repeat([]byte("old"), 30)})
	}
	oldest := func(offset int64, value string) []byte {
		return testlog.Message(0, 0, host.Record{Offset: offset, Value: []byte(value)})
	}
	masked := oldest(1, "******")
	type log = [][]byte
	for name, test := range map[string]struct {
		damaged, replica log
		// committed is the high watermark, if it is not 0.
		committed int
		skip      bool
		want      string
		// restored is nil if the file is to stay as it is, or to get a filler.
		restored log
	}{
		"several faults": {
			damaged: log{overwritten(a, 9, 1), overwritten(b, 80, b[80]^4), overwritten(c, 16, 0), overwritten(d, 18, d[18]^1)},
			want:    "framing flipped_bit framing flipped_bit", restored: log{a, b, c, d},
		},
		"a length that leads to a later batch": {
			damaged: log{a, overwritten(b, 11, byte(len(b)+len(c)-12)), c, d}, want: "framing", restored: log{a, b, c, d},
		},
		"a high offset":         {damaged: log{a, overwritten(b, 5, 1), c, d}, want: "offset", restored: log{a, b, c, d}},
		"a negative offset":     {damaged: log{a, overwritten(b, 0, 0x80), c, d}, want: "offset", restored: log{a, b, c, d}},
		"the last offset":       {damaged: log{a, overwritten(b, 5, 1)}, committed: 4, want: "offset", restored: log{a, b}},
		"an offset by a gap":    {damaged: log{a, overwritten(b, 5, 1), d}, want: "damaged"},
		"and with a replica":    {damaged: log{a, overwritten(b, 5, 1), d}, replica: log{a, b, d}, want: "replica", restored: log{a, b, d}},
		"either may be wrong":   {damaged: log{batchAt(0), batchAt(2), batchAt(2), batchAt(6)}, want: "damaged"},
		"an epoch":              {damaged: log{a, overwritten(b, 13, 1), c}, want: "epoch", restored: log{a, b, c}},
		"magic 1":               {damaged: log{overwritten(old(0), 40, 'n'), overwritten(old(1), 10, 1), old(2)}, want: "flipped_bit framing", restored: log{old(0), old(1), old(2)}},
		"no filler in magic 1":  {damaged: log{old(0), overwritten(old(1), 40, 1, 2, 3), old(2)}, skip: true, want: "lost:1-1 damaged"},
		"a burst":               {damaged: log{a, burst, c}, want: "lost:2-3 damaged"},
		"skipped":               {damaged: log{a, burst, c}, skip: true, want: "skip lost:2-3"},
		"from a replica":        {damaged: log{a, burst, c}, replica: log{a, b, c}, want: "replica", restored: log{a, b, c}},
		"a flip in the CRC too": {damaged: log{a, overwritten(burst, 18, b[18]^1), c}, replica: log{a, b, c}, want: "replica", restored: log{a, b, c}},
		"a thinned tail":        {damaged: log{a, b[:70]}, replica: log{a, b, d}, committed: 8, want: "replica", restored: log{a, b, d}},
		"or a damaged one":      {damaged: log{a, b[:70]}, replica: log{a, b, overwritten(c, 72, 1, 2, 3), d}, committed: 8, want: "lost:2-7 damaged"},
		"with no header":        {damaged: log{a, headless, c}, replica: log{a, b, c}, want: "replica", restored: log{a, b, c}},
		"a rewritten replica":   {damaged: log{a, burst, c}, replica: log{a, textBatch("*****", 2, 3), c}, want: "lost:2-3 damaged"},
		"a rewritten, cut end":  {damaged: log{a, textBatch("*****", 2, 3)[:68]}, replica: log{a, b}, committed: 4, want: "lost:2-3 damaged"},
		"a rewritten neighbour": {damaged: log{textBatch("*****", 0, 1), headless, c}, replica: log{a, b, c}, want: "lost:2-3 damaged"},
		"a false last offset":   {damaged: log{a, overwritten(burst, 25, 3)}, committed: 4, skip: true, want: "skip lost:2-3"},
		"its own CRC comes first": {
			damaged: log{oldest(0, "a"), overwritten(masked, 10, 1), oldest(2, "c")}, replica: log{oldest(0, "a"), oldest(1, "secret"), oldest(2, "c")},
			want: "framing", restored: log{oldest(0, "a"), masked, oldest(2, "c")},
		},
		"a diverged replica":  {damaged: log{a, make([]byte, len(b)), c}, replica: log{a, textBatch("other", 2, 3), textBatch("other", 4, 5)}, want: "lost:2-3 damaged"},
		"a compacted replica": {damaged: log{a, headless, c}, replica: log{a, textBatch("value", 3), c}, want: "lost:2-3 damaged"},
		"a damaged replica":   {damaged: log{a, headless, c}, replica: log{a, burst, c}, want: "lost:2-3 damaged"},
		"batches in a value":  {damaged: log{a, overwritten(nest, 0, make([]byte, 61)...), c}, skip: true, want: "skip lost:2-3"},
		"and at the end":      {damaged: log{a, overwritten(nest, 0, make([]byte, 61)...)}, committed: 4, skip: true, want: "skip lost:2-3"},
		"a marker":            {damaged: log{a, overwritten(marker, 70, 9, 9), textBatch("value", 3)}, skip: true, want: "lost:2-2 damaged"},
		"a hidden marker":     {damaged: log{a, marker, make([]byte, 200), d}, skip: true, want: "lost:3-5 damaged"},
		"too small":           {damaged: log{a, overwritten(batchAt(2), 62, 9, 9), c}, skip: true, want: "lost:2-3 damaged"},
		"a torn tail":         {damaged: log{a, b[:70]}, committed: 2, want: "cut", restored: log{a}},
		"a committed tail":    {damaged: log{a, b[:70]}, committed: 6, want: "lost:2-5 damaged"},
		"given up":            {damaged: log{a, b[:70]}, committed: 6, skip: true, want: "skip lost:2-5"},
		"or fetched":          {damaged: log{a, b[:70]}, replica: log{a, b, c}, committed: 4, want: "replica", restored: log{a, b}},
	} {
		dir, o := smallDir(t, test.damaged...), wiring.Repair{SkipLost: test.skip}
		testlog.Write(t, filepath.Join(dir, "cleaner-offset-checkpoint"), []byte("0\n1\nt 0 0\n"))
		if test.replica != nil {
			o.From = []string{smallDir(t, test.replica...)}
		}
		if test.replica != nil && test.committed > 0 {
			testlog.Write(t, filepath.Join(dir, "t-0/leader-epoch-checkpoint"), []byte("0\n1\n0 0\n"))
		}
		if test.committed > 0 {
			testlog.Write(t, filepath.Join(dir, "replication-offset-checkpoint"), fmt.Appendf(nil, "0\n1\nt 0 %d\n", test.committed))
		}
		if r := mustRepair(t, dir, o); r.String() != test.want {
			t.Errorf("%s: %q, want %q; %v", name, r, test.want, r.problems)
		}
		if _, found := mustVerify(t, dir, Selection{}); (len(found) > 0) != strings.HasSuffix(test.want, "damaged") {
			t.Errorf("%s: verify finds %v", name, found)
		}
		if test.restored == nil {
			test.restored = test.damaged
		}
		if !strings.HasPrefix(test.want, "skip") && !bytes.Equal(bytesAt(t, dir, "t-0", firstSegment), bytes.Join(test.restored, nil)) {
			t.Errorf("%s: the segment has other bytes", name)
		}
		for _, r := range readRecords(t, dir) {
			if bytes.HasPrefix(r.Value, []byte("the false")) && test.skip {
				t.Errorf("%s: a value was taken for a batch", name)
			}
		}
	}
}

// onePartition returns a copy of a real log dir that has no other.
func onePartition(t *testing.T, from, partition string) string {
	dir := memoryDir(t)
	testlog.Must(t, os.CopyFS(filepath.Join(dir, partition), os.DirFS(filepath.Join(from, partition))))
	for _, name := range []string{"meta.properties", ".kafka_cleanshutdown", "recovery-point-offset-checkpoint", "replication-offset-checkpoint"} {
		testlog.Write(t, filepath.Join(dir, name), bytesAt(t, from, name))
	}
	return dir
}

func TestRepairOfRealSegments(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for fixture, pattern := range map[string]string{"kafka-4.4": "orders-*-0", "kafka-2.8": "[a-z]*-0", "kafka-0.10": "[a-z]*-0"} {
		real := testlog.Unpack(t, fixture)
		folders, _ := filepath.Glob(filepath.Join(real, pattern))
		if len(folders) == 0 {
			t.Fatalf("%s has no partitions", fixture)
		}
		for _, folder := range folders {
			dir := onePartition(t, real, filepath.Base(folder))
			paths, _ := filepath.Glob(filepath.Join(dir, "*", "*.log"))
			for trial := range 44 {
				path := paths[random.IntN(len(paths))]
				good := bytesAt(t, path)
				var starts []int
				for at := 0; at < len(good); at += 12 + int(binary.BigEndian.Uint32(good[at+8:])) {
					starts = append(starts, at)
				}
				if starts == nil {
					continue
				}
				// A flip in each of a batch's first bytes needs no replica. Then come flips and bursts anywhere.
				o, at := wiring.Repair{}, starts[random.IntN(len(starts))]+trial
				if trial > 22 {
					at = random.IntN(len(good))
				}
				bad := overwritten(good, at, good[at]^1<<random.IntN(8))
				if trial > 30 {
					o.From = []string{real}
					bad = overwritten(good, at, make([]byte, 1+random.IntN(3000))...)
				}
				if trial > 40 {
					bad = good[:at]
				}
				testlog.Write(t, path, bad)
				r := mustRepair(t, dir, o)
				// Without leader epochs, nothing shows that a replica has not diverged at the log's end.
				if good[16] < 2 && trial > 30 && path == paths[len(paths)-1] && len(r.Losses) > 0 {
					if !bytes.Equal(bytesAt(t, path), bad) {
						t.Errorf("%s, trial %d: lost bytes were changed", fixture, trial)
					}
				} else if !bytes.Equal(bytesAt(t, path), good) || len(r.problems) > 0 {
					t.Errorf("%s, %s, trial %d at %d of %d: %q, %v", fixture, path[len(dir):], trial, at, len(good), r, r.problems)
				}
				testlog.Write(t, path, good)
			}
		}
	}
}

func TestRepairOfWhatKeepsABrokerFromStarting(t *testing.T) {
	dir := testlog.Unpack(t, "kafka-4.4")
	for name, want := range map[string]string{
		"orders-none-0/leader-epoch-checkpoint": "rebuild", "orders-none-0/partition.metadata": "rebuild", "__cluster_metadata-0/partition.metadata": "rebuild",
		"recovery-point-offset-checkpoint": "remove", "replication-offset-checkpoint": "remove", "log-start-offset-checkpoint": "damaged",
		"meta.properties": "damaged", "__cluster_metadata-0/quorum-state": "damaged",
	} {
		good := bytesAt(t, dir, name)
		testlog.Write(t, filepath.Join(dir, name), make([]byte, len(good)))
		if _, found := mustVerify(t, dir, Selection{}); !slices.Equal(found, []string{"bad_checkpoint " + name + "@0"}) {
			t.Errorf("%s: verify finds %v", name, found)
		}
		if r := mustRepair(t, dir, wiring.Repair{}); r.String() != want || want == "rebuild" && !bytes.Equal(bytesAt(t, dir, name), good) {
			t.Errorf("%s: %q, %v", name, r, r.problems)
		}
		testlog.Write(t, filepath.Join(dir, name), good)
	}
	testlog.Write(t, filepath.Join(dir, "orders-none-0/copy.log"), nil)
	testlog.Must(t, os.Mkdir(filepath.Join(dir, "lost+found"), 0o700))
	if _, found := mustVerify(t, dir, Selection{}); !slices.Equal(found, []string{"blocks_start lost+found@0", "blocks_start orders-none-0/copy.log@0"}) {
		t.Errorf("verify finds %v", found)
	}
}

// needyDir has a flipped bit, a lost batch, a torn tail, an index and two damaged checkpoints.
func needyDir(t *testing.T) string {
	a, b := textBatch("value", 0, 1), textBatch("value", 2, 3)
	dir := smallDir(t, overwritten(a, 80, a[80]^1), overwritten(b, 72, 'x', 'y', 'z'), textBatch("value", 4), textBatch("value", 5)[:70])
	for name, content := range map[string]string{
		"replication-offset-checkpoint": "0\n1\nt 0 5\n", "recovery-point-offset-checkpoint": "?", "t-0/leader-epoch-checkpoint": "?", "t-0/00000000000000000000.index": "",
	} {
		testlog.Write(t, filepath.Join(dir, name), []byte(content))
	}
	testlog.Must(t, filepath.Walk(dir, func(path string, _ os.FileInfo, _ error) error {
		return os.Chtimes(path, time.Time{}, time.Unix(1e9, 0))
	}))
	return dir
}

func TestRepairNeverHasTheBrokerCutADamagedLog(t *testing.T) {
	if r := mustRepair(t, needyDir(t), wiring.Repair{}); r.String() != "flipped_bit lost:2-3 lost:5-5 damaged" {
		t.Errorf("%q", r)
	}
}

func TestRepairSkipsBesideAnEndThatAReplicaRestores(t *testing.T) {
	a, b, c, d := textBatch("value", 0), overwritten(textBatch("value", 1), 72, 'x', 'y', 'z'), textBatch("value", 2), textBatch("value", 3)
	dir := smallDir(t, a, b, c)
	for name, content := range map[string]string{".kafka_cleanshutdown": "", "recovery-point-offset-checkpoint": "0\n1\nt 0 4\n", "t-0/leader-epoch-checkpoint": "0\n1\n0 0\n"} {
		testlog.Write(t, filepath.Join(dir, name), []byte(content))
	}
	r := mustRepair(t, dir, wiring.Repair{SkipLost: true, From: []string{smallDir(t, a, b, c, d)}})
	if r.String() != "skip replica lost:1-1" || !bytes.HasSuffix(bytesAt(t, dir, "t-0", firstSegment), d) {
		t.Errorf("%q", r)
	}
}

func TestRepairKeepsIndexesBeforeDamageThatStays(t *testing.T) {
	burst := func(offset int64) []byte { return overwritten(textBatch("value", offset), 72, 'x', 'y', 'z') }
	for later, want := range map[string]string{
		string(burst(3)): "skip remove skip lost:1-1 lost:3-3", string(overwritten(batchAt(3), 62, 9, 9)): "lost:1-1 lost:3-3 damaged",
	} {
		dir := smallDir(t, textBatch("value", 0), burst(1), textBatch("value", 2))
		testlog.Write(t, filepath.Join(dir, "t-0/00000000000000000000.index"), nil)
		testlog.Write(t, filepath.Join(dir, "t-0/00000000000000000003.log"), append([]byte(later), textBatch("value", 4)...))
		r := mustRepair(t, dir, wiring.Repair{SkipLost: true})
		if _, err := os.Stat(filepath.Join(dir, "t-0/00000000000000000000.index")); r.String() != want || (err == nil) != strings.HasSuffix(want, "damaged") {
			t.Errorf("%q, want %q; the index: %v", r, want, err)
		}
	}
}

func TestRepairSaysWhenAReplicaMayUndoARewrite(t *testing.T) {
	a, b, c := textBatch("value", 0), textBatch("value", 1), textBatch("value", 2)
	for damaged, want := range map[string]bool{string(overwritten(b, 72, 'x', 'y', 'z')): false, string(make([]byte, len(b))): true} {
		r := mustRepair(t, smallDir(t, a, []byte(damaged), c), wiring.Repair{From: []string{smallDir(t, a, b, c)}})
		if r.String() != "replica" || r.Repairs[0].Rescan != want || strings.Contains(r.Repairs[0].Message, "rewrite") != want {
			t.Errorf("%+v, want a rescan: %v", r.Repairs, want)
		}
	}
}

func TestRepairListsAMissingEndDespiteADamagedRecoveryPoint(t *testing.T) {
	dir := smallDir(t, textBatch("value", 0))
	for name, content := range map[string]string{".kafka_cleanshutdown": "", "recovery-point-offset-checkpoint": "?", "replication-offset-checkpoint": "0\n1\nt 0 3\n"} {
		testlog.Write(t, filepath.Join(dir, name), []byte(content))
	}
	if r := mustRepair(t, dir, wiring.Repair{}); r.String() != "lost:1-2 damaged" {
		t.Errorf("%q", r)
	}
}

func TestVerifyNamesOffsetsThatOnlyAnIndexMisses(t *testing.T) {
	a := textBatch("value", 0)
	dir := smallDir(t, a)
	testlog.Write(t, filepath.Join(dir, ".kafka_cleanshutdown"), nil)
	testlog.Write(t, filepath.Join(dir, "t-0/00000000000000000000.index"), []byte{0, 0, 0, 2, 0, 0, 0, byte(len(a))})
	testlog.Write(t, filepath.Join(dir, "t-0/00000000000000000003.log"), textBatch("value", 3))
	var said string
	o := VerifyOptions{Source: Source{DataDirs: []string{dir}}}
	o.OnProblem = func(p Problem) { said += p.Message }
	_, err := Verify(t.Context(), o)
	if err != nil || !strings.Contains(said, "offsets 1 to 2 seem to be missing") {
		t.Errorf("%q, %v", said, err)
	}
}

func TestRepairBlamesAMissingReplicaOnItsOwnFlag(t *testing.T) {
	_, err := tryRepair(t, vfs.OS{}, needyDir(t), wiring.Repair{From: []string{filepath.Join(t.TempDir(), "gone")}})
	if !errors.Is(err, explain.ErrUsage) || !strings.HasPrefix(err.Error(), "--from") || strings.Contains(err.Error(), "--data-dir") {
		t.Error(err)
	}
}

func TestRepairSalvages(t *testing.T) {
	dir, path := needyDir(t), filepath.Join(t.TempDir(), "salvaged.jsonl")
	before := snapshot(t, dir, true)
	mustRepair(t, dir, wiring.Repair{SkipLost: true, Salvage: path, DryRun: true})
	if _, err := tryRepair(t, vfs.OS{}, dir, wiring.Repair{Salvage: filepath.Join(dir, "t-0", "s")}); !errors.Is(err, explain.ErrUsage) || snapshot(t, dir, true) != before {
		t.Errorf("in a log dir: %v", err)
	}
	mustRepair(t, dir, wiring.Repair{SkipLost: true, Salvage: path})
	var got []string
	for r, err := range wire.ReadLines(bytes.NewReader(bytesAt(t, path))) {
		testlog.Must(t, err)
		got = append(got, fmt.Sprintf("%d %s %s", r.Offset, r.Value, r.Headers[0].Name))
	}
	info, _ := os.Stat(path)
	if want := []string{"2 the vxyze of record 2 kmend.unverified", "3 the value of record 3 kmend.unverified"}; !slices.Equal(got, want) || info.Mode() != 0o600 {
		t.Errorf("%q, mode %v", got, info.Mode())
	}
	if _, err := tryRepair(t, vfs.OS{}, dir, wiring.Repair{Salvage: path}); !errors.Is(err, explain.ErrUsage) {
		t.Errorf("an existing file: %v", err)
	}
}

func TestRepairAfterAPowerCutAtEachOperation(t *testing.T) {
	o, whole := wiring.Repair{SkipLost: true}, needyDir(t)
	untouched := snapshot(t, whole, true)
	if r := mustRepair(t, whole, o); r.String() != "flipped_bit skip cut remove remove rebuild lost:2-3" {
		t.Fatalf("%q", r)
	}
	mended, random := snapshot(t, whole, true), rand.New(rand.NewPCG(3, 4))
	for at, reached := 0, true; reached; at++ {
		for _, keep := range []func() bool{faultfs.None, faultfs.All, func() bool { return random.IntN(2) == 0 }} {
			dir, count := needyDir(t), 0
			fsys, err := faultfs.New(dir)
			testlog.Must(t, err)
			fsys.Hook = func(faultfs.Op) error {
				fsys.Killed = count >= at
				count++
				return nil
			}
			_, failed := tryRepair(t, fsys, dir, o)
			reached = fsys.Killed
			testlog.Must(t, fsys.PowerCut(keep))
			// A broker may start on any dir without the interlock.
			if _, err := os.Stat(filepath.Join(dir, journal.Interlock)); err == nil {
				_, err := Recover(t.Context(), RecoverOptions{DataDirs: []string{dir}})
				testlog.Must(t, err)
			}
			if got := snapshot(t, dir, true); got != mended && (got != untouched || failed == nil) {
				t.Fatalf("operation %d (%v):\n%s\nwant\n%s", at, failed, got, mended)
			}
		}
	}
}

func TestRecoveryOfARepairRefusesAnotherSegment(t *testing.T) {
	dir := needyDir(t)
	fsys, err := faultfs.New(dir)
	testlog.Must(t, err)
	fsys.Hook = func(op faultfs.Op) error {
		fsys.Killed = fsys.Killed || op.Kind == "truncate"
		return nil
	}
	if _, err := tryRepair(t, fsys, dir, wiring.Repair{SkipLost: true}); err == nil {
		t.Fatal("the repair was not stopped")
	}
	testlog.Write(t, filepath.Join(dir, "t-0", firstSegment), overwritten(bytesAt(t, dir, "t-0", firstSegment), 7, 9))
	if _, err := Recover(t.Context(), RecoverOptions{DataDirs: []string{dir}}); !errors.Is(err, explain.ErrRefused) {
		t.Error(err)
	}
}

// A segment's first batch has none before it, so only the checkpoint shows that it once had an epoch.
func TestRepairReportsAFirstEpochOfMinusOne(t *testing.T) {
	a, b := textBatch("value", 0), textBatch("value", 1)
	dir := smallDir(t, overwritten(a, 12, 0xff, 0xff, 0xff, 0xff), b)
	for name, content := range map[string]string{".kafka_cleanshutdown": "", "recovery-point-offset-checkpoint": "0\n1\nt 0 2\n", "t-0/leader-epoch-checkpoint": "0\n1\n0 0\n"} {
		testlog.Write(t, filepath.Join(dir, name), []byte(content))
	}
	r := mustRepair(t, dir, wiring.Repair{})
	if r.String() != "damaged" {
		t.Errorf("%q", r)
	}
}

func TestAMissingSegmentIsFoundAndRestored(t *testing.T) {
	t.Parallel()
	good, dir := testlog.Unpack(t, "kafka-4.4"), testlog.Unpack(t, "kafka-4.4")
	segments, err := filepath.Glob(filepath.Join(dir, "orders-none-0", "*.log"))
	if err != nil || len(segments) != 2 {
		t.Fatal(segments, err)
	}
	end := (&logdir.Dir{Path: dir}).SoundCheckpoint(logdir.RecoveryPointFile)[logdir.TopicPartition{Topic: "orders-none"}]
	testlog.Write(t, filepath.Join(dir, fmt.Sprintf("orders-none-0/%020d.log", end)), nil)
	want := slices.Concat(bytesAt(t, segments[0]), bytesAt(t, segments[1]))
	files, err := filepath.Glob(strings.TrimSuffix(segments[1], "log") + "*")
	testlog.Must(t, err)
	for _, file := range files {
		testlog.Must(t, os.Remove(file))
	}
	problem := fmt.Sprintf("truncated orders-none-0/%s@%d", firstSegment, len(bytesAt(t, segments[0])))
	if _, found := mustVerify(t, dir, Selection{}); !slices.Equal(found, []string{problem}) {
		t.Errorf("verify found %q", found)
	}
	if r := mustRepair(t, dir, wiring.Repair{}); len(r.Losses) != 1 || len(r.Repairs) != 0 {
		t.Errorf("without a replica: %q", r)
	}
	if r := mustRepair(t, dir, wiring.Repair{From: []string{good}}); r.String() != "replica remove" || !bytes.Equal(bytesAt(t, segments[0]), want) {
		t.Errorf("with one: %q", r)
	}
	if _, found := mustVerify(t, dir, Selection{}); len(found) > 0 {
		t.Errorf("after the repair, verify found %q", found)
	}
}
