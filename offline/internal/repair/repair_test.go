package repair

import (
	"bytes"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/kmend/kmend/internal/findings"
	"github.com/kmend/kmend/internal/testlog"
	"github.com/kmend/kmend/offline/internal/journal"
	"github.com/kmend/kmend/offline/internal/testdir"
)

func planOf(t *testing.T, files testdir.Files) (*Plan, []journal.FileChange) {
	t.Helper()
	dir := testdir.Make(t, files)
	walker, listed := testdir.Plan(t, dir, nil)
	plan, err := Make(t.Context(), walker, listed, Options{})
	testlog.Must(t, err)
	return plan, plan.Changes[dir]
}

func TestAPlanWritesOnlyTheDamagedByte(t *testing.T) {
	log := slices.Concat(testdir.Batch(0), testdir.Batch(1))
	at := len(log) - 5
	sound := log[at]
	log[at] ^= 8
	plan, changes := planOf(t, testdir.Files{testdir.Segment(0): log})
	if len(plan.Repairs) != 1 || plan.Repairs[0].Way != findings.FlippedBit || len(plan.Remaining) > 0 || len(changes) != 1 {
		t.Fatalf("%+v", plan)
	}
	if c := changes[0]; c.NewSize != int64(len(log)) || len(c.Patches) != 1 || c.Patches[0].Position != int64(at) || !bytes.Equal(c.Patches[0].Raw, []byte{sound}) {
		t.Errorf("%+v", c)
	}
}

func TestWhatRemainsIsListedWithoutTheAdviceToRepair(t *testing.T) {
	burst := testdir.Batch(1)
	copy(burst[70:], "burst")
	for name, test := range map[string]struct {
		files testdir.Files
		want  []findings.Reason
	}{
		"a batch":      {testdir.Files{testdir.Segment(0): slices.Concat(testdir.Batch(0), burst, testdir.Batch(2))}, []findings.Reason{findings.Lost, findings.BadCRC}},
		"a checkpoint": {testdir.Files{testdir.Segment(0): nil, "log-start-offset-checkpoint": []byte("x")}, []findings.Reason{findings.BadCheckpoint}},
		"all segments": {testdir.Stopped(5, testdir.Files{"t-0/leader-epoch-checkpoint": nil}), []findings.Reason{findings.Truncated}},
	} {
		plan, changes := planOf(t, test.files)
		var got []findings.Reason
		for _, problem := range plan.Remaining {
			got = append(got, problem.Reason)
			if strings.Contains(problem.Message, "kmend repair") {
				t.Errorf("%s: %s", name, problem.Message)
			}
		}
		if !slices.Equal(got, test.want) || len(changes) > 0 {
			t.Errorf("%s: %v, and %d changes", name, got, len(changes))
		}
	}
}

func TestAViewReadsAsTheFileWouldBe(t *testing.T) {
	const batchSize = 16
	random := rand.New(rand.NewPCG(1, 2))
	file := bytes.Repeat([]byte{1}, 8*batchSize)
	v, want := &view{file: bytes.NewReader(file), size: int64(len(file))}, slices.Clone(file)
	for range 200 {
		data := bytes.Repeat([]byte{1}, batchSize)
		data[random.IntN(len(data))] = byte(random.IntN(3))
		at := batchSize * random.IntN(len(want)/batchSize+1)
		_, err := v.write(int64(at), data)
		testlog.Must(t, err)
		want = slices.Concat(want[:at], data, want[min(len(want), at+len(data)):])
		from := random.IntN(len(want))
		if got, err := io.ReadAll(io.NewSectionReader(v, int64(from), 1000)); err != nil || !bytes.Equal(got, want[from:]) {
			t.Fatalf("from %d: %v, want %v: %v", from, got, want[from:], err)
		}
	}
}

func TestOneBurst(t *testing.T) {
	const sound = "abcdefghijklmnopqrstuvwxyz"
	for stored, want := range map[string]bool{
		sound:                        true,
		"abc###ghijklmnopqrstuvwxyz": true,
		"abc#efghi#klmnopqrstuvwxyz": true,
		"abc#efghij#lmnopqrstuvwxyz": false,
		"abcdefghijklm":              true,
		"abcdefghijk##":              true,
		"a#cdefghijklm":              false,
	} {
		if got := oneBurst([]byte(stored), []byte(sound)); got != want {
			t.Errorf("%s: %t", stored, got)
		}
	}
}
