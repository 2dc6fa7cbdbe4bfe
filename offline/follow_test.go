package offline

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"testing"

	"github.com/kmend/kmend/internal/testlog"
	"github.com/kmend/kmend/offline/internal/logdir"
	"github.com/kmend/kmend/offline/internal/vfs"
)

func segmentAt(dir string, offset int) string {
	return filepath.Join(dir, "t-0", fmt.Sprintf("%020d.log", offset))
}

// scanWhile scans with one worker, and acts as a broker when the first record is found.
func scanWhile(t *testing.T, dir string, act func()) ([]int64, []Reason) {
	o, acted := ScanOptions{Source: seeking(dir)}, false
	o.Workers = 1
	o.OnMatch = func(Match) {
		if !acted {
			acted = true
			act()
		}
	}
	_, matches, problems := mustScan(t, o)
	return slices.Compact(offsetsOf(matches)), reasonsOf(problems)
}

func TestScanFollowsFilesThatMove(t *testing.T) {
	for name, act := range map[string]func(dir string) error{
		"retention renames a segment": func(dir string) error { return os.Rename(segmentAt(dir, 1), segmentAt(dir, 1)+".deleted") },
		"the topic is deleted": func(dir string) error {
			return os.Rename(filepath.Join(dir, "t-0"), filepath.Join(dir, "t-0.0123456789abcdef0123456789abcdef-delete"))
		},
		"the cleaner merges it into one that was read": func(dir string) error {
			testlog.Write(t, segmentAt(dir, 0)+".swap", slices.Concat(valued(0, leaked), valued(1, leaked)))
			testlog.Must(t, os.Remove(segmentAt(dir, 1)))
			return os.Rename(segmentAt(dir, 0)+".swap", segmentAt(dir, 0))
		},
		"the merged file has the inode of one that was read": func(dir string) error {
			testlog.Write(t, segmentAt(dir, 0), slices.Concat(valued(0, leaked), valued(1, leaked)))
			return os.Remove(segmentAt(dir, 1))
		},
	} {
		dir := smallDir(t, valued(0, leaked))
		testlog.Write(t, segmentAt(dir, 1), valued(1, leaked))
		testlog.Write(t, segmentAt(dir, 2), valued(2, "active"))
		offsets, problems := scanWhile(t, dir, func() { testlog.Must(t, act(dir)) })
		if !slices.Equal(offsets, []int64{0, 1}) || problems != nil {
			t.Errorf("%s: found %v, with problems %v", name, offsets, problems)
		}
	}
}

func TestFilesThatNeverSettleAreNotClean(t *testing.T) {
	dir := smallDir(t, valued(0, leaked))
	source, at := seeking(dir), 0
	source.OnProgress = func(int64, int64) { // also called between each listing and its reading
		testlog.Must(t, os.Rename(segmentAt(dir, at), segmentAt(dir, at+1)))
		at++
	}
	if _, _, problems := mustScan(t, ScanOptions{Source: source}); !slices.Equal(reasonsOf(problems), []Reason{ReasonUnsettled}) {
		t.Errorf("got %+v", problems)
	}
}

func TestScanWaitsForABatchThatIsBeingAppended(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("elsewhere, a process does not see its own lock")
	}
	first, second, third := valued(0, leaked), valued(1, leaked), valued(2, "later")
	half := len(second) / 2
	for name, c := range map[string]struct {
		before, after []byte
		want          []int64
		problems      []Reason
	}{
		"growing":      {second[:half], slices.Concat(second, third[:half]), []int64{0, 1}, nil},
		"preallocated": {append(second[:half:half], make([]byte, 999)...), slices.Concat(second, make([]byte, 999)), []int64{0, 1}, nil},
		"truncated":    {second[:half], nil, []int64{0}, nil},
		"stuck":        {second[:half], second[:half], []int64{0}, []Reason{ReasonTruncated}},
	} {
		dir := smallDir(t, first, c.before)
		lock, err := (&logdir.Dir{Path: dir}).Lock(vfs.OS{})
		testlog.Must(t, err)
		offsets, problems := scanWhile(t, dir, func() { testlog.Write(t, segmentAt(dir, 0), slices.Concat(first, c.after)) })
		if !slices.Equal(offsets, c.want) || !slices.Equal(problems, c.problems) {
			t.Errorf("%s: found %v, with problems %v", name, offsets, problems)
		}
		testlog.Must(t, lock.Release())
	}
}
