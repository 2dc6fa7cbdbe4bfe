package e2e

// This file follows docs/jobs/fixing-a-field.md. The records that go in, and those that must come out, are the page's own.

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/kmend/kmend/e2e/internal/kafka"
	"github.com/kmend/kmend/e2e/internal/postgres"
	"github.com/kmend/kmend/e2e/internal/suite"
)

// An example is a block of the page that shows values before and after a fix.
type example struct{ in, out []string }

// recipeUser also goes through the page's text blocks, in order.
type recipeUser struct {
	*pageUser
	examples []example
	outputs  []string
}

func newRecipeUser(user *pageUser) *recipeUser {
	u := &recipeUser{pageUser: user}
	for _, b := range u.page.blocks {
		if b.language != "text" {
			continue
		}
		var e example
		for line := range strings.Lines(b.text) {
			switch label, value, _ := strings.Cut(line, " "); label {
			case "in":
				e.in = append(e.in, strings.TrimSpace(value))
			case "out":
				e.out = append(e.out, strings.TrimSpace(value))
			}
		}
		if e.in == nil {
			u.outputs = append(u.outputs, b.text)
		} else {
			u.examples = append(u.examples, e)
		}
	}
	return u
}

func (u *recipeUser) example() example {
	e := u.examples[0]
	u.examples = u.examples[1:]
	return e
}

// runShown types the next command, which must print each line of the page's next output, up to any ellipsis.
// A line of three dots stands for lines that the page leaves out.
func (u *recipeUser) runShown(text string, code int) {
	u.t.Helper()
	var lines []string
	for line := range strings.Lines(u.here.Replace(u.outputs[0])) {
		if line != "...\n" {
			lines = append(lines, strings.TrimSuffix(line, "…\n"))
		}
	}
	u.run(text, code, lines...)
	u.outputs = u.outputs[1:]
}

func (u *recipeUser) sameValues(records []kafka.Record, want []string) {
	u.t.Helper()
	var got []string
	for _, r := range records {
		got = append(got, string(r.Value))
	}
	if !slices.Equal(got, want) {
		u.t.Fatalf("got the values %q, and the page shows %q", got, want)
	}
}

// copies types the next command, a stream, and checks its output topic against the next example.
func (u *recipeUser) copies(text string) example {
	u.t.Helper()
	e := u.example()
	p := u.inFlight(valued(e.in...))
	u.run(text, 0, fmt.Sprint(len(e.out), " written"))
	u.sameValues(p.broker.Consume(u.t, p.to), e.out)
	return e
}

func followFixingAField(t *testing.T, user *pageUser) {
	u := newRecipeUser(user)
	u.inFlight(valued(`{"city":"Lyon"}`))
	u.run("kmend plugin try", 0, "LYON")
	u.runShown("--diff", 0)

	sinks := startRowSinks(t)
	for _, c := range []struct{ command, byPostgreSQL, bySink, row string }{
		{"0000-00-00", "date/time field value out of range", "date/time field value out of range", "1||||"},
		{"truncate", "value too long for type character varying(12)", "value too long for type character varying(12)", "2||Café fermé l||"},
		{"fix-json", "invalid input syntax for type json", "Non-standard token 'NaN'", "3||NaN||"},
		{"unquote=true", "on a scalar", `requires "schema" and "payload"`, "4||ring twice||"},
		{"rename", `column "Ship.To"`, "Cannot alter table", "5||||Lyon"},
	} {
		commands := u.left
		e := u.copies(c.command)
		sinks.refusesAndTakes(e.in[0], e.out[0], c.byPostgreSQL)

		// Debezium's sink needs a schema, so the same command also mends the record in an envelope.
		u.left = commands
		p := u.inFlight(valued(inEnvelope(t, e.in[0])))
		u.run(c.command, 0)
		sinks.start(p, c.bySink, c.row)
	}

	u.save("hash.key", "0123456789abcdef0123456789abcdef")
	u.copies("hmac")
	u.copies("drop")
	followFixingOnDisk(t, u, u.copies("--offset-min"))

	e := u.example()
	p := u.inFlight(valued(e.in...))
	u.save("check.properties", u.block("properties"))
	u.runShown("kmend stream", 0)
	u.sameValues(p.broker.Consume(t, p.from+"-dead"), e.in[:1])
	u.runShown("kmend redrive", 0)
	u.run("kmend stream", 0, "1 written")
	u.sameValues(p.broker.Consume(t, p.to), e.out)
	sinks.refusesAndTakes(e.in[0], e.out[1], "invalid input syntax for type json")

	sinks.await()
	if len(u.examples)+len(u.outputs) > 0 {
		t.Errorf("these blocks were not checked: %q %q", u.examples, u.outputs)
	}
}

