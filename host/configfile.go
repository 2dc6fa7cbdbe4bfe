package host

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/sdk/textfile"
)

// maxConfigFile is four times what Connect can store for a connector.
const maxConfigFile = 4 << 20

// ReadConfig reads a file as Kafka Connect writes it: connector JSON, either
// {"name": …, "config": {…}} or flat, or Java properties. The content decides,
// not the file's name. The error matches [explain.ErrUsage] and quotes no value.
func ReadConfig(path string) (Config, error) {
	raw, err := textfile.Read(path, maxConfigFile)
	var config Config
	if err == nil {
		config, err = parseConfig(raw)
	}
	if err != nil {
		return nil, explain.Usagef("configuration file %q: %w", path, err)
	}
	return config, nil
}

// jsonStart allows for comments, so that JSON with some is refused as JSON.
var jsonStart = regexp.MustCompile(`^([\s\pZ\p{Cf}]|(//|#).*\n|/\*(?s:.*?)\*/)*[{\[]`)

func parseConfig(raw []byte) (Config, error) {
	text, err := textfile.Decode(raw)
	if err != nil {
		return nil, err
	}
	if bytes.HasPrefix(bytes.TrimSpace(text), []byte("```")) {
		return nil, errors.New("it is wrapped in Markdown's ``` lines; remove them")
	}
	parse := parseChainProperties
	if jsonStart.Match(text) {
		parse = parseConnectorJSON
	}
	values, err := parse(text)
	if err != nil {
		return nil, err
	}
	if len(values) == 0 {
		return nil, errors.New("it holds no settings")
	}
	config, spellings := Config{}, map[string]string{}
	for _, key := range slices.Sorted(maps.Keys(values)) {
		folded, value := strings.ToLower(strings.TrimSpace(key)), trimValue(key, values[key])
		if other, seen := spellings[folded]; !seen {
			spellings[folded], config[canonicalKey(key)] = key, value
		} else if config[canonicalKey(other)] != value {
			return nil, fmt.Errorf("%q and %q are one key with two values; remove one", other, key)
		}
	}
	return config, nil
}

func parseConnectorJSON(text []byte) (map[string]string, error) {
	if err := textfile.CheckJSON(text, 1); err != nil {
		return nil, err
	}
	var outer map[string]json.RawMessage
	if json.Unmarshal(text, &outer) != nil {
		return nil, errors.New(`it must hold one JSON object, such as {"name": "…", "config": {…}}`)
	}
	// Beside "config", Connect ignores all but the name: its REST replies carry "tasks" and "type".
	members := outer
	var outerName json.RawMessage
	for key, value := range outer {
		switch key = strings.ToLower(strings.TrimSpace(key)); {
		case key == "name":
			outerName = value
		case key == "config" && value[0] == '{':
			members = nil
			if err := json.Unmarshal(value, &members); err != nil {
				return nil, err
			}
		}
	}
	values := map[string]string{}
	for _, key := range slices.Sorted(maps.Keys(members)) {
		if err := store(values, key, members[key]); err != nil {
			return nil, err
		}
	}
	if outerName != nil {
		inner, hasInner := take(values, "name")
		if err := store(values, "name", outerName); err != nil {
			return nil, err
		}
		if hasInner && strings.TrimSpace(inner) != strings.TrimSpace(values["name"]) {
			return nil, errors.New(`the name beside "config" and the name inside it differ; remove one`)
		}
	}
	return values, nil
}

// store keeps numbers and booleans as they were written, and takes null as unset.
func store(values map[string]string, key string, value json.RawMessage) error {
	switch value[0] {
	case '{', '[':
		return fmt.Errorf(`the value of %q must be a string; write a list as "a,b"`, key)
	case '"':
		var s string
		if err := json.Unmarshal(value, &s); err != nil {
			return err
		}
		values[key] = s
	case 'n':
	default:
		values[key] = string(value)
	}
	return nil
}
