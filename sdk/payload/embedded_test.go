package payload_test

import (
	"encoding/binary"
	"encoding/json"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/kmend/kmend/sdk"
	"github.com/kmend/kmend/sdk/payload"
	"github.com/kmend/kmend/sdk/sdktest"
	"github.com/kmend/kmend/sdk/wire"
)

func quoted(text string) string {
	b, _ := json.Marshal(text)
	return string(b)
}

// holders put a text into the field doc, which no schema marks as JSON.
var holders = map[string]func(t testing.TB, doc string) *sdk.Record{
	"JSON": func(_ testing.TB, doc string) *sdk.Record { return sdktest.Value(`{"doc":` + quoted(doc) + `}`) },
	"envelope": func(_ testing.TB, doc string) *sdk.Record {
		return sdktest.Value(`{"schema":{"type":"struct","fields":[{"type":"string","field":"doc"}]},"payload":{"doc":` + quoted(doc) + `}}`)
	},
	"JSON Schema": func(_ testing.TB, doc string) *sdk.Record {
		return withSchema(&wire.Schema{Encoding: wire.JSON, Start: wire.PrefixSize}, "\x00\x00\x00\x00\x07"+`{"doc":`+quoted(doc)+`}`)
	},
	"Avro": func(t testing.TB, doc string) *sdk.Record {
		return sdktest.Avro(t, `{"type":"record","name":"R","fields":[{"name":"doc","type":"string"}]}`, append(binary.AppendVarint(nil, int64(len(doc))), doc...))
	},
	"Protobuf": func(t testing.TB, doc string) *sdk.Record {
		return sdktest.Protobuf(t, `syntax = "proto3"; message M { string doc = 1; }`, append(binary.AppendUvarint([]byte{0x0a}, uint64(len(doc))), doc...))
	},
}

// heldBy returns the string that a path ends at.
func heldBy(t *testing.T, r *sdk.Record, path string) string {
	t.Helper()
	value, _, err := payload.Value(r).Get(path)
	text, isString := value.(string)
	if err != nil || !isString {
		t.Fatalf("%s of %q is %v, %v", path, valueOf(r), value, err)
	}
	return text
}

// Each level is taken apart by encoding/json, and must be as it was but for the erased leaf.
func TestPathsLeadIntoStringsAtAnyNesting(t *testing.T) {
	rng := rand.New(rand.NewPCG(5, 6))
	for name, hold := range holders {
		for range 100 {
			levels := 1 + rng.IntN(4)
			doc := `{"uid":7,"leaf":"Q` + pick(rng, "", `\"`, `\\`, `\u00e9`, "é<", `\n`) + `Q"}`
			for range levels - 1 {
				doc = pick(rng, "", " ") + `{"uid":7,"in":[` + quoted(doc) + `]}`
			}
			path := "doc" + strings.Repeat(pick(rng, ".in.0", ".in.*", ".*.*"), levels-1)
			r := hold(t, doc)
			if uid, _, err := payload.Value(r).Get("doc" + strings.Repeat(".in.0", levels-1) + ".uid"); uid != int64(7) {
				t.Fatalf("%s: the id in %q is %v, %v", name, doc, uid, err)
			}
			size := len(valueOf(r))
			if err := payload.Value(r).Erase(fields(t, path+".leaf")); err != nil || len(valueOf(r)) != size || strings.Contains(valueOf(r), "Q") {
				t.Fatalf("%s: %q was erased to %q, %v", name, doc, valueOf(r), err)
			}
			text := heldBy(t, r, "doc")
			for level := 1; level <= levels; level++ {
				var row struct {
					UID int
					In  []string
				}
				if err := json.Unmarshal([]byte(text), &row); err != nil || row.UID != 7 {
					t.Fatalf("%s: level %d of %q became %q, %v", name, level, doc, text, err)
				}
				text = strings.Join(row.In, "")
			}
		}
	}
}

