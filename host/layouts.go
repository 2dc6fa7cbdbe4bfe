package host

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"time"

	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/host/internal/registry"
	"github.com/kmend/kmend/internal/packed"
	"github.com/kmend/kmend/sdk/schema"
	"github.com/kmend/kmend/sdk/wire"
	"github.com/kmend/kmend/sdk/wire/pb"
)

const (
	// maxHandles bounds the memory that ids take, in the host and in each plugin.
	maxHandles = 20_000
	// unknownFor is how long an id stays unknown. A registry's follower learns of a new one a moment late.
	unknownFor = 2 * time.Second
)

// lookupKey has the topic, since an id is unique only within a registry's context,
// which is found by the topic's subject.
type lookupKey struct {
	topic string
	id    registry.ID
}

// lookup is the result of asking the sources for one id.
type lookup struct {
	definition *registry.Definition
	compiled   *schema.Compiled
	aliased    []string
	// failure stands for all data with the id, if nothing was compiled.
	failure *layout
	askedAt time.Time
}

// layout is how data with one framing is laid out, and the handle by which plugins know that.
type layout struct {
	handle  uint32
	schema  *wire.Schema
	encoded []byte
	// id is nil unless a schema with it was found and could be compiled.
	id *registry.ID
	// message is the full name of Protobuf's.
	message string
	// provisional is 0 unless this is a derived schema's layout. It is then the id that data has until that is registered.
	provisional uint32
	// aliased has the Avro texts whose aliases paths follow, also in a schema that is derived from this one.
	aliased []string
	// choice, if set, stands in place of all else: each record's data then decides.
	choice *messageChoice
}

func (l *layout) schemaOrNil() *wire.Schema {
	if l == nil {
		return nil
	}
	return l.schema
}

// layouts returns those of a record's key and value; nil for what is not framed.
// The topic is the one that the record was read from, which a plugin may have changed in r.
func (s *Schemas) layouts(ctx context.Context, topic string, r *Record) (key, value *layout, err error) {
	if key, err = s.layout(ctx, &s.key, topic, r, r.Key); err == nil {
		value, err = s.layout(ctx, &s.value, topic, r, r.Value)
	}
	return key, value, err
}

// storedLayout also gives that of what is behind AWS Glue's zlib. The id stands outside the zlib,
// so it inflates only for an id that is new, or to learn which of Protobuf's messages the data holds.
func (s *Schemas) storedLayout(ctx context.Context, side *side, r *Record, data []byte) (*layout, error) {
	if side.readsGlue && packed.IsGlueZlib(data) {
		known := side.cached(layoutKey{lookup: lookupKey{r.Topic, glueID(data)}, size: wire.GluePrefixSize})
		if known != nil && known != protobufMark {
			return known, nil
		}
		data = packed.InflateGlue(data)
	}
	return s.layout(ctx, side, r.Topic, r, data)
}

// layoutKey has a selector and a typeName only for Protobuf.
type layoutKey struct {
	lookup             lookupKey
	size               int
	selector, typeName string
}

// protobufMark stands under a key without a selector, to say that one is needed.
var protobufMark = new(layout)

func (s *Schemas) layout(ctx context.Context, side *side, topic string, r *Record, data []byte) (*layout, error) {
	if side.fixed != nil && data != nil {
		return side.fixed, nil
	}
	var f framing
	if !side.framingOf(r, data, &f) {
		return nil, nil
	}
	if f.unreadable != nil {
		return f.unreadable, nil
	}
	if l := side.provisionalOf(&f); l != nil {
		return l, nil
	}
	l, err := s.framedLayout(ctx, side, topic, &f)
	if l != nil && l.choice != nil {
		return l.choice.choose(data), nil
	}
	return l, err
}

