package e2e

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kmend/kmend/e2e/internal/kmend"
	"github.com/kmend/kmend/internal/testlog"
	"github.com/kmend/kmend/sdk/wire"
)

const packedSecret = "tk_prod_7hQ28KvMxbRGcnwfU5ysj3pa"

var packedMask = strings.Repeat("*", len(packedSecret))

func packedDocument(uid int, token string) []byte {
	return fmt.Appendf(nil, `{"uid":%d,"token":%q,"mail":"anna.schmidt@example.test"}`, uid, token)
}

func gunzipped(t *testing.T, stored []byte) string {
	t.Helper()
	reader, err := gzip.NewReader(bytes.NewReader(stored))
	testlog.Must(t, err)
	plain, err := io.ReadAll(reader)
	testlog.Must(t, err)
	return string(plain)
}

// packedLog is a log dir with one batch, and a file that lists packedSecret.
type packedLog struct{ dir, segment, secrets string }

func newPackedLog(t *testing.T, records ...wire.Record) packedLog {
	for i := range records {
		records[i].Offset = int64(i)
	}
	l := packedLog{dir: t.TempDir(), secrets: filepath.Join(t.TempDir(), "leak.txt")}
	l.segment = filepath.Join(l.dir, "t-0", "00000000000000000000.log")
	testlog.Write(t, filepath.Join(l.dir, "meta.properties"), nil)
	testlog.Write(t, l.segment, testlog.Batch(records...))
	testlog.Write(t, l.secrets, []byte(packedSecret+"\n"))
	return l
}

func (l packedLog) run(t *testing.T, code int, command string, args ...string) kmend.Result {
	t.Helper()
	args = append([]string{command, "--data-dir", l.dir, "--topic", "t"}, args...)
	if command == "rewrite" {
		args = append(args, "--yes", "--allow-key-change")
	}
	return kmend.Run(t, code, args...)
}

func (l packedLog) records(t *testing.T) []kmsg.Record {
	raw, err := os.ReadFile(l.segment)
	testlog.Must(t, err)
	var batch kmsg.RecordBatch
	testlog.Must(t, batch.ReadFrom(raw))
	records := make([]kmsg.Record, batch.NumRecords)
	rest := batch.Records
	for i := range records {
		testlog.Must(t, records[i].ReadFrom(rest))
		rest = rest[len(records[i].AppendTo(nil)):]
	}
	return records
}

func printsAll(t *testing.T, r kmend.Result, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if !strings.Contains(r.Stdout+r.Stderr, text) {
			t.Errorf("the output lacks %q\n%v", text, r)
		}
	}
}

func TestASecretInCompressedValues(t *testing.T) {
	zstdWriter, _ := zstd.NewWriter(nil)
	zstdReader, _ := zstd.NewReader(nil)
	defer zstdReader.Close()
	leaked := packedDocument(7, packedSecret)
	want := string(packedDocument(7, packedMask))
	for name, args := range map[string]func(packedLog) []string{
		"secret": func(l packedLog) []string { return []string{"--secret-file", l.secrets} },
		"regex":  func(packedLog) []string { return []string{"--regex", `tk_prod_\w+`} },
		"file":   func(l packedLog) []string { return []string{"--updater", "redact", "--set", "file=" + l.secrets} },
	} {
		t.Run(name, func(t *testing.T) {
			l := newPackedLog(t,
				wire.Record{Value: testlog.Gzip(leaked)},
				wire.Record{Value: zstdWriter.EncodeAll(leaked, nil)}, // the secret stands in it as a literal
				wire.Record{Value: fmt.Appendf(nil, `{"blob":%q}`, base64.StdEncoding.EncodeToString(testlog.Gzip(leaked)))},
				wire.Record{Key: testlog.Gzip(leaked), Headers: []wire.Header{{Name: []byte("h"), Value: testlog.Gzip(leaked)}}},
				wire.Record{Value: testlog.Gzip(packedDocument(8, "none"))},
			)
			printsAll(t, l.run(t, 3, "scan", "--secret-file", l.secrets), "value token (inside gzip)", "(inside zstd)", "(inside base64, gzip)", "header h (inside gzip)")
			l.run(t, 0, "rewrite", args(l)...)
			printsAll(t, l.run(t, 0, "scan", "--secret-file", l.secrets, "--json"), "packed in a form that kmend does not know")

			records := l.records(t)
			fromZstd, err := zstdReader.DecodeAll(records[1].Value, nil)
			testlog.Must(t, err)
			blob, err := base64.StdEncoding.DecodeString(strings.Split(string(records[2].Value), `"`)[3])
			testlog.Must(t, err)
			for i, got := range []string{
				gunzipped(t, records[0].Value), string(fromZstd), gunzipped(t, blob), gunzipped(t, records[3].Key), gunzipped(t, records[3].Headers[0].Value),
			} {
				if got != want {
					t.Errorf("part %d is %s", i, got)
				}
			}
		})
	}
}

