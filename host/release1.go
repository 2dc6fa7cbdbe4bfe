package host

// Release 1 had no declarations, and went by the names of plugins. Binaries and
// source written for it must keep working, and its progress files and receipts hold
// fingerprints that must still be recognised. No other file may go by a plugin's name.

import (
	"bytes"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/kmend/kmend/sdk/wire/pb"
)

// namedAsRouter is the rule for a plugin that does not say whether it renames topics.
func namedAsRouter(plugin string) bool {
	return strings.HasSuffix(strings.ToLower(plugin), "router")
}

// namedAsSecret matches the keys whose values release 1 kept out of printed commands. A
// setting that is not declared secret may be one all the same, as authors could rely on this.
var namedAsSecret = regexp.MustCompile(`literal|regex|secret|passw|token|credential|jaas|user\.info|url|salt|key\b`)

// isRedactWithoutSecrets reports whether release 1 gave the step the selection's secrets as settings.
func (s *step) isRedactWithoutSecrets() bool {
	if s.Alias != "" || !strings.EqualFold(s.Type, "redact") {
		return false
	}
	for key := range s.settings {
		if slices.Contains([]string{"literals", "file", "regex", "detect"}, strings.ToLower(key)) {
			return false
		}
	}
	return true
}

// isRedactOfRelease1 reports whether the step would mask compressed bytes, and miss what is in them, if it got them.
func (s *step) isRedactOfRelease1() bool { return s.Plugin == "redact" && s.Version == "1.0.0" }

// isUpdaterOfRelease1 reports whether the step overwrites what it gets without reading it. Its result fits on
// disk only if it gets the stored bytes, as it did in release 1, so AWS Glue's zlib stays closed for it.
func (s *step) isUpdaterOfRelease1() bool {
	return s.Version == "1.0.0" && slices.Contains([]string{"destroy", "destroy-key", "destroy-value", "empty-json"}, s.Plugin)
}

// topicsOfStripNull returns the topics that a step of strip-null is limited to, or nil if it takes all.
// The plugin has had that setting since release 1, and the protocol has no declaration for it.
func (s *step) topicsOfStripNull() (topics []string, isStripNull bool) {
	if s.Plugin != "strip-null" {
		return nil, false
	}
	topics = strings.Fields(strings.ReplaceAll(string(s.configure.GetSettings()["topic"]), ",", " "))
	if len(topics) == 0 || slices.Contains(topics, "*") {
		return nil, true
	}
	return topics, true
}

// withSecretsAsSettings returns the settings with those that release 1 made of the secrets.
func withSecretsAsSettings(settings map[string][]byte, secrets *pb.Secrets) map[string][]byte {
	settings = maps.Clone(settings)
	if literals := secrets.GetLiterals(); len(literals) > 0 {
		settings["literals"] = bytes.Join(literals, []byte("\n"))
	}
	if regexes := secrets.GetRegexes(); len(regexes) > 0 {
		settings["regex"] = slices.Concat([]byte("(?:"), bytes.Join(regexes, []byte(")|(?:")), []byte(")"))
	}
	return settings
}

// asInRelease1 returns the step's settings as release 1 had them, and the secrets
// that the step took and that those do not cover.
func (s *step) asInRelease1() (map[string][]byte, *pb.Secrets) {
	settings := s.configure.GetSettings()
	secrets := s.configure.GetSecrets()
	// No file gives an item with a line break. Joined, it would pass for two items.
	multiline := slices.ContainsFunc(secrets.GetLiterals(), func(item []byte) bool { return bytes.Contains(item, []byte("\n")) })
	if s.isRedactWithoutSecrets() && !multiline {
		return withSecretsAsSettings(settings, secrets), nil
	}
	return settings, secrets
}
