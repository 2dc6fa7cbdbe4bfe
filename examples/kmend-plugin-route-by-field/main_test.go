package main

import (
	"strings"
	"testing"

	"github.com/kmend/kmend/sdk/sdktest"
)

func TestRoutes(t *testing.T) {
	plugin := sdktest.Start(t, spec, sdktest.Config{"field": "user.region", "routes": "eu=orders.eu, 7=orders.seven", "drop": "test"})
	for value, want := range map[string]string{
		`{"user":{"region":"eu"}}`:   "orders.eu",
		`{"user":{"region":7}}`:      "orders.seven",
		`{"user":{"region":"test"}}`: "nowhere",
		`{"user":{"region":"us"}}`:   "test",
		`{"user":{"region":null}}`:   "test",
		`{"region":"eu"}`:            "test",
	} {
		mended, err := plugin.Mend(sdktest.Value(value))
		if err != nil {
			t.Fatal(err)
		}
		got := mended.Topic()
		if mended.Dropped() {
			got = "nowhere"
		}
		if got != want {
			t.Errorf("%s goes to %s, want %s", value, got, want)
		}
	}
	plugin.Check()
}

func TestWrongSettings(t *testing.T) {
	for want, config := range map[string]sdktest.Config{
		"required":         {"drop": "x"},
		"set routes, drop": {"field": "a"},
		"VALUE=TOPIC":      {"field": "a", "routes": "eu"},
		`"eu" is listed`:   {"field": "a", "routes": "eu=b", "drop": "eu"},
	} {
		if err := sdktest.Validate(spec, config); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v gave %v, want %q", config, err, want)
		}
	}
}

func TestOnlyDroppingRenamesNoTopic(t *testing.T) {
	if (&routeByField{Drop: []string{"test"}}).RenamesTopics() {
		t.Error("a stream would not know its outputs in advance")
	}
}
