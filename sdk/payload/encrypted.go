package payload

// The check for fields that a registry's ENCRYPT rule has turned into ciphertext. It is a
// walk of its own, made only under such a rule, so that no edit begins before it fails.

import (
	"fmt"
	"regexp"
	"slices"

	"github.com/kmend/kmend/sdk/payload/internal/fieldpath"
)

// base64Text has the form in which serializers store a string's ciphertext.
var base64Text = regexp.MustCompile(`^[A-Za-z0-9+/]+=*$`)

// mayReachCiphertext reports whether paths are given for data that has encrypted fields.
func (p Part) mayReachCiphertext(fields Fields) bool {
	return fields.paths != nil && p.schema() != nil && p.schema().Encrypted
}

// refuseCiphertext is for data with encrypted fields. It fails if the visit would take ciphertext for a field's value: a
// comparison would find nothing, and after an edit no consumer could decrypt the record.
func (p Part) refuseCiphertext(doc document, fields Fields, v visitor) error {
	schema := p.schema()
	if v.name != nil || v.reshape || fields.paths == nil && !v.erase {
		return nil
	}
	_, err := doc.walk(&Fields{}, &visitor{scalar: func(f *Field) error {
		if !f.encrypted && !isEncryptedMember(f, schema.EncryptedMembers) || fields.excepts(f.place) {
			return nil
		}
		if fields.paths == nil {
			return fmt.Errorf("the %s has a field that its schema's ENCRYPT rule has encrypted, and consumers could not decrypt an erased one; "+
				"name the other fields, or use destroy-value", p.name())
		}
		for i, path := range fields.paths {
			// A field that is given whole may hold encrypted ones: it can be read past them, or replaced with them.
			givenWhole := v.field != nil && len(path) < len(f.place)
			if path.Meets(f.place) && !givenWhole {
				fields.usage.Match(i)
				return fmt.Errorf("the path %q reaches a field of the %s that its schema's ENCRYPT rule has encrypted, which kmend cannot read or edit; "+
					"name other fields, or select by another field and use destroy-value", path, p.name())
			}
		}
		return nil
	}})
	return err
}

// isEncryptedMember judges a value in JSON by the name of the member that holds it, or holds its array.
func isEncryptedMember(f *Field, names []string) bool {
	for _, step := range slices.Backward(f.place) {
		if step.Index >= 0 {
			continue
		}
		if !slices.Contains(names, string(step.Name)) {
			return false
		}
		// Another member may have the same name. What is not base64 cannot be ciphertext.
		switch value := f.Value().(type) {
		case string:
			return base64Text.MatchString(value)
		case []byte:
			return true
		}
		return false
	}
	return false
}

// excepts reports whether [Fields.Except] has taken a place away.
func (f Fields) excepts(place []fieldpath.Step) bool {
	if f.except == nil {
		return false
	}
	return f.except.star || slices.ContainsFunc(f.except.paths, func(path fieldpath.Path) bool {
		return len(path) <= len(place) && path.Meets(place)
	})
}
