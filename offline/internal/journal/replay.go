package journal

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/internal/batch"
	"github.com/kmend/kmend/offline/internal/logdir"
	"github.com/kmend/kmend/offline/internal/vfs"
)

// Pending reports whether a log dir has the interlock.
func Pending(dir *logdir.Dir) bool {
	_, err := os.Lstat(filepath.Join(dir.Path, Interlock))
	return err == nil
}

// Recover finishes the interrupted writes in these dirs, whose locks the caller
// holds, and returns the number of batches written. If any journal is damaged
// or does not match its segments, it refuses and touches nothing.
func Recover(fsys vfs.FS, dirs []*logdir.Dir) (batches int, err error) {
	journals := make([]pending, len(dirs))
	for i, dir := range dirs {
		if journals[i], err = load(dir); err != nil {
			return 0, err
		}
	}
	for i, dir := range dirs {
		if err := journals[i].replay(fsys, dir); err != nil {
			return batches, vfs.Advise(err)
		}
		batches += journals[i].batches
	}
	return batches, nil
}

// pending is the content of an interlock. It is empty if the writes had not
// begun, or were done.
type pending struct {
	segments []entry
	growth   bool
	repairs  []FileChange
	batches  int
}

func (p pending) replay(fsys vfs.FS, dir *logdir.Dir) error {
	if Pending(dir) {
		// The killed run may not have synced the journal's name yet.
		if err := syncInterlock(fsys, dir); err != nil {
			return err
		}
	}
	if err := apply(fsys, dir, p.segments); err != nil {
		return err
	}
	if p.growth {
		if err := applyGrowth(fsys, dir); err != nil {
			return err
		}
	}
	if err := applyRepair(fsys, dir, p.repairs); err != nil {
		return err
	}
	// Even without an interlock: a killed run may not have synced its removal.
	return end(fsys, dir)
}

// load reads a dir's journal and checks it against the segments.
func load(dir *logdir.Dir) (p pending, err error) {
	folder := filepath.Join(dir.Path, Interlock)
	files, err := os.ReadDir(folder)
	if errors.Is(err, fs.ErrNotExist) {
		return p, nil
	}
	if err != nil {
		return p, vfs.Advise(err)
	}
	for _, file := range files {
		switch name := file.Name(); name {
		case journalName:
			err = p.loadEdits(dir)
		case growthName:
			p.growth = true
			p.batches, err = checkGrowth(dir)
		case liveName:
			err = p.loadLive(dir)
		case repairName:
			err = p.loadRepair(dir)
		case journalName + draftSuffix, growthName + draftSuffix, liveName + draftSuffix, repairName + draftSuffix:
		default:
			err = fmt.Errorf("this version of kmend does not know %q in it", name)
		}
		if errors.Is(err, fs.ErrPermission) {
			return p, vfs.Advise(err)
		}
		if errors.Is(err, errNewer) {
			return p, explain.Refusedf("the journal in %q cannot be replayed: %w. Nothing was written; run kmend recover with the kmend that wrote it", folder, err)
		}
		if err != nil {
			return p, explain.Refusedf("the journal in %q cannot be replayed: %w. Nothing was written. "+
				"Segments may hold half-written batches, so restore this log dir from another replica or a backup; "+
				"if that has been done, move the journal's folder out of the log dir", folder, err)
		}
	}
	return p, nil
}

// readJournal returns a journal's entries, one for each segment.
func readJournal(dir *logdir.Dir, name string) ([]entry, error) {
	data, err := os.ReadFile(filepath.Join(dir.Path, Interlock, name))
	if err != nil {
		return nil, err
	}
	entries, err := parseJournal(data)
	return bySegment(entries), err
}

func (p *pending) loadEdits(dir *logdir.Dir) (err error) {
	if p.segments, err = readJournal(dir, journalName); err != nil {
		return err
	}
	for _, s := range p.segments {
		if err := matches(dir, s); err != nil {
			return err
		}
		p.batches += len(s.batches)
	}
	return nil
}

func parseJournal(data []byte) ([]entry, error) {
	if err := checkMagic(bytes.NewReader(data), journalMagic); err != nil {
		return nil, err
	}
	var entries []entry
	for rest := data[len(journalMagic):]; ; {
		body, ok := cutFrame(&rest)
		if !ok || len(body) == 0 && len(rest) > 0 {
			return nil, errBadFrame
		}
		if len(body) == 0 {
			return entries, nil
		}
		e, err := parseEntry(body)
		if err != nil {
			return nil, err
		}
		entries = append(entries, e)
	}
}

// bySegment joins the entries of each segment, so that it is synced once.
func bySegment(entries []entry) []entry {
	var segments []entry
	index := map[string]int{}
	for _, e := range entries {
		if i, ok := index[e.Path]; ok {
			segments[i].batches = append(segments[i].batches, e.batches...)
		} else {
			index[e.Path], segments = len(segments), append(segments, e)
		}
	}
	return segments
}

// matches checks that each batch would replace the one that it was made from.
func matches(dir *logdir.Dir, s entry) error {
	file, info, err := openIn(dir, s.Path)
	if err != nil {
		return err
	}
	defer file.Close()
	if info.Size() != s.Size {
		return fmt.Errorf("%q had %d bytes and now has %d", s.Path, s.Size, info.Size())
	}
	for _, b := range s.batches {
		stored := make([]byte, len(b.Raw))
		if _, err := file.ReadAt(stored, b.Position); err != nil {
			return err
		}
		if !batch.SameIdentity(stored, b.Raw) {
			return fmt.Errorf("%q now has another batch at position %d", s.Path, b.Position)
		}
	}
	return nil
}

// openIn opens a file of a log dir for reading.
func openIn(dir *logdir.Dir, path string) (*os.File, fs.FileInfo, error) {
	if !filepath.IsLocal(path) {
		return nil, nil, fmt.Errorf("it names %q, outside the log dir", path)
	}
	file, err := os.Open(filepath.Join(dir.Path, path))
	if err != nil {
		return nil, nil, err
	}
	info, err := file.Stat()
	if err != nil {
		return nil, nil, errors.Join(err, file.Close())
	}
	return file, info, nil
}

func syncInterlock(fsys vfs.FS, dir *logdir.Dir) error {
	if err := fsys.SyncDir(filepath.Join(dir.Path, Interlock)); err != nil {
		return err
	}
	return fsys.SyncDir(dir.Path)
}

func apply(fsys vfs.FS, dir *logdir.Dir, segments []entry) error {
	for _, s := range segments {
		if err := applySegment(fsys, filepath.Join(dir.Path, s.Path), s); err != nil {
			return fmt.Errorf("writing a segment: %w", err)
		}
	}
	return nil
}

func applySegment(fsys vfs.FS, path string, s entry) (err error) {
	file, err := fsys.OpenWrite(path)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	for _, b := range s.batches {
		if _, err := file.WriteAt(b.Raw, b.Position); err != nil {
			return err
		}
	}
	// Kafka's retention and time look-ups fall back on the mtime.
	if err := fsys.SetModTime(path, s.ModTime); err != nil {
		return err
	}
	return file.Sync()
}

// end removes the interlock, or as much of it as is there.
func end(fsys vfs.FS, dir *logdir.Dir) error {
	folder := filepath.Join(dir.Path, Interlock)
	for _, name := range []string{journalName + draftSuffix, journalName, growthName + draftSuffix, growthName, liveName + draftSuffix, liveName, repairName + draftSuffix, repairName, ""} {
		path := filepath.Join(folder, name)
		if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err := fsys.Remove(path); err != nil {
			return err
		}
	}
	return fsys.SyncDir(dir.Path)
}
