package e2e

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kmend/kmend/e2e/internal/kafka"
	"github.com/kmend/kmend/e2e/internal/kmend"
	"github.com/kmend/kmend/e2e/internal/suite"
)

// leaked is the invented secret that the fixtures hold.
const leaked = "sk_test_OPEN_4f9a1c7e2b8d6035e1"

func secretFile(t *testing.T, secret string) string {
	t.Helper()
	return writeFile(t, "leak.txt", secret+"\n")
}

func withoutLeak(b []byte) []byte {
	if !bytes.Contains(b, []byte(leaked)) {
		return b
	}
	return bytes.ReplaceAll(b, []byte(leaked), fill([]byte(leaked), '*'))
}

func maskLeak(r *kafka.Record) {
	r.Key, r.Value, r.Headers = withoutLeak(r.Key), withoutLeak(r.Value), slices.Clone(r.Headers)
	for i, h := range r.Headers {
		r.Headers[i].Value = withoutLeak(h.Value)
	}
}

// leaks lists the records that hold the secret, in the form of matchesOf.
func leaks(stored []kafka.Stored) (found []string) {
	for _, s := range stored {
		var parts []string
		note := func(part string, b []byte) {
			if bytes.Contains(b, []byte(leaked)) {
				parts = append(parts, part)
			}
		}
		note("key", s.Key)
		note("value", s.Value)
		for _, h := range s.Headers {
			note("header"+h.Name, h.Value)
		}
		if len(parts) > 0 {
			found = append(found, fmt.Sprint(s.File, " ", s.Topic, " ", s.Partition, s.Offset, s.Timestamp, slices.Compact(parts)))
		}
	}
	return found
}

func matchesOf(run kmend.Result, dir string) (found []string) {
	for _, m := range run.Lines("match") {
		var parts []string
		for _, place := range m.Where {
			parts = append(parts, place.Part+place.Header)
		}
		file := strings.TrimPrefix(m.File, dir+"/")
		found = append(found, fmt.Sprint(file, " ", m.Topic, " ", m.Partition, m.Offset, m.Timestamp, slices.Compact(parts)))
	}
	return found
}

// sameLines compares two lists, whatever their order.
func sameLines(t *testing.T, what string, got, want []string) {
	t.Helper()
	count := map[string]int{}
	for _, line := range got {
		count[line]++
	}
	for _, line := range want {
		count[line]--
	}
	for line, n := range count {
		if n != 0 {
			t.Errorf("%s: %+d of %s", what, n, line)
		}
	}
}

// filesWith returns the files under dir whose raw bytes hold the text.
func filesWith(t *testing.T, dir, text string) (paths []string) {
	t.Helper()
	suite.Must(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := os.ReadFile(path)
		if bytes.Contains(content, []byte(text)) {
			paths = append(paths, path)
		}
		return err
	}))
	return paths
}

// hints are what neither output nor receipts may hold of the secret.
func hints() []string {
	return []string{
		leaked[:12], leaked[12:22], leaked[21:], base64.StdEncoding.EncodeToString([]byte(leaked))[:16],
		fmt.Sprintf("%.6x", leaked), fmt.Sprintf("%.6x", sha256.Sum256([]byte(leaked))), fmt.Sprintf("%.6x", sha256.Sum256([]byte(leaked+"\n"))),
	}
}

