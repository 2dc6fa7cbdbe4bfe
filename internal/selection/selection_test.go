package selection

import (
	"fmt"
	"math/big"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kmend/kmend/host"
	"github.com/kmend/kmend/internal/findings"
	"github.com/kmend/kmend/internal/testlog"
)

func TestPickGivesEachRecordAFate(t *testing.T) {
	s, err := New(Spec{OffsetMin: new(int64(1)), Since: "1970-01-01T00:00:01Z", Where: []Condition{{"id", [][]string{{"7"}}}}}, time.Now())
	testlog.Must(t, err)
	var records []host.Record
	var want []findings.Fate
	add := func(timestamp int64, value string, fate findings.Fate) {
		records = append(records, host.Record{Offset: int64(len(records)), Timestamp: timestamp, Value: []byte(value)})
		want = append(want, fate)
	}
	add(1000, `{"id":7}`, findings.OutOfRange)
	add(999, `{"id":7}`, findings.OutOfRange)
	add(1000, `{"id":7}`, findings.Pending)
	add(1000, `{"id":8}`, findings.NotSelected)
	add(1000, `no JSON`, findings.Unjudged)
	add(-1, `{"id":7}`, findings.Untimed)
	add(-1, `{"id":8}`, findings.OutOfRange)
	add(1000, `{"id":0}`, findings.Resumed)

	picked, err := s.NewPicker(nil).Pick(t.Context(), records, func(index int) bool { return index == 7 })
	testlog.Must(t, err)
	if !slices.Equal(picked.Fates, want) || !slices.Equal(picked.Indexes, []int{2}) || len(picked.Records) != 1 || picked.Records[0].Offset != 2 {
		t.Errorf("got %+v, want the fates %v", picked, want)
	}
	if u := picked.Unjudged; len(u) != 2 || u[0].Index != 4 || u[0].Reason != findings.Undecodable || u[1].Index != 5 || u[1].Reason != findings.NoTimestamp {
		t.Errorf("the unjudged records are %+v", u)
	}
}

func TestParseTime(t *testing.T) {
	now := time.Date(2026, 3, 10, 12, 0, 0, 0, time.UTC)
	for text, want := range map[string]string{
		"36h": "2026-03-09T00:00:00Z", "1W ago": "2026-03-03T12:00:00Z", "2d12h": "2026-03-08T00:00:00Z",
		" 2026-03-01 10:00:00.25Z": "2026-03-01T10:00:00.25Z",
		"2026-03-01T10:00:00":      "has no time zone", "01/02/2026": "is not a time", "-5h": "is not a time", "7": "is not a time", "0": "is not a time",
	} {
		first, _, err := parseTime("--since", text, now)
		if got := time.UnixMilli(first).UTC().Format(time.RFC3339Nano); err == nil && got != want || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %s, %v; want %s", text, got, err, want)
		}
	}
}

// Two numbers are spelled alike just if they are equal.
func FuzzCanonical(f *testing.F) {
	f.Add("070", "7.0e1")
	f.Add("-.50", "-5E-1")
	f.Add("-0", "+0.e9")
	f.Fuzz(func(t *testing.T, a, b string) {
		x, okX := canonicalNumber(a)
		y, okY := canonicalNumber(b)
		if !okX || !okY || longExponent.MatchString(a+" "+b) {
			return
		}
		p, okP := new(big.Rat).SetString(a)
		q, okQ := new(big.Rat).SetString(b)
		if !okP || !okQ || (x == y) != (p.Cmp(q) == 0) {
			t.Fatalf("%q is %s, and %q is %s", a, x, b, y)
		}
	})
}

var longExponent = regexp.MustCompile(`[eE].?\d{4}`)

func BenchmarkWhere(b *testing.B) {
	for _, listed := range []int{1, 50_000, 1_000_000} {
		b.Run(fmt.Sprint(listed), func(b *testing.B) {
			c := Condition{Path: "after.user_id"}
			for i := range listed {
				c.Values = append(c.Values, []string{fmt.Sprint(2 * i)})
			}
			selector, err := New(Spec{Where: []Condition{c}}, time.Now())
			testlog.Must(b, err)
			records := make([]host.Record, 1<<16)
			for i := range records {
				records[i].Value = fmt.Appendf(nil, `{"after":{"user_id":%d,"mail":"someone@example.test"},"op":"c"}`, i*31)
			}
			picker := selector.NewPicker(nil)
			for i := 0; b.Loop(); i++ {
				_, err := picker.Pick(b.Context(), records[i%len(records):][:1], nil)
				testlog.Must(b, err)
			}
		})
	}
}
