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

	"github.com/twmb/franz-go/pkg/sr"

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

	registered *sr.Schema
}

// Source finds schemas. It returns nil for an id that it does not know.
type Source interface {
	Find(context.Context, ID) (*Definition, error)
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
}

// OpenFolder reads the whole folder, except what is hidden.
func OpenFolder(dir string) (*Folder, error) {
	f := &Folder{dir, map[string]*Definition{}, map[wire.Encoding][]string{}}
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
			err = f.add(strings.ToLower(strings.TrimSuffix(name, path.Ext(name))), encoding, string(text))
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

func (f *Folder) add(stem string, encoding wire.Encoding, text string) error {
	if !idName.MatchString(stem) {
		if encoding == wire.JSON { // no reference is followed from one JSON Schema to another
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
	var answer struct {
		Schema string
		Type   wire.Encoding `json:"schemaType"`
	}
	if answer.Type = wire.Avro; json.Unmarshal([]byte(text), &answer) == nil && answer.Schema != "" {
		encoding, text = wire.Encoding(strings.ToUpper(string(answer.Type))), answer.Schema
	}
	f.schemas[stem] = &Definition{Encoding: encoding, Text: text}
	return nil
}

func (f *Folder) String() string { return fmt.Sprintf("the folder %q", f.path) }

// Find implements [Source].
func (f *Folder) Find(_ context.Context, id ID) (*Definition, error) {
	d := f.schemas[id.String()]
	if d == nil {
		return nil, nil
	}
	return &Definition{Encoding: d.Encoding, Text: d.Text, References: f.references[d.Encoding]}, nil
}

// Topic is the schemas among the records of a registry's topic. It is not safe for concurrent use.
type Topic struct {
	// Read passes each record's value to visit. It is called when a schema is first needed.
	Read func(ctx context.Context, visit func(value []byte)) error

	byID      map[ID]sr.Schema
	byVersion map[sr.SchemaReference]sr.SubjectSchema
}

func (*Topic) String() string { return "the topic _schemas" }

// Find implements [Source].
func (t *Topic) Find(ctx context.Context, id ID) (*Definition, error) {
	if t.byID == nil {
		t.byID, t.byVersion = map[ID]sr.Schema{}, map[sr.SchemaReference]sr.SubjectSchema{}
		if err := t.Read(ctx, t.add); err != nil {
			t.byID = nil
			return nil, err
		}
	}
	found, ok := t.byID[id]
	if !ok {
		return nil, nil
	}
	return define(found, func(subject string, version int) (sr.SubjectSchema, bool, error) {
		s, ok := t.byVersion[sr.SchemaReference{Subject: subject, Version: version}]
		return s, ok, nil
	})
}

// add keeps deleted schemas, which old records still need. It passes over the
// topic's other records, and over other contexts, whose ids are their own.
func (t *Topic) add(value []byte) {
	var s sr.SubjectSchema
	if json.Unmarshal(value, &s) != nil || s.Schema.Schema == "" || strings.HasPrefix(s.Subject, ":.") {
		return
	}
	t.byID[ID{Number: uint32(s.ID)}], t.byVersion[sr.SchemaReference{Subject: s.Subject, Version: s.Version}] = s.Schema, s
	if s.GUID != "" {
		t.byID[ID{GUID: strings.ToLower(s.GUID)}] = s.Schema
	}
}
