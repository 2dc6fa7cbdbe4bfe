package selection

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/internal/findings"
	"github.com/kmend/kmend/sdk/payload"
)

// Condition selects the records whose value has one of Values at Path, which may
// hold wildcards. A number matches any spelling of it, and a UUID in either case;
// all else matches as text.
type Condition struct {
	Path string
	// Each value has one or more readings, such as with and without quotes.
	Values [][]string
}

// condition holds all values that are listed for one path. It is safe for concurrent use.
type condition struct {
	path   string
	listed int
	// These lead to a value's index. byPlainSpelling has only the values whose
	// plain spelling is another text.
	byText          map[string]int
	byNumber        map[string][]int
	byPlainSpelling map[string]int

	// By index, seen marks the values that a record had, and seenOtherwise those
	// that a record had in another spelling.
	seen, seenOtherwise []atomic.Bool
	// pathSeen says that some record had a value at the path.
	pathSeen atomic.Bool
}

// newConditions joins those with one path.
func newConditions(given []Condition) ([]*condition, error) {
	var all []*condition
	for _, g := range given {
		var fields payload.Fields
		if err := fields.UnmarshalText([]byte(g.Path)); err != nil {
			return nil, explain.Usagef("--where: the path %q: %w", g.Path, err)
		}
		path, _ := fields.MarshalText() // it cannot fail
		if len(path) == 0 || string(path) == "*" || len(g.Values) == 0 {
			return nil, explain.Usagef("--where needs a field's path and a value, such as after.user_id=42")
		}
		i := slices.IndexFunc(all, func(c *condition) bool { return c.path == string(path) })
		if i < 0 {
			i = len(all)
			all = append(all, &condition{path: string(path), byText: map[string]int{}, byNumber: map[string][]int{}, byPlainSpelling: map[string]int{}})
		}
		for _, value := range g.Values {
			all[i].add(value)
		}
	}
	for _, c := range all {
		c.seen = make([]atomic.Bool, c.listed)
		c.seenOtherwise = make([]atomic.Bool, c.listed)
	}
	return all, nil
}

// add lists a value. If it shares a reading with an earlier one, they count as one.
func (c *condition) add(readings []string) {
	index := c.listed
	for _, text := range readings {
		if known, ok := c.byText[text]; ok {
			index = known
		}
	}
	c.listed = max(c.listed, index+1)
	for _, text := range readings {
		if _, ok := c.byText[text]; ok {
			continue
		}
		c.byText[text] = index
		if number, ok := canonicalNumber(text); ok {
			c.byNumber[number] = append(c.byNumber[number], index)
		}
		if plain := plainSpelling(text); plain != text {
			c.byPlainSpelling[plain] = index
		}
	}
}

// matches reports whether a field has a listed value, and notes each that it has.
func (c *condition) matches(f *payload.Field) bool {
	text, isNumber, ok := f.Text()
	if !ok {
		return false
	}
	mark(&c.pathSeen)
	if isNumber {
		return c.matchesNumber(text)
	}
	if index, listed := c.byText[text]; listed {
		mark(&c.seen[index])
		return true
	}
	return c.matchesUnlistedText(text)
}

// mark sets a flag. It looks first, as a store for every record would have the workers contend.
func mark(b *atomic.Bool) {
	if !b.Load() {
		b.Store(true)
	}
}

func (c *condition) matchesNumber(text string) bool {
	number, _ := canonicalNumber(text)
	indexes := c.byNumber[number]
	for _, index := range indexes {
		mark(&c.seen[index])
	}
	if index, alike := c.byPlainSpelling[text]; alike && len(indexes) == 0 {
		mark(&c.seenOtherwise[index])
	}
	return len(indexes) > 0
}

// matchesUnlistedText looks for another spelling of the text among the values. Only
// of a UUID is it certain that it means the same; any other is noted, and selects nothing.
func (c *condition) matchesUnlistedText(text string) bool {
	lower := strings.ToLower(text)
	index, alike := c.byPlainSpelling[lower]
	if !alike && lower != text {
		index, alike = c.byText[lower]
	}
	switch {
	case alike && uuid.MatchString(text):
		mark(&c.seen[index])
		return true
	case alike:
		mark(&c.seenOtherwise[index])
	case len(c.byNumber) > 0 && isDigits(text): // a spreadsheet may have dropped leading zeros
		number, _ := canonicalNumber(text)
		for _, index := range c.byNumber[number] {
			mark(&c.seenOtherwise[index])
		}
	}
	return false
}

// Conditions says how each path's values have fared so far.
func (s *Selector) Conditions() []findings.Condition {
	var results []findings.Condition
	for _, c := range s.conditions {
		result := findings.Condition{Path: c.path, Listed: c.listed}
		for i := range c.seen {
			if !c.seen[i].Load() {
				result.NeverSeen++
			}
		}
		results = append(results, result)
	}
	return results
}

// ValuesRead returns how many records' values the conditions have looked into so far.
func (s *Selector) ValuesRead() int64 { return s.valuesRead.Load() }

// Problems returns the signs that the selection has missed records that were
// meant. anyJudged says whether the conditions had any record to look at: if they
// had, a path that led to no value at all is likelier misspelt than clean.
func (s *Selector) Problems(anyJudged bool) []findings.Problem {
	var problems []findings.Problem
	for _, c := range s.conditions {
		if anyJudged && !c.pathSeen.Load() {
			problems = append(problems, findings.Problem{Reason: findings.UnknownPath, Message: fmt.Sprintf(
				"no visited record has a string, number or boolean at %q; check the path against kmend dump, and write list.* for a list's elements", c.path)})
		}
		if numbers := c.seenOnlyOtherwise(); len(numbers) > 0 {
			problems = append(problems, findings.Problem{Reason: findings.OtherSpelling, Message: fmt.Sprintf(
				"records have %d of the values for %q only with other letter case, leading zeros or separators, and were not selected; the first is value number %d. "+
					"Spell them as kmend dump does or, if those are other ids, take them off the list", len(numbers), c.path, numbers[0])})
		}
	}
	return problems
}

// seenOnlyOtherwise returns the numbers, from 1, of the values that records had in other spellings alone.
func (c *condition) seenOnlyOtherwise() []int {
	var numbers []int
	for i := range c.seen {
		if c.seenOtherwise[i].Load() && !c.seen[i].Load() {
			numbers = append(numbers, i+1)
		}
	}
	return numbers
}
