package match

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
)

func TestAnEscapeWhoseOwnDigitsAreEscapedStaysValid(t *testing.T) {
	const secret = "sk_live_JgE3IQd84bUuRUamVHNYWU8i"
	m, err := New([]string{secret}, nil)
	if err != nil {
		t.Fatal(err)
	}
	for _, escaped := range []string{"0", "0Z5", "0123456789"} {
		quote := func(text string) string {
			var out strings.Builder
			for _, r := range text {
				if strings.ContainsRune(escaped+`"\`, r) {
					fmt.Fprintf(&out, `\u%04X`, r)
				} else {
					out.WriteRune(r)
				}
			}
			return `"` + out.String() + `"`
		}
		data := []byte(quote(quote(base64.StdEncoding.EncodeToString([]byte("user:" + secret)))))
		m.Mask(data, '*')
		var outer string
		var decoded []byte
		if json.Unmarshal(data, &outer) != nil || json.Unmarshal([]byte(outer), &decoded) != nil || string(decoded) != "user:"+strings.Repeat("*", len(secret)) {
			t.Errorf("with %s escaped: %s holds %q", escaped, data, decoded)
		}
	}
}
