package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/kmend/kmend/e2e/internal/kafka"
	"github.com/kmend/kmend/e2e/internal/kmend"
	"github.com/kmend/kmend/e2e/internal/postgres"
	"github.com/kmend/kmend/e2e/internal/suite"
)

// This follows docs/jobs/stuck-sink.md, step by step.
func TestStuckSink(t *testing.T) {
	suite.Need(t, "java", "javac")
	t.Parallel()
	const partitions = 2
	p, db := newPipe(t, partitions), postgres.Start(t)
	name := kafka.Name("sink")
	group, route := "connect-"+name, "/connectors/"+name
	worker := p.broker.StartConnect(t, kafka.ConnectOptions{Postgres: true})
	call := func(method, path, body string) string {
		t.Helper()
		code, answer := worker.Do(t, method, route+path, body)
		if code >= 300 {
			t.Fatalf("%s %s: %d %s", method, path, code, answer)
		}
		return answer
	}
	stopSink := func() {
		call(http.MethodPut, "/stop", "")
		suite.Eventually(t, "the sink to stop", func() bool { return strings.Contains(call(http.MethodGet, "/status", ""), `"tasks":[]`) })
	}
	caughtUp := func(topic string) {
		t.Helper()
		suite.Eventually(t, "the sink to commit all of "+topic, func() bool {
			return maps.Equal(p.broker.Committed(t, group, topic), p.broker.EndOffsets(t, topic))
		})
	}

	// Without a key, the table would show a row that came twice.
	db.Query(t, fmt.Sprintf(`CREATE TABLE %q (id int, note text)`, p.from))
	var want []string
	produce := func(n int, flaw string) {
		var records []kafka.Record
		for i := range n {
			id, note := len(want), "ring twice"
			want = append(want, fmt.Sprint(id, "|", note))
			if i%50 < partitions {
				note = "ring" + flaw + " twice"
			}
			records = append(records, kafka.Record{Topic: p.from, Partition: int32(i % partitions), Timestamp: epoch, Value: fmt.Appendf(nil, `{"id":%d,"note":"%s"}`, id, note)})
		}
		p.broker.Produce(t, records)
	}
	everyRowOnce := func() {
		t.Helper()
		if got := db.Query(t, fmt.Sprintf(`SELECT id, note FROM %q ORDER BY id`, p.from)); !slices.Equal(got, want) {
			t.Fatalf("the table has %d rows, want %d", len(got), len(want))
		}
	}

	t.Log("the sink chokes")
	config := map[string]string{
		"connector.class": "JdbcSink", "topics": p.from, "connection.url": db.JDBCURL, "connection.password": "${vault:hunter2}",
		"value.converter": "org.apache.kafka.connect.json.JsonConverter", "value.converter.schemas.enable": "false",
		"consumer.override.auto.offset.reset": "earliest", "errors.log.enable": "true",
	}
	worker.Configure(t, name, config)
	produce(200, "")
	caughtUp(p.from)
	produce(2800, `\u0000`)
	if trace := worker.AwaitTask(t, name, "FAILED"); !strings.Contains(trace, "0x00") {
		t.Fatalf("the sink failed for another reason: %s", trace)
	}

	t.Log("kmend goes in front of it")
	file := writeFile(t, "sink.json", call(http.MethodGet, "", ""))
	stopSink()
	common := []string{"--for-sink", file, "--command-config", writeFile(t, "client.properties", "bootstrap.servers="+p.broker.Addr)}
	args := slices.Concat([]string{"stream", "--to", "clean.${topic}", "--updater", "strip-null"}, common)
	dry := kmend.Run(t, 0, append(args, "--dry-run", "--json")...)
	matches := dry.Lines("match")
	if sum := dry.Summary(); sum.Read != 2800 || sum.Changed != 112 || len(matches) != 112 || matches[0].Offset != 100 || matches[0].Where[0].Path != "note" {
		t.Fatalf("want 112 of 2800 records to change, from offset 100\n%v", dry)
	}
	if len(p.broker.EndOffsets(t, p.to))+len(p.broker.Committed(t, "kmend-"+name, p.from)) > 0 {
		t.Fatal("the dry run created a topic or committed")
	}
	stream := kmend.Start(t, args...)
	stream.Await("the sink's new settings", func() bool { return strings.HasSuffix(stream.Stdout(), "}\n") })
	_, patch, _ := strings.Cut(stream.Stdout(), "\n")
	if !json.Valid([]byte(patch)) {
		t.Fatalf("the settings are no JSON: %s", patch)
	}
	call(http.MethodPatch, "/config", patch)
	call(http.MethodPut, "/resume", "")
	produce(100, `\u0000`)
	stream.Await("kmend to catch up", func() bool { return p.broker.Written(t, p.to) == 2900 })
	caughtUp(p.to)
	everyRowOnce()

	t.Log("a handback waits until both are stopped, and the sink has read everything")
	handback := append([]string{"handback"}, common...)
	kmend.Run(t, 5, handback...).Says("group kmend-" + name + " is active")
	stopSink()
	produce(10, `\u0000`)
	stream.Await("kmend to catch up", func() bool { return p.broker.Written(t, p.to) == 2910 })
	stream.Signal(syscall.SIGTERM)
	stream.Finish(0).Hides("hunter2")
	kmend.Run(t, 5, handback...).Says("has not yet read topic " + p.to)
	call(http.MethodPut, "/resume", "")
	caughtUp(p.to)
	kmend.Run(t, 5, handback...).Says("group " + group + " is active")
	stopSink()
	produce(50, "")

	t.Log("the sink gets its topic back")
	kmend.Run(t, 0, handback...)
	worker.Configure(t, name, config)
	call(http.MethodPut, "/resume", "")
	produce(50, "")
	caughtUp(p.from)
	everyRowOnce()
}
