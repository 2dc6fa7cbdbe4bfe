package security

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"
)

// fakeAWS is an STS on loopback.
type fakeAWS struct {
	server *httptest.Server

	mu    sync.Mutex
	life  time.Duration // of the credentials that it grants
	asked []url.Values
}

// newFakeAWS keeps AWS's library from the network: it gets none of the developer's
// settings, may not ask an instance's metadata, and has a client that reaches only the fake.
func newFakeAWS(t *testing.T, environment map[string]string) *fakeAWS {
	for _, pair := range os.Environ() {
		if name, _, _ := strings.Cut(pair, "="); strings.HasPrefix(name, "AWS_") {
			t.Setenv(name, "")
		}
	}
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	t.Setenv("AWS_CONFIG_FILE", os.DevNull)
	t.Setenv("AWS_SHARED_CREDENTIALS_FILE", os.DevNull)
	t.Setenv("AWS_REGION", "us-east-1")
	for name, value := range environment {
		t.Setenv(name, value)
	}
	f := &fakeAWS{life: time.Hour}
	f.server = httptest.NewServer(f)
	t.Cleanup(f.server.Close)
	original := awsClient
	awsClient = f
	t.Cleanup(func() { awsClient = original })
	return f
}

// Do sends a request to the fake, whichever host it names.
func (f *fakeAWS) Do(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.URL.Scheme, r.URL.Host = "http", f.server.Listener.Addr().String()
	return f.server.Client().Do(r)
}

func (f *fakeAWS) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	f.mu.Lock()
	defer f.mu.Unlock()
	action := r.FormValue("Action")
	f.asked = append(f.asked, r.Form)
	_, _ = fmt.Fprintf(w, `<%[1]sResponse><%[1]sResult><Credentials><AccessKeyId>ROLE</AccessKeyId><SecretAccessKey>hunter2</SecretAccessKey>`+
		`<SessionToken>t</SessionToken><Expiration>%[2]s</Expiration></Credentials></%[1]sResult></%[1]sResponse>`,
		action, time.Now().Add(f.life).UTC().Format(time.RFC3339))
}

// sign makes three tokens, and returns the last one's expiry and the requests that they took.
func (f *fakeAWS) sign(t *testing.T, options map[string]string, life time.Duration) (expiry time.Time, asked []url.Values) {
	t.Helper()
	f.mu.Lock()
	f.life, f.asked = life, nil
	f.mu.Unlock()
	cache, err := mskTokens(options, nil)
	for i := 0; i < 3 && err == nil; i++ {
		_, expiry, err = cache.fetch(t.Context())
	}
	if err != nil {
		t.Fatal(err)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	return expiry, f.asked
}

func tempFile(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestOneAWSProviderServesTheRunAsOnePrincipal(t *testing.T) {
	const role = "arn:aws:iam::123456789012:role/kmend"
	for name, c := range map[string]struct {
		options, environment map[string]string
		session, externalID  string
	}{
		"awsRoleArn": {
			options:     map[string]string{"awsRoleArn": role, "awsRoleSessionName": "mine", "awsRoleExternalId": "outer"},
			environment: map[string]string{"AWS_ACCESS_KEY_ID": "KEY", "AWS_SECRET_ACCESS_KEY": "hunter2"},
			session:     "mine", externalID: "outer",
		},
		"a web identity": {
			environment: map[string]string{"AWS_ROLE_ARN": role, "AWS_WEB_IDENTITY_TOKEN_FILE": tempFile(t, "identity")},
			session:     "MSKSASLDefaultSession",
		},
		"a profile's role": {
			options: map[string]string{"awsProfileName": "p"},
			environment: map[string]string{"AWS_CONFIG_FILE": tempFile(t,
				"[profile p]\nrole_arn="+role+"\nrole_session_name=theirs\nsource_profile=q\n[profile q]\naws_access_key_id=KEY\naws_secret_access_key=hunter2\n")},
			session: "theirs",
		},
	} {
		t.Run(name, func(t *testing.T) {
			aws := newFakeAWS(t, c.environment)
			if _, asked := aws.sign(t, c.options, time.Hour); len(asked) != 1 {
				t.Errorf("credentials that last were asked for %d times", len(asked))
			}
			expiry, asked := aws.sign(t, c.options, time.Minute)
			if len(asked) != 3 || time.Until(expiry) > time.Minute {
				t.Errorf("credentials near their end were asked for %d times, and gave a token for %v", len(asked), time.Until(expiry))
			}
			for _, form := range asked {
				if form.Get("RoleArn") != role || form.Get("RoleSessionName") != c.session || form.Get("ExternalId") != c.externalID {
					t.Errorf("asked for %v", form)
				}
			}
		})
	}
}

func TestReplacedAWSKeysAreReadAgain(t *testing.T) {
	const profile = "[default]\naws_access_key_id=%s\naws_secret_access_key=hunter2\n"
	file := tempFile(t, "")
	newFakeAWS(t, map[string]string{"AWS_SHARED_CREDENTIALS_FILE": file})
	cache, err := mskTokens(nil, nil)
	if err != nil {
		t.Fatal(err)
	}
	for _, key := range []string{"OLD", "NEW"} {
		if err := os.WriteFile(file, fmt.Appendf(nil, profile, key), 0o600); err != nil {
			t.Fatal(err)
		}
		token, _, err := cache.fetch(t.Context())
		text, _ := base64.RawURLEncoding.DecodeString(token)
		if err != nil || !strings.Contains(string(text), "X-Amz-Credential="+key) {
			t.Errorf("got %s, %v; want the key %s", text, err, key)
		}
	}
}
