package e2e

import (
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/kmend/kmend/e2e/internal/kafka"
	"github.com/kmend/kmend/e2e/internal/kmend"
	"github.com/kmend/kmend/e2e/internal/proc"
	"github.com/kmend/kmend/e2e/internal/suite"
)

const javaTransform = "io.github.cyberjar09.strip_unicode_null_transform.StripUnicodeNullTransform"

// listening starts a stream with its admin routes, and waits until it holds its partitions.
func listening(t *testing.T, args []string) (*kmend.Process, *kafka.Worker) {
	addr := proc.FreeAddr(t)
	p := kmend.Start(t, append(args, "--listen", addr)...)
	p.Await("the stream to start", func() bool { return strings.Contains(p.Stderr(), "streaming") })
	return p, &kafka.Worker{URL: "http://" + addr}
}

// own finds the values in which two workers must differ.
var own = regexp.MustCompile(`"(version|commit|worker_id)":"[^"]+"|"(last_modified)":\d+|"(config)":\{[^}]*\}`)

func TestAdminRoutesAnswerAsConnectDoes(t *testing.T) {
	suite.Need(t, "java", "javac")
	t.Parallel()
	p := newPipe(t, 1)
	connect := p.broker.StartConnect(t, kafka.ConnectOptions{})
	connect.Configure(t, p.from, map[string]string{"connector.class": "IdleSink", "topics": p.from})
	_, ours := listening(t, p.stream())

	state := "RUNNING" // both take a moment to get there
	for line := range strings.Lines(strings.ReplaceAll(`GET /
		GET /health
		GET /connectors
		GET /connectors/
		GET /connectors?expand=info&expand=status
		GET /connectors?expand=other
		GET /connectors/NAME
		GET /connectors/other
		GET /connectors/NAME/status
		GET /connectors/other/status
		GET /connectors/NAME/tasks/0/status
		GET /connectors/NAME/tasks/5/status
		PUT /connectors/NAME/pause
		PUT /connectors/NAME/pause
		GET /connectors/NAME/status
		PUT /connectors/NAME/resume
		GET /connectors/NAME/status
		PUT /connectors/other/pause
		PUT /connectors/other/resume
		POST /connectors/NAME/pause
		GET /other
		GET /admin/loggers/x.y
		PUT /admin/loggers/x.y {"level":"trace"}
		PUT /admin/loggers/x.y {"level":"TRACE"}
		GET /admin/loggers/x.y
		PUT /admin/loggers/x.y {}
		PUT /admin/loggers/x.y {"level":"loud"}
		PUT /admin/loggers/x.y?scope=cluster {"level":"OFF"}
		GET /admin/loggers/x.y
		PUT /admin/loggers/x {"level":"WARN"}
		GET /admin/loggers/x.y`, "NAME", p.from)) {
		request := append(strings.Fields(line), "")
		var answers [2]string
		for i, w := range []*kafka.Worker{connect, ours} {
			suite.Eventually(t, "the state "+state, func() bool {
				_, status := w.Do(t, http.MethodGet, "/connectors/"+p.from+"/status", "")
				return strings.Count(status, state) == 2
			})
			code, body := w.Do(t, request[0], request[1], request[2])
			answers[i] = http.StatusText(code) + " " + own.ReplaceAllString(sortedJSON(t, body), `"$1$2$3":…`)
		}
		if answers[0] != answers[1] {
			t.Errorf("%v\nConnect: %s\nkmend:   %s", request, answers[0], answers[1])
		}
		if action, ok := strings.CutPrefix(request[1], "/connectors/"+p.from+"/"); ok && request[0] == http.MethodPut {
			state = map[string]string{"pause": "PAUSED", "resume": "RUNNING"}[action]
		}
	}
}

