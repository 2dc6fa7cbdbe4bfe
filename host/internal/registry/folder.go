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

const maxFolder = 16 * schema.MaxSize

var (
	extensions = map[string]wire.Encoding{".avsc": wire.Avro, ".proto": wire.Protobuf, ".json": wire.JSON}
	idName     = regexp.MustCompile(`^(?:(globalid-|contentid-)?(\d+)|[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12})$`)
)

// Folder holds schemas as <id>.avsc, <id>.proto or <id>.json. Its other files of
// those kinds, at any depth, are the references. Ids are spelt as [ID.String] does.
type Folder struct {
	// bare is the kind of the ids that are just numbers, and kinds has those of the others.
	// With anyBare, a number stands for whichever id of Apicurio's a record has.
	bare       Kind
	anyBare    bool
	kinds      map[Kind]bool
	path       string
	schemas    map[string]*Definition
	references map[wire.Encoding][]string
	jsonFiles  map[string]string // by their paths
	aliased    []string
}

// OpenFolder reads the whole folder, except what is hidden.
func OpenFolder(dir string) (*Folder, error) {
	f := &Folder{path: dir, kinds: map[Kind]bool{}, schemas: map[string]*Definition{}, references: map[wire.Encoding][]string{}, jsonFiles: map[string]string{}}
	files, size := os.DirFS(dir), int64(0)
	err := fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		if pathErr, ok := errors.AsType[*fs.PathError](err); ok && name == "." {
			return pathErr.Err // the caller names the folder
		}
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
	parts := idName.FindStringSubmatch(stem)
	if parts == nil {
		if encoding == wire.JSON {
			f.jsonFiles[name] = text
			return nil
		}
		// A fault here would fail every schema, and later on its file has no name.
		_, err := schema.Compile(encoding, text)
		f.references[encoding] = append(f.references[encoding], text)
		return err
	}
	kind := map[string]Kind{"globalid-": GlobalID, "contentid-": ContentID}[parts[1]]
	if n, err := strconv.ParseUint(parts[2], 10, 32); err == nil {
		stem = ID{Number: uint32(n), Kind: kind}.String()
	} else if parts[2] == "" {
		kind = GlueVersion
	}
	f.kinds[kind] = true
	if f.schemas[stem] != nil {
		return fmt.Errorf("two files have the id %s; remove one", stem)
	}
	// People save the registry's whole answer, too.
	var answer entry
	if json.Unmarshal([]byte(text), &answer) != nil || answer.Schema == "" {
		answer = entry{Schema: text, Type: encoding}
	}
	var ofGlue struct{ SchemaDefinition, DataFormat string }
	if json.Unmarshal([]byte(text), &ofGlue) == nil && ofGlue.SchemaDefinition != "" {
		answer = entry{Schema: ofGlue.SchemaDefinition, Type: wire.Encoding(ofGlue.DataFormat)}
	}
	f.schemas[stem] = answer.definition()
	if answer.encoding() == wire.Avro {
		f.aliased = append(f.aliased, withAliases(answer.Schema)...)
	}
	return nil
}

func (f *Folder) String() string { return fmt.Sprintf("the folder %q", f.path) }

// WithBare returns the folder for a converter to which a file that is named by just a number holds an id of this kind.
func (f *Folder) WithBare(kind Kind, ofApicurio bool) *Folder {
	view := *f
	view.bare, view.anyBare = kind, ofApicurio
	return &view
}

func (f *Folder) isBare(kind Kind) bool { return kind == f.bare || f.anyBare && kind.IsApicurio() }

// Knows implements [Source].
func (f *Folder) Knows(kind Kind) bool {
	return kind == Confluent || f.isBare(kind) || f.kinds[kind] || kind == EitherID && (f.kinds[GlobalID] || f.kinds[ContentID])
}

// Find implements [Source].
func (f *Folder) Find(ctx context.Context, id ID, _ string) (*Definition, error) {
	var d *Definition
	if id.Kind != EitherID {
		d = f.schemas[id.String()]
	}
	if d == nil && f.isBare(id.Kind) && id.GUID == "" {
		d = f.schemas[ID{Number: id.Number}.String()]
	}
	if d == nil && id.GUID == "" && id.Kind == EitherID {
		return findEither(ctx, f, id.Number)
	}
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
