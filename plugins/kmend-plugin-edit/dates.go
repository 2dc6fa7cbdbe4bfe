package main

import (
	"errors"
	"strings"
	"time"
)

// methods has those of Go's time.Time and time.Duration that expr documents or that a fix needs. The receiver is the first argument.
var methods = map[string]*function{
	"Year":       datePart(time.Time.Year),
	"Month":      datePart(time.Time.Month),
	"Day":        datePart(time.Time.Day),
	"Hour":       datePart(time.Time.Hour),
	"Minute":     datePart(time.Time.Minute),
	"Second":     datePart(time.Time.Second),
	"Nanosecond": datePart(time.Time.Nanosecond),
	"Weekday":    datePart(time.Time.Weekday),
	"YearDay":    datePart(time.Time.YearDay),
	"Unix":       datePart(time.Time.Unix),
	"UnixMilli":  sinceEpoch(time.Millisecond),
	"UnixMicro":  sinceEpoch(time.Microsecond),
	"UnixNano":   sinceEpoch(time.Nanosecond),

	"Format": {takes: []kinds{aDate, aString}, gives: aString, run: func(_ *meter, args []any) (any, error) {
		return as[time.Time](args[0]).Format(as[string](args[1])), nil
	}},
	"UTC": {takes: []kinds{aDate}, gives: aDate, run: func(_ *meter, args []any) (any, error) {
		return as[time.Time](args[0]).UTC(), nil
	}},
	"Truncate": {takes: []kinds{aDate, aDuration}, gives: aDate, run: func(_ *meter, args []any) (any, error) {
		return as[time.Time](args[0]).Truncate(as[time.Duration](args[1])), nil
	}},
	"AddDate": {takes: []kinds{aDate, anInteger, anInteger, anInteger}, gives: aDate, run: addDate},
	"Add":     {takes: []kinds{aDate, aDuration}, gives: aDate, run: add},
	"Sub":     {takes: []kinds{aDate, aDate}, gives: aDuration, run: subtract},
	"Before":  operators["<"],
	"After":   operators[">"],

	"Hours":        durationIn(time.Hour),
	"Minutes":      durationIn(time.Minute),
	"Seconds":      durationIn(time.Second),
	"Milliseconds": durationIn(time.Millisecond),
}

func datePart[T ~int | ~int64](part func(time.Time) T) *function {
	return &function{takes: []kinds{aDate}, gives: aNumber, run: func(_ *meter, args []any) (any, error) {
		return int64(part(as[time.Time](args[0]))), nil
	}}
}

// sinceEpoch does not overflow, as Go's UnixNano does after the year 2262.
func sinceEpoch(unit time.Duration) *function {
	return &function{takes: []kinds{aDate}, gives: aNumber, run: func(m *meter, args []any) (any, error) {
		t := as[time.Time](args[0])
		whole, err := multiplication.apply(m, t.Unix(), int64(time.Second/unit))
		if err != nil {
			return nil, err
		}
		return addition.apply(m, whole, int64(t.Nanosecond())/int64(unit))
	}}
}

func durationIn(unit time.Duration) *function {
	return &function{takes: []kinds{aDuration}, gives: aNumber, run: func(m *meter, args []any) (any, error) {
		return division.apply(m, nanoseconds(args[0]), int64(unit))
	}}
}

// addDate refuses what Go's would wrap around in silence.
func addDate(_ *meter, args []any) (any, error) {
	const most = 1_000_000_000
	years, months, days := as[int64](args[1]), as[int64](args[2]), as[int64](args[3])
	if min(years, months, days) < -most || max(years, months, days) > most {
		return nil, errors.New("it adds at most a billion years, months or days")
	}
	return as[time.Time](args[0]).AddDate(int(years), int(months), int(days)), nil
}

var parseDate = exprs("date")

// date takes a number for milliseconds since 1970, as a record's timestamp is.
func date(m *meter, args []any) (any, error) {
	if milliseconds, ok := args[0].(int64); ok {
		if len(args) > 1 {
			return nil, errors.New("a layout is for reading a string; to write one, use date(NUMBER).Format(LAYOUT)")
		}
		return time.UnixMilli(milliseconds).UTC(), nil
	}
	const workOfLayouts = 1024 // several are tried
	if err := m.spend(workOfLayouts); err != nil {
		return nil, err
	}
	// Given a zone first, expr leaves the machine's own out of it.
	parsed, err := parseDate(m, append([]any{time.UTC}, args...))
	if err != nil {
		return nil, errors.New(`the string is no date in that form; a layout such as "02.01.2006 15:04" may follow it`)
	}
	// Go gives the offset 0 to an abbreviation that it does not know, such as CET, and that would be another time.
	// With a name such as GMT+3 it knows the offset, but reads the time of day as if it were in UTC.
	name, offset := as[time.Time](parsed).Zone()
	if (offset == 0 || strings.HasPrefix(name, "GMT")) && name != "" && name != "UTC" && name != "GMT" {
		return nil, errors.New("the date names its zone by letters, which tell no offset; replace them with one, such as +0100")
	}
	return parsed, nil
}

var errLongDuration = errors.New("a duration is a whole number of nanoseconds, and at most 292 years")

func nanoseconds(duration any) int64 { return int64(as[time.Duration](duration)) }

// toDuration takes the result of arithmetic on nanoseconds.
func toDuration(number any, err error) (any, error) {
	if err != nil {
		return nil, err
	}
	n, ok := toInteger(number)
	if !ok {
		return nil, errLongDuration
	}
	return time.Duration(n), nil
}

func between(from, to time.Time) (any, error) {
	duration := to.Sub(from)
	if !from.Add(duration).Equal(to) {
		return nil, errLongDuration
	}
	return duration, nil
}
