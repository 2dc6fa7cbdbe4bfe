package packed

import (
	"bytes"
	"encoding/base64"
	"errors"
	"math/rand/v2"
	"strings"
	"testing"
)

func TestTextBehindBase64IsNeverChanged(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, rest := range []string{"/a", "/view", "/download", "/thumbnail", "/large.png"} {
		for range 20 {
			link := "https://x.test:8/" + base64.RawURLEncoding.EncodeToString(gzipForm.pack(document(random))) + rest
			opened, err := Open([]byte(link))
			if opened == nil {
				t.Fatalf("%q was not opened: %v", link, err)
			}
			closed, err := mask(opened)
			if !errors.Is(err, ErrNoFit) && !bytes.HasSuffix(closed, []byte(rest)) {
				t.Fatalf("%q became %q, %v", link, closed, err)
			}
		}
	}
}

func TestDataThatOnlyPassesForSnappyIsMaskedInPlace(t *testing.T) {
	content := "\x01\x02" + secret + "\x03"
	data := append([]byte{byte(len(content)), byte(len(content)-1) << 2}, content...)
	opened, err := Open(data)
	if opened == nil {
		t.Fatalf("it was not opened: %v", err)
	}
	if closed, err := mask(opened); !bytes.Equal(closed, masked(data)) {
		t.Errorf("got %q, %v; want %q", closed, err, masked(data))
	}
}

func TestBase64IsFoundAnywhereInALongRunOfEscapes(t *testing.T) {
	text := base64.StdEncoding.EncodeToString(gzipForm.pack([]byte(secret)))
	for _, item := range []string{"abc%2C", strings.Repeat("0f", 32) + "%2C"} {
		for count := range 200 {
			if found, err := Search([]byte(strings.Repeat(item, count)+text), matcher); !found {
				t.Fatalf("not found behind %d times %q: %v", count, item, err)
			}
		}
	}
}

func TestFramesWithoutAnEndUseUpTheBudget(t *testing.T) {
	// Each frame's block holds the next one's header, so every frame goes on to the end of the data.
	data := []byte(strings.Repeat(zstdMagic+"\x00\x00\x30\x00\x00", 10_000))
	s := search{budget: MaxSize}
	s.layersIn(data, depth{})
	if !s.exhausted() || !errors.Is(s.err, ErrUnopened) {
		t.Errorf("%d bytes of the budget are left, with the error %v", s.budget, s.err)
	}
}
