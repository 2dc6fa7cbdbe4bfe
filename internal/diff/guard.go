package diff

// What may be shown of a record.

import (
	"bytes"
	"cmp"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/kmend/kmend/host"
	"github.com/kmend/kmend/internal/erasure"
	"github.com/kmend/kmend/internal/packed"
	"github.com/kmend/kmend/sdk/match"
)

const (
	// hiddenName stands in a path. A name that is spelled so gets backquotes.
	hiddenName = "<hidden>"
	// pieceSize is how many bytes of a match give it away elsewhere in its record.
	pieceSize = 8
)

// policy has the secrets of a run. Each may be nil.
type policy struct {
	search *match.Matcher
	ids    *erasure.List
	own    *ownSecrets
}

func (p *policy) hidesNothing() bool { return p.search == nil && !p.hidesAll() }

// hidesAll is true where no matcher can tell which values are sensitive.
func (p *policy) hidesAll() bool { return p.ids != nil || p.own != nil }

// guard applies a policy to one record. Both sides are searched before anything is shown.
type guard struct {
	*policy
	// matcher is the search within this record, or nil.
	matcher *match.Matcher
	// pieces are those of the record's matches, in lower case. A rule may know a password
	// by the name before it, and the same password may stand elsewhere with no name.
	pieces map[string]bool
	// oldNames are the names that the record had, each as it is or masked.
	oldNames map[string]bool
}

func newGuard(p *policy, before *host.Record, unshown []host.Header) *guard {
	g := &guard{policy: p, matcher: p.search, pieces: map[string]bool{}, oldNames: map[string]bool{}}
	if g.matcher == nil {
		return g
	}
	parts := [][]byte{before.Key, before.Value}
	for _, h := range slices.Concat(before.Headers, unshown) {
		parts = append(parts, h.Value)
	}
	for _, part := range parts {
		g.matcher = g.matcher.Within(part)
		if opened, _ := packed.Open(part); opened != nil { // what cannot be opened is hidden
			for _, view := range opened.Views {
				g.matcher = g.matcher.Within(view.Data)
			}
		}
	}
	for _, h := range unshown {
		g.mask(h.Value, string(h.Name)) // for its pieces
	}
	return g
}

// mask returns a masked copy of the data of a field, or nil if nothing in it matches.
func (g *guard) mask(data []byte, name string) []byte {
	if g.matcher == nil {
		return nil
	}
	masked := bytes.Clone(data)
	found := g.matcher.Mask(masked, '*')
	if name != "" && g.matcher.InField([]byte(name)).Mask(masked, '*') {
		found = true
	}
	if !found {
		return nil
	}
	g.notePieces(string(data), string(masked))
	return masked
}

// notePieces takes a text and its masked form, which has the same length.
func (g *guard) notePieces(text, masked string) {
	for start := 0; start < len(text) && len(text) <= maxDecoded; start++ {
		end := start
		for end < len(text) && text[end] != masked[end] {
			end++
		}
		run := strings.ToLower(text[start:end])
		if len(run) >= minLiteral && len(run) < pieceSize {
			g.pieces[run] = true
		}
		for i := 0; i+pieceSize <= len(run); i++ {
			g.pieces[run[i:i+pieceSize]] = true
		}
		start = end
	}
}

func (g *guard) searchName(n *node) {
	if masked := g.mask([]byte(cmp.Or(n.maskedName, n.name)), ""); masked != nil {
		n.maskedName = string(masked)
	}
}

// searchLeaf finds what shows only once a field is decoded, such as the digits of a binary number.
func (g *guard) searchLeaf(n *node, name string) {
	if g.matcher == nil {
		return
	}
	if masked := g.mask([]byte(cmp.Or(n.maskedText, n.text)), name); masked != nil {
		n.maskedText = string(masked)
	}
	if len(n.maskedText) == len(n.text) {
		g.notePieces(n.text, n.maskedText)
	}
	if n.kind == Bytes || len(n.text) > maxDecoded {
		n.unsure = true
	}
}

