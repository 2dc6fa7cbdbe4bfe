package settings

import (
	"crypto/pbkdf2"
	"crypto/sha256"
	"encoding/hex"
	"fmt"

	"github.com/kmend/kmend/internal/selection"
)

// Offsets store a selection's tag, so these cannot change. The hash is slow and
// short, because whoever may see the offsets could try guesses at a key against it.
const (
	tagRounds = 100_000
	tagBytes  = 3
)

// Selection says which records go to the plugins.
type Selection struct {
	// Selector selects everything if the user gave no selection. Only a handback has none.
	Selector *selection.Selector
	// Only leaves out the records that are not selected.
	Only bool
}

// Any reports whether the user gave a selection.
func (s Selection) Any() bool { return s.Selector != nil && !s.Selector.Everything() }

// Copies reports whether some records may reach the output without passing the plugins.
func (s Selection) Copies() bool { return s.Any() && !s.Only }

func (p *parser) checkSelection(s Settings) {
	hasInputs := len(s.Inputs.Names) > 0 || s.Inputs.Pattern != nil
	switch {
	case !hasInputs && s.Selection.Any() && len(s.Selection.Selector.Spec().Topics) > 0:
		p.faultf(`--topic selects among the inputs, and there are none (did you mean "--from"?)`)
	case !hasInputs && s.Selection.Any() && s.Selection.Selector.Spec().TopicRegex != "":
		p.faultf(`--topic-regex selects among the inputs, and there are none (did you mean "--from-regex"?)`)
	case s.Selection.Only && !s.Selection.Any():
		p.faultf("--only-selected needs a selection, such as --where PATH=VALUE or --since TIME")
	case s.Selection.Only && s.Sink != nil:
		p.faultf("--only-selected cannot go with --for-sink: the sink would never get the records that are left out, even after a handback; " +
			"leave it out, and those records are copied unchanged")
	}
}

// selectionTag tells selections apart without showing them. It is empty if there is none.
func (p *parser) selectionTag(s Selection, group string) string {
	if !s.Any() {
		return ""
	}
	identity := fmt.Sprintf("%t %s", s.Only, s.Selector.IdentityWithoutSecrets())
	tag, err := pbkdf2.Key(sha256.New, identity, []byte("kmend stream selection "+group), tagRounds, tagBytes)
	if err != nil {
		p.faultf("cannot make the selection's tag: %v", err)
	}
	return hex.EncodeToString(tag)
}
