package e2e

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kmend/kmend/e2e/internal/kmend"
	"github.com/kmend/kmend/e2e/internal/proc"
	"github.com/kmend/kmend/e2e/internal/suite"
)

// The caps catch a blow-up or a hang, and no slow machine.
const (
	memoryCap = 3 << 30
	timeCap   = 2 * time.Minute
)

type endless byte

func (e endless) Read(b []byte) (int, error) {
	for i := range b {
		b[i] = byte(e)
	}
	return len(b), nil
}

// sparse makes a file of zeros that takes no room.
func sparse(t *testing.T, path string, size int64) string {
	suite.Must(t, os.WriteFile(path, nil, 0o600))
	suite.Must(t, os.Truncate(path, size))
	return path
}

// logDirWith returns a copy of the demo's log dir, in which orders-0 has one batch of zstd.
func logDirWith(t *testing.T, count int32, records io.Reader) string {
	return logDirOf(t, zstdBatch(t, 0, count, records))
}

func logDirOf(t *testing.T, batches ...[]byte) string {
	dir := t.TempDir()
	suite.Must(t, os.CopyFS(dir, os.DirFS(suite.Root(t, "examples", "demo", "logdir"))))
	suite.Must(t, os.WriteFile(filepath.Join(dir, ordersSegment), slices.Concat(batches...), 0o600))
	return dir
}

func zstdBatch(t *testing.T, first int64, count int32, records io.Reader) []byte {
	var packed bytes.Buffer
	w, err := zstd.NewWriter(&packed, zstd.WithEncoderLevel(zstd.SpeedFastest))
	suite.Must(t, err)
	_, err = io.Copy(w, records)
	suite.Must(t, err)
	suite.Must(t, w.Close())
	raw := (&kmsg.RecordBatch{FirstOffset: first, Magic: 2, Attributes: 4, LastOffsetDelta: count - 1, ProducerID: -1, NumRecords: count, Records: packed.Bytes()}).AppendTo(nil)
	binary.BigEndian.PutUint32(raw[8:], uint32(len(raw)-12))
	binary.BigEndian.PutUint32(raw[17:], crc32.Checksum(raw[21:], crc32.MakeTable(crc32.Castagnoli)))
	return raw
}

// tooMany is one more than the records, or the headers, that a batch may have.
const tooMany = 1<<20 + 1

func batchOfTooManyRecords(t *testing.T, first int64) []byte {
	var records []byte
	for i := range int64(tooMany) {
		body := append(binary.AppendVarint([]byte{0, 0}, i), 1, 1, 0)
		records = append(binary.AppendVarint(records, int64(len(body))), body...)
	}
	return zstdBatch(t, first, tooMany, bytes.NewReader(records))
}

func batchOfTooManyHeaders(t *testing.T, first int64) []byte {
	record := append(binary.AppendVarint([]byte{0, 0, 0, 1, 1}, tooMany), bytes.Repeat([]byte{0, 1}, tooMany)...)
	return zstdBatch(t, first, 1, bytes.NewReader(append(binary.AppendVarint(nil, int64(len(record))), record...)))
}

const ordersSegment = "orders-0/00000000000000000000.log"

func framedLine(id int, payload string) string {
	return fmt.Sprintf(`{"value":{"base64":"%s"}}`+"\n", base64.StdEncoding.EncodeToString(append(binary.BigEndian.AppendUint32([]byte{0}, uint32(id)), payload...)))
}

// numbered repeats a format that takes the number of its turn, from 1.
func numbered(format string, count int) string {
	var b strings.Builder
	for i := range count {
		fmt.Fprintf(&b, format, i+1)
	}
	return b.String()
}

// A beyond is a run that passes a limit of docs/reference/limits.md.
type beyond struct {
	args  []string
	input io.Reader
	code  int
	says  string
}

