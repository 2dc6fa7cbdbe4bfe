// Package connect reads and changes one sink connector through a Kafka Connect worker's REST API.
package connect

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/kmend/kmend/host"
	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/host/tlsconfig"
	"github.com/kmend/kmend/internal/kafka"
	"github.com/kmend/kmend/internal/kafka/clientconfig"
)

const (
	// AuthVariable is the environment variable that may hold USER:PASSWORD.
	AuthVariable = "KMEND_CONNECT_AUTH"
	authKey      = "basic.auth.user.info"

	// requestTimeout exceeds the 90 s after which a worker gives up on a request by itself.
	requestTimeout = 100 * time.Second
	dialTimeout    = 10 * time.Second
	maxAnswer      = 16 << 20
	firstPause     = 50 * time.Millisecond
	longestPause   = 2 * time.Second
)

// Options say how to reach a connector.
type Options struct {
	URL, Name string
	// File holds basic.auth.user.info and the ssl.* keys of a Java client.
	File map[string]string
	// Others are the command's other files, whose aliases of config providers File may use.
	Others []host.Config
	// Auth is USER:PASSWORD, for when neither URL nor File has it.
	Auth string
	// Wait limits each wait: for a worker that is busy or away, and for the sink to change its state.
	Wait time.Duration
	Log  *slog.Logger
}

// Sink is a connector on a worker. It is not safe for concurrent use.
type Sink struct {
	Name string
	Wait time.Duration

	base     string // the worker's URL, without credentials
	auth     string
	client   *http.Client
	log      *slog.Logger
	answered bool // the worker has answered once, so its address is right
}

// New checks the options, and sends nothing. The error matches [explain.ErrUsage].
func New(o Options) (*Sink, error) {
	u, err := url.Parse(strings.TrimSpace(o.URL))
	// Neither the URL nor the parser's error is quoted, as they may hold a password.
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || u.RawQuery != "" || u.Fragment != "" || strings.Contains(u.Path, "@") {
		return nil, explain.Usagef("--connect must be a worker's URL, such as http://localhost:8083; give a password in %s", AuthVariable)
	}
	keys := clientconfig.NewParser(o.File, o.Others...)
	auth := keys.Take(authKey)
	ssl := keys.TakeProperties("", tlsconfig.Keys())
	for _, key := range slices.Sorted(maps.Keys(keys.Left)) {
		// A stray line is read as a key, and may be a password, so the key is not quoted.
		keys.Faultf("a key is unknown%s; the file takes %s and ssl.*", explain.DidYouMean(key, keys.Known), authKey)
	}
	if faults := keys.Faults(); len(faults) > 0 {
		return nil, explain.Usagef("--connect-config: %s", strings.Join(faults, "\n"))
	}
	if password, _ := u.User.Password(); u.User != nil {
		auth = u.User.Username() + ":" + password
	} else if auth == "" {
		auth = strings.TrimSpace(o.Auth)
	}
	if auth != "" && !strings.Contains(auth, ":") {
		return nil, explain.Usagef("%s and %s must be USER:PASSWORD", authKey, AuthVariable)
	}
	if len(ssl) > 0 && u.Scheme == "http" {
		return nil, explain.Usagef("--connect-config has ssl.* keys, but --connect starts with http://; use https://, or remove them")
	}
	stores, err := tlsconfig.New(ssl)
	if err != nil {
		return nil, explain.Usagef("--connect-config: %v", err)
	}
	u.User = nil
	return &Sink{
		Name: o.Name, Wait: o.Wait, base: strings.TrimRight(u.String(), "/"), auth: auth, log: o.Log, client: newClient(stores.For(u.Hostname())),
	}, nil
}

