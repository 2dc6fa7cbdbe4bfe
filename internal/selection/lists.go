package selection

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/internal/erasure"
	"github.com/kmend/kmend/internal/plural"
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
	IDFiles               []string
	// Column, if set, says that each file is a table, and is the heading of the list in it.
	Column string
}

// ValueFile is a file of the values to select at a field's path.
type ValueFile struct{ Path, File string }

// AddTo reads each file once, and adds its items to a spec. The error matches [explain.ErrUsage].
func (l Lists) AddTo(spec *Spec, stdin io.Reader) error {
	files := slices.Concat(l.KeyFiles, l.SecretFiles, l.IDFiles)
	for _, v := range l.WhereIn {
		files = append(files, v.File)
	}
	if l.Column != "" && len(files) == 0 {
		return explain.Usagef("--column needs a table: give --id-file, --key-file, --secret-file or --where-in")
	}
	if i := slices.Index(files, stdinPath); i >= 0 && slices.Contains(files[i+1:], stdinPath) {
		return explain.Usagef("only one of --secret-file, --key-file and --where-in, or --id-file, can read standard input")
	}
	for i, v := range l.WhereIn {
		values, err := readList(spec, "--where-in", i, v.File, l.Column, stdin, match.ParseLines)
		if err != nil {
			return err
		}
		spec.Where = append(spec.Where, Condition{Path: v.Path, Values: values})
	}
	for i, file := range l.KeyFiles {
		keys, err := readList(spec, "--key-file", i, file, l.Column, stdin, match.ParseLines)
		if err != nil {
			return err
		}
		spec.Keys = append(spec.Keys, slices.Concat(keys...)...)
	}
	for i, file := range l.SecretFiles {
		secrets, err := readList(spec, "--secret-file", i, file, l.Column, stdin, match.ParseList)
		if err != nil {
			return err
		}
		spec.secretFileStarts = append(spec.secretFileStarts, len(spec.Secrets))
		spec.Secrets = append(spec.Secrets, secrets...)
	}
	return l.addIDs(spec, stdin)
}

// RowsOutOfSight counts the rows of tables that gave nothing to seek.
func (s *Selector) RowsOutOfSight() []string { return s.spec.emptyRows }

func (l Lists) addIDs(spec *Spec, stdin io.Reader) (err error) {
	var all [][]string
	for i, file := range l.IDFiles {
		ids, err := readList(spec, "--id-file", i, file, l.Column, stdin, match.ParseLines)
		if err != nil {
			return err
		}
		if all == nil { // most runs have one list, which needs no copy
			all = ids
		} else {
			all = append(all, ids...)
		}
	}
	if all != nil {
		spec.IDs.List, err = erasure.NewList(all)
	}
	return err
}

// readList reads the file of a flag's use with this index. One that cannot be opened
// is named by its number, since what was typed may be the secret itself.
func readList[T any](spec *Spec, flag string, index int, path, column string, stdin io.Reader, parse func([]byte) ([]T, error)) ([]T, error) {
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
	var data []byte
	var err error
	if column == "" {
		data, err = io.ReadAll(io.LimitReader(in, maxListFile+1))
	} else {
		var emptyRows int
		data, emptyRows, err = readColumn(in, column)
		if emptyRows > 0 {
			spec.emptyRows = append(spec.emptyRows, fmt.Sprintf("%s with nothing in --column, in %s number %d", plural.Count(emptyRows, "row", "rows"), flag, index+1))
		}
	}
	if err == nil {
		items, err = parse(data)
	}
	if err != nil {
		return nil, explain.Usagef("%s %q: %w", flag, path, err)
	}
	return items, nil
}