func beyondFiles(t *testing.T) map[string]beyond {
	dir := logDirWith(t, 1, strings.NewReader("\x0c\x00\x00\x00\x01\x01\x00"))
	scan := func(says string, args ...string) beyond {
		return beyond{append([]string{"scan", "--data-dir", dir}, args...), nil, 2, says}
	}
	try := func(says string, args ...string) beyond {
		return beyond{append([]string{"plugin", "try"}, args...), nil, 2, says}
	}
	// These end before they connect.
	stream := func(says string, args ...string) beyond {
		return beyond{append([]string{"stream", "--bootstrap-server", "127.0.0.1:1", "--from", "a", "--updater", "strip-null"}, args...), nil, 2, says}
	}
	list := func(text string) string { return writeFile(t, "list", text) }
	schemas := t.TempDir()
	sparse(t, filepath.Join(schemas, "1.avsc"), 256<<20+1)
	return map[string]beyond{
		"configuration":   try("limit of 4 MiB", "--config", "/dev/zero"),
		"provider":        try("limit of 4 MiB", "--property", "transforms=${file:/dev/zero:a}"),
		"store":           stream("limit of 16 MiB", "--command-config", list("security.protocol=SSL\nssl.truststore.location=/dev/zero")),
		"list's size":     scan("over 64 MiB", "--secret-file", "/dev/zero"),
		"list of redact":  try("limit of 64 MiB", "--updater", "redact", "--set", "file=/dev/zero"),
		"list's lines":    scan("over 1000000 items", "--where-in", "id="+list(numbered("%d\n", 1_000_001))),
		"table's header":  scan("first MiB", "--key-file", list(strings.Repeat("a,b\n", 1<<18)+"id,b\n1,2\n"), "--column", "id"),
		"table's row":     {[]string{"scan", "--data-dir", dir, "--column", "id", "--key-file", "-"}, io.MultiReader(strings.NewReader("id\n"), endless(',')), 2, "limit of 8 MiB"},
		"table's column":  scan("over 64 MiB", "--column", "id", "--key-file", list("id\n"+strings.Repeat(strings.Repeat("a", 1<<20)+"\n", 65))),
		"id":              scan("over 1024 bytes", "--id-file", list(strings.Repeat("a", 1025))),
		"pseudonyms' key": try("limit of 1 MiB", "--updater", "pseudonymize", "--set", "keys=true", "--set", "key.file=/dev/zero"),
		"diff":            {[]string{"rewrite", "--data-dir", dir, "--regex", "secret", "--dry-run", "--diff", "--diff-limit", "10001"}, nil, 2, "1 to 10000"},
		"short secret":    scan("under 4 bytes", "--secret-file", list("abc")),
		"long secret":     scan("over 16384 bytes", "--secret-file", list(strings.Repeat("a", 16<<10+1))),
		"regex's count":   scan("repeat count", "--regex", "a{1001}"),
		"regex's depth":   scan("nests too deeply", "--regex", strings.Repeat("(a", 1001)+strings.Repeat(")", 1001)),
		"receipt":         {[]string{"receipts", sparse(t, filepath.Join(t.TempDir(), "r"), 512<<20+1)}, nil, 2, "limit of 512 MiB"},
		"schema folder":   try("limit of 256 MiB", "--updater", "erase", "--schema-dir", schemas),
		"steps":           try("the limit is 256", "--property", "transforms="+numbered("s%d,", 257)),
		"processes":       try("from 1 to 256", "--updater", "erase", "--property", "tasks.max=257"),
		"workers":         scan("from 1 to 256", "--key", "k", "--workers", "257"),
		"name":            stream("at most 200 bytes", "--name", strings.Repeat("n", 201)),
		"samples": {
			[]string{"plugin", "check", filepath.Join(kmend.Install(t), "kmend-plugin-redact"), "--records", list(strings.Repeat(`{"value":null}`+"\n", 10_001))}, nil, 2, "more than 10000 records",
		},
		"line": {[]string{"plugin", "try", "--updater", "erase"}, endless('a'), 2, "384 MiB"},
	}
}

func beyondLogs(t *testing.T) map[string]beyond {
	scan := func(dir string, code int, says string) beyond {
		return beyond{[]string{"scan", "--data-dir", dir, "--regex", "secret"}, nil, code, says}
	}
	withSparse := func(name string, size int64) string {
		dir := logDirWith(t, 1, strings.NewReader(""))
		sparse(t, filepath.Join(dir, name), size)
		return dir
	}
	stored := logDirWith(t, 1, strings.NewReader(""))
	raw, err := os.ReadFile(filepath.Join(stored, ordersSegment))
	suite.Must(t, err)
	binary.BigEndian.PutUint32(raw[8:], 128<<20+1)
	suite.Must(t, os.WriteFile(filepath.Join(stored, ordersSegment), raw, 0o600))
	suite.Must(t, os.Truncate(filepath.Join(stored, ordersSegment), 12+128<<20+1))

	return map[string]beyond{
		"meta.properties": scan(withSparse("meta.properties", 64<<20+1), 1, "limit of 64 MiB"),
		"checkpoint":      scan(withSparse("log-start-offset-checkpoint", 64<<20+1), 1, "limit of 64 MiB"),
		"stored batch":    scan(stored, 4, "limit of 128 MiB"),
		"packed batch":    scan(logDirWith(t, 1, io.LimitReader(endless(0), 128<<20+1)), 4, "limit of 128 MiB"),
		"records":         scan(logDirOf(t, batchOfTooManyRecords(t, 0)), 4, "more than 1048576 records"),
		"headers":         scan(logDirOf(t, batchOfTooManyHeaders(t, 0)), 4, "or headers"),
	}
}

