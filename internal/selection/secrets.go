package selection

import (
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
	"slices"
	"strconv"
	"strings"

	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/internal/findings"
	"github.com/kmend/kmend/sdk/match"
)

// maxLinesNamed is how many lines of the lists one problem names.
const maxLinesNamed = 10

func compileSecrets(spec Spec) (*match.Matcher, error) {
	if spec.MaskGroup != "" && len(spec.Regexes) == 0 {
		return nil, explain.Usagef("--mask-group names a group of --regex, and there is no --regex")
	}
	if len(spec.Secrets)+len(spec.Regexes)+len(spec.Detect) == 0 {
		return nil, nil
	}
	var patterns []*regexp.Regexp
	for i, text := range spec.Regexes {
		pattern, err := regexp.Compile(text)
		if err != nil {
			// The library's error quotes the pattern, which may spell out the secret.
			cause := "it is not valid"
			if wrong, ok := errors.AsType[*syntax.Error](err); ok {
				cause = string(wrong.Code)
			}
			return nil, explain.Usagef("--regex number %d: %s (the syntax is RE2, without lookaround or backreferences)", i+1, cause)
		}
		patterns = append(patterns, pattern)
	}
	matcher, err := match.Search{Literals: spec.Secrets, Patterns: patterns, MaskGroup: spec.MaskGroup, Rules: spec.Detect}.Compile()
	if err != nil {
		return nil, explain.Usagef("%w", err)
	}
	return matcher, nil
}

// NewMatcher returns a matcher like that of [Selector.Secrets], whose near misses are no problems of the run.
func (s *Selector) NewMatcher() (*match.Matcher, error) { return compileSecrets(s.spec) }

// Rules returns the sorted names of the built-in rules that the search has, or nil.
func (s *Selector) Rules() []string { return s.rules }

// SearchLimits says what rules and paths leave out, in words that continue "Not covered: ".
func (s *Selector) SearchLimits() (limits []string) {
	if s.narrowing.fields != "" {
		limits = append(limits, "keys, headers and all fields but "+explain.Text(s.narrowing.fields)+", as --fields narrowed the search")
	}
	if s.narrowing.skip != "" {
		limits = append(limits, "the fields "+explain.Text(s.narrowing.skip)+", as --skip-fields narrowed the search")
	}
	if s.spec.MaskGroup != "" {
		limits = append(limits, "all of a regex's match but the group that --mask-group names")
	}
	if s.rules != nil {
		limits = append(limits, "whatever the chosen rules do not describe")
	}
	if s.rules != nil && s.schemaMissed.Load() {
		limits = append(limits, "the names and numbers of records whose schema was not at hand, which --schema-registry would give")
	}
	if slices.Contains(s.rules, cardRule) {
		limits = append(limits, "a card's bare digits in a field that is named as an id, a time or an amount")
	}
	return limits
}

// secretProblems returns the signs that records hold a secret otherwise than its line or its regex
// has it. They have been noted in all that was searched.
func (s *Selector) secretProblems() []findings.Problem {
	if s.secrets == nil {
		return nil
	}
	var byToken, byCase []int
	for _, miss := range s.secrets.NearMisses() {
		if miss.Token {
			byToken = append(byToken, miss.Number)
		} else {
			byCase = append(byCase, miss.Number)
		}
	}
	var problems []findings.Problem
	if len(byToken) > 0 {
		problems = append(problems, findings.Problem{Reason: findings.OtherSpelling, Message: fmt.Sprintf(
			"records hold a part of a line of secrets, of 16 characters or more or before a comment, but never the whole line, and were not selected for it: %s. "+
				"Leave only the secret on the line or, if the whole line is meant, put it in quotes", s.secretLines(byToken))})
	}
	if len(byCase) > 0 {
		problems = append(problems, findings.Problem{Reason: findings.OtherSpelling, Message: fmt.Sprintf(
			"records hold a secret in another letter case, and were not selected for it: %s. "+
				"Add that spelling as a line, or use --regex with (?i); if only the listed spelling is meant, put the line in quotes", s.secretLines(byCase))})
	}
	for _, regex := range s.pastedRegexes {
		if regex.readingMatched.Load() && !regex.matched.Load() {
			problems = append(problems, regex.problem())
		}
	}
	return problems
}

// secretLines names the lines of the secrets with these numbers.
func (s *Selector) secretLines(numbers []int) string {
	var names []string
	for _, number := range numbers[:min(len(numbers), maxLinesNamed)] {
		name := "line " + strconv.Itoa(number)
		if starts := s.spec.secretFileStarts; len(starts) > 1 {
			file, _ := slices.BinarySearch(starts, number)
			name = fmt.Sprintf("line %d of --secret-file number %d", number-starts[file-1], file)
		}
		names = append(names, name)
	}
	text := strings.Join(names, ", ")
	if len(numbers) > len(names) {
		text += fmt.Sprintf(" and %d more", len(numbers)-len(names))
	}
	return text + " (blank lines are not counted)"
}
