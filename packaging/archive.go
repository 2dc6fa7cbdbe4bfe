package main

import (
	"archive/tar"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"time"

	"github.com/klauspost/compress/gzip"
)

// writeArchive puts the tree in one folder, named like the archive.
func writeArchive(r release, w io.Writer) error {
	compressed := gzip.NewWriter(w)
	t := newTarball(compressed, r.date)
	for _, f := range r.files {
		if err := t.copy(r.name(), f); err != nil {
			return err
		}
	}
	return errors.Join(t.Close(), compressed.Close())
}

// tarball writes entries that belong to root, each after its folders.
type tarball struct {
	*tar.Writer
	date    time.Time
	folders map[string]bool
}

func newTarball(w io.Writer, date time.Time) tarball {
	return tarball{tar.NewWriter(w), date, map[string]bool{".": true}}
}

func (t tarball) folder(name string, mode int64) error {
	if t.folders[name] {
		return nil
	}
	t.folders[name] = true
	if err := t.folder(path.Dir(name), 0o755); err != nil {
		return err
	}
	return t.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: name + "/", Mode: mode, ModTime: t.date})
}

func (t tarball) add(name string, mode fs.FileMode, content []byte) error {
	if err := t.folder(path.Dir(name), 0o755); err != nil {
		return err
	}
	if err := t.WriteHeader(&tar.Header{Name: name, Mode: int64(mode), Size: int64(len(content)), ModTime: t.date}); err != nil {
		return err
	}
	_, err := t.Write(content)
	return err
}

func (t tarball) copy(prefix string, f file) error {
	content, err := os.ReadFile(f.source)
	if err != nil {
		return err
	}
	return t.add(path.Join(prefix, f.name), f.mode(), content)
}
