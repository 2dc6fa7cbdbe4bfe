package registry

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/kmend/kmend/sdk/schema"
	"github.com/kmend/kmend/sdk/wire"
)

// entry is a schema as a registry gives it, and as it keeps it in its topic.
type entry struct {
	// Subject starts with its context, as in ":.eu:orders-value", unless that is the default one.
	Subject    string        `json:"subject,omitempty"`
	Version    int           `json:"version,omitempty"`
	ID         uint32        `json:"id,omitempty"`
	GUID       string        `json:"guid,omitempty"`
	MD5        string        `json:"md5,omitempty"`
	Schema     string        `json:"schema"`
	Type       wire.Encoding `json:"schemaType,omitempty"`
	References []reference   `json:"references,omitempty"`
	// These stay as they came, so that registering the schema again drops nothing.
	Metadata json.RawMessage `json:"metadata,omitempty"`
	RuleSet  json.RawMessage `json:"ruleSet,omitempty"`
}

type reference struct {
	Name    string `json:"name"`
	Subject string `json:"subject"`
	Version int    `json:"version"`
}

// version names one schema of a subject.
type version struct {
	Subject string `json:"subject"`
	Number  int    `json:"version"`
}

type metadata struct {
	Tags       map[string][]string
	Properties map[string]string
	Sensitive  []string
}

type ruleSet struct{ MigrationRules, DomainRules, EncodingRules []rule }

type rule struct {
	Name, Doc, Kind, Mode, Type string
	Tags                        []string
	Params                      map[string]string
	Expr, OnSuccess, OnFailure  string
	Disabled                    bool
}

func (e *entry) encoding() wire.Encoding {
	return wire.Encoding(strings.ToUpper(string(cmp.Or(e.Type, wire.Avro))))
}

// contract returns the metadata and the rules, each of which is nil if the entry has none.
func (e *entry) contract() (m *metadata, rules *ruleSet, err error) {
	if e.Metadata != nil {
		err = json.Unmarshal(e.Metadata, &m)
	}
	if e.RuleSet != nil && err == nil {
		err = json.Unmarshal(e.RuleSet, &rules)
	}
	return m, rules, err
}

// definition returns the schema without its references.
func (e *entry) definition() *Definition {
	d := &Definition{Encoding: e.encoding(), Text: e.Schema}
	m, rules, err := e.contract()
	if err != nil {
		d.Problem = "has metadata or rules that are not a registry's, so kmend cannot tell whether its data is encrypted"
		return d
	}
	if m != nil {
		d.Tags = m.Tags
	}
	if rules == nil {
		return d
	}
	for _, r := range slices.Concat(rules.DomainRules, rules.EncodingRules) {
		switch {
		case r.Disabled:
		case strings.EqualFold(r.Type, "ENCRYPT"):
			d.EncryptedTags = append(d.EncryptedTags, r.Tags)
		case strings.EqualFold(r.Type, "ENCRYPT_PAYLOAD"):
			d.EncryptedPayload = true
		}
	}
	return d
}

// splitSubject returns a subject's context with its colons, such as ":.eu:", and
// the rest. The default context is empty.
func splitSubject(subject string) (context, name string) {
	rest, qualified := strings.CutPrefix(subject, ":.")
	if !qualified {
		return "", subject
	}
	context, name, _ = strings.Cut(rest, ":")
	if context == "" {
		return "", name
	}
	return ":." + context + ":", name
}

// inContextOf puts a subject into the context of another, unless it names its own.
func inContextOf(parent, subject string) string {
	context, name := splitSubject(subject)
	if name == subject {
		context, _ = splitSubject(parent)
	}
	return context + name
}

// define gathers all that a schema refers to. What is missing fails only the records
// that need it, and get returns nil for that.
func define(e *entry, get func(version) (*entry, error)) (*Definition, error) {
	d := e.definition()
	d.registered = e
	seen := map[version]bool{}
	size := 0
	// Once it is too large, the compiler refuses it, and the rest need not be fetched.
	for queue := e.referred(e.Subject); len(queue) > 0 && size <= schema.MaxSize; queue = queue[1:] {
		next := queue[0].version
		if seen[next] {
			continue
		}
		seen[next] = true
		if len(seen) > maxReferences {
			return nil, fmt.Errorf("its source: it has more than the limit of %d references; give it with --schema-dir", maxReferences)
		}
		found, err := get(next)
		if err != nil {
			return nil, err
		}
		if found != nil {
			text := found.Schema
			if d.Encoding == wire.JSON {
				text = withName(text, queue[0].name)
			}
			d.References = append(d.References, text)
			queue = append(queue, found.referred(next.Subject)...)
			size += len(found.Schema)
		}
	}
	return d, nil
}

// namedVersion is a version with the name that a schema refers to it by.
type namedVersion struct {
	name    string
	version version
}

// referred returns what the entry refers to, given the subject that it stands under.
func (e *entry) referred(subject string) []namedVersion {
	var versions []namedVersion
	for _, r := range e.References {
		versions = append(versions, namedVersion{name: r.Name, version: version{inContextOf(subject, r.Subject), r.Version}})
	}
	return versions
}

// withAliases keeps the Avro texts that can tell of a rename.
func withAliases(texts ...string) []string {
	return slices.DeleteFunc(slices.Clone(texts), func(text string) bool { return !strings.Contains(text, `"aliases"`) })
}
