package main

import (
	"strings"
	"testing"

	"github.com/kmend/kmend/sdk/sdktest"
)

// Each line is: DO on RECORD => the paths that the host is told of, or - for none.
func TestAnAddedFieldIsWatchedOnlyBesideANearName(t *testing.T) {
	for _, c := range cases(`
		value.emial = "x" on {"email":"a"} => emial
		value.shippd = nil on {"id":1,"shipped":"0"} => shippd
		value.userId = 1 on {"user_id":2} => userId
		value.a.emial = "x" on {"a":{"email":"a"}} => a.emial
		value.a.0.emial = "x" on {"a":[{"email":"a"}]} => a.0.emial
		value.email = "x" on {"email":"a"} => email
		value.a.emial = "x" on {"a":{},"email":"a"} => -
		value.source = "x" on {"email":"a"} => -
		value.ip = "x" on {"id":1} => -
		value.line2 = "x" on {"line1":"a"} => -
		value.userId = 1; value.user_id = it on {"user_id":2} => user_id
	`) {
		do, record, _ := strings.Cut(c[0], " on ")
		p, err := opened(t, sdktest.Config{"do": do})
		if err == nil {
			err = p.Mend(t.Context(), recordOf(record))
		}
		if err != nil {
			t.Fatalf("%s: %v", c[0], err)
		}
		var got []string
		for _, fields := range p.Do.Paths {
			got = append(got, fields.Paths()...)
		}
		if strings.Join(got, " ") != strings.TrimPrefix(c[1], "-") {
			t.Errorf("%s: got %q, want %s", c[0], got, c[1])
		}
	}
}
