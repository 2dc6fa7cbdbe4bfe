package match

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"
)

func wide(order binary.AppendByteOrder, s string) string {
	var b []byte
	for _, u := range utf16.Encode([]rune(s)) {
		b = order.AppendUint16(b, u)
	}
	return string(b)
}

func le(s string) string { return wide(binary.LittleEndian, s) }
func be(s string) string { return wide(binary.BigEndian, s) }

var ordinaryLists = map[string]string{
	"LF":              "zq9-one\nzq9 two\n",
	"CRLF":            "zq9-one\r\nzq9 two",
	"CR":              "zq9-one\rzq9 two\r",
	"mark":            "\ufeffzq9-one\nzq9 two",
	"converted mark":  "ï»¿zq9-one\nzq9 two",
	"converted twice": " ï»¿\ufeffï»¿zq9-one\nzq9 two",
	"padding":         "\n \tzq9-one\u00a0\n\u200b\n\u200ezq9 two\u200b \n\n",
	"joined":          "\ufeffzq9-one\r\n\ufeffzq9 two\r\n",
	"UTF-16":          le("\ufeffzq9-one\r\nzq9 two\r\n"),
	"UTF-16BE":        be("\ufeffzq9-one\nzq9 two"),
	"unmarked UTF-16": le("zq9-one\r\nzq9 two"),
	"unmarked BE":     be("zq9-one\r\nzq9 two"),
	"joined UTF-16":   le("\ufeffzq9-one\r\n\ufeffzq9 two\r\n"),
}

