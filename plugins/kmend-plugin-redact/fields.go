package main

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"
	"strings"

	"github.com/kmend/kmend/sdk"
	"github.com/kmend/kmend/sdk/payload"
)

// maskFields masks each string, number and member name inside the fields, as a
// text of its own. Package payload says which fields those are; the bytes are
// changed here, since its edits would not keep the length of an escape.
func (p *redact) maskFields(r *sdk.Record) error {
	schema := r.Origin().ValueSchema
	if isBinary(schema) {
		return p.maskBinary(payload.Value(r), p.Fields)
	}
	b, _ := r.Value.Get()
	// An anchored regex may match a field, but not the value as a whole.
	mayMatch := p.regexOnly != nil || p.matcher.Match(b)
	root := new(selection)
	var leaves []*selection
	err := payload.Value(r).EditFields(p.Fields, func(f *payload.Field) error {
		if mayMatch {
			leaves = append(leaves, root.add(f.Path()))
		}
		return nil
	})
	if !mayMatch {
		return nil // a clean record passes, whatever its format
	}
	if err != nil || len(leaves) == 0 {
		return err
	}
	start := len(b) - len(bytes.TrimPrefix(b, []byte(byteOrderMark)))
	if schema != nil {
		start = schema.Start
	} else if isEnvelope(r) {
		root = &selection{inside: map[string]*selection{"payload": root}}
	}
	tokens := tokenize(b, start, root)
	for _, leaf := range leaves {
		if !leaf.reached {
			return errors.New("the value has a field whose name is not valid text; mask it without fields")
		}
	}
	out := bytes.Clone(b)
	for _, t := range tokens {
		if t.selected {
			p.maskToken(t.kind, out[t.start:t.end])
		}
	}
	if bytes.Equal(out, b) {
		return nil
	}
	if err := separateNames(tokens, b, out); err != nil {
		return fmt.Errorf("the value %w", err)
	}
	if err := p.checkTokens(tokens, out); err != nil {
		return err
	}
	if !isJSON(out[start:]) {
		return errors.New("the value would not be valid JSON once masked; mask it without fields")
	}
	copy(b, out)
	return nil
}

func (p *redact) maskToken(k kind, tok []byte) {
	if k != number {
		if !p.matcher.Match(tok) {
			return
		}
		inner, found := unfold(tok, []token{{kind: k, end: len(tok)}}, maxEmbedding)
		if !found || p.maskTokens(tok, 0, inner, func([]byte) bool { return true }) != nil {
			p.matcher.Mask(tok, byte(p.Blank))
		}
		return
	}
	old, masked := bytes.Clone(tok), bytes.Clone(tok)
	if !p.matcher.Mask(masked, '*') {
		return
	}
	for _, s := range p.styles() {
		copy(tok, old)
		if s.maskNumber(tok, masked); !p.matcher.Match(bytes.TrimSpace(tok)) {
			return
		}
	}
}

// checkTokens refuses a result that still matches. A number that became 0 has nothing left to tell.
func (p *redact) checkTokens(tokens []token, b []byte) error {
	for _, t := range tokens {
		if t.selected && t.kind != number && p.matcher.Match(b[t.start:t.end]) {
			return errors.New("the value has member names that match once they are numbered to keep them apart; narrow the regex or the fields")
		}
	}
	return nil
}

// add selects a path as payload.Field gives it.
func (s *selection) add(path string) *selection {
	for path != "" {
		var step string
		step, path = cutStep(path)
		if s.inside == nil {
			s.inside = map[string]*selection{}
		}
		if s.inside[step] == nil {
			s.inside[step] = new(selection)
		}
		s = s.inside[step]
	}
	s.whole = true
	return s
}

func cutStep(path string) (step, rest string) {
	if path[0] != '`' {
		step, rest, _ = strings.Cut(path, ".")
		return step, rest
	}
	for rest = path; strings.HasPrefix(rest, "`"); {
		var part string
		part, rest, _ = strings.Cut(rest[1:], "`")
		step += "`" + part
	}
	return step[1:], strings.TrimPrefix(rest, ".")
}

// isEnvelope reports whether paths start inside "payload": then the value reads
// differently as plain JSON.
func isEnvelope(r *sdk.Record) bool {
	b, _ := r.Value.Get()
	if format := r.Origin().ValueFormat; format != sdk.FormatUnknown {
		return format == sdk.FormatJSONEnvelope
	}
	if !bytes.Contains(b, []byte(`"schema"`)) && !bytes.Contains(b, []byte(`\u`)) {
		return false
	}
	plain := sdk.NewRecord(sdk.Origin{ValueFormat: sdk.FormatJSON})
	plain.Value = r.Value
	detected, _, _ := payload.Value(r).Get("")
	asPlain, _, _ := payload.Value(plain).Get("")
	return !reflect.DeepEqual(detected, asPlain)
}
