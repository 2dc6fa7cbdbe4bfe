package host

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/sdk/textfile"
)

// reference is Connect's ${provider:[path:]key}. ${topic} is none.
var reference = regexp.MustCompile(`\$\{([A-Za-z][\w.-]*):([^}]*)\}`)

// Expand fills in ${env:NAME}, ${file:PATH:KEY} and ${directory:PATH:FILE}, once,
// as Kafka Connect's providers do. Connect keeps as text what it cannot fill in;
// here that is an error, which never quotes a filled-in value.
func Expand(value string) (string, error) {
	return expand(value, func(string) {})
}

func expand(value string, filled func(string)) (string, error) {
	var first error
	value = reference.ReplaceAllStringFunc(value, func(text string) string {
		m := reference.FindStringSubmatch(text)
		found, err := provide(strings.ToLower(m[1]), m[2])
		if err != nil {
			first = cmp.Or(first, err)
		}
		filled(found)
		return found
	})
	return value, first
}

func provide(provider, argument string) (string, error) {
	path, key, hasPath := strings.Cut(argument, ":")
	switch {
	case provider == "env" && hasPath:
		return "", errors.New("write ${env:NAME}; it takes no default")
	case provider == "env":
		if value, ok := os.LookupEnv(strings.TrimSpace(argument)); ok {
			return value, nil
		}
		return "", fmt.Errorf("the environment variable %q is not set; export it", argument)
	case provider != "file" && provider != "directory":
		return "", fmt.Errorf("kmend lacks the provider %q; use ${env:NAME}, ${file:PATH:KEY} or ${directory:PATH:FILE}", provider)
	case !hasPath:
		return "", fmt.Errorf("write ${%s:PATH:KEY}", provider)
	case provider == "directory":
		path = filepath.Join(path, key)
	}
	text, err := textfile.Read(path, maxConfigFile)
	if err == nil {
		text, err = textfile.Decode(text)
	}
	if err != nil {
		return "", fmt.Errorf("file %q: %w", path, err)
	}
	if provider == "directory" {
		return strings.TrimSpace(string(text)), nil
	}
	values, err := parseProperties(text)
	if err != nil {
		return "", fmt.Errorf("file %q: %w", path, err)
	}
	key = strings.TrimSpace(key)
	spellings := []string{key}
	if _, ok := values[key]; !ok {
		spellings = slices.DeleteFunc(slices.Collect(maps.Keys(values)), func(k string) bool { return !strings.EqualFold(strings.TrimSpace(k), key) })
	}
	if len(spellings) != 1 {
		return "", fmt.Errorf("file %q has no key %q; it must have a line KEY=VALUE", path, key)
	}
	return strings.TrimSpace(values[spellings[0]]), nil
}

// chainPrefixes begin the keys that a chain reads.
var chainPrefixes = []string{"transforms", "predicates", "key.converter", "value.converter", "tasks.max", "plugin."}

// expanded returns a copy with the chain's keys filled in, and the values that
// providers gave. Other keys stay: this machine may lack what they refer to.
func (c Config) expanded() (filled Config, provided []string, err error) {
	filled = maps.Clone(c)
	var problems []error
	for _, key := range slices.Sorted(maps.Keys(c)) {
		if !slices.ContainsFunc(chainPrefixes, func(p string) bool { return strings.HasPrefix(key, p) }) {
			continue
		}
		filled[key], err = expand(c[key], func(value string) {
			if len(value) >= minSecretPart {
				provided = append(provided, value)
			}
		})
		if err != nil {
			problems = append(problems, explain.Usagef("%s: %w", explain.Text(key), err))
		}
	}
	return filled, provided, errors.Join(problems...)
}
