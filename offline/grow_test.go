package offline

import (
	"bytes"
	"log/slog"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/kmend/kmend/host"
	"github.com/kmend/kmend/internal/testlog"
	"github.com/kmend/kmend/offline/internal/faultfs"
	"github.com/kmend/kmend/offline/internal/journal"
	"github.com/kmend/kmend/offline/internal/vfs"
)

// rehearsed runs a rewrite after a dry run, which must touch nothing and count the same.
func rehearsed(t *testing.T, o RewriteOptions) (Summary, []Problem) {
	t.Helper()
	before, dry := snapshot(t, o.DataDirs[0], true), o
	dry.DryRun = true
	d, _ := mustRewrite(t, dry)
	if snapshot(t, o.DataDirs[0], true) != before {
		t.Error("the dry run wrote")
	}
	s, problems := mustRewrite(t, o)
	if d.Counts != s.Counts || !reflect.DeepEqual(d.Problems, s.Problems) ||
		d.SegmentsGrown != s.SegmentsGrown || d.RecordsBlanked != s.RecordsBlanked || d.BatchesSwitched != s.BatchesSwitched {
		t.Errorf("dry run: %+v\nreal run: %+v", d, s)
	}
	return s, problems
}

func TestGrowBesideOtherWorkersAndEditsInPlace(t *testing.T) {
	const segments, each = 4, 9000 // more than a frame of the journal, and than a chunk
	dir := t.TempDir()
	for base := int64(0); base < segments*each; base += each {
		var batches [][]byte
		for offset := base; offset < base+each; offset++ {
			if offset%50 == 7 {
				batches = append(batches, tight(offset))
			} else {
				batches = append(batches, loose(offset))
			}
		}
		writeLog(t, dir, "t-0", base, batches...)
	}
	o := scrambling(dir, NoFitGrow)
	o.Workers = segments
	if s, err := rewriteOn(t.Context(), disk{fsys: vfs.OS{}, groupSize: 1}, o); err != nil || s.SegmentsGrown != segments || s.Changed != segments*each {
		t.Fatal(s, err)
	}
	mustBeScrambledOnce(t, dir, segments*each)
}

func TestGrowFindsEachKindOfFile(t *testing.T) {
	segment := slices.Concat(loose(0), tight(1), tight(2), loose(3))
	index := indexOf(0, segment)
	for name, change := range map[string]func(folder string){
		"plain":              func(string) {},
		"preallocated":       func(f string) { writeOld(t, f+firstSegment, slices.Concat(segment, make([]byte, 5000))) },
		"short preallocated": func(f string) { writeOld(t, f+firstSegment, slices.Concat(segment, make([]byte, 5))) },
		"zero-filled index":  func(f string) { writeOld(t, f+firstIndex, slices.Concat(index, make([]byte, 803))) },
		"stale entries": func(f string) {
			writeOld(t, f+firstIndex, slices.Concat([]byte{0, 0, 0, 1, 0, 0, 0, 9}, index, []byte{0, 0, 0, 9, 0, 1, 0, 0}))
		},
		"other suffixes": func(f string) {
			for _, suffix := range []string{".deleted", ".cleaned", ".swap"} {
				writeOld(t, f+firstSegment+suffix, segment)
				writeOld(t, f+firstIndex+suffix, index)
			}
		},
		"another file system": func(f string) {
			elsewhere, err := os.MkdirTemp("/dev/shm", "kmend")
			if err != nil {
				elsewhere = t.TempDir()
			}
			t.Cleanup(func() { _ = os.RemoveAll(elsewhere) })
			for name, data := range map[string][]byte{firstSegment: segment, firstIndex: index} {
				writeOld(t, filepath.Join(elsewhere, name), data)
			}
			testlog.Must(t, os.RemoveAll(f))
			testlog.Must(t, os.Symlink(elsewhere, filepath.Clean(f)))
		},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			writeLog(t, dir, "t-0", 0, segment)
			change(dir + "/t-0/")
			path := filepath.Join(dir, "t-0", firstSegment)
			if os.Geteuid() == 0 {
				testlog.Must(t, os.Chown(path, 1234, 5678))
			}
			before, _ := os.Stat(path)
			s, _ := mustRewrite(t, scrambling(dir, NoFitGrow))
			mustBeScrambledOnce(t, dir, 4*s.Segments)
			// In the same file, the old bytes have been overwritten and not freed.
			after, _ := os.Stat(path)
			content, _ := os.ReadFile(path)
			if !os.SameFile(before, after) || vfs.OwnerOf(before) != vfs.OwnerOf(after) || bytes.Contains(content, []byte("secret")) ||
				after.Size() < before.Size() || int(s.SegmentsGrown) != s.Segments || len(s.Problems) > 0 {
				t.Errorf("%+v", s)
			}
		})
	}
}

