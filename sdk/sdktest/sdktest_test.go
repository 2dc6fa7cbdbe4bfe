package sdktest_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/kmend/kmend/sdk"
	"github.com/kmend/kmend/sdk/payload"
	"github.com/kmend/kmend/sdk/sdktest"
)

// witness is a test whose failures are only written down.
type witness struct {
	testing.TB
	said strings.Builder
}

func (w *witness) Error(args ...any)                 { fmt.Fprintln(&w.said, args...) }
func (w *witness) Errorf(format string, args ...any) { w.Error(fmt.Sprintf(format, args...)) }
func (w *witness) Fatal(args ...any)                 { w.Error(args...); runtime.Goexit() }
func (w *witness) Fatalf(format string, args ...any) { w.Fatal(fmt.Sprintf(format, args...)) }

type mender func(*sdk.Record) error

func (m mender) Mend(_ context.Context, r *sdk.Record) error { return m(r) }

// verdict returns what a test of the plugin would report.
func verdict(t *testing.T, m mender, test func(*sdktest.Runner)) string {
	w, done := &witness{TB: t}, make(chan struct{})
	go func() {
		defer close(done)
		test(sdktest.Start(w, sdk.Spec{Name: "m", New: func() sdk.Plugin { return m }}, nil))
	}()
	<-done
	return w.said.String()
}

func star(r *sdk.Record) error {
	if b, _ := r.Value.Get(); len(b) > 0 {
		b[0] = '*'
	}
	return nil
}

func TestCheckFindsEachFault(t *testing.T) {
	calls := 0
	for want, m := range map[string]mender{
		"":                                       star,
		"given a tombstone, the plugin panicked": func(r *sdk.Record) error { b, _ := r.Value.Get(); b[0] = '*'; return nil },
		"gave another result":                    func(r *sdk.Record) error { calls++; r.SetTopic(fmt.Sprint(calls)); return nil },
		"the value from null to 0 bytes":         func(r *sdk.Record) error { b, _ := r.Value.Get(); r.Value = sdk.Bytes(b); return nil },
		"dropped or routed sample 1":             func(r *sdk.Record) error { r.Drop(); return nil },
		"changed no record":                      func(*sdk.Record) error { return errors.New("no") },
	} {
		got := verdict(t, m, func(r *sdktest.Runner) { r.CheckSameSize(sdktest.Value("abc")) })
		if !strings.Contains(got, want) || (got == "") != (want == "") {
			t.Errorf("want %q, got %q", want, got)
		}
	}
	if got := verdict(t, func(r *sdk.Record) error { r.Value = sdk.Null(); return nil }, func(r *sdktest.Runner) { r.Check() }); got != "" {
		t.Errorf("Check minds sizes: %s", got)
	}
}

func TestGolden(t *testing.T) {
	in, out := filepath.Join(t.TempDir(), "in"), filepath.Join(t.TempDir(), "out")
	if err := os.WriteFile(in, []byte(`{"value":"abc"}`+"\n"+`{"value":null}`), 0o600); err != nil {
		t.Fatal(err)
	}
	golden := func(r *sdktest.Runner) { r.Golden(in, out) }
	t.Setenv("KMEND_UPDATE", "1")
	verdict(t, star, golden)
	t.Setenv("KMEND_UPDATE", "")
	for want, m := range map[string]mender{
		"":                 star,
		"record 1 differs": func(*sdk.Record) error { return nil },
		"record 2 differs": func(r *sdk.Record) error { r.Value = sdk.Bytes([]byte("*bc")); return nil },
		"got 0 records":    func(r *sdk.Record) error { r.Drop(); return nil },
		"record 1 failed":  func(*sdk.Record) error { return errors.New("no") },
	} {
		if got := verdict(t, m, golden); !strings.Contains(got, want) || (got == "") != (want == "") {
			t.Errorf("want %q, got %q", want, got)
		}
	}
}

func TestProtobuf(t *testing.T) {
	record := sdktest.Protobuf(t, `syntax = "proto3"; message User { string mail = 1; }`, []byte("\x0a\x03a@b"))
	if got, _, err := payload.Value(record).Get("mail"); got != "a@b" {
		t.Errorf("got %v, %v", got, err)
	}
}

type triggered struct{ mender }

func (triggered) Triggers() []string { return []string{"x", "bc"} }

func TestActingWithoutATriggerFailsTheTest(t *testing.T) {
	for value, wrong := range map[string]bool{"abc": false, "x": false, "": false, "acb": true} {
		w := &witness{TB: t}
		_, err := sdktest.Start(w, sdk.Spec{Name: "m", New: func() sdk.Plugin { return triggered{star} }}, nil).Mend(sdktest.Value(value))
		if got := w.said.String(); err != nil || strings.Contains(got, "none of its Triggers") != wrong {
			t.Errorf("%q: got %q, %v", value, got, err)
		}
	}
}

type declaring struct {
	mender
	renames bool
	loaded  []byte
}

func (d declaring) RenamesTopics() bool { return d.renames }
func (d declaring) Loaded() []byte      { return d.loaded }

func TestBreakingADeclarationFailsTheTest(t *testing.T) {
	route := func(r *sdk.Record) error { r.SetTopic("other"); return nil }
	starts := byte(0)
	for want, create := range map[string]func() sdk.Plugin{
		"":                           func() sdk.Plugin { return declaring{route, true, []byte("a")} },
		"RenamesTopics is false":     func() sdk.Plugin { return declaring{route, false, nil} },
		"Loaded gave something else": func() sdk.Plugin { starts++; return declaring{star, false, []byte{starts}} },
	} {
		w := &witness{TB: t}
		sdktest.Start(w, sdk.Spec{Name: "m", New: create}, nil).Check()
		if got := w.said.String(); !strings.Contains(got, want) || (got == "") != (want == "") {
			t.Errorf("want %q, got %q", want, got)
		}
	}
}
