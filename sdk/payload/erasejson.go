package payload

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
	"strconv"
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

func (s *jsonSlack) reset() {
	s.fillers = s.fillers[:0]
	s.falses = s.falses[:0]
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
	text, err := w.blankToken(token, typ, rules)
	if err != nil {
		return newFieldError(w.place, start, err)
	}
	offset := len(w.out) + start - w.copied
	if token[0] == 't' && string(text) == "false" && schema.KeepsNull() && rules.KeepsNull() {
		w.slack.falses = append(w.slack.falses, offset)
	}
	if n := spareFiller(jsontext.View(text), rules); n > 0 {
		w.slack.fillers = append(w.slack.fillers, textSpan{start: offset + 1, size: n})
	}
	w.replaceByBlank(start, token)
	return nil
}

// eraseKey blanks the name of a map's member, which is spelled at start.
func (w *jsonWalker) eraseKey(start int, spelled []byte, object *envelope.Schema) error {
	token := w.Text[start-1 : start+len(spelled)+1]
	_, err := w.blankToken(token, *object.Keys().Type(), jsonrules.None)
	if err == nil {
		w.replaceByBlank(start-1, token)
	}
	return newFieldError(w.place, start, err)
}

// appendPadding brings text up to size with spaces.
func appendPadding(text []byte, size int) []byte {
	for len(text) < size {
		text = append(text, ' ')
	}
	return text
}

// replaceByBlank writes the last result of blankToken over the token at start.
func (w *jsonWalker) replaceByBlank(start int, token []byte) {
	w.blank = appendPadding(w.blank, len(token))
	w.replace(start, token, w.blank)
}

// blankToken returns the JSON text of a value's blank, which is valid until the next call.
func (w *jsonWalker) blankToken(token []byte, typ blank.Type, rules *jsonrules.Place) ([]byte, error) {
	if err := rules.Unknown(); err != nil {
		return nil, err
	}
	switch token[0] {
	case 't', 'f':
		isConstant := token[0] == 't' && !rules.Admits(false)
		w.blank = strconv.AppendBool(w.blank[:0], isConstant)
		return w.blank, nil
	case '"':
		spelled := token[1 : len(token)-1]
		text, err := blankString(w.decode(spelled), len(spelled), typ, rules)
		w.blank = appendString(w.blank[:0], text)
		return w.blank, err
	}
	usual := strconv.FormatInt(typ.Number(), 10)
	// A reader without a schema tells a fraction from an integer by its spelling. NaN and Infinity count as fractions.
	if isFraction := bytes.ContainsAny(token, ".eENI"); isFraction && usual == "0" {
		usual = "0.0" // spelled out, so as not to allocate
	} else if isFraction {
		usual += ".0"
	}
	number, err := rules.Number(json.Number(usual))
	w.blank = append(w.blank[:0], number...)
	return w.blank, err
}

// blankString blanks again a blank that came from the rules, since its length and
// shape are new, and a second run must find nothing to change.
func blankString(old []byte, size int, typ blank.Type, rules *jsonrules.Place) (text string, err error) {
	const maxRounds = 4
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
	case strings.HasPrefix(quoted, `"*`) && strings.Count(quoted, "*") == len(quoted)-len(`""`):
		shortest = "*"
	case strings.HasPrefix(quoted, `"x`) && strings.TrimLeft(quoted, `"x`) == `@x.xx"`:
		shortest = "x@x.xx"
	}
	if shortest == "" || !rules.AdmitsText(shortest) {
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
