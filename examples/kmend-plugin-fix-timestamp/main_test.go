package main

import (
	"testing"

	"github.com/kmend/kmend/sdk/sdktest"
)

func TestUnits(t *testing.T) {
	plugin := sdktest.Start(t, spec, sdktest.Config{"fields": "at"})
	for in, want := range map[string]string{
		"1740787200":          "1740787200000",
		"1740787200123":       "1740787200123",
		"1740787200123456":    "1740787200123",
		"1740787200123456789": "1740787200123",
		"null":                "null",
	} {
		got, err := plugin.Mend(sdktest.Value(`{"at":` + in + `,"n":1740787200}`))
		if err != nil || !got.Value.Equal(sdktest.Value(`{"at":`+want+`,"n":1740787200}`).Value) {
			t.Errorf("%s gave %v, %v", in, got, err)
		}
	}
	for _, in := range []string{"0", "-5", "9223372036854775807", "1740787200.5", `"yesterday"`} {
		if _, err := plugin.Mend(sdktest.Value(`{"at":` + in + `}`)); err == nil {
			t.Errorf("%s was guessed at", in)
		}
	}
	plugin.Check(sdktest.Value(`{"at":1740787200}`))
}

func TestARangeWithTwoReadingsIsRefused(t *testing.T) {
	if sdktest.Validate(spec, sdktest.Config{"fields": "at", "earliest": "1970-01-02T00:00:00Z"}) == nil {
		t.Error("it was accepted")
	}
}
