package offline

import (
	"fmt"
	"testing"

	"github.com/kmend/kmend/host"
	"github.com/kmend/kmend/internal/testlog"
)

func TestWhereMatchesTypedValuesExactly(t *testing.T) {
	var records []host.Record
	for i, value := range []string{
		`{"id":70}`, `{"id":"70"}`, `{"id":7.0e1,"ok":true}`, `{"id":"070"}`, `{"id":700}`, `{"id":9007199254740993}`, `{"id":9007199254740992}`,
		`{"id":null}`, `{"id":[70]}`, `{"u":{"id":70}}`, `{"schema":null,"payload":{"id":-0.50}}`, "",
		`{"id":"Ada@x.test"}`, `{"id":"0e1a5c3b-aaaa-4bbb-8ccc-0123456789ab"}`, `{"id":"00815"}`, `{"id":12345}`,
	} {
		records = append(records, host.Record{Offset: int64(i), Value: []byte(value)})
	}
	dir := smallDir(t, testlog.Batch(records...))
	where := func(path string, values ...string) Condition {
		c := Condition{Path: path}
		for _, value := range values {
			c.Values = append(c.Values, []string{value})
		}
		return c
	}
	for _, c := range []struct {
		where []Condition
		want  string
	}{
		// Records have 70 at the top, in a list and nested. So a path that leaves one of these out is unknown_path.
		{[]Condition{where("id", "70", "70", "x")}, "[0 1 2] [{id 2 1}] [unknown_path other_spelling]"},
		{[]Condition{where("id", "070")}, "[0 2 3] [{id 1 0}] [unknown_path other_spelling]"},
		{[]Condition{where("id", "70", "070")}, "[0 1 2 3] [{id 2 0}] [unknown_path]"},
		{[]Condition{where("id", "9007199254740993"), where(" id", "-.5")}, "[5 10] [{id 2 0}] []"},
		{[]Condition{where("id", "70"), where("ok", "true")}, "[2] [{id 1 0} {ok 1 0}] [other_spelling]"},
		{[]Condition{where("*.id,id.*", "70")}, "[8 9] [{*.id,id.* 1 0}] [unknown_path]"},
		{[]Condition{where("id", "null")}, "[] [{id 1 1}] []"},
		{[]Condition{where("id", "0E1A5C3B-AAAA-4BBB-8CCC-0123456789AB")}, "[13] [{id 1 0}] []"},
		{[]Condition{where("id", "ada@x.test")}, "[] [{id 1 1}] [other_spelling]"},
		{[]Condition{where("id", "ADA@X.TEST")}, "[] [{id 1 1}] [other_spelling]"},
		{[]Condition{where("id", "815")}, "[] [{id 1 1}] [other_spelling]"},
		{[]Condition{where("id", "12,345")}, "[] [{id 1 1}] [other_spelling]"},
		{[]Condition{where("ID", "70")}, "[] [{ID 1 1}] [unknown_path]"},
	} {
		s, matches, problems := mustScan(t, ScanOptions{Source: Source{DataDirs: []string{dir}, Selection: Selection{Where: c.where}}})
		var offsets []int64
		for _, m := range matches {
			offsets = append(offsets, m.Offset)
		}
		var reasons []Reason
		for _, p := range problems {
			reasons = append(reasons, p.Reason)
		}
		if got := fmt.Sprint(offsets, s.Where, reasons); got != c.want {
			t.Errorf("%v: got %s, want %s", c.where, got, c.want)
		}
	}

	exact := Selection{Where: []Condition{where("id", "70")}, Exact: true, AbsentOK: []string{"id"}}
	_, matches, problems := mustScan(t, ScanOptions{Source: Source{DataDirs: []string{dir}, Selection: exact}})
	if len(matches) != 3 || len(problems) != 0 {
		t.Errorf("an exact selection gave %d matches and %+v", len(matches), problems)
	}

	dir = smallDir(t, testlog.Batch(records[0], host.Record{Offset: 1, Value: []byte("\x00\x00\x00\x00\x07\x00")}))
	_, _, problems = mustScan(t, ScanOptions{Source: Source{DataDirs: []string{dir}, Selection: Selection{Where: []Condition{where("id", "1")}}}})
	if len(problems) != 1 || problems[0].Reason != ReasonUndecodable || *problems[0].Offset != 1 {
		t.Errorf("a value that cannot be read gave %+v", problems)
	}
}