func TestOrdinaryListsReadAlike(t *testing.T) {
	for name, list := range ordinaryLists {
		if got, err := ParseList([]byte(list)); err != nil || !slices.Equal(got, []string{"zq9-one", "zq9 two"}) {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
}

func TestAmbiguousLinesGiveEveryReading(t *testing.T) {
	for list, want := range map[string][]string{
		"\"abcd\"\nefgh":         {`"abcd"`, "efgh", "abcd"},
		`'abcd',`:                {`'abcd',`, "abcd"},
		"“abcd”":                 {"“abcd”", "abcd"},
		`"a\/cd"`:                {`"a\/cd"`, `a\/cd`, "a/cd"},
		"ab\u200bcd":             {"ab\u200bcd", "abcd"},
		"ab\u00a0cd":             {"ab\u00a0cd", "ab cd"},
		"caf\u00e9":              {"caf\u00e9", "cafe\u0301"},
		`"ab""cd"`:               {`"ab""cd"`, `ab""cd`, `ab"cd`},
		`="0042"`:                {`="0042"`, "0042"},
		"abcd;;\n,efgh":          {"abcd;;", ",efgh", "abcd", "efgh"},
		`abcd",`:                 {`abcd",`, "abcd"},
		"abc,":                   {"abc,"},
		`"pin=12;"`:              {`"pin=12;"`, "pin=12;"},
		"ab,cd":                  {"ab,cd"},
		"'API_KEY=a,b'\n\"c,d\"": {"'API_KEY=a,b'", `"c,d"`, "API_KEY=a,b", "c,d"},
		"c2VjcmV0key==":          {"c2VjcmV0key=="},
		"abc\u00c3\u0178":        {"abc\u00c3\u0178", "abcA\u0303Y\u0308", "abc\u00df"},
		"#abc\n7":                {"#abc", "7"},
		le("\ufeffпарол😀\n"):     {"парол😀"},
	} {
		if got, err := ParseList([]byte(list)); err != nil || !slices.Equal(got, want) {
			t.Errorf("%q: got %q, %v; want %q", list, got, err, want)
		}
	}
}

func TestListErrorsNameTheLine(t *testing.T) {
	long := strings.Repeat("zq9", 30) + "\n"
	for list, want := range map[string]string{
		"":                                "empty",
		"\ufeff \r\n\u200b":               "empty",
		"zq9a\r\n\r\nzq9\xe9":             "line 3 is not UTF-8",
		"zq9a\ufeffzq9b":                  "line 1 has a byte order mark",
		"Key ID,Secret key\r\nzq9a,zq9b":  "line 1 has several columns",
		"Title\n\nid;note\nzq9a;\nzq9b;x": "line 3 has several columns",
		"\"zq9a\"\t1\n\"zq9b\"\t2":        "line 1 has several columns",
		"z\x00q9":                         "line 1 may not be UTF-16",
		" id | name\n---+---\n zq9a | b\n zq9c | d\n(2 rows)": "line 1 has several columns",
		`["zq9a", "zq9b"]`:                    "JSON array",
		"zq9a\n4.11111E+15":                   "line 2 is a number that a spreadsheet has rounded",
		"export A=zq9a":                       "line 1 looks like NAME=secret",
		"aws_secret_access_key = zq9a":        "looks like NAME=secret",
		"Password: zq9a":                      "looks like NAME=secret",
		"{\\rtf1\\ansi\n\\f0 zq9a}":           "not plain text",
		"PK\x03\x04\x14\x00zq9a":              "not plain text",
		"zq9\ufffd":                           "line 1 holds U+FFFD",
		"zq9a\nzq9\x1b[0m":                    "line 2 holds a control",
		"zq9a\n\"\"":                          "line 2 holds only quotes",
		`"zq9a\nzq9b"`:                        "line 1 is in quotes",
		le("\ufeffzq9a\r\n") + "zq9b\r\n":     "line 2 may not be UTF-16",
		le("\ufeffzq9a\r\n") + "7\n":          "line 2 may not be UTF-16",
		le("\ufeffzq9a\n") + be("zq9b"):       "line 2 may not be UTF-16",
		le("\ufeffzq9a\n") + be("\ufeffzq9b"): "line 2 may not be UTF-16",
		"zq9a\r\n" + le("\ufeffzq9b"):         "line 1 may not be UTF-16",
		long + le("zq9b"):                     "line 2 holds a control",
		le("\ufeffzq9a") + "z":                "line 1 holds U+FFFD",
		le("\ufeffzq9a") + "\x00\xd8":         "line 1 holds U+FFFD",
		"\xff\xfe\x00\x00z\x00\x00\x00":       "line 1 holds a control",
		strings.Repeat("z\n", maxListItems+1): "over 1000000 items",
	} {
		if _, err := ParseList([]byte(list)); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "zq9") {
			t.Errorf("%.40q: got %v, want %q", list, err, want)
		}
	}
}

func TestListsOfIDs(t *testing.T) {
	for list, want := range map[string]string{
		"7,\n'08\n9":                     "[[7, 7] ['08 08] [9]] <nil>",
		"- 7\n|  8 |\na|b\n-9":           "[[- 7 7] [|  8 | 8] [a|b] [-9]] <nil>",
		"user_id=7":                      "[[user_id=7]] <nil>",
		`{"a":1,"b":2}`:                  `[[{"a":1,"b":2}]] <nil>`,
		"Ada\nChen\nLovelace, Ada\nOmar": "[[Ada] [Chen] [Lovelace, Ada] [Omar]] <nil>",
		"7, 8, 9":                        "line 1 has several columns",
		"7,Ada":                          "line 1 has several columns",
	} {
		if got := fmt.Sprint(ParseLines([]byte(list))); !strings.Contains(got, want) {
			t.Errorf("%q: got %s", list, got)
		}
	}
}

func TestQuotedSecrets(t *testing.T) {
	items, _ := ParseList([]byte(`"abcd"`))
	b := []byte(`["abcd"] abcd`)
	if compile(t, items).Mask(b, '*'); string(b) != `["****"] ****` {
		t.Errorf("got %s", b)
	}
	items, _ = ParseList([]byte("abcd\n'ab'\nefgh"))
	if _, err := New(items, nil); err == nil || !strings.Contains(err.Error(), "secret 2 ") {
		t.Errorf("got %v", err)
	}
}

// A host parses a list, and hands it to a plugin that parses it again.
func FuzzParseList(f *testing.F) {
	for _, list := range ordinaryLists {
		f.Add([]byte(list))
	}
	f.Add([]byte("'\"a\u200bé\\/\"',\n"))
	f.Add([]byte("\"ï»¿abcd\"\n,ï»¿efgh"))
	f.Fuzz(func(t *testing.T, data []byte) {
		items, err := ParseList(data)
		if err != nil {
			return
		}
		again, err := ParseList([]byte(strings.Join(items, "\n")))
		if err != nil || len(again) < len(items) || !slices.Equal(again[:len(items)], items) {
			t.Fatalf("%q became %q, %v", items, again, err)
		}
	})
}
