package offline

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/internal/findings"
	"github.com/kmend/kmend/internal/receipt"
	"github.com/kmend/kmend/internal/testlog"
)

// scanReceipt returns the receipt of a search of one topic for a secret that is not there.
func scanReceipt(t testing.TB, dir, secret string) []byte {
	path := filepath.Join(t.TempDir(), "receipt.json")
	source := Source{DataDirs: []string{dir}, Selection: Selection{Topics: []string{"users-compacted"}, Secrets: []string{secret}}}
	_, err := Scan(t.Context(), ScanOptions{Source: source, Receipt: ReceiptOptions{Path: path}})
	testlog.Must(t, err)
	text, err := os.ReadFile(path)
	testlog.Must(t, err)
	return text
}

func gapsOf(t *testing.T, texts ...[]byte) (string, error) {
	var paths, reasons []string
	for _, text := range texts {
		paths = append(paths, filepath.Join(t.TempDir(), "receipt.json"))
		testlog.Write(t, paths[len(paths)-1], text)
	}
	c, err := Receipts(paths)
	for _, gap := range c.Gaps {
		reasons = append(reasons, gap.Reason)
	}
	if err == nil && len(reasons) == 0 && (c.Covered != c.Replicas || c.Covered == 0) {
		t.Errorf("no gap, but %+v", c)
	}
	return strings.Join(reasons, " "), err
}

func TestGaps(t *testing.T) {
	t.Parallel()
	real := scanReceipt(t, testlog.Unpack(t, "kafka-4.4"), "a secret that is nowhere")
	// on returns the receipt as if the topic had a second replica, and the run had been on that node.
	on := func(node string) *receipt.Receipt {
		r := new(receipt.Receipt)
		testlog.Must(t, json.Unmarshal(real, r))
		r.Cluster.Topics[0].Replicas = append(r.Cluster.Topics[0].Replicas[:1], receipt.Replica{Broker: 2})
		r.LogDirs[0].NodeID = node
		return r
	}
	type both = []*receipt.Receipt
	rerun := func(r *receipt.Receipt, after time.Duration, outcome findings.Verdict) *receipt.Receipt {
		again := on(r.LogDirs[0].NodeID)
		again.Finished, again.Outcome = r.Finished.Add(after), outcome
		return again
	}
	for _, c := range []struct {
		want   string
		change func(a, b *receipt.Receipt) both
	}{
		{"", func(a, b *receipt.Receipt) both { return both{a, b, a} }},
		{"missing_broker", func(a, _ *receipt.Receipt) both { return both{a, a} }},
		{"", func(a, b *receipt.Receipt) both { return both{a, b, rerun(b, -time.Hour, findings.Matches)} }},
		{"not_clean", func(a, b *receipt.Receipt) both { return both{a, b, rerun(b, time.Hour, findings.Incomplete)} }},
		{"not_clean", func(a, b *receipt.Receipt) both { return both{a, b, rerun(on("9"), 0, findings.Matches)} }},
		{"not_clean", func(a, b *receipt.Receipt) both { b.Matched = 5; return both{a, b} }}, // the outcome was edited
		{"not_clean", func(a, b *receipt.Receipt) both {
			b.LogDirs[0].Partitions[0].Files[0].Counts.Matched = 1
			return both{a, b}
		}},
		{"not_clean", func(a, b *receipt.Receipt) both { b.Problems[findings.BadCRC] = 1; return both{a, b} }},
		{"not_clean", func(a, b *receipt.Receipt) both { b.Command, b.Left = "rewrite", 1; return both{a, b} }},
		{"served_only missing_broker", func(a, b *receipt.Receipt) both { b.Scope = findings.Served; return both{a, b} }},
		{"no_metadata", func(a, b *receipt.Receipt) both { b.Cluster = nil; return both{a, b} }},
		{"other_cluster missing_broker", func(a, b *receipt.Receipt) both { b.Cluster.ID = "other"; return both{a, b} }},
		{"other_selection", func(a, b *receipt.Receipt) both { b.Selection.OffsetMin = new(int64(5)); return both{a, b} }},
		{"missing_replica", func(a, b *receipt.Receipt) both { b.LogDirs[0].Partitions[0].Folder += ".0a-future"; return both{a, b} }},
		{"missing_replica", func(a, b *receipt.Receipt) both { b.LogDirs[0].Partitions[0].TopicRef = "recreated"; return both{a, b} }},
		{"missing_log_dir", func(a, b *receipt.Receipt) both {
			a.Cluster.Brokers[0].DirectoryIDs = append(a.Cluster.Brokers[0].DirectoryIDs, "second")
			return both{a, b}
		}},
		{"tiered_storage", func(a, b *receipt.Receipt) both { a.Cluster.Topics[0].Tiered = true; return both{a, b} }},
		{"missing_broker", func(a, b *receipt.Receipt) both { // only the later run knows of a reassignment
			b.Cluster.MetadataOffset++
			b.Cluster.Topics[0].Replicas = append(b.Cluster.Topics[0].Replicas, receipt.Replica{Broker: 3})
			return both{a, b}
		}},
		{"behind", func(a, b *receipt.Receipt) both {
			a.LogDirs[0].Partitions[0].Files[0].Changed, b.LogDirs[0].Partitions[0].EndOffset = [][2]int64{{3, 3}}, 3
			return both{a, b}
		}},
		{"nothing_selected", func(a, _ *receipt.Receipt) both { a.Cluster.Topics = nil; return both{a} }},
	} {
		var texts [][]byte
		for _, r := range c.change(on("1"), on("2")) {
			text, err := json.Marshal(r)
			testlog.Must(t, err)
			texts = append(texts, text)
		}
		if got, err := gapsOf(t, texts...); got != c.want || err != nil {
			t.Errorf("got %q, %v; want %q", got, err, c.want)
		}
	}
}

