package schema

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/kmend/kmend/sdk/wire"
)

// maxScale is far above any database's, and bounds a decimal's text.
const maxScale = 100_000

var avroPrimitives = map[string]wire.Kind{
	"null": wire.KindNull, "boolean": wire.KindBoolean, "int": wire.KindInt, "long": wire.KindLong,
	"float": wire.KindFloat, "double": wire.KindDouble, "string": wire.KindString, "bytes": wire.KindBytes,
}

type avroCompiler struct{ table }

func compileAvro(text string, references []string) (types []wire.Type, root int, err error) {
	c := avroCompiler{table: table{named: map[string]int{}}}
	// The schema itself comes last, so that its definitions win.
	for i, each := range append(slices.Clone(references), text) {
		tree, err := parseJSON(each)
		if err != nil && i < len(references) {
			err = fmt.Errorf("in a reference, %w", err)
		}
		if err != nil {
			return nil, 0, err
		}
		root = c.compile(tree, "", 0)
	}
	for name, index := range c.named {
		// Like Java, look for a name that its namespace lacks among those without one.
		if bare, ok := c.named[name[strings.LastIndexByte(name, '.')+1:]]; ok && c.types[index].Kind == wire.KindUndefined {
			c.types[index] = c.types[bare]
			c.spendOnCopy(&c.types[bare])
		}
	}
	return c.types, root, c.err
}

// spendOnCopy counts what a plugin will be sent twice.
func (c *avroCompiler) spendOnCopy(typ *wire.Type) {
	const overhead = 32
	for i := 0; i < len(typ.Fields) && c.spend(overhead+len(typ.Fields[i].Name)); i++ {
	}
	for i := 0; i < len(typ.Symbols) && c.spend(overhead+len(typ.Symbols[i].Name)); i++ {
	}
}

func (c *avroCompiler) fail(text string) int {
	c.err = cmp.Or(c.err, errors.New(text))
	return 0
}

func (c *avroCompiler) compile(tree any, namespace string, depth int) int {
	if depth > maxDepth {
		return c.fail(errTooDeep.Error())
	}
	switch tree := tree.(type) {
	case string:
		if kind, ok := avroPrimitives[tree]; ok {
			return c.add(wire.Type{Kind: kind})
		}
		return c.name(c.fullName(tree, namespace))
	case []any:
		union := wire.Type{Kind: wire.KindUnion}
		for _, branch := range tree {
			if _, nested := branch.([]any); nested {
				return c.fail("a union holds a union")
			}
			union.Branches = append(union.Branches, c.compile(branch, namespace, depth+1))
		}
		return c.add(union)
	case map[string]any:
		return c.object(tree, namespace, depth+1)
	}
	return c.fail("a type is missing, or is no name, list or object")
}

func (c *avroCompiler) fullName(name, namespace string) string {
	if namespace == "" || strings.Contains(name, ".") {
		return strings.TrimPrefix(name, ".")
	}
	return c.join(namespace, name)
}

func (c *avroCompiler) object(tree map[string]any, namespace string, depth int) int {
	kind, isName := tree["type"].(string)
	typ := wire.Type{Kind: avroPrimitives[kind]}
	switch logical, _ := tree["logicalType"].(string); {
	case tree["connect.name"] == embeddedJSON:
		typ.Logical = "json"
	case logical == "decimal" || logical == "uuid":
		scale, _ := number(tree["scale"])
		typ.Logical, typ.Scale = logical, int(min(max(scale, 0), maxScale))
	}
	switch {
	case !isName:
		return c.fail(`an object's "type" is not a name`)
	case typ.Kind != wire.KindUndefined:
		return c.add(typ)
	case kind == "array":
		return c.add(wire.Type{Kind: wire.KindArray, Items: c.compile(tree["items"], namespace, depth)})
	case kind == "map":
		return c.mapOf(c.add(wire.Type{Kind: wire.KindString}), c.compile(tree["values"], namespace, depth))
	case kind != "record" && kind != "error" && kind != "enum" && kind != "fixed":
		return c.name(c.fullName(kind, namespace))
	}
	name, _ := tree["name"].(string)
	if own, ok := tree["namespace"].(string); ok {
		namespace = own
	}
	name = c.fullName(name, namespace)
	index := c.name(name)
	c.define(&typ, kind, tree, name[:max(0, strings.LastIndexByte(name, '.'))], depth)
	c.types[index] = typ
	return index
}

func (c *avroCompiler) define(typ *wire.Type, kind string, tree map[string]any, namespace string, depth int) {
	switch kind {
	case "fixed":
		size, ok := number(tree["size"])
		if !ok || size < 0 || size > math.MaxInt32 {
			c.fail("a fixed has no size")
			return
		}
		typ.Kind, typ.Size = wire.KindFixed, int(size)
	case "enum":
		symbols, _ := tree["symbols"].([]any)
		typ.Kind = wire.KindEnum
		for i, symbol := range symbols {
			typ.Symbols = append(typ.Symbols, wire.Symbol{Name: fmt.Sprint(symbol), Number: int32(i)})
		}
	default:
		fields, ok := tree["fields"].([]any)
		if typ.Kind = wire.KindRecord; !ok {
			c.fail("a record has no list of fields")
		}
		for _, field := range fields {
			members, _ := field.(map[string]any)
			name, _ := members["name"].(string)
			typ.Fields = append(typ.Fields, wire.Field{Name: name, Type: c.compile(members["type"], namespace, depth)})
		}
	}
}

// number takes one in quotes too.
func number(value any) (float64, bool) {
	if text, ok := value.(string); ok {
		n, err := strconv.Atoi(text)
		return float64(n), err == nil
	}
	n, ok := value.(float64)
	return n, ok
}
