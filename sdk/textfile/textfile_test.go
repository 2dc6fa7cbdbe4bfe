package textfile

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
)

var encodings = map[string]encoding.Encoding{
	"UTF-8": unicode.UTF8, "UTF-8 with a mark": unicode.UTF8BOM,
	"UTF-16": unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), "UTF-16BE": unicode.UTF16(unicode.BigEndian, unicode.UseBOM),
	"unmarked UTF-16": unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM), "unmarked UTF-16BE": unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM),
}

func TestDecode(t *testing.T) {
	windows, _ := charmap.Windows1252.NewEncoder().String("a=“é€”")
	for raw, want := range map[string]string{
		"": "", "a": "a", windows: "a=“é€”", "\ufeff\ufeffa\r\n\ufeffb\rc\ufeff": "a\nb\nc\ufeff",
		"\xff\xfea\x00b": "error", "\xff\xfe\x00\x00a\x00\x00\x00": "error", strings.Repeat("a", 99) + "\x00": "error",
	} {
		if got, err := Decode([]byte(raw)); (err != nil) != (want == "error") || err == nil && string(got) != want {
			t.Errorf("%q: got %q, %v", raw, got, err)
		}
	}
}

func TestNewReaderTakesWhatAPipeGives(t *testing.T) {
	for name, e := range encodings {
		raw, _ := e.NewEncoder().String("{é😀}")
		if got, err := io.ReadAll(NewReader(iotest.OneByteReader(strings.NewReader(raw)))); err != nil || string(got) != "{é😀}" {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
	if _, err := io.ReadAll(NewReader(iotest.TimeoutReader(strings.NewReader("a")))); err == nil {
		t.Error("an error in the first bytes was lost")
	}
}

func TestCheckJSON(t *testing.T) {
	for text, want := range map[string]string{
		`{"a": "“b”, c"}`:        "<nil>",
		"[\n\"é\", ]":            "line 6, column 4: remove this trailing comma",
		`{"a": "b”, "c": "d"}`:   "line 5, column 9: replace this quote",
		"{\"a\": \"b”\n}":        "line 5, column 9: replace this quote",
		`{"a”: 1}`:               "line 5, column 4: replace this quote",
		`{'a': 1}`:               "line 5, column 2: replace this quote",
		`{"a": "“b”," "c": 1}`:   "line 5, column 14: this is not valid JSON",
		"{\"a\":\u00a01}":        "line 5, column 6: replace this no-break space",
		`{} {}`:                  "line 5, column 4: there must be just one",
		"":                       "line 5, column 1: the JSON ends early",
		strings.Repeat("[", 1e5): "limit of 10000 levels",
	} {
		if got := fmt.Sprint(CheckJSON([]byte(text), 5)); !strings.Contains(got, want) {
			t.Errorf("%.40q: got %s", text, got)
		}
	}
}

// A text reads the same in every encoding, and a mistake in it is placed inside it.
func FuzzText(f *testing.F) {
	f.Add("{\"é\": [“😀”,]}\r\n")
	f.Fuzz(func(t *testing.T, text string) {
		if err := CheckJSON([]byte(text), 0); (err == nil) != json.Valid([]byte(text)) {
			t.Fatalf("%q: %v", text, err)
		} else if err != nil {
			var line, column int
			if _, err := fmt.Sscanf(err.Error(), "line %d, column %d:", &line, &column); err != nil || column > utf8.RuneCountInString(strings.Split(text, "\n")[line])+1 {
				t.Fatalf("%q has no line %d, column %d", text, line, column)
			}
		}
		if got, err := Decode([]byte(text)); err == nil && !utf8.Valid(got) {
			t.Fatalf("%q became %q", text, got)
		}
		if !utf8.ValidString(text) || strings.ContainsAny(text, "\x00\r\ufeff\ufffd") {
			return
		}
		for name, e := range encodings {
			// Without a mark, UTF-16 is known by the ASCII that it starts with.
			want := strings.Repeat("#", 32) + text
			raw, _ := e.NewEncoder().String(want)
			if got, err := Decode([]byte(raw)); err != nil || string(got) != want {
				t.Fatalf("%q in %s: got %q, %v", text, name, got, err)
			}
		}
	})
}
