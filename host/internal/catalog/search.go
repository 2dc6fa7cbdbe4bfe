// Package catalog finds plugin binaries, learns what each serves, and resolves
// the names that users give.
package catalog

import (
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kmend/kmend/host/explain"
)

const (
	binaryPrefix = "kmend-plugin-"
	pathVariable = "KMEND_PLUGIN_PATH"
)

// SearchPath returns the folders to look in, in order: the given ones, those of
// KMEND_PLUGIN_PATH, and kmend's own. PATH and the working directory are never
// among them, since every binary that is found gets run.
func SearchPath(given []string, log *slog.Logger) ([]string, error) {
	var dirs []string
	add := func(dir string) error {
		dir, err := filepath.Abs(dir)
		if err != nil {
			return err
		}
		info, err := os.Stat(dir)
		if err != nil {
			return errors.Unwrap(err)
		}
		if !info.IsDir() {
			return errors.New("not a folder")
		}
		if !slices.Contains(dirs, dir) {
			dirs = append(dirs, dir)
		}
		return nil
	}
	for _, dir := range given {
		if dir == "" {
			return nil, explain.Usagef("--plugin-path is empty; give the folder that holds the %s* binaries", binaryPrefix)
		}
		if err := add(dir); err != nil {
			return nil, explain.Usagef("--plugin-path %q: %w; give the folder that holds the %s* binaries", dir, err, binaryPrefix)
		}
	}
	for _, dir := range filepath.SplitList(os.Getenv(pathVariable)) {
		if dir = strings.TrimSpace(dir); dir == "" {
			continue // to a shell this would mean the working directory
		}
		if err := add(dir); err != nil {
			log.Warn("a folder in "+pathVariable+" cannot be searched", "folder", dir, "error", err)
		}
	}
	self, err := os.Executable()
	if err == nil {
		self, err = filepath.EvalSymlinks(self)
	}
	if err == nil {
		err = add(filepath.Dir(self))
	}
	if err != nil {
		log.Warn("kmend's own folder cannot be searched for plugins", "error", err)
	}
	return dirs, nil
}

// Search lists the plugin binaries in dirs. A file hides any of the same name in
// a later folder, and one that is reached twice is listed once.
func Search(dirs []string, log *slog.Logger) []*Binary {
	var binaries []*Binary
	for _, dir := range dirs {
		entries, err := os.ReadDir(dir)
		if err != nil {
			log.Warn("a folder cannot be searched for plugins", "error", err)
		}
		for _, entry := range entries {
			if !strings.HasPrefix(entry.Name(), binaryPrefix) {
				continue
			}
			b := At(filepath.Join(dir, entry.Name()))
			if errors.Is(b.Err, errFolder) {
				continue // such as the project that a plugin is built from
			}
			if i := slices.IndexFunc(binaries, b.duplicates); i >= 0 {
				log.Debug("a plugin binary is hidden by an earlier one", "hidden", b.Path, "by", binaries[i].Path)
				continue
			}
			binaries = append(binaries, b)
		}
	}
	return binaries
}

var errFolder = errors.New("is a folder; give the path of the built binary")

// At returns the binary at an absolute path, with Err set if it cannot be one.
func At(path string) *Binary {
	b := &Binary{Path: path}
	var err error
	switch b.file, err = os.Stat(path); {
	case errors.Is(err, fs.ErrNotExist):
		b.Err = errors.New("does not exist")
	case err != nil:
		b.Err = errors.New("cannot be read: " + errors.Unwrap(err).Error())
	case b.file.IsDir():
		b.Err = errFolder
	case !b.file.Mode().IsRegular() || b.file.Mode()&0o111 == 0:
		b.Err = errors.New("is not executable; if it is a plugin, run: " + explain.Text(explain.Command("chmod", "+x", path)))
	default:
		b.Err = openToAll(path)
	}
	return b
}

func (b *Binary) duplicates(earlier *Binary) bool {
	return filepath.Base(b.Path) == filepath.Base(earlier.Path) || b.file != nil && os.SameFile(b.file, earlier.file)
}
