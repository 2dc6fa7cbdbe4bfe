package erasure

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/binary"
	"encoding/csv"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"strconv"
	"strings"
	"testing"

	"github.com/kmend/kmend/host"
	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/internal/findings"
	"github.com/kmend/kmend/sdk/pseudonym"
	"github.com/kmend/kmend/sdk/wire"
)

const (
	anna   = "anna@example.com"
	number = "7654321"
	uuid   = "3f2b8c1e-9d4a-4f6b-8a2c-5e7d9b1c3a4f"
	window = "\x00\x00\x01\x9b\x76\xda\xa8\x00"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func testKey(t testing.TB) *pseudonym.Key {
	path := filepath.Join(t.TempDir(), "key")
	must(t, os.WriteFile(path, []byte("00112233445566778899aabbccddeeff"), 0o600))
	key, err := pseudonym.ReadKey(path)
	must(t, err)
	return key
}

func listOf(t testing.TB, ids ...string) *List {
	var items [][]string
	for _, id := range ids {
		items = append(items, []string{id})
	}
	list, err := NewList(items)
	must(t, err)
	return list
}

func testSchemas(t testing.TB) *host.Schemas {
	dir := t.TempDir()
	for name, text := range map[string]string{
		"1.avsc": `"string"`,
		"2.avsc": `"long"`,
		"3.avsc": `{"type":"record","name":"R","fields":[{"name":"user","type":"long"},{"name":"note","type":["null","string"]},
			{"name":"roles","type":{"type":"map","values":"int"}},{"name":"raw","type":"bytes"}]}`,
		"4.proto": `syntax = "proto3"; message M { int64 user = 1; string mail = 2; map<int64, bool> seen = 3; }`,
		"5.avsc":  `{"type":"record","name":"U","fields":[{"name":"id","type":{"type":"string","logicalType":"uuid"}}]}`,
	} {
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	schemas, err := host.NewSchemas(host.Options{SchemaDir: dir})
	must(t, err)
	return schemas
}

func newFinder(t testing.TB, fields, skipFields string, ids ...string) *Finder {
	list := listOf(t, ids...)
	must(t, list.UseKey(testKey(t)))
	search, err := NewSearch(list, strings.Fields(fields), strings.Fields(skipFields), false)
	must(t, err)
	return search.NewFinder(testSchemas(t))
}

func integer(text string) int64 {
	n, _ := strconv.ParseInt(text, 10, 64)
	return n
}

func framed(id byte, body string) string { return "\x00\x00\x00\x00" + string(id) + body }
func avroLong(text string) string        { return string(binary.AppendVarint(nil, integer(text))) }
func avroString(text string) string      { return avroLong(strconv.Itoa(len(text))) + text }
func varint(text string) string          { return string(binary.AppendUvarint(nil, uint64(integer(text)))) }
func long(text string) string {
	return string(binary.BigEndian.AppendUint64(nil, uint64(integer(text))))
}

func key(text string) host.Record   { return host.Record{Key: []byte(text)} }
func value(text string) host.Record { return host.Record{Value: []byte(text)} }
func header(name, text string) host.Record {
	return host.Record{Headers: []host.Header{{Name: []byte(name), Value: []byte(text)}}}
}

func show(r host.Record) string { return fmt.Sprintf("%q %q %q", r.Key, r.Value, r.Headers) }

// Each form is built once with the id and once with its pseudonym, which is so the same in all of them.
func TestEveryFormGetsTheSamePseudonym(t *testing.T) {
	type form = func(id string) host.Record
	inJSON := func(format string) form { return func(id string) host.Record { return value(fmt.Sprintf(format, id)) } }
	ofText := map[string]form{
		"key": key, "value": value,
		"header":              func(id string) host.Record { return header("from", id) },
		"header's name":       func(id string) host.Record { return header(id, "x") },
		"JSON header":         func(id string) host.Record { return header("user", `{"id":"`+id+`"}`) },
		"JSON key":            func(id string) host.Record { return key(`{"shop":7,"user":"` + id + `"}`) },
		"JSON string key":     func(id string) host.Record { return key(`"` + id + `"`) },
		"Avro key":            func(id string) host.Record { return key(framed(1, avroString(id))) },
		"windowed key":        func(id string) host.Record { return key(id + window) },
		"changelog's key":     func(id string) host.Record { return key(id + window + "\x00\x00\x00\x01") },
		"session's key":       func(id string) host.Record { return key(id + window + window) },
		"windowed JSON key":   func(id string) host.Record { return key(`{"user":"` + id + `"}` + window) },
		"windowed Avro key":   func(id string) host.Record { return key(framed(1, avroString(id)) + window) },
		"field":               inJSON(`{"a":[{"to":"%s"}], "other":"johanna@example.com"}`),
		"member's name":       inJSON(`{"roles":{"%s":"admin"}}`),
		"JSON in a string":    inJSON(`{"body":"{\"to\":\"%s\"}"}`),
		"JSON two strings in": inJSON(`{"body":"{\"b\":\"[\\\"%s\\\"]\"}"}`),
		"envelope":            inJSON(`{"schema":{"type":"struct","fields":[{"field":"to","type":"string"}]},"payload":{"to":"%s"}}`),
		"Avro string, map key": func(id string) host.Record {
			return value(framed(3, "\x02\x02"+avroString(id)+"\x02"+avroString(id)+"\x02\x00\x00"))
		},
		"Avro JSON and bytes": func(id string) host.Record {
			return value(framed(3, "\x02\x02"+avroString(`["`+id+`"]`)+"\x00"+avroString(id)))
		},
		"Protobuf string": func(id string) host.Record { return value(framed(4, "\x00\x12"+string(byte(len(id)))+id)) },
	}
	ofNumber := map[string]form{
		"JSON number":       inJSON(`{"user":%s,"other":17654321}`),
		"JSON double":       inJSON(`{"user":%s.0}`),
		"long key":          func(id string) host.Record { return key(long(id)) },
		"int key":           func(id string) host.Record { return key(long(id)[4:]) },
		"windowed long key": func(id string) host.Record { return key(long(id) + window) },
		"long header":       func(id string) host.Record { return header("user", long(id)) },
		"Avro long key":     func(id string) host.Record { return key(framed(2, avroLong(id))) },
		"Avro long":         func(id string) host.Record { return value(framed(3, avroLong(id)+"\x00\x00\x00")) },
		"Protobuf int64":    func(id string) host.Record { return value(framed(4, "\x00\x08"+varint(id))) },
	}
	ofUUID := map[string]form{
		"Avro uuid": func(id string) host.Record { return value(framed(5, avroString(id))) },
		"binary key": func(id string) host.Record {
			b, _ := hex.DecodeString(strings.ReplaceAll(id, "-", ""))
			return key(string(b))
		},
	}
	f := newFinder(t, "", "", anna, number, uuid, "jürgen@example.de", "987654321")
	check := func(forms map[string]form, ids ...string) {
		for name, form := range forms {
			for _, id := range ids {
				r, want := form(id), form(f.maker.Text(id))
				found, err := f.Check(t.Context(), &r, false)
				must(t, err)
				got, failure, err := f.Replace(t.Context(), &r, false)
				must(t, errors.Join(failure, err))
				if before := form(id); len(found.Items) != 1 || !wire.Same(&got, &want) || !wire.Same(&r, &before) {
					t.Errorf("%s with %s: found %v, and made %s, want %s", name, id, found, show(got), show(want))
				}
				if left, _ := f.Find(t.Context(), &got); !reflect.DeepEqual(left, Found{}) && left.Reason != findings.PseudonymTaken {
					t.Errorf("%s with %s: afterwards found %v", name, id, left)
				}
				if text := fmt.Sprint(found.Places); strings.Contains(text, id[:5]) {
					t.Errorf("%s: the places show the id: %s", name, text)
				}
			}
		}
	}
	check(ofText, anna, "Anna@EXAMPLE.com", "JÜRGEN@example.de", number, uuid)
	check(ofNumber, number, "987654321")
	check(ofUUID, uuid)
}

func TestEscapedIDKeepsTheSize(t *testing.T) {
	f := newFinder(t, "", "", "jürgen@example.de")
	r := key(`{"to":"j\u00fcrgen\u0040example.de"}`)
	got, failure, err := f.Replace(t.Context(), &r, false)
	must(t, errors.Join(failure, err))
	if want := `{"to":"` + f.maker.Text("jürgen@example.de") + `"}`; len(got.Key) != len(r.Key) || strings.TrimSpace(strings.ReplaceAll(string(got.Key), `\u0040`, "@")) != want {
		t.Errorf("got %q, want %q in %d bytes", got.Key, want, len(r.Key))
	}
}

func TestCompressedValues(t *testing.T) {
	f := newFinder(t, "", "", anna)
	var zipped bytes.Buffer
	w := gzip.NewWriter(&zipped)
	fmt.Fprintf(w, `{"to":%q,"text":"a long enough text, a long enough text"}`, anna)
	must(t, w.Close())
	for prefix, stored := range map[string]string{"": zipped.String(), `{"z":"`: `{"z":"` + base64.StdEncoding.EncodeToString(zipped.Bytes()) + `"}`} {
		r := value(stored)
		got, failure, err := f.Replace(t.Context(), &r, false)
		must(t, errors.Join(failure, err))
		data := got.Value
		if prefix != "" {
			data, err = base64.StdEncoding.DecodeString(strings.Split(string(data), `"`)[3])
			must(t, err)
		}
		unzip, err := gzip.NewReader(bytes.NewReader(data))
		must(t, err)
		content, err := io.ReadAll(unzip)
		if err != nil || !strings.HasPrefix(string(content), `{"to":"`+f.maker.Text(anna)+`",`) {
			t.Errorf("got %q, %v", content, err)
		}
	}
}

func TestWhatIsNotReplaced(t *testing.T) {
	const unrelated findings.Reason = ""
	for _, c := range []struct {
		fields, skip string
		record       host.Record
		want         findings.Reason
	}{
		{record: key("johanna@example.com")},
		{record: value(`{"a":"to johanna@example.com, jo.anna@example.com and anna@example.com.au","b":"7654321.50 EUR","c":-7654321,"d":"-7654321"}`)},
		{record: key("johanna@example.com" + window)},
		{record: value("[INFO] started")},
		{record: value(framed(4, "\x00\x12\x13johanna@example.com"))},
		{record: value(`{"note":"write to Anna@example.com."}`), want: findings.IDInText},
		{record: value(`{"note":"请联系anna@example.com谢谢"}`), want: findings.IDInText},
		{record: value(`{"url":"/find?who=anna%40example.com&x=1"}`), want: findings.IDInText},
		{record: value(`{"body":"{\"cut\":\"\\nanna\\u0040example.com"}`), want: findings.IDInText},
		{record: key("user:7654321"), want: findings.IDInText},
		{record: key("\x20anna@example.com\x01"), want: findings.IDInText},
		{record: value(framed(4, "\x00\x4a\x10"+anna)), want: findings.IDInText},
		{record: value(framed(4, "\x00\x1a\x07\x08"+varint(number)+"\x10\x01")), want: findings.IDInText},
		{record: key("anna@example.com-2024"), want: findings.IDInText},
		{record: key("user_anna@example.com"), want: findings.IDInText},
		{record: header("from", "t1-anna@example.com"), want: findings.IDInText},
		{record: value(`{"file":"invoices/anna@example.com.pdf"}`), want: findings.IDInText},
		{record: value(`{"url":"?q=to+anna%40example.com"}`), want: findings.IDInText},
		{record: key("user.7654321"), want: findings.IDInText},
		{record: value(`{"url":"/avatars/7654321.png"}`), want: findings.IDInText},
		{record: key("jo.anna@example.com")},
		{record: value(`{"to":"jo_anna@example.com","n":"1.7654321"}`)},
		{record: value(`{"user":"0007654321"}`), want: findings.OtherSpelling},
		{record: value(`{"user":"765-43 21"}`), want: findings.OtherSpelling},
		{record: value(`{"user":815815}`), want: findings.OtherSpelling},
		{record: key("3F2B8C1E9D4A4F6B8A2C5E7D9B1C3A4F"), want: findings.OtherSpelling},
		{record: header("user", "dcba"), want: findings.OtherSpelling},
		{record: value(framed(3, "\x02\x00\x00"+avroString("dcba"))), want: findings.OtherSpelling},
		{record: value(`{"status":1}`), want: findings.IDUncertain},
		{record: header("Status", "x"), want: findings.IDUncertain},
		{record: value(`{"status_code":1}`)},
		{record: value(`{"to":"someone`), want: findings.Undecodable},
		{record: value(framed(9, "\x02")), want: findings.Undecodable},
		{record: value(framed(3, "\x02\x02\x7f")), want: findings.Undecodable},
		{record: value("\x82\xa2id\x01"), want: findings.Undecodable},
		{record: key(framed(9, avroString("somebody"))), want: findings.Undecodable},
		{record: key(framed(9, avroLong("54321"))), want: findings.Undecodable},
		{record: key(long("1684234849")[4:]), want: findings.OtherSpelling}, // "dcba"

		{fields: "user", record: value(`{"user":1,"amount":7654321,"padded":"07654321","column":"status","status":2}`)},
		{fields: "user", record: value(`{"user":1,"to":"anna@example.com"}`), want: findings.IDUncertain},
		{fields: "@key", record: value(`{"body":"{\"to\":\"anna@example.com\"}"}`), want: findings.IDUncertain},
		{fields: "user", record: value(`{"user":1,"note":"ask anna@example.com"}`), want: findings.IDInText},
		{fields: "user", skip: "to", record: value(`{"user":1,"to":"anna@example.com"}`)},
		{fields: "user", record: value(number), want: findings.IDUncertain},
		{fields: "user", record: key("status"), want: findings.IDUncertain},
		{skip: "to @key @headers.from", record: host.Record{Key: []byte(anna), Value: []byte(`{"to":"anna@example.com"}`), Headers: header("from", anna).Headers}},
		{fields: "user", record: key(number), want: findings.IDUncertain},
		{fields: "user", record: header("attempts", number), want: findings.IDUncertain},
		{fields: "user", skip: "@key", record: key(long(number))},
		{fields: "@key.user", record: key(`{"user":1,"order":7654321}`)},
	} {
		f := newFinder(t, c.fields, c.skip, anna, number, uuid, "54321", "1684234849", "00815815", "status")
		found, err := f.Find(t.Context(), &c.record)
		must(t, err)
		got, failure, err := f.Replace(t.Context(), &c.record, false)
		must(t, errors.Join(failure, err))
		if len(found.Items) > 0 || found.Reason != c.want || !wire.Same(&got, &c.record) {
			t.Errorf("%s: found %v and made %s, want the reason %q", show(c.record), found, show(got), c.want)
		}
		if text := strings.ToLower(fmt.Sprint(found.Cause)); c.want != unrelated && (strings.Contains(text, "anna") || strings.Contains(text, number)) {
			t.Errorf("the message shows an id: %s", text)
		}
	}
}

// A list of addresses alone takes a shorter way through each text.
func TestEscapedAddressInAListOfAddresses(t *testing.T) {
	for _, text := range []string{`{"a":"ask anna@example.com"}`, `{"a":"?to=anna%40example.com"}`, `{"a":"cut: anna\\u0040example.com"}`} {
		r := value(text)
		if found, err := newFinder(t, "", "", anna).Find(t.Context(), &r); err != nil || found.Reason != findings.IDInText {
			t.Errorf("%s: got %v, %v", text, found, err)
		}
	}
}

func TestLongNumberAsAMapKey(t *testing.T) {
	const id = "1234567890123456789"
	r := value(framed(4, "\x00\x1a\x0c\x08"+varint(id)+"\x10\x01"))
	if found, err := newFinder(t, "", "", id).Find(t.Context(), &r); err != nil || found.Reason != findings.IDInText {
		t.Errorf("got %v, %v", found, err)
	}
}

func TestFieldsSayWhereNumbersAreIDs(t *testing.T) {
	f := newFinder(t, "user,@key.user @headers.user-id,@headers.usr", "", number, anna)
	record := func(id, address string) host.Record {
		return host.Record{
			Key: []byte(`{"user":` + id + `,"order":7654321,"to":"` + address + `"}`), Value: []byte(`{"user":` + id + `,"amount":7654321}`),
			Headers: append(header("user-id", id).Headers, header("to", address).Headers...),
		}
	}
	r, want := record(number, anna), record(f.maker.Text(number), f.maker.Text(anna))
	got, failure, err := f.Replace(t.Context(), &r, false)
	must(t, errors.Join(failure, err))
	if !wire.Same(&got, &want) {
		t.Errorf("got %s, want %s", show(got), show(want))
	}
	if absent := f.search.AbsentPaths(); !reflect.DeepEqual(absent, []string{"@headers.usr"}) {
		t.Errorf("absent paths: %q", absent)
	}
	for _, common := range []string{number, "email", "E-Mail", "not available"} {
		if err := newFinder(t, "", "", anna, common).search.CheckWritable(); !errors.Is(err, explain.ErrRefused) || !strings.Contains(err.Error(), "id number 2") {
			t.Errorf("%q without --fields: %v", common, err)
		}
	}
}

func TestFailureNamesNoID(t *testing.T) {
	f := newFinder(t, "", "", anna)
	r := value(fmt.Sprintf(`{"roles":{%q:1,%q:2}}`, anna, f.maker.Text(anna)))
	_, failure, err := f.Replace(t.Context(), &r, false)
	if err != nil || failure == nil || strings.Contains(failure.Error(), "anna") {
		t.Errorf("got %v, %v", failure, err)
	}
}

func TestPseudonymOfSomebodyElse(t *testing.T) {
	for _, ownerFirst := range []bool{true, false} {
		f := newFinder(t, "@key", "", number)
		first, second := key(number), key(f.maker.Text(number))
		if ownerFirst {
			first, second = second, first
		}
		before, _ := f.Find(t.Context(), &first)
		after, _ := f.Find(t.Context(), &second)
		if before.Reason != "" || after.Reason != findings.PseudonymTaken {
			t.Errorf("got %q and then %q", before.Reason, after.Reason)
		}
	}
}

func TestListsThatAreRefused(t *testing.T) {
	k := testKey(t)
	// Names with a letter beyond ASCII are hashed, so among enough short ones two share a pseudonym.
	var sharing []string
	owners := map[string]string{}
	for i := 0; sharing == nil; i++ {
		id := fmt.Sprintf("ü%04d", i)
		made := k.NewMaker().Text(id)
		if other, taken := owners[made]; taken {
			sharing = []string{other, id}
		}
		owners[made] = id
	}
	for want, ids := range map[string][]string{
		"id number 2 is too short":      {anna, "4711"},
		"id number 1 is too short":      {"bob"},
		"itself listed, as id number 2": {number, k.NewMaker().Text(number)},
		"would share a pseudonym":       sharing,
	} {
		err := listOf(t, ids...).UseKey(k)
		if !errors.Is(err, explain.ErrRefused) || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), ids[len(ids)-1]) {
			t.Errorf("%q: %v", ids, err)
		}
	}
	for _, id := range []string{"-", "1234567.0", "1,234,567", "1.234.567", "1'234'567", "Anna <anna@example.com>", "mailto:" + anna, anna + ",", anna + "; b@example.com", strings.Repeat("a", maxID+1)} {
		if _, err := NewList([][]string{{id}}); !errors.Is(err, explain.ErrUsage) {
			t.Errorf("%q: %v", id, err)
		}
	}
	for id, want := range map[string]string{
		"1234567 # Anna": "comment", "u-17\t// left in May": "comment", `"u-17" #Anna`: "comment",
		"#N/A": "spreadsheet's error", "#DIV/0!": "spreadsheet's error", "#NAME?": "spreadsheet's error", "u-１７": "full-width",
	} {
		if _, err := NewList([][]string{{id}}); !errors.Is(err, explain.ErrUsage) || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: %v", id, err)
		}
	}
	_, err := NewList([][]string{{"Order #12"}, {"anna#b"}, {"#A17"}, {"山田１"}, {`"１７"`, "１７"}, {`"Unit # 4"`, "Unit # 4"}})
	must(t, err)
	must(t, listOf(t, "192.168.100.200", "+49 151 234 567", anna, strings.ToUpper(anna)).UseKey(k))
}

