package host

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"

	"github.com/kmend/kmend/host/explain"
)

var configForms = map[string]string{
	"wrapped": `{"name": "café", "tasks": [], "config": {"name": "café", "tasks.max": 2, "errors.log.enable": true, "topics.regex": null,
		"transforms.myStep.fields": " a,b ", "output.topic": "clean.${topic}", "transforms.myStep.text": "\ud83d\ude00\\ud83d\\ude00"}}`,
	"flat": "\n" + `{"Name ": "café", "TASKS.MAX": "2", "errors.log.enable": "true", "Transforms.myStep.fields": "a,b",
		"output.topic": "clean.${topic}", "transforms.myStep.text": "\ud83d\ude00\\ud83d\\ude00"}`,
	"properties": "# a comment\n\n  name = café  \ntasks.max: 1\ntasks.max: 2\nerrors.log.enable true\ntransforms.myStep.fields=a,\\\n   b\n" +
		`transforms.myStep.text=\ud83d\ude00\\ud83d\\ude00` + "\noutput.topic=clean.${topic}",
}

func TestEveryFormOfAFileMeansTheSame(t *testing.T) {
	want := Config{
		"name": "café", "tasks.max": "2", "errors.log.enable": "true", "output.topic": "clean.${topic}",
		"transforms.myStep.fields": "a,b", "transforms.myStep.text": `😀\ud83d\ude00`,
	}
	for form, text := range configForms {
		for name, e := range map[string]encoding.Encoding{
			"UTF-8": unicode.UTF8, "BOM": unicode.UTF8BOM, "Latin-1": charmap.ISO8859_1,
			"UTF-16": unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), "UTF-16BE": unicode.UTF16(unicode.BigEndian, unicode.UseBOM),
			"UTF-16 without a mark": unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM),
		} {
			for _, newline := range []string{"\n", "\r\n", "\r"} {
				raw, err := e.NewEncoder().String(strings.ReplaceAll(text, "\n", newline))
				if err != nil {
					t.Fatal(err)
				}
				if got, err := parseConfig([]byte(raw)); err != nil || !maps.Equal(got, want) {
					t.Errorf("%s in %s with %q: got %q, %v", form, name, newline, got, err)
				}
			}
		}
	}
}

func TestMistakesInFilesArePlacedAndNotQuoted(t *testing.T) {
	for text, want := range map[string]string{
		"{\"é\": \"hunter2\",\n}":                "line 1, column 16: remove this trailing comma",
		"{\n  \"a\": “hunter2”}":                 "line 2, column 8: replace this quote",
		"// note\n{\"a\": \"hunter2\"}":          "line 1, column 1: JSON allows no comments",
		"{\"a\": \"hunter2\"\n\"b\": 1}":         "line 2, column 1: this is not valid JSON",
		`{"a": "hunter2\d"}`:                     `column 16: in JSON, write a backslash as \\`,
		"{\"a\": \"hunter2\"\n":                  "line 1, column 16: the JSON ends early",
		"{\r\"a\": \"hunter2\",\r}":              "line 2, column 15: remove this trailing comma",
		"{\"a\": \x93hunter2\x94}":               "line 1, column 7: replace this quote",
		"\u200b{\"a\": \"hunter2\"}":             "line 1, column 1: remove the invisible",
		`transforms.a.regex=hunter2\d{16}`:       `"transforms.a.regex" has a single backslash`,
		`Topics.regex=hunter2-\w+`:               "single backslash",
		`["hunter2"]`:                            "one JSON object",
		`{"topics": ["hunter2"]}`:                `the value of "topics" must be a string`,
		`{"name": "a", "config": {"name": "b"}}`: "differ",
		"topics=a\nTopics=hunter2":               `"Topics" and "topics" are one key with two values`,
		`a=c:\users\hunter2`:                     `write a backslash as \\`,
		"```json\n{\"a\": \"hunter2\"}\n```":     "Markdown",
		"# nothing\n":                            "no settings",
		"ab\x00\x01hunter2":                      "not text",
		strings.Repeat("#", maxConfigFile+1):     "limit of 4 MiB",
	} {
		path := filepath.Join(t.TempDir(), "config")
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		_, err := ReadConfig(path)
		if !errors.Is(err, explain.ErrUsage) || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%.40q: got %v, want %q", text, err, want)
		}
	}
}

