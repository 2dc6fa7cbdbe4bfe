package match

import (
	"net/url"
	"testing"
)

func TestEscapesAreUndoneUpToTheLimit(t *testing.T) {
	m, text := compile(t, []string{"zq9/x"}), "zq9/x"
	for layers := range 100 {
		if got := m.Match([]byte(text)); got != (layers <= maxLayers) {
			t.Errorf("under %d layers, Match is %t", layers, got)
		}
		text = url.QueryEscape(text)
	}
}
