package e2e

import (
	"bytes"
	"encoding/json"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kmend/kmend/e2e/internal/kafka"
	"github.com/kmend/kmend/e2e/internal/proc"
	"github.com/kmend/kmend/e2e/internal/suite"
)

func inTopic(topic string) edit { return func(r *kafka.Record) { r.Topic = topic } }

func replacing(old, replacement string) edit {
	return func(r *kafka.Record) { r.Value = bytes.ReplaceAll(r.Value, []byte(old), []byte(replacement)) }
}

func starring(text string) edit { return replacing(text, strings.Repeat("*", len(text))) }

func TestManualJobs(t *testing.T) {
	suite.Need(t, "java", "javac", "curl", "openssl")
	t.Parallel()
	const secret = "sk_test_4f9a1c7e2b8d6035e1"
	stored, err := kafka.Dump(t, suite.Root(t, "examples", "demo", "logdir"))
	suite.Must(t, err)
	demo, stripNull := plain(stored), replacing(`\u0000`, "")

	job := func(path string, steps func(*testing.T, *pageUser)) {
		t.Run(filepath.Base(path), func(t *testing.T) { steps(t, follow(t, path)) })
	}
	copies := func(u *pageUser, p pipe, output string, e edit) {
		u.stream(output, len(demo), nil)
		kafka.Same(u.t, output, p.broker.Consume(u.t, output), edited(demo, e, inTopic(output)))
	}
	// The shared broker has other tests' topics too, which come and go.
	scansCluster := func(u *pageUser) {
		p := newPipe(u.t, 1)
		p.broker.Produce(u.t, edited(demo, inTopic(p.from)))
		u.here = strings.NewReplacer("localhost:9092", p.broker.Addr+" --topic "+p.from)
		u.run("kmend scan --bootstrap-server", 3, "topic "+p.from+" partition 0 offset 3")
	}
	holds := func(t *testing.T, logDir string, edits ...edit) {
		kafka.Same(t, "the log dir", readBack(t, logDir, stored), edited(demo, edits...))
	}

	job("README.md", func(t *testing.T, u *pageUser) {
		u.save("leak.txt", secret)
		u.onDisk()
		u.run("kmend scan", 3, "topic orders partition 0 offset 3")
	})

	job("docs/jobs/leaked-secret.md", func(t *testing.T, u *pageUser) {
		u.save("leak.txt", secret)
		scansCluster(u)
		logDir := u.onDisk()
		u.run("kmend scan", 3, "topic orders partition 0 offset 3")
		u.run("--diff", 0, "- (hidden)", strings.Repeat("*", len(secret)), "would change 1,")
		u.run("kmend rewrite", 0, "changed 1,")
		u.run("kmend scan", 0, "Clean")
		u.run("kmend verify", 0, "No damage")
		u.run("--receipt", 0)
		u.run("kmend receipts", 0, "Clean")
		holds(t, logDir, starring(secret))

		logDir = u.onDisk()
		u.run("--detect secrets,card --dry-run --diff", 0, "stripe-key", "- (hidden)", strings.Repeat("*", len(secret)))
		u.run("kmend rewrite", 0, "changed 1,")
		u.run("kmend scan", 0, "Clean")
		holds(t, logDir, starring(secret))
	})

	job("docs/jobs/migrating.md", func(t *testing.T, u *pageUser) {
		logDir := u.onDisk()
		u.run("--dry-run", 0, "would change 3,")
		newRecipeUser(u).runShown("--updater-class destroy", 0)
		holds(t, logDir, within("orders", 0, 1, 3, destroy))

		p := u.inFlight(demo)
		u.save("strip.properties", u.block("properties"))
		copies(u, p, p.to, stripNull)
		logDir = u.onDisk()
		u.save("strip.properties", u.block("properties"))
		u.run("kmend rewrite", 0, "changed 2,")
		holds(t, logDir, stripNullOnDisk)
	})

	job("docs/jobs/writing-plugins.md", func(t *testing.T, u *pageUser) {
		u.run("kmend plugin new", 0)
		u.dir = filepath.Join(u.dir, strings.TrimPrefix(u.next("cd "), "cd "))
		source, err := os.ReadFile(filepath.Join(u.dir, "main.go"))
		suite.Must(t, err)
		if !strings.Contains(string(source), u.block("go")) {
			t.Error("the page shows other code than the new project has")
		}
		u.run("go test", 0, "ok")
		u.run("go build", 0)
		u.onDisk()
		shown := newRecipeUser(u)
		shown.runShown("kmend plugin try", 0)
		shown.runShown("kmend plugin check", 0)

		p := u.inFlight(demo)
		u.save("mask.json", u.block("json"))
		copies(u, p, "masked."+p.from, starring("door"))
		logDir := u.onDisk()
		u.save("mask.json", u.block("json"))
		shown.runShown("kmend rewrite", 0)
		holds(t, logDir, starring("door"))
		u.run("--lang python", 0) // TestFromPluginNewToBothHosts goes on from here
	})

	job("docs/jobs/undo.md", func(t *testing.T, u *pageUser) {
		logDir := u.onDisk()
		u.run("--backup", 0, "changed 5,")
		u.run("--dry-run", 0, "Would put back 1 batch")
		u.run("--yes", 0, "Put back 1 batch")
		holds(t, logDir)
	})

	job("docs/reference/rewrite.md", func(t *testing.T, u *pageUser) {
		u.onDisk()
		u.run("--diff", 0, strings.TrimSuffix(u.block("text"), "...\n"))
		u.save("leak.txt", secret)
		for _, own := range []string{"file=leak.txt", "literals=" + secret, "regex=" + secret[:12], "detect=secrets"} {
			p := u.start(u.here.Replace("kmend rewrite --data-dir /var/lib/kafka --dry-run --diff --updater redact --set " + own))
			u.finish(p, 0, "- (hidden)", "Hidden: all values")
			if output := p.Stdout() + p.Stderr(); strings.Contains(output, secret[8:12]) || strings.Contains(output, secret[12:]) {
				t.Errorf("the output has the plugin's secret:\n%s", output)
			}
		}
		u.run("--live", 0, "changed 1,") // no broker has this log dir, so it is an ordinary rewrite
	})

	job("docs/jobs/dead-letters.md", func(t *testing.T, u *pageUser) {
		p := u.inFlight(demo[:1])
		p.broker.CreateTopic(t, p.from+"-dead", 1, nil)
		p.broker.Produce(t, edited(demo[1:2], inTopic(p.from+"-dead"), func(r *kafka.Record) {
			r.Headers = []kafka.Header{
				{Name: "__connect.errors.topic", Value: []byte(p.from)},
				{Name: "__connect.errors.partition", Value: []byte("0")},
				{Name: "__connect.errors.stage", Value: []byte("TASK_PUT")},
				{Name: "__connect.errors.exception.class.name", Value: []byte("org.postgresql.util.PSQLException")},
			}
		}))
		outputs := u.outputLines()
		// The width of the table's first column follows the topic's name, which differs from the page's.
		dryRun := slices.DeleteFunc(outputs[0], func(line string) bool { return strings.HasPrefix(line, "TOPIC") })
		u.run("--diff", 0, dryRun...)
		u.run("kmend redrive", 0, outputs[1]...)
	})

	job("docs/jobs/corrupt-record.md", followCorruptRecord)
	job("docs/jobs/erasure.md", followErasure)
	job("docs/jobs/fixing-a-field.md", followFixingAField)
	job("docs/jobs/stuck-sink.md", func(t *testing.T, u *pageUser) { followStuckSink(t, u, demo, stripNull) })
}

