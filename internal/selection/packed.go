package selection

// Looking inside what producers compressed.

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kmend/kmend/host"
	"github.com/kmend/kmend/internal/findings"
	"github.com/kmend/kmend/internal/packed"
	"github.com/kmend/kmend/sdk/match"
)

// UnknownForms is out of sight for every search for secrets.
const UnknownForms = "values that are encrypted, or packed in a form that kmend does not know"

// RegexForms is out of sight too, if [Selector.HasRegex].
const RegexForms = "a regex's matches in hex, in UTF-16, or with little other text inside base64"

// HasRegex reports whether the search is for a regex.
func (s *Selector) HasRegex() bool { return len(s.spec.Regexes) > 0 }

// BinaryNumbers is out of sight too, if [Selector.SeeksDigits].
const BinaryNumbers = "numbers that are stored in binary, such as an Avro long"

// SeeksDigits reports whether a secret is a number, or a regex names digits.
func (s *Selector) SeeksDigits() bool {
	namesDigits := func(regex string) bool {
		return strings.Contains(regex, `\d`) || strings.Contains(regex, "0-9") || strings.Contains(regex, ":digit:") || isDigits(regex)
	}
	if s.narrowing.any() { // such a search reads each number
		return false
	}
	return slices.ContainsFunc(s.spec.Secrets, isDigits) || slices.ContainsFunc(s.spec.Regexes, namesDigits)
}

// HoldsSecret reports whether any part of a record matches a secret or a regex, or may, as it cannot be opened.
func (s *Selector) HoldsSecret(r *host.Record) bool {
	if s.ByField() {
		return s.holdsByField(r)
	}
	found, unopened := searchRecord(s.secrets, r)
	return found || unopened != nil
}

// searchRecord reports whether any part matches. If none does, the error says that one could not be opened.
func searchRecord(m *match.Matcher, r *host.Record) (found bool, unopened error) {
	if m == nil {
		return false, nil
	}
	if searchPart(m, "the value", r.Value, &unopened) || len(r.Key) > 0 && searchPart(m, "the key", r.Key, &unopened) {
		return true, nil
	}
	for i := range r.Headers {
		if searchPart(m, "a header", r.Headers[i].Value, &unopened) || m.Match(r.Headers[i].Name) {
			return true, nil
		}
	}
	return false, unopened
}

// searchPart reports whether data matches, and sets unopened if it cannot be opened.
func searchPart(m *match.Matcher, name string, data []byte, unopened *error) bool {
	found, err := packed.Search(data, m)
	if err != nil {
		*unopened = fmt.Errorf("%s %w", name, err)
	}
	return found
}

// judgeSecrets returns [findings.Pending] for a record that matches.
func (p *Picker) judgeSecrets(r *host.Record, index int) findings.Fate {
	switch found, unopened := searchRecord(p.selector.secrets, r); {
	case found:
		return findings.Pending
	case unopened != nil:
		return p.leaveUnopened(index, unopened)
	}
	return findings.NotSelected
}

func (p *Picker) leaveUnopened(index int, cause error) findings.Fate {
	p.picked.Unjudged = append(p.picked.Unjudged, Unjudged{Index: index, Reason: findings.PackedUnopened, Cause: cause})
	return findings.Unjudged
}

// withOpenedValue returns the record itself, unless its value is compressed as a whole.
func withOpenedValue(r *host.Record) (*host.Record, error) {
	opened, err := packed.OpenWhole(r.Value)
	if err != nil {
		return nil, fmt.Errorf("the value %w", err)
	}
	if opened == nil {
		return r, nil
	}
	inside := *r
	inside.Value = opened.Content()
	return &inside, nil
}

// withOpenedParts returns the record as a plugin with paths gets it. What cannot be opened stays as it is.
func withOpenedParts(r *host.Record) *host.Record {
	key, _ := packed.OpenWhole(r.Key)
	value, _ := packed.OpenWhole(r.Value)
	if key == nil && value == nil {
		return r
	}
	inside := *r
	if key != nil {
		inside.Key = key.Content()
	}
	if value != nil {
		inside.Value = value.Content()
	}
	return &inside
}

// FailureReason returns the reason for an outcome whose action is [host.Failed].
func FailureReason(o *host.Outcome) findings.Reason {
	switch {
	case errors.Is(o.Cause, packed.ErrUnopened):
		return findings.PackedUnopened
	case errors.Is(o.Cause, packed.ErrNoFit):
		return findings.PackedNoFit
	}
	return findings.PluginFailed
}
