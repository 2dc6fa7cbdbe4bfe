package registry

import (
	"cmp"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/kmend/kmend/sdk/wire"
)

type answer struct {
	status int
	body   string
}

// apicurioAt answers each path as given, and any other as Apicurio does for a route that it lacks.
func apicurioAt(t *testing.T, api string, answers map[string]answer) *Apicurio {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		a := cmp.Or(answers[r.URL.Path], answer{http.StatusNotFound, `{"name":"NotFoundException"}`})
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(a.status)
		_, _ = fmt.Fprint(w, a.body)
	}))
	t.Cleanup(server.Close)
	a, err := NewApicurio(Settings{"url": server.URL + api}, nil, wire.Avro, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	return a
}

func TestEachURLLeadsToApicuriosOwnAPI(t *testing.T) {
	for given, own := range map[string]string{
		"": "v2", "/": "v2", "/apis/ccompat/v7": "v2", "/apis/registry/v1": "v2", "/apis/registry/v2/": "v2", "/apis/registry/v3": "v3",
	} {
		base, content := "/apis/registry/"+own, map[string]string{"v3": "/content"}[own]
		a := apicurioAt(t, given, map[string]answer{
			base + "/ids/globalIds/7":                                  {200, `"Inner"`},
			base + "/ids/globalIds/7/references":                       {200, `[{"name":"Inner","artifactId":"in","version":"1"}]`},
			base + "/groups/default/artifacts/in/versions/1" + content: {200, `"int"`},
		})
		d, err := a.Find(t.Context(), ID{Kind: GlobalID, Number: 7}, "")
		if err != nil || d == nil || d.Text != `"Inner"` || !slices.Equal(d.References, []string{`"int"`}) {
			t.Errorf("%q gives %+v, %v", given, d, err)
		}
	}
}

func TestANumberOfEitherKind(t *testing.T) {
	lacking := answer{404, `{"name":"ContentNotFoundException"}`}
	for _, c := range []struct {
		global, content answer
		want            string
	}{
		{answer{200, `"int"`}, lacking, `"int"`},
		{lacking, answer{200, `"long"`}, `"long"`},
		{answer{200, `"int"`}, answer{200, `"int"`}, `"int"`},
		{answer{200, `"int"`}, answer{200, `"long"`}, "is one as a global id and another as a content id"},
		{lacking, lacking, "none"},
		{answer{}, answer{}, "HTTP 404; check the URL"},
	} {
		a := apicurioAt(t, "", map[string]answer{"/apis/registry/v2/ids/globalIds/7": c.global, "/apis/registry/v2/ids/contentIds/7": c.content})
		got := "none"
		if d, err := a.Find(t.Context(), ID{Kind: EitherID, Number: 7}, ""); err != nil {
			got = err.Error()
		} else if d != nil {
			got = d.Text + d.Problem
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%v and %v give %s, want %s", c.global, c.content, got, c.want)
		}
	}
}

func TestApicuriosRefusalsNameTheNextStep(t *testing.T) {
	for refusal, want := range map[answer]string{
		{409, `{"name":"RuleViolationException","detail":"private"}`}: "compatibility to NONE",
		{400, `{"name":"RuleViolationException","detail":"private"}`}: "compatibility to NONE",
		{404, `{"name":"GroupNotFoundException","detail":"private"}`}: "it lacks the group",
		{403, `{"name":"ForbiddenException","detail":"private"}`}:     "apicurio.auth.username",
	} {
		a := apicurioAt(t, "/apis/registry/v3", map[string]answer{"/apis/registry/v3/groups/default/artifacts": refusal})
		got := fmt.Sprint(a.RegisterDerived(t.Context(), Artifact("", "out-value"), wire.Avro, `"int"`))
		if !strings.Contains(got, want) || strings.Contains(got, "private") {
			t.Errorf("%v gives %s, want %s", refusal, got, want)
		}
	}
}

func TestWhatApicuriosIDsCount(t *testing.T) {
	const handler, useID, asConfluent = "apicurio.registry.id-handler", "apicurio.registry.use-id", "apicurio.registry.as-confluent"
	const short, long = wire.PrefixSize, wire.LongPrefixSize
	for _, c := range []struct {
		key, value string
		version    int
		want       ApicurioIDs
	}{
		{"", "", 2, ApicurioIDs{ContentID, GlobalID, long}},
		{"", "", 3, ApicurioIDs{ContentID, GlobalID, short}},
		{asConfluent, "TRUE", 2, ApicurioIDs{GlobalID, GlobalID, short}},
		{asConfluent, "true", 3, ApicurioIDs{ContentID, GlobalID, short}},
		{handler, "io.apicurio.registry.serde.Legacy4ByteIdHandler", 2, ApicurioIDs{GlobalID, GlobalID, short}},
		{handler, "io.apicurio.registry.serde.Legacy8ByteIdHandler", 3, ApicurioIDs{ContentID, ContentID, long}},
		{handler, "OptimisticFallbackIdHandler", 3, ApicurioIDs{ContentID, ContentID, short}},
		{useID, "contentId", 2, ApicurioIDs{ContentID, ContentID, long}},
		{useID, "globalId", 3, ApicurioIDs{GlobalID, GlobalID, short}},
	} {
		if got, err := NewApicurioIDs(map[string]string{c.key: c.value}, c.version, true); err != nil || got != c.want {
			t.Errorf("%s=%s in version %d gives %+v, %v", c.key, c.value, c.version, got, err)
		}
	}
	if got, err := NewApicurioIDs(nil, 3, false); err != nil || got.Kind(short) != EitherID || got.Kind(long) != EitherID {
		t.Errorf("no converter gives %+v, %v", got, err)
	}
	for _, key := range []string{handler, useID} {
		if _, err := NewApicurioIDs(map[string]string{key: "own"}, 3, true); !strings.HasPrefix(fmt.Sprint(err), key) {
			t.Errorf("%s=own gives %v", key, err)
		}
	}
}

func TestApicuriosKeysForLoggingIn(t *testing.T) {
	for keys, want := range map[string]string{
		"auth.username=u auth.password=p":                                                "basic.auth.user.info:u:p",
		"auth.username=old registry.auth.username=u registry.auth.password=p":            "basic.auth.user.info:u:p",
		"auth.service.url=https://k/ auth.realm=r auth.client.id=i auth.client.secret=s": "bearer.auth.issuer.endpoint.url:https://k/realms/r/protocol/openid-connect/token",
		"auth.service.token.endpoint=https://k auth.client.id=i":                         "a token endpoint needs",
		"registry.request.ssl.keystore.location=/k":                                      "ssl.keystore.location:/k",
		"registry.tls.certificates=/ca":                                                  "ssl.truststore.location:/ca",
		"registry.tls.trust-all=true":                                                    "trust-all is not supported",
	} {
		given, s := map[string]string{}, Settings{}
		for pair := range strings.FieldsSeq(keys) {
			key, value, _ := strings.Cut(pair, "=")
			given["apicurio."+key] = value
		}
		err := s.addApicurio(given)
		if got := fmt.Sprint(s, err); !strings.Contains(got, want) {
			t.Errorf("%s gives %s, want %s", keys, got, want)
		}
	}
}
