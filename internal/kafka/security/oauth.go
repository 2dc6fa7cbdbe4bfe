package security

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/kmend/kmend/host/tlsconfig"
	"github.com/kmend/kmend/sdk/textfile"
)

const (
	endpointKey     = "sasl.oauthbearer.token.endpoint.url"
	clientIDKey     = "sasl.oauthbearer.client.credentials.client.id"
	clientSecretKey = "sasl.oauthbearer.client.credentials.client.secret"

	maxTokenFile = 1 << 20
)

// oauthTokens gets tokens by the client credentials grant, or from a file: URL.
func oauthTokens(settings, options map[string]string) (*tokenCache, error) {
	cache := &tokenCache{extensions: map[string]string{}}
	for name, value := range options {
		if name, ok := strings.CutPrefix(name, "extension_"); ok {
			cache.extensions[name] = value
		}
	}
	endpoint, err := url.Parse(settings[endpointKey])
	switch {
	case err == nil && endpoint.Scheme == "file":
		cache.fetch = func(context.Context) (string, time.Time, error) {
			token, err := textfile.Read(endpoint.Path, maxTokenFile)
			if err == nil {
				token, err = textfile.Decode(token)
			}
			if err != nil {
				err = deniedf("%s: file %q: %v", endpointKey, endpoint.Path, err)
			}
			return strings.TrimSpace(string(token)), time.Time{}, err
		}
		return cache, nil
	case err != nil || endpoint.Host == "" || endpoint.Scheme != "https" && endpoint.Scheme != "http":
		return nil, fmt.Errorf("OAUTHBEARER needs %s, as an https:, http: or file: URL", endpointKey)
	}
	grant := &clientcredentials.Config{
		TokenURL: endpoint.String(), Scopes: strings.Fields(cmp.Or(settings["sasl.oauthbearer.scope"], options["scope"])),
		ClientID: cmp.Or(settings[clientIDKey], options["clientId"]), ClientSecret: cmp.Or(settings[clientSecretKey], options["clientSecret"]),
	}
	if grant.ClientID == "" || grant.ClientSecret == "" {
		return nil, errors.New("OAUTHBEARER needs clientId and clientSecret in sasl.jaas.config")
	}
	// As in Java, the endpoint's ssl.* settings stand among the login module's options.
	secure, err := tlsconfig.New(options)
	if err != nil {
		return nil, fmt.Errorf("sasl.jaas.config: %w", err)
	}
	client := &http.Client{
		Transport:     &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: secure.For(endpoint.Hostname()), DisableKeepAlives: true},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	cache.fetch = func(ctx context.Context) (string, time.Time, error) {
		token, err := grant.Token(context.WithValue(ctx, oauth2.HTTPClient, client))
		if err != nil {
			return "", time.Time{}, explainGrant(err)
		}
		return token.AccessToken, token.Expiry, nil
	}
	return cache, nil
}

var oauthCode = regexp.MustCompile(`^[a-z_]{1,40}$`)

// explainGrant leaves out the URL and the endpoint's answer, which may echo the secret.
func explainGrant(err error) error {
	if answer, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		code := answer.Response.StatusCode
		if code >= http.StatusInternalServerError || code == http.StatusTooManyRequests {
			return &UnavailableError{fmt.Sprintf("the OAuth token endpoint answers HTTP %d", code)}
		}
		return deniedf("the OAuth token endpoint refuses the client (%s); check clientId, clientSecret, scope and %s",
			strings.TrimSpace(fmt.Sprintf("HTTP %d %s", code, oauthCode.FindString(answer.ErrorCode))), endpointKey)
	}
	failed, ok := errors.AsType[*url.Error](err)
	if _, notTLS := errors.AsType[tls.RecordHeaderError](err); !ok || notTLS {
		return deniedf("the answer of %s holds no token; check the URL", endpointKey)
	}
	return &UnavailableError{fmt.Sprintf("the OAuth token endpoint cannot be reached: %v", failed.Err)}
}
