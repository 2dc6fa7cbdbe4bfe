package host

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/host/internal/registry"
	"github.com/kmend/kmend/sdk"
	"github.com/kmend/kmend/sdk/schema"
	"github.com/kmend/kmend/sdk/wire"
	"github.com/kmend/kmend/sdk/wire/pb"
)

// Schemas knows the formats of keys and values, and finds the schemas of those
// that a registry's serializer wrote. It is safe for concurrent use. A nil
// *Schemas has no converter and no source.
type Schemas struct {
	key, value side
	log        *slog.Logger

	looking chan struct{} // held while a source is asked, and for handles and aliased
	handles map[[sha256.Size]byte]*layout
	// aliased has the Avro texts in which aliases were looked for; nil for a malformed one.
	aliased map[string]*schema.Compiled
	// subjects holds the pairs of topic and layout that Announce has dealt with.
	subjects sync.Map
	// hasRouted says that a step of the chain has given some record another topic.
	hasRouted atomic.Bool

	newSchemas    wire.NewSchemas
	derived       derivedLayouts
	registrations registrations
}

// side is what holds for keys, or for values.
type side struct {
	name     string
	idHeader string
	derived  *derivedLayouts // the same for both sides
	format   pb.Format
	sources  []registry.Source
	client   registry.Registry // also among the sources, if there is one
	maker    maker             // of the converter
	// shortID is the kind of an id of 4 bytes in a prefix, and ids says that for Apicurio.
	shortID  registry.Kind
	ids      registry.ApicurioIDs
	apicurio apicurioHeaders
	// readsApicurio and readsGlue say that the converter or a source is for that framing.
	readsApicurio, readsGlue bool
	// group is that of the artifacts which are added to Apicurio.
	group string
	// These stand for data that cannot be read. avroInJSON is nil unless the converter declares that encoding.
	stillCompressed, avroInJSON, avroInJSONByHeader *layout
	// strategy is the simple name of the class by which the converter names subjects.
	strategy string
	// normalized is the converter's normalize.schemas, or nil if that is not set.
	normalized *bool
	// fixed is the layout of all data, if the converter has schema.content.
	fixed *layout

	layouts atomic.Pointer[map[layoutKey]*layout]
	schemas map[lookupKey]*lookup
}

// NewSchemas reads the converters, the registry's settings and the schema
// folder of the options. It uses no network. A [Chain] has its own.
func NewSchemas(o Options) (*Schemas, error) {
	config, _, err := o.Config.expanded(o.Client)
	if err != nil {
		return nil, err
	}
	o.Config = config
	return newSchemas(o)
}

func newSchemas(o Options) (*Schemas, error) {
	s := &Schemas{log: cmp.Or(o.Logger, slog.New(slog.DiscardHandler)), looking: make(chan struct{}, 1)}
	s.handles = map[[sha256.Size]byte]*layout{}
	s.aliased = map[string]*schema.Compiled{}
	s.newSchemas = cmp.Or(o.NewSchemas, wire.NewSchemasNotAsked)
	s.registrations.busy = make(chan struct{}, 1)
	s.registrations.perSubject = map[string]int{}
	s.key.name, s.value.name = "key", "value"
	for _, each := range []*side{&s.key, &s.value} {
		each.idHeader = "__" + each.name + "_schema_id"
		each.apicurio = newApicurioHeaders(each.name)
		each.derived = &s.derived
	}
	var folder *registry.Folder
	if o.SchemaDir != "" {
		var err error
		if folder, err = registry.OpenFolder(o.SchemaDir); err != nil {
			return nil, explain.Usagef("--schema-dir %q: %w", o.SchemaDir, err)
		}
	}
	if err := errors.Join(s.key.configure(o, "value", folder, s.log), s.value.configure(o, "key", folder, s.log)); err != nil {
		return s, err
	}
	err := errors.Join(s.useSchemaContent(&s.key, o.Config), s.useSchemaContent(&s.value, o.Config))
	s.describeUnreadable(&s.key, o.Config)
	s.describeUnreadable(&s.value, o.Config)
	return s, err
}

