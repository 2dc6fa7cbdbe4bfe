package match

import (
	"net/url"
	"testing"
)

func TestBase64IsDecodedUpToTheLimit(t *testing.T) {
	for _, m := range []*Matcher{compile(t, []string{"zq9/x-secret"}), compile(t, nil, `zq9/x-\w+`)} {
		text := "the key is zq9/x-secret"
		for layers := range maxLayers + 3 {
			if got := m.Match([]byte(text)); got != (layers <= maxLayers) {
				t.Errorf("under %d layers, Match is %t", layers, got)
			}
			text = b64(text)
		}
	}
}

func TestEscapesAreUndoneUpToTheLimit(t *testing.T) {
	m, text := compile(t, []string{"zq9/x"}), "zq9/x"
	for layers := range 100 {
		if got := m.Match([]byte(text)); got != (layers <= maxLayers) {
			t.Errorf("under %d layers, Match is %t", layers, got)
		}
		text = url.QueryEscape(text)
	}
}
