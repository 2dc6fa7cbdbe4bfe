package schema

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/kmend/kmend/sdk/textfile"
	"github.com/kmend/kmend/sdk/wire"
)

// visitCost lets the search of a JSON Schema whose references fan out end within a million places.
const visitCost = maxExpansion >> 20

// withoutComments allows them, as Avro's own parser does.
func withoutComments(text string) []byte {
	b := []byte(text)
	if json.Valid(b) {
		return b
	}
	return stringOrComment.ReplaceAllFunc(b, func(found []byte) []byte {
		if found[0] != '/' {
			return found
		}
		return bytes.Map(func(r rune) rune { // so that places stay the same
			if r == '\n' {
				return r
			}
			return ' '
		}, found)
	})
}

func parseJSON(text string) (tree any, err error) {
	b := withoutComments(text)
	if err := json.Unmarshal(b, &tree); err != nil {
		return nil, cmp.Or(textfile.CheckJSON(b, 1), err)
	}
	return tree, nil
}

// compileJSON passes the texts on, since only a plugin that writes new values needs their rules.
func compileJSON(layout *wire.Schema, text string, references []string) (err error) {
	layout.Source = string(withoutComments(text))
	for _, reference := range references {
		layout.References = append(layout.References, string(withoutComments(reference)))
	}
	layout.EmbeddedJSON, err = embeddedPaths(text)
	return err
}

// embeddedPaths finds the strings of a JSON Schema that are marked as JSON. It
// follows each reference within a text once on a path, and none between texts.
func embeddedPaths(text string) ([]string, error) {
	root, err := parseJSON(text)
	if err != nil || !strings.Contains(text, embeddedJSON) {
		return nil, err
	}
	s := jsonSearch{root: root, following: map[string]bool{}}
	s.search(root, "", 0)
	slices.Sort(s.found)
	return slices.Compact(s.found), s.err
}

type jsonSearch struct {
	budget
	root      any
	following map[string]bool
	found     []string
}

func (s *jsonSearch) search(tree any, path string, depth int) {
	node, _ := tree.(map[string]any)
	if node != nil && depth > maxDepth {
		s.err = cmp.Or(s.err, errTooDeep)
	}
	if !s.spend(visitCost) || node == nil {
		return
	}
	if node["title"] == embeddedJSON {
		s.found = append(s.found, path)
	}
	if ref, _ := node["$ref"].(string); s.spend(len(ref)) && strings.HasPrefix(ref, "#") && !s.following[ref] {
		target := s.root
		for _, name := range strings.Split(ref, "/")[1:] {
			members, _ := target.(map[string]any)
			target = members[strings.ReplaceAll(strings.ReplaceAll(name, "~1", "/"), "~0", "~")]
		}
		s.following[ref] = true
		s.search(target, path, depth+1)
		delete(s.following, ref)
	}
	for _, keyword := range []string{"oneOf", "anyOf", "allOf"} {
		branches, _ := node[keyword].([]any)
		for _, branch := range branches {
			s.search(branch, path, depth+1)
		}
	}
	properties, _ := node["properties"].(map[string]any)
	for _, name := range slices.Sorted(maps.Keys(properties)) {
		s.search(properties[name], s.join(path, "`"+strings.ReplaceAll(name, "`", "``")+"`"), depth+1)
	}
	elements := []any{node["items"]}
	if len(properties) == 0 {
		elements = append(elements, node["additionalProperties"])
	}
	for _, element := range elements {
		if element != nil {
			s.search(element, s.join(path, "*"), depth+1)
		}
	}
}
