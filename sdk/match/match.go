// Package match finds secrets in bytes and masks them. One matcher does both, so
// what a scan reports is what a rewrite removes.
//
// A literal is found as it is, JSON-escaped, percent-encoded, and inside base64 of
// either alphabet at any alignment, also when that is wrapped in lines. Escapes of
// the two kinds may be nested in each other, and around base64, four layers deep.
// A regular expression sees the bytes as they are and with each layer of escapes
// removed; it does not look inside base64.
package match

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"sync"
)

const (
	minSecret      = 4
	maxSecret      = 16 << 10
	maxSecretBytes = 64 << 20 // all together
)

// Matcher finds a set of secrets. It is safe for concurrent use.
type Matcher struct {
	indexes  []*index
	patterns []*regexp.Regexp
	spaces   bool   // a literal holds a space, which a form writes as +
	blanks   []byte // what to mask with if the caller's blank spells a secret
	scratch  sync.Pool
}

// New returns a matcher for any of the literals and patterns. A literal has 4 to
// 16,384 bytes, not all of them asterisks, and a pattern cannot match empty text.
// Errors name an item by its number, from 1, and never quote it.
func New(literals []string, patterns []*regexp.Regexp) (*Matcher, error) {
	if len(literals)+len(patterns) == 0 {
		return nil, errors.New("there is no secret and no regex to search for")
	}
	if err := checkLiterals(literals); err != nil {
		return nil, err
	}
	for i, re := range patterns {
		if re == nil || matchesEmpty(re) {
			return nil, fmt.Errorf("regex %d can match empty text, and so finds what is not there; make it need a character, as + does in place of *", i+1)
		}
	}
	m := &Matcher{patterns: slices.Clone(patterns), blanks: []byte("*#~")}
	m.scratch.New = func() any { return new(scratch) }
	spelled := speller{needles: make([]needle, 0, 4*len(literals))} // each as it is, and in base64 at three alignments
	var used [256]bool
	given := sync.OnceValue(func() []string { return slices.Sorted(slices.Values(literals)) })
	for _, s := range literals {
		if inner, ok := unquote(s); ok {
			if _, listed := slices.BinarySearch(given(), inner); listed {
				continue // found anyway, and the quotes are the record's own
			}
		}
		spelled.add(s)
		for i := range len(s) {
			used[s[i]] = true
		}
	}
	m.spaces = used[' ']
	for _, c := range []byte("^|!$@?;() ") {
		if !used[c] {
			m.blanks = append(m.blanks, c)
			break
		}
	}
	m.indexes = newIndexes(spelled.needles)
	return m, nil
}

func checkLiterals(literals []string) error {
	total := 0
	for i, s := range literals {
		switch total += len(s); {
		case len(s) < minSecret:
			// Name the line that ParseList took it from.
			i = slices.IndexFunc(literals, func(line string) bool { return slices.Contains(readings(line), s) })
			return fmt.Errorf("secret %d is under %d bytes long and would match unrelated data; add the text around it, or use a regex", i+1, minSecret)
		case len(s) > maxSecret:
			return fmt.Errorf("secret %d is over %d bytes long; split it into several", i+1, maxSecret)
		case strings.Trim(s, "*") == "":
			return fmt.Errorf("secret %d is only asterisks, as a mask is; give the secret itself", i+1)
		case total > maxSecretBytes:
			return fmt.Errorf("the secrets hold more than %d MiB; split the list over several runs", maxSecretBytes>>20)
		}
	}
	return nil
}

// matchesEmpty reports whether re can match without a character, as \b does.
func matchesEmpty(re *regexp.Regexp) bool {
	tree, err := syntax.Parse(re.String(), syntax.Perl)
	if err != nil { // POSIX syntax
		return re.MatchString("")
	}
	return mayBeEmpty(tree)
}

func mayBeEmpty(re *syntax.Regexp) bool {
	switch re.Op {
	case syntax.OpNoMatch, syntax.OpLiteral, syntax.OpCharClass, syntax.OpAnyChar, syntax.OpAnyCharNotNL:
		return false
	case syntax.OpCapture, syntax.OpPlus, syntax.OpAlternate:
		return slices.ContainsFunc(re.Sub, mayBeEmpty)
	case syntax.OpRepeat:
		return re.Min == 0 || mayBeEmpty(re.Sub[0])
	case syntax.OpConcat:
		return !slices.ContainsFunc(re.Sub, func(sub *syntax.Regexp) bool { return !mayBeEmpty(sub) })
	}
	return true
}

// scratch holds the decoded text of each layer.
type scratch [maxLayers + 1][]byte

// Match reports whether b holds a secret. Text that a regular expression matches
// is no secret if it is only asterisks.
//
// Match does not allocate, except to tell such a mask from a secret.
func (m *Matcher) Match(b []byte) bool {
	if len(b) == 0 {
		return false
	}
	if m.holds(b, true) {
		return true
	}
	if !m.mayDecode(b) {
		return false
	}
	s := m.scratch.Get().(*scratch)
	defer m.scratch.Put(s)
	return m.holdsEncoded(b, s, 0)
}

func (m *Matcher) holdsEncoded(b []byte, s *scratch, depth int) bool {
	for l := range numLayers {
		if !m.applies(l, b, depth) {
			continue
		}
		text, changed := l.decode(s[depth][:0], b, nil)
		s[depth] = text
		if changed && (m.holds(text, l != wrapped) || l != wrapped && m.holdsEncoded(text, s, depth+1)) {
			return true
		}
	}
	return false
}

// holds searches text as it is.
func (m *Matcher) holds(text []byte, patterns bool) bool {
	for _, x := range m.indexes {
		if x.search(text, nil) {
			return true
		}
	}
	if patterns {
		for _, re := range m.patterns {
			if re.Match(text) && (bytes.IndexByte(text, '*') < 0 || len(findAll(re, text)) > 0) {
				return true
			}
		}
	}
	return false
}

// findAll returns the matches of re that are not masks.
func findAll(re *regexp.Regexp, text []byte) [][]int {
	return slices.DeleteFunc(re.FindAllIndex(text, -1), func(at []int) bool {
		return len(bytes.TrimLeft(text[at[0]:at[1]], "*")) == 0
	})
}
