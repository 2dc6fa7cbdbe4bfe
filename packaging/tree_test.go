package main

import (
	"io/fs"
	"os"
	"path/filepath"
	"testing"
)

func TestAScriptStaysExecutableWhateverTheUmask(t *testing.T) {
	for staged, want := range map[fs.FileMode]fs.FileMode{0o700: 0o755, 0o600: 0o644} {
		root := t.TempDir()
		if err := os.WriteFile(filepath.Join(root, "roll-cluster.sh"), nil, staged); err != nil {
			t.Fatal(err)
		}
		if files, err := listTree(root); err != nil || len(files) != 1 || files[0].mode() != want {
			t.Errorf("staged with %v: got %v, %v; want the mode %v", staged, files, err, want)
		}
	}
}
