package diff

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kmend/kmend/host"
	"github.com/kmend/kmend/internal/erasure"
	"github.com/kmend/kmend/internal/findings"
	"github.com/kmend/kmend/internal/selection"
	"github.com/kmend/kmend/internal/testlog"
	"github.com/kmend/kmend/sdk/match"
)

func newCollector(t *testing.T, spec selection.Spec, limit int) *Collector {
	t.Helper()
	selector, err := selection.New(spec, time.Now())
	testlog.Must(t, err)
	c, err := NewCollector(selector, limit)
	testlog.Must(t, err)
	return c
}

func testSchemas(t testing.TB) *host.Schemas {
	dir := t.TempDir()
	testlog.Write(t, filepath.Join(dir, "1.avsc"), []byte(`{"type":"record","name":"R","fields":[{"name":"note","type":"string"},{"name":"n","type":"long"}]}`))
	testlog.Write(t, filepath.Join(dir, "2.proto"), []byte(`syntax = "proto3"; message M { string note = 1; }`))
	schemas, err := host.NewSchemas(host.Options{Config: host.Config{}, SchemaDir: dir})
	testlog.Must(t, err)
	return schemas
}

func avro(note string, n int64) string {
	return string(binary.AppendVarint(append(binary.AppendVarint([]byte("\x00\x00\x00\x00\x01"), int64(len(note))), note...), n))
}

func protobuf(note string) string {
	return string(binary.AppendUvarint([]byte("\x00\x00\x00\x00\x02\x00\x0a"), uint64(len(note)))) + note
}

func gzipped(text string) string     { return string(testlog.Gzip([]byte(text))) }
func base64Of(text string) string    { return base64.StdEncoding.EncodeToString([]byte(text)) }
func value(text string) *host.Record { return &host.Record{Topic: "t", Value: []byte(text)} }

func quoted(text string) string {
	out, _ := json.Marshal(text) // a string cannot fail
	return string(out)
}

func headers(pairs ...string) *host.Record {
	r := &host.Record{Topic: "t"}
	for pair := range slices.Chunk(pairs, 2) {
		r.Headers = append(r.Headers, host.Header{Name: []byte(pair[0]), Value: []byte(pair[1])})
	}
	return r
}

// sketch gives each field as "part.path old>new", with ? for a hidden value.
func sketch(t *testing.T, c *Collector, before, after *host.Record) string {
	fields, notShown := compareRecords(t.Context(), c.schemas, &c.policy, findings.Change{Before: before, After: after})
	side := func(v *Value) string {
		switch {
		case v == nil:
			return ""
		case v.Kind == Hidden:
			return "?"
		case v.CutBefore+v.CutAfter > 0:
			return fmt.Sprintf("[%d]%s[%d]", v.CutBefore, v.Text, v.CutAfter)
		}
		return v.Text
	}
	var lines []string
	for _, f := range fields {
		lines = append(lines, strings.Join(strings.Fields(strings.TrimSuffix(f.Part+"."+f.Path, ".")+" "+f.Inside), " ")+" "+side(f.Old)+">"+side(f.New))
	}
	if notShown > 0 {
		lines = append(lines, fmt.Sprint(notShown, " more"))
	}
	return strings.Join(lines, "; ")
}

type example struct {
	name          string
	before, after *host.Record
	want          string
}

func expect(t *testing.T, c *Collector, examples ...example) {
	t.Helper()
	c.schemas = testSchemas(t)
	for _, e := range examples {
		if got := sketch(t, c, e.before, e.after); got != e.want {
			t.Errorf("%s: got %q, want %q", e.name, got, e.want)
		}
	}
}

