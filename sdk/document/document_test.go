package document_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/kmend/kmend/sdk"
	"github.com/kmend/kmend/sdk/document"
	"github.com/kmend/kmend/sdk/payload"
	"github.com/kmend/kmend/sdk/sdktest"
	"github.com/kmend/kmend/sdk/wire"
	"github.com/kmend/kmend/sdk/wire/pb"
)

const rowSchema = `{"type":"record","name":"Row","fields":[{"name":"mail","type":"string"},{"name":"mood","type":{"type":"enum","name":"Mood","symbols":["ok"]}},` +
	`{"name":"raw","type":"bytes"},{"name":"price","type":{"type":"bytes","logicalType":"decimal","precision":9,"scale":2}},{"name":"ratio","type":"float"},` +
	`{"name":"doc","type":{"type":"string","connect.name":"io.debezium.data.Json"}}]}`

func row(t *testing.T) *sdk.Record {
	return sdktest.AvroJSON(t, rowSchema, `{"mail":"a@b","mood":"ok","raw":"/w==","price":12.50,"ratio":0.1,"doc":"{}"}`)
}

func under(layout *wire.Schema, value string) *sdk.Record {
	r := sdk.NewRecord(sdk.Origin{ValueSchema: layout})
	r.Value = sdk.Bytes([]byte(value))
	return r
}

