package host_test

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/kmend/kmend/host"
	"github.com/kmend/kmend/host/explain"
)

const roleVariable = "KMEND_TEST_ROLE"

func TestMain(m *testing.M) {
	switch role := os.Getenv(roleVariable); role {
	case "":
		_ = os.Unsetenv("KMEND_PLUGIN_PATH")
		goleak.VerifyTestMain(m)
	case "host":
		doomedHost(os.Args[1])
	default:
		servePlugins(role)
	}
}

// script writes an executable shell script, in which $SELF is the test binary.
func script(t testing.TB, dir, name, body string) string {
	t.Helper()
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	path := filepath.Join(dir, name)
	// The race detector otherwise sleeps for a second at each exit.
	text := fmt.Sprintf("#!/bin/sh\nexport GORACE=atexit_sleep_ms=0\nSELF=%s\n%s\n", explain.Command(self), body)
	if err := os.WriteFile(path, []byte(text), 0o755); err != nil {
		t.Fatal(err)
	}
	return path
}

func serve(role string) string { return roleVariable + "=" + role + ` exec "$SELF"` }

// install returns a new folder with one plugin binary in the given role.
func install(t testing.TB, role string) string {
	t.Helper()
	dir := t.TempDir()
	script(t, dir, "kmend-plugin-"+role, serve(role))
	return dir
}

// logs collects a log for a test to search.
type logs struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (l *logs) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *logs) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

func (l *logs) await(t *testing.T, want string) {
	t.Helper()
	eventually(t, "a log entry with "+want, func() bool { return strings.Contains(l.String(), want) })
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited in vain for %s", what)
		}
	}
}

// rig opens chains over one transport.
type rig struct {
	transport string
	logs      logs
}

// overBothTransports runs a test with frames in shared memory, then inline.
func overBothTransports(t *testing.T, test func(*testing.T, *rig)) {
	for _, transport := range []string{"auto", "inline"} {
		t.Run(transport, func(t *testing.T) { test(t, &rig{transport: transport}) })
	}
}

// pairs reads KEY=VALUE words.
func pairs(words ...string) host.Config {
	c := host.Config{}
	for _, word := range words {
		key, value, _ := strings.Cut(word, "=")
		c[key] = value
	}
	return c
}

// steps configures one actor for each description, such as "do=append text=x".
func steps(descriptions ...string) host.Config {
	c := host.Config{}
	for i, description := range descriptions {
		alias := string(rune('a' + i))
		c["transforms"] += alias + ","
		c["transforms."+alias+".type"] = "act-out"
		for key, value := range pairs(strings.Fields(description)...) {
			c["transforms."+alias+"."+key] = value
		}
	}
	return c
}

func with(c host.Config, words ...string) host.Config {
	for key, value := range pairs(words...) {
		c[key] = value
	}
	return c
}

func (r *rig) try(t testing.TB, o host.Options) (*host.Chain, error) {
	t.Helper()
	if o.Config == nil {
		o.Config = host.Config{}
	}
	if r.transport != "" {
		o.Config["plugin.transport"] = r.transport
	}
	if o.PluginPath == nil {
		o.PluginPath = []string{install(t, "actor")}
	}
	o.Logger = slog.New(slog.NewTextHandler(&r.logs, nil))
	chain, err := host.Open(context.Background(), o)
	if err == nil {
		t.Cleanup(func() { _ = chain.Close() })
	}
	return chain, err
}

func (r *rig) openWith(t testing.TB, o host.Options) *host.Chain {
	t.Helper()
	chain, err := r.try(t, o)
	if err != nil {
		t.Fatal(err)
	}
	return chain
}

func (r *rig) open(t testing.TB, c host.Config) *host.Chain {
	t.Helper()
	return r.openWith(t, host.Options{Config: c})
}

// records returns one record of orders-3 for each value, from offset 10.
func records(values ...string) []host.Record {
	var all []host.Record
	for i, value := range values {
		all = append(all, host.Record{Topic: "orders", Partition: 3, Offset: int64(10 + i), Value: []byte(value)})
	}
	return all
}

func mend(t testing.TB, chain *host.Chain, in []host.Record) []host.Outcome {
	t.Helper()
	outcomes, err := chain.Mend(context.Background(), in)
	if err != nil {
		t.Fatal(err)
	}
	return outcomes
}

func valueOf(t *testing.T, chain *host.Chain) string {
	t.Helper()
	outcomes := mend(t, chain, records("x"))
	if len(outcomes) != 1 || outcomes[0].Action != host.Changed {
		t.Fatalf("got %+v, want one change", outcomes)
	}
	return string(outcomes[0].Record.Value)
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Fatalf("got the error\n%v\nwant one with\n%s", err, part)
		}
	}
}

// running reports whether a process exists and is no zombie.
func running(pid string) bool {
	state, _ := exec.Command("ps", "-o", "stat=", "-p", pid).Output()
	return len(bytes.TrimSpace(state)) > 0 && !bytes.HasPrefix(bytes.TrimSpace(state), []byte("Z"))
}
