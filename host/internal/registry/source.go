// Package registry finds schemas by their ids: in a Schema Registry, in a folder,
// or among the records of a registry's own topic.
package registry

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"regexp"
	"strconv"
	"strings"

	"github.com/kmend/kmend/sdk/schema"
	"github.com/kmend/kmend/sdk/textfile"
	"github.com/kmend/kmend/sdk/wire"
)

const (
	maxReferences = 10_000
	maxFolder     = 16 * schema.MaxSize
)

// ID names a schema by its GUID or, if that is empty, by its number.
type ID struct {
	Number uint32
	GUID   string
}

func (id ID) String() string {
	if id.GUID != "" {
		return id.GUID
	}
	return strconv.FormatUint(uint64(id.Number), 10)
}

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
}

// Registered reports whether the text is the one that a registry holds, and not a file's.
func (d *Definition) Registered() bool { return d.registered != nil }

// Source finds schemas.
type Source interface {
	// Find returns nil for an id that it does not know. The subject is that of the record's topic.
	Find(ctx context.Context, id ID, subject string) (*Definition, error)
	// Aliased returns the Avro texts with aliases among which may be other versions of a schema that Find returned.
	Aliased(context.Context, *Definition) []string
	fmt.Stringer
}

var (
	extensions = map[string]wire.Encoding{".avsc": wire.Avro, ".proto": wire.Protobuf, ".json": wire.JSON}
	idName     = regexp.MustCompile(`^(\d+|[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12})$`)
)

// Folder holds schemas as <id>.avsc, <id>.proto or <id>.json. Its other files of
// those kinds, at any depth, are the references.
type Folder struct {
	path       string
	schemas    map[string]*Definition
	references map[wire.Encoding][]string
	jsonFiles  map[string]string // by their paths
	aliased    []string
}

// OpenFolder reads the whole folder, except what is hidden.
func OpenFolder(dir string) (*Folder, error) {
	f := &Folder{path: dir, schemas: map[string]*Definition{}, references: map[wire.Encoding][]string{}, jsonFiles: map[string]string{}}
	files, size := os.DirFS(dir), int64(0)
	err := fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		// Such as a Kubernetes volume's second copy, or the ._ files of macOS.
		if err == nil && name != "." && strings.HasPrefix(entry.Name(), ".") {
			if entry.IsDir() {
				return fs.SkipDir
			}
			return nil
		}
		encoding, ok := extensions[strings.ToLower(path.Ext(name))]
		if err != nil || !ok || entry.IsDir() {
			return err
		}
		if info, err := fs.Stat(files, name); err != nil {
			return err
		} else if !info.Mode().IsRegular() {
			return fmt.Errorf("%q is no plain file; remove it", name)
		} else if size += info.Size(); size > maxFolder {
			return fmt.Errorf("its schemas are larger than the limit of %d MiB in all; leave out those of other topics", maxFolder>>20)
		}
		text, err := fs.ReadFile(files, name)
		if err == nil {
			text, err = textfile.Decode(text)
		}
		if err == nil {
			err = f.add(name, encoding, string(text))
		}
		if err != nil {
			return fmt.Errorf("%q: %w", name, err)
		}
		return nil
	})
	if err == nil && len(f.schemas) == 0 {
		err = errors.New("it holds no <id>.avsc, <id>.proto or <id>.json")
	}
	return f, err
}

func (f *Folder) add(name string, encoding wire.Encoding, text string) error {
	stem := strings.ToLower(strings.TrimSuffix(name, path.Ext(name)))
	if !idName.MatchString(stem) {
		if encoding == wire.JSON {
			f.jsonFiles[name] = text
			return nil
		}
		// A fault here would fail every schema, and later on its file has no name.
		_, err := schema.Compile(encoding, text)
		f.references[encoding] = append(f.references[encoding], text)
		return err
	}
	if n, err := strconv.ParseUint(stem, 10, 32); err == nil {
		stem = strconv.FormatUint(n, 10)
	}
	if f.schemas[stem] != nil {
		return fmt.Errorf("two files have the id %s; remove one", stem)
	}
	// People save the registry's whole answer, too.
	var answer entry
	if json.Unmarshal([]byte(text), &answer) != nil || answer.Schema == "" {
		answer = entry{Schema: text, Type: encoding}
	}
	f.schemas[stem] = answer.definition()
	if answer.encoding() == wire.Avro {
		f.aliased = append(f.aliased, withAliases(answer.Schema)...)
	}
	return nil
}

func (f *Folder) String() string { return fmt.Sprintf("the folder %q", f.path) }

// Find implements [Source].
func (f *Folder) Find(_ context.Context, id ID, _ string) (*Definition, error) {
	d := f.schemas[id.String()]
	if d == nil {
		return nil, nil
	}
	found := *d
	found.References = f.references[d.Encoding]
	if d.Encoding == wire.JSON {
		found.References = jsonReferences(d.Text, f.jsonFiles)
	}
	return &found, nil
}

// Aliased implements [Source]. It returns all that the folder has.
func (f *Folder) Aliased(context.Context, *Definition) []string { return f.aliased }