// Plugins that are already written read these, so none of them may change.
func TestDocuments(t *testing.T) {
	renamed := row(t)
	layout := *renamed.Origin().ValueSchema
	layout.Types = append([]wire.Type{}, layout.Types...)
	layout.Types[layout.Root].Aliases = map[string][]string{"mail": {"email"}}
	layout.Types[layout.Root].Fields = layout.Types[layout.Root].Fields[:1]

	for want, r := range map[string]*sdk.Record{
		``: sdk.NewRecord(sdk.Origin{}),
		`{"a":["list",1.10,18446744073709551616,null,true,["float","NaN"],"é\n"]}`:                                               sdktest.Value("{\"a\": [1.10, 18446744073709551616, null, true, NaN, \"\\u00e9\n\"]}"),
		`["members",["a",1],["b",{"c":["members",[["text","/w=="],["text","7aCA"]]]}],["a",2]]`:                                  sdktest.Value(`{"a":1,"b":{"c":{"` + "\xff" + `":"\ud800"}},"\u0061":2}`),
		`{"mail":"a@b","mood":["symbol","ok"],"raw":["bytes","/w=="],"price":12.50,"ratio":["float","0.1"],"doc":["json","{}"]}`: row(t),
		`["members",["mail","x","email"]]`:                           under(&layout, "\x00\x00\x00\x00\x01\x02x"),
		`{"a":["symbol",""],"b":["list"]}`:                           sdktest.ProtobufJSON(t, `syntax = "proto3"; message M { string a = 1; repeated int32 b = 2; }`, `{}`),
		`["coded","/w==",["bytes","/w=="]]`:                          sdktest.JSONSchema(t, `{"type":"string","connect.type":"bytes"}`, `"/w=="`),
		`["unreadable","the value cannot be read: it is away",true]`: under(&wire.Schema{Problem: "it is away", Retriable: true}, "x"),
	} {
		if got := string(document.AppendLine([]byte("before\n"), payload.Value(r))); got != "before\n"+want+"\n" {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestADocumentIsBounded(t *testing.T) {
	schema := `{"type":"array","items":{"type":"record","name":"R","fields":[{"name":"` + strings.Repeat("n", 100_000) + `","type":"int"}]}}`
	r := sdktest.Avro(t, schema, []byte("\x80\x80\x01"+strings.Repeat("\x00", 8192)+"\x00"))
	if got := string(document.AppendLine(nil, payload.Value(r))); !strings.HasPrefix(got, `["unreadable","the fields of the value take more than 64 MiB`) {
		t.Errorf("got %.100s", got)
	}
}

func newEditor(t testing.TB, paths string, strict bool) *document.Editor {
	t.Helper()
	e, err := document.NewEditor([]*pb.Setting{{Key: "fields", Paths: true, DefaultValue: paths}}, &pb.ConfigureRequest{StrictPaths: strict})
	if err != nil {
		t.Fatal(err)
	}
	return e
}

const twice = `{"a":"x", "a":"y", "b.c":1}`

var editCases = []struct{ line, want, wantErr string }{
	{line: ``, want: twice},
	{line: `[["value","strings","a",2,[["a",1,["text","/w=="]]]]]`, want: `{"a":"x", "a":"` + "\xff" + `", "b.c":1}`},
	{line: "[[\"value\",\"fields\",\"`a`,`b.c`\",null,[[\"`a`\",0,null],[\"`b.c`\",0,[\"list\",1.50,[\"float\",\"2\"],[\"bytes\",\"/w==\"]]]]]]", want: `{"a":null, "a":"y", "b.c":[1.50,2,"/w=="]}`},
	{line: `[["value","remove","a"],["value","put","n.m",["members",["k",{"l":true}]]]]`, want: `{"b.c":1,"n":{"m":{"k":{"l":true}}}}`},
	{line: `[["value","strings","a",1,[["a",0,"z"]]]]`, wantErr: "saw other strings"},
	{line: `[["value","strings","a",2,[["b",0,"z"]]]]`, wantErr: "saw other strings"},
	{line: `[["value","remove","a[0]"]]`, wantErr: "a bracket"},
	{line: `{}`, wantErr: "malformed"},
	{line: `[["value"`, wantErr: "malformed"},
	{line: `[["header","remove","a"]]`, wantErr: "malformed"},
	{line: `[["value","rename","a"]]`, wantErr: "malformed"},
	{line: `[["value","put","a"]]`, wantErr: "malformed"},
	{line: `[["value","put","a",[]]]`, wantErr: "malformed"},
	{line: `[["value","put","a",["bytes","?"]]]`, wantErr: "malformed"},
	{line: `[["value","strings","a",2]]`, wantErr: "malformed"},
	{line: `[["value","strings","a",2,[["a",0,1]]]]`, wantErr: "malformed"},
}

func TestEdits(t *testing.T) {
	for _, c := range editCases {
		r := sdktest.Value(twice)
		err := newEditor(t, "", false).Apply(r, []byte(c.line))
		got, _ := r.Value.Get()
		if c.wantErr == "" && (err != nil || string(got) != c.want) {
			t.Errorf("%s gave %s, %v", c.line, got, err)
		}
		if c.wantErr != "" && (err == nil || !strings.Contains(err.Error(), c.wantErr) || errors.Is(err, document.ErrMalformed) != (c.wantErr == "malformed")) {
			t.Errorf("%s gave the error %v", c.line, err)
		}
	}
}

// The host makes the edits, where no timeout of a plugin would end them.
func TestTheWorkOnOneRecordIsBounded(t *testing.T) {
	r := sdktest.Value(`{"a":1,"b":"` + strings.Repeat("x", 1<<20) + `"}`)
	line := "[" + strings.Repeat(`["value","fields","a",1,[]],`, 4096) + `["value","remove","a"]]`
	if err := newEditor(t, "", false).Apply(r, []byte(line)); !strings.Contains(fmt.Sprint(err), "4097 times") || errors.Is(err, document.ErrMalformed) {
		t.Errorf("got %v", err)
	}
}

func TestReadingCiphertextFailsTheRecord(t *testing.T) {
	r := row(t)
	layout := r.Origin().ValueSchema
	layout.Encrypted = true
	layout.Types[layout.Types[layout.Root].Fields[0].Type].Encrypted = true
	e := newEditor(t, "", false)
	if err := e.Apply(r, []byte(`[["value","fields","price",1,[]]]`)); err != nil {
		t.Error(err)
	}
	if err := e.Apply(r, []byte(`[["value","fields","mail",1,[]]]`)); err == nil || !strings.Contains(err.Error(), "ENCRYPT") {
		t.Errorf("got %v", err)
	}
}

func TestTheSettingsPathsAreTallied(t *testing.T) {
	e := newEditor(t, "mial,mood", true)
	r := row(t)
	if err := errors.Join(e.Apply(r, []byte(`[["value","strings","mial,mood",0,[]],["value","fields","other",0,[]]]`)), e.CheckStrictPaths(r)); err != nil {
		t.Fatal(err)
	}
	if uses := e.Report(); len(uses) != 2 || uses[0].GetMatched() || strings.Join(uses[0].GetNearest(), ",") != "mail" || !uses[1].GetMatched() {
		t.Errorf("got %v", uses)
	}
	r = sdktest.Value(twice)
	if err := errors.Join(e.Apply(r, nil), e.CheckStrictPaths(r)); err == nil || !strings.Contains(err.Error(), "none of the paths mial,mood") {
		t.Errorf("got %v", err)
	}
}

func TestOnlyLiteralPathsToRemoveAreTallied(t *testing.T) {
	e := newEditor(t, "mood", true)
	for range 2 {
		line := `[["value","remove","mial",true],["value","remove","raw",true],["value","remove","mood",true],["value","remove","data"]]`
		if err := e.Apply(sdktest.Value(`{"mail":1,"raw":2,"mood":3}`), []byte(line)); err != nil {
			t.Fatal(err)
		}
	}
	var got []string
	for _, use := range e.Report() {
		got = append(got, fmt.Sprintf("%s %s %t %s", use.GetSetting(), use.GetPath(), use.GetMatched(), use.GetNearest()))
	}
	if want := "fields mood true [], remove() mial false [mail], remove() raw true []"; strings.Join(got, ", ") != want {
		t.Errorf("got %q", got)
	}
}

// Unlike a plugin, a host edits in several goroutines, which share the layouts and the types that are derived from them.
func TestEditorsShareLayouts(t *testing.T) {
	const (
		edits  = `[["value","put","in.n",1],["value","remove","in.a"],["value","put","m",["members",["k","v"]]],["value","fields","in.n",1,[["in.n",0,2]]]]`
		value  = `{"in":{"a":"x"}}`
		want   = `{"in":{"n":2},"m":{"k":"v"}}`
		avro   = `{"type":"record","name":"R%d","fields":[{"name":"in","type":{"type":"record","name":"In","fields":[{"name":"a","type":"string"}]}}]}`
		rules  = `{"title":"R%d","type":"object","properties":{"in":{"type":"object","properties":{"a":{"type":"string"}}}}}`
		framed = `{"schema":{"name":"R%d","type":"struct","fields":[{"field":"in","type":"struct","fields":[{"field":"a","type":"string"}]}]},"payload":` + value + `}`
	)
	for round := range 30 {
		for _, r := range []*sdk.Record{
			sdktest.AvroJSON(t, fmt.Sprintf(avro, round), value), sdktest.JSONSchema(t, fmt.Sprintf(rules, round), value), sdktest.Value(fmt.Sprintf(framed, round)),
		} {
			origin := r.Origin()
			origin.NewSchemas = wire.NewSchemasAllowed
			var editing sync.WaitGroup
			for range 4 {
				e, own := newEditor(t, "in.a", false), sdk.NewRecord(origin)
				own.Value = r.Value
				editing.Go(func() {
					document.AppendLine(nil, payload.Value(own))
					err := e.Apply(own, []byte(edits))
					if got := string(document.AppendLine(nil, payload.Value(own))); err != nil || got != want+"\n" {
						t.Errorf("got %s, %v", got, err)
					}
				})
			}
			editing.Wait()
		}
	}
}

func FuzzDocumentsAndEdits(f *testing.F) {
	for _, c := range editCases {
		f.Add(twice, c.line)
	}
	f.Fuzz(func(t *testing.T, value, line string) {
		r := sdktest.Value(value)
		given, _ := r.Value.Get()
		text, rest, _ := strings.Cut(string(document.AppendLine(nil, payload.Value(r))), "\n")
		if rest != "" || value != "" && !json.Valid([]byte(text)) && len(value) < 5000 { // encoding/json has a limit of depth
			t.Errorf("the document is %q", text)
		}
		_ = newEditor(t, "a", true).Apply(r, []byte(line)) // any error will do
		if string(given) != value {
			t.Error("the record's own bytes were changed")
		}
	})
}
