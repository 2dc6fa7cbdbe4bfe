package connect

import (
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
)

// answering is a worker that uses no network.
type answering http.HandlerFunc

func (a answering) RoundTrip(r *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	a(w, r)
	return w.Result(), nil
}

// Whatever a worker answers, kmend neither crashes nor writes control characters to the terminal.
func FuzzAnswers(f *testing.F) {
	f.Add(uint16(0), `{"type":"sink","config":{"topics":"a","password":"****","x":null}}`, `{"version":"7.5.0-ccs"}`)
	f.Add(uint16(0), `{"config":{"topics":"${file:a:b}"},"connector":{"state":"PAUSED"},"tasks":[{"state":"FAILED"}]}`, `{"version":"3.4"}`)
	f.Add(uint16(204), `{"message":"topics: \u001b"}`, `["s\u001b"]`)
	f.Add(uint16(200), `{"config":{"a\u001b":"1"},"message":"a\u001b"}`, ``)
	f.Fuzz(func(t *testing.T, code uint16, connector, other string) {
		s, err := New(Options{URL: "http://worker.invalid", Name: "s", Log: slog.New(slog.DiscardHandler)})
		if err != nil {
			t.Fatal(err)
		}
		s.client.Transport = answering(func(w http.ResponseWriter, r *http.Request) {
			if !strings.HasPrefix(r.URL.Path, "/connectors/s") {
				_, _ = io.WriteString(w, other)
				return
			}
			w.WriteHeader(http.StatusOK + int(code%400))
			_, _ = io.WriteString(w, connector)
		})
		_, readErr := (&Link{Sink: s}).Read(t.Context())
		config, configErr := s.Config(t.Context())
		if configErr == nil && len(config) == 0 || configErr != nil && readErr == nil {
			t.Errorf("the settings %v, with %v, are read with %v", config, configErr, readErr)
		}
		_, statusErr := s.Status(t.Context())
		for _, err := range []error{readErr, statusErr, s.CheckWorker(t.Context(), config), s.Change(t.Context(), Config{"topics": new("b")})} {
			if err != nil && strings.ContainsFunc(err.Error(), func(r rune) bool { return !strconv.IsGraphic(r) }) {
				t.Errorf("the error is %q", err)
			}
		}
	})
}
