package receipt

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// target is a file that is ready to take a receipt.
type target struct {
	file    *os.File
	created bool
}

// reserve opens the file for a receipt, so that a path that cannot take one is
// known before the run. It refuses to replace anything but a receipt, and to
// write within a log dir, where a file of the wrong owner stops the broker.
func reserve(path string, logDirs []string) (*target, error) {
	folder, err := filepath.Abs(filepath.Dir(path))
	if err == nil {
		folder, err = filepath.EvalSymlinks(folder)
	}
	if err != nil {
		return nil, bare(err)
	}
	if resolved, err := filepath.EvalSymlinks(filepath.Join(folder, filepath.Base(path))); err == nil {
		folder = filepath.Dir(resolved)
	}
	for _, dir := range logDirs {
		if strings.HasPrefix(folder+"/", dir+"/") {
			return nil, errors.New("it lies in a log dir, which is Kafka's; choose another folder")
		}
	}
	t := &target{created: true}
	if t.file, err = os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o644); errors.Is(err, fs.ErrExist) {
		t.created = false
		t.file, err = os.OpenFile(path, os.O_RDWR, 0)
	}
	if err != nil {
		return nil, bare(err)
	}
	if !t.replaceable() {
		t.abandon()
		return nil, errors.New("it exists and is not a receipt; choose another name")
	}
	return t, nil
}

func bare(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}

func (t *target) replaceable() bool {
	if info, err := t.file.Stat(); err != nil || !info.Mode().IsRegular() {
		return false
	}
	start, err := io.ReadAll(io.NewSectionReader(t.file, 0, 64))
	return err == nil && (len(start) == 0 || bytes.Contains(start, []byte(`"`+kind+`"`)))
}

// abandon leaves the path as it was found.
func (t *target) abandon() {
	_ = t.file.Close() // nothing was written
	if t.created {
		_ = os.Remove(t.file.Name()) // an empty file is no receipt
	}
}

// write stores the receipt durably, and closes the file.
func (t *target) write(r Receipt) error {
	r.Kind = kind
	r.Version = version
	encoder := json.NewEncoder(t.file)
	encoder.SetIndent("", " ")
	return errors.Join(t.file.Truncate(0), encoder.Encode(r), t.file.Sync(), t.file.Close())
}
