package security

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// jaasEntry is one login module with its options.
type jaasEntry struct {
	module  string
	options map[string]string
}

var (
	jaasStart  = regexp.MustCompile(`^\s*((?:[\w$]+\.)*[\w$]+)\s+(\w+)`)
	jaasOption = regexp.MustCompile(`^\s*([\w.$-]+)\s*=\s*("(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|[^\s;"'“”‘’]+)`)
	jaasEscape = regexp.MustCompile(`\\.`)
	jaasFlags  = []string{"required", "requisite", "sufficient", "optional"}
	// The options whose spelling is put right; those of extensions keep their own.
	jaasNames = []string{"username", "password", "clientId", "clientSecret", "scope", "awsProfileName", "awsRoleArn", "awsRoleSessionName", "awsRoleExternalId"}
)

// parseJAAS reads `module flag name="value" …;`. Its errors quote nothing of the text.
func parseJAAS(text string) (jaasEntry, error) {
	entry := jaasEntry{options: map[string]string{}}
	if strings.TrimSpace(text) == "" {
		return entry, nil
	}
	start := jaasStart.FindStringSubmatch(text)
	if start == nil || !slices.Contains(jaasFlags, strings.ToLower(start[2])) {
		return entry, errors.New(`it must start with a login module's class and "required"; is a line not continued with a backslash?`)
	}
	entry.module, text = start[1], text[len(start[0]):]
	for m := jaasOption.FindStringSubmatch(text); m != nil; m = jaasOption.FindStringSubmatch(text) {
		name, value := m[1], m[2]
		if i := slices.IndexFunc(jaasNames, func(n string) bool { return strings.EqualFold(n, name) }); i >= 0 {
			name = jaasNames[i]
		}
		if value[0] == '"' || value[0] == '\'' {
			value = jaasEscape.ReplaceAllStringFunc(value[1:len(value)-1], unescape)
		}
		entry.options[name], text = value, text[len(m[0]):]
	}
	if rest := strings.TrimSpace(text); rest != "" && rest != ";" {
		return entry, fmt.Errorf(`what follows its first %d options is not name="value"; check the quotes, and give one login module`, len(entry.options))
	}
	return entry, nil
}

func unescape(escape string) string {
	if i := strings.Index("abfnrtv", escape[1:]); i >= 0 {
		return "\a\b\f\n\r\t\v"[i : i+1]
	}
	return escape[1:]
}