func TestShowsChangedFields(t *testing.T) {
	const envelope = `{"schema":{"type":"struct","fields":[{"field":"a","type":"int32"}]},"payload":{"a":%d}}`
	long := strings.Repeat("x", 2*maxDecoded)
	expect(t, newCollector(t, selection.Spec{}, 1), []example{
		{"JSON", value(`{"a":{"b.c":1.10,"d":2},"e":true}`), value(`{"a":{"b.c":1.1,"d":2},"f":null}`), "value.a.`b.c` 1.10>1.1; value.e true>; value.f >null"},
		{"a repeated name", value(`{"a":1,"a":2}`), value(`{"a":1}`), "value.a 2>"},
		{"an array", value(`[1,2,3,4]`), value(`[1,3,4]`), "value.1 2>"},
		{"an envelope", value(fmt.Sprintf(envelope, 1)), value(fmt.Sprintf(envelope, 2)), "value.a 1>2"},
		{"Avro", value(avro("a", 7)), value(avro("b", -7)), "value.note a>b; value.n 7>-7"},
		{"Protobuf", value(protobuf("a")), value(protobuf("b")), "value.note a>b"},
		{"text", value("a\x00b"), value("ab"), "value a\x00b>ab"},
		{"text to JSON", value(`INFO {"a":1}`), value(`{"a":1}`), `value INFO {"a":1}>{"a":1}`},
		{"spacing", value(`{"a": 1}`), value(`{"a":1}`), `value {"a": 1}>{"a":1}`},
		{"binary", value("\xff\x01"), value("\xff\x02"), "value ff01>ff02"},
		{"compressed", value(gzipped(`{"a":1}`)), value(gzipped(`{"a":2}`)), "value.a gzip 1>2"},
		{"a compressed field", value(`{"z":"` + base64Of(gzipped(`{"a":1}`)) + `"}`), value(`{"z":"` + base64Of(gzipped(`{"a":2}`)) + `"}`), "value.z.a base64, gzip 1>2"},
		{"a tombstone", value("a"), &host.Record{Topic: "t"}, "value a>null"},
		{"dropped", value(`{"a":1}`), nil, "value.a 1>"},
		{"headers", headers("a", "1", "b", "x"), headers("b", "y", "c", "z"), "headers.a 1>; headers.b x>y; headers.c >z"},
		{"their order", headers("a", "1", "b", "2"), headers("b", "2", "a", "1"), "headers >"},
		{"their order, beside a change", headers("a", "1", "b", "2", "c", "3"), headers("c", "4", "a", "1"), "headers.b 2>; headers.c 3>4; headers >"},
		{"their spacing, beside a change", headers("a", "[ 1]", "b", "2"), headers("a", "[1]"), "headers.b 2>; headers.a [ 1]>[1]"},
		{"unpacked, beside a change", value(gzipped(`{"a":1}`)), value(`{"a":2}`), "value gzip>not compressed; value.a gzip 1>2"},
		{"an unpacked field, beside a change", value(`[1,"` + base64Of(gzipped("x")) + `"]`), value(`[2,"x"]`), "value.0 1>2; value.1 base64, gzip>not compressed"},
		{"bytes that are no UTF-8", value("[\"\xff\"]"), value("[\"\ufffd\"]"), "value 5b22ff225d>[\"\ufffd\"]"},
		{"key, topic and time", &host.Record{Topic: "t", Key: []byte("k"), Timestamp: -1}, &host.Record{Topic: "u", Key: []byte("K"), Timestamp: 1},
			"topic t>u; timestamp null>1970-01-01T00:00:00.001Z; key k>K"},
		{"a large value", value(long + "a" + long), value(long + "b" + long),
			fmt.Sprintf("value [%[1]d]%[2]sa%[3]s[%[4]d]>[%[1]d]%[2]sb%[3]s[%[4]d]", len(long)-60, long[:60], long[:179], len(long)-179)},
	}...)
}

func TestBoundsFieldsAndRecords(t *testing.T) {
	c := newCollector(t, selection.Spec{}, 3)
	for _, offset := range rand.New(rand.NewPCG(1, 1)).Perm(500) {
		c.Add(t.Context(), findings.Change{Topic: "t", Offset: int64(offset), File: "f", Before: value("[" + strings.Repeat("1,", 59) + "1]")})
	}
	c.Withdraw("f", []int64{1, 400})
	records, notShown := c.Records()
	if len(records) != 2 || records[0].Offset != 0 || records[1].Offset != 2 || notShown != 496 || len(records[0].Fields) != maxFields || records[0].FieldsNotShown != 10 {
		t.Errorf("got %+v and %d more", records, notShown)
	}
}

func TestShowsAMaskAndHidesWhatElseAPluginMakes(t *testing.T) {
	expect(t, newCollector(t, selection.Spec{Secrets: []string{"hunter2hunter", "4111111111"}, Regexes: []string{`"pin":"(?:\w+)"`}}, 1), []example{
		{"masked", value(`{"a":"is hunter2hunter.","b":"x\u0000y"}`), value(`{"a":"is *************.","b":"xy"}`), "value.a ?>is *************.; value.b x\x00y>xy"},
		{"masked in part", value(`{"a":"hunter2hunter"}`), value(`{"a":"**********ter"}`), "value.a ?>?"},
		{"a name", value(`{"hunter2hunter":{"a":1}}`), value(`{"*************":{"a":1}}`), "value.<hidden>.a 1>; value.*************.a >?"},
		{"Avro", value(avro("a hunter2hunter", 1)), value(avro("a *************", 1)), "value.note ?>a *************"},
		{"a binary number", value(avro("a", 4111111111)), value(avro("a", 0)), "value.n ?>?"},
		{"compressed", value(gzipped("a hunter2hunter")), value(gzipped("a *************")), "value gzip ?>a *************"},
		{"a match across JSON", value(`{"pin":"abcd"}`), value(`{"pin":"ABCD"}`), "value ?>?"},
		{"joined by the plugin", value(`["hunter2\u0000hunter"]`), value(`["hunter2hunter"]`), "value.0 ?>?"},
	}...)
	expect(t, newCollector(t, selection.Spec{Detect: []string{"secrets"}}, 1), example{
		"known by its place, and repeated", value(`{"url":"postgres://app:Zq8vLr2kWp@db/x","note":"is Zq8vLr2kWp","n":1}`), nil, "value.url ?>; value.note ?>; value.n 1>",
	})
}

