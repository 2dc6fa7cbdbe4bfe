package tree

// Encoding the values that hold no others.

import (
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"math"
	"strconv"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/kmend/kmend/sdk/internal/logical"
	"github.com/kmend/kmend/sdk/payload/internal/blank"
	"github.com/kmend/kmend/sdk/payload/internal/exact"
	"github.com/kmend/kmend/sdk/wire"
)

func (e *encoder) scalar(dst []byte, typ *wire.Type, value any) (encoded []byte, ok bool) {
	if typ.Logical == logical.Decimal {
		if number, isNumber := exact.Of(value); isNumber {
			return e.decimal(dst, typ, number)
		}
	}
	switch v := value.(type) {
	case nil:
		return dst, typ.Kind == wire.KindNull
	case bool:
		return append(dst, byte(protowire.EncodeBool(v))), typ.Kind == wire.KindBoolean
	case string:
		return e.text(dst, typ, v)
	case []byte:
		if typ.Kind == wire.KindFixed {
			return append(dst, v...), len(v) == typ.Size
		}
		return append(e.appendLength(dst, len(v)), v...), typ.Kind == wire.KindBytes
	case float64:
		if typ.Kind == wire.KindFloat {
			return binary.LittleEndian.AppendUint32(dst, math.Float32bits(float32(v))), math.IsInf(v, 0) || !math.IsInf(float64(float32(v)), 0)
		}
		return binary.LittleEndian.AppendUint64(dst, math.Float64bits(v)), typ.Kind == wire.KindDouble
	case int64:
		return e.encodeInteger(dst, typ, v)
	case json.Number:
		return e.number(dst, typ, v)
	}
	return nil, false
}

func (e *encoder) text(dst []byte, typ *wire.Type, text string) ([]byte, bool) {
	for _, symbol := range typ.Symbols {
		if symbol.Name == text {
			return e.appendSymbol(dst, symbol), true
		}
	}
	if e.rendered && typ.Logical != logical.UUID && typ.Logical != logical.Decimal {
		if value, ok := unrendered(typ, text); ok {
			return e.scalar(dst, typ, value)
		}
	}
	if typ.Logical != "" && !(blank.Type{Logical: typ.Logical, Allowed: typ.Allowed}).Admits(text) {
		return nil, false
	}
	if typ.Kind == wire.KindFixed && typ.Logical == logical.UUID {
		b, err := hex.DecodeString(strings.ReplaceAll(text, "-", ""))
		return append(dst, b...), err == nil && len(b) == typ.Size
	}
	return append(e.appendLength(dst, len(text)), text...), typ.Kind == wire.KindString
}

func (e *encoder) decimal(dst []byte, typ *wire.Type, number json.Number) ([]byte, bool) {
	b, ok := exact.Decimal(number, typ.Scale, typ.Precision)
	if ok && typ.Kind == wire.KindFixed {
		b, ok = exact.Widen(b, typ.Size)
	}
	if !ok {
		return nil, false
	}
	return e.scalar(dst, typ, b)
}

func (e *encoder) number(dst []byte, typ *wire.Type, number json.Number) ([]byte, bool) {
	if typ.Kind == wire.KindFloat || typ.Kind == wire.KindDouble {
		nearest, err := strconv.ParseFloat(string(number), 8*width(typ.Kind))
		dst, ok := e.scalar(dst, typ, nearest)
		return dst, ok && err == nil
	}
	integer, ok := exact.Unscaled(number, 0)
	switch {
	case ok && integer.IsInt64():
		return e.encodeInteger(dst, typ, integer.Int64())
	case ok && integer.IsUint64() && typ.Kind == wire.KindUint64:
		return binary.AppendUvarint(dst, integer.Uint64()), true
	case ok && integer.IsUint64() && typ.Kind == wire.KindFixed64:
		return binary.LittleEndian.AppendUint64(dst, integer.Uint64()), true
	}
	return nil, false
}

func (e *encoder) appendSymbol(dst []byte, symbol wire.Symbol) []byte {
	if e.avro {
		return binary.AppendVarint(dst, int64(symbol.Number))
	}
	return binary.AppendUvarint(dst, uint64(symbol.Number))
}

func (e *encoder) encodeInteger(dst []byte, typ *wire.Type, v int64) (encoded []byte, ok bool) {
	switch typ.Kind {
	case wire.KindFloat, wire.KindDouble:
		return e.scalar(dst, typ, float64(v))
	case wire.KindInt, wire.KindInt32, wire.KindSfixed32:
		ok = v == int64(int32(v))
	case wire.KindEnum: // Protobuf keeps a number that has no symbol
		ok = !e.avro && v == int64(int32(v))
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
