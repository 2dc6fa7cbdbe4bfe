package offline

import (
	"bytes"
	"compress/gzip"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/kmend/kmend/host"
	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/internal/testlog"
	"github.com/kmend/kmend/offline/internal/logdir"
	"github.com/kmend/kmend/offline/internal/vfs"
)

// checkEdits compares a log dir with what Java read from the fixture, plus an edit.
func checkEdits(t *testing.T, fixture, dir string, edit func(place, *host.Record)) (changed int64) {
	t.Helper()
	want, got := javaRecords(t, fixture), readRecords(t, dir)
	if len(got) != len(want) {
		t.Fatalf("%d records, want %d", len(got), len(want))
	}
	for at, old := range want {
		r := clone(old)
		if edit(at, &r); !sameContent(r, got[at]) || r.Timestamp != got[at].Timestamp {
			t.Fatalf("%v is not as it should be", at)
		}
		if !sameContent(r, old) {
			changed++
		}
	}
	return changed
}

func TestMaskASecretInRealLogDirs(t *testing.T) {
	secret := []byte("sk_test_OPEN_4f9a1c7e2b8d6035e1")
	mask := chainFunc(func(r *host.Record) host.Action {
		for _, part := range append([]host.Header{{Value: r.Key}, {Value: r.Value}}, r.Headers...) {
			copy(part.Value, bytes.ReplaceAll(part.Value, secret, bytes.Repeat([]byte{'*'}, len(secret))))
		}
		return host.Changed
	})
	for fixture, matches := range map[string]int64{"kafka-4.4": 198, "kafka-4.4-killed": 13, "kafka-2.8": 38, "kafka-0.10": 32} {
		t.Run(fixture, func(t *testing.T) {
			dir := testlog.Unpack(t, fixture)
			content, shape := snapshot(t, dir, true), snapshot(t, dir, false)
			o := RewriteOptions{Source: Source{DataDirs: []string{dir}}, Chain: mask, AllowKeyChange: true, DryRun: true}
			dry, _ := mustRewrite(t, o)
			if snapshot(t, dir, true) != content {
				t.Fatal("a dry run wrote")
			}
			o.DryRun, dry.DryRun = false, false
			s, problems := mustRewrite(t, o)
			if !reflect.DeepEqual(s, dry) || snapshot(t, dir, false) != shape {
				t.Errorf("sizes, modes or mtimes changed, or the dry run counted otherwise:\n%+v\n%+v", dry, s)
			}
			changed := checkEdits(t, fixture, dir, func(_ place, r *host.Record) { mask(r) })
			if s.Matched != matches || s.Changed != matches || changed != matches || len(problems) > 0 {
				t.Errorf("%+v; %d records differ; problems: %+v", s.Counts, changed, problems)
			}
		})
	}
}

func TestSelectionIsExact(t *testing.T) {
	dir := testlog.Unpack(t, "kafka-4.4")
	s, problems := mustRewrite(t, RewriteOptions{Source: Source{DataDirs: []string{dir}, Selection: Selection{
		TopicRegex: "orders-.*|edg", Partitions: []int32{0}, OffsetMin: new(int64(39)), OffsetMax: new(int64(45)),
	}}, Chain: destroy})
	changed := checkEdits(t, "kafka-4.4", dir, func(at place, r *host.Record) {
		if strings.HasPrefix(at.file, "orders-") && strings.Contains(at.file, "-0/") && at.offset >= 39 && at.offset <= 45 {
			destroy(r)
		}
	})
	if len(problems) > 0 || changed != 35 || s.Counts != (Counts{Visited: 35, Matched: 35, Changed: 35}) || s.Segments > 10 {
		t.Errorf("%d differ; %+v, %v", changed, s, problems)
	}
}

func TestKeysOfCompactedTopicsStay(t *testing.T) {
	dir := testlog.Unpack(t, "kafka-4.4")
	testlog.Must(t, os.Remove(filepath.Join(dir, "cleaner-offset-checkpoint"))) // the metadata must do
	s, _ := mustRewrite(t, RewriteOptions{Source: Source{DataDirs: []string{dir}, Selection: Selection{Topics: []string{"users-compacted", "payments-txn"}}}, Chain: destroy})
	checkEdits(t, "kafka-4.4", dir, func(at place, r *host.Record) {
		if strings.HasPrefix(at.file, "payments-txn") {
			destroy(r)
		} else if strings.HasPrefix(at.file, "users-compacted") {
			blank(r.Value)
		}
	})
	if s.Left != 454 || s.Problems[ReasonKeyGuarded] != 454 {
		t.Errorf("%+v", s)
	}
}

