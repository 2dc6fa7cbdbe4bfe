package packed

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"

	"github.com/kmend/kmend/sdk/match"
)

const secret = "tk_prod_7hQ28KvMxbRGcnwfU5ysj3pa"

// A form is a way to store content, with a reader that is not this package's.
type form struct {
	name   string
	pack   func([]byte) []byte
	unpack func([]byte) ([]byte, error)
}

func written[W io.WriteCloser](newWriter func(io.Writer) W) func([]byte) []byte {
	return func(plain []byte) []byte {
		var out bytes.Buffer
		w := newWriter(&out)
		_, _ = w.Write(plain)
		_ = w.Close()
		return out.Bytes()
	}
}

func read[R io.Reader](newReader func(io.Reader) (R, error)) func([]byte) ([]byte, error) {
	return func(stored []byte) ([]byte, error) {
		r, err := newReader(bytes.NewReader(stored))
		if err != nil {
			return nil, err
		}
		return io.ReadAll(r)
	}
}

var (
	matcher, _    = match.New([]string{secret}, nil)
	zstdWriter, _ = zstd.NewWriter(nil)
	zstdReader, _ = zstd.NewReader(nil)

	gzipForm = form{"gzip", written(gzip.NewWriter), read(gzip.NewReader)}
	zlibForm = form{"zlib", written(zlib.NewWriter), read(zlib.NewReader)}
	zstdForm = form{"zstd", func(b []byte) []byte { return zstdWriter.EncodeAll(b, nil) }, func(b []byte) ([]byte, error) { return zstdReader.DecodeAll(b, nil) }}
	rawForm  = form{"raw snappy", func(b []byte) []byte { return snappy.Encode(nil, b) }, func(b []byte) ([]byte, error) { return snappy.DecodeStrict(nil, b) }}

	codecForms = []form{
		gzipForm, zlibForm, zstdForm, rawForm,
		{"lz4", written(lz4.NewWriter), read(func(r io.Reader) (io.Reader, error) { return lz4.NewReader(r), nil })},
		{"snappy stream", written(snappy.NewBufferedWriter), read(func(r io.Reader) (io.Reader, error) { return snappy.NewReader(r), nil })},
		{"xerial", func(b []byte) []byte {
			block := snappy.Encode(nil, b)
			return append(binary.BigEndian.AppendUint32([]byte(xerialMagic+"\x00\x00\x00\x01\x00\x00\x00\x01"), uint32(len(block))), block...)
		}, func(b []byte) ([]byte, error) { return snappy.DecodeStrict(nil, b[xerialHeaderSize+4:]) }},
	}
)

func inJSON(name string, escape *strings.Replacer) form {
	return form{name, func(b []byte) []byte {
		return []byte(`{"id":7,"blob":"` + escape.Replace(base64.StdEncoding.EncodeToString(b)) + `","n":1}`)
	}, func(b []byte) ([]byte, error) {
		var document struct{ Blob []byte }
		err := json.Unmarshal(b, &document)
		return document.Blob, err
	}}
}

var wrappings = []form{
	{"whole", bytes.Clone, func(b []byte) ([]byte, error) { return b, nil }},
	{"base64", func(b []byte) []byte { return base64.StdEncoding.AppendEncode(nil, b) },
		func(b []byte) ([]byte, error) { return base64.StdEncoding.AppendDecode(nil, b) }},
	{"base64 in lines", func(b []byte) []byte {
		return bytes.Join(slices.Collect(slices.Chunk(base64.StdEncoding.AppendEncode(nil, b), 76)), []byte("\r\n"))
	}, func(b []byte) ([]byte, error) { return base64.StdEncoding.AppendDecode(nil, b) }},
	inJSON("JSON", strings.NewReplacer()),
	inJSON("JSON of PHP", strings.NewReplacer("/", `\/`)),
	inJSON("JSON of Gson and .NET", strings.NewReplacer("=", `\u003d`, "+", `\u002B`)),
	{"query", func(b []byte) []byte { return []byte("a=1&q=" + url.QueryEscape(base64.StdEncoding.EncodeToString(b))) },
		func(b []byte) ([]byte, error) {
			values, _ := url.ParseQuery(string(b))
			return base64.StdEncoding.DecodeString(values.Get("q"))
		}},
	{"bytes field", func(b []byte) []byte { return slices.Concat([]byte("\x00\x00\x00\x00\x07\x0e"), b, []byte("\x04ok")) },
		func(b []byte) ([]byte, error) { return b[6 : len(b)-3], nil }},
	gzipForm,
}

