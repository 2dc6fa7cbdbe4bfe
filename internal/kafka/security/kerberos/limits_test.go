package kerberos

import (
	"fmt"
	"strings"
	"testing"
)

func TestAnEndlessCacheIsRefused(t *testing.T) {
	if _, err := (&cache{path: "/dev/zero"}).read(); !strings.Contains(fmt.Sprint(err), "limit of 16 MiB") {
		t.Errorf("got %v", err)
	}
}
