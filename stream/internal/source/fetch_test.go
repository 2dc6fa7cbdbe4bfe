package source

import (
	"context"
	"testing"
	"time"

	"github.com/kmend/kmend/internal/kafka"
)

// answered returns cursors of which a broker has just said that the first few have records left.
func answered(b *broker, count, behind int) []*cursor {
	var cursors []*cursor
	var answers []kafka.Fetched
	for id := range int32(count) {
		cursors = append(cursors, &cursor{Range: Range{Partition: kafka.Partition{Topic: "t", ID: id}, End: NoEnd}})
		answers = append(answers, kafka.Fetched{LastStable: max(0, int64(behind)-int64(id))})
	}
	(&fetch{broker: b, asked: cursors, answers: answers}).read(context.Background(), nil)
	return cursors
}

func TestPartitionsThatAFetchNames(t *testing.T) {
	for _, c := range []struct {
		name                string
		count, behind, want int
		sinceSurvey         time.Duration
	}{
		{"a backlog in all", 1000, 1000, crowd, 0},
		{"a backlog in three", 1000, 3, 3, surveyEvery - 1},
		{"the others' turn", 1000, 3, 1000, surveyEvery},
		{"no backlog", 1000, 0, 1000, 0},
		{"few partitions", crowd, 3, crowd, 0},
	} {
		b := &broker{budget: firstBudget, surveyed: time.Now()}
		now := b.surveyed.Add(c.sinceSurvey)
		picked, wait := b.pick(answered(b, c.count, c.behind), now)
		all := c.want == c.count
		if len(picked) != c.want || all != (wait > 0) || all && !b.surveyed.Equal(now) {
			t.Errorf("%s: %d partitions and a wait of %v, want %d", c.name, len(picked), wait, c.want)
		}
		for _, each := range picked {
			if !all && int(each.Partition.ID) >= c.behind {
				t.Errorf("%s: partition %d has nothing to read", c.name, each.Partition.ID)
			}
		}
	}
}

func TestEachBacklogGetsItsTurn(t *testing.T) {
	b := &broker{budget: firstBudget, surveyed: time.Now()}
	cursors, seen := answered(b, 100, 100), map[*cursor]bool{}
	for range 200 { // the odds of missing one are under 1 in 10^31
		picked, _ := b.pick(cursors, b.surveyed)
		for _, c := range picked {
			seen[c] = true
		}
	}
	if len(seen) != len(cursors) {
		t.Errorf("only %d of %d partitions were fetched", len(seen), len(cursors))
	}
}

// A throttled response is empty, and must not keep a reader asking without a wait.
func TestSilenceEndsABacklog(t *testing.T) {
	b := &broker{budget: firstBudget, surveyed: time.Now()}
	cursors := answered(b, 100, 100)
	(&fetch{broker: b, asked: cursors, err: kafka.ErrThrottled}).read(t.Context(), nil)
	if picked, wait := b.pick(cursors, b.surveyed); len(picked) != len(cursors) || wait == 0 {
		t.Errorf("%d partitions and a wait of %v", len(picked), wait)
	}
}