func TestFieldsOfACompressedValue(t *testing.T) {
	l := newPackedLog(t, wire.Record{Value: testlog.Gzip(packedDocument(7, "a"))}, wire.Record{Value: testlog.Gzip(packedDocument(8, "a"))})
	l.run(t, 0, "rewrite", "--where", "uid=7", "--updater", "erase", "--set", "fields=mail")
	records := l.records(t)
	if got := gunzipped(t, records[0].Value); strings.Contains(got, "schmidt") || !strings.HasPrefix(got, `{"uid":7,"token":"a"`) {
		t.Errorf("the selected record is %s", got)
	}
	if got := gunzipped(t, records[1].Value); got != string(packedDocument(8, "a")) {
		t.Errorf("the other record is %s", got)
	}
}

func TestCompressedValuesThatAreLeft(t *testing.T) {
	stored := testlog.Gzip(packedDocument(7, packedSecret))
	l := newPackedLog(t, wire.Record{Value: stored[:len(stored)-9]})
	printsAll(t, l.run(t, 4, "scan", "--secret-file", l.secrets), "packed_unopened")
	printsAll(t, l.run(t, 4, "scan", "--where", "uid=7"), "packed_unopened")
	printsAll(t, l.run(t, 4, "rewrite", "--updater", "redact", "--set", "file="+l.secrets), "packed_unopened")
	l.run(t, 0, "rewrite", "--updater", "destroy-value")
	if got := l.records(t)[0].Value; len(bytes.Trim(got, "*")) > 0 {
		t.Errorf("destroy-value left %q", got)
	}

	// A mask breaks the repetition that made this one small.
	zstdWriter, _ := zstd.NewWriter(nil, zstd.WithEncoderCRC(false))
	repeated := zstdWriter.EncodeAll([]byte(strings.Repeat("abcdefgh", 500)+"!"), nil)
	l = newPackedLog(t, wire.Record{Value: repeated})
	printsAll(t, l.run(t, 4, "rewrite", "--regex", `^abcd|cdefgh!`), "packed_no_fit")
	if !bytes.Equal(l.records(t)[0].Value, repeated) {
		t.Error("a value that does not fit was changed")
	}

	l = newPackedLog(t, wire.Record{Value: fmt.Appendf(nil, `{"blob":%q}`, base64.StdEncoding.EncodeToString(stored))})
	printsAll(t, l.run(t, 4, "rewrite", "--updater", "redact", "--set", "file="+l.secrets, "--set", "fields=blob"), "leave out fields")
}

// Release 1's redact declares nothing, and by itself masks the literal in the compressed bytes.
func TestRelease1RedactMasksInsideCompressedValues(t *testing.T) {
	run := runnerOf(kmend.Install(t), release1Binaries(t))
	zstdWriter, _ := zstd.NewWriter(nil)
	zstdReader, _ := zstd.NewReader(nil)
	defer zstdReader.Close()
	l := newPackedLog(t, wire.Record{Value: zstdWriter.EncodeAll(packedDocument(7, packedSecret), nil)})
	run(t, 0, "rewrite", "--data-dir", l.dir, "--topic", "t", "--updater", "redact", "--set", "file="+l.secrets)
	if got, err := zstdReader.DecodeAll(l.records(t)[0].Value, nil); err != nil || !bytes.Equal(got, packedDocument(7, packedMask)) {
		t.Errorf("the value is %s, %v", got, err)
	}
}

func TestCompressedValuesOverTheProtocolAndInAStream(t *testing.T) {
	t.Parallel()
	p := newPipe(t, 1)
	var stored bytes.Buffer
	writer := gzip.NewWriter(&stored)
	_, err := writer.Write(packedDocument(1, packedSecret))
	testlog.Must(t, errors.Join(err, writer.Close()))
	records := orders(p.from, 0, 0, 4)
	records[1].Value = stored.Bytes()
	records[2].Value = []byte(base64.StdEncoding.EncodeToString(stored.Bytes()))
	p.broker.Produce(t, records)
	secrets := writeFile(t, "leak.txt", packedSecret+"\n")
	scan := func(code int, topic string) kmend.Result {
		return kmend.Run(t, code, "scan", "--json", "--bootstrap-server", p.broker.Addr, "--topic", topic, "--secret-file", secrets)
	}
	if matches := scan(3, p.from).Lines("match"); len(matches) != 2 {
		t.Errorf("got %+v", matches)
	}

	kmend.Run(t, 0, p.stream("--secret-file", secrets, "--until-end")...)
	got := p.broker.Consume(t, p.to)
	decoded, err := base64.StdEncoding.DecodeString(string(got[2].Value))
	testlog.Must(t, err)
	if want := string(packedDocument(1, packedMask)); gunzipped(t, got[1].Value) != want || gunzipped(t, decoded) != want {
		t.Errorf("got %q and %q", gunzipped(t, got[1].Value), gunzipped(t, decoded))
	}
	scan(0, p.to)
}
