package offline

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/kmend/kmend/internal/batch"
	"github.com/kmend/kmend/offline/internal/journal"
	"github.com/kmend/kmend/offline/internal/quiet"
	"github.com/kmend/kmend/offline/internal/vfs"
)

const (
	// headSize covers a batch's offset, length and CRC, in every magic.
	headSize = 21
	// margin is how far before a span a reader counts as being on its way there.
	margin = quiet.Window

	busyAdvice = "; move the partition's leadership to another broker or raise --live-timeout, and run the same command again"
)

// liveFile is a segment during one attempt of a [liveWriter].
type liveFile struct {
	*segmentFile
	watermark int64
	spans     []*readySpan

	in     *os.File
	out    vfs.File
	before fs.FileInfo
}

// A readySpan has the pages that it lies in, as they are in the file.
type readySpan struct {
	*span
	at      int64
	pages   []byte
	written bool
}

func (s *readySpan) limit() int64 { return s.at + int64(len(s.pages)) }

func pageStart(position int64) int64 { return position &^ (quiet.Page - 1) }
func pageEnd(position int64) int64   { return pageStart(position + quiet.Page - 1) }

// committed reports whether the broker will never truncate an offset.
func (f *liveFile) committed(offset int64) bool { return offset < f.watermark || f.retired() }

// inPlace reports whether the name still leads to the file that was read.
func (f *liveFile) inPlace() bool {
	now, err := os.Stat(f.path())
	return err == nil && os.SameFile(now, f.opened)
}

func (f *liveFile) close() {
	if f.in != nil {
		_ = f.in.Close()
	}
	if f.out != nil {
		_ = f.out.Close() // all that was written has been synced, or has failed
	}
}

// prepare keeps the spans whose bytes are as they were read, and which the guard can evict.
func (f *liveFile) prepare(fsys vfs.FS, g guard) error {
	if same, err := f.open(fsys); !same {
		f.spans = nil // the next attempt sees that it is gone
		return err
	}
	quiet.NoReadAhead(f.in)
	for _, s := range f.spans {
		if err := f.read(s); err != nil {
			return err
		}
	}
	f.spans = slices.DeleteFunc(f.spans, func(s *readySpan) bool { return s.done })
	if g != nil && len(f.spans) > 0 {
		// A partition may lie on another file system than the one that the guard was tried on.
		last := f.spans[len(f.spans)-1]
		if n, err := g.Cached(f.in, last.at, last.limit()); n == 0 {
			for _, s := range f.spans {
				s.reason, s.why = ReasonBusy, "the page cache does not show reads of this file; rewrite it with the broker stopped"
			}
			f.spans = nil
			return err
		}
	}
	// Only clean pages can be evicted, and the journal must find these bytes after a power cut.
	if err := f.out.Sync(); err != nil || g == nil {
		return err
	}
	evicted := int64(0)
	for _, s := range f.spans {
		if s.limit() <= evicted {
			continue
		}
		if err := g.Evict(f.in, max(evicted, s.at-margin), s.limit()); err != nil {
			return err
		}
		evicted = (s.limit() + quiet.Window - 1) &^ (quiet.Window - 1)
	}
	var errs error
	f.spans = slices.DeleteFunc(f.spans, func(s *readySpan) bool {
		cold, err := f.cold(g, s, s.limit())
		errs = errors.Join(errs, err)
		return !cold
	})
	return errs
}

func (f *liveFile) open(fsys vfs.FS) (same bool, err error) {
	for _, s := range f.spans {
		s.reason, s.why = ReasonReplaced, "the broker has replaced the file; run the same command again"
	}
	if f.in, err = os.Open(f.path()); err == nil {
		f.out, err = fsys.OpenWrite(f.path())
	}
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	reading, readErr := f.in.Stat()
	if f.before, err = f.out.Stat(); err != nil || readErr != nil {
		return false, errors.Join(err, readErr)
	}
	if uid := os.Geteuid(); uid != 0 && uid != vfs.OwnerOf(f.before).UID {
		return false, errors.New("only its owner and root can keep its modification time; run as the broker's user or as root")
	}
	return os.SameFile(reading, f.opened) && os.SameFile(f.before, f.opened), nil
}

