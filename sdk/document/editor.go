// Package document is for hosts. It gives fields to a plugin that lacks package payload, as one in
// Python does: it writes a key or value as a JSON document, and makes the edits that the plugin
// answers with. docs/internals/protocol.md describes both.
package document

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kmend/kmend/sdk"
	"github.com/kmend/kmend/sdk/internal/hostdocument"
	"github.com/kmend/kmend/sdk/internal/pathuse"
	"github.com/kmend/kmend/sdk/internal/retry"
	"github.com/kmend/kmend/sdk/internal/scratch"
	"github.com/kmend/kmend/sdk/payload"
	"github.com/kmend/kmend/sdk/wire/pb"
)

// maxParsed bounds the paths that an editor remembers, since a plugin may make them from data.
const maxParsed = 1024

// ErrMalformed is wrapped by the error for edits that break the protocol.
var ErrMalformed = errors.New("its edits are malformed")

// AppendLine appends a part's document and a line end. For data that cannot be read, the document says why.
func AppendLine(dst []byte, part payload.Part) []byte {
	dst, err := hostdocument.Append(dst, part)
	if err != nil {
		unreadable, _ := json.Marshal([]any{"unreadable", err.Error(), IsRetriable(err)}) // these types cannot fail
		dst = append(dst, unreadable...)
	}
	return append(dst, '\n')
}

// IsRetriable reports whether an error of an [Editor] may pass.
func IsRetriable(err error) bool { return retry.Marked(err) }

// Editor makes the edits of one step, and tallies the paths of its settings. It is not safe for concurrent use.
type Editor struct {
	settings []setting
	// literals are the paths to remove that stand in the plugin's code. They are tallied, and never required.
	literals []setting
	required pathuse.Required
	parsed   map[string]payload.Fields
	memory   scratch.Memory
}

// literalKey stands for a setting's key where a report is of a literal.
const literalKey = "remove()"

// setting is one that lists paths.
type setting struct {
	key, text string
	fields    payload.Fields
}

// NewEditor takes a step's declared settings, and its request.
func NewEditor(declared []*pb.Setting, configured *pb.ConfigureRequest) (*Editor, error) {
	e := &Editor{parsed: map[string]payload.Fields{}}
	for _, d := range declared {
		if !d.GetPaths() {
			continue
		}
		s := setting{key: d.GetKey(), text: d.GetDefaultValue()}
		if given, ok := configured.GetSettings()[s.key]; ok {
			s.text = string(given)
		}
		var err error
		if s.fields, err = e.fields(s.text); err != nil { // settings with one text share their tally
			return nil, fmt.Errorf("setting %q: %w", s.key, err)
		}
		e.settings = append(e.settings, s)
		for _, list := range pathuse.Lists(s.fields) {
			if configured.GetStrictPaths() && !list.Required {
				list.Required = true
				e.required = append(e.required, list)
			}
		}
	}
	return e, nil
}

// fields parses a list of paths. One that is spelled as a setting is counts towards that setting's tally.
func (e *Editor) fields(text string) (payload.Fields, error) {
	for i := range e.settings {
		if e.settings[i].text == text {
			return e.settings[i].fields, nil
		}
	}
	fields, known := e.parsed[text]
	if known {
		return fields, nil
	}
	if err := fields.UnmarshalText([]byte(text)); err != nil {
		return fields, err
	}
	if len(e.parsed) == maxParsed {
		clear(e.parsed)
	}
	e.parsed[strings.Clone(text)] = fields
	return fields, nil
}

// literal is [Editor.fields] for paths that no record can have supplied, so that a report may quote them.
func (e *Editor) literal(text string) (payload.Fields, error) {
	hasText := func(s setting) bool { return s.text == text }
	if i := slices.IndexFunc(e.literals, hasText); i >= 0 {
		return e.literals[i].fields, nil
	}
	fields, err := e.fields(text)
	if err == nil && len(e.literals) < maxParsed && !slices.ContainsFunc(e.settings, hasText) {
		e.literals = append(e.literals, setting{key: literalKey, text: strings.Clone(text), fields: fields})
	}
	return fields, err
}

// HasPaths reports whether a setting has a path.
func (e *Editor) HasPaths() bool {
	for _, s := range e.settings {
		if len(s.fields.Paths()) > 0 {
			return true
		}
	}
	return false
}

// CheckPaths returns an error if a setting has a path, and the part's format has no fields.
func (e *Editor) CheckPaths(part payload.Part) error {
	for _, s := range e.settings {
		if err := part.CheckPaths(s.fields); err != nil {
			return err
		}
	}
	return nil
}

// Report says how the paths of the settings have fared, and those that the plugin's code names for removal.
func (e *Editor) Report() []*pb.PathUse {
	var report []*pb.PathUse
	for _, s := range slices.Concat(e.settings, e.literals) {
		for _, use := range pathuse.Of(s.fields) {
			report = append(report, &pb.PathUse{Setting: s.key, Path: use.Path, Matched: use.Matched, Nearest: use.Nearest})
		}
	}
	return report
}

// Apply does to r what one line of a plugin's edits says. It never writes into r's bytes, and
// the new ones are valid until the next call. After an error, r must not be used.
func (e *Editor) Apply(r *sdk.Record, line []byte) error {
	e.memory.Reset()
	*scratch.Of(r) = &e.memory
	e.required.Begin()
	return e.applyAll(r, line)
}

// CheckStrictPaths follows Apply, and takes the record as that got it. Under strict
// paths, it returns an error if the record has none of the settings' paths.
func (e *Editor) CheckStrictPaths(original *sdk.Record) error {
	return e.required.Check(func() any { return original })
}
