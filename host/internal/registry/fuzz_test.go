package registry

import (
	"context"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/glue"

	"github.com/kmend/kmend/sdk/wire"
)

// scripted stands for a registry, and for the log of its client. It uses no network.
type scripted struct {
	t        *testing.T
	answer   func(*http.Request) string
	cancel   context.CancelFunc
	requests int
}

// mostRequests is above what the limits allow for one schema, with its references and its other versions.
const mostRequests = 2*maxReferences + 2*maxSubjects*maxVersions

func (s *scripted) RoundTrip(r *http.Request) (*http.Response, error) {
	if s.requests++; s.requests == mostRequests {
		s.t.Error("the requests do not end")
		s.cancel()
	}
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	w := httptest.NewRecorder()
	w.Header().Set("Content-Type", "application/json")
	_, _ = io.WriteString(w, s.answer(r))
	return w.Result(), nil
}

// Write takes a warning. The client gives one before it waits out an outage, which here would never end.
func (s *scripted) Write(line []byte) (int, error) {
	s.cancel()
	return len(line), nil
}

func FuzzApicurioAnswers(f *testing.F) {
	const aliased = `{"type":"record","name":"R","aliases":["Q"],"fields":[]}`
	f.Add(true, aliased, `[{"name":"a","groupId":"g/h","artifactId":"../b?c","version":"1"}]`,
		`{"artifacts":[{"artifactId":"a","artifactType":"AVRO"}]}`, `{"versions":[{"globalId":7,"contentId":3}]}`)
	f.Add(false, `{}`, `null`, `{"artifacts":[{"id":"a","type":"JSON"},{"id":"b","type":"AVRO"}]}`, `{"globalId":4294967297,"contentId":1}`)
	f.Fuzz(func(t *testing.T, isVersion3 bool, text, references, artifacts, versions string) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		s := &scripted{t: t, cancel: cancel, answer: func(r *http.Request) string {
			switch path := r.URL.EscapedPath(); {
			case r.URL.Host != "registry.invalid" || !strings.HasPrefix(path, "/apis/registry/v2/"):
				t.Errorf("an answer has led to %s", r.URL)
			case strings.HasSuffix(path, "/references"):
				return references
			case strings.HasSuffix(path, "/search/artifacts"):
				return artifacts
			case strings.HasSuffix(path, "/versions"), strings.HasSuffix(path, "/meta"):
				return versions
			}
			return text
		}}
		a, err := NewApicurio(Settings{"url": "http://registry.invalid/apis/registry/v2"}, nil, "", slog.New(slog.NewTextHandler(s, nil)))
		if err != nil {
			t.Fatal(err)
		}
		a.isVersion3 = isVersion3
		a.servers[0].http = &http.Client{Transport: s}

		if r, found, _ := a.FindDerived(ctx, Artifact("", "t-value"), wire.Avro, text); found && (int32(r.ID) <= 0 || int32(r.ContentID) <= 0) {
			t.Errorf("records would get the ids %d and %d", r.ID, r.ContentID)
		}
		d, err := a.Find(ctx, ID{Number: 7, Kind: GlobalID}, "")
		if err != nil || d.Problem != "" {
			return
		}
		if d.Text != text || d.Encoding == "" {
			t.Errorf("got %q of the type %q", d.Text, d.Encoding)
		}
		if got := a.Aliased(ctx, d); len(got) > 1 || len(got) == 1 && got[0] != text {
			t.Errorf("the other versions are %q", got)
		}
	})
}

func FuzzGlueAnswers(f *testing.F) {
	const uuid = `"SchemaVersionId":"b7b4a7f0-9c96-4e4a-a687-fb5de9ef0c63"`
	const version = `{` + uuid + `,"SchemaDefinition":"\"aliases\"","DataFormat":"AVRO","SchemaArn":"arn","Status":"AVAILABLE"}`
	f.Add(version, `{"Schemas":[{`+uuid+`,"Status":"AVAILABLE"}]}`)
	f.Add(version, `{"Schemas":[],"NextToken":"pages without end"}`)
	f.Add(`{"SchemaVersionId":"x","Status":"AVAILABLE"}`, `{"Schemas":[null]}`)
	f.Fuzz(func(t *testing.T, version, page string) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		s := &scripted{t: t, cancel: cancel, answer: func(r *http.Request) string {
			if strings.HasSuffix(r.Header.Get("X-Amz-Target"), "ListSchemaVersions") {
				return page
			}
			return version
		}}
		g := NewGlue(GlueSettings{region: "eu-west-1", registry: "r"}, slog.New(slog.NewTextHandler(s, nil)))
		g.session.credentials = aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) {
			return aws.Credentials{AccessKeyID: "a", SecretAccessKey: "b", CanExpire: true}, nil
		})
		c := glue.New(glue.Options{Region: "eu-west-1", Credentials: g.session.credentials, Retryer: aws.NopRetryer{}, HTTPClient: &http.Client{Transport: s}})
		g.session.api = &glueAPI{getVersion: c.GetSchemaVersion, listVersions: c.ListSchemaVersions, getByDefinition: c.GetSchemaByDefinition}

		d, err := g.Find(ctx, ID{Kind: GlueVersion, GUID: FormatGUID(make([]byte, guidSize))}, "")
		if err == nil {
			if got := g.Aliased(ctx, d); len(got) > 1 || len(got) == 1 && got[0] != d.Text {
				t.Errorf("the other versions are %q", got)
			}
		}
		// A version that is pending is waited for without end.
		brief, stop := context.WithTimeout(ctx, time.Second)
		defer stop()
		if r, found, _ := g.FindDerived(brief, "t", wire.Avro, `"int"`); found && len(r.GUID) != guidSize {
			t.Errorf("records would get the version %x", r.GUID)
		}
	})
}