func TestReport(t *testing.T) {
	list := listOf(t, anna, "=cmd|' /C calc'!A0", "+4915112345678", "a;@SUM(A1)", "0012345", "Anna@example.com")
	report, run := NewReport(), findings.NewReport(findings.Mend, findings.Listener{})
	report.FollowWrites(run)
	unit := &findings.Unit{Topic: "users"}
	report.Found(unit, 4, []int32{0, 2})
	report.Found(unit, 5, []int32{0})
	run.Settle(unit, &findings.Settlement{Offsets: findings.OffsetRanges{{4, 4}}})
	report.Count("-orders", []int32{0}, true)
	var out strings.Builder
	must(t, report.Write(&out, list))
	got, err := csv.NewReader(strings.NewReader(out.String())).ReadAll()
	must(t, err)
	want := [][]string{
		{"\ufeffnumber", "id", "topic", "found", "changed"},
		{"1", anna, "'-orders", "1", "1"}, {"1", anna, "users", "2", "1"},
		{"2", "'=cmd|' /C calc'!A0", "", "0", "0"}, {"3", "'+4915112345678", "users", "1", "1"},
		{"4", "a;'@SUM(A1)", "", "0", "0"}, {"5", "'0012345", "", "0", "0"},
		{"6", "Anna@example.com", "'-orders", "1", "1"}, {"6", "Anna@example.com", "users", "2", "1"},
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %q\nwant %q", got, want)
	}
}

