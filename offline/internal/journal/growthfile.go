package journal

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"path/filepath"

	"github.com/kmend/kmend/offline/internal/logdir"
	"github.com/kmend/kmend/offline/internal/vfs"
)

// In the journal of a growth, a frame's first byte is its kind. A frameFile names
// a file, the frameBytes after it are its new content, and an empty frame ends
// the journal.
const (
	growthName  = "growth"
	growthMagic = "kmend growth 1\n"

	frameFile  = 'f'
	frameBytes = 'b'
	// frameData bounds the content in one frame.
	frameData = 1 << 20
)

// A replacement is a file whose content changes from some position on.
type replacement struct {
	Target
	from, newSize int64
	// The first head bytes never change, and have this CRC-32C.
	head, headSum int64
	batches       int64
}

func headSum(file io.ReaderAt, head int64) (int64, error) {
	sum := crc32.New(castagnoli)
	_, err := io.Copy(sum, io.NewSectionReader(file, 0, head))
	return int64(sum.Sum32()), err
}

// frameWriter writes the journal of a growth. After a fault it sets err and
// writes nothing more.
type frameWriter struct {
	out         io.Writer
	held, frame []byte
	err         error
}

func (w *frameWriter) emit(fill func([]byte) []byte) {
	if w.err == nil {
		w.frame = appendFrame(w.frame[:0], fill)
		_, w.err = w.out.Write(w.frame)
	}
}

func (w *frameWriter) flush() {
	if len(w.held) > 0 {
		w.emit(func(dst []byte) []byte { return append(append(dst, frameBytes), w.held...) })
		w.held = w.held[:0]
	}
}

func (w *frameWriter) start(r replacement) {
	w.flush()
	w.emit(func(dst []byte) []byte {
		return appendNumbers(appendTarget(append(dst, frameFile), r.Target), r.from, r.newSize, r.head, r.headSum, r.batches)
	})
}

func (w *frameWriter) data(b []byte) {
	for len(b) > 0 {
		n := min(len(b), frameData-len(w.held))
		if w.held, b = append(w.held, b[:n]...), b[n:]; len(w.held) == frameData {
			w.flush()
		}
	}
}

func (w *frameWriter) finish() error {
	w.flush()
	w.emit(func(dst []byte) []byte { return dst })
	return w.err
}

// growthReader reads the journal of a growth, a frame at a time.
type growthReader struct {
	file     io.ReaderAt
	at, size int64
	frame    []byte // the next one
}

func (r *growthReader) advance() (err error) {
	r.frame, r.at, err = readFrame(r.file, r.at, r.size)
	return err
}

// copyTo writes the current file's new content.
func (r *growthReader) copyTo(out io.Writer) (n int64, _ error) {
	for len(r.frame) > 0 && r.frame[0] == frameBytes {
		if _, err := out.Write(r.frame[1:]); err != nil {
			return n, err
		}
		n += int64(len(r.frame) - 1)
		if err := r.advance(); err != nil {
			return n, err
		}
	}
	return n, nil
}

// eachFile calls visit for each file, which must use up its content.
func (r *growthReader) eachFile(visit func(replacement, *growthReader) error) error {
	if err := checkMagic(r.file, growthMagic); err != nil {
		return err
	}
	r.at = int64(len(growthMagic))
	if err := r.advance(); err != nil {
		return err
	}
	for len(r.frame) > 0 {
		f := fields{data: r.frame[1:]}
		file := replacement{f.target(), f.varint(), f.varint(), f.varint(), f.varint(), f.varint()}
		if r.frame[0] != frameFile || f.err != nil {
			return errBadFrame
		}
		if err := r.advance(); err != nil {
			return err
		}
		if err := visit(file, r); err != nil {
			return err
		}
	}
	if r.at != r.size {
		return errBadFrame
	}
	return nil
}

func readGrowth(dir *logdir.Dir, visit func(replacement, *growthReader) error) error {
	file, info, err := openIn(dir, filepath.Join(Interlock, growthName))
	if err != nil {
		return err
	}
	defer file.Close()
	return (&growthReader{file: file, size: info.Size()}).eachFile(visit)
}

// checkGrowth checks that the journal is whole, and that its files are the ones
// that it was made from: before the copy, after it, or in between.
func checkGrowth(dir *logdir.Dir) (batches int, err error) {
	err = readGrowth(dir, func(r replacement, content *growthReader) error {
		file, info, err := openIn(dir, r.Path)
		if err != nil {
			return err
		}
		defer file.Close()
		if size := info.Size(); size < min(r.Size, r.newSize) || size > max(r.Size, r.newSize) {
			return fmt.Errorf("%q had %d bytes and now has %d", r.Path, r.Size, size)
		}
		sum, err := headSum(file, r.head)
		if err != nil {
			return err
		}
		if sum != r.headSum {
			return fmt.Errorf("%q now starts with other batches", r.Path)
		}
		batches += int(r.batches)
		_, err = content.copyTo(io.Discard)
		return err
	})
	return batches, err
}

func applyGrowth(fsys vfs.FS, dir *logdir.Dir) error {
	return readGrowth(dir, func(r replacement, content *growthReader) (err error) {
		path := filepath.Join(dir.Path, r.Path)
		file, err := fsys.OpenWrite(path)
		if err != nil {
			return err
		}
		defer func() { err = errors.Join(err, file.Close()) }()
		n, err := content.copyTo(io.NewOffsetWriter(file, r.from))
		if err != nil {
			return err
		}
		if r.from+n > r.newSize { // the zeros must reach the blocks that are about to be freed
			if err := file.Sync(); err != nil {
				return err
			}
		}
		if err := file.Truncate(r.newSize); err != nil {
			return err
		}
		if err := fsys.SetModTime(path, r.ModTime); err != nil {
			return err
		}
		return file.Sync()
	})
}
