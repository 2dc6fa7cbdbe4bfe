package offline

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/offline/internal/logdir"
)

// selector is a checked [Selection].
type selector struct {
	Selection
	regex    *regexp.Regexp
	min, max int64
	filter
	// metadata says whether the metadata log counts as a topic.
	metadata bool
}

func newSelector(s Selection) (*selector, error) {
	sel := &selector{Selection: s, max: math.MaxInt64}
	if s.OffsetMin != nil {
		sel.min = *s.OffsetMin
	}
	if s.OffsetMax != nil {
		sel.max = *s.OffsetMax
	}
	switch {
	case sel.min < 0 || sel.max < 0:
		return nil, explain.Usagef("--offset-min and --offset-max cannot be negative; leave one out for no bound")
	case sel.min > sel.max:
		return nil, explain.Usagef("--offset-min %d is above --offset-max %d", sel.min, sel.max)
	case slices.ContainsFunc(s.Partitions, func(p int32) bool { return p < 0 }):
		return nil, explain.Usagef("--partition cannot be negative; leave it out for all partitions")
	}
	if s.TopicRegex != "" {
		// Alone first, so that a stray bracket cannot escape the anchors.
		_, err := regexp.Compile(s.TopicRegex)
		if err == nil {
			sel.regex, err = regexp.Compile(`^(?:` + s.TopicRegex + `)$`)
		}
		if err != nil {
			return nil, explain.Usagef("--topic-regex: %s", explain.Text(err.Error()))
		}
	}
	var err error
	sel.filter, err = newFilter(s, time.Now())
	sel.metadata = sel.secrets != nil || sel.named(logdir.MetadataTopic)
	return sel, err
}

// everything reports whether the user gave no condition at all.
func (s *selector) everything() bool {
	return len(s.Topics) == 0 && s.regex == nil && len(s.Partitions) == 0 && s.OffsetMin == nil && s.OffsetMax == nil &&
		!s.timed && !s.byContent()
}

// scope is equal for selections that differ only in order. It holds the secrets.
func (s *selector) scope() string {
	return fmt.Sprintf("%q %q %d %d %d %q %q %s", set(s.Topics), s.TopicRegex, set(s.Partitions), s.min, s.max, s.Since, s.Until, s.content())
}

// content is the part of the scope that says what records hold.
func (s *selector) content() string {
	var where []string
	for _, c := range s.where {
		where = append(where, fmt.Sprintf("%q %q", c.path, slices.Sorted(maps.Keys(c.byText))))
	}
	return fmt.Sprintf("%q %q %q %q", set(s.Keys), set(s.Secrets), set(s.Regexes), set(where))
}

func set[T cmp.Ordered](items []T) []T { return slices.Compact(slices.Sorted(slices.Values(items))) }

func (s *selector) overlaps(first, last int64) bool { return first <= s.max && last >= s.min }

func (s *selector) named(topic string) bool { return slices.Contains(s.Topics, topic) }

func (s *selector) wantsTopic(topic string) bool {
	if s.where != nil && logdir.Internal(topic) { // their records have no fields
		return s.named(topic)
	}
	if s.regex != nil && s.regex.MatchString(topic) {
		return true
	}
	return s.named(topic) || s.regex == nil && len(s.Topics) == 0
}

// choose returns the selected partitions, or names all that the selection asks
// for and the dirs lack.
func (s *selector) choose(all []logdir.Partition) ([]logdir.Partition, error) {
	var chosen []logdir.Partition
	topics, numbers := map[string]bool{}, map[int32]bool{}
	regexMatched := false
	for _, p := range all {
		if p.Cut && !s.named(p.Topic) {
			if i := slices.IndexFunc(s.Topics, func(t string) bool { return strings.HasPrefix(t, p.Topic) }); i >= 0 {
				p.Topic = s.Topics[i]
			}
		}
		if p.Topic == logdir.MetadataTopic && !s.metadata {
			continue
		}
		topics[p.Topic] = true
		if !s.wantsTopic(p.Topic) {
			continue
		}
		numbers[p.Number] = true
		regexMatched = regexMatched || s.regex != nil && s.regex.MatchString(p.Topic)
		if len(s.Partitions) == 0 || slices.Contains(s.Partitions, p.Number) {
			chosen = append(chosen, p)
		}
	}
	var missing []string
	for _, topic := range s.Topics {
		if !topics[topic] {
			missing = append(missing, fmt.Sprintf("topic %q%s", topic, explain.DidYouMean(topic, slices.Collect(maps.Keys(topics)))))
		}
	}
	if s.regex != nil && !regexMatched {
		missing = append(missing, fmt.Sprintf("topic whose whole name matches %q%s", s.TopicRegex,
			explain.DidYouMean(s.TopicRegex, slices.Collect(maps.Keys(topics)))))
	}
	for _, number := range s.Partitions {
		if !numbers[number] && (len(numbers) > 0 || len(missing) == 0) {
			missing = append(missing, fmt.Sprintf("partition %d of the selected topics (they have %s)", number, listNumbers(numbers)))
		}
	}
	if len(missing) > 0 {
		return chosen, fmt.Errorf("%w %s", errMissing, strings.Join(missing, ", and no "))
	}
	return chosen, nil
}

var errMissing = errors.New("these log dirs have no")

func listNumbers(present map[int32]bool) string {
	const shown = 12
	numbers := slices.Sorted(maps.Keys(present))
	if len(numbers) == 0 {
		return "none"
	}
	text := strings.ReplaceAll(strings.Trim(fmt.Sprint(numbers[:min(len(numbers), shown)]), "[]"), " ", ", ")
	if len(numbers) > shown {
		text += fmt.Sprintf(" and %d more", len(numbers)-shown)
	}
	return text
}
