package e2e

import (
	"bytes"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/kmend/kmend/e2e/internal/kafka"
	"github.com/kmend/kmend/e2e/internal/kmend"
	"github.com/kmend/kmend/e2e/internal/postgres"
	"github.com/kmend/kmend/e2e/internal/suite"
)

// This file retells troubles that people have had with sinks and transforms.

func valued(values ...string) (records []kafka.Record) {
	for i, value := range values {
		records = append(records, kafka.Record{Offset: int64(i), Timestamp: epoch, Value: []byte(value)})
	}
	return records
}

func TestPostgreSQLTakesCleanedValues(t *testing.T) {
	suite.Need(t, "java")
	t.Parallel()
	db := postgres.Start(t)
	// It stores the JSON as jsonb, each of its strings as text, and doc as jsonb where that is declared.
	db.Query(t, `CREATE FUNCTION takes(raw bytea) RETURNS boolean AS $$ DECLARE j jsonb; BEGIN
		j := convert_from(raw, 'UTF8')::jsonb;
		PERFORM s #>> '{}' FROM jsonb_path_query(j, '$.**') s;
		PERFORM (j #>> '{payload,doc}')::jsonb;
		RETURN true; EXCEPTION WHEN OTHERS THEN RETURN false; END $$ LANGUAGE plpgsql`)
	takes := func(value []byte) bool { return db.Query(t, fmt.Sprintf(`SELECT takes('\x%x')`, value))[0] == "t" }
	const (
		change   = `{"schema":{"type":"struct","fields":[]},"payload":{"before":{"n":"a%[1]s"},"after":{"n":"a%[1]sb"},"op":"u"}}`
		embedded = `{"schema":{"type":"struct","fields":[{"type":"string","name":"io.debezium.data.Json","field":"doc"}]},"payload":{"doc":"{\"a\":[\"x%s\"]}"}}`
	)
	cases := [][2]string{
		{fmt.Sprintf(change, escapedNUL), fmt.Sprintf(change, "")},
		{`{"p":"c:\\u0000x","q":"a\\\u0000"}`, `{"p":"c:\\u0000x","q":"a\\"}`},
		{fmt.Sprintf(embedded, `\`+escapedNUL), fmt.Sprintf(embedded, "")},
		{`{"doc":"{\"a\":[\"x\\u0000\"]}","n":"\u0000"}`, `{"doc":"{\"a\":[\"x\\u0000\"]}","n":""}`},
		{`{"a":"hi\ud83d","b":"\ud83d\ude00"}`, `{"a":"hi` + "\ufffd" + `","b":"\ud83d\ude00"}`},
		{`{"v":{"t":["ok","x\u0000"],"k\u0000":1}}`, `{"v":{"t":["ok","x"],"k":1}}`},
		{"{\"n\":\"caf\xe9\",\"o\":\"\xc0\x80\"}", "{\"n\":\"caf\ufffd\",\"o\":\"\ufffd\ufffd\"}"},
	}
	var dirty []string
	for _, c := range cases {
		dirty = append(dirty, c[0])
	}
	got := streamed(t, valued(dirty...), "--property", "transforms=a", "--property", "transforms.a.type=strip-null", "--updater", "fix-unicode")
	for i, c := range cases {
		if string(got[i].Value) != c[1] || takes([]byte(c[0])) || !takes(got[i].Value) {
			t.Errorf("%q became %q; PostgreSQL takes them: %v, %v", c[0], got[i].Value, takes([]byte(c[0])), takes(got[i].Value))
		}
	}
	if got := streamed(t, valued("{\"n\":\"caf\xe9\\u0000\"}"), "--updater", "strip-null"); string(got[0].Value) != "{\"n\":\"caf\xe9\"}" {
		t.Errorf("strip-null alone gave %q", got[0].Value)
	}
}

func TestCasesOfJSON(t *testing.T) {
	suite.Need(t, "java")
	t.Parallel()
	run := func(t *testing.T, code int, records []kafka.Record, args ...string) (kmend.Result, []kafka.Record) {
		p := newPipe(t, 1)
		p.broker.Produce(t, edited(records, func(r *kafka.Record) { r.Topic = p.from }))
		result := kmend.Run(t, code, p.stream(append(args, "--until-end", "--json")...)...)
		return result, edited(p.broker.Consume(t, p.to), func(r *kafka.Record) { r.Topic = "" })
	}
	t.Run("one row in 3,000 is named, and all arrive", func(t *testing.T) {
		rows := valued(slices.Repeat([]string{`{"note":"x"}`}, 3000)...)
		dirty := edited(rows, within("", 0, 1234, 1234, func(r *kafka.Record) { r.Value = []byte(`{"note":"x\u0000"}`) }))
		result, got := run(t, 0, dirty, "--updater", "strip-null", "--log-level", "trace")
		result.Says(`partition=0 offset=1234 where="value note"`)
		kafka.Same(t, "the output", got, rows)
	})
	t.Run("keys change on request, with a warning, alike for a row and its tombstone", func(t *testing.T) {
		rows := valued("{}", "{}", "", "")
		rows[0].Key, rows[1].Key, rows[2].Key, rows[2].Value = []byte("k\x00"), []byte("k"), []byte("k\x00"), nil
		_, got := run(t, 0, rows, "--updater", "strip-null")
		kafka.Same(t, "by default", got, rows)
		result, got := run(t, 0, rows, "--updater", "strip-null", "--set", "keys=true", "--set", `replacement=\uFFFD`, "--property", "key.converter=StringConverter")
		result.Says("may now collide", `uFFFD`)
		rows[0].Key, rows[2].Key = []byte("k\ufffd"), []byte("k\ufffd")
		kafka.Same(t, "on request", got, rows)
	})
	t.Run("names that would become equal fail", func(t *testing.T) {
		result, _ := run(t, 1, valued(`{"k":1,"k\u0000":2}`), "--updater", "strip-null")
		result.Says("offset 0", "the same name")
	})
	t.Run("a mask that misses says so, and tombstones and empty values pass", func(t *testing.T) {
		rows := valued(`{"before":{"ssn":"1"},"after":{"ssn":"2"}}`, "", "")
		rows[1].Value = nil
		result, got := run(t, 4, rows, "--updater", "MaskField$Value", "--set", "fields=ssn")
		result.Says("unknown_path", "after.ssn")
		kafka.Same(t, "the miss", got, rows)
		result, _ = run(t, 4, valued(`{"ssn":"1"}`, `{"SSN":"2"}`), "--updater", "MaskField", "--set", "fields=ssn")
		result.Says("unknown_path", "SSN")
		_, got = run(t, 0, rows, "--updater", "MaskField", "--set", "fields=*.ssn")
		rows[0].Value = []byte(`{"before":{"ssn":""},"after":{"ssn":""}}`)
		kafka.Same(t, "the hit", got, rows)
	})
	t.Run("framed data is never taken for text", func(t *testing.T) {
		result, _ := run(t, 1, valued("\x00\x00\x00\x00\x07\x00\x02\x00"), "--updater", "strip-null", "--property", "value.converter=StringConverter")
		result.Says("Schema Registry id")
	})
}

func TestCasesWithARegistry(t *testing.T) {
	suite.Need(t, "java")
	t.Parallel()
	const (
		fields = `{"name":"n","type":"string"},{"name":"count","type":"int"},{"name":"price","type":{"type":"bytes","logicalType":"decimal","precision":4,"scale":2}},` +
			`{"name":"tier","type":["string","null"],"default":"basic"}`
		card = "4111111111111111"
	)
	registry := srfake.New()
	defer registry.Close()
	registry.SeedSchema("in-key", 1, 1, sr.Schema{Schema: `"long"`})
	registry.SeedSchema("in-value", 1, 7, sr.Schema{Schema: `{"type":"record","name":"R","fields":[` + fields + `]}`})
	var down atomic.Bool
	var refused atomic.Int64
	registry.Intercept(func(w http.ResponseWriter, _ *http.Request) bool {
		if down.Load() {
			refused.Add(1)
			w.WriteHeader(http.StatusServiceUnavailable)
			return true
		}
		return false
	})
	p, dead := newPipe(t, 1), kafka.Name("dead")
	var want []kafka.Record
	produce := func(in, out []byte) {
		r := kafka.Record{Topic: p.from, Timestamp: epoch, Key: framed(1, 0), Value: in}
		if p.broker.Produce(t, []kafka.Record{r}); out != nil {
			r.Topic, r.Offset, r.Value = p.to, int64(len(want)), out
			want = append(want, r)
		}
	}
	args := p.stream("--property", "value.converter=io.confluent.connect.avro.AvroConverter", "--property", "value.converter.schema.registry.url="+registry.URL(),
		"--property", "transforms=a", "--property", "transforms.a.type=strip-null", "--updater", "redact", "--set", `regex=\d{16}`)

	t.Log("an undecodable record stops the stream, and missing subjects are warned about")
	produce(framed(7, "a\x00b", 0, "\x00", 1), framed(7, "ab", 0, "\x00", 1))
	produce([]byte("hello"), nil)
	kmend.Run(t, 1, append(args, "--until-end")...).Says("offset 1", "carries no schema id", "subject="+p.to+"-value", "subject="+p.to+"-key", "--register-schemas")

	t.Log("an outage is waited out, whatever the tolerance")
	down.Store(true)
	produce(framed(7, card, 0, "\x00", 1), framed(7, strings.Repeat("*", len(card)), 0, "\x00", 1))
	stream := kmend.Start(t, append(args, "--register-schemas", "--property", "errors.tolerance=all", "--property", "errors.deadletterqueue.topic.name="+dead)...)
	stream.Await("the third attempt", func() bool { return refused.Load() >= 3 })
	if n := p.broker.Written(t, p.to); n != 1 {
		t.Fatalf("%d records were written without the registry", n)
	}
	down.Store(false)

	t.Log("a version that appears later is read with its own schema, and registered; an unknown id fails its record")
	registry.SeedSchema("in-value", 2, 9, sr.Schema{Schema: `{"type":"record","name":"R","fields":[{"name":"at","type":{"type":"long","logicalType":"timestamp-millis"}},` + fields + `]}`})
	produce(framed(9, 0, "c\x00", 0, "\x00", 0, "gold"), framed(9, 0, "c", 0, "\x00", 0, "gold"))
	produce(framed(8, "x"), nil)
	produce(framed(7, "\x00", 0, "\x00\x00", 1), framed(7, "", 0, "\x00\x00", 1))
	stream.Await("the records", func() bool { return p.broker.Written(t, p.to) == len(want) })
	stream.Signal(syscall.SIGTERM)
	stream.Finish(0).Hides(card)
	kafka.Same(t, "the output", p.broker.Consume(t, p.to), want)
	if letters := p.broker.Consume(t, dead); len(letters) != 2 || string(letters[0].Value) != "hello" || !bytes.Equal(letters[1].Value, framed(8, "x")) {
		t.Errorf("the dead letters are %v", letters)
	}
	for _, c := range []struct {
		side        string
		version, id int
	}{{"-key", 1, 1}, {"-value", 1, 7}, {"-value", 2, 9}} {
		if s, _ := registry.GetSchema(p.to+c.side, c.version); s.ID != c.id {
			t.Errorf("%+v: the id is %d", c, s.ID)
		}
	}
}
