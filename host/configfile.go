package host

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/magiconair/properties"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/kmend/kmend/host/explain"
)

// maxConfigFile is four times what Connect can store for a connector.
const maxConfigFile = 4 << 20

// ReadConfig reads a file as Kafka Connect writes it: connector JSON, either
// {"name": …, "config": {…}} or flat, or Java properties. The content decides,
// not the file's name. The error matches [explain.ErrUsage] and quotes no value.
func ReadConfig(path string) (Config, error) {
	raw, err := readFile(path)
	var config Config
	if err == nil {
		config, err = parseConfig(raw)
	}
	if err != nil {
		return nil, explain.Usagef("configuration file %q: %w", path, err)
	}
	return config, nil
}

// readFile leaves the path out of its error.
func readFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	var raw []byte
	if err == nil {
		defer file.Close()
		raw, err = io.ReadAll(io.LimitReader(file, maxConfigFile+1))
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, pathErr.Err
	} else if err != nil {
		return nil, err
	}
	if len(raw) > maxConfigFile {
		return nil, fmt.Errorf("it is larger than the limit of %d MiB; is it the right file?", maxConfigFile>>20)
	}
	return raw, nil
}

// jsonStart allows for comments, so that JSON with some is refused as JSON.
var jsonStart = regexp.MustCompile(`^(\s|(//|#).*\n|/\*(?s:.*?)\*/)*[{\[]`)

func parseConfig(raw []byte) (Config, error) {
	text, err := toUTF8(raw)
	if err != nil {
		return nil, err
	}
	if bytes.HasPrefix(bytes.TrimSpace(text), []byte("```")) {
		return nil, errors.New("it is wrapped in Markdown's ``` lines; remove them")
	}
	parse := parseProperties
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

// toUTF8 follows a byte order mark. Without one, text that is not UTF-8 is
// Latin-1, as Java reads properties.
func toUTF8(raw []byte) ([]byte, error) {
	fallback := unicode.UTF8
	switch {
	case len(raw) > 1 && raw[0] == 0:
		fallback = unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	case len(raw) > 1 && raw[1] == 0:
		fallback = unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	case !utf8.Valid(raw):
		fallback = charmap.ISO8859_1
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(fallback.NewDecoder()), raw)
	if err != nil || bytes.IndexByte(text, 0) >= 0 {
		return nil, errors.New("it is not text; save it as UTF-8")
	}
	return text, nil
}

// escapes finds surrogate pairs, and escaped backslashes, which must not start one.
var escapes = regexp.MustCompile(`\\\\|\\u([dD][89abAB][[:xdigit:]]{2})\\u([dD][c-fC-F][[:xdigit:]]{2})`)

func parseProperties(raw []byte) (map[string]string, error) {
	// The library continues lines only at a bare LF, and reads each half of a pair alone.
	text := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(raw))
	text = escapes.ReplaceAllStringFunc(text, func(escape string) string {
		if len(escape) == 2 {
			return escape
		}
		high, _ := strconv.ParseUint(escape[2:6], 16, 16) // the pattern admits only hex
		low, _ := strconv.ParseUint(escape[8:], 16, 16)
		return string(utf16.DecodeRune(rune(high), rune(low)))
	})
	loader := properties.Loader{Encoding: properties.UTF8, DisableExpansion: true}
	loaded, err := loader.LoadBytes([]byte(text + "\n"))
	if err != nil {
		return nil, fmt.Errorf(`%w; in a properties file, write a backslash as \\`, err)
	}
	return loaded.Map(), nil
}

func parseConnectorJSON(text []byte) (map[string]string, error) {
	var outer map[string]json.RawMessage
	if err := json.Unmarshal(text, &outer); err != nil {
		return nil, explainJSON(text, err)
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

// explainJSON places a mistake and names the usual ones, without quoting the file.
func explainJSON(text []byte, err error) error {
	var syntax *json.SyntaxError
	if !errors.As(err, &syntax) {
		return errors.New(`it must hold one JSON object, such as {"name": "…", "config": {…}}`)
	}
	at := max(0, int(syntax.Offset)-1)
	r, _ := utf8.DecodeRune(text[at:])
	before := bytes.TrimRight(text[:at], " \t\r\n")
	cause := "this is not valid JSON; is a comma, a colon or a quote missing?"
	switch {
	case strings.Contains(syntax.Error(), "unexpected end"):
		at, cause = len(bytes.TrimRight(text, " \t\r\n")), "the file ends early; is a closing brace or quote missing?"
	case strings.ContainsRune("}]", r) && bytes.HasSuffix(before, []byte(",")):
		at, cause = len(before)-1, "remove this trailing comma"
	case strings.ContainsRune("“”„‘’'", r):
		cause = `replace this quote with a plain "`
	case r == '\u00a0':
		cause = "replace this no-break space with a plain one"
	case r == '/' || r == '#':
		cause = "JSON allows no comments; remove this one"
	case strings.Contains(syntax.Error(), "escape"):
		cause = `in JSON, write a backslash as \\`
	case strings.Contains(syntax.Error(), "in string literal"):
		cause = `a string is still open here; close it with a plain "`
	}
	lineStart := bytes.LastIndexByte(text[:at], '\n') + 1
	return fmt.Errorf("line %d, column %d: %s", bytes.Count(text[:at], []byte("\n"))+1, utf8.RuneCount(text[lineStart:at])+1, cause)
}