func TestScrubFixture(t *testing.T) {
	suite.Need(t, "java", "javac")
	everyTopic := func(string) bool { return true }
	for _, c := range []struct {
		fixture        string
		leaks, guarded int
		compacted      func(topic string) bool
	}{
		{"kafka-4.4", 198, 2, func(topic string) bool { return topic == "users-compacted" }},
		{"kafka-4.4-killed", 13, 0, func(string) bool { return false }},
		// Without KRaft metadata to ask, any topic may be compacted.
		{"kafka-2.8", 38, 3, everyTopic},
		{"kafka-0.10", 32, 8, everyTopic},
	} {
		t.Run(c.fixture, func(t *testing.T) {
			t.Parallel()
			dir, before := kafka.Fixture(t, c.fixture), kafka.FixtureRecords(t, c.fixture)
			files, leak := kafka.Snapshot(t, dir), secretFile(t, leaked)
			dir, err := filepath.EvalSymlinks(dir)
			suite.Must(t, err)
			run := func(code int, args ...string) kmend.Result {
				t.Helper()
				receipt := filepath.Join(t.TempDir(), "receipt.json")
				r := kmend.Run(t, code, append(args, "--data-dir", dir, "--secret-file", leak, "--receipt", receipt)...)
				checkReceipt(t, receipt, code)
				for _, hint := range hints() {
					r.Hides(hint)
				}
				return r
			}
			if n := len(leaks(before)); n != c.leaks || len(filesWith(t, dir, leaked)) == 0 {
				t.Fatalf("the fixture has the secret in %d records, want %d, some of them uncompressed", n, c.leaks)
			}

			t.Log("reading finds what Kafka's classes find, and writes nothing")
			sameLines(t, "the first scan", matchesOf(run(3, "scan", "--json"), dir), leaks(before))
			run(3, "scan")
			kafka.Same(t, "dump", dumped(t, dir, topicsOf(before)), uncommittedToo(before))
			kmend.Run(t, 0, "verify", "--data-dir", dir)
			untouched(t, dir, files)

			want := editedOnDisk(before, maskLeak)
			if c.guarded > 0 {
				t.Log("by default, keys that compaction may act on stay")
				half := editedOnDisk(before, func(r *kafka.Record) {
					key := r.Key
					if maskLeak(r); c.compacted(r.Topic) {
						r.Key = key
					}
				})
				first := run(4, "rewrite", "--json")
				problems := first.Lines("problem")
				if len(problems) != c.guarded || first.Summary().Left != c.guarded ||
					slices.ContainsFunc(problems, func(p kmend.Line) bool { return p.Reason != "key_guarded" }) {
					t.Errorf("want %d guarded keys and no other problem\n%v", c.guarded, first)
				}
				kafka.Same(t, "the segments, keys guarded", readBack(t, dir, before), plain(half))
				sameLines(t, "the second scan", matchesOf(run(3, "scan", "--json"), dir), leaks(half))
				run(0, "rewrite", "--allow-key-change")
			} else {
				run(0, "rewrite")
			}

			t.Log("only the secret's bytes differ")
			changedFiles(t, dir, files)
			kafka.Same(t, "the segments", readBack(t, dir, before), plain(want))
			if paths := filesWith(t, dir, leaked); len(paths) > 0 {
				t.Errorf("the secret is still in %v", paths)
			}
			if last := run(0, "scan", "--json"); last.Summary().Visited < len(uncommittedToo(before)) {
				t.Errorf("the scan passed over some of %d records\n%v", len(uncommittedToo(before)), last)
			}
			kmend.Run(t, 0, "verify", "--data-dir", dir)
			kafka.Same(t, "dump, afterwards", dumped(t, dir, topicsOf(before)), uncommittedToo(want))
		})
	}
}

func checkReceipt(t *testing.T, path string, code int) {
	t.Helper()
	content, err := os.ReadFile(path)
	suite.Must(t, err)
	var receipt struct{ Outcome string }
	suite.Must(t, json.Unmarshal(content, &receipt))
	if want := map[int]string{0: "clean", 3: "found", 4: "incomplete"}[code]; receipt.Outcome != want {
		t.Errorf("after exit code %d, the receipt says %q, want %q", code, receipt.Outcome, want)
	}
	for _, hint := range hints() {
		if bytes.Contains(content, []byte(hint)) {
			t.Errorf("the receipt shows %q", hint)
		}
	}
}

// dumpedBytes reads null, a string, or {"base64": …}.
type dumpedBytes []byte

func (b *dumpedBytes) UnmarshalJSON(text []byte) (err error) {
	switch text[0] {
	case '"':
		var s string
		err = json.Unmarshal(text, &s)
		*b = append([]byte{}, s...)
	case '{':
		var binary struct{ Base64 []byte }
		err = json.Unmarshal(text, &binary)
		*b = binary.Base64
	}
	return err
}

// dumped returns the records that kmend dump prints.
func dumped(t *testing.T, dir string, topics []string) (records []kafka.Record) {
	t.Helper()
	for text := range strings.Lines(kmend.Run(t, 0, append([]string{"dump", "--data-dir", dir}, topicFlags(topics)...)...).Stdout) {
		var line struct {
			Topic             string
			Partition         int32
			Offset, Timestamp int64
			Key, Value        dumpedBytes
			Headers           []struct{ Name, Value dumpedBytes }
		}
		suite.Must(t, json.Unmarshal([]byte(text), &line))
		r := kafka.Record{Topic: line.Topic, Partition: line.Partition, Offset: line.Offset, Timestamp: line.Timestamp, Key: line.Key, Value: line.Value}
		for _, h := range line.Headers {
			r.Headers = append(r.Headers, kafka.Header{Name: string(h.Name), Value: h.Value})
		}
		records = append(records, r)
	}
	return records
}
