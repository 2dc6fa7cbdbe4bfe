package main

import (
	"encoding/json"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"github.com/kmend/kmend/sdk"
)

func TestOnlyNULsLeave(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	pieces := []string{`\u0000`, "\x00", `\\`, "u0000", `\"`, "?", `\u003f`, "é", `\u00E9`, `\/`, `\ud83d`, `\ude00`, "\xe9"}
	for _, with := range []string{"", "?"} {
		p := settings{replacement: with}.start(t)
		for range 5000 {
			in, want := `["`, `["`
			for range rng.IntN(12) {
				i := rng.IntN(len(pieces))
				if in += pieces[i]; i < 2 {
					want += with
				} else {
					want += pieces[i]
				}
			}
			if got, err := mend(t, p, sdk.FormatUnknown, in+`"]`); err != nil || got != want+`"]` {
				t.Fatalf("%q\ngot  %q, %v\nwant %q", in, got, err, want)
			}
		}
	}
}

// slowly replaces the spelling of NUL that ends first, until there is none.
func slowly(text, with string) string {
	for {
		start, end := strings.IndexByte(text, 0), 0
		if start >= 0 {
			end = start + 1
		}
		if m := unescapedLetters.FindStringIndex(text); m != nil && (start < 0 || m[1] < end) {
			start, end = m[1]-escapeSize, m[1]
		}
		if start < 0 {
			return text
		}
		text = text[:start] + with + text[end:]
	}
}

var unescapedLetters = regexp.MustCompile(`(^|[^\\])(\\\\)*\\u0000`)

func TestNoSpellingRemains(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 4))
	pieces := []string{"\x00", `\`, `\u`, `\u00`, "u", "0", "00", `\u0000`, "a"}
	for _, with := range []string{"", "0", `\`, "00x", "u0"} {
		p := settings{replacement: with, escapes: true}.start(t)
		for range 3000 {
			in := "text"
			for range rng.IntN(14) {
				in += pieces[rng.IntN(len(pieces))]
			}
			want := slowly(in, with)
			if got, err := mend(t, p, sdk.FormatText, in); err != nil || got != want {
				t.Fatalf("%q with %q\ngot  %q, %v\nwant %q", in, with, got, err, want)
			}
			doc, _ := json.Marshal([]string{in})
			wantDoc, _ := json.Marshal([]string{want})
			if got, err := mend(t, p, sdk.FormatUnknown, string(doc)); err != nil || got != string(wantDoc) {
				t.Fatalf("%s with %q\ngot  %s, %v\nwant %s", doc, with, got, err, wantDoc)
			}
		}
	}
}

func FuzzMend(f *testing.F) {
	f.Add(`{"a\u0000":["\\u00\u000000"]}`, "", "", true)
	f.Add(`["\ud83d😀\ude00\\uD83D\\ude00"]`, "😀", "", true)
	f.Add(`["\\\\u005c\\"]`, `\`, "u", true)
	f.Add(`["\\u0030"]`, `0`, `\`, true)
	f.Fuzz(func(t *testing.T, in, target, with string, escapes bool) {
		p, err := settings{target: target, replacement: with, escapes: escapes}.try()
		if err != nil {
			return
		}
		once, err := mend(t, p, sdk.FormatJSON, in)
		if !json.Valid([]byte(in)) || err != nil && strings.Contains(err.Error(), "same name") {
			return
		}
		if err != nil || !json.Valid([]byte(once)) {
			t.Fatalf("%q gave %q, %v", in, once, err)
		}
		if twice, err := mend(t, p, sdk.FormatJSON, once); err != nil || twice != once {
			t.Fatalf("%q gave %q, and then %q, %v", in, once, twice, err)
		}
	})
}
