package schema

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// maxVisits bounds the search of a JSON Schema whose references fan out.
const maxVisits = 1 << 20

// embeddedPaths finds the strings of a JSON Schema that are marked as JSON. It
// follows each reference within a text once on a path, and none between texts.
func embeddedPaths(text string) ([]string, error) {
	s := jsonSearch{following: map[string]bool{}}
	if err := json.Unmarshal([]byte(text), &s.root); err != nil {
		return nil, fmt.Errorf("it is not JSON: %w", err)
	}
	if !strings.Contains(text, embeddedJSON) {
		return nil, nil
	}
	if s.search(s.root, nil); s.visits > maxVisits {
		return nil, errors.New("its references lead to more than a million places")
	}
	slices.Sort(s.found)
	return slices.Compact(s.found), nil
}

type jsonSearch struct {
	root      any
	following map[string]bool
	visits    int
	found     []string
}

func (s *jsonSearch) search(tree any, path []string) {
	node, _ := tree.(map[string]any)
	if s.visits++; node == nil || s.visits > maxVisits {
		return
	}
	if node["title"] == embeddedJSON {
		s.found = append(s.found, strings.Join(path, "."))
	}
	if ref, _ := node["$ref"].(string); strings.HasPrefix(ref, "#") && !s.following[ref] && len(s.following) < maxDepth {
		target := s.root
		for _, name := range strings.Split(ref, "/")[1:] {
			members, _ := target.(map[string]any)
			target = members[strings.NewReplacer("~1", "/", "~0", "~").Replace(name)]
		}
		s.following[ref] = true
		s.search(target, path)
		delete(s.following, ref)
	}
	for _, keyword := range []string{"oneOf", "anyOf", "allOf"} {
		branches, _ := node[keyword].([]any)
		for _, branch := range branches {
			s.search(branch, path)
		}
	}
	properties, _ := node["properties"].(map[string]any)
	for _, name := range slices.Sorted(maps.Keys(properties)) {
		s.search(properties[name], append(path, "`"+strings.ReplaceAll(name, "`", "``")+"`"))
	}
	s.search(node["items"], append(path, "*"))
	if len(properties) == 0 {
		s.search(node["additionalProperties"], append(path, "*"))
	}
}
