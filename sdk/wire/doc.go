// Package wire is what hosts and the SDK must agree on: how a plugin's process is
// started, the frames that carry records, their text form, and which results keep
// a record's size. Plugin authors never need it.
//
// docs/internals/protocol.md specifies the frames byte by byte.
package wire