func FuzzReplace(f *testing.F) {
	for _, seed := range []string{anna, `{"a":"[\"` + anna + `\"]","b":7654321}`, long(number) + window, framed(1, avroString(anna)), framed(4, "\x00\x08"+varint(number))} {
		f.Add([]byte(seed))
	}
	finder := newFinder(f, "", "", anna, number)
	f.Fuzz(func(t *testing.T, data []byte) {
		r := host.Record{Key: data, Value: data, Headers: header("h", string(data)).Headers}
		found, err := finder.Check(t.Context(), &r, false)
		must(t, err)
		got, failure, err := finder.Replace(t.Context(), &r, false)
		must(t, err)
		if len(found.Items) == 0 && !wire.Same(&got, &r) {
			t.Errorf("%q has no id, and became %s", data, show(got))
		}
		if left, _ := finder.Check(t.Context(), &got, false); failure == nil && len(left.Items) > 0 {
			t.Errorf("%q became %s, which has an id", data, show(got))
		}
	})
}

func BenchmarkFind(b *testing.B) {
	var ids []string
	for n := range 1000 {
		ids = append(ids, fmt.Sprintf("v%08x@example.com", n))
	}
	f := newFinder(b, "", "", ids...)
	const row = `{"id":4711,"name":"lorem ipsum","email":"u0badcafe@example.com","note":"dolor sit amet consectetur adipiscing elit sed do eiusmod tempor","cents":1250}`
	const schema = `{"type":"struct","fields":[{"type":"int64","optional":false,"field":"id"},{"type":"string","optional":true,"field":"name"},` +
		`{"type":"string","optional":true,"field":"email"},{"type":"string","optional":true,"field":"note"},{"type":"int32","optional":true,"field":"cents"}]}`
	for name, text := range map[string]string{"JSON": row, "envelope": `{"schema":` + schema + `,"payload":` + row + `}`} {
		b.Run(name, func(b *testing.B) {
			r := host.Record{Key: []byte("4711"), Value: []byte(text)}
			b.ReportAllocs()
			for b.Loop() {
				if found, err := f.Find(b.Context(), &r); err != nil || len(found.Items) > 0 {
					b.Fatal(found, err)
				}
			}
		})
	}
}
