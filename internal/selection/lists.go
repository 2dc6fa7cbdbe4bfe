package selection

import (
	"errors"
	"io"
	"os"
	"slices"

	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/sdk/match"
)

const (
	// maxListFile is the parsers' limit. With one byte more, an endless input gets that limit's error.
	maxListFile = 64 << 20
	// stdinPath stands for standard input in the place of a file.
	stdinPath = "-"
)

// Lists are the files that a selection takes its keys, secrets and values from.
type Lists struct {
	KeyFiles, SecretFiles []string
	WhereIn               []ValueFile
}

// ValueFile is a file of the values to select at a field's path.
type ValueFile struct{ Path, File string }

// AddTo reads each file once, and adds its items to a spec. The error matches [explain.ErrUsage].
func (l Lists) AddTo(spec *Spec, stdin io.Reader) error {
	files := slices.Concat(l.KeyFiles, l.SecretFiles)
	for _, v := range l.WhereIn {
		files = append(files, v.File)
	}
	if i := slices.Index(files, stdinPath); i >= 0 && slices.Contains(files[i+1:], stdinPath) {
		return explain.Usagef("only one of --secret-file, --key-file and --where-in can read standard input")
	}
	for i, v := range l.WhereIn {
		values, err := readList("--where-in", i, v.File, stdin, match.ParseLines)
		if err != nil {
			return err
		}
		spec.Where = append(spec.Where, Condition{Path: v.Path, Values: values})
	}
	for i, file := range l.KeyFiles {
		keys, err := readList("--key-file", i, file, stdin, match.ParseLines)
		if err != nil {
			return err
		}
		spec.Keys = append(spec.Keys, slices.Concat(keys...)...)
	}
	for i, file := range l.SecretFiles {
		secrets, err := readList("--secret-file", i, file, stdin, match.ParseList)
		if err != nil {
			return err
		}
		spec.secretFileStarts = append(spec.secretFileStarts, len(spec.Secrets))
		spec.Secrets = append(spec.Secrets, secrets...)
	}
	return nil
}

// readList reads the file of a flag's use with this index. One that cannot be opened
// is named by its number, since what was typed may be the secret itself.
func readList[T any](flag string, index int, path string, stdin io.Reader, parse func([]byte) ([]T, error)) ([]T, error) {
	in := stdin
	if path != stdinPath {
		file, err := os.Open(path)
		if err != nil {
			return nil, explain.Usagef("%s number %d: %w; give the path of a file with one item a line, or - for standard input", flag, index+1, errors.Unwrap(err))
		}
		defer file.Close()
		in = file
	}
	var items []T
	data, err := io.ReadAll(io.LimitReader(in, maxListFile+1))
	if err == nil {
		items, err = parse(data)
	}
	if err != nil {
		return nil, explain.Usagef("%s %q: %w", flag, path, err)
	}
	return items, nil
}
