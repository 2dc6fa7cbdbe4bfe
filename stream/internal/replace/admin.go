package replace

// The questions and changes that a run puts to the cluster. Each waits out outages.

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/IBM/sarama"

	"github.com/kmend/kmend/internal/kafka"
)

// creationShows is how long a topic that exists may be unknown to every broker.
const creationShows = 30 * time.Second

func (r *run) placement(ctx context.Context, topic string) (p kafka.Placement, err error) {
	return r.awaitPlacement(ctx, topic, func(kafka.Placement) bool { return true })
}

func (r *run) awaitPlacement(ctx context.Context, topic string, ready func(kafka.Placement) bool) (p kafka.Placement, err error) {
	err = r.cluster.Retry(ctx, "find topic "+topic, func() error {
		if p, err = r.raw.Placement(ctx, topic); err == nil && !ready(p) {
			return kafka.ErrLagging
		}
		return err
	})
	return p, err
}

// pin makes every later read of the topic fail unless it has this id.
func (r *run) pin(ctx context.Context, topic, id string) error {
	r.cluster.ForgetTopic(topic)
	var found kafka.Topic
	if err := r.cluster.Retry(ctx, "find topic "+topic, func() error {
		m, err := r.cluster.Metadata(ctx, []string{topic})
		if found = m.Topics[topic]; err != nil || errors.Is(found.Err, kafka.ErrUnknownTopic) {
			return err
		}
		return found.Err
	}); err != nil {
		return err
	}
	if found.ID.String() != id {
		return fmt.Errorf("somebody else has deleted topic %s", topic)
	}
	return nil
}

func (r *run) settingsOf(ctx context.Context, topic string) (s kafka.Settings, err error) {
	began := time.Now()
	err = r.cluster.Retry(ctx, "read the settings of topic "+topic, func() error {
		switch s, err = r.raw.TopicSettings(ctx, topic); {
		case errors.Is(err, kafka.ErrUnknownTopic) && time.Since(began) > r.cluster.GoneAfter:
			return fmt.Errorf("somebody else has deleted topic %s", topic)
		case errors.Is(err, kafka.ErrLagging) && time.Since(began) > creationShows:
			return fmt.Errorf("the brokers keep showing different settings for topic %s; compare them on each broker, and set those that differ", topic)
		}
		return err
	})
	return s, err
}

// offsets returns an edge of each of a topic's n partitions.
func (r *run) offsets(ctx context.Context, topic string, n int, edge kafka.Edge) ([]int64, error) {
	found, err := r.cluster.ListOffsets(ctx, partitionsOf(topic, n), edge)
	offsets := make([]int64, n)
	for p, offset := range found {
		offsets[p.ID] = offset
	}
	return offsets, err
}

// guarded makes sure before each attempt at a change that no other run has taken over.
func (r *run) guarded(ctx context.Context, doing string, attempt func() error) error {
	return r.cluster.Retry(ctx, doing, func() error {
		if err := r.save(ctx); err != nil {
			return err
		}
		return attempt()
	})
}

// tryCreation leaves the choice of brokers to a cluster that does not take ours.
func (r *run) tryCreation(ctx context.Context, t kafka.NewTopic, validateOnly bool) (placed bool, err error) {
	err = r.raw.CreateTopic(ctx, t, validateOnly)
	if t.Placed && kafka.IsAny(err, sarama.ErrInvalidReplicaAssignment, sarama.ErrPolicyViolation, sarama.ErrInvalidRequest) {
		t.Placed = false
		err = r.raw.CreateTopic(ctx, t, validateOnly)
	}
	return t.Placed, err
}

// createWorking creates the copy or the new topic. It returns the topic of that name, which another may have created first.
func (r *run) createWorking(ctx context.Context, topic string) (kafka.Placement, error) {
	if err := r.guarded(ctx, "create topic "+topic, func() error {
		_, err := r.tryCreation(ctx, kafka.NewTopic{Name: topic, Replicas: r.state.Replicas, Placed: true, Settings: r.state.Working}, false)
		return err
	}); err != nil && !errors.Is(err, sarama.ErrTopicAlreadyExists) {
		return kafka.Placement{}, fmt.Errorf("cannot create topic %s: %w", topic, err)
	}
	return r.awaitCreation(ctx, topic)
}

func (r *run) awaitCreation(ctx context.Context, topic string) (kafka.Placement, error) {
	began := time.Now()
	p, err := r.awaitPlacement(ctx, topic, func(p kafka.Placement) bool { return p.Exists || time.Since(began) > creationShows })
	if err == nil && !p.Exists {
		err = fmt.Errorf("topic %s was created, and the brokers do not show it", topic)
	}
	return p, err
}

// remove deletes the topic with this id, if there is one, and waits until no broker shows it.
func (r *run) remove(ctx context.Context, topic, id string) error {
	if err := r.cluster.Retry(ctx, "delete topic "+topic, func() error { return r.tryDeletion(ctx, id) }); err != nil {
		return fmt.Errorf("cannot delete topic %s: %w", topic, kafka.Needs(err, "Delete", topic))
	}
	return r.awaitDeletion(ctx, topic, id)
}

func (r *run) tryDeletion(ctx context.Context, id string) error {
	raw, err := base64.RawURLEncoding.DecodeString(id)
	if err != nil || len(raw) != len(kafka.TopicID{}) {
		return errors.New("the state has a malformed topic id")
	}
	return r.raw.DeleteTopic(ctx, kafka.TopicID(raw))
}

func (r *run) awaitDeletion(ctx context.Context, topic, id string) error {
	_, err := r.awaitPlacement(ctx, topic, func(p kafka.Placement) bool { return p.ID.String() != id })
	return err
}

// setSettings gives the named settings the values in want, removes those that it lacks, and waits for every broker to show that.
func (r *run) setSettings(ctx context.Context, topic string, names []string, want map[string]string) error {
	return r.settle(ctx, topic, names, want, func(changes kafka.SettingChanges) error {
		return r.guarded(ctx, "change the settings of topic "+topic, func() error {
			if topic == r.Topic {
				r.unconfirmed = changes
			}
			return r.raw.ChangeSettings(ctx, topic, changes, false)
		})
	})
}

// settle calls change even if nothing seems to differ, since the brokers may not yet show the last change of a run that was killed.
func (r *run) settle(ctx context.Context, topic string, names []string, want map[string]string, change func(kafka.SettingChanges) error) error {
	if len(names) == 0 {
		return nil
	}
	if err := change(changesTo(names, want)); err != nil {
		return fmt.Errorf("cannot change the settings of topic %s: %w", topic, err)
	}
	began := time.Now()
	return r.cluster.Retry(ctx, "see the new settings of topic "+topic, func() error {
		now, err := r.settingsOf(ctx, topic)
		switch {
		case err != nil || agree(names, now.Own, want):
			return err
		case time.Since(began) > creationShows:
			return fmt.Errorf("the brokers do not show the settings that kmend has given topic %s; something else may be managing them", topic)
		}
		return kafka.ErrLagging
	})
}

func changesTo(names []string, want map[string]string) kafka.SettingChanges {
	changes := kafka.SettingChanges{}
	for _, name := range names {
		changes[name] = nil
		if value, ok := want[name]; ok {
			changes[name] = &value
		}
	}
	return changes
}

func agree(names []string, a, b map[string]string) bool {
	return !slices.ContainsFunc(names, func(name string) bool {
		inA, hasA := a[name]
		inB, hasB := b[name]
		return inA != inB || hasA != hasB
	})
}

func namesOf[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }
