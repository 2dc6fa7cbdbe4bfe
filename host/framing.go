package host

// How the serializers of Confluent, Apicurio and AWS Glue name a schema in a record.

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"

	"github.com/kmend/kmend/host/internal/registry"
	"github.com/kmend/kmend/internal/packed"
	"github.com/kmend/kmend/sdk/wire"
	"github.com/kmend/kmend/sdk/wire/pb"
)

const (
	// In Confluent's header, a GUID follows guidMagic.
	guidMagic = 1
	guidSize  = 16
	// In AWS Glue's prefix, the UUID follows glueMagic and the byte that names the compression.
	glueMagic = 3
	glueUUID  = 2
)

// framing is what a serializer wrote to name a schema.
type framing struct {
	id registry.ID
	// size is that of the prefix up to the end of the id, or 0 if a header has the id.
	size int
	// rest starts with what names Protobuf's message. Only in Confluent's header is it no part of the data.
	rest []byte
	// typeName is the Protobuf message that a header of Apicurio's names.
	typeName []byte
	// unreadable, if set, stands in place of the schema's layout.
	unreadable *layout
}

// apicurioHeaders are the names of those of one side.
type apicurioHeaders struct{ prefix, globalID, contentID, encoding, typeName string }

func newApicurioHeaders(side string) apicurioHeaders {
	prefix := "apicurio." + side + "."
	typeName := "apicurio.protobuf.type"
	if side == "key" {
		typeName += ".key"
	}
	return apicurioHeaders{prefix: prefix, globalID: prefix + "globalId", contentID: prefix + "contentId", encoding: prefix + "encoding", typeName: typeName}
}

// framingOf follows the deserializers: the last header counts, and else the prefix. It fills f, which must be empty.
func (s *side) framingOf(r *Record, data []byte, f *framing) bool {
	if data == nil {
		return false
	}
	if !s.mayBeFramed() {
		// Without a layout, a step would take the compressed bytes for text in which there is nothing to mend.
		f.unreadable = s.stillCompressed
		return s.format != pb.Format_FORMAT_BYTES && packed.IsGlueZlib(data)
	}
	if len(r.Headers) > 0 && (s.inConfluentsHeader(r, f) || s.inApicuriosHeaders(r, data, f)) {
		return true
	}
	if len(data) < wire.PrefixSize || data[0] > glueMagic {
		return false
	}
	f.size = wire.PrefixLength(data)
	if f.size == wire.LongPrefixSize && s.declared() && !s.shortID.IsApicurio() {
		f.size = wire.PrefixSize // Confluent's converter takes that for the id 0, which a folder may have
	}
	f.rest = data[f.size:]
	switch f.size {
	case 0:
		return false
	case wire.GluePrefixSize:
		return s.inGluesPrefix(data, f)
	case wire.LongPrefixSize:
		f.id.Kind = s.ids.Kind(f.size)
	default:
		f.id.Kind = s.shortID
	}
	f.id.Number = binary.BigEndian.Uint32(data[f.size-4:])
	if s.avroInJSON != nil {
		f.unreadable = s.avroInJSON
	}
	return s.declared() || wire.PlausibleID(f.id.Number) || s.derived.find(f.id.Number) != nil
}

func (s *side) inConfluentsHeader(r *Record, f *framing) bool {
	for _, h := range slices.Backward(r.Headers) {
		if !s.isIDHeader(h) {
			continue
		}
		v := h.Value
		if len(v) > guidSize && v[0] == guidMagic {
			f.id.GUID, f.rest = registry.FormatGUID(v[1:]), v[1+guidSize:]
			return true
		}
		id, ok := wire.SchemaID(v)
		if ok {
			f.id.Number, f.rest = id, v[wire.PrefixSize:]
		}
		return ok
	}
	return false
}

