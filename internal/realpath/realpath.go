// Package realpath tells where a file that is yet to be written would really lie.
package realpath

import (
	"os"
	"path/filepath"
	"strings"
)

// InRealFolder returns the absolute path with no link among its folders, which must exist.
// It resolves the links before it cleans the path, since ".." after a link leads elsewhere.
func InRealFolder(path string) (string, error) {
	if !filepath.IsAbs(path) {
		here, err := os.Getwd()
		if err != nil {
			return "", err
		}
		path = here + string(filepath.Separator) + path
	}
	folder, name := filepath.Split(path)
	folder, err := filepath.EvalSymlinks(folder)
	return filepath.Join(folder, name), err
}

// Of is like [InRealFolder], but also follows the file itself if that is a link to something.
func Of(path string) (string, error) {
	path, err := InRealFolder(path)
	if err != nil {
		return "", err
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target, nil
	}
	return path, nil
}

// Inside returns the first of the folders below which a path lies. All must be real paths.
func Inside(path string, folders []string) (folder string, found bool) {
	const separator = string(filepath.Separator)
	for _, folder := range folders {
		if strings.HasPrefix(path, strings.TrimSuffix(folder, separator)+separator) {
			return folder, true
		}
	}
	return "", false
}
