package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kmend/kmend/sdk"
	"github.com/kmend/kmend/sdk/sdktest"
)

// describe gives a record's value, and then whatever else it has.
func describe(r *sdk.Record) string {
	text := func(d sdk.Data) string {
		if b, ok := d.Get(); ok {
			return string(b)
		}
		return "NULL"
	}
	if r == nil {
		return "FAILED"
	}
	if r.Dropped() {
		return "DROPPED"
	}
	words := []string{text(r.Value)}
	if !r.Key.Equal(sdk.Null()) {
		words = append(words, "key:"+text(r.Key))
	}
	for _, h := range r.Headers {
		words = append(words, "header:"+h.Name+"="+text(h.Value))
	}
	if r.Topic() != "test" {
		words = append(words, "topic:"+r.Topic())
	}
	return strings.Join(words, " | ")
}

// recordOf reads what describe writes.
func recordOf(description string) *sdk.Record {
	data := func(text string) sdk.Data {
		if text == "NULL" {
			return sdk.Null()
		}
		return sdk.Bytes([]byte(text))
	}
	words := strings.Split(description, " | ")
	r := sdktest.Value("")
	r.Value = data(words[0])
	for _, word := range words[1:] {
		if key, ok := strings.CutPrefix(word, "key:"); ok {
			r.Key = data(key)
			continue
		}
		name, value, _ := strings.Cut(strings.TrimPrefix(word, "header:"), "=")
		r.Headers = append(r.Headers, sdk.Header{Name: name, Value: data(value)})
	}
	return r
}