func newClient(config *tls.Config) *http.Client {
	return &http.Client{
		Timeout: requestTimeout,
		Transport: &http.Transport{
			Proxy: http.ProxyFromEnvironment, TLSClientConfig: config, DisableKeepAlives: true,
			DialContext: (&net.Dialer{Timeout: dialTimeout}).DialContext, TLSHandshakeTimeout: dialTimeout,
		},
		// Workers forward requests among themselves. A redirect would turn a PUT into a GET, which succeeds and changes nothing.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

// A statusError is an answer other than success.
type statusError struct {
	code int
	// message is the worker's. It may quote a setting, so Error leaves it out.
	message string
}

func (e *statusError) Error() string {
	text := fmt.Sprintf("%d %s", e.code, http.StatusText(e.code))
	switch {
	case e.code == http.StatusUnauthorized:
		return fmt.Sprintf("%s; give the right USER:PASSWORD in %s, or as %s in --connect-config", text, AuthVariable, authKey)
	case e.code == http.StatusForbidden:
		return text + "; this user must be allowed to read, change, stop and resume the connector"
	case e.code == http.StatusConflict:
		return text + ", as during a rebalance of the workers"
	case e.code >= http.StatusInternalServerError:
		return text + "; see the worker's log"
	case e.code < http.StatusBadRequest:
		return text + "; kmend follows no redirect, so give --connect the final URL"
	}
	return text
}

func asStatus(err error) *statusError {
	status, _ := errors.AsType[*statusError](err)
	return status
}

func hasStatus(err error, codes ...int) bool {
	status := asStatus(err)
	return status != nil && slices.Contains(codes, status.code)
}

func (s *Sink) route(rest string) string { return "/connectors/" + url.PathEscape(s.Name) + rest }

// call sends a request until it gets a lasting answer. Every request of this package may be repeated.
func (s *Sink) call(ctx context.Context, method, route string, body, answer any) error {
	deadline := time.Now().Add(s.Wait)
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		err := s.send(ctx, method, route, body, answer)
		if err == nil {
			return nil
		}
		err = fmt.Errorf("%s %s%s: %w", method, s.base, route, err)
		if ctx.Err() != nil || !s.passes(err) || time.Now().After(deadline) {
			return err
		}
		if pause == firstPause {
			s.log.Warn("the Connect worker is busy or away; trying again", "limit", s.Wait, "cause", explain.Text(err.Error()))
		}
		if err := kafka.Sleep(ctx, pause); err != nil {
			return err
		}
	}
}

// passes reports whether a failure may end by itself. A worker answers 500 if it cannot reach its leader in time.
func (s *Sink) passes(err error) bool {
	if _, unreached := errors.AsType[*url.Error](err); unreached || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, syscall.ECONNRESET) {
		return s.answered
	}
	return hasStatus(err, http.StatusConflict, http.StatusTooManyRequests, http.StatusInternalServerError,
		http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout)
}

func (s *Sink) send(ctx context.Context, method, route string, body, answer any) error {
	var content []byte
	if body != nil {
		content, _ = json.Marshal(body) // maps of strings cannot fail
	}
	request, err := http.NewRequestWithContext(ctx, method, s.base+route, bytes.NewReader(content))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Accept", "application/json")
	if user, password, ok := strings.Cut(s.auth, ":"); ok {
		request.SetBasicAuth(user, password)
	}
	response, err := s.client.Do(request)
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return fmt.Errorf("%w; name its issuer with ssl.truststore.location in --connect-config", err)
	} else if err != nil {
		return err
	}
	defer response.Body.Close()
	s.answered = true
	text, err := io.ReadAll(io.LimitReader(response.Body, maxAnswer+1))
	if err != nil {
		return err
	}
	if len(text) > maxAnswer {
		return fmt.Errorf("the answer is larger than the limit of %d MiB; check the URL", maxAnswer>>20)
	}
	if response.StatusCode >= http.StatusMultipleChoices {
		var failure struct{ Message string }
		_ = json.Unmarshal(text, &failure) // a proxy's page has no message
		return &statusError{response.StatusCode, failure.Message}
	}
	if answer != nil && json.Unmarshal(text, answer) != nil {
		return errors.New("the answer is not Kafka Connect's; check the URL")
	}
	return nil
}

// Await calls done until it returns true, and returns false if that takes longer than s.Wait.
func (s *Sink) Await(ctx context.Context, done func() (bool, error)) (bool, error) {
	deadline := time.Now().Add(s.Wait)
	for pause := firstPause; ; pause = min(pause+pause/2, longestPause) {
		if ok, err := done(); ok || err != nil || time.Now().After(deadline) {
			return ok, err
		}
		if err := kafka.Sleep(ctx, pause); err != nil {
			return false, err
		}
	}
}
