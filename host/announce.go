package host

// Giving an output's subject the schemas that its records already have.

import (
	"cmp"
	"context"
	"fmt"

	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/host/internal/registry"
	"github.com/kmend/kmend/internal/packed"
)

type announcement struct {
	side, from, to string
	handle         uint32
}

// Announce sees to the registry's subjects for a record that is about to be
// written to a topic. Kafka Connect's converters look a schema up under the
// subject of the topic that they read. With register it adds a missing schema,
// and otherwise warns once. The record's own topic must be the one that it was read from.
func (s *Schemas) Announce(ctx context.Context, r *Record, topic string, register bool) error {
	if !s.HasRegistry() {
		return nil
	}
	for part := range firstHeaderPart {
		side, data := s.side(part), *partOf(r, part)
		// Only Confluent's converters look into the subject, so elsewhere there is nothing to warn of.
		if side.client == nil || !register && !side.client.Knows(registry.Confluent) {
			continue
		}
		l, err := s.storedLayout(ctx, side, r, data)
		if err == nil {
			err = s.announce(ctx, side, l, data, r.Topic, topic, register)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *Schemas) announce(ctx context.Context, side *side, l *layout, data []byte, from, to string, register bool) error {
	if l == nil || l.id == nil || side.strategy == recordNameStrategy || !side.client.Knows(l.id.Kind) {
		return nil
	}
	announced := announcement{side: side.name, from: from, to: to, handle: l.handle}
	if _, done := s.subjects.Load(announced); done {
		return nil
	}
	// Without a converter, binary data may only look as if it had an id.
	if !side.declared() && !l.schema.Encrypted && !fits(l.schema, packed.InflateGlue(data)) {
		return nil
	}
	name := cmp.Or(l.message, recordName(l.schema))
	subject, err := side.subjectFor(to, name)
	if err != nil {
		if register {
			return explain.Usagef("--register-schemas: kmend cannot tell the output's subjects under the strategy %q of %s.converter; "+
				"register the schemas yourself, and leave out the flag", side.strategy, side.name)
		}
		s.log.Warn("cannot tell whether the output's subject has the schema", "strategy", side.strategy, "schema", l.id.String())
		s.subjects.Store(announced, true)
		return nil
	}
	shown := s.shownSubject(side, subject, from, to, name, false)
	d, err := side.client.Find(ctx, *l.id, side.subject(from)) // ours may be a folder's, which lacks its references' subjects
	var has bool
	if err == nil && d != nil {
		has, err = side.client.Has(ctx, subject, d)
	}
	switch {
	case err != nil && !register && ctx.Err() == nil:
		s.log.Warn("cannot tell whether the output's subject has the schema", "subject", shown, "schema", l.id.String(), "error", err)
	case err != nil:
		return fmt.Errorf("cannot look into subject %s of %w", shown, err)
	case has:
	case !register || d == nil:
		s.log.Warn("the output's subject lacks the schema, so Kafka Connect's converter may fail there with error 40401 or 40403; "+
			"--register-schemas adds those that the registry has", "subject", shown, "schema", l.id.String())
	default:
		if err := side.client.Register(ctx, subject, d); err != nil {
			return fmt.Errorf("cannot register schema %v under subject %s in %w", l.id, shown, err)
		}
		s.log.Info("registered a schema", "subject", shown, "schema", l.id.String())
	}
	s.subjects.Store(announced, true)
	return nil
}
