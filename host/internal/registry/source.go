// Package registry finds schemas by their ids: in a Schema Registry, in a folder,
// or among the records of a registry's own topic.
package registry

import (
	"context"
	"fmt"

	"github.com/kmend/kmend/sdk/wire"
)

const maxReferences = 10_000

// Definition is a schema's text, and that of all it refers to.
type Definition struct {
	Encoding   wire.Encoding
	Text       string
	References []string

	// Problem, if set, says why the id has no usable schema, in words that continue "its schema 7".
	Problem string

	// EncryptedTags has the tags of each ENCRYPT rule, and Tags those that the metadata gives to fields.
	EncryptedTags    [][]string
	Tags             map[string][]string
	EncryptedPayload bool

	registered *entry
	// subjects are those under which a registry has the schema's other versions.
	subjects []string
	// artifactReferences are Apicurio's, as they came.
	artifactReferences []artifactReference
}

// Registered reports whether the text is the one that a registry holds, and not a file's.
func (d *Definition) Registered() bool { return d.registered != nil }

// Source finds schemas.
type Source interface {
	// Knows reports whether it can have schemas with ids of this kind. Find is given no others.
	Knows(Kind) bool
	// Find returns nil for an id that it does not know. The subject is that of the record's topic.
	Find(ctx context.Context, id ID, subject string) (*Definition, error)
	// Aliased returns the Avro texts with aliases among which may be other versions of a schema that Find returned.
	Aliased(context.Context, *Definition) []string
	fmt.Stringer
}

// Registry is a source that takes schemas too.
type Registry interface {
	Source
	// Has reports whether a subject has a schema that this registry gave, and Register adds one.
	Has(ctx context.Context, subject string, d *Definition) (bool, error)
	Register(ctx context.Context, subject string, d *Definition) error
	// FindDerived looks up a schema that has no references, and RegisterDerived adds one.
	FindDerived(ctx context.Context, subject string, encoding wire.Encoding, text string) (r Registered, found bool, err error)
	RegisterDerived(ctx context.Context, subject string, encoding wire.Encoding, text string) error
}