func followFixingOnDisk(t *testing.T, u *recipeUser, wrongCode example) {
	poison := u.example()
	broker := kafka.New(t, kafka.Options{})
	broker.Start(t)
	broker.CreateTopic(t, "orders", 1, nil)
	broker.Produce(t, edited(valued(slices.Concat(wrongCode.in, poison.in)...), inTopic("orders")))
	broker.Stop(t)

	u.here = strings.NewReplacer("/var/lib/kafka", broker.LogDir)
	u.runShown("kmend rewrite", 0)
	u.runShown("--updater validate", 4)
	u.run("kmend rewrite", 0, "changed 1, left 0")
	broker.StartWithRecovery(t)
	u.sameValues(broker.Consume(t, "orders"), slices.Concat(wrongCode.out, poison.out))
	broker.Stop(t)
}

// inEnvelope gives one of the page's values a schema. One that was encoded twice stays so.
func inEnvelope(t *testing.T, value string) string {
	var inner string
	if json.Unmarshal([]byte(value), &inner) == nil {
		quoted, err := json.Marshal(inEnvelope(t, inner))
		suite.Must(t, err)
		return string(quoted)
	}
	var fields []string
	for _, field := range [][2]string{{"id", "int32"}, {"shipped", "string"}, {"note", "string"}, {"weight", "double"}, {"Ship.To", "string"}} {
		if strings.Contains(value, `"`+field[0]+`":`) {
			fields = append(fields, fmt.Sprintf(`{"field":%q,"type":%q,"optional":true}`, field[0], field[1]))
		}
	}
	return `{"schema":{"type":"struct","fields":[` + strings.Join(fields, ",") + `]},"payload":` + value + `}`
}

// rowSinks writes values to PostgreSQL as rows: directly, and through Debezium's JDBC sink on one worker.
type rowSinks struct {
	t       *testing.T
	db      *postgres.Server
	worker  *kafka.Worker
	pending []func() // the checks of the connectors that have been started
}

func startRowSinks(t *testing.T) *rowSinks {
	s := &rowSinks{t: t, db: postgres.Start(t), worker: kafka.Shared(t).StartConnect(t, kafka.ConnectOptions{DebeziumSink: true})}
	// The function inserts each member into the column of its name, and returns the error.
	s.db.Query(t, `CREATE TABLE orders (id int, shipped date, note varchar(12), weight float8, ship_to text);
		CREATE FUNCTION refusal(raw bytea) RETURNS text AS $$ DECLARE j jsonb; names text; literals text; BEGIN
		j := convert_from(raw, 'UTF8')::jsonb;
		SELECT string_agg(quote_ident(name), ','), string_agg(quote_nullable(j ->> name), ',') INTO names, literals FROM jsonb_object_keys(j) name;
		EXECUTE format('INSERT INTO orders (%s) VALUES (%s)', names, literals);
		RETURN 'none'; EXCEPTION WHEN OTHERS THEN RETURN SQLERRM; END $$ LANGUAGE plpgsql`)
	return s
}

func (s *rowSinks) refusesAndTakes(bad, mended, refusal string) {
	s.t.Helper()
	got := s.db.Query(s.t, fmt.Sprintf(`SELECT refusal('\x%x') UNION ALL SELECT refusal('\x%x')`, bad, mended))
	if !strings.Contains(got[0], refusal) || got[1] != "none" {
		s.t.Errorf("PostgreSQL's refusals of %s and %s are %q; want %q and none", bad, mended, got, refusal)
	}
}

// start gives a pipe's input and its output a connector each. The first must fail, and the second write the row.
func (s *rowSinks) start(p pipe, refusal, row string) {
	t := s.t
	table := strings.ReplaceAll(p.from, "-", "_")
	s.db.Query(t, "CREATE TABLE "+table+" (LIKE orders)")
	for _, topic := range []string{p.from, p.to} {
		s.worker.Configure(t, topic, map[string]string{
			"connector.class": "io.debezium.connector.jdbc.JdbcSinkConnector", "topics": topic, "collection.name.format": table, "max.retries": "0",
			"connection.url": s.db.JDBCURL + "&stringtype=unspecified", "connection.username": "postgres", "connection.password": "unused",
			"connection.pool.min_size": "1", "value.converter": "org.apache.kafka.connect.json.JsonConverter",
		})
	}
	s.pending = append(s.pending, func() {
		if trace := s.worker.AwaitTask(t, p.from, "FAILED"); !strings.Contains(trace, refusal) {
			t.Errorf("the sink did not fail with %q:\n%s", refusal, trace)
		}
		var rows []string
		suite.Eventually(t, "the row "+row, func() bool {
			if _, status := s.worker.Do(t, http.MethodGet, "/connectors/"+p.to+"/status", ""); strings.Contains(status, `"FAILED"`) {
				t.Fatalf("the sink refuses the mended record: %s", status)
			}
			rows = s.db.Query(t, "SELECT * FROM "+table)
			return len(rows) > 0
		})
		if !slices.Equal(rows, []string{row}) {
			t.Errorf("the table has %q, want %q", rows, row)
		}
	})
}

func (s *rowSinks) await() {
	for _, check := range s.pending {
		check()
	}
}