func followErasure(t *testing.T, u *pageUser) {
	followSpreadsheet(t, u)
	logDir, stored := onlyPartition(t, "cdc-json-0")
	u.here = strings.NewReplacer("/var/lib/kafka", logDir, "--topic users", "--topic cdc-json")
	u.save("ids.txt", "1001\n1003\n999999\n") // one is created, one deleted, and one unknown
	u.run("kmend scan", 3)
	u.run("kmend rewrite", 0, "left 0", "never seen: 1.")
	u.run("kmend scan", 0, "found 0.")

	type row struct {
		ID    int
		Email string
	}
	type event struct {
		Before, After row
		Op            string
	}
	decode := func(r kafka.Record) event {
		var envelope struct{ Payload event }
		if r.Value != nil {
			suite.Must(t, json.Unmarshal(r.Value, &envelope))
		}
		return envelope.Payload
	}
	erased := 0
	for i, r := range readBack(t, logDir, stored) {
		was := decode(stored[i].Record)
		if id := max(was.Before.ID, was.After.ID); id != 1001 && id != 1003 {
			if !r.Equal(stored[i].Record) {
				t.Errorf("offset %d, of user %d, changed", r.Offset, id)
			}
			continue
		}
		erased++
		blank := func(r row) row { return row{0, blankMail(r.Email)} }
		if got, want := decode(r), (event{blank(was.Before), blank(was.After), was.Op}); got != want {
			t.Errorf("offset %d is %+v, want %+v", r.Offset, got, want)
		}
	}
	if erased == 0 {
		t.Error("the fixture has none of the listed users")
	}
}

