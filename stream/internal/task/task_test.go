package task

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/kmend/kmend/internal/findings"
	"github.com/kmend/kmend/internal/selection"
)

func TestRecordsKeepTheirOrderAndAreCountedOnce(t *testing.T) {
	r := newRig(t, "a change drop b marker", "marker", "drop change2 c")
	r.expect(outcome{written: "out0:[a CHANGE b] out2:[CHANGE2 c]", offsets: "0:15 1:11 2:13"})
	r.expectTally(Tally{{"in", findings.Unchanged, ""}: 3, {"in", findings.Changed, "first"}: 2, {"in", findings.Dropped, "first"}: 2})
}

func TestAChunkThatIsDividedKeepsItsOrder(t *testing.T) {
	var values []string
	for i := range 10 * firstPart {
		values = append(values, fmt.Sprint(i))
	}
	all := strings.Join(values, " ")
	r, calls := newRig(t, all, all), 0
	r.onMend = func() { calls++ }
	r.expect(outcome{written: fmt.Sprintf("out0:[%s] out1:[%[1]s]", all), offsets: "0:330 1:330"})
	if calls < 2 {
		t.Errorf("the chain was called %d times", calls)
	}
}

// Kafka's murmur2 of these keys is -973932308 and -985981536, whose low 31 bits leave 0 and 2 of three partitions.
func TestRecordsArePlacedByTheirKeys(t *testing.T) {
	r := newRig(t, "a-little-bit-long-string", "21 keyless")
	r.chunks[0].Records[2].Key = nil
	r.task.ByKey = true
	r.expect(outcome{written: "out0:[21] out1:[keyless] out2:[a-little-bit-long-string]", offsets: "0:11 1:12"})
}

func TestAStopDeliversOnlyThePartInHand(t *testing.T) {
	r := newRig(t, strings.Repeat("a ", 3*firstPart))
	r.onMend = r.stop
	r.expect(outcome{written: "out0:[a" + strings.Repeat(" a", firstPart-1) + "]", offsets: fmt.Sprint("0:", firstOffset+firstPart)})
}

func TestNothingOfACallThatCrashedIsDelivered(t *testing.T) {
	r := newRig(t, "a")
	r.chunks = append(r.chunks, chunkOf("", "b crash"))
	r.expect(outcome{written: "out0:[a]", offsets: "0:11", err: "the plugin crashed"})
}

func TestOffsetsStopAtWhatWasNotAcknowledged(t *testing.T) {
	newRig(t, "a drop lost b", "c").expect(outcome{written: "out0:[a] out1:[c]", offsets: "0:12 1:11", err: errOutage.Error()})
	newRig(t, "a drop lost b", "c").exactlyOnce().expect(outcome{err: errOutage.Error()})
}

func (r *rig) selecting(spec selection.Spec, onlySelected bool) *rig {
	selector, err := selection.New(spec, time.Now())
	if err != nil {
		r.Fatal(err)
	}
	r.task.Selection = NewSelection(selector, nil, findings.NewReport(findings.Mend, findings.Listener{}), onlySelected)
	return r
}

func TestOnlySelectedRecordsReachTheChain(t *testing.T) {
	spec := selection.Spec{Keys: []string{"change2", "b"}, Partitions: []int32{0}}
	for onlySelected, written := range map[bool]string{false: "out0:[change1 fail CHANGE2 b] out1:[change2]", true: "out0:[CHANGE2 b]"} {
		r := newRig(t, "change1 fail change2 b", "change2").selecting(spec, onlySelected)
		r.expect(outcome{written: written, offsets: "0:14 1:11"})
		others := map[bool]findings.Fate{false: findings.NotSelected, true: findings.LeftOut}[onlySelected]
		r.expectTally(Tally{{"in", others, ""}: 3, {"in", findings.Changed, "first"}: 1, {"in", findings.Unchanged, ""}: 1})
		if got := fmt.Sprint(r.mended); got != "[change2 b]" {
			t.Errorf("the chain got %s", got)
		}
	}
}

func TestASecretThatThePluginsLeaveIsNeverWritten(t *testing.T) {
	// The chain changes the second record's value, and not its key.
	r := newRig(t, "a change-hunter2 hunter2 b").selecting(selection.Spec{Secrets: []string{"hunter2"}}, false).tolerating()
	r.expect(outcome{written: "out0:[a b]", offsets: "0:14", problems: "0@11 secret_survives skipped=true, 0@12 secret_survives skipped=true"})
}

func TestPaceAimsAtOnePartASecond(t *testing.T) {
	var p Pace
	for _, c := range []struct {
		took time.Duration
		want int
	}{{0, 128}, {time.Millisecond, 512}, {4 * time.Second, 128}, {time.Hour, 1}, {100 * time.Millisecond, 4}} {
		if p.Note(p.Records(), c.took); p.Records() != c.want {
			t.Fatalf("after %v, a part has %d records, want %d", c.took, p.Records(), c.want)
		}
	}
}
