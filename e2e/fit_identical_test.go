package e2e

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/kmend/kmend/e2e/internal/kafka"
	"github.com/kmend/kmend/e2e/internal/kmend"
	"github.com/kmend/kmend/e2e/internal/suite"
	"github.com/kmend/kmend/internal/codec"
	"github.com/kmend/kmend/internal/testlog"
	"github.com/kmend/kmend/sdk/wire"
)

// Only their offsets tell these records apart, so their producers came close to the
// best encoding. The payloads are from Python's gzip module and from libzstd 1.5.4 at level 3.
func TestBatchesOfIdenticalRecordsStayInPlace(t *testing.T) {
	suite.Need(t, "java", "javac")
	const greeting, secret = `{"msg":"hello world, again"}`, "hunter2-Xq81LmZp04vv"
	logDir, secretFile := t.TempDir(), filepath.Join(t.TempDir(), "secret")
	testlog.Write(t, secretFile, []byte(secret))
	testlog.Write(t, filepath.Join(logDir, "meta.properties"), []byte("version=1\nnode.id=1\n"))
	config := filepath.Join(t.TempDir(), "server.properties")
	testlog.Write(t, config, []byte("node.id=1\n"))
	write := func(typ codec.Type, file string, count int64) {
		payload, err := os.ReadFile(filepath.Join("..", "internal", "codec", "testdata", file))
		suite.Must(t, err)
		records := make([]wire.Record, count)
		records[count-1].Offset = count - 1
		testlog.Write(t, filepath.Join(logDir, typ.String()+"-0", "00000000000000000000.log"), testlog.Wrap(records, uint16(typ), payload))
	}
	write(codec.Gzip, "zlib9-1200-records.gz", 1200)
	write(codec.Zstd, "libzstd3-40000-records.zst", 40_000)

	kmend.Run(t, 0, "rewrite", "--data-dir", logDir, "--topic", "gzip", "--offset-min", "300", "--offset-max", "900", "--updater", "destroy-value")
	kmend.Run(t, 0, "rewrite", "--data-dir", logDir, "--topic", "zstd", "--secret-file", secretFile, "--broker-config", config)

	stored, err := kafka.Dump(t, logDir)
	suite.Must(t, err)
	if len(stored) != 41_200 {
		t.Fatalf("%d records", len(stored))
	}
	for _, s := range stored {
		want := []byte(greeting)
		if s.Topic == "zstd" {
			want = []byte(`{"pw":"` + string(fill([]byte(secret), '*')) + `","msg":"hello"}`)
		} else if 300 <= s.Offset && s.Offset <= 900 {
			want = fill(want, '*')
		}
		if s.Codec != s.Topic || !bytes.Equal(s.Value, want) {
			t.Fatalf("in %s: %v, want %s", s.Codec, s.Record, want)
		}
	}
}