func TestWhatAPathMeansAtAString(t *testing.T) {
	const doc = `{"uid":7,"mail":"ann"}`
	emptied := "{}" + strings.Repeat(" ", len(doc)-2)
	for name, hold := range holders {
		for _, tt := range []struct{ fields, keep, doc, want, wantErr string }{
			{fields: "doc.mail", doc: doc, want: `{"uid":7,"mail":"***"}`},
			{fields: "doc.mail", doc: quoted(doc), want: quoted(`{"uid":7,"mail":"***"}`)},
			{fields: "doc.mail", doc: `{"t":NaN,"mail":"ann"}` + "\x00", want: `{"t":NaN,"mail":"***"}` + "\x00"},
			{fields: "doc", keep: "doc.uid", doc: doc, want: `{"uid":7,"mail":"***"}`},
			{fields: "doc", doc: doc, want: emptied},
			{fields: "doc,*.mail", doc: doc, want: emptied},
			{fields: "doc", keep: "doc.uid", doc: doc[:20], want: "**"},
			{fields: "doc.mail", doc: "ann", want: "ann"},
			{fields: "*.mail", doc: "[INFO] ann", want: "[INFO] ann"},
			{fields: "doc.mail", doc: "{mail: ann}", wantErr: "the path doc.mail leads into the string"},
			{fields: "*.mail", doc: doc[:20], wantErr: "cut short"},
			{fields: "*.mail", doc: "{'mail': 'ann'}", wantErr: "invalid JSON at byte 1"},
		} {
			r := hold(t, tt.doc)
			err := payload.Value(r).Erase(fields(t, tt.fields).Except(fields(t, tt.keep)))
			got := heldBy(t, r, "doc")
			if tt.want == "**" && len(got) >= len(tt.doc) && strings.Trim(got, "*") == "" {
				got = "**"
			}
			checkOutcome(t, name+" "+tt.doc, name+" "+got, err, name+" "+tt.want, tt.wantErr)
			if err != nil && strings.Contains(err.Error(), "ann") {
				t.Errorf("the error quotes data: %v", err)
			}
		}
	}
}

func TestErasingInAStringKeepsItsSizeDespiteNeedlessEscapes(t *testing.T) {
	checked := checkErase(t, record(sdk.FormatJSON, `{"doc":"{\"a\":\"x\u002ayyyy\"}"}`), fields(t, "doc.a"))
	if strings.Contains(string(checked), "y") {
		t.Errorf("got %s", checked)
	}
}

