package e2e

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/kmend/kmend/e2e/internal/suite"
	"github.com/kmend/kmend/internal/testlog"
	"github.com/kmend/kmend/sdk/wire"
)

func batchWith(offset int64, value []byte) []byte {
	return testlog.Batch(wire.Record{Offset: offset, Timestamp: epoch, Value: value})
}

// A packedValue holds the word "secret" beyond a limit of what is opened.
type packedValue struct {
	value []byte
	says  string
}

func packedBeyond() map[string]packedValue {
	text := bytes.Repeat([]byte("a secret, "), 20)
	nested, encoded := text, testlog.Gzip(text)
	for range 5 {
		nested = testlog.Gzip(nested)
	}
	for range 17 {
		encoded = base64.StdEncoding.AppendEncode(nil, encoded)
	}
	part := hex.AppendEncode([]byte(" "), testlog.Gzip(text))
	return map[string]packedValue{
		"bomb":         {testlog.Gzip(append(make([]byte, 64<<20), text...)), "beyond 64 MiB"},
		"ratio":        {testlog.Gzip(testlog.Gzip(append(make([]byte, 8<<20), text...))), "2048 times its size"},
		"compressions": {nested, "more than 4 times over"},
		"parts":        {bytes.Repeat(part, 10_001), "more than 10000 compressed parts"},
		"encodings":    {encoded, "more than 16 times over"},
	}
}

// leavesSegment makes a run that may write to a log dir, and checks that orders-0 stays as it was.
func leavesSegment(t *testing.T, dir, says string, args ...string) {
	t.Helper()
	before := sumOf(t, filepath.Join(dir, ordersSegment))
	beyond{append(args, "--data-dir", dir, "--topic", "orders", "--partition", "0", "--yes"), nil, 4, says}.run(t)
	if sumOf(t, filepath.Join(dir, ordersSegment)) != before {
		t.Error("the segment has changed")
	}
}

func sumOf(t *testing.T, path string) uint32 {
	file, err := os.Open(path)
	suite.Must(t, err)
	defer file.Close()
	sum := crc32.NewIEEE()
	_, err = io.Copy(sum, file)
	suite.Must(t, err)
	return sum.Sum32()
}

func TestLimitsOfARewrite(t *testing.T) {
	t.Parallel()
	for name, c := range packedBeyond() {
		t.Run(name, func(t *testing.T) {
			leavesSegment(t, logDirOf(t, batchWith(0, c.value)), c.says, "rewrite", "--regex", "secret")
		})
	}
}

func TestLimitsOfARepair(t *testing.T) {
	t.Parallel()
	first, last := batchWith(0, []byte("first")), batchWith(2, []byte("last"))
	// damaged returns a log dir whose second batch has bits flipped in one byte.
	damaged := func(size, at int, bits byte) string {
		middle := batchWith(1, bytes.Repeat([]byte("a"), size))
		middle[at] ^= bits
		return logDirOf(t, first, middle, last)
	}
	// The zeros between two batches take no room.
	holed := logDirOf(t, first)
	file, err := os.OpenFile(filepath.Join(holed, ordersSegment), os.O_WRONLY, 0)
	suite.Must(t, err)
	_, err = file.WriteAt(last, int64(len(first))+256<<20+1)
	suite.Must(t, err)
	suite.Must(t, file.Close())

	for name, c := range map[string]struct {
		dir, says string
		flags     []string
	}{
		"flipped bit":  {damaged(2<<20, 1000, 1), "lost", nil},
		"wrong length": {damaged(16<<20, 8, 0x70), "lost", nil},
		"new bytes":    {holed, "at most 256 MiB", []string{"--if-lost", "skip"}},
	} {
		t.Run(name, func(t *testing.T) { leavesSegment(t, c.dir, c.says, append([]string{"repair"}, c.flags...)...) })
	}
}
