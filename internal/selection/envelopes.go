package selection

import (
	"bytes"
	"fmt"
	"hash/crc32"

	"github.com/tidwall/gjson"
)

// maxEnvelopeSchemas bounds the accounts of one picker. Records with further schemas share the account of those with none.
const maxEnvelopeSchemas = 4096

// envelopeSchemas names the schemas that values carry in Connect's envelope. Such a schema
// has no id, but a field can be renamed between its versions as between a registry's.
type envelopeSchemas struct {
	names map[uint32]string // by checksum
	// lastStart is the last envelope up to its schema's end, if the schema came first, and lastName that schema's name.
	lastStart []byte
	lastName  string
}

// nameOf returns "" if the value is no envelope with a schema.
func (e *envelopeSchemas) nameOf(value []byte) string {
	if len(e.lastStart) > 0 && bytes.HasPrefix(value, e.lastStart) {
		return e.lastName
	}
	members := bytes.TrimLeft(value, "{ \t\r\n\uFEFF")
	schemaFirst := bytes.HasPrefix(members, []byte(`"schema"`))
	if !schemaFirst && !bytes.HasPrefix(members, []byte(`"payload"`)) {
		return ""
	}
	schema := gjson.GetBytes(value, "schema")
	if !schema.IsObject() || !schema.Get("type").Exists() {
		return ""
	}
	checksum := crc32.ChecksumIEEE([]byte(schema.Raw))
	name := e.names[checksum]
	if name == "" && len(e.names) < maxEnvelopeSchemas {
		name = fmt.Sprintf("%08x (the CRC-32 of an envelope's schema)", checksum)
		if e.names == nil {
			e.names = map[uint32]string{}
		}
		e.names[checksum] = name
	}
	if schemaFirst && schema.Index > 0 {
		e.lastStart = append(e.lastStart[:0], value[:schema.Index+len(schema.Raw)]...)
		e.lastName = name
	}
	return name
}