func TestGrowWithoutAnIndexOfItsName(t *testing.T) {
	for _, renamed := range []string{"unrelated", firstIndex + ".swap"} {
		dir := t.TempDir()
		writeLog(t, dir, "t-0", 0, tight(0), tight(1))
		index, renamed := filepath.Join(dir, "t-0", firstIndex), filepath.Join(dir, "t-0", renamed)
		testlog.Must(t, os.Rename(index, renamed))
		s, _ := rehearsed(t, scrambling(dir, NoFitGrow))
		if _, err := os.Stat(index); err == nil || s.SegmentsGrown != 1 {
			t.Fatalf("an index appeared, or nothing grew: %+v", s)
		}
		testlog.Must(t, os.Rename(renamed, index)) // as Kafka's next start does with .swap
		if _, err := checkLog(dir); (err == nil) != strings.HasSuffix(renamed, ".swap") {
			t.Errorf("%s: %v", renamed, err)
		}
	}
}

func TestWhatMustNotGrowIsLeft(t *testing.T) {
	damaged := loose(2)
	damaged[100]++
	for _, test := range []struct {
		tail      []byte
		link, why string
	}{
		{tail: damaged, why: "damaged at position"},
		{tail: loose(2)[:90], why: "ends inside a batch"},
		{tail: append(make([]byte, 99), 1), why: "no batch starts here"},
		{link: firstSegment, why: "hard link"},
		{link: firstIndex, why: "hard link"},
	} {
		dir := t.TempDir()
		writeLog(t, dir, "t-0", 0, loose(0), tight(1), test.tail)
		if test.link != "" {
			testlog.Must(t, os.Link(filepath.Join(dir, "t-0", test.link), filepath.Join(dir, "backup")))
		}
		s, problems := rehearsed(t, scrambling(dir, NoFitGrow))
		got, _ := os.ReadFile(filepath.Join(dir, "t-0", firstSegment))
		i := slices.IndexFunc(problems, func(p Problem) bool { return p.Reason == ReasonNoFit && *p.Offset == 1 })
		if s.Changed != 1 || s.Left != 1 || s.SegmentsGrown != 0 || i < 0 || !strings.Contains(problems[i].Message, test.why) ||
			!bytes.HasSuffix(got, slices.Concat(tight(1), test.tail)) {
			t.Errorf("%s: %+v, %v", test.why, s, problems)
		}
	}
}

func TestGrowChecksFreeSpaceFirst(t *testing.T) {
	dir := t.TempDir()
	writeLog(t, dir, "t-0", 0, tight(0))
	before := snapshot(t, dir, true)
	fsys, err := faultfs.New(dir)
	testlog.Must(t, err)
	fsys.Space = 1000
	_, err = rewriteOn(t.Context(), disk{fsys: fsys, groupSize: journal.GroupSize}, scrambling(dir, NoFitGrow))
	if err == nil || !strings.Contains(err.Error(), "1000 are free; the disk is full") || snapshot(t, dir, true) != before {
		t.Error(err)
	}
}