// Each line is: [WHEN then] DO on RECORD => RESULT, or a part of the error after FAILED.
func TestStatements(t *testing.T) {
	for _, c := range cases(`
		value.c == "EUT" then value.c = "EUR" on { "n":1.10, "c" : "EUT" } => { "n":1.10, "c" : "EUR" }
		value.c == "EUT" then value.c = "EUR" on {"c":"\u0045UT"} => {"c":"\u0045UR"}
		value.c == "EUT" then value.c = "EUR" on {"c":"USD","d":"EUT"} => {"c":"USD","d":"EUT"}
		value.c == "EUT" then value.c = "EUR" on {"c":"EUT" => FAILED when, line 1, column 7: the value is unreadable
		value.c == "EUT" then value.c = "EUR" on no JSON => no JSON
		offset == 9 && value.c == 1 then drop on no JSON => no JSON
		value.a == 1 then value.a = 2; value.b = value.a + 1 on {"a":1} => {"a":2,"b":3}
		value.u.*.m = lower(it) + value.s on {"u":[{"m":"A"},{"m":null},{},{"m":"B"}],"s":"!"} => {"u":[{"m":"a!"},{"m":null},{},{"m":"b!"}],"s":"!"}
		value.u[*].m = 0; value.u[1]["a.b"] = true on {"u":[{"m":1},{}]} => {"u":[{"m":0},{"a.b":true}]}
		value.* = type(it) == "string" ? trim(it) : it on {"a":" x ","0":[1.0 ],"b.c":" y"} => {"a":"x","0":[1.0 ],"b.c":"y"}
		value.* = it + 1 on [1, 2] => [2, 3]
		value.a = lower(it); value.b.c = 1 on {} => {"b":{"c":1}}
		value.a = it on {"a": 1E+2} => {"a": 1E+2}
		value.in.id = it + 1 on {"in":"{\"id\": 7}"} => {"in":"{\"id\": 8}"}
		value.in = fromJSON(it) on {"in":"{\"id\":1.10}"} => {"in":{"id":1.10}}
		value.b = bytes(upper(it)) on {"b":"a"} => {"b":"QQ=="}
		value.at = date(it) on {"at":0} => {"at":"1970-01-01T00:00:00Z"}
		remove value.a, value.u.*.b on {"a":1,"u":[{"b":2,"c":3}]} => {"u":[{"c":3}]}
		remove value.l.0, value.l.1, value.l.3.a on {"l":[0,1,{"a":2},{"a":3}]} => {"l":[{"a":2},{}]}
		remove value.0, value.*.0, value.1.1 on [[1,2],[3,4,5]] => [[5]]
		remove value.*, key.* on [1, 2] | key:{"a":1,"a":2} => [] | key:{}
		value.id = 1 on "{\"id\":4}" => FAILED put fix-json with unquote=true before this step
		remove value.* on no JSON => FAILED no JSON object or array
		remove value.* on {"schema":{"type":"struct","fields":[{"field":"a","type":"int8"}]},"payload":{"a":1}} => {"schema":{"type":"struct","fields":[]},"payload":{}}
		remove value.l.0; remove value.l.1 on {"l":[0,1,2]} => {"l":[1]}
		rename value = replace(it, ".", "_") on {"a.b":{"c.d":[{"e.f":"g.h"}]}} => {"a_b":{"c_d":[{"e_f":"g.h"}]}}
		rename value.l.*.a = "b" on {"a":0,"l":[{"a" : {"a":1}}]} => {"a":0,"l":[{"b" : {"a":1}}]}
		rename value.a = "b" on {"a":1,"b":2} => FAILED same name
		value.a = "x as y" on {"a":1} => {"a":"x as y"}
		value.a = date(it) as timestamp; value.b = date(it) as date on {"a":"1970-01-01T01:00:01+01:00","b":"1969-12-31"} => {"a":1000,"b":-1}
		value.a = date(it) as date on {"a":"1970-01-01 10:00:00"} => FAILED time of day
		rename value.a = upper(it) on {"a":{"b":1},"c":2} => {"a":{"B":1},"c":2}
		rename value = lower(it) on {"a":1,"A":2} => FAILED same name
		rename value = value.none + it on {"a":1} => FAILED a name is a string, and this is nil
		value.a == 1 then drop on {"a":1} => DROPPED
		value.a = 1; fail "it's wrong" on {} => FAILED it's wrong

		value.a = nil on {"a":1} => {"a":null}
		value.a = it == 1 ? nil : it on {"a":1} => {"a":null}
		value.a = value.b on {"a":1,"b":null} => {"a":null,"b":null}
		value.a = value.typo ?? nil on {"a":1} => {"a":null}
		value.a = lower(value.typo) ?? it on {"a":1} => {"a":1}
		value.a = value.typo on {} => {}
		value.a = value.typo on {"a":1} => FAILED do, line 1, column 1: the expression gives nil
		value.a = it + value.b on {"a":1,"b":null} => FAILED would wipe out a value
		value.a = map(value.typo, #) on {"a":1} => FAILED would wipe out a value
		value = value.typo on {"a":1} => FAILED would wipe out a value
		key = value.typo on {} | key:k => FAILED would wipe out a value
		headers.h = value.typo on {} | header:h=1 => FAILED would wipe out a value
		value.*.a = value.b.c on {"b":{"c":null},"d":{"a":1}} => {"b":{"c":null},"d":{"a":null}}
		topic = value.t on {"t":"a/b"} => FAILED 1 to 249
		topic = value.typo on {} => FAILED the topic's name is nil

		value = "{}" on {"a": => {}
		value = {b: 1, a: [nil]} on poison => {"a":[null],"b":1}
		value = nil on poison => NULL
		value = value.after on {"after":{"a":1}} => {"a":1}
		value = value on { "b":1, "a":2 } => { "b":1, "a":2 }
		value = replace(it, "oi", "ri") on poison => prison
		value = fromJSON(it) on "{\"b\":1, \"a\":2}" => {"b":1, "a":2}
		key == nil || key == "" then key = value.id on {"id":7} | key: => {"id":7} | key:7
		key = value.id as string on {"id":"k"} => {"id":"k"} | key:k
		key = int(it) as int64; key = value.none as int64 on {} => {}
		value = offset as int64 on NULL => 0
		key.id = it + 1 on {} | key:{"id":1} => {} | key:{"id":2}

		value.a = 1; remove value.b; rename value = it + "x"; value.* = 1; value = lower(it) on NULL => NULL
		key = lower(it); headers.h = 1; topic = it + ".x" on NULL | key:K => NULL | key:k | header:h=1 | topic:test.x
		key = value.id ?? "none"; topic = value.t; value = {id: value.id} on NULL | key:k => NULL | key:k
		key = get(value, "id") ?? "none"; topic = value[key] ?? "none" on NULL | key:k => NULL | key:k
		value[key] == nil then key = "none" on NULL | key:k => NULL | key:k
		value.id == nil then headers.h = 1; fail "no id" on NULL => NULL
		value.id == nil then drop on NULL => DROPPED
		value == nil then value = "{}"; value.deleted = true on NULL => {"deleted":true}
		value == nil then fail "tombstone" on NULL => FAILED tombstone
		value.a == 1 then value = nil; headers.h = 1 on {"a":1} => NULL | header:h=1

		headers.x-y = it + "!"; headers.none = it + "!" on {} | header:x-y=1 | header:x-y=2 => {} | header:x-y=1! | header:x-y=2!
		headers.a = 1.50; headers["b.c"] = nil on {} => {} | header:a=1.50 | header:b.c=NULL
		remove headers.a on {} | header:a=1 | header:b=2 | header:a=3 => {} | header:b=2
		remove headers.* on NULL | header:a=1 | header:__key_schema_id=i => NULL | header:__key_schema_id=i
		headers.* = "x"; rename headers = upper(it) on NULL | header:a=1 | header:__key_schema_id=i => NULL | header:A=x | header:__key_schema_id=i
		headers = {c: 3, b: "2"} on NULL | header:a=1 | header:__key_schema_id=i | header:b=2 => NULL | header:__key_schema_id=i | header:b=2 | header:c=3
		rename headers.a = "b" on {} | header:a=1 => {} | header:b=1
		rename headers.a = "__key_schema_id" on {} | header:a=1 => FAILED holds a schema's id
		headers = {__key_schema_id: 1} on {} => FAILED holds a schema's id
	`) {
		do, record, _ := strings.Cut(c[0], " on ")
		config := sdktest.Config{"do": do}
		if when, rest, ok := strings.Cut(do, " then "); ok {
			config = sdktest.Config{"when": when, "do": rest}
		}
		mended, err := sdktest.Start(t, spec, config).Mend(recordOf(record))
		if cause, fails := strings.CutPrefix(c[1], "FAILED "); fails && !strings.Contains(fmt.Sprint(err), cause) || !fails && describe(mended) != c[1] {
			t.Errorf("%s\n got %s, error %v\nwant %s", c[0], describe(mended), err, c[1])
		}
	}
}

