package verify

import (
	"bytes"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kmend/kmend/internal/batch"
	"github.com/kmend/kmend/internal/findings"
	"github.com/kmend/kmend/internal/testlog"
	"github.com/kmend/kmend/offline/internal/testdir"
	"github.com/kmend/kmend/sdk/wire"
)

// problemsOf returns each problem of a log dir as "reason@offset".
func problemsOf(t *testing.T, files testdir.Files, neverCompacted bool) string {
	t.Helper()
	var found []string
	walker, plan := testdir.Plan(t, testdir.Make(t, files), func(p findings.Problem) {
		if p.Offset == nil {
			found = append(found, fmt.Sprint(p.Reason, " ", filepath.Base(p.File)))
		} else {
			found = append(found, fmt.Sprint(p.Reason, "@", *p.Offset))
		}
	})
	for _, partition := range plan.Partitions {
		partition.Policy.NeverCompacted = neverCompacted
	}
	_, err := Run(t.Context(), walker, plan)
	testlog.Must(t, err)
	return strings.Join(found, ", ")
}

func TestMissingSegments(t *testing.T) {
	at, log := testdir.Batch, testdir.Segment
	filler := batch.Filler{FirstOffset: 2, LastOffset: 3, Timestamp: wire.NoTimestamp}
	for name, test := range map[string]struct {
		files          testdir.Files
		mayBeCompacted bool
		want           string
	}{
		"whole":                    {files: testdir.Files{log(0): at(0, 1), log(2): at(2), log(3): nil}},
		"after retention":          {files: testdir.Files{log(0) + ".deleted": at(0), log(7): at(7), log(8): at(8)}},
		"one is gone":              {files: testdir.Files{log(0): at(0, 1), log(4): at(4)}, want: "truncated@2"},
		"one is empty":             {files: testdir.Files{log(0): at(0), log(1): nil, log(4): at(4)}, want: "truncated@1"},
		"behind a filler":          {files: testdir.Files{log(2): filler.Encode(filler.MinSize()), log(6): at(6)}, want: "truncated@4"},
		"compacted":                {files: testdir.Files{log(0): at(0, 1), log(4): at(4)}, mayBeCompacted: true},
		"a gap in a batch":         {files: testdir.Files{log(0): at(0, 1), log(4): at(4, 6)}},
		"a gap before a batch":     {files: testdir.Files{log(0): at(1), log(4): at(4)}},
		"a split is unfinished":    {files: testdir.Files{log(0): at(0, 1), log(2) + ".swap": at(2, 3), log(4): at(4)}},
		"below the log's start":    {files: testdir.Files{log(0): at(0, 1), log(4): at(4), "log-start-offset-checkpoint": []byte("0\n1\nt 0 4\n")}},
		"partly below it":          {files: testdir.Files{log(0): at(0, 1), log(4): at(4), "log-start-offset-checkpoint": []byte("0\n1\nt 0 3\n")}, want: "truncated@2"},
		"damage is reported once":  {files: testdir.Files{log(0): append(at(0), at(1)[:30]...), log(2): at(2)}, want: "truncated " + filepath.Base(log(0))},
		"the newest is gone":       {files: testdir.Stopped(5, testdir.Files{log(0): at(0, 1)}), mayBeCompacted: true, want: "truncated@2"},
		"all are gone":             {files: testdir.Stopped(5, testdir.Files{"t-0/leader-epoch-checkpoint": nil}), mayBeCompacted: true, want: "truncated t-0"},
		"nothing was ever written": {files: testdir.Stopped(0, testdir.Files{"t-0/leader-epoch-checkpoint": nil})},
	} {
		if got := problemsOf(t, test.files, !test.mayBeCompacted); got != test.want {
			t.Errorf("%s: %q, want %q", name, got, test.want)
		}
	}
}

func TestLeaderEpochs(t *testing.T) {
	withEpoch := func(epoch int32, raw []byte) []byte {
		batch.SetLeaderEpoch(raw, epoch)
		return raw
	}
	withProducer := testdir.Batch(1)
	clear(withProducer[43:51])
	withHeader := testlog.Batch(wire.Record{Offset: 1, Headers: []wire.Header{{Name: []byte("h")}}})
	for name, test := range map[string]struct {
		batch                  []byte
		newest, neverCompacted bool
		want                   string
	}{
		"as noted":              {batch: testdir.Batch(1)},
		"another":               {batch: withEpoch(3, testdir.Batch(1)), want: "bad_epoch@1"},
		"below -1":              {batch: withEpoch(-2, testdir.Batch(1)), want: "bad_epoch@1"},
		"magic 1":               {batch: testlog.Message(1, 0, wire.Record{Offset: 1})},
		"converted":             {batch: withEpoch(-1, testdir.Batch(1))},
		"with no cleaner":       {batch: withEpoch(-1, testdir.Batch(1)), neverCompacted: true, want: "bad_epoch@1"},
		"in the newest segment": {batch: withEpoch(-1, testdir.Batch(1)), newest: true, want: "bad_epoch@1"},
		"with a producer":       {batch: withEpoch(-1, testlog.Seal(withProducer)), want: "bad_epoch@1"},
		"with a header":         {batch: withEpoch(-1, withHeader), want: "bad_epoch@1"},
	} {
		files := testdir.Stopped(2, testdir.Files{
			testdir.Segment(0): bytes.Join([][]byte{testdir.Batch(0), test.batch}, nil), "t-0/leader-epoch-checkpoint": []byte("0\n1\n0 0\n"),
		})
		if !test.newest {
			files[testdir.Segment(2)] = nil
		}
		if got := problemsOf(t, files, test.neverCompacted); got != test.want {
			t.Errorf("%s: %q, want %q", name, got, test.want)
		}
	}
}
