package catalog

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/kmend/kmend/host/explain"
)

// ErrUnpinned marks a binary whose SHA-256 is not the one asked for.
var ErrUnpinned = errors.New("if that is the build that you trust, pin it as sha256")

// MatchPin fails unless the binary's SHA-256 is one of the pins. Its error reads on from the path.
func (b *Binary) MatchPin(pins ...string) error {
	if b.sum == "" {
		file, err := os.Open(b.Path)
		if err != nil {
			return errors.New("cannot be read: " + errors.Unwrap(err).Error())
		}
		defer file.Close()
		hash := sha256.New()
		if _, err := io.Copy(hash, file); err != nil {
			return fmt.Errorf("cannot be read: %w", err)
		}
		b.sum = hex.EncodeToString(hash.Sum(nil))
	}
	if !slices.Contains(pins, b.sum) {
		return fmt.Errorf("has the SHA-256 %s, which is not pinned; %w", b.sum, ErrUnpinned)
	}
	return nil
}

// openToAll refuses a binary that any user of the machine could replace.
func openToAll(path string) error {
	target, err := filepath.EvalSymlinks(path)
	if err != nil {
		return fmt.Errorf("cannot be read: %w", err)
	}
	for _, each := range []string{target, filepath.Dir(target), filepath.Dir(path)} {
		info, err := os.Stat(each)
		switch {
		case err != nil:
			return fmt.Errorf("cannot be read: %w", err)
		case info.Mode()&0o002 == 0:
		case info.Mode()&os.ModeSticky != 0:
			return fmt.Errorf("is refused, as anyone may write to %q; move it to a folder of your own", each)
		default:
			return fmt.Errorf("is refused, as anyone may write to %q; run: %s", each, explain.Text(explain.Command("chmod", "o-w", each)))
		}
	}
	return nil
}
