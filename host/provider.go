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
	"github.com/kmend/kmend/host/internal/catalog"
	"github.com/kmend/kmend/sdk/textfile"
)

// reference is Connect's ${provider:[path:]key}. ${topic} is none.
var reference = regexp.MustCompile(`\$\{([A-Za-z][\w.-]*):([^}]*)\}`)

// providersKey lists the aliases of providers, and starts the keys that declare each.
const providersKey = "config.providers"

// The kinds of provider, each of which is also a name that needs no declaration.
const (
	envProvider       = "env"
	fileProvider      = "file"
	directoryProvider = "directory"
)

// providerClasses gives the kind by a class's simple name, which Strimzi's classes share with Apache's.
var providerClasses = map[string]string{
	"EnvVarConfigProvider": envProvider, "FileConfigProvider": fileProvider, "DirectoryConfigProvider": directoryProvider,
}

// Expand fills in ${env:NAME}, ${file:PATH:KEY} and ${directory:PATH:FILE}, once,
// as Kafka Connect's providers do. Connect keeps as text what it cannot fill in;
// here that is an error, which never quotes a filled-in value.
func Expand(value string) (string, error) {
	return ExpandWith(value)
}

// ExpandWith is [Expand] with the aliases that files list in config.providers.
// The first file that lists an alias declares it.
func ExpandWith(value string, files ...Config) (string, error) {
	return expand(value, files, func(string) {})
}

func expand(value string, files []Config, filled func(string)) (string, error) {
	var first error
	value = reference.ReplaceAllStringFunc(value, func(text string) string {
		m := reference.FindStringSubmatch(text)
		var found string
		p, err := findProvider(m[1], files)
		if err == nil {
			found, err = p.provide(m[2])
		}
		first = cmp.Or(first, err)
		filled(found)
		return found
	})
	return value, first
}

// provider is one alias with its declaration.
type provider struct {
	alias, kind string
	// allowedNames and allowedPaths are empty if anything may be read.
	allowedNames string
	allowedPaths []string
}

func findProvider(alias string, files []Config) (provider, error) {
	p := provider{alias: alias}
	if name := strings.ToLower(alias); slices.Contains([]string{envProvider, fileProvider, directoryProvider}, name) {
		p.kind = name
	}
	declaring := slices.IndexFunc(files, func(file Config) bool {
		return slices.ContainsFunc(file.List(providersKey), func(listed string) bool { return strings.EqualFold(listed, alias) })
	})
	if declaring < 0 {
		if p.kind == "" {
			return p, fmt.Errorf("kmend lacks the provider %q; copy its %s lines from the worker's file, "+
				"or use ${env:NAME}, ${file:PATH:KEY} or ${directory:PATH:FILE}", alias, providersKey)
		}
		return p, nil
	}
	keys := Config(files[declaring].under(providersKey + "." + alias + "."))
	class := keys["class"]
	if p.kind == "" { // a name that needs no declaration reads anything, as in release 1
		p.allowedNames, p.allowedPaths = keys["param.allowlist.pattern"], keys.List("param.allowed.paths")
	}
	p.kind = cmp.Or(providerClasses[catalog.SimpleName(class)], p.kind)
	switch {
	case p.kind != "":
		return p, nil
	case class == "":
		return p, fmt.Errorf("the provider %q has no class; set %s.%[1]s.class", alias, providersKey)
	}
	return p, fmt.Errorf("the provider %q is %q, Java code which kmend cannot run; "+
		"put the value in a variable or a file, and use ${env:NAME} or ${file:PATH:KEY}", alias, class)
}

func (p provider) provide(argument string) (string, error) {
	path, key, hasPath := strings.Cut(argument, ":")
	switch {
	case p.kind == envProvider && hasPath:
		return "", fmt.Errorf("write ${%s:NAME}; it takes no default", p.alias)
	case p.kind == envProvider:
		return p.variable(strings.TrimSpace(argument))
	case !hasPath:
		return "", fmt.Errorf("write ${%s:PATH:KEY}", p.alias)
	case p.kind == directoryProvider:
		path = filepath.Join(path, key)
	}
	if !p.allowsPath(path) {
		return "", fmt.Errorf("file %q is missing, or outside %s.%s.param.allowed.paths; check both", path, providersKey, p.alias)
	}
	text, err := textfile.Read(path, maxConfigFile)
	if err == nil {
		text, err = textfile.Decode(text)
	}
	if err != nil {
		return "", fmt.Errorf("file %q: %w", path, err)
	}
	if p.kind == directoryProvider {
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

func (p provider) variable(name string) (string, error) {
	if p.allowedNames != "" {
		key := providersKey + "." + p.alias + ".param.allowlist.pattern"
		allowed, err := regexp.MatchString("^(?:"+p.allowedNames+")$", name)
		if err != nil {
			return "", fmt.Errorf("%s: %w", key, err)
		}
		if !allowed {
			return "", fmt.Errorf("the environment variable %q does not match %s; check both", name, key)
		}
	}
	if value, ok := os.LookupEnv(name); ok {
		return value, nil
	}
	return "", fmt.Errorf("the environment variable %q is not set; export it", name)
}

// allowsPath follows links, so that none leads out of an allowed folder.
func (p provider) allowsPath(path string) bool {
	return len(p.allowedPaths) == 0 || slices.ContainsFunc(p.allowedPaths, func(allowed string) bool {
		folder, folderErr := resolvedPath(allowed)
		file, fileErr := resolvedPath(path)
		inside, err := filepath.Rel(folder, file)
		return errors.Join(folderErr, fileErr, err) == nil && filepath.IsLocal(inside)
	})
}

func resolvedPath(path string) (string, error) {
	path, err := filepath.EvalSymlinks(path)
	if err != nil {
		return "", err
	}
	return filepath.Abs(path)
}

// chainPrefixes begin the keys that a chain reads.
var chainPrefixes = []string{"transforms", "predicates", "key.converter", "value.converter", "tasks.max", "plugin."}

// expanded returns a copy with the chain's keys filled in, and the values that
// providers gave. Other keys stay: this machine may lack what they refer to.
// client is the file of --command-config, which may declare aliases too.
func (c Config) expanded(client Config) (filled Config, provided []string, err error) {
	filled = maps.Clone(c)
	var problems []error
	for _, key := range slices.Sorted(maps.Keys(c)) {
		if !slices.ContainsFunc(chainPrefixes, func(p string) bool { return strings.HasPrefix(key, p) }) {
			continue
		}
		filled[key], err = expand(c[key], []Config{c, client}, func(value string) {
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
