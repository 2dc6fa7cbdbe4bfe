package kafka

import (
	"bytes"
	"encoding/json"
	"io"
	"io/fs"
	"maps"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/kmend/kmend/e2e/internal/proc"
	"github.com/kmend/kmend/e2e/internal/suite"
)

const (
	postgresDriver  = "42.7.4"
	debeziumVersion = "3.6.0.Final"
)

// ConnectOptions describes a Connect worker.
type ConnectOptions struct {
	Settings map[string]string // win over the harness's own
	Postgres bool              // puts PostgreSQL's JDBC driver on the class path
	// DebeziumSink puts Debezium's JDBC sink there, which brings its own driver.
	DebeziumSink bool
	// DebeziumSource puts Debezium's connector for PostgreSQL there.
	DebeziumSource bool
	// JavaOptions may name a garbage collector only together with FullCompiler.
	JavaOptions []string
	// Distributed starts a cluster of one worker, in place of a standalone worker.
	Distributed bool
	// Connector, with its name, runs from the worker's start.
	Connector map[string]string
}

// Worker is a Kafka Connect worker. Its connectors are the classes
// of the folder java whose names end in Sink, such as IdleSink and JdbcSink.
// Keys and values are read as strings, unless a connector names a converter.
type Worker struct {
	*proc.Process
	URL      string // of the REST API, without a final slash
	Launched time.Time
}

// StartConnect starts a worker for this broker and waits until it is healthy.
// It is killed when the test ends.
func (b *Broker) StartConnect(t testing.TB, o ConnectOptions) *Worker {
	t.Helper()
	dir := t.TempDir()
	w := &Worker{URL: "http://" + proc.FreeAddr(t)}
	settings := map[string]string{
		"bootstrap.servers":            b.Addr,
		"listeners":                    w.URL,
		"plugin.discovery":             "service_load", // scanning the class path takes many seconds
		"key.converter":                "org.apache.kafka.connect.storage.StringConverter",
		"value.converter":              "org.apache.kafka.connect.storage.StringConverter",
		"offset.storage.file.filename": filepath.Join(dir, "offsets"),
		"offset.flush.interval.ms":     "200",
		"consumer.fetch.max.wait.ms":   "100",
	}
	mainClass := "org.apache.kafka.connect.cli.ConnectStandalone"
	if o.Distributed {
		mainClass = "org.apache.kafka.connect.cli.ConnectDistributed"
		delete(settings, "offset.storage.file.filename") // it would be taken for a setting of the topic
		settings["group.id"] = Name("workers")
		for _, store := range []string{"config", "offset", "status"} {
			settings[store+".storage.topic"] = Name("workers-" + store)
			settings[store+".storage.replication.factor"] = "1"
		}
		settings["offset.storage.partitions"], settings["status.storage.partitions"] = "1", "1"
		settings["fetch.max.wait.ms"] = "20" // each read to the end of those topics waits for a fetch
	}
	maps.Copy(settings, o.Settings)
	files := []string{writeProperties(t, filepath.Join(dir, "worker.properties"), settings)}
	if o.Connector != nil {
		files = append(files, writeProperties(t, filepath.Join(dir, "connector.properties"), o.Connector))
	}
	suite.Must(t, declareSinks(dir))

	classPath := dir + ":" + programsPath(t)
	if o.Postgres {
		classPath += ":" + jars(t, "postgresql-"+postgresDriver, "org.postgresql:postgresql:"+postgresDriver)
	}
	if o.DebeziumSink {
		classPath += ":" + debeziumPath(t, "jdbc")
	}
	if o.DebeziumSource {
		classPath += ":" + debeziumPath(t, "postgres")
	}
	var err error
	w.Launched = time.Now()
	w.Process, err = proc.Start(jvm(classPath, append([]string{quietLog}, o.JavaOptions...), mainClass, files...))
	suite.Must(t, err)
	t.Cleanup(func() {
		w.Kill()
		if t.Failed() {
			t.Logf("the Connect worker's last lines:\n%s", proc.Tail(w.Log(), 30))
		}
	})
	suite.Eventually(t, "the Connect worker to start", func() bool {
		if w.Ended() {
			t.Fatal("the Connect worker did not start")
		}
		code, _, err := w.try(t, http.MethodGet, "/health", nil)
		return err == nil && code == http.StatusOK
	})
	return w
}

// declareSinks writes the manifest from which a worker learns of the connectors.
func declareSinks(dir string) error {
	files, err := fs.Glob(sources, "java/*Sink.java")
	if err != nil {
		return err
	}
	var classes string
	for _, file := range files {
		classes += strings.TrimSuffix(path.Base(file), ".java") + "\n"
	}
	services := filepath.Join(dir, "META-INF", "services")
	if err := os.MkdirAll(services, 0o755); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(services, "org.apache.kafka.connect.sink.SinkConnector"), []byte(classes), 0o644)
}

// Do sends a request to the REST API, and returns the status code and the body.
func (w *Worker) Do(t testing.TB, method, route, body string) (int, string) {
	t.Helper()
	code, answer, err := w.try(t, method, route, []byte(body))
	suite.Must(t, err)
	return code, answer
}

func (w *Worker) try(t testing.TB, method, route string, body []byte) (int, string, error) {
	request, err := http.NewRequestWithContext(patient(t), method, w.URL+route, bytes.NewReader(body))
	if err != nil {
		return 0, "", err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, "", err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	return response.StatusCode, string(answer), err
}

// Configure creates a connector, or replaces its settings.
func (w *Worker) Configure(t testing.TB, name string, config map[string]string) {
	t.Helper()
	body, err := json.Marshal(config)
	suite.Must(t, err)
	if code, answer := w.Do(t, http.MethodPut, "/connectors/"+name+"/config", string(body)); code >= 300 {
		t.Fatalf("configure connector %s: %d %s", name, code, answer)
	}
}

// AwaitTask waits until a connector's first task is in a state, such as RUNNING
// or FAILED, and returns its trace.
func (w *Worker) AwaitTask(t testing.TB, name, state string) (trace string) {
	t.Helper()
	suite.Eventually(t, "the task of "+name+" to be "+state, func() bool {
		var status struct {
			Tasks []struct{ State, Trace string }
		}
		_, answer := w.Do(t, http.MethodGet, "/connectors/"+name+"/status", "")
		suite.Must(t, json.Unmarshal([]byte(answer), &status))
		if len(status.Tasks) == 0 {
			return false
		}
		trace = status.Tasks[0].Trace
		return status.Tasks[0].State == state
	})
	return trace
}

// Log returns what the worker has printed.
func (w *Worker) Log() string { return w.Stdout() + w.Stderr() }
