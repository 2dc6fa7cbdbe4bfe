package schema

import (
	"bytes"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
	pb "google.golang.org/protobuf/types/descriptorpb"

	"github.com/kmend/kmend/sdk/wire"
)

// tagsMember holds a field's tags in Avro and in JSON Schema.
const tagsMember = "confluent:tags"

// MarkEncrypted applies one of a registry's ENCRYPT rules. It concerns the strings and
// bytes of each field that has one of ruleTags or, if there are none, of every field.
// A field has the tags that the schema's text gives it, and those that metadataTags
// lists under a pattern for its full name. Call it before Layout.
func (c *Compiled) MarkEncrypted(ruleTags []string, metadataTags map[string][]string) {
	var patterns []string
	for pattern, tags := range metadataTags {
		if overlap(tags, ruleTags) {
			patterns = append(patterns, pattern)
		}
	}
	if len(ruleTags) == 0 {
		patterns = []string{"**"}
	}
	if c.layout.Encoding == wire.JSON {
		c.markEncryptedMembers(ruleTags, patterns)
		return
	}
	matches := wildcardMatcher(patterns)
	for _, r := range c.records {
		for i, f := range r.fields {
			if slices.ContainsFunc(ruleTags, f.hasTag) || matches(r.name+"."+f.name) {
				c.markEncryptedType(c.layout.Types[r.index].Fields[i].Type)
			}
		}
	}
}

func overlap(a, b []string) bool {
	return slices.ContainsFunc(a, func(item string) bool { return slices.Contains(b, item) })
}

// markEncryptedType stops at a record, whose fields have tags of their own. Only named
// types are shared between fields, so no other field's string is marked.
func (c *Compiled) markEncryptedType(index int) {
	switch typ := &c.layout.Types[index]; typ.Kind {
	case wire.KindString, wire.KindBytes:
		typ.Encrypted = true
		c.layout.Encrypted = true
	case wire.KindArray:
		c.markEncryptedType(typ.Items)
	case wire.KindMap:
		for _, f := range c.layout.Types[typ.Items].Fields {
			// Protobuf can declare an entry whose value is a map of such entries.
			if f.Number == 2 && (c.layout.Encoding == wire.Avro || c.layout.Types[f.Type].Kind != wire.KindMap) {
				c.markEncryptedType(f.Type)
			}
		}
	case wire.KindUnion:
		for _, branch := range typ.Branches {
			c.markEncryptedType(branch)
		}
	default:
	}
}

// wildcards turns a pattern that regexp.QuoteMeta has quoted into a regular expression.
// As in Confluent's clients, * and ? stay within one part of a dotted name, and ** does not.
var wildcards = strings.NewReplacer(`\*\*\.\*`, `.*`, `\*\*`, `.*`, `\*`, `[^.]*`, `\?`, `[^.]`)

func wildcardMatcher(patterns []string) func(name string) bool {
	var expressions []string
	for _, pattern := range patterns {
		expressions = append(expressions, wildcards.Replace(regexp.QuoteMeta(pattern)))
	}
	expression, err := regexp.Compile("^(?:" + strings.Join(expressions, "|") + ")$")
	if err != nil { // it is too large; taking every field for encrypted hides nothing
		return func(string) bool { return true }
	}
	return expression.MatchString
}

// markEncryptedMembers goes by a property's name alone, wherever it is declared. Its
// paths could not all be listed, as references may be recursive or lead to other texts.
func (c *Compiled) markEncryptedMembers(ruleTags, patterns []string) {
	var lastParts []string
	for _, pattern := range patterns {
		last := pattern[strings.LastIndexByte(pattern, '.')+1:]
		if at := strings.LastIndex(last, "**"); at >= 0 {
			last = last[at:]
		}
		lastParts = append(lastParts, last)
	}
	matches := wildcardMatcher(lastParts)
	names := map[string]bool{}
	for _, name := range c.layout.EncryptedMembers {
		names[name] = true
	}
	for _, text := range c.jsonTexts {
		root, _ := parseJSON(text) // a reference that is no JSON declares nothing
		eachProperty(root, func(name string, declared any) {
			if matches(name) || isTagged(root, declared, ruleTags, map[string]bool{}) {
				names[name] = true
			}
		})
	}
	c.layout.EncryptedMembers = slices.Sorted(maps.Keys(names))
	c.layout.Encrypted = len(names) > 0
}

func eachProperty(tree any, visit func(name string, declared any)) {
	switch tree := tree.(type) {
	case []any:
		for _, item := range tree {
			eachProperty(item, visit)
		}
	case map[string]any:
		properties, _ := tree["properties"].(map[string]any)
		for name, declared := range properties {
			visit(name, declared)
		}
		for _, member := range tree {
			eachProperty(member, visit)
		}
	}
}

// isTagged looks at a property's own declaration, with its branches and what it refers to within the text.
func isTagged(root, declared any, tags []string, followed map[string]bool) bool {
	if branches, isList := declared.([]any); isList {
		return slices.ContainsFunc(branches, func(branch any) bool { return isTagged(root, branch, tags, followed) })
	}
	node, isObject := declared.(map[string]any)
	if !isObject {
		return false
	}
	parts := []any{node["oneOf"], node["anyOf"], node["allOf"], node["items"]}
	if ref, _ := node["$ref"].(string); strings.HasPrefix(ref, "#") && !followed[ref] && len(followed) < maxDepth {
		followed[ref] = true
		parts = append(parts, resolvePointer(root, ref))
	}
	return overlap(stringsOf(node[tagsMember]), tags) || isTagged(root, parts, tags, followed)
}

// resolvePointer returns what a reference such as #/definitions/a leads to, or nil.
func resolvePointer(root any, ref string) any {
	target := root
	for _, name := range strings.Split(ref, "/")[1:] {
		members, _ := target.(map[string]any)
		target = members[strings.ReplaceAll(strings.ReplaceAll(name, "~1", "/"), "~0", "~")]
	}
	return target
}

// protobufTags searches the option confluent.field_meta. No definition of the option is
// linked, so it is still text or, in a descriptor, the bytes of an unknown field.
func protobufTags(options *pb.FieldOptions) func(tag string) bool {
	return func(tag string) bool {
		const tagsNumber = 3 // in confluent.Meta
		encoded := protowire.AppendString(protowire.AppendTag(nil, tagsNumber, protowire.BytesType), tag)
		if bytes.Contains(options.ProtoReflect().GetUnknown(), encoded) {
			return true
		}
		return slices.ContainsFunc(options.GetUninterpretedOption(), func(o *pb.UninterpretedOption) bool {
			if len(o.GetName()) == 0 || !strings.HasSuffix(o.GetName()[0].GetNamePart(), "field_meta") {
				return false
			}
			aggregate := o.GetAggregateValue()
			return string(o.GetStringValue()) == tag || strings.Contains(aggregate, strconv.Quote(tag)) || strings.Contains(aggregate, "'"+tag+"'")
		})
	}
}
