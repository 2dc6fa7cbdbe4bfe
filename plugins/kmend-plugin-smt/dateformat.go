package main

import (
	"errors"
	"fmt"
	"strings"
	"time"
)

// dateFormat is a pattern of Java's SimpleDateFormat, in UTC and the locale en_US.
type dateFormat []func(time.Time) string

// saturday ends a week. The first week of a year is the one with its first day.
func saturday(t time.Time) time.Time { return t.AddDate(0, 0, int(time.Saturday-t.Weekday())) }

var numberLetters = map[byte]func(time.Time) int{
	'y': time.Time.Year, 'd': time.Time.Day, 'D': time.Time.YearDay, 'H': time.Time.Hour, 'm': time.Time.Minute, 's': time.Time.Second,
	'M': func(t time.Time) int { return int(t.Month()) },
	'Y': func(t time.Time) int { return saturday(t).Year() },
	'w': func(t time.Time) int { return (saturday(t).YearDay()-1)/7 + 1 },
	'u': func(t time.Time) int { return (int(t.Weekday())+6)%7 + 1 },
	'k': func(t time.Time) int { return (t.Hour()+23)%24 + 1 },
	'K': func(t time.Time) int { return t.Hour() % 12 },
	'h': func(t time.Time) int { return (t.Hour()+11)%12 + 1 },
	'S': func(t time.Time) int { return t.Nanosecond() / int(time.Millisecond) },
}

func parseDateFormat(pattern string) (f dateFormat, err error) {
	quoted := false
	for pattern != "" {
		c, size := pattern[0], 1
		switch letter := 'a' <= c|0x20 && c|0x20 <= 'z'; {
		case strings.HasPrefix(pattern, "''"):
			f, size = append(f, literal("'")), 2
		case c == '\'':
			quoted = !quoted
		case quoted || !letter:
			f = append(f, literal(pattern[:1]))
		default:
			size = len(pattern) - len(strings.TrimLeft(pattern, pattern[:1]))
			part := datePart(c, size)
			if part == nil {
				return nil, fmt.Errorf("the letter %q is not supported; put text in single quotes", c)
			}
			f = append(f, part)
		}
		pattern = pattern[size:]
	}
	if quoted {
		return nil, errors.New("a single quote is not closed")
	}
	return f, nil
}

func literal(text string) func(time.Time) string { return func(time.Time) string { return text } }

func datePart(letter byte, count int) func(time.Time) string {
	layout := func(short, long string) func(time.Time) string {
		if count < 4 {
			long = short
		}
		return func(t time.Time) string { return t.Format(long) }
	}
	switch number := numberLetters[letter]; {
	case letter == 'M' && count >= 3:
		return layout("Jan", "January")
	case letter == 'E':
		return layout("Mon", "Monday")
	case letter == 'a':
		return layout("PM", "PM")
	case letter == 'X':
		return literal("Z")
	case number == nil:
		return nil
	case (letter == 'y' || letter == 'Y') && count == 2:
		return func(t time.Time) string { return fmt.Sprintf("%02d", number(t)%100) }
	default:
		return func(t time.Time) string { return fmt.Sprintf("%0*d", count, number(t)) }
	}
}

func (f dateFormat) text(t time.Time) string {
	var out strings.Builder
	for _, part := range f {
		out.WriteString(part(t))
	}
	return out.String()
}
