package wire

import (
	"encoding/binary"
	"strings"
)

// The prefixes that are longer than [PrefixSize].
const (
	// LongPrefixSize is that of Apicurio 2: a zero byte and an id of 8 bytes.
	LongPrefixSize = 9
	// GluePrefixSize is that of AWS Glue: the byte 3, then 0 or for zlib 5, and the UUID of a schema's version.
	GluePrefixSize = 18
)

// PrefixLength returns the length of the registry's prefix that b can start with, or 0.
// No registry gives the id 0, so five zero bytes begin an id of 8 bytes.
func PrefixLength(b []byte) int {
	id, ok := SchemaID(b)
	switch {
	case ok && id == 0 && len(b) >= LongPrefixSize && binary.BigEndian.Uint32(b[PrefixSize:]) != 0:
		return LongPrefixSize
	case ok:
		return PrefixSize
	case len(b) >= GluePrefixSize && b[0] == 3 && (b[1] == 0 || b[1] == 5):
		return GluePrefixSize
	}
	return 0
}

// PlausiblePrefix says whether b is taken to start with a prefix where no converter declares one.
func PlausiblePrefix(b []byte) bool {
	switch size := PrefixLength(b); size {
	case 0:
		return false
	case GluePrefixSize:
		uuid := b[2:]
		return uuid[6]>>4 == 4 && uuid[8]>>6 == 2 // the version and the variant of a random one
	default:
		return PlausibleID(binary.BigEndian.Uint32(b[size-4:]))
	}
}

// IsSchemaHeader reports whether a header tells consumers how to read the record, as Confluent's and Apicurio's serializers write them.
func IsSchemaHeader(name string) bool {
	return name == "__key_schema_id" || name == "__value_schema_id" || strings.HasPrefix(name, "apicurio.protobuf.type") ||
		strings.HasPrefix(name, "apicurio.key.") || strings.HasPrefix(name, "apicurio.value.")
}
