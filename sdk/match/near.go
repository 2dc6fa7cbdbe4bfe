package match

import (
	"bytes"
	"slices"
	"strings"
	"sync/atomic"
	"unicode"
	"unicode/utf8"
)

const (
	minToken = 16 // characters
	// In the noise that ids decode to, a shorter literal would turn up in some letter case by chance.
	minNearInBlock = 8
)

// NearMiss is a sign that a literal is not written as the data has the secret. It is
// no match, and is not masked. A literal in quotes, and its readings, have none.
type NearMiss struct {
	// Number counts the literals from 1.
	Number int
	// Token says that the data held a token of the literal: a part of 16 characters or more between spaces
	// or punctuation, or all that stands before a comment. Otherwise it held all of it in another letter case.
	Token bool
}

// sighting says how [Matcher.Match] has met a needle.
type sighting struct{ exact, near atomic.Bool }

// NearMisses returns the near misses in all that [Matcher.Match] has been given, by
// number. A token counts only if its whole literal was found nowhere.
func (m *Matcher) NearMisses() []NearMiss {
	exact := map[string]bool{}
	near := map[string]bool{}
	for _, x := range m.indexes {
		for i := range x.needles.needles {
			n := &x.needles.needles[i]
			if m.sightings[n.id].exact.Load() {
				exact[n.text] = true
			}
			if m.sightings[n.id].near.Load() {
				near[n.text] = true
			}
		}
	}
	return m.nearMissesOf(near, exact)
}

// NearMissIn returns a near miss that b would still hold if it were masked.
func (m *Matcher) NearMissIn(b []byte) (miss NearMiss, ok bool) {
	s := search{matcher: m, sights: true}
	s.run(b, scope{literals: true})
	if len(s.near) == 0 {
		return NearMiss{}, false
	}
	near := m.nearAfterMask(b, &s)
	if len(near) == 0 {
		return NearMiss{}, false
	}
	source := m.sources[near[0].id]
	return NearMiss{Number: m.lines()[source] + 1, Token: slices.Contains(tokensOf(m.literals[source]), near[0].text)}, true
}

// nearAfterMask returns those near misses of a search of b that are not part of a match.
// A list may well have a secret in two letter cases, and a whole line holds its tokens.
func (m *Matcher) nearAfterMask(b []byte, first *search) []*needle {
	if !first.found {
		return first.near
	}
	masked := bytes.Clone(b)
	m.Mask(masked, '*')
	again := search{matcher: m, sights: true}
	again.run(masked, scope{literals: true})
	return again.near
}

// nearMissesOf goes by the texts of needles, since several lines may share one.
func (m *Matcher) nearMissesOf(near, found map[string]bool) []NearMiss {
	if len(near) == 0 {
		return nil
	}
	anyIn := func(set map[string]bool, texts []string) bool {
		return slices.ContainsFunc(texts, func(s string) bool { return set[s] })
	}
	type signs struct{ whole, otherCase, token bool }
	byLine := make([]signs, len(m.literals))
	exact := exactLiterals(m.literals)
	for i, literal := range m.literals {
		if exact[literal] {
			continue
		}
		line := &byLine[m.lines()[i]]
		line.whole = line.whole || anyIn(found, spellings(literal))
		line.otherCase = line.otherCase || anyIn(near, spellings(literal)) || anyIn(near, otherCases(literal))
		line.token = line.token || anyIn(near, tokensOf(literal))
	}
	var misses []NearMiss
	for i, line := range byLine {
		if line.otherCase || line.token && !line.whole {
			misses = append(misses, NearMiss{Number: i + 1, Token: !line.otherCase})
		}
	}
	return misses
}