// read fills a span's pages, or ends the span if its batches have changed.
func (f *liveFile) read(s *readySpan) error {
	s.at = pageStart(s.start())
	data := make([]byte, pageEnd(s.end())-s.at+batch.PrefixSize)
	n, err := f.in.ReadAt(data, s.at)
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	if s.done = s.at+int64(n) < s.end(); s.done {
		return nil
	}
	for i, b := range s.batches {
		stored := data[b.Position-s.at:][:len(b.Raw)]
		if _, err := batch.Parse(stored); err != nil || !bytes.HasPrefix(stored, s.heads[i][:]) {
			s.done = true // the last check reads what is there now
			return nil
		}
	}
	// A whole page is written without being read first. So it is filled up with
	// the batches that follow, but never with bytes that the broker may yet write.
	stable := s.end() - s.at
	for stable+batch.PrefixSize <= int64(n) {
		size, err := batch.Size(data[stable:])
		if err != nil || !f.committed(int64(binary.BigEndian.Uint64(data[stable:]))) {
			break
		}
		stable += size
	}
	s.pages = data[:min(stable, int64(n), pageEnd(s.end())-s.at)]
	return nil
}

// cold reports whether no page is cached from a span's margin up to a position.
func (f *liveFile) cold(g guard, s *readySpan, to int64) (bool, error) {
	var cached int64
	var err error
	if from := max(0, s.at-margin); from < to {
		cached, err = g.Cached(f.in, from, to)
	}
	s.reason, s.why = ReasonBusy, "that part of the file is being read"+busyAdvice
	return err == nil && cached == 0, err
}

func (f *liveFile) edits() (edits []journal.Edit) {
	for _, s := range f.spans {
		edits = append(edits, journal.Edit{
			Target: journal.Target{Path: filepath.Join(f.Folder, f.name), Size: f.before.Size(), ModTime: f.before.ModTime()},
			Topic:  f.Topic, Partition: f.Number, Batches: s.batches, Marks: s.marks,
		})
	}
	return edits
}

// write writes each span that is still cold. As the broker writes through the
// cache too, that also shows that its bytes are still those that were compared.
//
// It goes backwards. Written pages are cached, and would hide a reader that is coming up behind.
func (f *liveFile) write(g guard) error {
	var last *readySpan
	for _, s := range slices.Backward(f.spans) {
		unwritten := s.limit()
		if last != nil && last.at < s.limit() { // they share a page
			copy(s.pages[last.at-s.at:], last.pages)
			unwritten = last.at
		}
		for _, b := range s.batches {
			copy(s.pages[b.Position-s.at:], b.Raw)
		}
		if now, err := os.Stat(f.path()); err != nil || !os.SameFile(now, f.opened) || now.Size() < s.limit() {
			s.reason, s.why = ReasonReplaced, "the broker has replaced the file; run the same command again"
			continue
		}
		if g != nil {
			if cold, err := f.cold(g, s, unwritten); err != nil {
				return err
			} else if !cold {
				continue
			}
		}
		if _, err := f.out.WriteAt(s.pages, s.at); err != nil {
			return err
		}
		s.written, last = true, s
	}
	return nil
}

// finish makes the writes durable. It evicts them, so that the last check reads the disk.
func (f *liveFile) finish(fsys vfs.FS, g guard, count func(*span)) error {
	written := slices.DeleteFunc(f.spans, func(s *readySpan) bool { return !s.written })
	if len(written) == 0 {
		return nil
	}
	// After an append, the time is rightly a new one.
	if now, err := os.Stat(f.path()); err == nil && os.SameFile(now, f.opened) && now.Size() == f.before.Size() {
		if err := fsys.SetModTime(f.path(), f.before.ModTime()); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	if err := f.out.Sync(); err != nil {
		return err
	}
	for _, s := range written {
		count(s.span)
	}
	for i := 0; g != nil && i < len(written); i++ {
		if s := written[i]; i == 0 || (s.limit()-1)/quiet.Window != (written[i-1].limit()-1)/quiet.Window {
			_ = g.Evict(f.in, s.at, s.limit()) // at worst, the check reads the cache
		}
	}
	return nil
}
