package blank

import (
	"cmp"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/kmend/kmend/sdk/internal/logical"
)

// Type is what a schema, or a value's place, says beyond its encoding. The zero Type says nothing.
type Type struct {
	Logical string
	Allowed []string // the symbols of an enum or a set
	// Base64 says that a JSON string stands for bytes.
	Base64 bool
}

var errNoSymbols = errors.New("is an enum whose schema lists no symbols, so no blank is known to be valid")

// Structural reports whether a value tells readers how to read its neighbours, and so must stay.
func (t Type) Structural(isOneLetter bool) bool {
	return t.Logical == logical.Structural || t.Logical == logical.Operation && isOneLetter
}

// Text returns the blank of a string, as long as the old one where the type has
// such a value. ok is false if any text will do.
func (t Type) Text(old string) (blank string, ok bool, err error) {
	if old == "" {
		return "", true, nil
	}
	if t.Base64 || t.Logical == logical.Base64 || t.Logical == logical.WKB {
		return t.base64(old)
	}
	switch t.Logical {
	case logical.Enum, logical.EnumSet, logical.Numeral, logical.Currency, logical.RegexOptions:
		blank, err = t.EmptyText(old)
		return blank, true, err
	case logical.Identifier:
		return exes(len(old)), true, nil
	case logical.Ltree:
		return words(len(old), '.'), true, nil
	case logical.TextSearch:
		return words(len(old), ' '), true, nil
	case logical.XML:
		if len(old) < len("<x/>") {
			return exes(len(old)), true, nil
		}
		return "<x" + strings.Repeat(" ", len(old)-len("<x/>")) + "/>", true, nil
	case logical.Range:
		if len(old) < len("empty") {
			return "(,)", true, nil
		}
		return "empty" + strings.Repeat(" ", len(old)-len("empty")), true, nil
	}
	blank, ok = Shape(old)
	least, constrained := leastTexts[t.Logical]
	switch {
	case ok || !constrained || t.Logical == logical.JSON:
		return blank, ok, nil
	case old == "infinity" || old == "-infinity": // PostgreSQL's times; no finite one is as short
		return "infinity", true, nil
	}
	return least, true, nil
}

// leastTexts has the zero of each type that does not admit the empty string.
var leastTexts = map[string]string{
	logical.JSON: "{}", logical.UUID: nilUUID, logical.XML: "<x/>", logical.Range: "empty",
	logical.IPAddress: "0.0.0.0", logical.MACAddress: "00:00:00:00:00:00", logical.Numeral: "0", logical.Currency: "XXX",
	logical.ObjectID: "000000000000000000000000",
	logical.Date:     epoch + "Z", logical.Time: "00:00:00Z", logical.Timestamp: epoch + "T00:00:00Z", logical.Interval: "P0Y0M0DT0H0M0S",
}

// EmptyText returns the empty string, or the zero of a type that does not admit that.
func (t Type) EmptyText(old string) (string, error) {
	switch {
	case t.Base64 || t.Logical == logical.WKB:
		blank, _, err := t.base64(old)
		return blank, err
	case t.Logical == logical.Enum && len(t.Allowed) == 0:
		return "", errNoSymbols
	case t.Logical == logical.Enum:
		return slices.MinFunc(t.Allowed, CompareSymbols), nil
	}
	return leastTexts[t.Logical], nil
}

// CompareSymbols orders an enum's symbols as blanks. The shortest comes first, as
// it fits in the place of every other, unless it would read as consent.
func CompareSymbols(a, b string) int {
	rank := func(symbol string) int {
		if slices.Contains([]string{"true", "yes", "y"}, strings.ToLower(symbol)) {
			return 1
		}
		return 0
	}
	return cmp.Or(rank(a)-rank(b), len(a)-len(b))
}

// LongSet spells a set of one symbol in n bytes or a few less, for where the empty set is too short.
func (t Type) LongSet(n int) string {
	if len(t.Allowed) == 0 {
		return ""
	}
	item := slices.MinFunc(t.Allowed, CompareSymbols) + ","
	return strings.TrimSuffix(strings.Repeat(item, (n+1)/len(item)), ",")
}

func (t Type) base64(old string) (blank string, ok bool, err error) {
	data, err := base64.StdEncoding.DecodeString(old)
	if err != nil || t.Logical != logical.WKB {
		return zeroBase64(old), true, nil
	}
	data, err = t.Bytes(data)
	return base64.StdEncoding.EncodeToString(data), true, err
}

// words returns n bytes of words that are short enough for PostgreSQL.
func words(n int, separator byte) string {
	const wordSize = 200
	text := []byte(exes(n))
	for i := wordSize; i < n-1; i += wordSize {
		text[i] = separator
	}
	return string(text)
}

// Bytes returns the blank of bytes, which is as long as they are.
func (t Type) Bytes(old []byte) ([]byte, error) {
	blank := make([]byte, len(old))
	switch {
	case t.Logical == logical.WKB && len(old) > 0:
		return blank, copyGeometry(blank, old)
	case t.Logical == logical.BigDecimal && len(old) >= 3:
		// The length of the digits, the digits, and a scale of one byte.
		width := len(binary.AppendVarint(nil, int64(len(old)-2)))
		binary.PutVarint(blank, int64(len(old)-1-width))
		for i := range width - 1 {
			blank[i] |= 0x80
		}
	}
	return blank, nil
}

// Number returns the blank of a number.
func (t Type) Number() int64 {
	switch t.Logical {
	case logical.Ordinal:
		return 1
	case logical.Year:
		return 1970
	}
	return 0
}

var (
	isLtree = whole(`([\pL\pN_-]+(\.[\pL\pN_-]+)*)?`)
	isRange = whole(`empty *|[\[(][^,]*,[^,]*[\])]`)
	isXML   = whole(`[^<&]*|(?s)\s*<.*>\s*`)
)

// Admits reports whether a string has the form of the type.
func (t Type) Admits(text string) bool {
	if t.Base64 {
		_, err := base64.StdEncoding.DecodeString(text)
		return err == nil
	}
	switch t.Logical {
	case logical.Enum:
		return len(t.Allowed) == 0 || slices.Contains(t.Allowed, text)
	case logical.EnumSet:
		return text == "" || len(t.Allowed) == 0 || !slices.ContainsFunc(strings.Split(text, ","), func(s string) bool { return !slices.Contains(t.Allowed, s) })
	case logical.JSON:
		return json.Valid([]byte(text))
	case logical.UUID:
		return isUUID(text)
	case logical.Date:
		return parses(text, "2006-01-02Z07:00", time.DateOnly)
	case logical.Time:
		return parses(text, "15:04:05Z07:00", "15:04Z07:00")
	case logical.Timestamp:
		return parses(text, time.RFC3339, "2006-01-02T15:04Z07:00")
	case logical.Interval:
		return isInterval(text)
	case logical.IPAddress:
		_, ok := ipShape(text)
		return ok
	case logical.MACAddress:
		return isMAC(text)
	case logical.ObjectID:
		return len(text) == len(leastTexts[t.Logical]) && isHex(text)
	case logical.Numeral:
		return isNumber(text)
	case logical.Ltree:
		return isLtree(text)
	case logical.Range:
		return isRange(text)
	case logical.XML:
		return isXML(text)
	}
	return true
}

func parses(text string, layouts ...string) bool {
	return slices.ContainsFunc(layouts, func(layout string) bool {
		_, err := time.Parse(layout, text)
		return err == nil
	})
}
