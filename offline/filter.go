package offline

import (
	"errors"
	"math"
	"regexp"
	"regexp/syntax"
	"strconv"
	"strings"
	"time"

	"github.com/kmend/kmend/host"
	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/sdk/match"
)

// filter holds the conditions of a selection that look at the record itself.
type filter struct {
	timed        bool
	since, until int64 // inclusive, in milliseconds
	keys         map[string]struct{}
	secrets      *match.Matcher
	where        []*condition
}

func newFilter(s Selection, now time.Time) (f filter, err error) {
	f.since, f.until, f.timed = math.MinInt64, math.MaxInt64, s.Since != "" || s.Until != ""
	if s.Since != "" {
		if f.since, _, err = parseTime("--since", s.Since, now); err != nil {
			return f, err
		}
	}
	if s.Until != "" {
		if _, f.until, err = parseTime("--until", s.Until, now); err != nil {
			return f, err
		}
	}
	if f.since > f.until {
		return f, explain.Usagef("--since %q is later than --until %q", s.Since, s.Until)
	}
	if f.where, err = newConditions(s.Where); err != nil {
		return f, err
	}
	if len(s.Keys) > 0 {
		f.keys = make(map[string]struct{}, len(s.Keys))
		for _, key := range s.Keys {
			f.keys[key] = struct{}{}
		}
	}
	if len(s.Secrets)+len(s.Regexes) == 0 {
		return f, nil
	}
	patterns := make([]*regexp.Regexp, len(s.Regexes))
	for i, text := range s.Regexes {
		// The library's error quotes the pattern, which may spell out the secret.
		if patterns[i], err = regexp.Compile(text); err != nil {
			cause := "it is not valid"
			if wrong, ok := errors.AsType[*syntax.Error](err); ok {
				cause = string(wrong.Code)
			}
			return f, explain.Usagef("--regex number %d: %s (the syntax is RE2, without lookaround or backreferences)", i+1, cause)
		}
	}
	if f.secrets, err = match.New(s.Secrets, patterns); err != nil {
		return f, explain.Usagef("%w", err)
	}
	return f, nil
}

// daysAgo adds days and weeks to Go's durations, whose longest unit is the hour.
var daysAgo = regexp.MustCompile(`^(\d{1,4})([dw])(.*)$`)

// parseTime returns the first and last millisecond of what text names: a whole
// day or second if it is no more exact than that.
func parseTime(flag, text string, now time.Time) (first, last int64, err error) {
	upper := strings.Replace(strings.ToUpper(strings.TrimSpace(text)), " ", "T", 1)
	if day, err := time.Parse(time.DateOnly, upper); err == nil {
		return day.UnixMilli(), day.AddDate(0, 0, 1).UnixMilli() - 1, nil
	}
	if t, err := time.Parse(time.RFC3339, upper); err == nil && strings.ContainsAny(upper, ".,") {
		return t.UnixMilli(), t.UnixMilli(), nil
	} else if err == nil {
		return t.UnixMilli(), t.UnixMilli() + 999, nil
	}
	if _, err := time.Parse("2006-01-02T15:04:05", upper); err == nil {
		return 0, 0, explain.Usagef("%s %q has no time zone; add Z for UTC, or an offset such as +01:00", flag, text)
	}
	rest := strings.TrimSuffix(strings.ToLower(strings.TrimSpace(text)), " ago")
	if m := daysAgo.FindStringSubmatch(rest); m != nil {
		days, _ := strconv.Atoi(m[1]) // the pattern admits only digits
		if m[2] == "w" {
			days *= 7
		}
		now, rest = now.UTC().AddDate(0, 0, -days), "0s"+m[3]
	}
	if ago, err := time.ParseDuration(rest); err == nil && ago >= 0 && rest != "0" {
		return now.Add(-ago).UnixMilli(), now.Add(-ago).UnixMilli(), nil
	}
	return 0, 0, explain.Usagef("%s %q is not a time; write 2026-03-01T14:30:00Z, a UTC day such as 2026-03-01, or a duration ago such as 36h or 7d", flag, text)
}

// byContent reports whether keys or secrets are asked for.
func (f *filter) byContent() bool { return f.keys != nil || f.secrets != nil || f.where != nil }

// wantsContent applies the conditions on keys and secrets.
func (f *filter) wantsContent(r *host.Record) bool {
	if f.keys != nil {
		if _, listed := f.keys[string(r.Key)]; !listed || r.Key == nil {
			return false
		}
	}
	return f.secrets == nil || f.holdsSecret(r)
}

func (f *filter) holdsSecret(r *host.Record) bool {
	if f.secrets.Match(r.Value) || f.secrets.Match(r.Key) {
		return true
	}
	for i := range r.Headers {
		if f.secrets.Match(r.Headers[i].Value) || f.secrets.Match(r.Headers[i].Name) {
			return true
		}
	}
	return false
}
