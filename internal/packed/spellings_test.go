package packed

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/url"
	"slices"
	"strings"
	"testing"
)

func around(outer, inner form) form {
	return form{inner.name + " in " + outer.name, func(b []byte) []byte { return outer.pack(inner.pack(b)) }, func(b []byte) ([]byte, error) {
		b, err := outer.unpack(b)
		if err != nil {
			return nil, err
		}
		return inner.unpack(b)
	}}
}

var (
	base64Form = wrappings[1]
	queryForm  = form{"a query", func(b []byte) []byte { return []byte("a=1&q=" + url.QueryEscape(string(b))) }, func(b []byte) ([]byte, error) {
		values, err := url.ParseQuery(string(b))
		return []byte(values.Get("q")), err
	}}
)

func inString(name string, escape ...string) form {
	return form{name, func(b []byte) []byte {
		quoted, _ := json.Marshal(string(b))
		return []byte(`{"s":` + strings.NewReplacer(escape...).Replace(string(quoted)) + `}`)
	}, func(b []byte) ([]byte, error) {
		var document struct{ S string }
		err := json.Unmarshal(b, &document)
		return []byte(document.S), err
	}}
}

func inHex(prefix, verb string, line int) form {
	return form{fmt.Sprint("hex ", prefix, verb, line), func(b []byte) []byte {
		return append([]byte(prefix), bytes.Join(slices.Collect(slices.Chunk(fmt.Appendf(nil, verb, b), line)), []byte("\n"))...)
	}, func(b []byte) ([]byte, error) {
		return hex.DecodeString(strings.ReplaceAll(strings.TrimPrefix(string(b), prefix), "\n", ""))
	}}
}

// checkMasking wants every document found, at least that many of 20 closed, and those read back by the form's own readers.
func checkMasking(t *testing.T, f form, least int) {
	t.Helper()
	random := rand.New(rand.NewPCG(7, 8))
	done := 0
	for range 20 {
		plain := document(random)
		stored := f.pack(plain)
		opened, err := Open(stored)
		if found, _ := Search(stored, matcher); !found || opened == nil || err != nil {
			t.Fatalf("%s: %q was not opened: %v", f.name, stored, err)
		}
		closed, err := mask(opened)
		if errors.Is(err, ErrNoFit) {
			continue
		}
		if got, err := f.unpack(closed); err != nil || !bytes.Equal(got, masked(plain)) {
			t.Fatalf("%s: %q became %q: %v", f.name, stored, closed, err)
		}
		done++
	}
	if done < least {
		t.Errorf("%s: %d were closed", f.name, done)
	}
}

func TestBase64UnderStackedEscapes(t *testing.T) {
	escapes := []form{queryForm, inString("PHP", "/", `\/`), inString(".NET", "+", `\u002B`)}
	texts := []form{around(base64Form, gzipForm), around(base64Form, zstdForm), around(wrappings[2], zlibForm)}
	for i, first := range escapes {
		for j, second := range escapes {
			two := around(second, around(first, texts[(i+j)%len(texts)]))
			checkMasking(t, two, 1)
			checkMasking(t, around(queryForm, two), 0)
		}
	}
}

func TestBase64WithinBase64(t *testing.T) {
	checkMasking(t, around(base64Form, around(wrappings[3], around(wrappings[3], gzipForm))), 20)
	stored := gzipForm.pack([]byte(secret))
	for layers := 1; layers <= maxText+1; layers++ {
		stored = base64.StdEncoding.AppendEncode(nil, stored)
		found, err := Search(stored, matcher)
		if within := layers <= maxText; found != within || errors.Is(err, errTooManyTexts) == within {
			t.Errorf("%d layers: %v, %v", layers, found, err)
		}
	}
}

func TestCompressedDataInHex(t *testing.T) {
	const oneLine = 1 << 20
	plain := inHex("", "%x", oneLine)
	for _, c := range codecForms {
		if c.name == rawForm.name {
			continue // it has no magic number
		}
		for _, h := range []form{
			plain, inHex("0x", "%X", oneLine), inHex("blob_", "%x", oneLine), inHex("", "%x", 60),
			around(inString("JSON"), inHex(`\x`, "%x", oneLine)), around(base64Form, plain), around(queryForm, inHex("k=", "%x", oneLine)),
		} {
			checkMasking(t, around(h, c), 20)
		}
	}
	checkMasking(t, around(plain, around(wrappings[7], gzipForm)), 20)
	if opened, err := OpenWhole(plain.pack(gzipForm.pack([]byte(secret)))); opened == nil || err != nil || string(opened.Content()) != secret {
		t.Errorf("it is not opened as a whole: %v", err)
	}
}

func TestPercentEncodedBytesAreReported(t *testing.T) {
	random := rand.New(rand.NewPCG(9, 10))
	likeJavaScript := form{pack: func(b []byte) []byte {
		return []byte(strings.NewReplacer("%28", "(", "%29", ")", "%2A", "*", "+", "%20").Replace(url.QueryEscape(string(b))))
	}}
	for _, c := range codecForms {
		if c.name == rawForm.name {
			continue // it has no magic number
		}
		for _, w := range []form{queryForm, likeJavaScript, around(queryForm, queryForm), around(inString("JSON"), queryForm)} {
			for range 20 {
				stored := w.pack(c.pack(document(random)))
				if _, err := Open(stored); !errors.Is(err, errPercentEncoded) || !errors.Is(err, ErrUnopened) {
					t.Fatalf("%s: %q gave %v", c.name, stored, err)
				}
			}
		}
	}
}

func TestHashesAndURLsMakeNoNoise(t *testing.T) {
	source := rand.NewChaCha8([32]byte{9})
	for i := range 20_000 {
		data := make([]byte, 16+i%100)
		_, _ = source.Read(data)
		copy(data, []string{"", "\x78\x9c", "\x78\xda", "\x1f\x8b"}[i%4])
		data[2] |= 0x10 // not the third byte of gzip
		stored := fmt.Appendf(nil, `{"hash":"%x","url":"/a?h=%s&q=%s"}`, data, url.QueryEscape(string(data)), url.QueryEscape("xکتاب (µ) 100%"))
		if opened, err := Open(stored); opened != nil || err != nil {
			t.Fatalf("%q: %v", stored, err)
		}
	}
}

func TestHasCapital(t *testing.T) {
	for c := range byte(128) {
		for at := range 19 {
			text := bytes.Repeat([]byte("z"), 19)
			text[at] = c
			if got := hasCapital(text); got != ('A' <= c && c <= 'Z') {
				t.Fatalf("%q gave %v", text, got)
			}
		}
	}
}

func TestBase64ThatTouchesItsPrefix(t *testing.T) {
	plain := []byte(`{"token":"` + secret + `","note":"alpha bravo alpha bravo"}`)
	for _, c := range []form{gzipForm, zlibForm, zstdForm} {
		for _, prefix := range []string{"x", "v2", "enc", "gzip", "COMPRESSED1"} {
			opened, err := Open([]byte(prefix + base64.StdEncoding.EncodeToString(c.pack(plain))))
			if opened == nil || err != nil {
				t.Fatalf("%s behind %s is not opened: %v", c.name, prefix, err)
			}
			closed, err := mask(opened)
			text, kept := bytes.CutPrefix(closed, []byte(prefix))
			stored, _ := base64.StdEncoding.AppendDecode(nil, text)
			if got, _ := c.unpack(stored); err != nil || !kept || !bytes.Equal(got, masked(plain)) {
				t.Errorf("%s behind %s: %v: %q decodes to %q", c.name, prefix, err, closed, got)
			}
		}
	}
}
