package connect

import (
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"
)

func sinkBehind(t *testing.T, name string, worker http.HandlerFunc) *Sink {
	server := httptest.NewServer(worker)
	t.Cleanup(server.Close)
	s, err := New(Options{URL: server.URL + "/prefix/", Name: name, Auth: "ops:pa:ss\n", Wait: time.Millisecond, Log: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestARequestHasTheNameAndThePassword(t *testing.T) {
	var got string
	s := sinkBehind(t, "a/b c?", func(_ http.ResponseWriter, r *http.Request) {
		user, password, _ := r.BasicAuth()
		got = fmt.Sprint(r.RequestURI, " ", user, " ", password)
	})
	if err := s.Ask(t.Context(), Stopped); err != nil || got != "/prefix/connectors/a%2Fb%20c%3F/stop ops pa:ss" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestAWorkersTextIsNeverQuoted(t *testing.T) {
	for code, want := range map[int]string{
		http.StatusBadRequest: "it names consumer.override.isolation.level", http.StatusFound: "follows no redirect", http.StatusForbidden: "must be allowed",
		http.StatusConflict: "rebalance", http.StatusInternalServerError: "the worker's log",
	} {
		s := sinkBehind(t, "s", func(w http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodGet {
				_, _ = fmt.Fprint(w, `{"config":{"topics":"a"},"type":"sink"}`)
				return
			}
			w.Header().Set("Location", "/")
			w.WriteHeader(code)
			_, _ = fmt.Fprint(w, `{"message":"hunter2 is invalid. The 'None' policy does not allow 'isolation.level' to be overridden"}`)
		})
		got := fmt.Sprint(s.Change(t.Context(), settings("consumer.override.isolation.level=read_committed")))
		if !strings.Contains(got, want) || strings.Contains(got, "hunter2") {
			t.Errorf("%d: got %s", code, got)
		}
	}
}

func TestReadLeavesTheWorkersReferencesAlone(t *testing.T) {
	for answer, want := range map[string]string{
		`{"config":{"topics":"a","consumer.override.sasl.jaas.config":"${file:/x:y}","key":"****"}}`: "map[name:s topics:a] <nil>",
		`{"config":{"topics":"${env:TOPICS}"}}`:                                                      "kmend needs its value",
		`{"config":{"topics":"a","pk.mode":"${env:PK}"}}`:                                            "pk.mode is masked or comes from a config provider",
		`{"config":{"topics":"a"},"type":"source"}`:                                                  "is a source connector",
		`<html>`: "not Kafka Connect's",
	} {
		link := Link{Sink: sinkBehind(t, "s", func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprint(w, answer) })}
		if got := fmt.Sprint(link.Read(t.Context())); !strings.Contains(got, want) {
			t.Errorf("%s: got %s", answer, got)
		}
	}
}

func TestADeletedSinkIsNotBlamedOnTheWorkersAge(t *testing.T) {
	for exists, want := range map[bool]string{true: "needs Kafka 3.5", false: `has no connector "s"`} {
		s := sinkBehind(t, "s", func(w http.ResponseWriter, r *http.Request) {
			switch {
			case r.URL.Path == "/prefix/connectors":
				_, _ = fmt.Fprint(w, `[]`)
			case exists && r.Method == http.MethodGet:
				_, _ = fmt.Fprint(w, `{"config":{"topics":"a"}}`)
			default:
				w.WriteHeader(http.StatusNotFound)
			}
		})
		if got := fmt.Sprint(s.Ask(t.Context(), Stopped)); !strings.Contains(got, want) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
