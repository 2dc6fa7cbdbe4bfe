package payload

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/kmend/kmend/sdk/internal/jsontext"
	"github.com/kmend/kmend/sdk/payload/internal/blank"
	"github.com/kmend/kmend/sdk/payload/internal/envelope"
	"github.com/kmend/kmend/sdk/payload/internal/jsonrules"
)

// jsonSlack has the places in an erased text that can give up bytes, in order.
// They pay for blanks that are longer than their values, as false is longer than true.
type jsonSlack struct {
	fillers []textSpan // of stars and the like, which may be fewer
	falses  []int      // where a true has become false, and null is valid too
}

type textSpan struct{ start, size int }

// eraseValue blanks the value at the cursor, which is not null and holds no others.
func (w *jsonWalker) eraseValue(at scope, schema *envelope.Schema) error {
	start := w.Pos
	token := w.Skip()
	typ, rules := w.types.at(w.place)
	if typ.Structural(token[0] == '"' && len(token) == len(`"c"`)) {
		if at.named {
			return newFieldError(w.place, start, errStructural)
		}
		return nil
	}
	text, err := blankToken(token, typ, rules)
	if err != nil {
		return newFieldError(w.place, start, err)
	}
	offset := len(w.out) + start - w.copied
	if token[0] == 't' && text == "false" && schema.KeepsNull() && rules.KeepsNull() {
		w.slack.falses = append(w.slack.falses, offset)
	}
	if n := spareFiller(text, rules); n > 0 {
		w.slack.fillers = append(w.slack.fillers, textSpan{start: offset + 1, size: n})
	}
	w.replace(start, token, padded(text, len(token)))
	return nil
}

// eraseKey blanks the name of a map's member, which is spelled at start.
func (w *jsonWalker) eraseKey(start int, spelled []byte, object *envelope.Schema) error {
	token := w.Text[start-1 : start+len(spelled)+1]
	text, err := blankToken(token, object.Keys().Type(), new(jsonrules.Place))
	if err == nil {
		w.replace(start-1, token, padded(text, len(token)))
	}
	return newFieldError(w.place, start, err)
}

func padded(text string, size int) []byte {
	return []byte(text + strings.Repeat(" ", max(0, size-len(text))))
}

// blankToken returns the JSON text of a value's blank.
func blankToken(token []byte, typ blank.Type, rules *jsonrules.Place) (string, error) {
	if err := rules.Unknown(); err != nil {
		return "", err
	}
	switch token[0] {
	case 't', 'f':
		if token[0] == 't' && !rules.Admits(false) { // a constant
			return "true", nil
		}
		return "false", nil
	case '"':
		text, err := blankString(token[1:len(token)-1], typ, rules)
		return string(appendString(nil, text)), err
	}
	usual := fmt.Sprint(typ.Number())
	// A reader without a schema tells a fraction from an integer by its spelling. NaN and Infinity count as fractions.
	if bytes.ContainsAny(token, ".eENI") {
		usual += ".0"
	}
	number, err := rules.Number(json.Number(usual))
	return number.String(), err
}

// blankString blanks again a blank that came from the rules, since its length and
// shape are new, and a second run must find nothing to change.
func blankString(spelled []byte, typ blank.Type, rules *jsonrules.Place) (text string, err error) {
	const maxRounds = 4
	old := jsontext.Decode(spelled)
	size := len(spelled)
	for range maxRounds {
		usual, err := blankText(typ, old, size)
		if err != nil {
			return "", err
		}
		if text, err = rules.Text(usual); err != nil || text == usual || text == string(old) {
			return text, err
		}
		old = []byte(text)
		size = len(text)
	}
	return text, nil
}

// spareFiller returns how many bytes a quoted blank can lose at its start: all
// but one of its stars, or of the x's before an e-mail address's @.
func spareFiller(quoted string, rules *jsonrules.Place) int {
	var shortest string
	switch {
	case strings.HasPrefix(quoted, `"*`) && strings.Trim(quoted, `"*`) == "":
		shortest = "*"
	case strings.HasPrefix(quoted, `"x`) && strings.TrimLeft(quoted, `"x`) == `@x.xx"`:
		shortest = "x@x.xx"
	}
	if shortest == "" || !rules.Admits(shortest) {
		return 0
	}
	return len(quoted) - len(`""`) - len(shortest)
}

// shrink brings an erased text, whose values begin at start, down to size. It takes
// spaces first, then fillers, and last writes null for false. If all that is not
// enough, the text stays as it is, which a stream takes and a rewrite refuses.
func (s *jsonSlack) shrink(text []byte, start, size int) []byte {
	excess := len(text) - size
	if excess <= 0 {
		return text
	}
	var cuts []textSpan
	for _, span := range append(spacesOutsideStrings(text, start), s.fillers...) {
		span.size = min(span.size, excess)
		cuts = append(cuts, span)
		excess -= span.size
	}
	if excess > len(s.falses) {
		return text
	}
	for _, offset := range s.falses[:excess] {
		copy(text[offset:], "null")
		cuts = append(cuts, textSpan{start: offset + len("null"), size: 1})
	}
	slices.SortFunc(cuts, func(a, b textSpan) int { return cmp.Compare(a.start, b.start) })
	out := make([]byte, 0, size)
	done := 0
	for _, cut := range cuts {
		out = append(out, text[done:cut.start]...)
		done = cut.start + cut.size
	}
	return append(out, text[done:]...)
}

func spacesOutsideStrings(text []byte, start int) (spaces []textSpan) {
	for c := (jsontext.Cursor{Text: text, Pos: start}); c.Pos < len(text); {
		switch c.Peek() {
		case '"':
			c.Quoted()
			continue
		case ' ', '\t', '\r', '\n':
			spaces = append(spaces, textSpan{start: c.Pos, size: 1})
		}
		c.Pos++
	}
	return spaces
}
