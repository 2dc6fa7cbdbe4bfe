package payload_test

import (
	"bytes"
	"encoding/json"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/kmend/kmend/sdk"
	"github.com/kmend/kmend/sdk/payload"
)

var pieces = []string{
	"x", "x", `\u0078`, "a", "u0078", "é", `\u00e9`, `\u00E9`, "/", `\/`, `\\`, `\"`, `\u005c`, `\n`, `\u0000`, "😀",
	`\ud83d\uDE00`, `\ud83d `, ` \ude00`, "\xe9", "\xed\xa0\xbd", " ", "{", "]", ":", ",",
}

func pick(rng *rand.Rand, from ...string) string { return from[rng.IntN(len(from))] }

// generate returns a JSON text, and the same with each x in a string value replaced.
func generate(rng *rand.Rand, depth int, with string) (in, want string) {
	both := func(s string) { in, want = in+s, want+s }
	both(pick(rng, "", "", " ", "\r\n\t"))
	switch kind := rng.IntN(5); {
	case kind == 0:
		both(pick(rng, "null", "true", "false", "-0", "1.10", "9007199254740993", "1E+2"))
	case kind < 3 || depth == 0:
		both(`"`)
		for range rng.IntN(8) {
			if piece := pick(rng, pieces...); piece == "x" || piece == `\u0078` {
				in, want = in+piece, want+with
			} else {
				both(piece)
			}
		}
		both(`"`)
	default:
		brackets := pick(rng, "{}", "[]")
		both(brackets[:1])
		for i := range rng.IntN(5) {
			if i > 0 {
				both(",")
			}
			if brackets == "{}" {
				both(`"` + pick(rng, pieces...) + pick(rng, `":`, `" :`))
			}
			a, b := generate(rng, depth-1, with)
			in, want = in+a, want+b
		}
		both(brackets[1:])
	}
	both(pick(rng, "", "", " "))
	return in, want
}

func TestOnlyTheChangedBytesDiffer(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		in, want := generate(rng, 3, `ü\t`)
		r := record(sdk.FormatJSON, in)
		if err := payload.Value(r).EditStrings(everything, replacing("x", "ü\t")); err != nil || valueOf(r) != want {
			t.Fatalf("%q\ngot  %q, %v\nwant %q", in, valueOf(r), err, want)
		}
		agreeWithStandardLibrary(t, in, pick(rng, "x", `\`, "é", `"a`, "😀"), pick(rng, "", `"`, `\`, "è", "\x00"))
	}
}

func FuzzEditStrings(f *testing.F) {
	rng := rand.New(rand.NewPCG(3, 4))
	for range 20 {
		in, _ := generate(rng, 3, "")
		f.Add(in, "x", `\`)
	}
	f.Add(typed(`{"e":[["AA==","x"]]}`), "x", "")
	f.Fuzz(agreeWithStandardLibrary)
}

// agreeWithStandardLibrary checks an edit against the same edit of encoding/json's tokens.
func agreeWithStandardLibrary(t *testing.T, in, old, with string) {
	// Detection and schemas must survive any input; JSON must stay readable.
	for _, edit := range []func(payload.Part, payload.Fields, func(*payload.String) error) error{payload.Part.EditStrings, payload.Part.EditNames} {
		part := payload.Value(record(sdk.FormatUnknown, in))
		if edit(part, everything, replacing(old, with)) == nil {
			if _, _, err := part.Get(""); err != nil {
				t.Fatalf("%q became unreadable: %v", in, err)
			}
		}
	}

	r := record(sdk.FormatJSON, in)
	mayContain := payload.Value(r).MayContain(everything, old)
	err := payload.Value(r).EditStrings(everything, replacing(old, with))
	if !json.Valid([]byte(in)) {
		tolerated := in == "" || strings.HasPrefix(in, "\ufeff") || strings.ContainsFunc(in, func(c rune) bool { return c < ' ' }) ||
			strings.Contains(in, "NaN") || strings.Contains(in, "Infinity")
		if err == nil && !tolerated || err != nil && valueOf(r) != in {
			t.Fatalf("invalid %q gave %q, %v", in, valueOf(r), err)
		}
		return
	}
	if err != nil || !json.Valid([]byte(valueOf(r))) {
		t.Fatalf("%q gave %q, %v", in, valueOf(r), err)
	}
	if old == "" || strings.ContainsRune(old+with, utf8.RuneError) || !utf8.ValidString(old) || !utf8.ValidString(with) {
		return // encoding/json cannot tell broken characters apart
	}
	if !mayContain && valueOf(r) != in {
		t.Fatalf("MayContain missed %q in %q", old, in)
	}
	want := tokens(in, func(s string) string { return strings.ReplaceAll(s, old, with) })
	got := tokens(valueOf(r), func(s string) string { return s })
	if joins := with == "" && strings.ContainsRune(strings.Join(want, ""), utf8.RuneError); !joins && !reflect.DeepEqual(got, want) {
		t.Fatalf("%q with %q for %q\ngot  %q\nwant %q", in, with, old, got, want)
	}
}

// tokens lists a valid text's tokens, with string values passed through edit.
func tokens(text string, edit func(string) string) (list []string) {
	d := json.NewDecoder(strings.NewReader(text))
	d.UseNumber()
	for {
		token, err := d.Token()
		if err != nil {
			return list
		}
		if s, ok := token.(string); ok {
			if isName := strings.HasPrefix(strings.TrimSpace(text[d.InputOffset():]), ":"); !isName {
				s = edit(s)
			}
			list = append(list, `"`+s)
		} else if delim, ok := token.(json.Delim); ok {
			list = append(list, delim.String())
		} else {
			b, _ := json.Marshal(token)
			list = append(list, string(b))
		}
	}
}

// BenchmarkShapes shows that time is linear: a shape's speed holds at 16 times the size.
func BenchmarkShapes(b *testing.B) {
	shapes := []struct{ name, open, item, close string }{
		{"members", "{", `"name":"some x text",`, `"z":0}`},
		{"one string", `["`, `x\u00e9\\\" `, `"]`},
		{"deep", "[", strings.Repeat("[", 9000) + `"x"` + strings.Repeat("]", 9000) + ",", "0]"},
	}
	for _, shape := range shapes {
		for name, size := range map[string]int{"256KiB": 256 << 10, "4MiB": 4 << 20} {
			in := append(append([]byte(shape.open), bytes.Repeat([]byte(shape.item), size/len(shape.item))...), shape.close...)
			b.Run(shape.name+"/"+name, func(b *testing.B) {
				r := sdk.NewRecord(sdk.Origin{})
				b.SetBytes(int64(len(in)))
				for b.Loop() {
					r.Value = sdk.Bytes(in)
					if err := payload.Value(r).EditStrings(everything, replacing("x", "")); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}
