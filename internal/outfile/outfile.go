// Package outfile judges the paths that flags give for files to write. A slip of the hand
// must not replace a key, a backup or a segment, or leave a file that stops a broker.
package outfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/kmend/kmend/internal/realpath"
)

// LogDirMark is the file that makes a folder a log dir.
const LogDirMark = "meta.properties"

// Kind is a kind of file of which a new one replaces the old.
type Kind struct {
	// Name has its article. Mark stands within the first 64 bytes of each such file.
	Name, Mark string
}

// Check is [OutsideLogDirs], and also refuses a file that exists, unless it is empty or of this kind.
func (k Kind) Check(path string, known []string) error {
	if err := OutsideLogDirs(path, known); err != nil {
		return err
	}
	if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	foreign := fmt.Errorf("it exists and is not %s; choose another name", k.Name)
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return foreign
	}
	file, err := os.Open(path)
	if err != nil {
		return Bare(err)
	}
	defer file.Close()
	start, err := io.ReadAll(io.LimitReader(file, 64))
	if err == nil && len(start) > 0 && !bytes.Contains(start, []byte(k.Mark)) {
		return foreign
	}
	return Bare(err)
}

// OutsideLogDirs refuses a path in any log dir, whether or not the run reads that one.
// known are the real paths of further folders that are Kafka's.
func OutsideLogDirs(path string, known []string) error {
	target, err := realpath.Of(path)
	if err != nil {
		return fmt.Errorf("%w; name a file in a folder that exists", Bare(err))
	}
	// A partition's folder may be a link to a place outside its log dir, so the path counts as typed too.
	typed, err := filepath.Abs(path)
	if err != nil {
		return err
	}
	for _, place := range []string{target, typed} {
		if folder, inside := realpath.Inside(place, slices.Concat(known, logDirsAbove(place))); inside {
			return fmt.Errorf("it lies in a log dir, at %q, which is Kafka's; choose another folder", folder)
		}
	}
	return nil
}

func logDirsAbove(path string) (dirs []string) {
	for below := path; below != filepath.Dir(below); below = filepath.Dir(below) {
		if _, err := os.Stat(filepath.Join(filepath.Dir(below), LogDirMark)); err == nil {
			dirs = append(dirs, filepath.Dir(below))
		}
	}
	return dirs
}

// Bare takes the path out of an error, for a message that names the file itself.
func Bare(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}
