package main

import (
	"strings"
	"testing"

	"github.com/kmend/kmend/sdk/sdktest"
)

func TestFailsARecordThatHoldsALineOtherwise(t *testing.T) {
	const token = "Zq7mT2xK9vB4nL8cR1yH"
	for _, tt := range []struct{ literals, value, want string }{
		{"first\nBearer " + token, token, "a part of line 2"},
		{"ANNA@x.test", "anna@x.test", "line 1 of the secrets (blank lines are not counted) in another letter case"},
		{"Bearer " + token, "Bearer " + token, ""},
		{`"Bearer ` + token + `"`, token, ""},
		{`"ANNA@x.test"`, "anna@x.test", ""},
	} {
		for _, fields := range []string{"", "a"} {
			_, err := sdktest.Start(t, spec, sdktest.Config{"literals": tt.literals, "fields": fields}).Mend(sdktest.Value(`{"a":"` + tt.value + `"}`))
			if (err != nil) != (tt.want != "") || err != nil && (!strings.Contains(err.Error(), tt.want) || strings.Contains(err.Error(), tt.value)) {
				t.Errorf("%q in %q: got %v, want %q", tt.literals, tt.value, err, tt.want)
			}
		}
	}
}
