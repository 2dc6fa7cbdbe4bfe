package offline

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kmend/kmend/host"
	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/host/locate"
	"github.com/kmend/kmend/internal/findings"
	"github.com/kmend/kmend/internal/receipt"
	"github.com/kmend/kmend/internal/testlog"
)

const leaked = "sk_test_OPEN_4f9a1c7e2b8d6035e1"

func seeking(dir string) Source {
	return Source{DataDirs: []string{dir}, Selection: Selection{Secrets: []string{leaked}}}
}

func mustScan(t *testing.T, o ScanOptions) (s Summary, matches []Match, problems []Problem) {
	t.Helper()
	then := o.OnMatch
	o.OnProblem = func(p Problem) { problems = append(problems, p) }
	o.OnMatch = func(m Match) {
		if matches = append(matches, m); then != nil {
			then(m)
		}
	}
	s, err := Scan(t.Context(), o)
	testlog.Must(t, err)
	return s, matches, problems
}

func offsetsOf(matches []Match) (offsets []int64) {
	for _, m := range matches {
		offsets = append(offsets, m.Offset)
	}
	slices.Sort(offsets)
	return offsets
}

func reasonsOf(problems []Problem) (reasons []Reason) {
	for _, p := range problems {
		reasons = append(reasons, p.Reason)
	}
	return reasons
}

// valued returns a batch with one record for each value, from an offset on.
func valued(offset int64, values ...string) []byte {
	var records []host.Record
	for i, value := range values {
		records = append(records, host.Record{Offset: offset + int64(i), Timestamp: 1000, Value: []byte(value)})
	}
	return testlog.Batch(records...)
}

func TestScanFindsExactlyWhatKafkaReads(t *testing.T) {
	for _, fixture := range []string{"kafka-4.4", "kafka-4.4-killed", "kafka-2.8", "kafka-0.10"} {
		dir := testlog.Unpack(t, fixture)
		before := snapshot(t, dir, true)
		want, got := map[place]int64{}, map[place]int64{}
		all := javaRecords(t, fixture)
		for at, r := range all {
			if bytes.Contains(fmt.Appendf(nil, "%s %s %s", r.Key, r.Value, r.Headers), []byte(leaked)) {
				want[at] = r.Timestamp
			}
		}
		s, matches, problems := mustScan(t, ScanOptions{Source: seeking(dir)})
		for _, m := range matches {
			got[place{m.File[len(dir)+1:], m.Offset}] = m.Timestamp
		}
		if !maps.Equal(got, want) || len(want) == 0 || s.Matched != int64(len(want)) || s.Visited != int64(len(all)) || problems != nil {
			t.Errorf("%s: found %d of %d, visited %d of %d; problems: %v", fixture, len(got), len(want), s.Visited, len(all), problems)
		}
		if text, _ := json.Marshal(matches); bytes.Contains(text, []byte(leaked[:12])) || snapshot(t, dir, true) != before {
			t.Errorf("%s: the scan showed the secret, or changed a file", fixture)
		}
	}
}

func TestDumpIsInOrderAndAgreesWithKafka(t *testing.T) {
	dir := testlog.Unpack(t, "kafka-4.4")
	var got, want []string
	line := func(partition string, r host.Record) string {
		return fmt.Sprintf("%s %09d %d %#v %#v %#v", partition, r.Offset, r.Timestamp, r.Key, r.Value, len(r.Headers))
	}
	for at, r := range javaRecords(t, "kafka-4.4") {
		if folder := filepath.Dir(at.file); strings.HasPrefix(folder, "users-compacted") || strings.HasPrefix(folder, "payments-txn") {
			want = append(want, line(folder, r))
		}
	}
	slices.Sort(want)
	_, err := Dump(t.Context(), DumpOptions{
		Source: Source{DataDirs: []string{dir}, Workers: 4, Selection: Selection{Topics: []string{"users-compacted", "payments-txn"}}},
		OnRecords: func(records []host.Record) error {
			for _, r := range records {
				got = append(got, line(fmt.Sprintf("%s-%d", r.Topic, r.Partition), r))
			}
			return nil
		},
	})
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("got %d records, want %d; error: %v", len(got), len(want), err)
	}
}