// The sink here discards its records; TestStuckSink counts the rows of a real one.
func followStuckSink(t *testing.T, u *pageUser, records []kafka.Record, mend edit) {
	worker := kafka.Shared(t).StartConnect(t, kafka.ConnectOptions{})
	p := u.inFlight(records, "$CONNECT", worker.URL)
	name := p.from + "-sink"
	caughtUp := func(topic string) {
		suite.Eventually(t, "the sink to commit all of "+topic, func() bool {
			return maps.Equal(p.broker.Committed(t, "connect-"+name, topic), p.broker.EndOffsets(t, topic))
		})
	}
	stop := func() {
		u.run("/stop", 0)
		suite.Eventually(t, "the sink to stop", func() bool {
			_, status := worker.Do(t, http.MethodGet, "/connectors/"+name+"/status", "")
			return strings.Contains(status, `"tasks":[]`)
		})
	}
	produce := func() { p.broker.Produce(t, edited(records, inTopic(p.from))) }
	worker.Configure(t, name, map[string]string{
		"connector.class": "IdleSink", "topics": p.from,
		"value.converter": "org.apache.kafka.connect.json.JsonConverter", "value.converter.schemas.enable": "false",
	})
	caughtUp(p.from)

	u.save("client.properties", u.block("properties"))
	outputs := u.outputLines()
	u.run("--diff", 0, outputs[0]...)
	var plan string
	u.stream(p.to, 0, func(stream *proc.Process) {
		suite.Eventually(t, "the cut-over", func() bool { return stream.Ended() || strings.Contains(stream.Stdout(), "now reads") })
		plan = stream.Stdout()
		if shown := strings.Join(outputs[1], " "); strings.Join(strings.Fields(plan), " ") != shown {
			t.Errorf("the page shows\n%s\nbut kmend prints\n%s", shown, plan)
		}
	})
	u.run("kmend handback", 0, outputs[2]...)

	u.run("> orders-sink.json", 0)
	stop()
	produce()
	u.stream(p.to, len(records), func(stream *proc.Process) {
		suite.Eventually(t, "the sink's new settings", func() bool { return strings.HasSuffix(stream.Stdout(), "}\n") })
		_, patch, _ := strings.Cut(stream.Stdout(), "\n")
		if !strings.Contains(plan, patch) {
			t.Errorf("the page shows\n%sbut kmend prints\n%s", plan, patch)
		}
		u.save("patch.json", patch)
		u.run("PATCH", 0)
		u.run("/resume", 0)
		caughtUp(p.to)
	})
	kafka.Same(t, p.to, p.broker.Consume(t, p.to), edited(records, mend, inTopic(p.to)))

	stop()
	u.run("kmend handback", 0, outputs[3]...)
	u.run("@orders-sink.json", 0)
	u.run("/resume", 0)
	produce()
	caughtUp(p.from)
}
