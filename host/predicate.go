package host

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/kmend/kmend/host/explain"
)

// predicate is one of Kafka Connect's. The host evaluates it, so that records
// that a step does not want never cross to its plugin.
type predicate struct {
	class, argument string
	pattern         *regexp.Regexp
}

// predicateSettings gives each predicate's one setting.
var predicateSettings = map[string]string{"TopicNameMatches": "pattern", "HasHeaderKey": "name", "RecordIsTombstone": ""}

// configuredPredicates returns them by alias in lower case; one with a problem is nil.
func configuredPredicates(c Config) (map[string]*predicate, error) {
	sections, err := c.sections("predicates")
	problems := []error{err}
	predicates := map[string]*predicate{}
	for _, s := range sections {
		predicates[strings.ToLower(s.alias)], err = newPredicate(s)
		problems = append(problems, err)
	}
	return predicates, errors.Join(problems...)
}

func newPredicate(s section) (*predicate, error) {
	class, err := pickClass(s.class, slices.Sorted(maps.Keys(predicateSettings)))
	if err != nil {
		return nil, explain.Usagef("%stype: %w", s.prefix, err)
	}
	p, key := &predicate{class: class}, predicateSettings[class]
	p.argument, _ = take(s.settings, key)
	if others := slices.Sorted(maps.Keys(s.settings)); len(others) > 0 {
		return nil, explain.Usagef("%s: %s has no setting %q%s", strings.TrimSuffix(s.prefix, "."), class, others[0], explain.DidYouMean(others[0], []string{key}))
	}
	if key != "" && p.argument == "" {
		return nil, explain.Usagef("%s%s is required", s.prefix, key)
	}
	if class == "TopicNameMatches" {
		// Checked alone first: a stray parenthesis could pair up with the anchoring ones.
		if _, err = regexp.Compile(p.argument); err == nil {
			p.pattern, err = regexp.Compile(`^(?:` + p.argument + `)$`)
		}
		if err != nil {
			return nil, explain.Usagef("%spattern: %s; Java's lookaround and backreferences are not supported", s.prefix, explain.Text(err.Error()))
		}
	}
	return p, nil
}

// condition decides which records a step sees. The zero value admits all.
type condition struct {
	*predicate
	negate bool
}

// conditionOf takes the keys "predicate" and "negate" out of a step's settings.
func conditionOf(s section, predicates map[string]*predicate) (condition, error) {
	alias, _ := take(s.settings, "predicate")
	negate, hasNegate := take(s.settings, "negate")
	p, defined := predicates[strings.ToLower(alias)]
	switch {
	case alias == "" && hasNegate:
		return condition{}, explain.Usagef("%snegate is set without %[1]spredicate; set both or neither", s.prefix)
	case alias != "" && !defined:
		return condition{}, explain.Usagef("%spredicate is %q, which predicates does not define%s",
			s.prefix, alias, explain.DidYouMean(alias, slices.Collect(maps.Keys(predicates))))
	case !hasNegate:
		return condition{predicate: p}, nil
	}
	negated, err := parseBool(s.prefix+"negate", negate)
	return condition{p, negated}, err
}

// topicVerdict spares a pattern from running for each record of one topic.
type topicVerdict struct {
	topic          string
	known, matches bool
}

func (c condition) admits(r *Record, last *topicVerdict) bool {
	var holds bool
	switch {
	case c.predicate == nil:
		return true
	case c.pattern != nil:
		if !last.known || last.topic != r.Topic {
			*last = topicVerdict{r.Topic, true, c.pattern.MatchString(r.Topic)}
		}
		holds = last.matches
	case c.class == "HasHeaderKey":
		holds = slices.ContainsFunc(r.Headers, func(h Header) bool { return string(h.Name) == c.argument })
	default:
		holds = r.Value == nil
	}
	return holds != c.negate
}

func (c condition) String() string {
	if c.predicate == nil {
		return "always"
	}
	return fmt.Sprintf("%s(%q)=%t", c.class, c.argument, !c.negate)
}
