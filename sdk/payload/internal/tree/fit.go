package tree

import (
	"bytes"
	"encoding/binary"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/kmend/kmend/sdk/wire"
)

// widen gives a varint needless bytes, which decoders take, until it has size of them.
func widen(varint []byte, size int) []byte {
	for len(varint) < size {
		varint[len(varint)-1] |= 0x80
		varint = append(varint, 0)
	}
	return varint
}

// Fits reports whether a text of that size can take up exactly the bytes of the
// string n, with needless bytes in its length. Avro's decoders read a length as a
// long, and Protobuf's as 32 bits.
func (t *Tree) Fits(n *Node, size int) bool {
	widest := binary.MaxVarintLen32
	if t.avro {
		widest = binary.MaxVarintLen64
	}
	room := int(n.end-n.lead) - size
	return len(t.appendLength(t.spare[:0], size)) <= room && room <= widest
}

// FitText gives a string that is not absent new bytes, and keeps the size of its encoding if it [Tree.Fits].
func (t *Tree) FitText(n *Node, text []byte) {
	switch {
	case bytes.Equal(text, t.Bytes(n)):
	case t.Fits(n, len(text)):
		length := widen(t.appendLength(t.spare[:0], len(text)), int(n.end-n.lead)-len(text))
		t.splice(n, n.lead, length, text)
	default:
		t.SetText(n, text)
	}
}

// FitInteger gives an integer another value in as many bytes, and reports whether it could.
func (t *Tree) FitInteger(n *Node, value int64) bool {
	old := t.Bytes(n)
	encoded, ok := t.encodeInteger(t.spare[:0], n.Type, value)
	if !ok || len(encoded) > len(old) {
		return false
	}
	if encoded = widen(encoded, len(old)); !bytes.Equal(encoded, old) {
		t.splice(n, n.start, encoded)
	}
	return true
}

// Supersede makes a Protobuf field of bytes empty, and keeps the size of its encoding.
// If a field occurs twice, readers take the last, so it becomes zeros and then an empty repeat.
func (t *Tree) Supersede(n *Node) {
	repeat := append(protowire.AppendTag(nil, protowire.Number(n.Field.Number), protowire.BytesType), 0)
	zeros := len(t.Bytes(n)) - len(repeat)
	switch next := t.Next(n); {
	case next != nil && next.Field == n.Field:
		t.Zero(n)
	case zeros < 0:
		t.FitText(n, nil)
	default:
		encoded := widen(t.appendLength(nil, zeros), int(n.start-n.lead))
		encoded = append(encoded, make([]byte, zeros)...)
		t.splice(n, n.lead, append(encoded, repeat...))
	}
}

// Empty takes all fields out of a Protobuf message, and reports whether it could.
// A group and the root have no length to set.
func (t *Tree) Empty(n *Node) bool {
	if t.avro || n.Type.Kind != wire.KindRecord || n.lead == n.start {
		return false
	}
	if n.end > n.start {
		t.splice(n, n.lead, []byte{0})
	}
	return true
}
