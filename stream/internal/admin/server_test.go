package admin

import (
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

type fakeStream struct{ state State }

func (s *fakeStream) State() State          { return s.state }
func (s *fakeStream) SetPaused(paused bool) { s.state.Paused = paused }

func newAPI(loopback bool, password string) *api {
	return &api{Options{Name: "n", Password: password, Stream: new(fakeStream), Loggers: NewLoggers(new(slog.LevelVar)), Metrics: http.NotFoundHandler(), Log: slog.New(slog.DiscardHandler)}, loopback}
}

func (a *api) do(method, url, password, body string) (int, string) {
	request, answer := httptest.NewRequest(method, url, strings.NewReader(body)), httptest.NewRecorder()
	if password != "" {
		request.SetBasicAuth("anyone", password)
	}
	a.routes().ServeHTTP(answer, request)
	return answer.Code, strings.TrimSpace(answer.Body.String())
}

func TestChangesNeedAPasswordOffLoopback(t *testing.T) {
	for _, c := range []struct {
		loopback         bool
		host, set, given string
		refusal          int
	}{
		{true, "127.0.0.1:1", "", "", 0},
		{true, "localhost", "", "", 0},
		{true, "rebound.example", "", "", http.StatusForbidden},
		{false, "127.0.0.1:1", "", "guess", http.StatusForbidden},
		{false, "kmend.example", "secret", "", http.StatusUnauthorized},
		{true, "localhost", "secret", "guess", http.StatusUnauthorized},
		{false, "kmend.example", "secret", "secret", 0},
	} {
		a := newAPI(c.loopback, c.set)
		for _, route := range []string{"/connectors/n/resume", "/connectors/n/pause/", "/admin/loggers/x"} {
			code, _ := a.do(http.MethodPut, "http://"+c.host+route, c.given, `{"level":"TRACE"}`)
			if c.refusal != 0 && code != c.refusal || c.refusal == 0 && code >= 300 {
				t.Errorf("%+v: %s gives %d", c, route, code)
			}
		}
		if allowed := c.refusal == 0; a.Stream.State().Paused != allowed || (len(a.Loggers.snapshot()) == 2) != allowed {
			t.Errorf("%+v: the effect differs from the answer", c)
		}
		if code, _ := a.do(http.MethodGet, "http://"+c.host+"/health", "", ""); code != http.StatusServiceUnavailable {
			t.Errorf("%+v: the health of a stream that is starting is %d", c, code)
		}
	}
}

func TestLevelsGoByPrefix(t *testing.T) {
	a, set := newAPI(true, ""), ""
	for _, name := range []string{rootName, "io.a.B", "redact"} {
		a.Loggers.Add(name, []string{"other-" + name}, slog.LevelInfo, func(l slog.Level) { set += fmt.Sprint(name, "=", int(l), " ") })
	}
	for _, c := range []struct{ name, level, answer, set string }{
		{"io", "trace", `["io","io.a.B"]`, "io.a.B=-8 "},
		{"r", "DEBUG", `["r","redact"]`, "redact=-4 "},
		{"other-redact", "WARN", `["other-redact","redact"]`, "redact=4 "},
		{"ROOT", "WARN", `["io","io.a.B","r","root"]`, "io.a.B=4 root=4 "},
	} {
		set = ""
		if _, answer := a.do(http.MethodPut, "http://localhost/admin/loggers/"+c.name, "", `{"level":"`+c.level+`"}`); answer != c.answer || set != c.set {
			t.Errorf("%+v: got %s and set %q", c, answer, set)
		}
	}
	if code, _ := a.do(http.MethodPut, "http://localhost/admin/loggers/"+strings.Repeat("x", maxLoggerName+1), "", `{"level":"INFO"}`); code != http.StatusBadRequest {
		t.Errorf("a name beyond the limit gives %d", code)
	}
}
