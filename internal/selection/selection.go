// Package selection says which of some records are meant, and which cannot be
// judged. It knows no file and no broker.
package selection

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"sync/atomic"
	"time"

	"github.com/kmend/kmend/host"
	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/internal/batch"
	"github.com/kmend/kmend/internal/erasure"
	"github.com/kmend/kmend/sdk/match"
)

// Spec is a selection as the user gave it. All its conditions must hold.
type Spec struct {
	// A topic is selected if it is in Topics or TopicRegex matches its whole
	// name; with neither, every topic is.
	Topics     []string
	TopicRegex string
	Partitions []int32
	// The bounds are inclusive; nil is none.
	OffsetMin, OffsetMax *int64
	// Since and Until are inclusive: a time in RFC 3339, a whole UTC day such as
	// 2026-03-01, or a duration ago such as 36h or 7d.
	Since, Until string
	// Keys selects the records that have exactly one of them as their key.
	Keys []string
	// A record is selected if its key, value or a header holds any of the Secrets,
	// in any encoded form, or matches any of the Regexes.
	Secrets, Regexes []string
	// Detect names built-in rules, or groups of them, that select as Secrets do.
	Detect []string
	// MaskGroup names the only part of a regex's match that counts as secret.
	MaskGroup string
	// Fields limits a search, and its masks, to these paths of the value. SkipFields
	// leaves those out. Each item is a comma list of paths.
	Fields, SkipFields []string
	// secretFileStarts has the index in Secrets of the first line of each file.
	secretFileStarts []int
	// emptyRows says, for each table that has such rows, how many of them have no item.
	emptyRows []string
	// Where passes over Kafka's own topics, unless Topics names them. Conditions
	// with one path count as one.
	Where []Condition
	// IDs passes over Kafka's own topics as Where does.
	IDs IDs
	// MissingOK accepts topics and partitions that the source does not have.
	MissingOK bool
	// AbsentOK are paths, of Where or of plugins, that records may lack.
	AbsentOK []string
	// Exact says that a listed value in another spelling is another value, and no problem.
	Exact bool
}

// Selector is a checked [Spec]. It remembers which listed values records had, so
// it serves one run. It is safe for concurrent use.
type Selector struct {
	spec       Spec
	topicRegex *regexp.Regexp // nil without one
	// The bounds are inclusive. Times are in milliseconds.
	minOffset, maxOffset int64
	since, until         int64
	// Each of these is nil unless the spec asks for it.
	keys       *valueList
	secrets    *match.Matcher
	conditions []*condition
	ids        *erasure.Search
	idPaths    []*pathList
	rules      []string // sorted
	narrowing  narrowing
	// pastedRegexes are those of the spec that can be read in a second way.
	pastedRegexes []*pastedRegex
	// schemaMissed says that rules met a value with the id of a schema that is not at hand.
	schemaMissed atomic.Bool
	// schemas are those of the run's pickers.
	schemas atomic.Pointer[host.Schemas]

	pluginPaths  []*pathList
	spareParsing bool
	absentOK     []string // single paths, each spelled in one way

	valuesRead atomic.Int64

	// topicLists are those of the chain, and knownTopics is nil until the source has been listed.
	topicLists  []host.TopicList
	hasOneStep  bool
	knownTopics atomic.Pointer[knownTopics]
}

// New checks a spec. Times such as 7d count back from now. The error matches [explain.ErrUsage].
func New(spec Spec, now time.Time) (*Selector, error) {
	s := &Selector{spec: spec}
	var err error
	if s.minOffset, s.maxOffset, err = offsetBounds(spec); err != nil {
		return nil, err
	}
	if slices.ContainsFunc(spec.Partitions, func(p int32) bool { return p < 0 }) {
		return nil, explain.Usagef("--partition cannot be negative; leave it out for all partitions")
	}
	if s.topicRegex, err = compileTopicRegex(spec.TopicRegex); err != nil {
		return nil, err
	}
	if s.since, s.until, err = timeBounds(spec, now); err != nil {
		return nil, err
	}
	if s.conditions, err = newConditions(spec.Where); err != nil {
		return nil, err
	}
	if s.rules, err = match.ExpandRules(spec.Detect); err != nil {
		return nil, explain.Usagef("--detect: %w", err)
	}
	if s.secrets, err = compileSecrets(spec); err != nil {
		return nil, err
	}
	s.pastedRegexes = pastedRegexesOf(spec)
	if s.ids, err = newIDSearch(spec); err != nil {
		return nil, err
	}
	s.idPaths = newIDPaths(s.ids)
	switch {
	case s.secrets != nil:
		if s.narrowing, err = newNarrowing(spec); err != nil {
			return nil, err
		}
	case s.ids == nil && len(spec.Fields)+len(spec.SkipFields) > 0:
		return nil, explain.Usagef("--fields and --skip-fields narrow a search; add --detect, --secret-file, --regex or --id-file. A plugin takes its paths from --set")
	}
	if len(spec.Keys) > 0 {
		s.keys = newValueList(keyReadings(spec.Keys))
	}
	for _, text := range spec.AbsentOK {
		paths, err := normalPath("--absent-ok", text)
		if err != nil {
			return nil, err
		}
		s.absentOK = append(s.absentOK, parseFields(paths).Paths()...)
	}
	return s, nil
}

