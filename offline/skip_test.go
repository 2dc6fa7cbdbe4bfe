package offline

import (
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/kmend/kmend/host"
	"github.com/kmend/kmend/internal/codec"
	"github.com/kmend/kmend/internal/testlog"
)

// The log's traps are problems as soon as they are touched: batches with a right
// CRC that do not decompress, and a file that holds no batch.
func TestSelectionSkipsWhatHeadersAndNamesRuleOut(t *testing.T) {
	const appendTime = 0x08
	at := func(offset int64) host.Record {
		return host.Record{Offset: offset, Timestamp: offset * 1000, Value: []byte("v")}
	}
	second := func(n int64) string { return time.Unix(n, 0).UTC().Format(time.RFC3339) }
	trap := func(attributes uint16, first, last int64) []byte {
		return testlog.Wrap([]host.Record{at(first), at(last)}, attributes|uint16(codec.Zstd), []byte("this is not zstd"))
	}
	sound := testlog.Batch(at(10), at(19))
	for name, c := range map[string]struct {
		Selection
		last     []byte
		nextFile bool
		touched  int
	}{
		"offsets":                      {Selection{OffsetMin: new(int64(10)), OffsetMax: new(int64(19))}, trap(0, 20, 29), true, 0},
		"one offset less":              {Selection{OffsetMin: new(int64(9)), OffsetMax: new(int64(19))}, trap(0, 20, 29), true, 1},
		"one offset more":              {Selection{OffsetMin: new(int64(10)), OffsetMax: new(int64(20))}, trap(0, 20, 29), true, 1},
		"up to the next file":          {Selection{OffsetMin: new(int64(10)), OffsetMax: new(int64(29))}, nil, true, 0},
		"into the next file":           {Selection{OffsetMin: new(int64(10)), OffsetMax: new(int64(30))}, nil, true, 1},
		"since":                        {Selection{Since: second(10)}, nil, false, 0},
		"since a second earlier":       {Selection{Since: second(9)}, nil, false, 1},
		"until, by the broker's clock": {Selection{Since: second(10), Until: second(28)}, trap(appendTime, 20, 29), false, 0},
		"until a second later":         {Selection{Since: second(10), Until: second(29)}, trap(appendTime, 20, 29), false, 1},
		// A producer's timestamps need not rise, and no header has the lowest.
		"until, by the producer's clock": {Selection{Since: second(10), Until: second(19)}, trap(0, 20, 29), false, 1},
	} {
		t.Run(name, func(t *testing.T) {
			dir := smallDir(t, trap(0, 0, 9), sound, c.last)
			if c.nextFile {
				testlog.Write(t, filepath.Join(dir, "t-0", "00000000000000000030.log"), slices.Repeat([]byte("no batch "), 20))
			}
			var problems []Problem
			s, err := Scan(t.Context(), ScanOptions{Source: Source{
				DataDirs: []string{dir}, Selection: c.Selection, OnProblem: func(p Problem) { problems = append(problems, p) },
			}})
			if testlog.Must(t, err); s.Matched != 2 || len(problems) != c.touched {
				t.Errorf("%d records matched, want 2; want %d problems, got %+v", s.Matched, c.touched, problems)
			}
		})
	}
}