func TestOperatingAStream(t *testing.T) {
	suite.Need(t, "java")
	t.Parallel()
	p := newPipe(t, 1)
	t.Log("the Java transform's logger reaches strip-null, also in a restarted process")
	stream, api := listening(t, p.stream("--updater", "strip-null", "--log-format", "json"))
	var produced int
	produce := func() {
		produced += 2
		p.broker.Produce(t, []kafka.Record{
			{Topic: p.from, Timestamp: epoch, Value: []byte(`{"note":"clean"}`)},
			{Topic: p.from, Timestamp: epoch, Value: []byte(`{"user":{"note":"hunter2\u0000"}}`)},
		})
	}
	arrived := func() { stream.Await("the records", func() bool { return p.broker.Written(t, p.to) == produced }) }
	var metrics string
	shows := func(lines ...string) {
		t.Helper()
		for _, line := range lines {
			line = strings.ReplaceAll(line, "NAME", `"`+p.from+`"`)
			stream.Await(line, func() bool {
				_, metrics = api.Do(t, http.MethodGet, "/metrics", "")
				return strings.Contains(metrics, "\n"+line+"\n")
			})
		}
	}
	produce()
	arrived()
	if code, body := api.Do(t, http.MethodPut, "/admin/loggers/"+javaTransform, `{"level": "TRACE"}`); code != http.StatusOK || !strings.Contains(body, "strip-null") {
		t.Fatalf("got %d %s", code, body)
	}
	produce()
	arrived()
	for pid, command := range stream.Family() {
		if strings.Contains(command, "kmend-plugin-") {
			suite.Must(t, syscall.Kill(pid, syscall.SIGKILL))
		}
	}
	produce()
	arrived()

	t.Log("a pause holds records back, and the lag shows them")
	api.Do(t, http.MethodPut, "/connectors/"+p.from+"/pause", "")
	produce()
	shows(`kmend_partition_lag{partition="0",stream=NAME,topic=NAME} 2`, `kmend_paused{stream=NAME} 1`)
	if n := p.broker.Written(t, p.to); n != produced-2 {
		t.Errorf("%d records were written, want %d", n, produced-2)
	}
	api.Do(t, http.MethodPut, "/connectors/"+p.from+"/resume", "")
	shows(`kmend_partition_lag{partition="0",stream=NAME,topic=NAME} 0`,
		`kmend_records_total{outcome="changed",step="strip-null",stream=NAME} 4`, `kmend_records_total{outcome="unchanged",step="",stream=NAME} 4`,
		`kmend_plugin_restarts_total{step="strip-null",stream=NAME} 1`, `kmend_plugin_call_seconds_count{step="strip-null",stream=NAME} 5`)

	t.Log("the dashboard asks only for metrics that exist")
	dashboard, err := os.ReadFile(filepath.Join(suite.Root(t), "examples", "grafana-dashboard.json"))
	suite.Must(t, err)
	names := regexp.MustCompile(`kmend_\w+`).FindAllString(sortedJSON(t, string(dashboard)), -1)
	for _, name := range names {
		if !strings.Contains(metrics, "\n"+name+"{") {
			t.Errorf("there is no metric %s", name)
		}
	}
	if len(names) == 0 {
		t.Error("the dashboard has no query")
	}

	stream.Signal(syscall.SIGTERM)
	run := stream.Finish(0)
	run.Hides("hunter2")
	traced := regexp.MustCompile(`"level":"TRACE","msg":"changed a record".*"partition":0,"offset":(\d+),"where":"value user.note"`)
	var offsets []string
	for line := range strings.Lines(run.Stderr) {
		sortedJSON(t, line)
		if m := traced.FindStringSubmatch(line); m != nil {
			offsets = append(offsets, m[1])
		}
	}
	if strings.Join(offsets, " ") != "3 5 7" {
		t.Errorf("traced offsets %v, want 3 5 7\n%v", offsets, run)
	}
}

// sortedJSON fails the test unless the text is JSON or empty.
func sortedJSON(t *testing.T, text string) string {
	t.Helper()
	if text == "" {
		return ""
	}
	var v any
	suite.Must(t, json.Unmarshal([]byte(text), &v))
	sorted, err := json.Marshal(v)
	suite.Must(t, err)
	return string(sorted)
}
