package selection

// Searching field by field. That is needed where --fields or --skip-fields narrow a search, and where
// rules meet Avro or Protobuf, whose bytes have no names. The plugin redact walks the same texts.

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/kmend/kmend/host"
	"github.com/kmend/kmend/internal/findings"
	"github.com/kmend/kmend/internal/packed"
	"github.com/kmend/kmend/internal/topicname"
	"github.com/kmend/kmend/sdk"
	"github.com/kmend/kmend/sdk/match"
	"github.com/kmend/kmend/sdk/payload"
	"github.com/kmend/kmend/sdk/wire"
)

// ByField reports whether the search reads records by their formats and schemas.
func (s *Selector) ByField() bool { return s.secrets != nil && (s.narrowing.any() || s.rules != nil) }

// fieldSearch searches records for a selector that goes [Selector.ByField]. Each worker needs its own.
type fieldSearch struct {
	selector       *Selector
	selected, skip payload.Fields
	// secrets is the selector's matcher, with what it knows of the record in hand.
	secrets *match.Matcher
	// idSelects says that a record with the id of an AWS key is selected, whatever else it has.
	idSelects bool
	// verdict is that of the record in hand. It lies here, as it would otherwise be allocated for each.
	verdict verdict
}

func (s *Selector) newFieldSearch() *fieldSearch {
	skip := parseFields(s.narrowing.skip)
	return &fieldSearch{
		selector: s, selected: parseFields(s.narrowing.fields).Except(skip), skip: skip, secrets: s.secrets,
		idSelects: !s.narrowing.any() && slices.Contains(s.rules, "aws-key"),
	}
}

// enter makes a record the one in hand. As in redact, all its parts tell of each other, also those that paths leave out.
func (f *fieldSearch) enter(r *host.Record) {
	f.secrets = f.selector.secrets
	if !slices.Contains(f.selector.rules, "aws-secret-key") {
		return
	}
	tell := func(data []byte) {
		f.secrets = f.secrets.Within(data)
		if opened, _ := packed.Open(data); opened != nil {
			for _, view := range opened.Views {
				f.secrets = f.secrets.Within(view.Data)
			}
		}
	}
	tell(r.Key)
	tell(r.Value)
	for _, h := range r.Headers {
		tell(h.Name)
		tell(h.Value)
	}
}

// placed is a string, number or name, as package payload gives it.
type placed interface{ Path() string }

// eachText calls visit for each string, number and member name in some fields, with the matcher for it. A number
// in Avro or Protobuf is not stored as its digits, so it is only for the rules unless the search is narrowed.
func (f *fieldSearch) eachText(p part, fields payload.Fields, visit func(m *match.Matcher, text []byte, at placed)) error {
	whole := f.secrets
	value := payload.Value(p.record())
	if !p.isBinary() {
		return value.Tokens(fields, func(t payload.Token) {
			switch text := p.data[t.Start:t.End]; t.Kind {
			case payload.TokenString, payload.TokenNumber:
				visit(whole.InField(t.Name()), text, t)
			case payload.TokenName:
				visit(whole, text, t)
			}
		})
	}
	err := value.EditStrings(fields, func(s *payload.String) error {
		visit(whole.InField(s.Name()), s.Bytes(), s)
		return nil
	})
	if err != nil {
		return err
	}
	numbers := whole.OnlyRules()
	if f.selector.narrowing.any() {
		numbers = whole
	}
	err = value.EditScalars(fields, func(field *payload.Field) error {
		if digits, isNumber, _ := field.Text(); isNumber {
			visit(numbers.InField(field.Name()), []byte(digits), field)
		} else if b, isBytes := field.Value().([]byte); isBytes {
			visit(whole.InField(field.Name()), b, field)
		}
		return nil
	})
	if err != nil {
		return err
	}
	return value.EditNames(fields, func(s *payload.String) error {
		visit(whole, s.Bytes(), s)
		return nil
	})
}

// verdict gathers what the searches of a record's parts come to.
type verdict struct {
	found bool
	// unopened is as in [searchRecord]. unreadable says why the value's fields cannot be told apart.
	unopened, unreadable error
}

func (v *verdict) search(m *match.Matcher, name string, data []byte) bool {
	if m == nil || len(data) == 0 {
		return false
	}
	found, err := packed.Search(data, m)
	if err != nil {
		v.unopened = fmt.Errorf("%s %w", name, err)
	}
	v.found = v.found || found
	return found
}

func (f *fieldSearch) searchFields(v *verdict, name string, p part, fields payload.Fields) error {
	return f.eachText(p, fields, func(m *match.Matcher, text []byte, _ placed) { v.search(m, name, text) })
}

// search judges a record whose origin is that of its opened parts.
func (f *fieldSearch) search(r *host.Record, origin sdk.Origin) *verdict {
	s := f.selector
	v := &f.verdict
	*v = verdict{}
	if f.secrets = s.secrets; !f.idSelects {
		f.enter(r)
	}
	key, value := part{schema: origin.KeySchema}, part{schema: origin.ValueSchema}
	if key.isBinary() || value.isBinary() || s.narrowing.any() {
		key, value = partsOf(r, origin)
	}
	if s.narrowing.any() {
		f.searchNarrowed(v, r, value)
	} else {
		f.searchWhole(v, "the value", r.Value, value)
	}
	if s.narrowing.fields != "" {
		return v
	}
	f.searchWhole(v, "the key", r.Key, key)
	for i := range r.Headers {
		v.search(f.secrets.InField(r.Headers[i].Name), "a header", r.Headers[i].Value)
		v.found = v.found || f.secrets.Match(r.Headers[i].Name)
	}
	return v
}

