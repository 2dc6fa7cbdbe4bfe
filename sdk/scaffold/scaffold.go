// Package scaffold writes the project of a new plugin, with a copy of the SDK.
package scaffold

import (
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/kmend/kmend/internal/bytescan"
	_ "github.com/kmend/kmend/sdk" // sets source.Files
	"github.com/kmend/kmend/sdk/internal/source"
)

// The templates end in .txt, so that no tool takes them for this module's own code.
//
//go:embed all:go all:python
var templates embed.FS

// Language is what a plugin is written in.
type Language string

// The languages.
const (
	Go     Language = "go"
	Python Language = "python"
)

var namePattern = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9]*([_-][A-Za-z0-9]+)*$`)

// Write creates the folder dir, which must not be there, with a plugin named like it.
func Write(dir string, language Language) error {
	name := strings.TrimPrefix(filepath.Base(dir), "kmend-plugin-")
	switch {
	case language != Go && language != Python:
		return fmt.Errorf("the language %q is not go or python", language)
	case !namePattern.MatchString(name) || len(name) > 100:
		return fmt.Errorf("%q is no name for a plugin; use up to 100 letters, digits and hyphens, such as mask-iban", name)
	}
	if err := os.Mkdir(dir, 0o755); errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%q is already there; choose another name, or remove it", dir)
	} else if err != nil {
		return err
	}
	err := copyFiles(templates, string(language), dir, strings.NewReplacer("NAME", name).Replace, func(file string) string {
		return strings.TrimSuffix(file, ".txt")
	})
	if err == nil {
		err = copySDK(dir, language)
	}
	if err != nil {
		return errors.Join(err, os.RemoveAll(dir))
	}
	return nil
}

func copySDK(dir string, language Language) error {
	same := func(text string) string { return text }
	if language == Python {
		return copyFiles(source.Files, "python", dir, same, same)
	}
	// The copy is a module with the project's own requirements.
	requirements, err := templates.ReadFile("go/kmend/go.mod.txt")
	if err != nil {
		return err
	}
	_, rest, _ := strings.Cut(string(requirements), "\n")
	own := "module kmend-plugin-" + strings.TrimPrefix(filepath.Base(dir), "kmend-plugin-") + "\n" + rest +
		"\n// kmend's SDK is not published, so the folder kmend holds a copy.\nrequire github.com/kmend/kmend v0.0.0\n\nreplace github.com/kmend/kmend => ./kmend\n"
	if err := os.WriteFile(filepath.Join(dir, "go.mod"), []byte(own), 0o644); err != nil {
		return err
	}
	if err := copyFiles(source.Files, ".", filepath.Join(dir, "kmend", "sdk"), same, compiledOnly); err != nil {
		return err
	}
	return copyFiles(bytescan.Source, ".", filepath.Join(dir, "kmend", "internal", "bytescan"), same, compiledOnly)
}

// compiledOnly keeps the files that a plugin is built from. A source.go only embeds the others.
func compiledOnly(file string) string {
	isCode := path.Ext(file) == ".go" || path.Ext(file) == ".s"
	if !isCode || strings.HasSuffix(file, "_test.go") || file == "source.go" {
		return ""
	}
	return file
}

// copyFiles passes names and contents through fill. It leaves out a file that rename gives no name.
func copyFiles(from fs.FS, root, dir string, fill, rename func(string) string) error {
	return fs.WalkDir(from, root, func(file string, entry fs.DirEntry, err error) error {
		name := rename(strings.TrimPrefix(file, root+"/"))
		if err != nil || entry.IsDir() || name == "" {
			return err
		}
		content, err := fs.ReadFile(from, file)
		if err != nil {
			return err
		}
		target, mode := filepath.Join(dir, fill(name)), fs.FileMode(0o644)
		if strings.HasPrefix(string(content), "#!") {
			mode = 0o755
		}
		if err := os.MkdirAll(filepath.Dir(target), 0o755); err != nil {
			return err
		}
		return os.WriteFile(target, []byte(fill(string(content))), mode)
	})
}
