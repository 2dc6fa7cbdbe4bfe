// Package topics finds a stream's input topics, and names, checks and creates
// its outputs.
package topics

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/IBM/sarama"

	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/internal/kafka"
	"github.com/kmend/kmend/internal/topicname"
)

// CheckName reports a name that Kafka would refuse.
func CheckName(name string) error {
	if !topicname.Legal(name) {
		return fmt.Errorf("%.300q is no topic name: use at most 249 letters, digits, '.', '_' and '-'", name)
	}
	return nil
}

// Inputs selects topics, by Names or by Pattern.
type Inputs struct {
	Names   []string
	Pattern *regexp.Regexp
}

func (in Inputs) String() string {
	if in.Pattern != nil {
		return in.Pattern.String()
	}
	return strings.Join(in.Names, ",")
}

// Selects reports whether a topic of this name is an input, or would be once it exists.
func (in Inputs) Selects(topic string) bool {
	if in.Pattern != nil {
		return in.Pattern.MatchString(topic)
	}
	return slices.Contains(in.Names, topic)
}

// Layout maps topics to their numbers of partitions.
type Layout map[string]int

// Topics returns the names in order.
func (l Layout) Topics() []string { return slices.Sorted(maps.Keys(l)) }

// Partitions returns every partition in order.
func (l Layout) Partitions() []kafka.Partition {
	var all []kafka.Partition
	for _, topic := range l.Topics() {
		for id := range l[topic] {
			all = append(all, kafka.Partition{Topic: topic, ID: int32(id)})
		}
	}
	return all
}

// Find returns the inputs as they are now. A named topic that is not there, or
// a pattern that matches nothing, is an [explain.ErrUsage].
func (in Inputs) Find(ctx context.Context, c *kafka.Cluster) (layout Layout, err error) {
	err = c.Retry(ctx, "find the input topics", func() error {
		layout, err = in.find(ctx, c)
		return err
	})
	return layout, err
}

func (in Inputs) find(ctx context.Context, c *kafka.Cluster) (Layout, error) {
	m, err := c.Metadata(ctx, in.Names)
	if err != nil {
		return nil, err
	}
	layout := Layout{}
	for name, topic := range m.Topics {
		switch {
		case !in.Selects(name), in.Pattern != nil && topic.Internal, errors.Is(topic.Err, sarama.ErrUnknownTopicOrPartition):
		case topic.Err != nil:
			return nil, fmt.Errorf("input topic %s: %w", name, topic.Err)
		default:
			layout[name] = len(topic.Leaders)
		}
	}
	if in.Pattern != nil && len(layout) == 0 {
		return nil, explain.Usagef("no topic matches %s; the pattern must match a whole name", explain.Text(in.String()))
	}
	if len(layout) >= len(in.Names) {
		return layout, nil
	}
	if m, err = c.Metadata(ctx, nil); err != nil {
		return nil, err
	}
	known := slices.Collect(maps.Keys(m.Topics))
	var faults []string
	for _, name := range in.Names {
		if _, ok := layout[name]; ok {
			continue
		}
		if _, ok := m.Topics[name]; ok { // it has just been created
			return nil, sarama.ErrUnknownTopicOrPartition
		}
		faults = append(faults, fmt.Sprintf("there is no topic %q%s", name, explain.DidYouMean(name, known)))
	}
	return nil, explain.Usagef("%s", strings.Join(faults, "; "))
}