func beyondSchemas(t *testing.T) map[string]beyond {
	erase := func(code int, says, input string, args ...string) beyond {
		return beyond{append([]string{"plugin", "try", "--updater", "erase"}, args...), strings.NewReader(input), code, says}
	}
	read := func(says, name, schema, payload string) beyond {
		return erase(4, says, framedLine(1, payload), "--schema-dir", filepath.Dir(writeFile(t, name, schema)))
	}
	var ids strings.Builder
	for id := range 20_001 {
		ids.WriteString(framedLine(id+2, ""))
	}
	long := strings.Repeat("a", 1<<20)
	fanOut := `{"$ref":"#/d1","title":"io.debezium.data.Json"`
	for i := 1; i < 40; i++ {
		fanOut += fmt.Sprintf(`,"d%d":{"oneOf":[{"$ref":"#/d%d"},{"$ref":"#/d%[2]d"}]}`, i, i+1)
	}
	return map[string]beyond{
		"JSON's depth":      erase(4, "limit of 10000 levels", `{"value":"`+strings.Repeat("[", 1<<20)+`"}`),
		"Avro's depth":      read("limit of 10000 levels", "1.avsc", `{"type":"record","name":"R","fields":[{"name":"r","type":"R"}]}`, "a"),
		"Protobuf's depth":  read("limit of 10000 levels", "1.proto", `message M { optional M m = 1; }`, "\x00"+nestedMessages(10_001)),
		"values":            read("limit of 2097152 values", "1.avsc", `{"type":"array","items":"null"}`, string(binary.AppendVarint(nil, 1<<60))),
		"schema's size":     read("limit of 16 MiB", "1.avsc", strings.Repeat(" ", 16<<20+1), "a"),
		"Avro schema":       read("limit of 1000 levels", "1.avsc", strings.Repeat(`{"type":"array","items":`, 1001)+`"int"`+strings.Repeat("}", 1001), "a"),
		"Protobuf schema":   read("limit of 1000 levels", "1.proto", "option a = {"+strings.Repeat("b<", 1<<18), "\x00"),
		"JSON Schema":       read("limit of 1000 levels", "1.json", strings.Repeat(`{"items":`, 1001)+`{"title":"io.debezium.data.Json"}`+strings.Repeat("}", 1001), "{}"),
		"Avro's names":      read("limit of 256 MiB", "1.avsc", `{"type":"record","name":"`+long+`.R","fields":[`+numbered(`{"type":"T%d"},`, 10_000)+`{"type":"int"}]}`, "a"),
		"Protobuf's names":  read("limit of 256 MiB", "1.proto", "message "+long+" {"+numbered("message M%d {}", 10_000)+"}", "\x00"),
		"JSON Schema paths": read("limit of 256 MiB", "1.json", fanOut+"}", "{}"),
		"nested messages":   read("less than 32", "1.proto", strings.Repeat("message M {", 32)+strings.Repeat("}", 32), "\x00"),
		"schemas":           erase(1, "more than 20000 schemas", ids.String(), "--schema-dir", filepath.Dir(writeFile(t, "1.avsc", `"int"`))),
	}
}

// nestedMessages returns a Protobuf message whose field 1 holds another, and so on.
func nestedMessages(levels int) string {
	var reversed []byte
	for range levels {
		head := binary.AppendUvarint([]byte{0x0a}, uint64(len(reversed)))
		slices.Reverse(head)
		reversed = append(reversed, head...)
	}
	slices.Reverse(reversed)
	return string(reversed)
}

// run makes the run under the caps, with more variables in its environment.
func (c beyond) run(t *testing.T, env ...string) {
	t.Helper()
	bin := filepath.Join(kmend.Install(t), "kmend")
	ctx, cancel := context.WithTimeout(t.Context(), timeCap)
	defer cancel()
	// Plugins inherit the cap. Only Linux enforces it.
	capped := fmt.Sprintf(`ulimit -d %d; exec "$0" "$@"`, memoryCap>>10)
	cmd := exec.CommandContext(ctx, "sh", append([]string{"-c", capped, bin}, c.args...)...)
	cmd.Stdin, cmd.WaitDelay = c.input, time.Second
	cmd.Env = slices.Concat(os.Environ(), []string{"KMEND_PLUGIN_PATH=", "TMPDIR=" + suite.Dir("")}, env)
	out, err := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != c.code || !bytes.Contains(out, []byte(c.says)) {
		t.Errorf("want exit code %d and %q; got %v\n%.2000s", c.code, c.says, err, proc.Tail(string(out), 5))
	}
}

func TestLimits(t *testing.T) {
	t.Parallel()
	for _, group := range []map[string]beyond{beyondFiles(t), beyondLogs(t), beyondSchemas(t), beyondPlugins(t), beyondEdit(t), beyondAnswers(t)} {
		for name, c := range group {
			t.Run(name, func(t *testing.T) { c.run(t) })
		}
	}
}
