package selection

// Noticing a regex that was pasted as a programming language writes it. It is valid, matches
// nothing, and would have the logs called clean. It cannot be refused, since /users/\d+/ may be meant.

import (
	"fmt"
	"regexp"
	"strings"
	"sync/atomic"

	"github.com/kmend/kmend/host"
	"github.com/kmend/kmend/internal/findings"
	"github.com/kmend/kmend/sdk/match"
)

// pastedRegex is a regex with a second reading, which selects nothing.
type pastedRegex struct {
	number int
	// change says how the reading differs, in words that continue "records match it".
	change                  string
	written, reading        *match.Matcher
	matched, readingMatched atomic.Bool
}

// pastedRegexesOf takes a spec whose regexes are valid. Each reading that is valid too gets an element.
func pastedRegexesOf(spec Spec) (pasted []*pastedRegex) {
	if spec.Exact {
		return nil
	}
	compile := func(text string) (*match.Matcher, error) {
		return compileSecrets(Spec{Regexes: []string{text}, MaskGroup: spec.MaskGroup})
	}
	for i, text := range spec.Regexes {
		for _, other := range []struct{ text, change string }{
			{withoutSlashes(text), "without the slashes around it (a flag such as i goes in front, as (?i))"},
			{withSingleBackslashes(text), "with one backslash for each two"},
		} {
			if other.text == text {
				continue
			}
			if reading, err := compile(other.text); err == nil {
				written, _ := compile(text)
				pasted = append(pasted, &pastedRegex{number: i + 1, change: other.change, written: written, reading: reading})
			}
		}
	}
	return pasted
}

// regexLiteral is a regex as JavaScript, Perl and PHP write it, with its flags.
var regexLiteral = regexp.MustCompile(`^/(.+)/([gimsu]*)$`)

func withoutSlashes(text string) string {
	parts := regexLiteral.FindStringSubmatch(text)
	if parts == nil {
		return text
	}
	flags := strings.NewReplacer("g", "", "u", "").Replace(parts[2]) // Go always does what these ask for
	return "(?" + flags + ":" + parts[1] + ")"
}

// withSingleBackslashes undoes what a string of JSON or Java needs. There, only a quote follows a single backslash.
func withSingleBackslashes(text string) string {
	if !strings.Contains(text, `\\`) || strings.Contains(strings.NewReplacer(`\\`, "", `\"`, "").Replace(text), `\`) {
		return text
	}
	return strings.ReplaceAll(text, `\\`, `\`)
}

// note searches a record in both ways, until one has shown that the regex matches as it is written.
// What cannot be opened is for the run's own search to report.
func (p *pastedRegex) note(r *host.Record) {
	if p.matched.Load() {
		return
	}
	if found, _ := searchRecord(p.written, r); found {
		p.matched.Store(true)
		return
	}
	if p.readingMatched.Load() {
		return
	}
	if found, _ := searchRecord(p.reading, r); found {
		p.readingMatched.Store(true)
	}
}

func (p *pastedRegex) problem() findings.Problem {
	return findings.Problem{Reason: findings.OtherSpelling, Message: fmt.Sprintf(
		"--regex number %d matches no record, but records match it %s, and were not selected for that. "+
			"Write it so or, if it is meant as it stands, add --exact", p.number, p.change)}
}
