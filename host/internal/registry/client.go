package registry

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/sr"
	"golang.org/x/oauth2"

	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/sdk/schema"
	"github.com/kmend/kmend/sdk/wire"
)

// The registry's own error codes. A bare 404 is some other server's.
const (
	noSubject = 40401
	noVersion = 40402
	noSchema  = 40403

	maxDelay    = 5 * time.Second
	nextWarning = 30 * time.Second
)

// Client is a Schema Registry over HTTP. It waits out outages.
type Client struct {
	servers []server
	log     *slog.Logger
}

// NewClient uses no network.
func NewClient(s Settings, log *slog.Logger) (*Client, error) {
	all, err := servers(s)
	return &Client{all, log}, err
}

func (c *Client) String() string { return "the registry at " + explain.Text(c.servers[0].host) }

// do tries one server after another until one gives an answer that is no outage.
func (c *Client) do(ctx context.Context, request func(*sr.Client) error) error {
	var warnAt time.Time
	for attempt, delay := 0, 50*time.Millisecond; ; attempt++ {
		s := c.servers[attempt%len(c.servers)]
		err := request(s.Client)
		if err == nil || code(err) == noSubject || code(err) == noVersion || code(err) == noSchema {
			return err
		}
		cause, outage := diagnose(err)
		if ctx.Err() != nil {
			return ctx.Err()
		} else if !outage {
			return fmt.Errorf("the registry at %s: %s", explain.Text(s.host), explain.Text(cause))
		}
		if (attempt+1)%len(c.servers) != 0 {
			continue
		}
		if time.Now().After(warnAt) {
			warnAt = time.Now().Add(nextWarning)
			c.log.Warn("waiting for the Schema Registry", "at", explain.Text(s.host), "error", explain.Text(cause))
		}
		select {
		case <-time.After(delay):
			delay = min(2*delay, maxDelay)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func code(err error) int {
	if answer, ok := errors.AsType[*sr.ResponseError](err); ok {
		return answer.ErrorCode
	}
	return 0
}

func passing(status int) bool {
	return status >= http.StatusInternalServerError || status == http.StatusTooManyRequests || status == http.StatusRequestTimeout
}

// diagnose leaves out URLs and bodies, which may echo a credential.
func diagnose(err error) (cause string, outage bool) {
	if answer, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		status := answer.Response.StatusCode
		return fmt.Sprintf("its token endpoint answers HTTP %d; check bearer.auth.client.id and bearer.auth.client.secret", status), passing(status)
	}
	if answer, ok := errors.AsType[*sr.ResponseError](err); ok {
		switch cause = fmt.Sprintf("it answers HTTP %d, error %d", answer.StatusCode, answer.ErrorCode); answer.StatusCode {
		case http.StatusUnauthorized, http.StatusForbidden:
			return cause + "; check basic.auth.user.info or bearer.auth.*, and that this user may do that", false
		case http.StatusConflict:
			return cause + ", as the schema is incompatible with the subject's others; set that subject's compatibility to NONE", false
		case http.StatusUnprocessableEntity:
			return cause + "; check the subject's mode, and the registry's log", false
		}
		if passing(answer.StatusCode) {
			return cause, true
		}
		return cause + "; check the URL", false
	}
	if errors.As(err, new(*http.MaxBytesError)) {
		return fmt.Sprintf("its answer is larger than the limit of %d MiB; check the URL", maxAnswer>>20), false
	}
	failed, ok := errors.AsType[*url.Error](err)
	if !ok {
		return "its answer is cut off or not a registry's; check the URL", errors.Is(err, io.ErrUnexpectedEOF) || errors.As(err, new(net.Error))
	}
	network, isNetwork := errors.AsType[*net.OpError](err)
	if errors.As(err, new(tls.RecordHeaderError)) || isNetwork && network.Op == "remote error" {
		return failed.Err.Error() + "; check the URL's scheme and schema.registry.ssl.*", false
	}
	return failed.Err.Error(), isNetwork || failed.Timeout() || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
}

// Find implements [Source].
func (c *Client) Find(ctx context.Context, id ID) (*Definition, error) {
	var found sr.Schema
	err := c.do(ctx, func(cl *sr.Client) (err error) {
		if id.GUID == "" {
			found, err = cl.SchemaByID(ctx, int(id.Number))
			return err
		}
		subject, err := cl.SchemaByGUID(ctx, id.GUID)
		found = subject.Schema
		return err
	})
	if code(err) != 0 {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return define(found, func(subject string, version int) (schema sr.SubjectSchema, ok bool, err error) {
		err = c.do(ctx, func(cl *sr.Client) (err error) {
			schema, err = cl.SchemaByVersion(sr.WithParams(ctx, sr.ShowDeleted), subject, version)
			return err
		})
		if code(err) != 0 {
			return schema, false, nil
		}
		return schema, err == nil, err
	})
}

// define gathers all that a schema refers to. What is missing fails only the records that need it.
func define(s sr.Schema, version func(subject string, version int) (sr.SubjectSchema, bool, error)) (*Definition, error) {
	d := &Definition{Encoding: wire.Encoding(s.Type.String()), Text: s.Schema, registered: &s}
	seen, size := map[sr.SchemaReference]bool{}, 0
	// Once it is too large, the compiler refuses it, and the rest need not be fetched.
	for queue := slices.Clone(s.References); len(queue) > 0 && size <= schema.MaxSize; queue = queue[1:] {
		if ref := (sr.SchemaReference{Subject: queue[0].Subject, Version: queue[0].Version}); !seen[ref] {
			if seen[ref] = true; len(seen) > maxReferences {
				return nil, fmt.Errorf("its source: it has more than the limit of %d references; give it with --schema-dir", maxReferences)
			}
			found, ok, err := version(ref.Subject, ref.Version)
			if err != nil {
				return nil, err
			} else if ok {
				d.References, queue = append(d.References, found.Schema.Schema), append(queue, found.References...)
				size += len(found.Schema.Schema)
			}
		}
	}
	return d, nil
}

// Has reports whether a subject has the schema.
func (c *Client) Has(ctx context.Context, subject string, d *Definition) (bool, error) {
	err := c.do(ctx, func(cl *sr.Client) error {
		_, err := cl.LookupSchema(ctx, subject, *d.registered)
		return err
	})
	if code(err) != 0 {
		return false, nil
	}
	return err == nil, err
}

// Register adds a schema that this registry gave to a subject.
func (c *Client) Register(ctx context.Context, subject string, d *Definition) error {
	return c.do(ctx, func(cl *sr.Client) error {
		const choose = -1
		_, err := cl.RegisterSchema(ctx, subject, *d.registered, choose, choose)
		return err
	})
}
