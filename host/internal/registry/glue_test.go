package registry

import (
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"testing"

	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"
)

func TestGlueSettings(t *testing.T) {
	t.Setenv("AWS_REGION", "")
	t.Setenv("AWS_DEFAULT_REGION", "eu-west-1")
	want := GlueSettings{region: "eu-west-1", role: "arn", session: "kafka-connect-session", registry: "default-registry", compatibility: "FULL_ALL"}
	if got, err := NewGlueSettings(map[string]string{"assumerolearn": `"arn"`, "compatibility": "full_all"}); err != nil || got != want {
		t.Errorf("got %+v, %v", got, err)
	}
	for _, key := range []string{"endpoint", "proxyurl", "compatibility"} {
		if _, err := NewGlueSettings(map[string]string{key: "wrong"}); !strings.HasPrefix(fmt.Sprint(err), key) {
			t.Errorf("%s=wrong gives %v", key, err)
		}
	}
}

func TestWhatGluesErrorsMean(t *testing.T) {
	answer := func(service string, status int, code string) error {
		response := &smithyhttp.Response{Response: &http.Response{StatusCode: status}}
		refusal := &smithyhttp.ResponseError{Response: response, Err: &smithy.GenericAPIError{Code: code, Message: "private"}}
		return &smithy.OperationError{ServiceID: service, OperationName: "Op", Err: &awshttp.ResponseError{ResponseError: refusal}}
	}
	g := NewGlue(GlueSettings{region: "r"}, slog.New(slog.DiscardHandler))
	for _, c := range []struct {
		err    error
		cause  string
		outage bool
	}{
		{answer("Glue", 400, "ThrottlingException"), "HTTP 400, ThrottlingException, to Op", true},
		{answer("Glue", 400, "ConcurrentModificationException"), "ConcurrentModificationException", true},
		{answer("Glue", 503, "private text"), "HTTP 503, with no code", true},
		{answer("Glue", 400, "AccessDeniedException"), "allow glue:Op", false},
		{answer("Glue", 400, "InvalidSignatureException"), "this machine's clock", false},
		{answer("Glue", 400, "ExpiredTokenException"), "session token", false},
		{answer("Glue", 400, "ResourceNumberLimitExceededException"), "limits on schemas", false},
		{credentialsError{error: answer("STS", 403, "AccessDenied")}, "check assumeRoleArn", false},
		{credentialsError{error: errors.New("private")}, "there are no AWS credentials", false},
		{credentialsError{error: errors.New("private"), hadSome: true}, "cannot be renewed", true},
	} {
		if cause, outage := g.diagnoseGlue(c.err); !strings.Contains(cause, c.cause) || strings.Contains(cause, "private") || outage != c.outage {
			t.Errorf("%v gives %q and %t, want %q and %t", c.err, cause, outage, c.cause, c.outage)
		}
	}
}