// linesOf returns, for each literal, the index of the earlier one that [ParseList]
// gives it as another reading of, or else its own.
func linesOf(literals []string) []int {
	lines := make([]int, len(literals))
	readingOf := map[string]int{}
	for i, literal := range literals {
		if line, ok := readingOf[literal]; ok {
			lines[i] = line
			continue
		}
		lines[i] = i
		all, _ := readLine(literal, true)
		for _, reading := range all {
			if reading != literal {
				readingOf[reading] = i
			}
		}
	}
	return lines
}

// exactLiterals returns the literals that are in quotes, and their readings.
func exactLiterals(literals []string) map[string]bool {
	exact := map[string]bool{}
	for _, s := range literals {
		if isOneQuotation(s) {
			for _, reading := range readings(s) {
				exact[reading] = true
			}
		}
	}
	return exact
}

// isOneQuotation tells "a b" from "a","b", which also starts and ends with a quote.
func isOneQuotation(s string) bool {
	inner, ok := unquote(s)
	if !ok {
		return false
	}
	last, _ := utf8.DecodeLastRuneInString(strings.TrimRight(s, ",; "))
	quote := string(last)
	return !strings.Contains(strings.NewReplacer(`\`+quote, "", quote+quote, "").Replace(inner), quote)
}

// tokensOf splits a literal at spaces, then also at the separators of cells, and then also
// at other punctuation. It returns the long parts of each split, since a secret may hold some of those.
// What stands before a comment is a token also if it is short.
func tokensOf(literal string) []string {
	var tokens []string
	if before := beforeComment(literal); len(before) >= minSecret && strings.Trim(before, "*") != "" {
		tokens = append(tokens, before)
	}
	if len(literal) <= minToken {
		return tokens
	}
	const cells, punctuation = ",;|", ":=#()[]{}<>" + quotes
	add := func(token string) {
		if token != literal && utf8.RuneCountInString(token) >= minToken && strings.Trim(token, "*") != "" && !slices.Contains(tokens, token) {
			tokens = append(tokens, token)
		}
	}
	for _, separators := range []string{"", cells, cells + punctuation, cells + punctuation + "*"} {
		isSeparator := func(r rune) bool {
			alphanumeric := r < utf8.RuneSelf && sextets[r] >= 0
			return !alphanumeric && (unicode.IsSpace(r) || strings.ContainsRune(separators, r))
		}
		for token := range strings.FieldsFuncSeq(literal, isSeparator) {
			add(token)
			// The host after an @ and the parts between dots, such as a JWT's header, are in many harmless records too.
			if at := strings.LastIndexByte(token, '@'); at >= 0 {
				add(token[:at])
			}
			add(strings.TrimRight(token, "."))
		}
	}
	return tokens
}

// commentSigns begin a comment where they follow a space.
var commentSigns = []string{"#", "//", "/*", "--", ";", "(", "<-", "- ", "\u2013", "\u2014"}

// beforeComment returns what stands before a literal's comment, without quotes, or nothing if it has no comment.
func beforeComment(literal string) string {
	for at, r := range literal {
		if !unicode.IsSpace(r) {
			continue
		}
		rest := literal[at+utf8.RuneLen(r):]
		if slices.ContainsFunc(commentSigns, func(sign string) bool { return strings.HasPrefix(rest, sign) }) {
			return strings.Trim(trim(literal[:at]), ",;"+quotes)
		}
	}
	return ""
}

// otherCases returns a literal with letters beyond ASCII in small letters, in capitals, and
// with a capital at the start of each word. The index is blind only to the case of ASCII.
func otherCases(literal string) []string {
	if longestASCII(literal) == len(literal) || !utf8.ValidString(literal) {
		return nil
	}
	inWord := false
	titled := strings.Map(func(r rune) rune {
		starts := !inWord
		inWord = unicode.IsLetter(r)
		if starts {
			return unicode.ToTitle(r)
		}
		return unicode.ToLower(r)
	}, literal)
	return slices.DeleteFunc([]string{strings.ToLower(literal), strings.ToUpper(literal), titled}, func(s string) bool {
		return s == literal || len(s) < minSecret
	})
}