func document(random *rand.Rand) []byte {
	var note []byte
	for range random.IntN(60) {
		note = fmt.Appendf(note, "%s %d ", []string{"alpha", "bravo", "charlie"}[random.IntN(3)], random.IntN(1000))
	}
	return fmt.Appendf(nil, `{"uid":%d,"token":%q,"note":%q}`, random.IntN(1e6), secret, note)
}

func holdsSecret(b []byte) bool { return bytes.Contains(b, []byte(secret)) }

func masked(b []byte) []byte {
	return bytes.ReplaceAll(b, []byte(secret), bytes.Repeat([]byte("*"), len(secret)))
}

func mask(o *Opened) ([]byte, error) {
	var views [][]byte
	for _, view := range o.Views {
		views = append(views, masked(view.Data))
	}
	return o.Close(views)
}

func TestMasksInsideAtTheOldLength(t *testing.T) {
	for _, c := range codecForms {
		for _, w := range wrappings {
			if c.name == rawForm.name && w.name == "bytes field" {
				continue // it needs its true length before it, which another test gives
			}
			t.Run(c.name+" in "+w.name, func(t *testing.T) {
				const count = 40
				random := rand.New(rand.NewPCG(1, 2))
				fitted := 0
				for range count {
					plain := document(random)
					stored := w.pack(c.pack(plain))
					opened, err := Open(stored)
					if opened == nil || err != nil {
						t.Fatalf("%q was not opened: %v", stored, err)
					}
					closed, err := mask(opened)
					if errors.Is(err, ErrNoFit) {
						continue
					}
					inner, err := w.unpack(closed)
					if err != nil {
						t.Fatalf("%q: %v", closed, err)
					}
					if got, err := c.unpack(inner); err != nil || !bytes.Equal(got, masked(plain)) {
						t.Fatalf("%q decodes to %q, %v", closed, got, err)
					}
					if len(closed) == len(stored) {
						fitted++
					}
				}
				// Other digits need other escapes in a query, and padding does not always compress away.
				least := count
				if w.name == "query" || w.name == "gzip" {
					least = count / 2
				}
				if fitted < least {
					t.Errorf("%d of %d kept their length", fitted, count)
				}
			})
		}
	}
}

func TestEveryLongerLengthIsReached(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for _, c := range codecForms {
		for range 10 {
			plain := masked(document(random))
			stored := c.pack(plain)
			opened, _ := Open(stored)
			f := opened.root.inner[0].format
			tightest, _ := f.compress(plain, stored, 0)
			for slack := range 12 {
				if c.name == "zlib" && slack == 1 {
					continue // the least padding is 10 bits, which may reach into a second byte
				}
				size := len(tightest) + slack
				closed, err := f.compress(plain, stored, size)
				if got, unpackErr := c.unpack(closed); err != nil || unpackErr != nil || !bytes.Equal(got, plain) || len(closed) != size {
					t.Fatalf("%s with %d spare bytes: %d bytes instead of %d, %v, %v", c.name, slack, len(closed), size, err, unpackErr)
				}
			}
		}
	}
}

func TestSecretsInOddPlaces(t *testing.T) {
	named := written(func(w io.Writer) *gzip.Writer {
		z := gzip.NewWriter(w)
		z.Name = secret
		return z
	})
	text := func(b []byte) string { return base64.StdEncoding.EncodeToString(b) }
	for name, stored := range map[string][]byte{
		"a file's name":        named([]byte("nothing")),
		"two gzip members":     append(gzipForm.pack([]byte(secret[:9])), gzipForm.pack([]byte(secret[9:]))...),
		"two zstd frames":      append(zstdForm.pack([]byte(secret[:9])), zstdForm.pack([]byte(secret[9:]))...),
		"behind the stream":    append(gzipForm.pack([]byte("nothing")), secret...),
		"a URL's path":         []byte("GET /files/" + base64.RawURLEncoding.EncodeToString(gzipForm.pack([]byte(secret))) + " 200"),
		"base64 of JSON of it": []byte(text([]byte(`{"blob":"` + text(zlibForm.pack([]byte(secret))) + `"}`))),
		"a data URL":           []byte(`{"u":"data:application/gzip;base64,` + text(gzipForm.pack([]byte(secret))) + `"}`),
		"four deep":            gzipForm.pack(zstdForm.pack(zlibForm.pack(gzipForm.pack([]byte(secret))))),
	} {
		opened, err := Open(stored)
		if found, _ := Search(stored, matcher); !found || opened == nil || err != nil {
			t.Fatalf("%s: not found, %v", name, err)
		}
		closed, err := mask(opened)
		if found, searchErr := Search(closed, matcher); found || err != nil || searchErr != nil || holdsSecret(closed) {
			t.Errorf("%s: it is left, %v, %v", name, err, searchErr)
		}
	}
}

