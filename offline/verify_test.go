package offline

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"testing"

	"github.com/kmend/kmend/host"
	"github.com/kmend/kmend/internal/testlog"
	"github.com/kmend/kmend/offline/internal/logdir"
	"github.com/kmend/kmend/offline/internal/vfs"
)

// mustVerify returns each problem as "reason file@position".
func mustVerify(t *testing.T, dir string, s Selection) (summary VerifySummary, found []string) {
	t.Helper()
	summary, err := Verify(t.Context(), VerifyOptions{Source{DataDirs: []string{dir}, Selection: s, OnProblem: func(p Problem) {
		found = append(found, fmt.Sprintf("%s %s@%d", p.Reason, p.File[len(dir)+1:], p.Position))
	}}})
	testlog.Must(t, err)
	return summary, found
}

func TestRealLogDirsVerify(t *testing.T) {
	for fixture, want := range map[string][2]int64{
		"kafka-0.10": {1600, 20}, "kafka-2.8": {1400, 8}, "kafka-4.4": {7386, 73}, "kafka-4.4-killed": {669, 1},
	} {
		if s, found := mustVerify(t, testlog.Unpack(t, fixture), Selection{}); len(found) > 0 || [2]int64{s.Visited, s.SegmentsIndexed} != want {
			t.Errorf("%s: %v; %d records, %d indexed", fixture, found, s.Visited, s.SegmentsIndexed)
		}
	}
}

func TestVerifyFindsPlantedDamage(t *testing.T) {
	dir := testlog.Unpack(t, "kafka-4.4")
	flip := func(at int, bits byte) func([]byte) []byte {
		return func(data []byte) []byte { data[at] ^= bits; return data }
	}
	cut := func(n int) func([]byte) []byte { return func(data []byte) []byte { return data[:n] } }
	zeros := func(data []byte) []byte { return append(data, make([]byte, 1001)...) }
	const (
		orders   = "orders-none-0/00000000000000000000"
		payments = "payments-txn-0/00000000000000000000"
		metadata = "__cluster_metadata-0/00000000000000000000"
	)
	for i, test := range []struct {
		file     string
		plant    func([]byte) []byte
		reason   Reason
		position int
	}{
		{orders + ".log", flip(80, 1), ReasonBadCRC, 0},
		{orders + ".log", cut(70), ReasonTruncated, 0},
		{orders + ".log", flip(16, 4), ReasonCorrupt, 0},
		{orders + ".log", flip(0, 0x80), ReasonCorrupt, 0},
		{orders + ".log", zeros, "", 0},
		{metadata + ".log", flip(65, 1), ReasonBadCRC, 0},
		{metadata + "-0000000000.checkpoint", flip(65, 1), ReasonBadCRC, 0},
		{orders + ".index", flip(7, 1), ReasonBadIndex, 0},
		{orders + ".index", flip(1, 1), ReasonBadIndex, 0},
		{orders + ".index", flip(4, 1), ReasonBadIndex, 0},
		{orders + ".index", cut(7), ReasonBadIndex, 0},
		{orders + ".index", func(data []byte) []byte { return slices.Concat(data[:8], data) }, ReasonBadIndex, 0},
		{orders + ".index", func(data []byte) []byte { return slices.Concat(data[:8], make([]byte, 8), data) }, ReasonBadIndex, 8},
		{orders + ".index", zeros, "", 0},
		{orders + ".index", cut(0), "", 0},
		{orders + ".timeindex", flip(7, 1), ReasonBadIndex, 0},
		{orders + ".timeindex", flip(9, 1), ReasonBadIndex, 0},
		{orders + ".timeindex", func(data []byte) []byte { return slices.Concat(data[:12], data) }, ReasonBadIndex, 12},
		{orders + ".timeindex", zeros, "", 0},
		{payments + ".txnindex", flip(1, 1), ReasonBadIndex, 0},
		{payments + ".txnindex", flip(9, 1), ReasonBadIndex, 0},
		{payments + ".txnindex", func(data []byte) []byte { data[17]++; return data }, ReasonBadIndex, 0},
		{payments + ".txnindex", flip(25, 1), ReasonBadIndex, 0},
		{payments + ".txnindex", flip(30, 1), ReasonBadIndex, 0},
		{payments + ".txnindex", cut(0), ReasonBadIndex, 0},
	} {
		path := filepath.Join(dir, test.file)
		old, err := os.ReadFile(path)
		testlog.Must(t, err)
		testlog.Write(t, path, test.plant(bytes.Clone(old)))
		var want []string
		if test.reason != "" {
			want = append(want, fmt.Sprintf("%s %s@%d", test.reason, test.file, test.position))
		}
		if _, found := mustVerify(t, dir, Selection{TopicRegex: "orders-none|payments-txn|__cluster_metadata"}); !slices.Equal(found, want) {
			t.Errorf("case %d: %v, want %v", i, found, want)
		}
		testlog.Write(t, path, old)
	}
}