// searchWhole searches all of a key or a value, which is stored as data.
func (f *fieldSearch) searchWhole(v *verdict, name string, data []byte, p part) {
	secrets := f.secrets
	if (p.schema == nil || p.schema.Problem != "") && wire.PlausiblePrefix(data) {
		mark(&f.selector.schemaMissed)
	}
	if !p.isBinary() || f.selector.rules == nil || f.searchFields(v, name, p, payload.Fields{}) != nil {
		v.search(secrets, name, data)
		return
	}
	v.search(secrets.WithoutRules(), name, data)
	// Protobuf can have fields that its schema lacks.
	if !v.found && secrets.OnlyRules().Match(p.data) {
		v.search(secrets.OnlyRules(), name, p.without(payload.Fields{}))
	}
}

var (
	errBetweenFields = errors.New("a match lies in no single field, or in one that the schema lacks; with paths, each field is searched alone and without its name")
	errPlainText     = errors.New("it is plain text, which has no fields, and holds a match; run its topic without --fields")
)

func (f *fieldSearch) searchNarrowed(v *verdict, r *host.Record, p part) {
	s := f.selector
	var asStored verdict
	asStored.search(f.secrets, "the value", r.Value)
	suspect := asStored.found || asStored.unopened != nil
	// Kafka's own records have no fields, so they cannot be left out of the search by a path.
	if topicname.Internal(r.Topic) && !suspect {
		return
	}
	// Plain text has no fields to skip, and hides no number, so without a match it is clean under any paths.
	if p.isPlainText() {
		*v = asStored
		if asStored.found && s.narrowing.fields != "" {
			*v = verdict{unreadable: errPlainText}
		}
		return
	}
	// An anchored regex may match a field, but not the value as a whole.
	if !suspect && !p.isBinary() && !s.HasRegex() {
		v.unreadable = payload.Value(p.record()).EditFields(f.selected, func(*payload.Field) error { return nil })
		return
	}
	if v.unreadable = f.searchFields(v, "the value", p, f.selected); v.unreadable != nil {
		v.found = false
		v.unopened = cmp.Or(v.unopened, asStored.unopened)
		return
	}
	if v.found || !asStored.found {
		return
	}
	if s.narrowing.fields != "" {
		if f.spansFields(p) {
			v.unreadable = errBetweenFields
		}
		return
	}
	// All but the skipped fields are meant, and so is what lies between fields.
	blanked := f.skip
	if p.isBinary() {
		blanked = payload.Fields{}
	}
	if f.secrets.Match(p.without(blanked)) {
		v.unreadable = errBetweenFields
	}
}

// spansFields reports whether a secret or a regex matches some JSON, but none of its fields, as a regex with a field's name does.
func (f *fieldSearch) spansFields(p part) bool {
	listed := f.secrets.WithoutRules()
	if p.isBinary() || listed == nil || !listed.Match(p.data) {
		return false
	}
	inField := false
	_ = f.eachText(p, payload.Fields{}, func(_ *match.Matcher, text []byte, _ placed) { inField = inField || listed.Match(text) }) // it has just been read
	return !inField
}

// originOf returns the formats and schemas of a record's opened parts.
func originOf(ctx context.Context, schemas *host.Schemas, r *host.Record) (sdk.Origin, error) {
	return schemas.Origin(ctx, withOpenedParts(r))
}

// judgeByField is [Picker.judgeSecrets] for a selector that goes [Selector.ByField].
func (p *Picker) judgeByField(ctx context.Context, r *host.Record, index int) (findings.Fate, error) {
	origin, err := originOf(ctx, p.schemas, r)
	if err != nil {
		return 0, err
	}
	v := p.search.search(r, origin)
	if len(p.narrowing) > 0 && r.Value != nil && v.unreadable == nil && !topicname.Internal(r.Topic) {
		p.traceNarrowing(r, origin)
	}
	switch {
	case v.unreadable != nil && v.unopened == nil:
		p.picked.Unjudged = append(p.picked.Unjudged, Unjudged{Index: index, Reason: findings.Undecodable, Cause: v.unreadable, Flag: p.narrowing[0].list.flag})
		return findings.Unjudged, nil
	case v.found && v.unreadable == nil:
		return findings.Pending, nil
	case v.unopened != nil:
		return p.leaveUnopened(index, v.unopened), nil
	}
	return findings.NotSelected, nil
}

func (p *Picker) traceNarrowing(r *host.Record, origin sdk.Origin) {
	p.valuesRead++
	_, value := partsOf(r, origin)
	opened := *r
	opened.Value = value.data
	for _, t := range p.narrowing {
		// A skipped path has only to be real, while any record may spell a searched one otherwise.
		if t.list.flag == "--skip-fields" && !slices.ContainsFunc(t.groupOf(&opened, origin).unreported.paths, func(a pathAccount) bool { return !a.present() }) {
			continue
		}
		_ = t.traceCondition(&opened, value.record(), func(*payload.Field) error { return nil }) // it has just been read
	}
}

// holdsByField is [Selector.HoldsSecret] for a record that a picker has seen, and that plugins may have changed since.
func (s *Selector) holdsByField(r *host.Record) bool {
	origin, err := originOf(context.Background(), s.schemas.Load(), r)
	if err != nil {
		return true
	}
	v := s.newFieldSearch().search(r, origin)
	if v.unreadable != nil { // as after destroy-value
		v.search(s.secrets, "the value", r.Value)
	}
	return v.found || v.unopened != nil
}