func TestBlank(t *testing.T) {
	dir := t.TempDir()
	header := host.Record{Offset: 2, Value: []byte("v"), Headers: []host.Header{{Name: []byte("h"), Value: plainValue}}}
	bystander := []byte(strings.Repeat("kept", 20))
	writeLog(t, dir, "t-0", 0, snappyBatch(host.Record{Value: plainValue}, host.Record{Offset: 1, Value: bystander}), snappyBatch(header))
	o := scrambling(dir, NoFitBlank)
	o.Chain = chainFunc(func(r *host.Record) host.Action {
		switch r.Offset {
		case 0:
			r.Value = scrambled(r.Value, 1)
		case 2:
			r.Headers[0].Value = scrambled(plainValue, 1)
		}
		return host.Changed
	})
	var log bytes.Buffer
	o.Logger = slog.New(slog.NewTextHandler(&log, nil))
	s, problems := rehearsed(t, o)
	records, file := readRecords(t, dir), "t-0/"+firstSegment
	if s.RecordsBlanked != 1 || s.Changed != 1 || s.Left != 1 || len(problems) != 1 || *problems[0].Offset != 2 {
		t.Fatalf("%+v, %v", s, problems)
	}
	if string(records[place{file, 0}].Value) != strings.Repeat("*", len(plainValue)) ||
		!bytes.Equal(records[place{file, 1}].Value, bystander) || !sameContent(records[place{file, 2}], header) {
		t.Errorf("%v", records)
	}
	if strings.Count(log.String(), "topic=t partition=0 offset=") != 2 { // once in the dry run
		t.Error(log.String())
	}
}

func TestSwitchedBatchesAreCounted(t *testing.T) {
	for _, keep := range []bool{true, false} {
		dir := t.TempDir()
		// Half of it compresses away in snappy; afterwards only entropy coding helps.
		writeLog(t, dir, "t-0", 0, snappyBatch(host.Record{Value: append(scrambled(make([]byte, 700), 1), make([]byte, 1300)...)}))
		o := scrambling(dir, NoFitReport)
		o.KeepCodec, o.Chain = keep, chainFunc(func(r *host.Record) host.Action {
			for i, b := range scrambled(make([]byte, len(r.Value)), 1) {
				r.Value[i] = b >> 6
			}
			return host.Changed
		})
		if s, _ := rehearsed(t, o); (s.BatchesSwitched == 1) == keep || (s.Left == 1) != keep {
			t.Errorf("keep %t: %+v", keep, s)
		}
	}
}

func TestARemedyAppliesNoPluginTwice(t *testing.T) {
	dir, key := t.TempDir(), []byte("key")
	writeLog(t, dir, "t-0", 0, loose(0), tight(1), testlog.Batch(host.Record{Offset: 2, Key: key, Value: plainValue}))
	o := scrambling(dir, NoFitReport)
	s, problems := rehearsed(t, o)
	if s.Changed != 2 || s.Left != 2 || !strings.Contains(problems[0].Message, "--if-no-fit grow") || !strings.Contains(problems[0].Message, "--if-no-fit blank") {
		t.Fatalf("%+v, %v", s, problems)
	}
	o.IfNoFit = NoFitGrow
	if s, _ = rehearsed(t, o); s.Changed != 1 || s.Resumed != 2 || s.Problems[ReasonKeyGuarded] != 1 {
		t.Fatalf("%+v", s)
	}
	o.AllowKeyChange = true
	if s, _ = rehearsed(t, o); s.Changed != 1 || s.Resumed != 2 || s.Matched != 3 || len(s.Problems) > 0 {
		t.Fatalf("%+v", s)
	}
	mustBeScrambledOnce(t, dir, 3)
	if got := readRecords(t, dir)[place{"t-0/" + firstSegment, 2}].Key; !bytes.Equal(got, scrambled(key, 1)) {
		t.Errorf("the key is %q", got)
	}
}
