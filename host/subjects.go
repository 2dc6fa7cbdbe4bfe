package host

import (
	"context"
	"fmt"

	"github.com/kmend/kmend/sdk"
	"github.com/kmend/kmend/sdk/payload"
)

type announcement struct {
	topic  string
	handle uint32
}

// Announce sees to the registry's subjects for a record that is about to be
// written to a topic. Kafka Connect's converters look a schema up under the
// subject of the topic that they read. With register it adds a missing schema,
// and otherwise warns once.
func (s *Schemas) Announce(ctx context.Context, r *Record, topic string, register bool) error {
	if !s.HasRegistry() {
		return nil
	}
	key, value, err := s.layouts(ctx, r)
	if err == nil {
		err = s.announce(ctx, &s.key, key, r.Key, topic, register)
	}
	if err == nil {
		err = s.announce(ctx, &s.value, value, r.Value, topic, register)
	}
	return err
}

func (s *Schemas) announce(ctx context.Context, side *side, l *layout, data []byte, topic string, register bool) error {
	if l == nil || l.definition == nil || side.client == nil || !side.ownSubjects {
		return nil
	}
	if _, done := s.subjects.Load(announcement{topic, l.handle}); done {
		return nil
	}
	// Without a converter, binary data may only look as if it had an id.
	probe := sdk.NewRecord(sdk.Origin{ValueSchema: l.schema})
	if probe.Value = sdk.Bytes(data); !side.declared() && payload.Value(probe).EditFields(payload.Fields{}, func(*payload.Field) error { return nil }) != nil {
		return nil
	}
	subject := topic + "-" + side.name
	d, err := side.client.Find(ctx, l.id) // ours may be a folder's, which lacks its references' subjects
	var has bool
	if err == nil && d != nil {
		has, err = side.client.Has(ctx, subject, d)
	}
	switch {
	case err != nil && !register && ctx.Err() == nil:
		s.log.Warn("cannot tell whether the output's subject has the schema", "subject", subject, "schema", l.id.String(), "error", err)
	case err != nil:
		return fmt.Errorf("cannot look into subject %s of %w", subject, err)
	case has:
	case !register || d == nil:
		s.log.Warn("the output's subject lacks the schema, so Kafka Connect's converter may fail there with error 40401 or 40403; "+
			"--register-schemas adds those that the registry has", "subject", subject, "schema", l.id.String())
	default:
		if err := side.client.Register(ctx, subject, d); err != nil {
			return fmt.Errorf("cannot register schema %v under subject %s in %w", l.id, subject, err)
		}
		s.log.Info("registered a schema", "subject", subject, "schema", l.id.String())
	}
	s.subjects.Store(announcement{topic, l.handle}, true)
	return nil
}