func TestAWildcardsErrorNamesNoMember(t *testing.T) {
	record := sdktest.Value(`{"schema":{"type":"map","keys":{"type":"string"},"values":{"type":"int8"}},"payload":{"ann at byte 1\n@example.com":5}}`)
	_, err := sdktest.Start(t, spec, sdktest.Config{"do": "value.* = it * 1000"}).Mend(record)
	if text := fmt.Sprint(err); !strings.Contains(text, "the field * at byte 116 cannot hold") || strings.Contains(text, "ann ") || strings.Contains(text, "example") {
		t.Errorf("got %v", err)
	}
}

func TestAResultThatTheTypeCannotHoldFails(t *testing.T) {
	const schema = `{"type":"record","name":"r","fields":[{"name":"count","type":"int"},{"name":"ratio","type":"double"},` +
		`{"name":"price","type":{"type":"bytes","logicalType":"decimal","precision":4,"scale":2}}]}`
	const half = "\x00\x00\x00\x00\x00\x00\xe0\x3f"
	record := sdktest.Avro(t, schema, []byte("\x06"+half+"\x04\x04\xe2")) // 3, 0.5 and 12.50
	for do, want := range map[string]string{
		"value.count = it / 2":                             "count",
		"value.count = it * 2 ** 31":                       "count",
		"value.count = nil":                                "count",
		"value.price = it / 3":                             "price",
		"value.price = it * 10":                            "price",
		"value.count = value.price * 2":                    "\x32" + half + "\x04\x04\xe2",
		"value.price = round(it / 3, 2)":                   "\x06" + half + "\x04\x01\xa1",
		"value.ratio = it * 4":                             "\x06\x00\x00\x00\x00\x00\x00\x00\x40\x04\x04\xe2",
		"value.count = value.ratio == 0.5 ? 1 : round(it)": "\x02" + half + "\x04\x04\xe2",
	} {
		mended, err := sdktest.Start(t, spec, sdktest.Config{"do": do}).Mend(record)
		if fails := want[0] >= 'a'; fails && !strings.Contains(fmt.Sprint(err), want) || !fails && describe(mended) != "\x00\x00\x00\x00\x01"+want {
			t.Errorf("%s: got %q, error %v; want %q", do, describe(mended), err, want)
		}
	}
}

func TestFollowsTheRulesForPlugins(t *testing.T) {
	for _, config := range []sdktest.Config{
		{"do": "value.users.*.mail = lower(it); remove value.n; rename value.map = upper(it); value.new = keys(value.map)"},
		{"when": `value.s startsWith "Gr" || value.a in ["x", "y"]`, "do": `value = "gone"`},
		{"do": "value.* = it; key = sha256(it); topic = it + string(partition)"},
	} {
		sdktest.Start(t, spec, config).Check(sampleRecord())
	}
}

func opened(t *testing.T, config sdktest.Config) (p *edit, err error) {
	p = new(edit)
	for key, into := range map[string]*setting{"when": &p.When, "do": &p.Do, "file": &p.File} {
		if text, ok := config[key]; ok {
			into.text, into.isGiven = text, true
		}
	}
	p.KeyFile = config["hmac.key.file"]
	if err := p.Validate(); err != nil {
		return nil, err
	}
	if err := p.ValidateFormats(sdk.NewRecord(sdk.Origin{KeyFormat: sdk.FormatText})); err != nil {
		return nil, err
	}
	return p, p.Open(t.Context())
}

func TestTriggers(t *testing.T) {
	for _, c := range cases(`
		value.c == "EUT" => EUT
		"EUT" == value.a.c && offset > 1 => EUT
		value.n > 1 and value contains "EUT" => EUT
		value.c in ["A", "B"] || value.d endsWith "C" => A B C
		value.c == "EUT" || offset > 1 => none
		value.c != "EUT" => none
		not (value.c == "EUT") => none
		value.c not in ["EUT"] => none
		(value.c ?? "EUT") == "EUT" => none
		upper(value.c) == "EUT" => none
		key.c == "EUT" => none
		headers.c == "EUT" => none
		value.c in ["A", nil] => none
		value.c == 5 => none
		value.c == "" => none
		value.c == "\ufffd" => none
		"EUT" contains value.c => none
	`) {
		p := &edit{When: setting{text: c[0], isGiven: true}, Do: setting{text: "drop"}}
		if err := p.Validate(); err != nil {
			t.Fatal(err)
		}
		var want []string
		if c[1] != "none" {
			want = append(strings.Fields(c[1]), `\`, "\x00")
		}
		if !slices.Equal(p.Triggers(), want) {
			t.Errorf("%s: got %q, want %q", c[0], p.Triggers(), want)
		}
	}
}

func TestAnEnumMatchesThoughItsSymbolIsNotInTheBytes(t *testing.T) {
	plugin := sdktest.Start(t, spec, sdktest.Config{"when": `value.c == "EUT"`, "do": `value.c = "EUR"`})
	record := sdktest.Avro(t, `{"type":"record","name":"r","fields":[{"name":"c","type":{"type":"enum","name":"e","symbols":["EUR","EUT"]}}]}`, []byte{2})
	if mended, err := plugin.Mend(record); describe(mended) != "\x00\x00\x00\x00\x01\x00" {
		t.Errorf("got %q, error %v", describe(mended), err)
	}
	if _, err := plugin.Mend(sdktest.Value(describe(record))); err == nil {
		t.Error("without its schema, the record must fail")
	}
}

func TestWhichPathsMustExist(t *testing.T) {
	for _, c := range cases(`
		value.a == 1 then value.b = value.c; value.d.* = 1; value.e = it; remove value.f; rename value.g = it => a c d.* e f g
		value.typo == "EUT" then value.typo = "EUR" => typo
		value.a == nil then value.a = 1; value.b = value.b ?? value.c => c
		value.a == nil then drop => a
		value == nil then value = headers.a; remove headers.b, value.c => c
	`) {
		when, do, _ := strings.Cut(c[0], " then ")
		p, err := opened(t, sdktest.Config{"when": when, "do": do})
		if err != nil {
			t.Fatal(err)
		}
		var got []string
		for _, fields := range slices.Concat(p.When.Paths, p.Do.Paths) {
			got = append(got, fields.Paths()...)
		}
		if strings.Join(got, " ") != c[1] {
			t.Errorf("%s: got %q, want %s", c[0], got, c[1])
		}
	}
}

func fileWith(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestFiles(t *testing.T) {
	// The hash is that of: printf ann@example.com | openssl dgst -sha256 -hmac 0123456789abcdef
	const statements, key = "# hide it\nvalue.a = hmac(it)\ntopic = 'b'\n", "0123456789abcdef"
	const want = `{"a":"9f70eb4f1d9f0194d58bc08c41ce2b3b2e4e580a424a246ce2484484122343df"} | topic:b`
	inUTF16 := func(text string) string { return "\xff\xfe" + strings.Join(strings.Split(text, ""), "\x00") + "\x00" }
	withCRLF := func(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") }
	var loaded []string
	for _, save := range []func(string) string{strings.TrimSpace, withCRLF, inUTF16, func(text string) string { return text }} {
		config := sdktest.Config{"file": fileWith(t, save(statements)), "hmac.key.file": fileWith(t, save(key+"\n"))}
		if mended, err := sdktest.Start(t, spec, config).Mend(sdktest.Value(`{"a":"ann@example.com"}`)); describe(mended) != want {
			t.Errorf("got %s, error %v", describe(mended), err)
		}
		p, _ := opened(t, config)
		loaded = append(loaded, string(p.Loaded()))
	}
	other, _ := opened(t, sdktest.Config{"file": fileWith(t, statements), "hmac.key.file": fileWith(t, key+"0")})
	if loaded[1] != loaded[3] || loaded[2] != loaded[3] || loaded[0] == loaded[3] || string(other.Loaded()) == loaded[3] {
		t.Error("Loaded must differ just where the text of a file does")
	}
	if p, _ := opened(t, sdktest.Config{"do": "value.t = topic"}); p.Loaded() != nil || p.RenamesTopics() || !other.RenamesTopics() {
		t.Error("a step declares only the files that it read, and that it routes only if it sets the topic")
	}
}

func TestRefusedSettings(t *testing.T) {
	for want, config := range map[string]sdktest.Config{
		"there are no statements":  {"when": "true"},
		"both set":                 {"do": "drop", "file": "f"},
		"when is empty":            {"do": "drop", "when": ""},
		"do holds no statement":    {"do": "; // nothing"},
		"file holds no statement":  {"file": fileWith(t, "")},
		`file "/nowhere"`:          {"file": "/nowhere"},
		"file, line 2, column 1":   {"file": fileWith(t, "value.a = 1\r\nvalu.b = 2")},
		"can be guessed":           {"do": "drop", "hmac.key.file": fileWith(t, "short\n")},
		"declares the key as text": {"file": fileWith(t, "key.id = 1")},
		"which has no fields":      {"when": "key.id == 1", "do": "drop"},
	} {
		if _, err := opened(t, config); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%v: got %v, want %s", config, err, want)
		}
	}
}