// noteOldNames takes the fields of the record as it was read.
func (g *guard) noteOldNames(nodes ...*node) {
	for _, n := range nodes {
		g.oldNames[cmp.Or(n.maskedName, n.name)] = true
		g.noteOldNames(n.children...)
	}
}

// isClean reports whether a text has no match, no near miss and no piece of one, also
// once the characters that do not show are taken out.
func (g *guard) isClean(text string) bool {
	if g.matcher == nil {
		return true
	}
	if holds(g.matcher, text) || holds(g.matcher, visible(text)) {
		return false
	}
	lower := strings.ToLower(visible(text))
	for i := range len(lower) {
		for end := i + minLiteral; end <= min(len(lower), i+pieceSize); end++ {
			if g.pieces[lower[i:end]] {
				return false
			}
		}
	}
	return true
}

// holds is also true for compressed data that cannot be opened.
func holds(m *match.Matcher, text string) bool {
	found, err := packed.Search([]byte(text), m)
	_, near := m.NearMissIn([]byte(text))
	return found || near || err != nil
}

func visible(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsGraphic(r) {
			return r
		}
		return -1
	}, text)
}

// showsOld reports whether a field's old value may be shown. after is nil if it is removed.
func (g *guard) showsOld(before, after *node) bool {
	switch {
	case g.hidesNothing(), isBlank(before):
		return true
	case g.hidesAll(), before.unsure, before.maskedText != "":
		return false
	case after != nil && after.maskedText != "": // the plugin may have decoded it from the old value
		return false
	}
	return g.isClean(before.text)
}

// showsNew reports whether a field's new value may be shown. before is nil if it is added.
func (g *guard) showsNew(before, after *node) bool {
	switch {
	case g.hidesNothing(), isBlank(after):
		return true
	case before == nil, g.own != nil:
		return false
	case g.ids != nil:
		key := g.ids.Key()
		return key != nil && len(after.text) <= maxText && len(before.text) <= maxText && after.text != before.text &&
			after.text == key.NewMaker().Text(before.text) && !g.ids.Mentions(after.text)
	case before.unsure, after.unsure, after.maskedText != "":
		return false
	}
	// A short text could be a part of a secret, and stand in the old value by chance.
	source := cmp.Or(before.maskedText, before.text)
	folded := strings.ToLower(visible(after.text))
	return 2*len(folded) >= len(visible(source)) && strings.Contains(strings.ToLower(visible(source)), folded) &&
		g.isClean(source) && g.isClean(after.text)
}

// isBlank reports whether a value says nothing.
func isBlank(n *node) bool {
	if n.kind == Literal {
		return n.text == "null" || n.text == "{}" || n.text == "[]"
	}
	return n.kind != Hidden && strings.Trim(n.text, "*") == ""
}

// ordinaryName is what a programmer calls a field. Ids and secrets, which a map may have as its keys, rarely look so.
// Compiling it takes milliseconds, which a run without --diff is spared.
var ordinaryName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[\pL_][\pL_.-]{0,39}\d{0,2}$`) })

// showsName reports whether the name of a field may be shown. Either side may be nil.
func (g *guard) showsName(before, after *node) bool {
	n := cmp.Or(before, after)
	switch {
	case g.hidesNothing():
		return true
	case n.maskedName != "", after != nil && after.maskedName != "", !g.oldNames[n.name], !g.isClean(n.name):
		return false
	case !g.hidesAll():
		return true
	case !ordinaryName().MatchString(n.name), g.ids != nil && g.ids.Mentions(n.name):
		return false
	case g.own == nil:
		return true
	}
	// A name that a plugin takes away may be what it was looking for.
	return before != nil && after != nil && !g.own.unread && (g.own.names == nil || !holds(g.own.names, n.name))
}
