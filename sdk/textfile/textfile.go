// Package textfile reads the files that people write, as their editors and shells
// save them. Its errors never quote a file, which may hold secrets.
package textfile

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Read returns a file's bytes as they are, if it has at most limit of them, which
// is a whole number of MiB. Its error leaves the path to the caller.
func Read(path string, limit int64) ([]byte, error) {
	file, err := os.Open(path)
	var raw []byte
	if err == nil {
		defer file.Close()
		if info, err := file.Stat(); err == nil && info.Size() > limit {
			return nil, tooLarge(limit)
		}
		raw, err = io.ReadAll(io.LimitReader(file, limit+1)) // a pipe has no size
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, pathErr.Err
	}
	if int64(len(raw)) > limit {
		return nil, tooLarge(limit)
	}
	return raw, err
}

func tooLarge(limit int64) error {
	return fmt.Errorf("it is larger than the limit of %d MiB; is it the right file?", limit>>20)
}

// NewReader converts UTF-16 to UTF-8, and drops a byte order mark. Any other
// bytes pass as they are. Half a UTF-16 character becomes U+FFFD.
//
// It waits for the first two bytes of in.
func NewReader(in io.Reader) io.Reader {
	const window = 64
	buffered := bufio.NewReader(in)
	if head, err := buffered.Peek(2); err != nil { // which Peek has taken from in
		return io.MultiReader(bytes.NewReader(head), failing{err})
	}
	head, _ := buffered.Peek(min(buffered.Buffered(), window)) // it is there
	// Text has no zero bytes, except in UTF-16, where every ASCII character has one.
	var zeros [2]int
	for i, c := range head {
		if c == 0 {
			zeros[i%2]++
		}
	}
	var unmarked transform.Transformer = transform.Nop
	switch {
	case zeros[0]+zeros[1] < 2 && head[0] != 0 && head[1] != 0: // a stray one tells nothing
	case zeros[0] > zeros[1]:
		unmarked = unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM).NewDecoder()
	default:
		unmarked = unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM).NewDecoder()
	}
	return transform.NewReader(buffered, unicode.BOMOverride(unmarked))
}

type failing struct{ err error }

func (f failing) Read([]byte) (int, error) { return 0, f.err }

// Decode returns a file's text in UTF-8, with LF for each line end, and without
// the byte order marks that start its lines where files were joined. What is
// neither UTF-8 nor UTF-16 is Windows-1252, which includes Java's Latin-1.
func Decode(raw []byte) ([]byte, error) {
	text, err := io.ReadAll(NewReader(bytes.NewReader(raw)))
	if err == nil && !utf8.Valid(text) {
		text, err = charmap.Windows1252.NewDecoder().Bytes(text)
	}
	if err != nil || bytes.IndexByte(text, 0) >= 0 || bytes.ContainsRune(text, utf8.RuneError) && !utf8.Valid(raw) {
		return nil, errors.New("it is not text in one encoding; save it as UTF-8")
	}
	for _, end := range []string{"\r\n", "\r", "\n\ufeff"} {
		text = bytes.ReplaceAll(text, []byte(end), []byte("\n"))
	}
	return bytes.TrimPrefix(text, []byte("\ufeff")), nil
}
