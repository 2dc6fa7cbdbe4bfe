package registry

// Apicurio's settings, in the spellings of its versions 2 and 3.

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"

	"github.com/kmend/kmend/host/internal/catalog"
	"github.com/kmend/kmend/sdk/wire"
)

// ApicurioURLKey names the registry among a converter's keys.
const ApicurioURLKey = "apicurio.registry.url"

// apicurioAPI matches the end of a URL that names one of Apicurio's APIs.
var apicurioAPI = regexp.MustCompile(`/apis/(registry|ccompat)/v(\d+)/*$`)

// ApicurioVersion returns 2 or 3 for the URL of Apicurio's own API in that version, and otherwise 0.
func ApicurioVersion(urls string) int {
	switch m := apicurioAPI.FindStringSubmatch(strings.TrimSpace(urls)); {
	case m == nil || m[1] != "registry" || m[2] == "1": // a server with version 1 under this path has version 2 too
		return 0
	case m[2] == "2":
		return 2
	}
	return 3
}

// ownAPI returns the URL of Apicurio's own API, given that of any. Version 2 is the one that all servers have.
func ownAPI(given string) string {
	if ApicurioVersion(given) != 0 {
		return given
	}
	return strings.TrimRight(apicurioAPI.ReplaceAllString(strings.TrimSpace(given), ""), "/") + "/apis/registry/v2"
}

var apicurioKeyNames = keyNames{
	login:  "apicurio.auth.username and .password, or .client.id and .client.secret (in version 3, apicurio.registry.auth.*)",
	client: "apicurio.auth.client.id and .client.secret (in version 3, apicurio.registry.auth.*)",
	tls:    "apicurio.registry.request.ssl.* or apicurio.registry.tls.*",
}

// addApicurio lays Apicurio's keys for logging in and for TLS over s, under the names that Confluent's client has for them.
func (s Settings) addApicurio(keys map[string]string) error {
	auth := func(name string) string {
		return cmp.Or(keys["apicurio.registry.auth."+name], keys["apicurio.auth."+name])
	}
	endpoint := auth("service.token.endpoint")
	if service := auth("service.url"); endpoint == "" && service != "" {
		endpoint = strings.TrimSuffix(service, "/") + "/realms/" + url.PathEscape(auth("realm")) + "/protocol/openid-connect/token"
	}
	switch {
	case endpoint != "" && (auth("client.id") == "" || auth("client.secret") == ""):
		return errors.New("a token endpoint needs " + apicurioKeyNames.client)
	case endpoint != "":
		s["bearer.auth.issuer.endpoint.url"] = endpoint
		s["bearer.auth.client.id"] = auth("client.id")
		s["bearer.auth.client.secret"] = auth("client.secret")
		s["bearer.auth.scope"] = auth("client.scope")
	case auth("username") != "":
		s["basic.auth.user.info"] = auth("username") + ":" + auth("password")
	}
	for key, value := range keys {
		if name, ok := strings.CutPrefix(key, "apicurio.registry.request.headers."); ok {
			s[headerPrefix+name] = value
		}
		for _, prefix := range []string{"apicurio.registry.request.ssl.", "apicurio.registry.tls."} {
			if name, ok := strings.CutPrefix(key, prefix); ok {
				s["ssl."+name] = value
			}
		}
	}
	if pem := s["ssl.certificates"]; strings.Contains(pem, "-----BEGIN") {
		s["ssl.truststore.certificates"] = pem
	} else if pem != "" {
		s["ssl.truststore.location"] = pem
	}
	if strings.EqualFold(s["ssl.verify-host"], "false") {
		s["ssl.endpoint.identification.algorithm"] = ""
	}
	switch {
	case strings.EqualFold(s["ssl.trust-all"], "true"):
		return errors.New("apicurio.registry.tls.trust-all is not supported; give the registry's certificate in apicurio.registry.tls.certificates")
	case keys["apicurio.registry.proxy.host"] != "":
		return errors.New("apicurio.registry.proxy.host is not supported; remove it, and set the environment variable HTTPS_PROXY or HTTP_PROXY")
	}
	return nil
}

// ApicurioIDs says what the ids in the prefixes of one converter's records count.
type ApicurioIDs struct {
	short, long Kind
	// Size is that of the prefix that the converter writes.
	Size int
}

// NewApicurioIDs follows the serializers' defaults: version 2 writes a global id in 8 bytes, and version 3 a content id in 4.
// A configuration does not say which it is for, so the id's length decides, unless a setting is one that only the other version has.
// The defaults hold only if the converter is declared.
func NewApicurioIDs(keys map[string]string, version int, declared bool) (ApicurioIDs, error) {
	ids := ApicurioIDs{short: ContentID, long: GlobalID, Size: wire.PrefixSize}
	if version == 2 {
		ids.Size = wire.LongPrefixSize
	}
	class := keys["apicurio.registry.id-handler"]
	handler := catalog.SimpleName(class)
	if strings.EqualFold(keys["apicurio.registry.as-confluent"], "true") && version != 3 {
		handler = "Legacy4ByteIdHandler"
	}
	switch handler {
	case "":
		if !declared {
			ids.short, ids.long = EitherID, EitherID
		}
	case "DefaultIdHandler":
		ids.Size = wire.LongPrefixSize
	case "Legacy4ByteIdHandler":
		ids.short, ids.Size = GlobalID, wire.PrefixSize
	case "Default4ByteIdHandler":
		ids.Size = wire.PrefixSize
	case "Legacy8ByteIdHandler":
		ids.long, ids.Size = ContentID, wire.LongPrefixSize
	case "OptimisticFallbackIdHandler":
		ids.long, ids.Size = ContentID, wire.PrefixSize
	default:
		return ids, fmt.Errorf("apicurio.registry.id-handler: %q is none of Apicurio's own, so kmend cannot tell how it writes ids", class)
	}
	switch use := keys["apicurio.registry.use-id"]; strings.ToLower(use) {
	case "":
	case "globalid":
		ids.short, ids.long = GlobalID, GlobalID
	case "contentid":
		ids.short, ids.long = ContentID, ContentID
	default:
		return ids, fmt.Errorf("apicurio.registry.use-id is %q; it must be globalId or contentId", use)
	}
	return ids, nil
}

// Kind returns that of the id in a prefix of this size.
func (ids ApicurioIDs) Kind(size int) Kind {
	if size == wire.LongPrefixSize {
		return ids.long
	}
	return ids.short
}