func (s *Schemas) framedLayout(ctx context.Context, side *side, topic string, f *framing) (*layout, error) {
	key := layoutKey{lookup: lookupKey{topic, f.id}, size: f.size}
	found := side.cached(key)
	if found == protobufMark {
		var few [8]int
		key.selector, key.typeName = "#"+string(f.rest[:f.selector(few[:0]).size]), string(f.typeName)
		found = side.cached(key)
	}
	if found != nil {
		return found, nil
	}
	if !side.declared() && !side.knows(f.id.Kind) {
		return nil, nil
	}
	if len(side.sources) == 0 && side.format != pb.Format_FORMAT_JSON_SCHEMA {
		return nil, side.errNoSource() // as a failure of each record, errors.tolerance would hide it
	}
	select {
	case s.looking <- struct{}{}:
		defer func() { <-s.looking }()
		return s.newLayout(ctx, side, key.lookup, f)
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (s *side) cached(key layoutKey) *layout {
	return (*s.layouts.Load())[key]
}

// remember copies the map, so that readers need no lock; new layouts are rare.
func (s *side) remember(key layoutKey, l *layout) *layout {
	all := maps.Clone(*s.layouts.Load())
	all[key] = l
	s.layouts.Store(&all)
	return l
}

func (s *Schemas) newLayout(ctx context.Context, side *side, wanted lookupKey, f *framing) (*layout, error) {
	if len(s.handles)-s.derived.count >= maxHandles {
		return nil, fmt.Errorf("the records name more than %d schemas; if their %ss are no registry's, set %[2]s.converter", maxHandles, side.name)
	}
	found, err := s.find(ctx, side, wanted)
	if err != nil {
		return nil, fmt.Errorf("cannot get schema %v from %w", f.id, err)
	}
	if found.compiled == nil {
		return found.failure, nil
	}
	key, start := layoutKey{lookup: wanted, size: f.size}, f.size
	var message selector
	if found.compiled.Encoding() == wire.Protobuf {
		message = f.selector(nil)
		if side.cached(key) == nil {
			side.remember(key, protobufMark)
		}
		key.selector, key.typeName = "#"+string(f.rest[:message.size]), string(f.typeName)
		if f.size > 0 || f.id.Kind.IsApicurio() {
			start += message.size
		}
	}
	if l := side.cached(key); l != nil { // another call was quicker
		return l, nil
	}
	readings := message.readings(found.compiled, start, f.id)
	if found.definition.EncryptedPayload {
		readings = []*wire.Schema{{Encrypted: true, Problem: fmt.Sprintf(
			"an ENCRYPT_PAYLOAD rule of its schema %v has encrypted it; select such records by key, header or offset, and use destroy-value", f.id)}}
	}
	var layouts []*layout
	for _, described := range readings {
		described.ID = f.id.String()
		l := s.newHandle(described, new(f.id), found.aliased...)
		for _, m := range found.compiled.Messages() {
			if m.Type == described.Root && l.message == "" { // other calls may be reading a layout that is not new
				l.message = m.Name
			}
		}
		layouts = append(layouts, l)
	}
	if len(layouts) > 1 {
		return side.remember(key, s.newMessageChoice(side, f.id, found.definition, layouts[0], layouts[1])), nil
	}
	return side.remember(key, layouts[0]), nil
}

// newHandle gives equal layouts one handle, as many topics may have the same schema.
func (s *Schemas) newHandle(described *wire.Schema, id *registry.ID, aliased ...string) *layout {
	encoded, _ := json.Marshal(described) // plain fields cannot fail
	sum := sha256.Sum256(encoded)
	if s.handles[sum] == nil {
		s.handles[sum] = &layout{handle: uint32(len(s.handles) + 1), schema: described, encoded: encoded, id: id, aliased: aliased}
	}
	return s.handles[sum]
}

func (s *Schemas) newFailure(id registry.ID, problem string, retriable bool) *layout {
	return s.newHandle(&wire.Schema{ID: id.String(), Problem: explain.Text(fmt.Sprintf("its schema %v %s", id, problem)), Retriable: retriable}, nil)
}

func (s *Schemas) find(ctx context.Context, side *side, wanted lookupKey) (*lookup, error) {
	l := side.schemas[wanted]
	if l != nil && (l.definition != nil || time.Since(l.askedAt) < unknownFor) {
		return l, nil
	}
	definition, aliased, err := side.ask(ctx, wanted)
	if err != nil {
		return nil, err
	}
	l = &lookup{definition: definition, aliased: aliased, askedAt: time.Now()}
	side.schemas[wanted] = l
	switch {
	case definition == nil && !side.knows(wanted.id.Kind):
		l.failure = s.newFailure(wanted.id, fmt.Sprintf("has an id of a kind that %s does not give; "+
			"set %s.converter and its settings as the producer has them", side.describeSources(), side.name), false)
	case definition == nil && side.hasOnlyFolder():
		l.failure = s.newFailure(wanted.id, fmt.Sprintf("is not in %s; is that where it was registered? Its file is %[2]v.avsc, .proto or .json, "+
			"unless the id is of another kind, which %[3]s.converter and its settings would say", side.describeSources(), wanted.id, side.name), false)
	case definition == nil:
		l.failure = s.newFailure(wanted.id, fmt.Sprintf("is not in %s; is that where it was registered?", side.describeSources()), side.client != nil)
	case definition.Problem != "":
		l.failure = s.newFailure(wanted.id, definition.Problem, false)
	default:
		if l.compiled, err = s.compile(definition, aliased); err != nil {
			l.failure = s.newFailure(wanted.id, fmt.Sprintf("is not usable: %v", err), false)
		}
	}
	return l, nil
}

// ask returns the first definition that a source has, and that source's texts with aliases.
func (s *side) ask(ctx context.Context, wanted lookupKey) (d *registry.Definition, aliased []string, err error) {
	if len(s.sources) == 0 { // JSON can be read without its schema
		return &registry.Definition{Encoding: wire.JSON, Text: "{}"}, nil, nil
	}
	for _, source := range s.sources {
		if !source.Knows(wanted.id.Kind) {
			continue
		}
		if d, err = source.Find(ctx, wanted.id, s.subject(wanted.topic)); err != nil {
			return nil, nil, err
		}
		if d == nil {
			continue
		}
		if d.Encoding == wire.Avro {
			aliased = source.Aliased(ctx, d)
		}
		return d, aliased, ctx.Err() // a search that was cut short must not be remembered
	}
	return nil, nil, nil
}

func (s *Schemas) compile(d *registry.Definition, aliased []string) (*schema.Compiled, error) {
	compiled, err := schema.Compile(d.Encoding, d.Text, d.References...)
	if err != nil {
		return nil, err
	}
	var others []*schema.Compiled
	for _, text := range aliased {
		other, known := s.aliased[text]
		if !known {
			other, _ = schema.Compile(wire.Avro, text) // a malformed one fails only its own records
			s.aliased[text] = other
		}
		if other != nil {
			others = append(others, other)
		}
	}
	compiled.FollowAliases(others...)
	for _, tags := range d.EncryptedTags {
		compiled.MarkEncrypted(tags, d.Tags)
	}
	return compiled, nil
}