func TestStrayCharactersInProperties(t *testing.T) {
	for text, want := range map[string]Config{
		"topics=a, \\  \n   b\nname=n":               {"topics": "a, b", "name": "n"},
		"  name=\\ \n  topics=a":                     {"name": "", "topics": "a"},
		"name=n\\\\ \n  topics=a":                    {"name": `n\`, "topics": "a"},
		"\ufeffname=n\r\n\ufefftopics=a":             {"name": "n", "topics": "a"},
		`sasl.password=a\d`:                          {"sasl.password": "ad"},
		`transforms.a.regex=\\d\t\u0041\.`:           {"transforms.a.regex": "\\d\tA."},
		"connector.class=C\ntransforms.a.regex=\\d+": {"connector.class": "C", "transforms.a.regex": "d+"},
	} {
		if got, err := parseConfig([]byte(text)); err != nil || !maps.Equal(got, want) {
			t.Errorf("%q: got %q, %v", text, got, err)
		}
	}
}

func TestSettingThatIsOneBlankCharacterStays(t *testing.T) {
	got, err := parseConfig([]byte(`{"transforms.a.w": "\u00a0", "transforms.a.x": "\t", "transforms.a.y": " ", "transforms.a.z": "b\u00a0", "name": "\t"}`))
	if err != nil {
		t.Fatal(err)
	}
	got.Set("Transforms.a.v", "\n")
	want := Config{"transforms.a.v": "\n", "transforms.a.w": "\u00a0", "transforms.a.x": "\t", "transforms.a.y": "", "transforms.a.z": "b", "name": ""}
	if !maps.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestSetReplacesAnySpelling(t *testing.T) {
	c := Config{"transforms.myStep.fields": "a", "topics": "x"}
	c.Set("TRANSFORMS.mystep.Fields", "b")
	c.Set(" Topics", " y ")
	if want := (Config{"transforms.mystep.Fields": "b", "topics": "y"}); !maps.Equal(c, want) {
		t.Errorf("got %v", c)
	}
}

func FuzzParseConfig(f *testing.F) {
	for _, text := range configForms {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, raw []byte) {
		config, err := parseConfig(raw)
		if err != nil {
			return
		}
		for _, value := range config {
			if value != strings.TrimSpace(value) && utf8.RuneCountInString(value) > 1 {
				t.Fatalf("%q is not trimmed", value)
			}
		}
		if _, err := newPlan(Options{Config: config}); err != nil && !errors.Is(err, explain.ErrUsage) {
			t.Fatalf("%v is not a usage error", err)
		}
	})
}

// Java's own writer escapes every character but ASCII's letters and digits.
func FuzzProperties(f *testing.F) {
	f.Add("a.b", "x\\ \n 😀", "# note \\")
	f.Fuzz(func(t *testing.T, key, value, comment string) {
		if key == "" || !utf8.ValidString(key+"="+value) || strings.ContainsAny(comment, "\r\n") {
			return
		}
		escaped := func(s string) (out string) {
			for _, r := range s {
				if r > ' ' && r < 0x7f && !strings.ContainsRune(`\=:#!`, r) {
					out += string(r)
					continue
				}
				for _, unit := range utf16.AppendRune(nil, r) {
					out += fmt.Sprintf(`\u%04x`, unit)
				}
			}
			return out
		}
		text := "#" + comment + "\n" + escaped(key) + " = \\\n  " + escaped(value)
		if got, err := parseChainProperties([]byte(text)); err != nil || !maps.Equal(got, map[string]string{key: value}) {
			t.Fatalf("%q: got %q, %v", text, got, err)
		}
	})
}
