package topicname

import (
	"strings"
	"testing"
)

func TestLegal(t *testing.T) {
	for name, want := range map[string]bool{
		"Az09._-": true, "...": true, strings.Repeat("a", 249): true,
		"": false, ".": false, "..": false, "a b": false, "a\n": false, "é": false, strings.Repeat("a", 250): false,
	} {
		if Legal(name) != want {
			t.Errorf("%q: want %t", name, want)
		}
	}
}
