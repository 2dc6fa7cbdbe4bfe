package wire

import (
	"bytes"
	"slices"
)

// NoTimestamp is the timestamp of a record that has none.
const NoTimestamp = -1

// Record is a Kafka record as hosts and frames hold it. In Key, Value and each
// header's Value, nil is null; an empty slice that is not nil is empty.
type Record struct {
	Topic      string
	Partition  int32
	Offset     int64
	Timestamp  int64 // milliseconds since 1970, or NoTimestamp
	Key, Value []byte
	Headers    []Header
}

// Header is one of a record's headers.
type Header struct {
	Name, Value []byte
}

// Equal reports whether two keys or values are the same, telling null from empty.
func Equal(a, b []byte) bool {
	return (a == nil) == (b == nil) && bytes.Equal(a, b)
}

// Same reports whether two records agree in all that a plugin can change.
func Same(a, b *Record) bool {
	return a.Topic == b.Topic && Equal(a.Value, b.Value) && Equal(a.Key, b.Key) &&
		slices.EqualFunc(a.Headers, b.Headers, func(x, y Header) bool { return bytes.Equal(x.Name, y.Name) && Equal(x.Value, y.Value) })
}
