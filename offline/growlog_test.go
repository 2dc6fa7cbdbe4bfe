package offline

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/snappy"

	"github.com/kmend/kmend/host"
	"github.com/kmend/kmend/internal/testlog"
)

const firstIndex = "00000000000000000000.index"

var logTime = time.Unix(1_700_000_000, 0)

// scrambled adds noise to each byte, that many times. It undoes all compression.
func scrambled(b []byte, times byte) []byte {
	noise, out := rand.NewPCG(1, 2), bytes.Clone(b)
	for i := range out {
		out[i] += times * (byte(noise.Uint64()) | 1)
	}
	return out
}

// scrambling is a rewrite whose plugin must not be applied twice.
func scrambling(root string, ifNoFit NoFit) RewriteOptions {
	o := RewriteOptions{Confirm: yes, IfNoFit: ifNoFit, KeepCodec: true, Chain: chainFunc(func(r *host.Record) host.Action {
		r.Key, r.Value = scrambled(r.Key, 1), scrambled(r.Value, 1)
		return host.Changed
	})}
	o.DataDirs = []string{root}
	return o
}

var plainValue = bytes.Repeat([]byte("secret"), 20)

// loose returns a batch that always fits, and tight one that scrambling outgrows.
func loose(offset int64) []byte { return testlog.Batch(host.Record{Offset: offset, Value: plainValue}) }
func tight(offset int64) []byte { return snappyBatch(host.Record{Offset: offset, Value: plainValue}) }

func snappyBatch(records ...host.Record) []byte {
	return testlog.Wrap(records, 2, snappy.Encode(nil, testlog.Payload(records)))
}

func writeOld(t *testing.T, path string, data []byte) {
	testlog.Write(t, path, data)
	testlog.Must(t, os.Chmod(path, 0o640))
	testlog.Must(t, os.Chtimes(path, logTime, logTime))
}

func lastOffset(raw []byte) int64 {
	return int64(binary.BigEndian.Uint64(raw)) + int64(binary.BigEndian.Uint32(raw[23:]))
}

// indexOf has an entry for each batch but the first.
func indexOf(base int64, segment []byte) (index []byte) {
	for at := 0; at+61 <= len(segment) && segment[at+16] == 2; at += 12 + int(binary.BigEndian.Uint32(segment[at+8:])) {
		if at > 0 {
			index = binary.BigEndian.AppendUint64(index, uint64(lastOffset(segment[at:])-base)<<32|uint64(at))
		}
	}
	return index
}

// writeLog adds a segment and its index to a log dir.
func writeLog(t *testing.T, dir, folder string, base int64, batches ...[]byte) {
	writeOld(t, filepath.Join(dir, "meta.properties"), nil)
	name, segment := filepath.Join(dir, folder, fmt.Sprintf("%020d", base)), bytes.Join(batches, nil)
	writeOld(t, name+".log", segment)
	writeOld(t, name+".index", indexOf(base, segment))
}

// checkLog counts the batches in a dir that writeLog made, and checks their CRCs,
// the indexes, modes and mtimes. It uses none of the code under test.
func checkLog(dir string) (batches int, _ error) {
	paths, _ := filepath.Glob(filepath.Join(dir, "*", "*.log*"))
	for _, path := range paths {
		var content [2][]byte
		for i, path := range []string{path, strings.Replace(path, ".log", ".index", 1)} {
			info, err := os.Stat(path)
			if err != nil || info.Mode() != 0o640 || !info.ModTime().Equal(logTime) {
				return 0, fmt.Errorf("%s has lost its mode or mtime: %w", path, err)
			}
			content[i], _ = os.ReadFile(path)
		}
		for rest := content[0]; len(bytes.TrimLeft(rest, "\x00")) > 0; batches++ {
			end := 12 + int(binary.BigEndian.Uint32(append(rest[:len(rest):len(rest)], make([]byte, 12)...)[8:]))
			if end < 61 || end > len(rest) || binary.BigEndian.Uint32(rest[17:]) != crc32.Checksum(rest[21:end], crc32.MakeTable(crc32.Castagnoli)) {
				return 0, fmt.Errorf("%s is damaged", path)
			}
			rest = rest[end:]
		}
		if base, _ := strconv.ParseInt(filepath.Base(path)[:20], 10, 64); !bytes.Equal(content[1], indexOf(base, content[0])) {
			return 0, fmt.Errorf("the index of %s is wrong", path)
		}
	}
	return batches, nil
}

// mustBeScrambledOnce checks a whole dir of loose and tight batches.
func mustBeScrambledOnce(t *testing.T, dir string, batches int) {
	t.Helper()
	records := readRecords(t, dir)
	if n, err := checkLog(dir); err != nil || n != batches || len(records) != batches {
		t.Fatalf("%d batches and %d records: %v", n, len(records), err)
	}
	for at, r := range records {
		if !bytes.Equal(r.Value, scrambled(plainValue, 1)) {
			t.Fatalf("%v was not mended exactly once", at)
		}
	}
	if left := progressFiles(dir); len(left) > 0 {
		t.Errorf("%v is left", left)
	}
}