func batchAt(offsets ...int64) []byte {
	var records []host.Record
	for _, offset := range offsets {
		records = append(records, host.Record{Offset: offset})
	}
	return testlog.Batch(records...)
}

func TestVerifyOffsetsAndControlRecords(t *testing.T) {
	marker := []host.Record{{Offset: 1, Key: []byte{0, 0, 0, 1}, Value: []byte{0}}}
	keyed := testlog.Message(0, 1, host.Record{Offset: 1, Key: []byte("k"), Value: testlog.Gzip(testlog.Message(0, 0, host.Record{Offset: 1}))})
	second := fmt.Sprintf(" t-0/%s@%d", firstSegment, len(batchAt(0)))
	const next = "t-0/00000000000000000010.log"
	for name, test := range map[string]struct {
		batch, next []byte
		want        []string
	}{
		"gaps":            {batchAt(3, 9), batchAt(12), nil},
		"a wrapper's key": {keyed, nil, nil},
		"repeated":        {batchAt(0), nil, []string{"bad_offset" + second}},
		"within a batch":  {batchAt(1, 3, 2, 4), nil, []string{"bad_offset" + second}},
		"into the next":   {batchAt(9, 10), batchAt(11), []string{"bad_offset" + second}},
		"below its name":  {batchAt(1), batchAt(9), []string{"bad_offset " + next + "@0"}},
		"a short marker":  {testlog.Wrap(marker, 0x30, testlog.Payload(marker)), nil, []string{"corrupt" + second}},
	} {
		dir := smallDir(t, batchAt(0), test.batch)
		testlog.Write(t, filepath.Join(dir, next), test.next)
		if _, found := mustVerify(t, dir, Selection{OffsetMin: new(int64(5))}); !slices.Equal(found, test.want) {
			t.Errorf("%s: %v", name, found)
		}
	}
}

func TestIndexesThatABrokerWillRebuildAreNotDamage(t *testing.T) {
	dir := smallDir(t, batchAt(0))
	check := func(what string, damaged, unsettled int64) {
		t.Helper()
		if s, found := mustVerify(t, dir, Selection{}); int64(len(found)) != damaged || s.SegmentsUnsettled != unsettled {
			t.Errorf("%s: %v, %d unsettled", what, found, s.SegmentsUnsettled)
		}
	}
	testlog.Write(t, filepath.Join(dir, "t-0/00000000000000000001.log"), batchAt(1))
	for _, base := range []int{0, 1} {
		testlog.Write(t, filepath.Join(dir, fmt.Sprintf("t-0/%020d.index", base)), binary.BigEndian.AppendUint64(nil, 5))
	}
	check("killed", 0, 2)
	testlog.Write(t, filepath.Join(dir, "recovery-point-offset-checkpoint"), []byte("0\n1\nt 0 1\n"))
	check("killed after a flush", 1, 1)
	testlog.Write(t, filepath.Join(dir, ".kafka_cleanshutdown"), nil)
	check("stopped", 2, 0)
	testlog.Must(t, os.Remove(filepath.Join(dir, "t-0/00000000000000000001.index")))
	check("an index is missing", 1, 1)
	if runtime.GOOS == "linux" { // elsewhere, a process does not see its own lock
		lock, err := (&logdir.Dir{Path: dir, Owner: vfs.Owner{UID: os.Geteuid(), GID: os.Getegid()}}).Lock(vfs.OS{})
		testlog.Must(t, err)
		check("running", 0, 2)
		testlog.Must(t, lock.Release())
	}
}
