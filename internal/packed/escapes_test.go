package packed

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"math/rand/v2"
	"net/url"
	"strings"
	"testing"
)

func TestEscapesWhoseDigitsAreEscaped(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 1))
	inner := strings.NewReplacer("/", `\u002F`, "+", `\u002B`, "%", `\u0025`)
	outer := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "0", `\u0030`, "2", `\u0032`, "F", `\u0046`)
	closedAgain := 0
	for i := range 100 {
		plain := document(random)
		text := base64.StdEncoding.EncodeToString(gzipForm.pack(plain))
		inQuery := i%2 == 1
		if inQuery {
			text = "?q=" + url.QueryEscape(text)
		}
		value := []byte(`["` + outer.Replace(`["`+inner.Replace(text)+`"]`) + `"]`)
		if found, err := Search(value, matcher); !found || err != nil {
			t.Fatalf("found %t, %v in %s", found, err, value)
		}
		opened, _ := Open(value)
		closed, err := mask(opened)
		if err != nil {
			continue
		}
		closedAgain++
		var outside, inside [1]string
		if json.Unmarshal(closed, &outside) != nil || json.Unmarshal([]byte(outside[0]), &inside) != nil {
			t.Fatalf("%s is not JSON in JSON", closed)
		}
		text = inside[0]
		if inQuery {
			text, _ = url.QueryUnescape(strings.TrimPrefix(text, "?q="))
		}
		stored, _ := base64.StdEncoding.DecodeString(text)
		if got, err := gzipForm.unpack(stored); err != nil || !bytes.Equal(got, masked(plain)) {
			t.Fatalf("%s decodes to %q, %v", closed, got, err)
		}
	}
	if closedAgain < 90 {
		t.Errorf("only %d were closed again", closedAgain)
	}
}
