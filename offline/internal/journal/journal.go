// Package journal writes edited batches into segments so that a crash at any
// point loses nothing, and so that the next run mends no record twice.
//
// Edits are committed in groups. For each group, in this order:
//
//  1. A mark for each edited record is appended to the progress file, and synced.
//  2. The batches are written to a file in the [Interlock] folder, which is
//     synced and only then given the journal's name.
//  3. The batches are written to their segments, mtimes restored, and all synced.
//  4. The folder is removed.
//
// Kafka does not start on a log dir with an unknown folder, so no broker can
// load a torn batch. [Recover] repeats steps 3 and 4.
//
// A segment in which batches change their length takes the same steps, with
// another kind of journal; see [Growth]. So do writes under a running broker; see
// [Writer.Live]. So does a [Repair], which has no marks.
//
// A mark is the digest of a record as edited. A rerun passes over exactly those
// records that equal their mark. So a mark whose edit never happened is harmless,
// and marks stay true whatever a broker has since compacted, moved or fetched anew.
//
// Each file is a line that names kind and version, then frames:
//
//	length of the body uint32 | CRC-32C of length and body uint32 | body
//
// Only a [Backup], and the journal that puts one back, hold a byte that an edit removed.
package journal

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/offline/internal/logdir"
	"github.com/kmend/kmend/offline/internal/vfs"
)

// Interlock is the folder in a log dir's root that exists while writes are in
// flight. Kafka prints its name when it refuses to start.
const Interlock = "INTERRUPTED_run_kmend_recover"

const (
	journalName  = "journal"
	journalMagic = "kmend journal 1\n"
	draftSuffix  = ".tmp"
	frameHeader  = 8
)

// Target is a segment as it was before any edit.
type Target struct {
	// Path is relative to the log dir.
	Path    string
	Size    int64
	ModTime time.Time
}

// Batch is an edited batch and its place in a segment.
type Batch struct {
	Position int64
	Raw      []byte
}

