package sdk

import "bytes"

// Data is a key, a value or a header's value: either null or some bytes,
// possibly none. The zero Data is null.
//
// Kafka gives null a meaning (a null value deletes its key from a compacted
// topic), and functions such as [bytes.ReplaceAll] return nil for empty input.
// Data keeps the two apart, so that a plugin never makes a tombstone by accident.
type Data struct {
	b []byte // nil only when null
}

// Null returns null data. As a record's value, it is a tombstone.
func Null() Data { return Data{} }

// Bytes returns data that holds b, without copying it. The result is never
// null, even when b is nil.
func Bytes(b []byte) Data {
	if b == nil {
		b = []byte{}
	}
	return Data{b}
}

// Get returns the bytes, and false if d is null. Writing into the bytes changes d.
func (d Data) Get() (b []byte, ok bool) { return d.b, d.b != nil }

// Map returns the result of f on d's bytes. Null stays null without a call to
// f, and nothing that f returns becomes null.
func (d Data) Map(f func([]byte) []byte) Data {
	if d.b == nil {
		return d
	}
	return Bytes(f(d.b))
}

// Equal reports whether both are null or both hold the same bytes.
func (d Data) Equal(other Data) bool {
	return (d.b == nil) == (other.b == nil) && bytes.Equal(d.b, other.b)
}