func TestOtherSignsOfCompaction(t *testing.T) {
	checkpoint := func(topic string) func(string) {
		return func(dir string) {
			testlog.Write(t, filepath.Join(dir, "cleaner-offset-checkpoint"), []byte("0\r\n1\r\n"+topic+" 0 5\r\n"))
		}
	}
	for name, prepare := range map[string]func(dir string){
		"in the checkpoint":           checkpoint("trimmed"),
		"one like it in a checkpoint": checkpoint("edge"),
		"no metadata":                 func(dir string) { testlog.Must(t, os.RemoveAll(filepath.Join(dir, "__cluster_metadata-0"))) },
		"damaged metadata": func(dir string) {
			testlog.Write(t, filepath.Join(dir, "__cluster_metadata-0", firstSegment), bytes.Repeat([]byte{9}, 99))
		},
		"a topic that the log forgets": func(dir string) { testlog.Write(t, filepath.Join(dir, "__cluster_metadata-0", firstSegment), nil) },
	} {
		dir := testlog.Unpack(t, "kafka-4.4")
		prepare(dir)
		s, _ := mustRewrite(t, RewriteOptions{Source: Source{DataDirs: []string{dir}, Selection: Selection{Topics: []string{"trimmed"}}}, Chain: destroy, DryRun: true})
		if s.Problems[ReasonKeyGuarded] != 200 {
			t.Errorf("%s: %v", name, s.Problems)
		}
	}
}

func TestSameSize(t *testing.T) {
	value := func(v string) chainFunc {
		return func(r *host.Record) host.Action { r.Value = []byte(v); return host.Changed }
	}
	edit := func(f func(*host.Record)) chainFunc {
		return func(r *host.Record) host.Action { f(r); return host.Changed }
	}
	const old = "0123456789"
	for i, test := range []struct {
		chain  chainFunc
		reason Reason
		want   string
	}{
		{value(`{}`), "", `{        }`},
		{value("[1]\n"), "", "[1      ]\n"},
		{value("\x00\x00\x00\x00\x07{}"), "", "\x00\x00\x00\x00\x07{   }"},
		{value(`{"a":}`), ReasonSizeChanged, old},
		{value(`"text"`), ReasonSizeChanged, old},
		{value(`{"a":12345}`), ReasonSizeChanged, old},
		{edit(func(r *host.Record) { r.Value = nil }), ReasonSizeChanged, old},
		{edit(func(r *host.Record) { blank(r.Value); r.Key = nil }), ReasonSizeChanged, old},
		{edit(func(r *host.Record) { r.Headers = nil }), ReasonSizeChanged, old},
		{edit(func(r *host.Record) { r.Headers[0].Value = []byte{} }), ReasonSizeChanged, old},
		{edit(func(r *host.Record) { r.Headers[0].Name = []byte("hh") }), ReasonSizeChanged, old},
		{edit(func(r *host.Record) { r.Topic = "u" }), ReasonTopicChanged, old},
		{func(*host.Record) host.Action { return host.Dropped }, ReasonDropped, old},
		{func(*host.Record) host.Action { return host.Failed }, ReasonFailed, old},
	} {
		r := host.Record{Offset: 3, Key: []byte{}, Value: []byte(old), Headers: []host.Header{{Name: []byte("h")}}}
		dir := smallDir(t, testlog.Batch(r))
		_, problems := mustRewrite(t, RewriteOptions{Source: Source{DataDirs: []string{dir}}, Chain: test.chain})
		r.Value = []byte(test.want)
		if got, _ := os.ReadFile(filepath.Join(dir, "t-0", firstSegment)); !bytes.Equal(got, testlog.Batch(r)) {
			t.Errorf("case %d: the segment is %q", i, got)
		}
		if test.reason == "" && len(problems) > 0 || test.reason != "" && (len(problems) != 1 || problems[0].Reason != test.reason || *problems[0].Offset != 3) {
			t.Errorf("case %d: %+v", i, problems)
		}
	}
}

func TestWhatCannotBeMendedStaysAndTheRestGoesOn(t *testing.T) {
	record := func(offset int64) []host.Record { return []host.Record{{Offset: offset, Value: make([]byte, 500)}} }
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = w.Write(testlog.Payload(record(1)))
	testlog.Must(t, w.Close())
	damaged := testlog.Batch(record(0)...)
	damaged[100] = 1
	untouched := slices.Concat(damaged, testlog.Wrap(record(1), 1, packed.Bytes()), testlog.Wrap(record(2), 0x20, testlog.Payload(record(2))))
	dir := smallDir(t, untouched, testlog.Batch(record(3)...), damaged[:70])
	s, _ := mustRewrite(t, RewriteOptions{Source: Source{DataDirs: []string{dir}}, Chain: chainFunc(func(r *host.Record) host.Action {
		_, _ = rand.NewChaCha8([32]byte{}).Read(r.Value)
		return host.Changed
	})})
	got, _ := os.ReadFile(filepath.Join(dir, "t-0", firstSegment))
	if !bytes.HasPrefix(got, untouched) || s.Counts != (Counts{Visited: 2, Matched: 2, Changed: 1, Left: 1}) ||
		!reflect.DeepEqual(s.Problems, map[Reason]int64{ReasonBadCRC: 1, ReasonNoFit: 1, ReasonTruncated: 1}) {
		t.Errorf("%+v", s)
	}
}