func TestDamageIsReported(t *testing.T) {
	plain := bytes.Repeat(document(rand.New(rand.NewPCG(5, 6))), 2)
	for _, c := range codecForms {
		if c.name == rawForm.name {
			continue // nothing tells a damaged one from other data
		}
		stored := c.pack(plain)
		cut := stored[:len(stored)-5]
		for _, data := range [][]byte{cut, inJSON("", strings.NewReplacer()).pack(cut), append([]byte{0, 0, 0, 0, 1}, cut...)} {
			if _, err := Open(data); !errors.Is(err, ErrUnopened) {
				t.Errorf("%s: %q gave %v", c.name, data, err)
			}
		}
	}
}

func TestBombsAreRefused(t *testing.T) {
	zeros := make([]byte, MaxSize+1)
	deep := []byte(secret)
	for range maxDepth + 1 {
		deep = gzipForm.pack(deep)
	}
	small := zstdForm.pack(zeros[:1<<20])
	for name, test := range map[string]struct {
		stored []byte
		want   error
	}{
		"size":        {gzipForm.pack(zeros), errTooLarge},
		"ratio":       {zstdForm.pack(zeros[:16<<20]), errTooLarge},
		"nested":      {gzipForm.pack(zlibForm.pack(zeros[:32<<20])), errTooLarge},
		"many":        {bytes.Repeat(append(small, 1), 100), errTooLarge},
		"depth":       {deep, errTooDeep},
		"small parts": {bytes.Repeat(zlibForm.pack([]byte("x")), maxLayers+1), errTooMany},
	} {
		if _, err := Open(test.stored); !errors.Is(err, test.want) || !errors.Is(err, ErrUnopened) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestChanceMakesNoNoise(t *testing.T) {
	source := rand.NewChaCha8([32]byte{7})
	random := rand.New(source)
	for i := range 60_000 {
		data := make([]byte, 8+random.IntN(200))
		_, _ = source.Read(data)
		if i%3 == 2 {
			for at := range data {
				data[at] = ' ' + data[at]%95
			}
		}
		copy(data, []string{"\x78\x9c", "\x78\x01", "x^"}[i%3])
		if opened, err := Open(data); opened != nil || err != nil {
			t.Fatalf("%q: %v", data, err)
		}
	}
}

func TestStoredBytesAreNeverMasked(t *testing.T) {
	stored := inJSON("", strings.NewReplacer()).pack(gzipForm.pack([]byte(secret)))
	opened, _ := Open(stored)
	views := [][]byte{bytes.Clone(stored), opened.Views[1].Data}
	copy(views[0][30:], "********")
	if _, err := opened.Close(views); !errors.Is(err, ErrNoFit) {
		t.Errorf("a mask in the base64 gave %v", err)
	}
	if !opened.BrokenBy(views[0]) || opened.BrokenBy(bytes.Repeat([]byte("*"), len(stored))) {
		t.Error("only a mask on a part breaks the data")
	}
}

func FuzzOpen(f *testing.F) {
	for _, c := range codecForms {
		for _, w := range wrappings {
			f.Add(w.pack(c.pack([]byte(`{"token":"` + secret + `"}`))))
		}
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		_, _ = OpenWhole(data)
		opened, _ := Open(data)
		if opened == nil {
			return
		}
		var views [][]byte
		for _, view := range opened.Views {
			views = append(views, view.Data)
		}
		if closed, err := opened.Close(views); err != nil || !bytes.Equal(closed, data) {
			t.Fatalf("closed unchanged, it is %q, %v", closed, err)
		}
		if _, err := mask(opened); err != nil && !errors.Is(err, ErrNoFit) {
			t.Fatal(err)
		}
	})
}

func TestAShiftedLayerIsNotSplicedBack(t *testing.T) {
	opened, err := Open(slices.Concat([]byte("\x00ab"), gzipForm.pack([]byte(secret)), []byte("cd")))
	if opened == nil || err != nil {
		t.Fatalf("not opened: %v", err)
	}
	root := opened.Views[0].Data
	shifted := slices.Concat(root[1:], root[:1])
	if closed, err := opened.Close([][]byte{shifted, opened.Views[1].Data}); !errors.Is(err, ErrNoFit) {
		t.Errorf("got %q, %v", closed, err)
	}
}
