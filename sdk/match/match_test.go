package match

import (
	"encoding/base64"
	"regexp"
	"strings"
	"testing"
)

func compile(t testing.TB, literals []string, patterns ...string) *Matcher {
	t.Helper()
	var res []*regexp.Regexp
	for _, p := range patterns {
		res = append(res, regexp.MustCompile(p))
	}
	m, err := New(literals, res)
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func b64(s string) string { return base64.StdEncoding.EncodeToString([]byte(s)) }

func TestMask(t *testing.T) {
	for _, tt := range []struct{ name, secrets, regex, in, want string }{
		{"raw", "hunter2", "", "a hunter2 b hunter2", "a ******* b *******"},
		{"near miss", "hunter2", "", "hunter3 Hunter2 hunter", ""},
		{"short escapes", `a/b"c`, "", `"a\/b\"c"`, `"*******"`},
		{"surrogates", "p😀é", "", `"\u0070\uD83d\ude00\u00E9!"`, `"************************!"`},
		{"JSON in JSON", `a"bc`, "", `"{\"k\":\"a\\\"bc\"}"`, `"{\"k\":\"*******\"}"`},
		{"ends in a backslash", `abc\`, "", `["abc\\","abc%5C"]`, `["*****","******"]`},
		{"starts inside an escape", "nabc", "", `"x\nabc"`, `"x*****"`},
		{"starts inside a nested escape", "nabc", "", `"x\\nabc"`, `"x******"`},
		{"percent", "a b/é", "", "?a+%62%2f%C3%a9&", "?**************&"},
		{"plus and space", "a+b c", "", "a+b%20c a%2Bb+c a+b+c", "******* ******* *****"},
		{"percent in JSON", "a&b c", "", `"a\u0026b%20c"`, `"************"`},
		{"length 92 in binary", "token", "", "\x00\\token\x02", "\x00\\*****\x02"},
		{"length 37 in Protobuf", "abcdef", "", "\n%abcdef", "\n%******"},
		{"overlap", "abcd|cdef", "", "_abcdef_", "_******_"},
		{"overlap across spellings", "abcd|cd/f", "", `_abcd\/f_`, "_*******_"},
		{"prefixes", "abcd|abcdef|abcdeg", "", "abcdef abcdex", "****** ****ex"},
		{"self overlap", "abab", "", "ababab", "******"},
		{"mask would spell a secret", "a***", "", "aaaa***", "aaa####"},
		{"base64", "hunter2", "", "dTpodW50ZXIyIQ==", "dToqKioqKioqIQ=="},
		{"base64 with another last bit", "hunter2", "", "dTpodW50ZXIzIQ==", ""},
		{"base64 core alone", "abcd", "", "YWJjZ. YWJjZw", ""},
		{"base64 escapes move", "abc???", "", `"YWJjPz8\/"`, `"Kio\/Kioq"`},
		{"hex", "hunter2", "", "0x68756E7465723221 f68756e74657232", "0x2A2A2A2A2A2A2A21 f2a2a2a2a2a2a2a"},
		{"UTF-16", "abcd", "", "\xff\xfex\x00a\x00b\x00c\x00d\x00\xac\x20", "\xff\xfex\x00*\x00*\x00*\x00*\x00\xac\x20"},
		{"UTF-16 without ASCII", "ключ", "", "\x04\x4f\x04\x3a\x04\x3b\x04\x4e\x04\x47\x04\x4f", "\x04\x4f\x00*\x00*\x00*\x00*\x04\x4f"},
		{"UTF-16 in a JSON string", "abcd", "", `"a\u0000b\u0000c\u0000d\u0000"`, `"*\u0000*\u0000*\u0000*\u0000"`},
		{"base64 after a path", "hunter2", "", "/v1/a/aHVudGVyMg", "/v1/a/KioqKioqKg"},
		{"a number in JSON in base64", "41111111", "", b64(`{"n":41111111,"m":1}`), b64(`{"n":0       ,"m":1}`)},
		{"a member of JSON in base64", `"pw":"ab"`, "", b64(`{"pw":"ab"}`), b64(`{"**":"**"}`)},
		{"regex in base64", "", `\d{3}-\d\d-\d{4}`, b64("123-45-6789"), b64("***********")},
		{"regex in binary data in base64", "", `sk_live_\w+`, b64("\x00\x9csk_live_4eC39\x02"), b64("\x00\x9c*************\x02")},
		{"regex in too little text in base64", "", `\w+@\w+`, b64("Xq@7z"), ""},
		{"JSON in base64", `a"bc`, "", "ImFcImJjIg==", "IioqKioqIg=="},
		{"regex", "", `\d{4}`, "pin 1234.", "pin ****."},
		{"regex under escapes", "", `\w+@\w+`, "to=al%40example", "to=************"},
		{"regex ends inside an escape", "", `key.{3}`, `"key\u00e9 and"`, `"***********nd"`},
		{"regex that matches masks", "", `\S{6,}`, "a secret b", "a ****** b"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			m := compile(t, strings.FieldsFunc(tt.secrets, func(r rune) bool { return r == '|' }), strings.Fields(tt.regex)...)
			b, found := []byte(tt.in), tt.want != ""
			if m.Match(b) != found || m.Mask(b, '*') != found {
				t.Fatalf("found = %t, want %t", !found, found)
			}
			if found && string(b) != tt.want || !found && string(b) != tt.in {
				t.Errorf("got %q, want %q", b, tt.want)
			}
			if m.Match(b) {
				t.Errorf("%q still matches", b)
			}
		})
	}
}

func TestNewRefuses(t *testing.T) {
	for want, literals := range map[string][]string{
		"no secret":           nil,
		"secret 2 is under 4": {"long enough", "zq9"},
		"secret 1 is over":    {strings.Repeat("zq9", maxSecret)},
		"only asterisks":      {"*****"},
	} {
		if _, err := New(literals, nil); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "zq9") {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	for _, p := range []string{``, `z*`, `zq9|`, `\b`, `^(zq9)?$`, `(?:z{0,3})+`} {
		if _, err := New(nil, []*regexp.Regexp{regexp.MustCompile(p)}); err == nil || strings.Contains(err.Error(), "zq9") {
			t.Errorf("%q: got %v", p, err)
		}
	}
}
