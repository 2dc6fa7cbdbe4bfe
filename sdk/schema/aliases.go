package schema

import (
	"maps"
	"slices"
)

// A record is what a schema says of an Avro record or a Protobuf message, beyond its layout.
type record struct {
	index   int // among the types
	name    string
	aliases []string      // full names
	fields  []recordField // in the order of the type's
}

type recordField struct {
	name    string
	aliases []string
	// hasTag reports whether the schema's text gives the field one of Confluent's tags.
	hasTag func(tag string) bool
}

// renames links each name with its aliases, in both directions.
type renames map[string][]string

func (r renames) link(name string, aliases []string) {
	for _, alias := range aliases {
		r[name] = append(r[name], alias)
		r[alias] = append(r[alias], name)
	}
}

// reachable returns the names that a chain of links leads to, with the first.
func (r renames) reachable(name string) []string {
	names := []string{name}
	seen := map[string]bool{name: true}
	for i := 0; i < len(names); i++ {
		for _, next := range r[names[i]] {
			if !seen[next] {
				seen[next] = true
				names = append(names, next)
			}
		}
	}
	return names
}

// FollowAliases lets paths find an Avro field by the names that it has in other
// versions of its record. An old version does not know the later names, so they have
// to come from the others. A record counts as a version if it has the same full name,
// or if aliases link the two; all else in others is passed over. Call it before Layout.
func (c *Compiled) FollowAliases(others ...*Compiled) {
	recordRenames := renames{}
	versions := map[string][]record{}
	for _, each := range append([]*Compiled{c}, others...) {
		for _, r := range each.records {
			recordRenames.link(r.name, r.aliases)
			versions[r.name] = append(versions[r.name], r)
		}
	}
	// Records that aliases link share their fields' renames, which are gathered once.
	fieldRenames := map[string]renames{}
	for _, own := range c.records {
		if fieldRenames[own.name] == nil {
			shared := renames{}
			for _, name := range recordRenames.reachable(own.name) {
				fieldRenames[name] = shared
				for _, version := range versions[name] {
					for _, f := range version.fields {
						shared.link(f.name, f.aliases)
					}
				}
			}
			fieldRenames[own.name] = shared
		}
		c.layout.Types[own.index].Aliases = own.otherNames(fieldRenames[own.name])
	}
}

// otherNames returns the aliases of each field that has some. A name can be used
// again after a rename, so each goes to one field only: to the field that has it, else
// to the first that declares it as an alias, else to the one that is fewest renames away.
func (r record) otherNames(links renames) map[string][]string {
	if len(links) == 0 {
		return nil
	}
	owners := map[string]string{}
	var queue []string
	claim := func(owner string, names ...string) {
		for _, name := range names {
			if _, taken := owners[name]; !taken {
				owners[name] = owner
				queue = append(queue, name)
			}
		}
	}
	for _, f := range r.fields {
		claim(f.name, f.name)
	}
	for _, f := range r.fields {
		claim(f.name, f.aliases...)
	}
	for i := 0; i < len(queue); i++ {
		claim(owners[queue[i]], links[queue[i]]...)
	}
	aliases := map[string][]string{}
	for _, name := range slices.Sorted(maps.Keys(owners)) {
		if owner := owners[name]; owner != name {
			aliases[owner] = append(aliases[owner], name)
		}
	}
	return aliases
}

// stringsOf returns the strings of a JSON list, or the one string that stands in its place.
func stringsOf(value any) []string {
	list, isList := value.([]any)
	if !isList {
		list = []any{value}
	}
	var texts []string
	for _, item := range list {
		if text, ok := item.(string); ok {
			texts = append(texts, text)
		}
	}
	return texts
}