func TestEveryCopyIsMendedOnce(t *testing.T) {
	raw := testlog.Batch(host.Record{Value: []byte{1}})
	dir := smallDir(t, raw)
	id := strings.Repeat("0a", 16)
	for _, name := range []string{"t-0/%.deleted", "t-0/%.cleaned", "t-0/%.swap", "t-0." + id + "-delete/%", "t-0." + id + "-stray/%", "t-0." + id + "-future/%"} {
		testlog.Write(t, filepath.Join(dir, strings.Replace(name, "%", firstSegment, 1)), raw)
	}
	testlog.Must(t, os.Link(filepath.Join(dir, "t-0", firstSegment), filepath.Join(dir, "t-0", firstSegment+".swap.deleted")))
	s, _ := mustRewrite(t, RewriteOptions{Source: Source{DataDirs: []string{dir, dir}, Selection: Selection{Topics: []string{"t"}}}, Chain: increment})
	records := readRecords(t, dir)
	for at, r := range records {
		if r.Value[0] != 2 {
			t.Errorf("%v was mended %d times", at, r.Value[0]-1)
		}
	}
	if s.Changed != 7 || len(records) != 8 {
		t.Errorf("%+v", s)
	}
}

func TestRecordOf64MiB(t *testing.T) {
	dir := smallDir(t, testlog.Batch(host.Record{Value: make([]byte, 64<<20)}))
	mustRewrite(t, RewriteOptions{Source: Source{DataDirs: []string{dir}}, Chain: increment})
	if r := readRecords(t, dir)[place{"t-0/" + firstSegment, 0}]; len(r.Value) != 64<<20 || r.Value[0] != 1 {
		t.Error("the record was not mended")
	}
}

func TestRefusalsAndWrongUsageTouchNothing(t *testing.T) {
	dir := testlog.Unpack(t, "kafka-4.4")
	before := snapshot(t, dir, true)
	check := func(s Selection, kind error, text string, flags ...string) {
		t.Helper()
		_, err := Rewrite(t.Context(), RewriteOptions{Source: Source{DataDirs: []string{dir}, Selection: s}, Chain: destroy})
		if !errors.Is(err, kind) || !strings.Contains(err.Error(), text) || snapshot(t, dir, true) != before {
			t.Errorf("%+v: %v", s, err)
		}
		if refusal := new(Refusal); len(flags) > 0 && (!errors.As(err, &refusal) || !slices.Equal(refusal.Flags, flags)) {
			t.Errorf("%+v: the remedy is %v", s, refusal.Flags)
		}
	}
	check(Selection{}, explain.ErrRefused, "no selection", "--yes")
	check(Selection{Topics: []string{"__consumer_offsets"}}, explain.ErrRefused, "own topic", "--allow-internal")
	check(Selection{Topics: []string{"__cluster_metadata"}}, explain.ErrRefused, "never written")
	check(Selection{Topics: []string{"edge", "trimed"}}, explain.ErrUsage, `did you mean "trimmed"`)
	check(Selection{Topics: []string{"orders-lz4"}, Partitions: []int32{2}}, explain.ErrUsage, "they have 0, 1")
	check(Selection{TopicRegex: "orders"}, explain.ErrUsage, "whole name")
	check(Selection{TopicRegex: "x)|(.*"}, explain.ErrUsage, "--topic-regex")
	check(Selection{OffsetMin: new(int64(5)), OffsetMax: new(int64(4))}, explain.ErrUsage, "above")
	if s, _ := mustRewrite(t, RewriteOptions{Source: Source{DataDirs: []string{dir}, Selection: Selection{Topics: []string{"x"}, TopicRegex: "__.*", MissingOK: true}}, Chain: destroy}); s.Visited != 0 {
		t.Errorf("%+v", s)
	}
	if runtime.GOOS == "linux" { // elsewhere, a process does not conflict with its own lock
		lock, err := (&logdir.Dir{Path: dir}).Lock(vfs.OS{})
		testlog.Must(t, err)
		check(Selection{Topics: []string{"edge"}}, explain.ErrRefused, "is locked")
		mustRewrite(t, RewriteOptions{Source: Source{DataDirs: []string{dir}}, Chain: destroy, DryRun: true})
		testlog.Must(t, lock.Release())
	}
}