func TestMatchSaysWhereWithoutTheSecret(t *testing.T) {
	dir := smallDir(t, testlog.Batch(host.Record{
		Key: []byte(leaked), Value: []byte(`{"a.b":[1,{"c":"x` + leaked + `"}],"` + leaked + `":2}`),
		Headers: []host.Header{{Name: []byte("auth"), Value: []byte(leaked)}, {Name: []byte("x-" + leaked)}},
	}))
	_, matches, _ := mustScan(t, ScanOptions{Source: seeking(dir)})
	masked := strings.Repeat("*", len(leaked))
	want := []locate.Place{
		{Part: "key"}, {Part: "value", Path: "`a.b`.1.c"}, {Part: "value", Path: masked},
		{Part: "header", Header: "auth"}, {Part: "header_name", Header: "x-" + masked},
	}
	if len(matches) != 1 || !slices.Equal(matches[0].Where, want) {
		t.Errorf("got %+v", matches)
	}
}

func TestScanWithAChain(t *testing.T) {
	dir := smallDir(t, valued(0, `{"a":"x","b":"y"}`, `{}`, "fail", leaked))
	chain := chainFunc(func(r *host.Record) host.Action {
		if string(r.Value) == "fail" {
			return host.Failed
		}
		r.Value = bytes.ReplaceAll(r.Value, []byte("y"), []byte("longer"))
		return host.Changed
	})
	_, matches, problems := mustScan(t, ScanOptions{Source: Source{DataDirs: []string{dir}}, Chain: chain})
	if len(matches) != 1 || !slices.Equal(matches[0].Where, []locate.Place{{Part: "value", Path: "b"}}) || !slices.Equal(reasonsOf(problems), []Reason{ReasonFailed}) {
		t.Errorf("got %+v and %+v", matches, problems)
	}
	// A secret that the chain would not touch must not make a clean scan.
	if _, _, problems = mustScan(t, ScanOptions{Source: seeking(dir), Chain: chain}); !slices.Equal(reasonsOf(problems), []Reason{ReasonSurvives}) {
		t.Errorf("got %+v", problems)
	}
}

func TestSelectionByTimeKeyAndRegex(t *testing.T) {
	day := time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC).UnixMilli()
	var batches [][]byte
	for i, r := range []host.Record{
		{Timestamp: day - 1, Key: []byte("u1"), Value: []byte("pin 1234")},
		{Timestamp: day, Key: []byte("u10"), Value: []byte("pin 12")},
		{Timestamp: day + 86_399_999, Key: []byte("u1")},
		{Timestamp: day + 86_400_000, Value: []byte(leaked)},
		{Timestamp: -1, Key: []byte("old")},
	} {
		r.Offset = int64(i)
		batches = append(batches, testlog.Batch(r))
	}
	dir := smallDir(t, batches...)
	for _, c := range []struct {
		selection Selection
		want      []int64
		problems  []Reason
	}{
		{Selection{Since: "2026-03-01", Until: "2026-03-01"}, []int64{1, 2}, []Reason{ReasonNoTimestamp}},
		{Selection{Since: "2026-03-01T01:00:00+01:00", Keys: []string{"u1"}}, []int64{2}, nil},
		{Selection{Until: "2026-02-28t23:59:59z", OffsetMax: new(int64(3))}, []int64{0}, nil},
		{Selection{Keys: []string{"u1", "old"}}, []int64{0, 2, 4}, nil},
		{Selection{Regexes: []string{`pin \d{4}`}, Secrets: []string{leaked}}, []int64{0, 3}, nil},
		{Selection{Regexes: []string{`pin \d`}, Keys: []string{"u10"}}, []int64{1}, nil},
	} {
		_, matches, problems := mustScan(t, ScanOptions{Source: Source{DataDirs: []string{dir}, Selection: c.selection}})
		if !slices.Equal(offsetsOf(matches), c.want) || !slices.Equal(reasonsOf(problems), c.problems) {
			t.Errorf("%+v: got %v and %v", c.selection, offsetsOf(matches), problems)
		}
	}
}

