package selection

import (
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/kmend/kmend/host/explain"
)

// timeBounds returns the first and last selected millisecond.
func timeBounds(spec Spec, now time.Time) (since, until int64, err error) {
	since, until = math.MinInt64, math.MaxInt64
	if spec.Since != "" {
		if since, _, err = parseTime("--since", spec.Since, now); err != nil {
			return 0, 0, err
		}
	}
	if spec.Until != "" {
		if _, until, err = parseTime("--until", spec.Until, now); err != nil {
			return 0, 0, err
		}
	}
	if since > until {
		return 0, 0, explain.Usagef("--since %q is later than --until %q", spec.Since, spec.Until)
	}
	return since, until, nil
}

// parseTime returns the first and last millisecond of what text names: a whole
// day or second if it is no more exact than that.
func parseTime(flag, text string, now time.Time) (first, last int64, err error) {
	upper := strings.Replace(strings.ToUpper(strings.TrimSpace(text)), " ", "T", 1)
	if day, err := time.Parse(time.DateOnly, upper); err == nil {
		return day.UnixMilli(), day.AddDate(0, 0, 1).UnixMilli() - 1, nil
	}
	if t, err := time.Parse(time.RFC3339, upper); err == nil {
		if hasFraction := strings.ContainsAny(upper, ".,"); hasFraction {
			return t.UnixMilli(), t.UnixMilli(), nil
		}
		return t.UnixMilli(), t.UnixMilli() + 999, nil
	}
	if _, err := time.Parse("2006-01-02T15:04:05", upper); err == nil {
		return 0, 0, explain.Usagef("%s %q has no time zone; add Z for UTC, or an offset such as +01:00", flag, text)
	}
	if t, ok := parseAgo(text, now); ok {
		return t.UnixMilli(), t.UnixMilli(), nil
	}
	return 0, 0, explain.Usagef("%s %q is not a time; write 2026-03-01T14:30:00Z, a UTC day such as 2026-03-01, or a duration ago such as 36h or 7d", flag, text)
}

// IsDurationAgo reports whether a time is one such as 7d, which means another moment in each run.
func IsDurationAgo(text string) bool {
	_, ok := parseAgo(text, time.Time{})
	return ok
}

// daysAgo adds days and weeks to Go's durations, whose longest unit is the hour.
var daysAgo = regexp.MustCompile(`^(\d{1,4})([dw])(.*)$`)

// parseAgo returns the time that lies a duration before now.
func parseAgo(text string, now time.Time) (time.Time, bool) {
	rest := strings.TrimSuffix(strings.ToLower(strings.TrimSpace(text)), " ago")
	if m := daysAgo.FindStringSubmatch(rest); m != nil {
		days, _ := strconv.Atoi(m[1]) // the pattern admits only digits
		if m[2] == "w" {
			days *= 7
		}
		now = now.UTC().AddDate(0, 0, -days)
		rest = "0s" + m[3]
	}
	ago, err := time.ParseDuration(rest)
	// Go takes a bare 0 for a duration, but a user may have meant a timestamp.
	return now.Add(-ago), err == nil && ago >= 0 && rest != "0"
}
