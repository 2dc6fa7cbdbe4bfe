package main

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// file is a regular file of the staged tree.
type file struct {
	source string // on this machine
	name   string // under the prefix
}

func (f file) isProgram() bool { return strings.HasPrefix(f.name, "bin/") }

// mode does not depend on the umask of whoever staged the file.
func (f file) mode() fs.FileMode {
	if f.isProgram() {
		return 0o755
	}
	return 0o644
}

// listTree returns the files beneath root, in lexical order.
func listTree(root string) (files []file, err error) {
	err = fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files = append(files, file{filepath.Join(root, name), name})
		}
		return err
	})
	return files, err
}
