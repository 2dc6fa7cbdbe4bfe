package offline

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kmend/kmend/host"
	"github.com/kmend/kmend/internal/batch"
	"github.com/kmend/kmend/internal/segment"
	"github.com/kmend/kmend/internal/testlog"
	"github.com/kmend/kmend/sdk/wire"
)

// chainFunc is a chain in this process. It may edit the copy that it is given.
type chainFunc func(*host.Record) host.Action

func (chainFunc) Fingerprint() [32]byte { return [32]byte{} }

func (f chainFunc) Mend(_ context.Context, records []host.Record) (outcomes []host.Outcome, _ error) {
	for i, r := range records {
		mended := clone(r)
		if action := f(&mended); action != host.Changed || mended.Topic != r.Topic || !sameContent(mended, r) {
			outcomes = append(outcomes, host.Outcome{Index: i, Action: action, Record: mended})
		}
	}
	return outcomes, nil
}

func clone(r host.Record) host.Record {
	headers := r.Headers
	r.Key, r.Value, r.Headers = bytes.Clone(r.Key), bytes.Clone(r.Value), nil
	for _, h := range headers {
		r.Headers = append(r.Headers, host.Header{Name: bytes.Clone(h.Name), Value: bytes.Clone(h.Value)})
	}
	return r
}

func sameContent(a, b host.Record) bool {
	same := wire.Equal(a.Key, b.Key) && wire.Equal(a.Value, b.Value) && len(a.Headers) == len(b.Headers)
	for i := 0; same && i < len(a.Headers); i++ {
		same = bytes.Equal(a.Headers[i].Name, b.Headers[i].Name) && wire.Equal(a.Headers[i].Value, b.Headers[i].Value)
	}
	return same
}

func blank(b []byte) { copy(b, bytes.Repeat([]byte{'*'}, len(b))) }

var destroy chainFunc = func(r *host.Record) host.Action {
	blank(r.Key)
	blank(r.Value)
	return host.Changed
}

// place is where a record lies, relative to its log dir.
type place struct {
	file   string
	offset int64
}

// javaRecords returns the data records of a fixture as Kafka's own classes read them.
func javaRecords(t *testing.T, name string) map[place]host.Record {
	records := map[place]host.Record{}
	for lines := json.NewDecoder(testlog.Open(t, name+".records.jsonl.gz")); lines.More(); {
		var line struct {
			File              string
			Control           bool
			Offset, Timestamp int64
			Key, Value        []byte
			Headers           []struct {
				Name  string
				Value []byte
			}
		}
		testlog.Must(t, lines.Decode(&line))
		r := host.Record{Offset: line.Offset, Timestamp: line.Timestamp, Key: line.Key, Value: line.Value}
		for _, h := range line.Headers {
			r.Headers = append(r.Headers, host.Header{Name: []byte(h.Name), Value: h.Value})
		}
		if !line.Control {
			records[place{line.File, r.Offset}] = r
		}
	}
	return records
}

// readRecords returns the readable data records of a log dir.
func readRecords(t *testing.T, dir string) map[place]host.Record {
	records := map[place]host.Record{}
	paths, _ := filepath.Glob(filepath.Join(dir, "*", "*.log*"))
	reader := segment.NewReader(new(segment.Gate))
	for _, path := range paths {
		if strings.Contains(path, "__cluster_metadata") {
			continue
		}
		data, err := os.ReadFile(path)
		testlog.Must(t, err)
		testlog.Must(t, reader.Walk(t.Context(), bytes.NewReader(data), int64(len(data)), segment.Visitor{
			Want:  func(h batch.Header) bool { return !h.Control },
			Fault: func(segment.Fault) {}, // its records will be missed
			Chunk: func(c *segment.Chunk) error {
				for _, r := range c.Records {
					records[place{path[len(dir)+1:], r.Offset}] = clone(r)
				}
				return nil
			},
		}))
	}
	return records
}

// snapshot describes everything below a folder, with or without the files' content.
func snapshot(t *testing.T, root string, content bool) string {
	t.Helper()
	var out strings.Builder
	testlog.Must(t, filepath.Walk(root, func(path string, info fs.FileInfo, err error) error {
		if err != nil || info.Name() == ".lock" {
			return err
		}
		fmt.Fprintln(&out, path[len(root):], info.Mode())
		if info.IsDir() {
			return nil
		}
		fmt.Fprintln(&out, " ", info.Size(), info.ModTime().UnixNano())
		if content {
			data, err := os.ReadFile(path)
			fmt.Fprintf(&out, "  %x\n", sha256.Sum256(data))
			return err
		}
		return nil
	}))
	return out.String()
}

// memoryDir is a temporary folder for thousands of tiny files, in memory where that can be had.
func memoryDir(t *testing.T) string {
	dir, err := os.MkdirTemp("/dev/shm", "kmend-test-")
	if err != nil {
		return t.TempDir()
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

func yes(Plan) (bool, error) { return true, nil }

const firstSegment = "00000000000000000000.log"

// smallDir returns a log dir without metadata whose partition t-0 holds these batches.
func smallDir(t testing.TB, batches ...[]byte) string {
	dir := t.TempDir()
	testlog.Write(t, filepath.Join(dir, "meta.properties"), nil)
	testlog.Write(t, filepath.Join(dir, "t-0", firstSegment), bytes.Join(batches, nil))
	return dir
}

// mustRewrite runs a rewrite that must end without an error.
func mustRewrite(t *testing.T, o RewriteOptions) (s Summary, problems []Problem) {
	t.Helper()
	o.Confirm, o.OnProblem = yes, func(p Problem) { problems = append(problems, p) }
	s, err := Rewrite(t.Context(), o)
	testlog.Must(t, err)
	return s, problems
}
