package main

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/kmend/kmend/sdk"
)

var topicName = regexp.MustCompile(`^[A-Za-z0-9._-]+$`)

// checkTopics refuses a name that no topic can have, which would clean nothing.
func checkTopics(topics []string) error {
	for _, topic := range topics {
		if topic != "*" && !topicName.MatchString(topic) {
			return fmt.Errorf("topic %q is no topic's name; list names with commas and without quotes, "+
				"and for a pattern use a TopicNameMatches predicate", topic)
		}
	}
	return nil
}

var separators = strings.NewReplacer(".", "", "_", "", "-", "")

// selects reports whether a topic is to be cleaned. It warns once of a topic that
// the setting misses only by letter case or punctuation.
func (p *stripNull) selects(ctx context.Context, topic string) bool {
	if len(p.Topics) == 0 || slices.Contains(p.Topics, topic) || slices.Contains(p.Topics, "*") {
		return true
	}
	if p.passed[topic] {
		return false
	}
	if p.passed == nil {
		p.passed = map[string]bool{}
	}
	p.passed[topic] = true
	for _, listed := range p.Topics {
		if strings.EqualFold(separators.Replace(listed), separators.Replace(topic)) {
			sdk.Logger(ctx).Warn("this topic is not cleaned, since the topic setting spells it differently", "topic", topic, "setting", listed)
		}
	}
	return false
}
