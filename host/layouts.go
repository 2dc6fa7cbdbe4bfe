package host

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/host/internal/registry"
	"github.com/kmend/kmend/sdk/schema"
	"github.com/kmend/kmend/sdk/wire"
	"github.com/kmend/kmend/sdk/wire/pb"
)

const (
	// maxHandles bounds the memory that ids take, in the host and in each plugin.
	maxHandles = 20_000
	// unknownFor is how long an id stays unknown. A registry's follower learns of a new one a moment late.
	unknownFor = 2 * time.Second
	// maxIndexes is how deep a Protobuf message may be declared.
	maxIndexes = 100
	guidSize   = 16
)

// lookup is the result of asking the sources for one id.
type lookup struct {
	definition *registry.Definition
	compiled   *schema.Compiled
	// failure stands for all data with the id, if nothing was compiled.
	failure *layout
	askedAt time.Time
}

// layout is how data with one framing is laid out, and the handle by which plugins know that.
type layout struct {
	handle     uint32
	schema     *wire.Schema
	encoded    []byte
	definition *registry.Definition
	id         registry.ID
}

func (l *layout) schemaOrNil() *wire.Schema {
	if l == nil {
		return nil
	}
	return l.schema
}

// framing is what a serializer wrote to name a schema.
type framing struct {
	id       registry.ID
	inHeader bool
	rest     []byte // starts with Protobuf's message indexes
}

// framingOf follows the serializers: the last header counts, and else the prefix.
func (s *side) framingOf(r *Record, data []byte) (f framing, ok bool) {
	if data == nil || s.format != pb.Format_FORMAT_UNKNOWN && !s.declared() {
		return f, false
	}
	name := "__value_schema_id"
	if s.name == "key" {
		name = "__key_schema_id"
	}
	for _, h := range slices.Backward(r.Headers) {
		if string(h.Name) != name {
			continue
		}
		if v := h.Value; len(v) > guidSize && v[0] == 1 {
			guid := fmt.Sprintf("%x-%x-%x-%x-%x", v[1:5], v[5:7], v[7:9], v[9:11], v[11:17])
			return framing{registry.ID{GUID: guid}, true, v[1+guidSize:]}, true
		} else if id, ok := wire.SchemaID(v); ok {
			return framing{registry.ID{Number: id}, true, v[wire.PrefixSize:]}, true
		}
		break
	}
	id, ok := wire.SchemaID(data)
	if !ok || !s.declared() && !wire.PlausibleID(id) {
		return f, false
	}
	return framing{registry.ID{Number: id}, false, data[wire.PrefixSize:]}, true
}

// messageIndexes returns them with their size in bytes, which is 0 if they are malformed.
func messageIndexes(b []byte, indexes []int) (_ []int, size int) {
	count, size := binary.Varint(b)
	if size <= 0 || count < 0 || count > maxIndexes {
		return nil, 0
	}
	for range count {
		index, n := binary.Varint(b[size:])
		if n <= 0 {
			return nil, 0
		}
		indexes, size = append(indexes, int(index)), size+n
	}
	return indexes, size
}

// layouts returns those of a record's key and value; nil for what is not framed.
func (s *Schemas) layouts(ctx context.Context, r *Record) (key, value *layout, err error) {
	if key, err = s.layout(ctx, &s.key, r, r.Key); err == nil {
		value, err = s.layout(ctx, &s.value, r, r.Value)
	}
	return key, value, err
}

// layoutKey has indexes only for Protobuf.
type layoutKey struct {
	id       registry.ID
	inHeader bool
	indexes  string
}

// protobufMark stands under a key without indexes, to say that they are needed.
var protobufMark = new(layout)

func (s *Schemas) layout(ctx context.Context, side *side, r *Record, data []byte) (*layout, error) {
	f, framed := side.framingOf(r, data)
	if !framed {
		return nil, nil
	}
	key := layoutKey{id: f.id, inHeader: f.inHeader}
	found := side.cached(key)
	if found == protobufMark {
		var few [8]int
		_, size := messageIndexes(f.rest, few[:0])
		key.indexes = "#" + string(f.rest[:size])
		found = side.cached(key)
	}
	if found != nil {
		return found, nil
	}
	if len(side.sources) == 0 && side.format != pb.Format_FORMAT_JSON_SCHEMA {
		if side.declared() { // as a failure of each record, errors.tolerance would hide it
			return nil, side.errNoSource()
		}
		return nil, nil
	}
	select {
	case s.looking <- struct{}{}:
		defer func() { <-s.looking }()
		return s.newLayout(ctx, side, f)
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

func (s *Schemas) newLayout(ctx context.Context, side *side, f framing) (*layout, error) {
	if s.handles >= maxHandles {
		return nil, fmt.Errorf("the records name more than %d schemas; if their %ss are no registry's, set %[2]s.converter", maxHandles, side.name)
	}
	found, err := s.find(ctx, side, f.id)
	if err != nil {
		return nil, fmt.Errorf("cannot get schema %v from %w", f.id, err)
	}
	if found.compiled == nil {
		return found.failure, nil
	}
	key, start := layoutKey{id: f.id, inHeader: f.inHeader}, wire.PrefixSize
	var indexes []int
	if found.compiled.Encoding() == wire.Protobuf {
		var size int
		if indexes, size = messageIndexes(f.rest, nil); size == 0 && (!f.inHeader || len(f.rest) > 0) {
			indexes = []int{-1}
		}
		if side.cached(key) == nil {
			side.remember(key, protobufMark)
		}
		key.indexes, start = "#"+string(f.rest[:size]), start+size
	}
	if l := side.cached(key); l != nil { // another call was quicker
		return l, nil
	}
	if f.inHeader {
		start = 0
	}
	described, err := found.compiled.Layout(start, indexes...)
	if err != nil {
		described = &wire.Schema{Problem: fmt.Sprintf("its message indexes name no message of schema %v", f.id)}
	}
	described.ID = f.id.String()
	l := s.newHandle(described)
	l.definition, l.id = found.definition, f.id
	return side.remember(key, l), nil
}

func (s *Schemas) newHandle(described *wire.Schema) *layout {
	s.handles++
	encoded, _ := json.Marshal(described) // plain fields cannot fail
	return &layout{handle: s.handles, schema: described, encoded: encoded}
}

func (s *Schemas) find(ctx context.Context, side *side, id registry.ID) (_ *lookup, err error) {
	l := side.schemas[id]
	if l == nil {
		l = new(lookup)
		side.schemas[id] = l
	}
	if l.definition != nil || time.Since(l.askedAt) < unknownFor {
		return l, nil
	}
	if len(side.sources) == 0 { // JSON can be read without its schema
		l.definition = &registry.Definition{Encoding: wire.JSON, Text: "{}"}
	}
	for i := 0; i < len(side.sources) && l.definition == nil; i++ {
		if l.definition, err = side.sources[i].Find(ctx, id); err != nil {
			return nil, err
		}
	}
	if l.askedAt = time.Now(); l.definition == nil {
		if l.failure == nil {
			l.failure = s.newHandle(&wire.Schema{
				Problem: fmt.Sprintf("its schema %v is not in %s; is that where it was registered?", id, side.describeSources()), Retriable: side.client != nil,
			})
		}
		return l, nil
	}
	if l.compiled, err = schema.Compile(l.definition.Encoding, l.definition.Text, l.definition.References...); err != nil {
		l.failure = s.newHandle(&wire.Schema{Problem: explain.Text(fmt.Sprintf("its schema %v is not usable: %v", id, err))})
	}
	return l, nil
}
