package payload_test

import (
	"fmt"
	"reflect"
	"testing"

	"github.com/kmend/kmend/sdk"
	"github.com/kmend/kmend/sdk/internal/pathuse"
	"github.com/kmend/kmend/sdk/payload"
)

func TestFieldsText(t *testing.T) {
	for in, want := range map[string]string{
		"":                      "",
		" * ":                   "*",
		"a,*":                   "*",
		" a . b , c d,,":        "a.b,c d",
		"`a,b` . `c``d`,`e`":    "`a,b`.`c``d`,e",
		"u.*.0,`0`,007,`*`,*.*": "u.*.0,`0`,007,`*`,*.*",
	} {
		if got, err := fields(t, in).MarshalText(); string(got) != want || err != nil {
			t.Errorf("%q: got %q, %v", in, got, err)
		}
	}
	for _, in := range []string{"a.", ".a", "a..b", "a.,b", "`a", "`a`b", "a`b`", "a*", "u[0].mail", "**"} {
		if err := new(payload.Fields).UnmarshalText([]byte(in)); err == nil {
			t.Errorf("%q was accepted", in)
		}
	}
}

func FuzzFieldsText(f *testing.F) {
	f.Add("a.*.`b``.`, 0")
	f.Fuzz(func(t *testing.T, list string) {
		var parsed payload.Fields
		if parsed.UnmarshalText([]byte(list)) != nil {
			return
		}
		text, _ := parsed.MarshalText()
		if again, _ := fields(t, string(text)).MarshalText(); string(again) != string(text) {
			t.Errorf("%q became %q", text, again)
		}
	})
}

func TestPathsThatNeverMatched(t *testing.T) {
	type uses = []pathuse.Use
	missed := func(path string, nearest ...string) uses { return uses{{Path: path, Nearest: nearest}} }
	var manyNames []string
	for i := range 1000 {
		manyNames = append(manyNames, fmt.Sprintf(`{"k%03d":{"ssn":"!"}}`, i))
	}
	tests := []struct {
		name, fields string
		values       []string // those with a ! are parsed
		want         uses
	}{
		{"no records", "a", nil, nil},
		{"tombstones only", "a", []string{""}, nil},
		{"everything", "*", []string{`["!"]`}, nil},
		{"deeper", "ssn", []string{`{"before":{"ssn":"1"},"after":{"ssn":"!"},"sn":1}`, `{"after":{"ssn":""}}`}, missed("ssn", "after.ssn", "before.ssn")},
		{"misspelt", "after.ntoe", []string{`{"after":{"note":"!","id":1}}`}, missed("after.ntoe", "after.note")},
		{"letter case", "NOTE", []string{`{"note":"!"}`}, missed("NOTE", "note")},
		{"array", "u.mail", []string{`{"u":[{"mail":"!"},{"mail":""}]}`}, missed("u.mail", "u.*.mail")},
		{"envelope", "payload.s", []string{typed(`{"s":"!"}`)}, missed("payload.s", "s")},
		{"nothing near", "zebra", []string{`{"a":"!"}`}, missed("zebra")},
		{"in no clean record", "zebra", []string{`{"a":""}`}, missed("zebra")},
		{"bounded", "ssn", manyNames, missed("ssn", "k000.ssn", "k001.ssn", "k002.ssn")},
		{"only in records not parsed", "note", []string{`{"a":"!"}`, `{"note":"clean"}`}, nil},
		{"nothing to edit", "a,b,b.c", []string{`{"a":null,"b":{"c":1},"d":"!"}`}, uses{
			{Path: "a", Matched: true}, {Path: "b", Matched: true}, {Path: "b.c", Matched: true},
		}},
		{"late match", "late", append(manyNames, `{"late":"!"}`), uses{{Path: "late", Matched: true}}},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			f := fields(t, tt.fields)
			for _, value := range tt.values {
				if part := payload.Value(record(sdk.FormatUnknown, value)); part.MayContain(f, "!") {
					if err := part.EditStrings(f, replacing("!", "")); err != nil {
						t.Fatal(err)
					}
				}
			}
			if got := pathuse.Of(f); !reflect.DeepEqual(got, tt.want) {
				t.Errorf("got %+v, want %+v", got, tt.want)
			}
		})
	}
}