func TestBadRegexIsNotQuoted(t *testing.T) {
	_, err := Scan(t.Context(), ScanOptions{Source: Source{DataDirs: []string{smallDir(t)}, Selection: Selection{Regexes: []string{"(" + leaked}}}})
	if !errors.Is(err, explain.ErrUsage) || strings.Contains(err.Error(), leaked) {
		t.Errorf("got %v", err)
	}
}

func TestWhatWasNotReadIsNeverClean(t *testing.T) {
	for want, spoil := range map[Reason]func(dir string) error{
		ReasonForeignFile: func(dir string) error {
			return os.WriteFile(filepath.Join(dir, "t-0", firstSegment+".bak"), []byte("x"), 0o600)
		},
		ReasonUnreadable: func(dir string) error {
			return os.Symlink("nowhere", filepath.Join(dir, "t-0", "00000000000000000009.log"))
		},
		ReasonPendingJournal: func(dir string) error { return os.Mkdir(filepath.Join(dir, "INTERRUPTED_run_kmend_recover"), 0o700) },
		ReasonTruncated:      func(dir string) error { return os.Truncate(filepath.Join(dir, "t-0", firstSegment), 63) },
	} {
		dir := smallDir(t, valued(0, "harmless"))
		testlog.Must(t, spoil(dir))
		if _, _, problems := mustScan(t, ScanOptions{Source: seeking(dir)}); !slices.Equal(reasonsOf(problems), []Reason{want}) {
			t.Errorf("got %+v, want %s", problems, want)
		}
	}
}

var blankValue chainFunc = func(r *host.Record) host.Action {
	blank(r.Value)
	return host.Changed
}

func TestSurvivorsAreProblems(t *testing.T) {
	secret := []host.Header{{Name: []byte("auth"), Value: []byte(leaked)}}
	dir := smallDir(t, testlog.Batch(
		host.Record{Offset: 0, Value: []byte(leaked)}, host.Record{Offset: 1, Value: []byte("harmless")},
		host.Record{Offset: 2, Value: []byte(leaked), Headers: secret}, host.Record{Offset: 3, Headers: secret}))
	testlog.Write(t, filepath.Join(dir, "__consumer_offsets-0", firstSegment), valued(0, "harmless", leaked))
	for _, dry := range []bool{true, false} {
		source := seeking(dir)
		source.Workers = 1
		s, problems := mustRewrite(t, RewriteOptions{Source: source, Chain: blankValue, DryRun: dry})
		if !slices.Equal(reasonsOf(problems), []Reason{ReasonInternal, ReasonSurvives, ReasonSurvives}) ||
			s.Counts != (Counts{Visited: 6, Matched: 4, Changed: 2, Left: 3}) || !strings.Contains(problems[1].Message, "header auth") {
			t.Fatalf("got %+v and %+v", s.Counts, problems)
		}
	}
	if got := readRecords(t, dir)[place{"t-0/" + firstSegment, 1}]; string(got.Value) != "harmless" {
		t.Errorf("a record without the secret became %q", got.Value)
	}
}

func TestReadBackNoticesAWriteThatDidNotStay(t *testing.T) {
	original := valued(0, leaked)
	dir := smallDir(t, original)
	source := seeking(dir)
	source.OnProgress = func(_, total int64) {
		if total > int64(len(original)) { // the second reading is about to begin
			testlog.Write(t, filepath.Join(dir, "t-0", firstSegment), original)
		}
	}
	if _, problems := mustRewrite(t, RewriteOptions{Source: source, Chain: blankValue}); !slices.Equal(reasonsOf(problems), []Reason{ReasonSurvives}) {
		t.Errorf("got %+v", problems)
	}
}

