package registry

import (
	"encoding/json"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// withName returns a JSON Schema with the name that others refer to it by. A layout
// carries only the texts of references, so the name goes into the text, as the member kmend.name.
func withName(text, name string) string {
	var members map[string]json.RawMessage
	if json.Unmarshal([]byte(text), &members) != nil || members == nil {
		return text
	}
	members["kmend.name"], _ = json.Marshal(name) // a string cannot fail
	named, _ := json.Marshal(members)             // nor can what was just read
	return string(named)
}

// jsonReferences returns those of a folder's JSON files that a schema may refer to, directly
// or not: each whose file name or $id it mentions. Files with tags always count, as an ENCRYPT rule may need them.
func jsonReferences(text string, files map[string]string) (references []string) {
	taken := map[string]bool{}
	names := slices.Sorted(maps.Keys(files))
	for queue := []string{text}; len(queue) > 0; queue = queue[1:] {
		refers := strings.Contains(queue[0], `"$ref"`)
		for _, name := range names {
			if !taken[name] && (strings.Contains(files[name], `"confluent:tags"`) || refers && mentions(queue[0], name, files[name])) {
				taken[name] = true
				references = append(references, withName(files[name], name))
				queue = append(queue, files[name])
			}
		}
	}
	return references
}

func mentions(text, name, file string) bool {
	id := gjson.Get(file, "$id").Str
	return strings.Contains(text, path.Base(name)) || id != "" && strings.Contains(text, path.Base(id))
}
