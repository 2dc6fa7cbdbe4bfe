// Package admin serves the routes of Kafka Connect's REST API that operate a
// running connector, with Connect's bodies and status codes.
package admin

import (
	"crypto/sha256"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/kmend/kmend/host/explain"
)

const requestTimeout = 30 * time.Second

// Stream is what the routes show and steer.
type Stream interface {
	State() State
	SetPaused(bool)
}

// State is a stream's state at one moment.
type State struct {
	// Started says that the cluster was reached and the outputs are ready.
	Started, Paused bool
	ClusterID       string
	Tasks           int
}

// Options describe a server.
type Options struct {
	Addr string
	// Password, if set, guards every route that changes something.
	Password        string
	Name            string
	Version, Commit string
	// Config is shown to anyone, so it must hold no credential.
	Config  map[string]string
	Stream  Stream
	Loggers *Loggers
	Metrics http.Handler
	Log     *slog.Logger
}

type api struct {
	Options
	loopback bool
}

// Serve answers requests until stop is called.
func Serve(o Options) (stop func(), err error) {
	listener, err := net.Listen("tcp", o.Addr)
	if err != nil {
		return nil, explain.Usagef("--listen: %w; choose another address", err)
	}
	addr, _ := listener.Addr().(*net.TCPAddr)
	a := &api{o, addr.IP.IsLoopback()}
	if a.Addr = addr.String(); !a.loopback && o.Password == "" {
		o.Log.Warn("the listener is not on loopback and listeners.password is not set, so pausing and changing log levels are refused")
	}
	server := &http.Server{
		Handler: a.routes(), ReadTimeout: requestTimeout, WriteTimeout: requestTimeout, MaxHeaderBytes: 64 << 10,
		ErrorLog: slog.NewLogLogger(o.Log.Handler(), slog.LevelDebug),
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			o.Log.Error("the admin routes have stopped; the stream goes on", "error", err)
		}
	}()
	o.Log.Info("listening", "url", "http://"+a.Addr, "connector", o.Name)
	return func() {
		_ = server.Close() // it only reports a listener that is closed already
		<-done
	}, nil
}

// A reply is a status code and a body for JSON, if any.
type reply struct {
	code int
	body any
}

type object = map[string]any

func failure(code int, format string, args ...any) reply {
	return reply{code, object{"error_code": code, "message": fmt.Sprintf(format, args...)}}
}

func (a *api) routes() http.Handler {
	type methods = map[string]func(*http.Request) reply
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", a.Metrics)
	for path, handlers := range map[string]methods{
		"/":                                    nil,
		"/{$}":                                 {"GET": a.about},
		"/health":                              {"GET": a.health},
		"/connectors":                          {"GET": a.connectors},
		"/connectors/{name}":                   {"GET": a.named("Connector %s not found", a.info)},
		"/connectors/{name}/status":            {"GET": a.named("No status found for connector %s", a.status)},
		"/connectors/{name}/tasks/{id}/status": {"GET": a.taskStatus},
		"/connectors/{name}/pause":             {"PUT": a.named("Unknown connector %s", func() reply { return a.setPaused(true) })},
		"/connectors/{name}/resume":            {"PUT": a.named("Unknown connector %s", func() reply { return a.setPaused(false) })},
		"/admin/loggers":                       {"GET": a.listLoggers},
		"/admin/loggers/{name}":                {"GET": a.getLogger, "PUT": a.putLogger},
	} {
		handler := func(w http.ResponseWriter, r *http.Request) { write(w, a.answer(r, handlers)) }
		if mux.HandleFunc(path, handler); len(path) > len("/{$}") {
			mux.HandleFunc(path+"/{$}", handler)
		}
	}
	return mux
}

func (a *api) answer(r *http.Request, handlers map[string]func(*http.Request) reply) reply {
	handle := handlers[strings.Replace(r.Method, "HEAD", "GET", 1)]
	switch {
	case handlers == nil:
		return failure(http.StatusNotFound, "HTTP 404 Not Found")
	case handle == nil:
		return failure(http.StatusMethodNotAllowed, "HTTP 405 Method Not Allowed")
	case r.Method != http.MethodPut:
	case a.Password != "":
		if _, given, _ := r.BasicAuth(); !same(given, a.Password) {
			return failure(http.StatusUnauthorized, "Give listeners.password by basic authentication, with any user name.")
		}
	case !a.loopback || !local(r.Host):
		return failure(http.StatusForbidden, "Off loopback, this route needs a password. Set listeners.password and restart kmend.")
	}
	return handle(r)
}

func same(a, b string) bool {
	x, y := sha256.Sum256([]byte(a)), sha256.Sum256([]byte(b))
	return subtle.ConstantTimeCompare(x[:], y[:]) == 1
}

// local is false for a web page whose own name has been pointed at loopback, and for a proxy's clients.
func local(hostPort string) bool {
	host, _, err := net.SplitHostPort(hostPort)
	if err != nil {
		host = strings.Trim(hostPort, "[]")
	}
	return strings.EqualFold(host, "localhost") || net.ParseIP(host).IsLoopback()
}

func write(w http.ResponseWriter, r reply) {
	if r.code == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", `Basic realm="kmend"`)
	}
	if r.body != nil {
		w.Header().Set("Content-Type", "application/json")
	}
	if w.WriteHeader(r.code); r.body != nil {
		_ = json.NewEncoder(w).Encode(r.body) // the client has gone
	}
}