func (s *Schemas) describeUnreadable(side *side, c Config) {
	problem := "it is compressed with AWS Glue's zlib; give Glue's converter with its region, or --schema-dir"
	if side.readsGlue {
		problem = "AWS Glue's zlib in it is damaged or too large; select the record by its offset, and use destroy-value"
	}
	side.stillCompressed = s.newHandle(&wire.Schema{Problem: problem}, nil)
	side.avroInJSONByHeader = s.newHandle(&wire.Schema{Problem: fmt.Sprintf("it has Avro's JSON encoding, which kmend does not read by a schema; "+
		"to work on it as JSON, set %[1]s.converter=JsonConverter and %[1]s.converter.schemas.enable=false", side.name)}, nil)
	if strings.EqualFold(c[side.name+".converter.apicurio.registry.avro.encoding"], "JSON") {
		side.avroInJSON = side.avroInJSONByHeader
	}
}

func (s *Schemas) useSchemaContent(side *side, c Config) error {
	content, err := schemaContent(c, side.name+".converter", side.format)
	if content != "" {
		side.format = pb.Format_FORMAT_JSON
		side.fixed = s.newHandle(&wire.Schema{ID: "schema.content", Encoding: wire.JSON, ConnectSchema: content}, nil)
	}
	return err
}

func (s *side) configure(o Options, other string, folder *registry.Folder, log *slog.Logger) (err error) {
	converter := s.name + ".converter"
	s.maker, s.schemas = makerOf(o.Config[converter]), map[lookupKey]*lookup{}
	s.layouts.Store(&map[layoutKey]*layout{})
	if s.format, err = converterFormat(o.Config, converter); err != nil {
		return err
	}
	own := o.Config.under(converter + ".")
	s.strategy = subjectStrategy(own, s.name)
	if text := own["normalize.schemas"]; text != "" {
		normalized, err := parseBool(converter+".normalize.schemas", text)
		if err != nil {
			return err
		}
		s.normalized = &normalized
	}
	return s.openSources(o, other, folder, log)
}

// UseTopic adds the records of a registry's own topic as a source, where no
// registry is configured. read is called when a schema is first needed, and passes
// each record's value to visit. Call it before any record is looked at.
func (s *Schemas) UseTopic(read func(ctx context.Context, visit func(value []byte)) error) {
	topic := &registry.Topic{Read: read}
	for _, each := range []*side{&s.key, &s.value} {
		if each.client == nil && each.maker == confluent {
			each.sources = append(each.sources, topic)
		}
	}
}

// HasRegistry reports whether a Schema Registry is configured.
func (s *Schemas) HasRegistry() bool {
	return s != nil && (s.value.client != nil || s.key.client != nil)
}

// Origin returns what package payload needs to read r. It waits out a registry's
// outage. An id that nobody knows is no error here, but is once r is read.
func (s *Schemas) Origin(ctx context.Context, r *Record) (sdk.Origin, error) {
	if s == nil {
		return sdk.Origin{}, nil
	}
	key, value, err := s.layouts(ctx, r.Topic, r)
	return s.origin(key, value), err
}

func (s *Schemas) origin(key, value *layout) sdk.Origin {
	return sdk.Origin{KeyFormat: sdk.Format(s.key.format), ValueFormat: sdk.Format(s.value.format), KeySchema: key.schemaOrNil(), ValueSchema: value.schemaOrNil()}
}

func (s *side) declared() bool {
	return s.format == pb.Format_FORMAT_AVRO || s.format == pb.Format_FORMAT_PROTOBUF || s.format == pb.Format_FORMAT_JSON_SCHEMA
}

// mayBeFramed reports whether the converter lets data have a schema's id.
func (s *side) mayBeFramed() bool { return s.format == pb.Format_FORMAT_UNKNOWN || s.declared() }

func (s *side) describeSources() string {
	var names []string
	for _, source := range s.sources {
		names = append(names, source.String())
	}
	return strings.Join(names, " or ")
}