func TestMaxRecords(t *testing.T) {
	dir := smallDir(t, valued(0, leaked, "x", leaked))
	before := snapshot(t, dir, true)
	_, err := Rewrite(t.Context(), RewriteOptions{Source: seeking(dir), Chain: blankValue, MaxRecords: new(int64(1))})
	if refusal, ok := errors.AsType[*Refusal](err); !ok || !slices.Equal(refusal.Flags, []string{"--max-records", "2"}) || snapshot(t, dir, true) != before {
		t.Fatalf("got %v", err)
	}
	if s, _ := mustRewrite(t, RewriteOptions{Source: seeking(dir), Chain: blankValue, MaxRecords: new(int64(2))}); s.Counts != (Counts{Visited: 3, Matched: 2, Changed: 2}) {
		t.Errorf("got %+v", s.Counts)
	}
}

func TestProgressEndsAtItsTotal(t *testing.T) {
	var done, total int64
	source := seeking(testlog.Unpack(t, "kafka-2.8"))
	source.MaxReadRate = 1 << 30
	source.OnProgress = func(d, t2 int64) {
		if d < done || d > t2 {
			t.Errorf("%d of %d after %d", d, t2, done)
		}
		done, total = d, t2
	}
	if s, _, _ := mustScan(t, ScanOptions{Source: source}); done != s.Bytes || total != s.Bytes {
		t.Errorf("ended at %d of %d, for %d bytes", done, total, s.Bytes)
	}
}

func TestReceipt(t *testing.T) {
	dir := smallDir(t, valued(5, leaked, leaked, "x", leaked))
	testlog.Write(t, filepath.Join(dir, "meta.properties"), []byte("cluster.id=c1\nnode.id=7\ndirectory.id=d1\n"))
	plugin, path := filepath.Join(t.TempDir(), "plugin"), filepath.Join(t.TempDir(), "receipt.json")
	testlog.Write(t, plugin, []byte("abc"))
	asked := ReceiptOptions{Path: path, Version: "1.0", Plugins: []host.Step{{Plugin: "p", Path: plugin}}}
	read := func() (r receipt.Receipt) {
		text, err := os.ReadFile(path)
		testlog.Must(t, errors.Join(err, json.Unmarshal(text, &r)))
		if bytes.Contains(text, []byte("OPEN")) {
			t.Errorf("the receipt reveals the secret:\n%s", text)
		}
		return r
	}
	source := seeking(dir)
	source.Selection.Regexes = []string{"_OPEN_x"}

	mustScan(t, ScanOptions{Source: source, Receipt: asked})
	if r := read(); r.Outcome != findings.Matches || r.Version != 1 || r.Selection.Secrets != 1 || r.Selection.Regexes != 1 {
		t.Errorf("the scan's receipt is %+v", r)
	}
	mustRewrite(t, RewriteOptions{Source: source, Chain: blankValue, Receipt: asked})
	r := read()
	hits := [][2]int64{{5, 6}, {8, 8}}
	want := []receipt.File{{
		Name: firstSegment, Bytes: int64(len(valued(5, leaked, leaked, "x", leaked))), Complete: true, Read: &[2]int64{5, 8},
		Counts: findings.Counts{Visited: 4, Matched: 3, Changed: 3}, Matched: hits, Changed: hits,
	}}
	if d := r.LogDirs[0]; r.Outcome != findings.Clean || d.ClusterID+d.NodeID+d.DirectoryID != "c17d1" || !reflect.DeepEqual(d.Partitions[0].Files, want) ||
		r.Plugins[0].SHA256 != "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad" {
		t.Errorf("the rewrite's receipt is %+v with %+v", r, d.Partitions[0])
	}

	for _, asked.Path = range []string{plugin, filepath.Join(dir, "t-0", "r.json"), filepath.Join(dir, "..", "no", "r.json")} {
		if _, err := Scan(t.Context(), ScanOptions{Source: source, Receipt: asked}); !errors.Is(err, explain.ErrUsage) {
			t.Errorf("%s: got %v", asked.Path, err)
		}
	}
	if text, _ := os.ReadFile(plugin); string(text) != "abc" {
		t.Errorf("a file that is no receipt became %q", text)
	}
}