// An entry is one frame of the journal. Its body is the target's path, size and
// mtime, then each batch's position and bytes. An empty frame ends the journal.
type entry struct {
	Target
	batches []Batch
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// appendFrame appends a frame whose body is what fill appends.
func appendFrame(dst []byte, fill func([]byte) []byte) []byte {
	start := len(dst)
	dst = fill(append(dst, make([]byte, frameHeader)...))
	frame := dst[start:]
	binary.BigEndian.PutUint32(frame, uint32(len(frame)-frameHeader))
	binary.BigEndian.PutUint32(frame[4:], frameSum(frame, frame[frameHeader:]))
	return dst
}

func frameSum(header, body []byte) uint32 {
	return crc32.Update(crc32.Checksum(header[:4], castagnoli), castagnoli, body)
}

var errBadFrame = errors.New("a checksum or length is wrong")

// readFrame returns the body of the frame at a position in a file of that size,
// and where the next one starts. With errBadFrame, next is a guess.
func readFrame(file io.ReaderAt, at, size int64) (body []byte, next int64, err error) {
	var header [frameHeader]byte
	if size-at < frameHeader {
		return nil, size, errBadFrame
	}
	if _, err := file.ReadAt(header[:], at); err != nil {
		return nil, 0, err
	}
	length := int64(binary.BigEndian.Uint32(header[:]))
	if next = at + frameHeader + length; next > size {
		return nil, size, errBadFrame
	}
	body = make([]byte, length)
	if _, err := file.ReadAt(body, at+frameHeader); err != nil && length > 0 {
		return nil, 0, err
	}
	if binary.BigEndian.Uint32(header[4:]) != frameSum(header[:], body) {
		return nil, next, errBadFrame
	}
	return body, next, nil
}

// cutFrame takes the first frame off data in memory, without copying its body.
func cutFrame(data *[]byte) (body []byte, ok bool) {
	frame := *data
	if len(frame) < frameHeader || int64(binary.BigEndian.Uint32(frame)) > int64(len(frame)-frameHeader) {
		return nil, false
	}
	end := frameHeader + int(binary.BigEndian.Uint32(frame))
	body, *data = frame[frameHeader:end], frame[end:]
	return body, binary.BigEndian.Uint32(frame[4:]) == frameSum(frame, body)
}

// errNewer is in the error for a file whose first line has the right kind and a higher version.
var errNewer = errors.New("needs a newer kmend")

func checkMagic(file io.ReaderAt, magic string) error {
	const moreDigits = 3
	start, err := io.ReadAll(io.NewSectionReader(file, 0, int64(len(magic))+moreDigits))
	if err != nil || strings.HasPrefix(string(start), magic) {
		return err
	}
	kind := magic[:strings.LastIndexByte(magic, ' ')+1]
	if theirs := versionAfter(kind, string(start)); theirs > versionAfter(kind, magic) {
		return fmt.Errorf("it is of version %d, which %w", theirs, errNewer)
	}
	return fmt.Errorf("it does not start with %q, so it is damaged or from another version of kmend", magic[:len(magic)-1])
}

// versionAfter returns the number that ends the first line of a file of this kind, or 0.
func versionAfter(kind, start string) int {
	line, _, whole := strings.Cut(start, "\n")
	digits, ofKind := strings.CutPrefix(line, kind)
	version, err := strconv.Atoi(digits)
	if !whole || !ofKind || err != nil {
		return 0
	}
	return version
}

func appendBytes(dst, b []byte) []byte {
	return append(binary.AppendVarint(dst, int64(len(b))), b...)
}

func appendNumbers(dst []byte, numbers ...int64) []byte {
	for _, n := range numbers {
		dst = binary.AppendVarint(dst, n)
	}
	return dst
}

func appendTarget(dst []byte, t Target) []byte {
	return appendNumbers(appendBytes(dst, []byte(t.Path)), t.Size, t.ModTime.Unix(), int64(t.ModTime.Nanosecond()))
}

func (f *fields) target() Target {
	return Target{Path: string(f.bytes()), Size: f.varint(), ModTime: time.Unix(f.varint(), f.varint())}
}

func (e entry) appendBody(dst []byte) []byte {
	dst = appendTarget(dst, e.Target)
	for _, b := range e.batches {
		dst = appendBytes(binary.AppendVarint(dst, b.Position), b.Raw)
	}
	return dst
}

func parseEntry(body []byte) (entry, error) {
	f := fields{data: body}
	e := entry{Target: f.target()}
	for f.more() {
		e.batches = append(e.batches, Batch{f.varint(), f.bytes()})
	}
	return e, f.err
}

// fields reads a body. After a fault it sets err and gives zero values.
type fields struct {
	data []byte
	err  error
}

func (f *fields) more() bool { return f.err == nil && len(f.data) > 0 }

func (f *fields) varint() int64 {
	v, n := binary.Varint(f.data)
	if n <= 0 {
		f.err = errBadFrame
		return 0
	}
	f.data = f.data[n:]
	return v
}

func (f *fields) bytes() []byte {
	n := f.varint()
	if n < 0 || n > int64(len(f.data)) {
		f.err = errBadFrame
		return nil
	}
	b := f.data[:n]
	f.data = f.data[n:]
	return b
}

// publish makes a private file that is whole or absent. The caller syncs the folder.
func publish(fsys vfs.FS, dir *logdir.Dir, path string, fill func(io.Writer) error) error {
	draft := path + draftSuffix
	file, err := fsys.Create(draft, 0o600)
	if err != nil {
		return err
	}
	if err = vfs.Give(fsys, draft, dir.Owner); err == nil {
		err = fill(io.NewOffsetWriter(file, 0))
	}
	if err == nil {
		err = file.Sync()
	}
	if err = errors.Join(err, file.Close()); err == nil {
		err = fsys.Rename(draft, path)
	}
	if err != nil {
		_ = fsys.Remove(draft) // if this fails too, the next run removes it
	}
	return err
}

func writeAll(content []byte) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := w.Write(content)
		return err
	}
}

// RecoverCommand returns the command line that finishes the interrupted writes in the dirs.
func RecoverCommand(live bool, dirs ...*logdir.Dir) string {
	words := []string{"kmend", "recover"}
	if live {
		words = append(words, "--live")
	}
	for _, dir := range dirs {
		words = append(words, "--data-dir", dir.Path)
	}
	return explain.Text(explain.Command(words...))
}
