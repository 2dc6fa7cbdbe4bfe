package host

// Registering derived schemas, and writing their real ids.

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/host/internal/registry"
	"github.com/kmend/kmend/sdk/schema"
	"github.com/kmend/kmend/sdk/wire"
)

// maxPerSubject is also the most that Confluent's serializers register under one subject.
const maxPerSubject = 1000

// ErrInputsSubject matches the error of [Schemas.Register] for a record that goes back to the topic that it came from,
// with a schema that the topic's subject lacks. Adding it would change the latest version for the topic's producers.
var ErrInputsSubject = errors.New("kmend adds no derived schema to the subject of the topic that a record came from")

// registrations are those of one chain.
type registrations struct {
	ids sync.Map // from registrationKey to registrationResult
	// busy is held while the registry is asked, so that schemas arrive there one at a time, and for the rest.
	busy       chan struct{}
	perSubject map[string]int
	warned     bool
}

type registrationKey struct {
	part     int
	from, to string
	// source is the layout of the registered schema that the record had, whose context counts. It may be nil.
	source, derived *layout
	sourcePart      int
	dryRun          bool
}

// Register makes a chain's result ready to be written to a topic, if it has [Outcome.NewSchema]. It registers each
// derived schema under that topic's subject, once, and puts the real id in the place of the provisional one
// in mended. read is the record that the chain was given, and stays as it is. An outage of the registry is waited out.
// With dryRun, Register writes nothing to the registry or to the record, and returns the errors that it can foresee.
func (s *Schemas) Register(ctx context.Context, read, mended *Record, topic string, dryRun bool) error {
	if s == nil || !s.derived.hasIDs.Load() {
		return nil
	}
	for part := range firstHeaderPart {
		side := s.side(part)
		derived := side.provisionalLayout(mended, *partOf(mended, part))
		if derived == nil {
			continue
		}
		source, sourcePart, err := s.sourceOf(ctx, read, part)
		if err != nil {
			return err
		}
		registered, err := s.registerOnce(ctx, registrationKey{
			part: part, from: read.Topic, to: topic, source: source, sourcePart: sourcePart, derived: derived, dryRun: dryRun,
		})
		if err == nil && !dryRun {
			err = side.writeID(read, mended, part, derived.schema.Start, registered)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// writeID puts a registered id in the place of the provisional one, in the framing that the record
// was read with. A part that had none gets the converter's. start is the length of its present prefix.
func (s *side) writeID(read, mended *Record, part, start int, registered registry.Registered) error {
	data, earlier := partOf(mended, part), *partOf(read, part)
	var old framing
	wasFramed := s.framingOf(read, earlier, &old)
	var prefix [wire.GluePrefixSize]byte
	size := wire.PrefixSize
	id := registry.ID{Number: registered.ID}
	switch {
	case s.client.Knows(registry.GlueVersion):
		prefix[0], size = glueMagic, wire.GluePrefixSize
		if start == size {
			prefix[1] = (*data)[1]
		}
		copy(prefix[glueUUID:], registered.GUID)
		s.removeIDHeader(mended)
		replacePrefix(data, earlier, start, prefix[:])
		return nil
	case s.client.Knows(registry.GlobalID):
		size, id.Kind = s.ids.Size, s.ids.Kind(s.ids.Size)
		if wasFramed && old.id.Kind.IsApicurio() && old.size == start {
			size, id.Kind = old.size, old.id.Kind
		}
		if id.Kind == registry.EitherID {
			return explain.Usagef("kmend cannot tell whether the %[1]s's consumers expect a global id or a content id for its new schema; "+
				"give %[1]s.converter with its settings", s.name)
		}
		if id.Kind == registry.ContentID {
			id.Number = registered.ContentID
		}
	}
	switch {
	case start > 0:
		binary.BigEndian.PutUint32(prefix[size-4:], id.Number)
		replacePrefix(data, earlier, start, prefix[:size])
	case id.Kind.IsApicurio():
		s.setApicuriosID(mended, id)
	case old.id.GUID != "" && registered.GUID != nil:
		s.setIDHeader(mended, append([]byte{guidMagic}, registered.GUID...))
	default:
		s.setIDHeader(mended, prefixOf(id.Number))
	}
	return nil
}

// sourceOf returns the layout of a part's registered schema or else the other part's, as for a key that was made from the value.
func (s *Schemas) sourceOf(ctx context.Context, read *Record, part int) (_ *layout, sourcePart int, _ error) {
	for _, each := range [...]int{part, keyPart + valuePart - part} {
		l, err := s.storedLayout(ctx, s.side(each), read, *partOf(read, each))
		if err != nil || l != nil && l.id != nil {
			return l, each, err
		}
	}
	return nil, part, nil
}

func (s *Schemas) registerOnce(ctx context.Context, key registrationKey) (registry.Registered, error) {
	if known, ok := s.registrations.ids.Load(key); ok {
		return known.(registrationResult).unpack()
	}
	select {
	case s.registrations.busy <- struct{}{}:
		defer func() { <-s.registrations.busy }()
	case <-ctx.Done():
		return registry.Registered{}, ctx.Err()
	}
	if known, ok := s.registrations.ids.Load(key); ok { // another call was quicker
		return known.(registrationResult).unpack()
	}
	registered, err := s.register(ctx, key)
	if err == nil || errors.Is(err, ErrInputsSubject) { // a redrive goes on behind that, and would ask for each record
		s.registrations.ids.Store(key, registrationResult{registered, err})
	}
	return registered, err
}

type registrationResult struct {
	registered registry.Registered
	err        error
}

func (r registrationResult) unpack() (registry.Registered, error) { return r.registered, r.err }

func (s *Schemas) register(ctx context.Context, key registrationKey) (none registry.Registered, err error) {
	side, described := s.side(key.part), key.derived.schema
	if side.client == nil {
		return none, explain.Usagef("a plugin has given the %[1]s a new schema, and there is no registry for it; "+
			"give --schema-registry or %[1]s.converter.schema.registry.url", side.name)
	}
	if key.source != nil && key.sourcePart == key.part && !side.client.Knows(key.source.id.Kind) {
		return none, explain.Usagef("a plugin has given the %[1]s a new schema, and the ids of %[2]v do not fit its framing; "+
			"give %[1]s.converter with its settings", side.name, side.client)
	}
	name := recordName(described)
	subject, err := side.subjectFor(key.to, name)
	if err != nil {
		return none, err
	}
	goesBack := key.to == key.from
	if key.dryRun && !goesBack {
		return none, nil
	}
	source, err := s.sourceInRegistry(ctx, side, key)
	if err != nil {
		return none, err
	}
	if source != nil {
		subject = source.InContext(subject)
	}
	shown := s.shownSubject(side, subject, key.from, key.to, name, key.source == nil || name != recordName(key.source.schema))
	if source != nil && source.HasContract() && !s.registrations.warned {
		s.registrations.warned = true
		s.log.Warn("a derived schema does not get its source's metadata and rules, which may name fields that have changed; "+
			"set them as defaults of the output's subject", "subject", shown, "source", key.source.id.String())
	}
	// Looking first needs no right to write, and no subject that takes new versions.
	registered, found, err := findDerived(ctx, side.client, subject, described)
	switch {
	case err != nil:
		return none, fmt.Errorf("cannot look into subject %s of %w", shown, err)
	case found:
		return registered, nil
	case goesBack:
		return none, fmt.Errorf("the %s has a new schema that subject %s lacks, and %w", side.name, shown, ErrInputsSubject)
	case s.registrations.perSubject[subject] == maxPerSubject:
		return none, fmt.Errorf("the plugins derive more than the limit of %d schemas for subject %s, as when names of fields come from the data; "+
			"put such names in a map", maxPerSubject, shown)
	}
	refused := side.client.RegisterDerived(ctx, subject, described.Encoding, described.Source)
	// Only a lookup gives the GUID. It also finds what another copy of the stream has registered at the same moment.
	registered, found, err = findDerived(ctx, side.client, subject, described)
	switch {
	case found:
	case refused != nil:
		return none, fmt.Errorf("cannot register a derived schema under subject %s in %w, and start again; no record with that schema was written", shown, refused)
	case err != nil:
		return none, fmt.Errorf("cannot look into subject %s of %w", shown, err)
	default:
		return none, fmt.Errorf("%v has taken a derived schema for subject %s, but gives no id under which it is laid out as the data is; "+
			"write to a topic with a new subject", side.client, shown)
	}
	s.registrations.perSubject[subject]++
	s.log.Info("registered a derived schema", "subject", shown, "schema", registered.Name())
	return registered, nil
}

// sourceInRegistry returns the schema that the record had, or nil unless a registry with Confluent's API has it.
func (s *Schemas) sourceInRegistry(ctx context.Context, side *side, key registrationKey) (*registry.Definition, error) {
	if key.source == nil || key.source.id.Kind != registry.Confluent || !side.client.Knows(registry.Confluent) {
		return nil, nil
	}
	d, err := side.client.Find(ctx, *key.source.id, s.side(key.sourcePart).subject(key.from))
	if err != nil {
		return nil, fmt.Errorf("cannot get schema %v from %w", key.source.id, err)
	}
	return d, nil
}

// findDerived looks a schema up under a subject. A registry may take two Avro schemas for the same
// although their fields are in another order. Data under that id would be unreadable, so it does not count.
func findDerived(ctx context.Context, client registry.Registry, subject string, described *wire.Schema) (r registry.Registered, found bool, err error) {
	r, found, err = client.FindDerived(ctx, subject, described.Encoding, described.Source)
	if !found || described.Encoding != wire.Avro {
		return r, found, err
	}
	compiled, err := schema.Compile(wire.Avro, r.Text)
	var theirs *wire.Schema
	if err == nil {
		theirs, err = compiled.Layout(described.Start)
	}
	return r, err == nil && sameBytes(described, theirs, described.Root, theirs.Root, map[[2]int]bool{}), nil
}

// sameBytes reports whether type i of a and type j of b read the same bytes as the same values.
func sameBytes(a, b *wire.Schema, i, j int, seen map[[2]int]bool) bool {
	if seen[[2]int{i, j}] {
		return true
	}
	seen[[2]int{i, j}] = true
	x, y := &a.Types[i], &b.Types[j]
	same := func(i, j int) bool { return sameBytes(a, b, i, j, seen) }
	switch {
	case x.Kind != y.Kind || x.Size != y.Size || x.Scale != y.Scale || !slices.Equal(x.Symbols, y.Symbols):
		return false
	case x.Kind == wire.KindArray || x.Kind == wire.KindMap:
		return same(x.Items, y.Items)
	}
	return slices.EqualFunc(x.Branches, y.Branches, same) &&
		slices.EqualFunc(x.Fields, y.Fields, func(f, g wire.Field) bool { return f.Name == g.Name && same(f.Type, g.Type) })
}
