package tree

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/kmend/kmend/sdk/wire"
)

// Null reports whether n is null, or an absent field that has no zero to stand for.
func (n *Node) Null() bool {
	return n.Type.Kind == wire.KindNull || n.Absent && (n.Field.Optional || n.Type.Kind == wire.KindUndefined)
}

// Value returns a copy of n: nil, a bool, an int64, a uint64 beyond that, a
// float64, a string, a []byte, an []any or a map[string]any.
func (t *Tree) Value(n *Node) any {
	switch {
	case n.Null():
		return nil
	case n.Type.Kind == wire.KindString:
		return string(t.Bytes(n))
	case n.Type.Kind == wire.KindBytes, n.Type.Kind == wire.KindFixed:
		return append([]byte{}, t.Bytes(n)...)
	case n.Type.Kind == wire.KindArray:
		elements := []any{}
		for child := t.First(n); child != nil; child = t.Next(child) {
			elements = append(elements, t.Value(child))
		}
		return elements
	case n.Type.Kind == wire.KindRecord, n.Type.Kind == wire.KindMap:
		members := map[string]any{}
		for child := t.First(n); child != nil; child = t.Next(child) {
			if n.Type.Kind == wire.KindRecord {
				members[child.Field.Name] = t.Value(child)
			} else {
				key, value := t.Entry(child)
				members[string(t.Name(key))] = t.Value(value)
			}
		}
		return members
	}
	return t.number(n)
}

// Name returns a map's key as text. Protobuf's may be numbers or booleans.
func (t *Tree) Name(key *Node) []byte {
	if key.Type.Kind == wire.KindString {
		return t.Bytes(key)
	}
	return fmt.Append(nil, t.Value(key))
}

func (t *Tree) number(n *Node) any {
	var raw uint64
	if b := t.Bytes(n); width(n.Type.Kind) > 0 {
		var padded [8]byte
		copy(padded[:], b)
		raw = binary.LittleEndian.Uint64(padded[:])
	} else {
		raw, _ = binary.Uvarint(b) // 0 if absent
	}
	switch n.Type.Kind {
	case wire.KindBoolean:
		return raw != 0
	case wire.KindFloat:
		return float64(math.Float32frombits(uint32(raw)))
	case wire.KindDouble:
		return math.Float64frombits(raw)
	case wire.KindInt:
		return protowire.DecodeZigZag(raw & math.MaxUint32)
	case wire.KindLong:
		return protowire.DecodeZigZag(raw)
	case wire.KindInt32, wire.KindSfixed32:
		return int64(int32(raw))
	case wire.KindUint32:
		return int64(uint32(raw))
	case wire.KindUint64, wire.KindFixed64:
		if raw > math.MaxInt64 {
			return raw
		}
	case wire.KindEnum:
		if t.avro {
			raw = uint64(protowire.DecodeZigZag(raw))
		}
		for _, symbol := range n.Type.Symbols {
			if symbol.Number == int32(raw) {
				return symbol.Name
			}
		}
		return int64(int32(raw))
	default:
	}
	return int64(raw)
}

// SetText gives a string new bytes.
func (t *Tree) SetText(n *Node, text []byte) {
	if len(text) == int(n.end-n.start) {
		t.splice(n, n.start, text)
		return
	}
	t.splice(n, n.lead, t.appendLength(t.tagIfAbsent(n), len(text)), text)
}

func (t *Tree) tagIfAbsent(n *Node) []byte {
	if !n.Absent {
		return t.spare[:0]
	}
	return protowire.AppendTag(t.spare[:0], protowire.Number(n.Field.Number), wireType(n.Type.Kind))
}

// Set gives n another value, in the types of [Tree.Value], of which a list or a
// map must be empty. It reports whether the schema admits that.
func (t *Tree) Set(n *Node, value any) bool {
	if !t.avro {
		return t.setProtobuf(n, value)
	}
	if b, ok := t.encode(t.spare[:0], n.Type, value); ok {
		t.splice(n, n.lead, b)
		return true
	}
	for i := 0; n.union != nil && i < len(n.union.Branches); i++ {
		if b, ok := t.encode(binary.AppendVarint(t.spare[:0], int64(i)), &t.types[n.union.Branches[i]], value); ok {
			t.splice(n, n.head, b)
			return true
		}
	}
	return false
}

