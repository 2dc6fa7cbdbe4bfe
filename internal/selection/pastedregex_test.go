package selection

import (
	"strings"
	"testing"
	"time"

	"github.com/kmend/kmend/host"
	"github.com/kmend/kmend/internal/findings"
	"github.com/kmend/kmend/internal/testlog"
)

func TestARegexThatMatchesOnlyInAnotherReadingIsAProblem(t *testing.T) {
	const slashes, doubled = "without the slashes", "one backslash for each two"
	records := []host.Record{{Value: []byte(`{"key":"zq9_1234","old":"pin=****"}`)}, {Value: []byte(`users/7 CORP\dave`)}, {Key: []byte("/users/8/")}}
	for _, tt := range []struct {
		regex    string
		spec     Spec
		selected int
		want     string
	}{
		{regex: `/zq9_\d+/`, want: slashes},
		{regex: `/ZQ9_\d+/gi`, want: slashes},
		{regex: `/zq9_\d+/`, spec: Spec{SkipFields: []string{"old"}}, want: slashes},
		{regex: `zq9_\\d+`, want: doubled},
		{regex: `\"zq9_\\d+\"`, want: doubled},
		{regex: `/ZQ9_\d+/`},
		{regex: `/zq9_\d+/`, spec: Spec{Exact: true}},
		{regex: `/x*/`},
		{regex: `zq9_\\d\d`},
		{regex: `/pin=(?P<pin>[^"]+)/`, spec: Spec{MaskGroup: "pin"}},
		{regex: `/users/\d+/`, selected: 1},
		{regex: `CORP\\dave`, selected: 1},
	} {
		tt.spec.Regexes = []string{`(?P<pin>absent)`, tt.regex}
		s, err := New(tt.spec, time.Now())
		testlog.Must(t, err)
		picked, err := s.NewPicker(nil).Pick(t.Context(), records, nil)
		testlog.Must(t, err)
		if len(picked.Records) != tt.selected {
			t.Errorf("%s selected %d records, want %d", tt.regex, len(picked.Records), tt.selected)
		}
		problems := s.Problems(nil)
		if len(problems) != min(len(tt.want), 1) {
			t.Errorf("%s: got %v, want %q", tt.regex, problems, tt.want)
		}
		for _, p := range problems {
			if p.Reason != findings.OtherSpelling || !strings.Contains(p.Message, "number 2") || !strings.Contains(p.Message, tt.want) || strings.Contains(p.Message, "9_") {
				t.Errorf("%s: got %v, want %q", tt.regex, p, tt.want)
			}
		}
	}
}