// inApicuriosHeaders passes them over unless something can read by them, as they also stand beside plain JSON.
func (s *side) inApicuriosHeaders(r *Record, data []byte, f *framing) bool {
	if !s.readsApicurio {
		return false
	}
	var global, content, encoding, typeName []byte
	for _, h := range r.Headers {
		switch string(h.Name) {
		case s.apicurio.globalID:
			global = h.Value
		case s.apicurio.contentID:
			content = h.Value
		case s.apicurio.encoding:
			encoding = h.Value
		case s.apicurio.typeName:
			typeName = h.Value
		}
	}
	kind, id := registry.ContentID, content
	if content == nil {
		kind, id = registry.GlobalID, global
	}
	if len(id) != 8 || binary.BigEndian.Uint64(id) > math.MaxInt32 {
		return false
	}
	f.id = registry.ID{Kind: kind, Number: binary.BigEndian.Uint32(id[4:])}
	f.rest, f.typeName = data, typeName
	if string(encoding) == "JSON" {
		f.unreadable = s.avroInJSONByHeader
	}
	return true
}

func (s *side) inGluesPrefix(data []byte, f *framing) bool {
	uuid := data[glueUUID:wire.GluePrefixSize]
	if id, ok := wire.SchemaID(uuid); ok && s.derived.find(id) != nil && len(bytes.TrimRight(uuid, "\x00")) <= wire.PrefixSize {
		f.id.Number = id // no real UUID ends in so many zeros
		return true
	}
	f.id = glueID(data)
	if packed.IsGlueZlib(data) || data[1] != 0 && s.declared() {
		f.unreadable = s.stillCompressed
		return true
	}
	return s.declared() || wire.PlausiblePrefix(data)
}

func glueID(data []byte) registry.ID {
	return registry.ID{Kind: registry.GlueVersion, GUID: registry.FormatGUID(data[glueUUID:])}
}

func prefixOf(id uint32) []byte { return binary.BigEndian.AppendUint32([]byte{0}, id) }

func hasGluesPrefix(data []byte) bool { return wire.PrefixLength(data) == wire.GluePrefixSize }

// writeProvisional puts a provisional id into a prefix of any size. AWS Glue's keeps the bytes that announce its zlib.
func writeProvisional(data *[]byte, earlier []byte, id uint32) {
	var prefix [wire.GluePrefixSize]byte
	size, at := wire.PrefixSize, 1
	if hasGluesPrefix(*data) {
		size = wire.GluePrefixSize
		at += copy(prefix[:], (*data)[:glueUUID])
	}
	binary.BigEndian.PutUint32(prefix[at:], id)
	replacePrefix(data, earlier, size, prefix[:size])
}

// replacePrefix writes in place if it can, unless the bytes are still those of earlier, which must not change.
func replacePrefix(data *[]byte, earlier []byte, size int, prefix []byte) {
	if size != len(prefix) || len(earlier) > 0 && &earlier[0] == &(*data)[0] {
		*data = slices.Concat(prefix, (*data)[size:])
		return
	}
	copy(*data, prefix)
}

func (s *side) isIDHeader(h Header) bool { return string(h.Name) == s.idHeader }

func (s *side) isApicurios(h Header) bool { return bytes.HasPrefix(h.Name, []byte(s.apicurio.prefix)) }

// removeIDHeader and the setters copy the headers, which r may share with the record that was read.
func (s *side) removeIDHeader(r *Record) {
	removeHeaders(r, func(h Header) bool { return s.isIDHeader(h) || s.readsApicurio && s.isApicurios(h) })
}

func removeHeaders(r *Record, unwanted func(Header) bool) {
	if slices.ContainsFunc(r.Headers, unwanted) {
		r.Headers = slices.DeleteFunc(slices.Clone(r.Headers), unwanted)
	}
}

func (s *side) setIDHeader(r *Record, value []byte) {
	r.Headers = slices.Clone(r.Headers)
	for i, h := range slices.Backward(r.Headers) { // readers take the last
		if s.isIDHeader(h) {
			r.Headers[i].Value = value
			return
		}
	}
	r.Headers = append(r.Headers, Header{Name: []byte(s.idHeader), Value: value})
}

// setApicuriosID leaves one header that names the schema. The others would name the old one.
func (s *side) setApicuriosID(r *Record, id registry.ID) {
	removeHeaders(r, func(h Header) bool {
		return s.isIDHeader(h) || s.isApicurios(h) && string(h.Name) != s.apicurio.encoding && !bytes.HasSuffix(h.Name, []byte(".msgType"))
	})
	name := s.apicurio.globalID
	if id.Kind == registry.ContentID {
		name = s.apicurio.contentID
	}
	r.Headers = append(slices.Clip(r.Headers), Header{Name: []byte(name), Value: binary.BigEndian.AppendUint64(nil, uint64(id.Number))})
}
