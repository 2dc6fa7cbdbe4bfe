package main

import (
	"strings"
	"testing"
)

func TestRepeatedCommandIsQuotedAndHoldsNoSecret(t *testing.T) {
	got := commandWith([]string{
		"kmend", "--data-dir", "/my logs", "--set", "literals=hunter2", "--property=transforms.a.api.key=hunter2", "--set", "keys=true",
	}, "--yes")
	if strings.Contains(got, "hunter2") || !strings.HasPrefix(got, "kmend --data-dir '/my logs' ") || !strings.HasSuffix(got, " --set keys=true --yes") {
		t.Error(got)
	}
}