// TestNeverShowsAPlantedSecret seeks every six bytes of each form of the secret, and of what the plugin made of it.
func TestNeverShowsAPlantedSecret(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 22))
	reversed := func(s string) string {
		b := []byte(s)
		slices.Reverse(b)
		return string(b)
	}
	each := func(format string) func(string) string {
		return func(s string) (out string) {
			for _, c := range []byte(s) {
				out += fmt.Sprintf(format, c)
			}
			return out
		}
	}
	plain := func(s string) string { return s }
	forms := []func(string) string{
		plain, plain, base64Of, each("%02x"), each("%%%02X"), each(`\u%04x`), each("%c\x00"),
		func(s string) string { return base64Of(base64Of(s)) }, func(s string) string { return base64Of(gzipped(s)) },
	}
	plugins := append([]func(string) string{
		strings.ToUpper, reversed, each("%c."), func(s string) string { return s[:len(s)/2] }, func(s string) string { return "****" + s[4:] },
		func(s string) string { return s[:7] + strings.Repeat("*", len(s)-7) },
	}, forms...)
	places := []func(string) *host.Record{
		value,
		func(s string) *host.Record { return value(`{"a":` + quoted(s) + `,"b":"ok"}`) },
		func(s string) *host.Record { return value(`{"a":"ok","b":[{"c":` + quoted(s) + `}]}`) },
		func(s string) *host.Record {
			return value(`{` + quoted(s) + `:{"a":` + fmt.Sprint(random.IntN(9)) + `}}`)
		},
		func(s string) *host.Record {
			return value(strings.Repeat("[", 40) + quoted(s) + strings.Repeat("]", 40))
		},
		func(s string) *host.Record { return value(gzipped(`{"a":` + quoted(s) + `}`)) },
		func(s string) *host.Record { return value(avro(s, 1)) },
		func(s string) *host.Record { return value(protobuf(s)) },
		func(s string) *host.Record { return value("\xff\xfe " + s) },
		func(s string) *host.Record { return &host.Record{Topic: "t", Key: []byte(s)} },
		func(s string) *host.Record { return headers("h", s) },
		func(s string) *host.Record { return headers(s, fmt.Sprint(random.IntN(9))) },
	}
	newPlaces := append(slices.Clone(places), func(s string) *host.Record { return &host.Record{Topic: s} }, func(string) *host.Record { return nil })
	schemas := testSchemas(t)
	for range 10 {
		secret := "sk_live_"
		for range 24 {
			secret += string("ghjkmnpqrstvwxyzGHJKMNPQRSTVWXYZ23456789"[random.IntN(40)])
		}
		ids, err := erasure.NewList([][]string{{secret}})
		testlog.Must(t, err)
		own, err := match.New([]string{secret}, nil)
		testlog.Must(t, err)
		collectors := map[string]*Collector{
			"a list": newCollector(t, selection.Spec{Secrets: []string{secret}}, 1), "a rule": newCollector(t, selection.Spec{Detect: []string{"secrets"}}, 1),
			"ids": {policy: policy{ids: ids}}, "a plugin's own": {policy: policy{own: &ownSecrets{names: own}}},
		}
		for range 100 {
			old, made := forms[random.IntN(len(forms))](secret), plugins[random.IntN(len(plugins))](secret)
			filler := strings.Repeat("- ", random.IntN(2)*random.IntN(200))
			from := random.IntN(len(places))
			to := []int{from, random.IntN(len(newPlaces))}[random.IntN(2)]
			before, after := places[from](filler+old+" "+filler), newPlaces[to](filler+made+" "+filler)
			for name, c := range collectors {
				c.schemas = schemas
				shown := sketch(t, c, before, after)
				for _, form := range []string{secret, old, made} {
					for i := 0; i+6 <= len(form); i++ {
						if piece := []byte(form[i : i+6]); !bytes.Contains(piece, []byte("*")) &&
							(strings.Contains(shown, string(piece)) || strings.Contains(shown, hex.EncodeToString(piece))) {
							t.Fatalf("with %s, %q in place %d to %q in place %d shows %q", name, old, from, made, to, shown)
						}
					}
				}
			}
		}
	}
}

func TestHidesAllValuesOfListedPeople(t *testing.T) {
	ids, err := erasure.NewList([][]string{{"anna"}})
	testlog.Must(t, err)
	expect(t, &Collector{policy: policy{ids: ids}}, example{
		"a street", value(`{"street":"Elm","by":{"Anna":{"n":1}}}`), value(`{"street":"***","by":{"Anna":{"n":2}}}`), "value.street ?>***; value.by.<hidden>.n ?>?",
	})
}
