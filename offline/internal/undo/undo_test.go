package undo

import (
	"crypto/sha256"
	"testing"

	"github.com/kmend/kmend/internal/batch"
	"github.com/kmend/kmend/internal/testlog"
	"github.com/kmend/kmend/offline/internal/journal"
	"github.com/kmend/kmend/offline/internal/logdir"
	"github.com/kmend/kmend/offline/internal/testdir"
	"github.com/kmend/kmend/sdk/wire"
)

func TestTakeBack(t *testing.T) {
	// A change is written as its old and its new batch, of one letter each.
	for _, test := range []struct {
		stored  string
		changes []string
		want    string
	}{
		{"b", []string{"ab"}, "a"},
		{"a", []string{"ab"}, "a"},
		{"x", []string{"ab"}, "x"},
		{"c", []string{"ab", "bc"}, "a"},
		{"b", []string{"ab", "bc"}, "a"}, // the second was kept, and never written
		{"c", []string{"ab", "ac"}, "a"}, // so was the first
		{"c", []string{"ab", "xc"}, "x"},
	} {
		var changes []journal.Change
		for _, c := range test.changes {
			changes = append(changes, journal.Change{Old: []byte(c[:1]), NewSum: sha256.Sum256([]byte(c[1:]))})
		}
		if got := takeBack([]byte(test.stored), changes); string(got) != test.want {
			t.Errorf("%+v: got %s", test, got)
		}
	}
}

func TestKeysStayWhereTheCleanerHasBeen(t *testing.T) {
	var guard keyGuard
	testlog.Must(t, guard.load([]*logdir.Dir{
		testdir.Make(t, testdir.Files{logdir.CleanerFile: []byte("0\n1\nt 0 10\n")}),
		testdir.Make(t, testdir.Files{logdir.CleanerFile: []byte("0\n1\nt 0 4\n")}),
	}))
	for _, test := range []struct {
		partition int32
		offset    int64
		oldKey    string
		want      bool
	}{{0, 9, "old", true}, {0, 10, "old", false}, {0, 9, "new", false}, {1, 9, "old", false}} {
		stored, err := batch.Parse(testlog.Batch(wire.Record{Offset: test.offset, Key: []byte("new"), Value: []byte("***")}))
		testlog.Must(t, err)
		old := testlog.Batch(wire.Record{Offset: test.offset, Key: []byte(test.oldKey), Value: []byte("old")})
		if got := guard.forbids(journal.Replica{Topic: "t", Partition: test.partition}, stored, old); got != test.want {
			t.Errorf("%+v: got %t", test, got)
		}
	}
}

func TestABatchHasTheWorstFateOfItsChanges(t *testing.T) {
	changes := []journal.Change{{Number: 0, LastOffset: 7}, {Number: 1, LastOffset: 7}}
	for i, test := range []struct {
		replica replica
		want    fate
	}{
		{replica{fates: []fate{undone, undone}}, undone},
		{replica{fates: []fate{undone, differs}}, differs},
		{replica{fates: []fate{gone, gone}, least: otherTopic}, otherTopic},
		{replica{fates: []fate{gone, gone}, damaged: [][2]int64{{0, 7}}}, damaged},
		{replica{fates: []fate{gone, gone}, damaged: [][2]int64{{8, 9}}}, gone},
		{replica{fates: []fate{undone, undone}, damaged: [][2]int64{{0, 7}}}, undone},
	} {
		if got := test.replica.fateOf(changes); got != test.want {
			t.Errorf("case %d: %d, want %d", i, got, test.want)
		}
	}
}