func offsetBounds(spec Spec) (first, last int64, err error) {
	last = math.MaxInt64
	if spec.OffsetMin != nil {
		first = *spec.OffsetMin
	}
	if spec.OffsetMax != nil {
		last = *spec.OffsetMax
	}
	switch {
	case first < 0 || last < 0:
		return 0, 0, explain.Usagef("--offset-min and --offset-max cannot be negative; leave one out for no bound")
	case first > last:
		return 0, 0, explain.Usagef("--offset-min %d is above --offset-max %d", first, last)
	}
	return first, last, nil
}

// Spec returns what the selector was made from.
func (s *Selector) Spec() Spec { return s.spec }

// Offsets returns the first and last offset that may be selected.
func (s *Selector) Offsets() (first, last int64) { return s.minOffset, s.maxOffset }

// Times returns the first and last timestamp that may be selected.
func (s *Selector) Times() (first, last int64) { return s.since, s.until }

// Secrets returns the matcher of the secrets, regexes and rules, or nil if there are none.
func (s *Selector) Secrets() *match.Matcher { return s.secrets }

// ByTime reports whether there is a bound on timestamps.
func (s *Selector) ByTime() bool { return s.spec.Since != "" || s.spec.Until != "" }

// ByContent reports whether a condition looks at what records hold.
func (s *Selector) ByContent() bool {
	return s.keys != nil || s.secrets != nil || s.conditions != nil || s.ids != nil
}

// Everything reports whether the user gave no condition at all.
func (s *Selector) Everything() bool {
	byPlace := len(s.spec.Topics) > 0 || s.topicRegex != nil || len(s.spec.Partitions) > 0 || s.spec.OffsetMin != nil || s.spec.OffsetMax != nil
	return !byPlace && !s.ByTime() && !s.ByContent()
}

// Overlaps reports whether any offset from first to last may be selected.
func (s *Selector) Overlaps(first, last int64) bool {
	return first <= s.maxOffset && last >= s.minOffset
}

// WantsBatch rules out the batches that need not be decompressed. A header has
// only the latest timestamp of its records, so it shows that a batch is too new
// only if the broker gave all records that one.
func (s *Selector) WantsBatch(h batch.Header) bool {
	timed := h.MaxTimestamp >= 0
	tooOld := timed && h.MaxTimestamp < s.since
	tooNew := timed && h.AppendTime && h.MaxTimestamp > s.until
	return !h.Control && !tooOld && !tooNew && s.Overlaps(h.FirstOffset, h.LastOffset)
}

// Identity is equal for selections that differ only in order. It holds the
// secrets. Progress files store a hash of it, so its text must never change.
func (s *Selector) Identity() string {
	return fmt.Sprintf("%q %q %d %d %d %q %q %s", Distinct(s.spec.Topics), s.spec.TopicRegex, Distinct(s.spec.Partitions),
		s.minOffset, s.maxOffset, s.spec.Since, s.spec.Until, s.ContentIdentity()) + s.idIdentity(true)
}

// ContentIdentity is the part of [Selector.Identity] that says what records hold.
// Receipts store a hash of it.
func (s *Selector) ContentIdentity() string {
	return fmt.Sprintf("%q %q %q %q", Distinct(s.spec.Keys), Distinct(s.spec.Secrets), Distinct(s.spec.Regexes), s.conditionTexts()) + s.idIdentity(false) + s.searchIdentity()
}

// WorkIdentity is [Selector.ContentIdentity] with the key that pseudonyms are made by.
func (s *Selector) WorkIdentity() string { return s.ContentIdentity() + s.idIdentity(true) }

// searchIdentity is empty without rules, a group and fields, as the identities had no such part at first.
func (s *Selector) searchIdentity() string {
	if s.rules == nil && s.spec.MaskGroup == "" && !s.narrowing.any() {
		return ""
	}
	return fmt.Sprintf(" search %q %q %q %q", s.rules, s.spec.MaskGroup, s.narrowing.fields, s.narrowing.skip)
}

func (s *Selector) conditionTexts() []string {
	var where []string
	for _, c := range s.conditions {
		where = append(where, fmt.Sprintf("%q %q", c.path, slices.Sorted(maps.Keys(c.values.byText))))
	}
	return Distinct(where)
}

// IdentityWithoutSecrets is like [Selector.Identity], but has only the number of the
// secrets and regexes. A stream's offsets store a hash of it, so its text must never change.
func (s *Selector) IdentityWithoutSecrets() string {
	return fmt.Sprintf("%q %q %d %d %d %q %q %q %d %d %q", Distinct(s.spec.Topics), s.spec.TopicRegex, Distinct(s.spec.Partitions),
		s.minOffset, s.maxOffset, s.spec.Since, s.spec.Until,
		Distinct(s.spec.Keys), len(Distinct(s.spec.Secrets)), len(Distinct(s.spec.Regexes)), s.conditionTexts()) + s.idIdentity(true) + s.searchIdentity()
}

// Distinct returns the items in order, each once.
func Distinct[T cmp.Ordered](items []T) []T {
	return slices.Compact(slices.Sorted(slices.Values(items)))
}
