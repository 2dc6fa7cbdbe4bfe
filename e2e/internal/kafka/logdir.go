package kafka

import (
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/kmend/kmend/e2e/internal/proc"
	"github.com/kmend/kmend/e2e/internal/suite"
)

// Stored is a record as it lies in a segment.
type Stored struct {
	Record
	Place
}

// Place is what surrounds a record on disk.
type Place struct {
	File          string `json:"file"`
	Position      int64  `json:"position"` // of the batch
	BatchSize     int    `json:"batch_size"`
	Magic         int    `json:"magic"`
	Codec         string `json:"codec"`
	ProducerID    int64  `json:"producer_id"`
	Transactional bool   `json:"transactional"`
	Control       bool   `json:"control"`
}

// Fixture returns a fresh copy of a log dir of e2e/fixtures, such as "kafka-4.4".
// If any entries are named, it holds only those.
func Fixture(t testing.TB, name string, entries ...string) string {
	t.Helper()
	dir := t.TempDir()
	unpack(t, name, dir, entries...)
	return dir
}

func unpack(t testing.TB, name, dir string, entries ...string) {
	t.Helper()
	archive := suite.Root(t, "e2e", "fixtures", name+".tar.gz")
	args := []string{"-xzf", archive, "-C", dir, "--strip-components=1", "--no-same-owner"}
	for _, entry := range entries {
		args = append(args, name+"/"+entry)
	}
	_, err := proc.Output(exec.Command("tar", args...))
	suite.Must(t, err)
}

// FixtureRecords returns what [Dump] gives for an untouched fixture. It needs no Java.
func FixtureRecords(t testing.TB, name string) []Stored {
	t.Helper()
	f, err := os.Open(suite.Root(t, "e2e", "fixtures", name+".records.jsonl.gz"))
	suite.Must(t, err)
	defer f.Close()
	text, err := gzip.NewReader(f)
	suite.Must(t, err)
	records, err := decodeStored(text)
	suite.Must(t, err)
	return records
}

// Dump reads every record of a log dir with Kafka's own classes. An invalid
// batch is an error.
func Dump(t testing.TB, logDir string) ([]Stored, error) {
	t.Helper()
	out, err := proc.Output(Java(t, "SegmentDump", logDir))
	if err != nil {
		return nil, err
	}
	return decodeStored(strings.NewReader(out))
}

var partitionFolder = regexp.MustCompile(`^(.+)-(\d+)(\.[0-9a-f]+-(delete|stray|future))?$`)

func decodeStored(r io.Reader) ([]Stored, error) {
	records, err := decodeLines[Stored](r)
	for i := range records {
		s := &records[i]
		m := partitionFolder.FindStringSubmatch(filepath.Dir(s.File))
		if m == nil {
			return nil, fmt.Errorf("%s is in no partition's folder", s.File)
		}
		partition, _ := strconv.Atoi(m[2])
		s.Topic, s.Partition = m[1], int32(partition)
	}
	return records, err
}

// File is the state of one entry of a log dir. A folder has only its mode and owner.
type File struct {
	Mode     fs.FileMode
	UID, GID uint32
	Size     int64
	Modified int64  // in nanoseconds
	Content  string // a hash
}

// Snapshot returns the state of everything in dir, by relative path.
func Snapshot(t testing.TB, dir string) map[string]File {
	t.Helper()
	files := map[string]File{}
	suite.Must(t, fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		stat := info.Sys().(*syscall.Stat_t)
		f := File{Mode: info.Mode(), UID: stat.Uid, GID: stat.Gid}
		if !entry.IsDir() {
			content, err := os.ReadFile(filepath.Join(dir, path))
			if err != nil {
				return err
			}
			f.Size, f.Modified, f.Content = info.Size(), info.ModTime().UnixNano(), fmt.Sprintf("%.8x", sha256.Sum256(content))
		}
		files[path] = f
		return nil
	}))
	return files
}
