package offline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/kmend/kmend/host"
	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/host/locate"
	"github.com/kmend/kmend/sdk"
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

// ConditionResult says how a [Condition] fared, whatever the others did.
type ConditionResult struct {
	Path string `json:"path"`
	// Listed counts the distinct values, and NeverSeen those that no visited record had there.
	Listed    int `json:"values_listed"`
	NeverSeen int `json:"values_never_seen"`
}

// condition is safe for concurrent use.
type condition struct {
	path   string
	listed int
	// byText and byNumber lead to indexes of seen.
	byText   map[string]int
	byNumber map[string][]int
	// byLikeness has the values that differ from their likeness.
	byLikeness map[string]int
	// resembled marks the values that a record had in another spelling.
	seen, resembled []atomic.Bool
	met             atomic.Bool // some record had a value at the path
}

// newConditions joins those with one path.
func newConditions(given []Condition) (all []*condition, err error) {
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
			i, all = len(all), append(all, &condition{path: string(path), byText: map[string]int{}, byNumber: map[string][]int{}, byLikeness: map[string]int{}})
		}
		for _, value := range g.Values {
			all[i].add(value)
		}
	}
	for _, c := range all {
		c.seen, c.resembled = make([]atomic.Bool, c.listed), make([]atomic.Bool, c.listed)
	}
	return all, nil
}

// add takes values that share a reading for one.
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
		if number, ok := canonical(text); ok {
			c.byNumber[number] = append(c.byNumber[number], index)
		}
		if like := likeness(text); like != text {
			c.byLikeness[like] = index
		}
	}
}

var decimal = regexp.MustCompile(`^([+-]?)(\d*)\.?(\d*)(?:[eE]([+-]?\d{1,9}))?$`)

// canonical spells equal numbers alike, without rounding.
func canonical(text string) (string, bool) {
	sign, digits, exponent := "", text, 0
	if !isDigits(text) {
		m := decimal.FindStringSubmatch(text)
		if m == nil {
			return "", false
		}
		exponent, _ = strconv.Atoi(m[4]) // 0 if there is none
		sign, digits, exponent = strings.Trim(m[1], "+"), m[2]+m[3], exponent-len(m[3])
	}
	significant := strings.TrimRight(digits, "0")
	if significant == "" {
		return "0", digits != ""
	}
	return sign + strings.TrimLeft(significant, "0") + "e" + strconv.Itoa(exponent+len(digits)-len(significant)), true
}

// matches notes each listed value that the field has.
func (c *condition) matches(f *payload.Field) bool {
	text, number, ok := f.Text()
	if !ok {
		return false
	}
	if raise(&c.met); !number {
		if index, listed := c.byText[text]; listed {
			raise(&c.seen[index])
			return true
		}
		return c.matchesLoosely(text)
	}
	value, _ := canonical(text)
	indexes := c.byNumber[value]
	for _, index := range indexes {
		raise(&c.seen[index])
	}
	if index, like := c.byLikeness[text]; like && len(indexes) == 0 {
		raise(&c.resembled[index])
	}
	return len(indexes) > 0
}

func raise(b *atomic.Bool) {
	if !b.Load() { // a store would have the workers contend for every record
		b.Store(true)
	}
}

var (
	uuid          = regexp.MustCompile(`^[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}$`)
	groupedDigits = regexp.MustCompile(`^\d{1,3}([,.' ]\d{3})+$`)
)

// likeness undoes what spreadsheets and databases do to a listed value.
func likeness(text string) string {
	if !isDigits(text) && groupedDigits.MatchString(text) {
		return strings.Map(func(r rune) rune {
			if r < '0' {
				return -1
			}
			return r
		}, text)
	}
	return strings.ToLower(text)
}

func isDigits(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r < '0' || r > '9' })
}

// matchesLoosely is for a text that is not listed. Only of a UUID is it certain that
// another spelling means the same; any other is noted, and selects nothing.
func (c *condition) matchesLoosely(text string) bool {
	lower := strings.ToLower(text)
	index, like := c.byLikeness[lower]
	if !like && lower != text {
		index, like = c.byText[lower]
	}
	switch {
	case like && uuid.MatchString(text):
		raise(&c.seen[index])
		return true
	case like:
		raise(&c.resembled[index])
	case len(c.byNumber) > 0 && isDigits(text): // leading zeros may be lost
		value, _ := canonical(text)
		for _, index := range c.byNumber[value] {
			raise(&c.resembled[index])
		}
	}
	return false
}

// onlyResembled counts the values that records had in other spellings alone, and numbers the first from 1.
func (c *condition) onlyResembled() (count, first int) {
	for i := range c.seen {
		if c.resembled[i].Load() && !c.seen[i].Load() {
			count, first = count+1, cmp.Or(first, i+1)
		}
	}
	return count, first
}

func (c *condition) result() ConditionResult {
	r := ConditionResult{Path: c.path, Listed: len(c.seen)}
	for i := range c.seen {
		if !c.seen[i].Load() {
			r.NeverSeen++
		}
	}
	return r
}

// decoder applies conditions for one worker.
type decoder struct {
	fields []payload.Fields
	places []locate.Place // those that matched in the last record
}

// unreadableError is a value that the conditions cannot be applied to.
type unreadableError struct{ error }

// wants returns an [unreadableError] for one record's fault. Any other ends the run.
func (d *decoder) wants(ctx context.Context, r *run, record *host.Record, withPlaces bool) (bool, error) {
	conditions := r.selector.where
	if len(conditions) == 0 || record.Value == nil {
		return len(conditions) == 0, nil
	}
	for _, c := range conditions[len(d.fields):] {
		var fields payload.Fields
		_ = fields.UnmarshalText([]byte(c.path)) // it has been parsed once
		d.fields = append(d.fields, fields)
	}
	origin, err := r.schemas.Origin(ctx, record)
	if err != nil {
		return false, err
	}
	decoded, all := sdk.NewRecord(origin), true
	decoded.Value, d.places = sdk.Bytes(record.Value), nil
	for i, c := range conditions {
		var found bool
		if err := payload.Value(decoded).EditFields(d.fields[i], func(f *payload.Field) error {
			if c.matches(f) {
				// The user's path, as the field's own may be made of data.
				if !found && withPlaces {
					d.places = append(d.places, locate.Place{Part: "value", Path: c.path})
				}
				found = true
			}
			return nil
		}); err != nil {
			return false, unreadableError{err}
		}
		all = all && found
	}
	return all, nil
}

func isUnreadable(err error) bool { return errors.As(err, new(unreadableError)) }

// reportConditions ends a walk. A path that led to no value at all is likelier misspelt than clean.
func (r *run) reportConditions() {
	var results []ConditionResult
	var read int64
	for _, c := range r.selector.where {
		results = append(results, c.result())
	}
	r.report.locked(func(s *Summary) { s.Where, read = results, s.Visited-s.Resumed })
	for _, c := range r.selector.where {
		if read > 0 && !c.met.Load() {
			r.report.problem(Problem{Reason: ReasonUnknownPath, File: r.dirs[0].Path, Message: fmt.Sprintf(
				"no visited record has a string, number or boolean at %q; check the path against kmend dump, and write list.* for a list's elements", c.path)})
		}
		if count, first := c.onlyResembled(); count > 0 {
			r.report.problem(Problem{Reason: ReasonOtherSpelling, File: r.dirs[0].Path, Message: fmt.Sprintf(
				"records have %d of the values for %q only with other letter case, leading zeros or separators, and were not selected; the first is value number %d. "+
					"Spell them as kmend dump does or, if those are other ids, take them off the list", count, c.path, first)})
		}
	}
}
