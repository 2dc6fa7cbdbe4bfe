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
	// executable says that its owner may run it, as with the examples' scripts.
	executable bool
}

func (f file) isProgram() bool { return strings.HasPrefix(f.name, "bin/") }

// mode does not depend on the umask of whoever staged the file.
func (f file) mode() fs.FileMode {
	if f.isProgram() || f.executable {
		return 0o755
	}
	return 0o644
}

// listTree returns the files beneath root, in lexical order.
func listTree(root string) (files []file, err error) {
	err = fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		info, err := entry.Info()
		if err == nil {
			files = append(files, file{filepath.Join(root, name), name, info.Mode()&0o100 != 0})
		}
		return err
	})
	return files, err
}