func (t *Tree) setProtobuf(n *Node, value any) bool {
	if value == nil && n.Field != nil && n.Field.Optional {
		t.splice(n, n.head)
		return true
	}
	// To give a null field a value could take another's from its oneof.
	b, ok := t.encode(t.tagIfAbsent(n), n.Type, value)
	switch {
	case !ok || n.Null():
		return false
	case isList(n.Type.Kind):
		for item := t.First(n); item != nil; item = t.Next(item) {
			t.splice(item, item.head)
		}
	default:
		t.splice(n, n.lead, b)
	}
	return true
}

func (t *Tree) encode(dst []byte, typ *wire.Type, value any) (encoded []byte, ok bool) {
	switch v := value.(type) {
	case nil:
		return dst, typ.Kind == wire.KindNull
	case bool:
		return append(dst, byte(protowire.EncodeBool(v))), typ.Kind == wire.KindBoolean
	case string:
		for _, symbol := range typ.Symbols {
			if symbol.Name == v {
				return t.appendSymbol(dst, symbol), true
			}
		}
		return append(t.appendLength(dst, len(v)), v...), typ.Kind == wire.KindString
	case []byte:
		if typ.Kind == wire.KindFixed {
			return append(dst, v...), len(v) == typ.Size
		}
		return append(t.appendLength(dst, len(v)), v...), typ.Kind == wire.KindBytes
	case []any:
		return append(dst, 0), typ.Kind == wire.KindArray
	case map[string]any:
		return append(dst, 0), typ.Kind == wire.KindMap
	case float64:
		if typ.Kind == wire.KindFloat {
			return binary.LittleEndian.AppendUint32(dst, math.Float32bits(float32(v))), math.IsInf(v, 0) || !math.IsInf(float64(float32(v)), 0)
		}
		return binary.LittleEndian.AppendUint64(dst, math.Float64bits(v)), typ.Kind == wire.KindDouble
	case int64:
		return t.encodeInteger(dst, typ, v)
	}
	return nil, false
}

func (t *Tree) appendSymbol(dst []byte, symbol wire.Symbol) []byte {
	if t.avro {
		return binary.AppendVarint(dst, int64(symbol.Number))
	}
	return binary.AppendUvarint(dst, uint64(symbol.Number))
}

func (t *Tree) encodeInteger(dst []byte, typ *wire.Type, v int64) (encoded []byte, ok bool) {
	switch typ.Kind {
	case wire.KindFloat, wire.KindDouble:
		return t.encode(dst, typ, float64(v))
	case wire.KindInt, wire.KindInt32, wire.KindSfixed32:
		ok = v == int64(int32(v))
	case wire.KindUint32, wire.KindFixed32:
		ok = v == int64(uint32(v))
	case wire.KindUint64, wire.KindFixed64:
		ok = v >= 0
	default:
		ok = typ.Kind == wire.KindLong || typ.Kind == wire.KindInt64 || typ.Kind == wire.KindSfixed64
	}
	switch size := width(typ.Kind); {
	case size > 0:
		return binary.LittleEndian.AppendUint64(dst, uint64(v))[:len(dst)+size], ok
	case typ.Kind == wire.KindInt, typ.Kind == wire.KindLong:
		return binary.AppendVarint(dst, v), ok
	}
	return binary.AppendUvarint(dst, uint64(v)), ok
}

// Zero makes a value that is no string and holds no others zero, or its enum's
// first symbol, in as many bytes as it has. Decoders take a varint with needless
// bytes.
func (t *Tree) Zero(n *Node) {
	old := t.Bytes(n)
	zero := append(t.spare[:0], make([]byte, len(old))...)
	if kind := n.Type.Kind; kind != wire.KindBytes && kind != wire.KindFixed && width(kind) == 0 && len(old) > 0 {
		for _, symbol := range n.Type.Symbols {
			if b := t.appendSymbol(nil, symbol); len(b) <= len(zero) {
				copy(zero, b)
				break
			}
		}
		for i := range zero[1:] {
			zero[i] |= 0x80
		}
	}
	if !bytes.Equal(old, zero) {
		t.splice(n, n.start, zero)
	}
}