func TestReceiptFiles(t *testing.T) {
	t.Parallel()
	dir := testlog.Unpack(t, "kafka-4.4")
	text := scanReceipt(t, dir, "a secret that is nowhere")
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes(bytes.ReplaceAll(text, []byte("\n"), []byte("\r\n")))
	testlog.Must(t, err)
	if got, err := gapsOf(t, wide, append([]byte("\ufeff"), text...), scanReceipt(t, dir, "a secret that is nowhere")); got != "" || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
	if got, _ := gapsOf(t, text, scanReceipt(t, dir, "a secret that is elsewhere")); got != "other_selection" {
		t.Errorf("with another secret: %q", got)
	}
	for says, bad := range map[string][]byte{
		"empty": nil, "not a whole receipt": text[:len(text)/2], "unedited": []byte("hunter2"),
		"newer kmend": bytes.Replace(text, []byte(`"version": 1`), []byte(`"version": 2`), 1),
	} {
		if _, err := gapsOf(t, bad); !errors.Is(err, explain.ErrUsage) || !strings.Contains(err.Error(), says) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v, want %q", err, says)
		}
	}

	// With the topic's id, a reader could test guesses against the tag.
	meta, err := os.ReadFile(filepath.Join(dir, "users-compacted-0", "partition.metadata"))
	testlog.Must(t, err)
	if words := bytes.Fields(meta); bytes.Contains(text, words[len(words)-1]) {
		t.Error("the receipt has the topic's id")
	}
}

func FuzzReceipts(f *testing.F) {
	f.Add(scanReceipt(f, testlog.Unpack(f, "kafka-4.4"), "a secret that is nowhere"))
	f.Fuzz(func(t *testing.T, text []byte) {
		if _, err := gapsOf(t, text, text); err != nil && !errors.Is(err, explain.ErrUsage) {
			t.Fatal(err)
		}
	})
}