func TestMayContainSeesIntoNestedStrings(t *testing.T) {
	for name, hold := range holders {
		for _, leaf := range []struct{ spelled, text string }{{`\u0000`, "\x00"}, {`\n`, "\n"}, {`\"`, `"`}, {`\\`, `\`}, {`\ud83d\ude00`, "😀"}, {`a\/b`, "a/b"}} {
			doc, path := `["`+leaf.spelled+`"]`, "doc.0"
			for range 4 {
				if !payload.Value(hold(t, doc)).MayContain(fields(t, path), leaf.text) {
					t.Errorf("%s: %q is missed in %s", name, leaf.text, doc)
				}
				doc = "[" + quoted(doc) + "]"
				path += ".0"
			}
		}
	}
}

func TestStringsWithinStringsAreBounded(t *testing.T) {
	doc := `{"a":1}`
	for range 17 {
		doc = `"` + strings.NewReplacer(`\`, `\u005c`, `"`, `\u0022`).Replace(doc) + `"`
	}
	if _, _, err := payload.Value(record(sdk.FormatJSON, doc)).Get("a"); err == nil || !strings.Contains(err.Error(), "limit of 16 levels") {
		t.Errorf("got %v", err)
	}
}

func TestExcludingAMemberInsideAString(t *testing.T) {
	for _, tt := range []struct{ doc, want, wantErr string }{
		{doc: `{"uid":7,"mail":"ann"}`, want: `{"uid":7}`},
		{doc: `ann`, want: `ann`},
		{doc: `{"mail":"ann`, wantErr: "leads into the string"},
	} {
		r := holders["JSON"](t, tt.doc)
		err := payload.Value(r).Reshape(everything.Except(fields(t, "doc.mail")))
		checkOutcome(t, tt.doc, heldBy(t, r, "doc"), err, tt.want, tt.wantErr)
	}
}

func TestNaNAndATerminatorBlockNothing(t *testing.T) {
	const in = `{"t":NaN,"u":-Infinity,"v":Infinity,"mail":"ann"}` + "\x00\x00"
	part := func() payload.Part { return payload.Value(record(sdk.FormatUnknown, in)) }
	var texts []string
	err := part().EditScalars(fields(t, "t,u,v"), func(f *payload.Field) error {
		text, isNumber, _ := f.Text()
		if number, _ := f.Value().(float64); isNumber && (math.IsNaN(number) || math.IsInf(number, 0)) {
			texts = append(texts, text)
		}
		f.Set(f.Value())
		return nil
	})
	if got := strings.Join(texts, " "); err != nil || got != "NaN -Infinity Infinity" {
		t.Errorf("read %q, %v", got, err)
	}
	if got, err := part().JSON(); string(got) != `{"t":"NaN","u":"-Infinity","v":"Infinity","mail":"ann"}` {
		t.Errorf("rendered %s, %v", got, err)
	}
	if got := checkErase(t, record(sdk.FormatUnknown, in), fields(t, "t,u,mail")); string(got) != `{"t":0.0,"u":0.0      ,"v":Infinity,"mail":"***"}`+"\x00\x00" {
		t.Errorf("erased to %q", got)
	}
	r := record(sdk.FormatUnknown, in)
	if _, err := payload.Value(r).Set("mail", ""); err != nil {
		t.Fatal(err)
	}
	mended := wire.Record{Value: []byte(valueOf(r))}
	if change := wire.SizeChange(&wire.Record{Value: []byte(in)}, &mended); change != "" {
		t.Fatalf("it cannot be padded: %s", change)
	}
	if got := wire.AppendPadded(nil, mended.Value, len(in)); string(got) != strings.Replace(in, `"ann"`, `""   `, 1) {
		t.Errorf("padded to %q", got)
	}
	for _, broken := range []string{`[nan]`, `[-NaN]`, `[Inf]`, `[+Infinity]`, `[NaN1]`, "\x00[1]", "[1]\x00[1]"} {
		if _, _, err := payload.Value(record(sdk.FormatJSON, broken)).Get(""); err == nil {
			t.Errorf("%q was read", broken)
		}
	}
}

func TestTextHasNoFields(t *testing.T) {
	for _, paths := range []payload.Fields{fields(t, "mail"), everything.Except(fields(t, "mail"))} {
		for _, format := range []sdk.Format{sdk.FormatText, sdk.FormatUnknown, sdk.FormatBytes} {
			part := payload.Value(record(format, "mail=ann"))
			if err := part.Erase(paths); err == nil || strings.Contains(err.Error(), "StringConverter") {
				t.Errorf("format %d: got %v", format, err)
			}
			if err := part.CheckPaths(paths); (err != nil) != (format == sdk.FormatText) {
				t.Errorf("format %d, before any record: got %v", format, err)
			}
		}
	}
	if err := payload.Value(record(sdk.FormatText, "")).CheckPaths(fields(t, "*")); err != nil {
		t.Errorf("* is no path: %v", err)
	}
}

// Overwriting the letters of every token, at every level, must keep every token in its place.
func FuzzTokens(f *testing.F) {
	f.Add(`{"x":[1.5,NaN,"x\u0078",` + quoted(`{"x\"":[12,`+quoted(`["xé\n"]`)+`]}`) + `]}`)
	f.Add(typed(`{"s":"\u005b\u0031]"}`))
	f.Fuzz(func(t *testing.T, in string) {
		r := record(sdk.FormatUnknown, in)
		b, _ := r.Value.Get()
		list := func(overwrite bool) (places []int) {
			var visit func(payload.Token)
			visit = func(token payload.Token) {
				if token.Inside(visit) {
					return
				}
				if n := len(places); token.End < token.Start || token.End > len(b) || n > 0 && token.Start < places[n-1] {
					t.Fatalf("%q has a token from %d to %d after %v", in, token.Start, token.End, places)
				}
				places = append(places, token.Start, token.End)
				if overwrite {
					copy(b[token.Start:], strings.ReplaceAll(string(b[token.Start:token.End]), "x", "z"))
				}
			}
			_ = payload.Value(r).Tokens(everything, visit) // what is not JSON has none
			return places
		}
		before := list(true)
		if after := list(false); len(after) != len(before) || len(before) > 0 && strings.Contains(string(b), "x") {
			t.Fatalf("%q became %q", in, b)
		}
	})
}
