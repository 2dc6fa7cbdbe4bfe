package undo

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/kmend/kmend/internal/batch"
	"github.com/kmend/kmend/internal/segment"
	"github.com/kmend/kmend/offline/internal/journal"
	"github.com/kmend/kmend/offline/internal/logdir"
)

// editSize is how many bytes of old batches go to the writer at once.
const editSize = 1 << 20

// segmentFile is the work on one file.
type segmentFile struct {
	*replica
	served bool
	cursor *journal.Cursor

	// edit gathers the batches that keep their length, and growth the others.
	edit      journal.Edit
	editBytes int
	growth    *journal.Growth
	resized   int
	growthErr error
}

func (r *replica) restoreSegment(ctx context.Context, folder logdir.Partition, listed logdir.Segment) error {
	file, err := os.Open(filepath.Join(folder.Path(), listed.Name))
	if errors.Is(err, fs.ErrNotExist) && r.pass.Counts.DryRun { // a running broker has just deleted it
		return nil
	}
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	target := journal.Target{Path: filepath.Join(folder.Folder, listed.Name), Size: info.Size(), ModTime: info.ModTime()}
	s := &segmentFile{replica: r, served: folder.Serves(listed.Name), cursor: r.kept.Cursor(), edit: journal.Edit{Dir: folder.Dir, Target: target}}
	whole := true
	var readErr error
	err = r.pass.reader.Walk(ctx, file, info.Size(), segment.Visitor{
		Stored: func(position int64, b batch.Batch) error { return s.visit(ctx, position, b) },
		Fault: func(f segment.Fault) { // a rewrite has passed over damage too
			whole = false
			if _, unreadable := errors.AsType[*segment.IOError](f.Err); unreadable {
				readErr = f.Err
			}
		},
	})
	if err := cmp.Or(err, readErr); err != nil {
		return err
	}
	if !whole {
		r.damaged = append(r.damaged, [2]int64{listed.FirstOffset, listed.LastOffset})
	}
	if err := s.handOver(); err != nil || s.growth == nil {
		return err
	}
	if r.pass.Counts.DryRun {
		r.countRestored(s.resized) // no batch was added, so the commit only lets go, and does not call back
	}
	return s.growth.Commit(ctx, func() { r.countRestored(s.resized) })
}

func (s *segmentFile) visit(ctx context.Context, position int64, stored batch.Batch) error {
	changes, err := s.cursor.From(stored.LastOffset)
	if err != nil || len(changes) == 0 || changes[0].LastOffset != stored.LastOffset {
		return err
	}
	oldest := takeBack(stored.Raw, changes)
	result := undone
	same := bytes.Equal(oldest, stored.Raw)
	if !same && s.pass.keys.forbids(s.kept.Replica, stored, oldest) {
		result = keyGuarded
	} else if !same {
		err := s.put(ctx, journal.Batch{Position: position, Raw: oldest}, len(stored.Raw))
		if cannot, ok := errors.AsType[*journal.CannotGrowError](err); ok {
			result = cannotResize
			s.whyNotResize = cannot.Why
		} else if err != nil {
			return err
		}
	}
	// A change is undone if it started from the oldest version, or from what such a change made.
	versions := [][sha256.Size]byte{sha256.Sum256(oldest)}
	for _, c := range changes {
		f := differs
		if slices.Contains(versions, sha256.Sum256(c.Old)) {
			f = result
			versions = append(versions, c.NewSum)
		}
		// A copy that the broker is about to delete says nothing of what it serves.
		if s.served || !c.Served {
			s.fates[c.Number] = max(s.fates[c.Number], f)
		}
	}
	if same && len(versions) > 1 {
		s.pass.Counts.Already++
	}
	return nil
}

// takeBack returns the oldest version of a batch to which its changes lead back. A run
// that goes on from another may change a batch again, so there can be several steps.
func takeBack(raw []byte, changes []journal.Change) []byte {
	sum := sha256.Sum256(raw)
	for _, c := range slices.Backward(changes) {
		if c.NewSum == sum {
			raw = c.Old
			sum = sha256.Sum256(raw)
		}
	}
	return raw
}

// put sets an old batch aside for writing, or returns a [*journal.CannotGrowError].
func (s *segmentFile) put(ctx context.Context, old journal.Batch, storedLength int) error {
	if len(old.Raw) == storedLength {
		old.Raw = bytes.Clone(old.Raw) // or it would keep its whole frame of the backup in memory
		s.edit.Batches = append(s.edit.Batches, old)
		if s.editBytes += len(old.Raw); s.editBytes < editSize {
			return nil
		}
		return s.handOver()
	}
	if s.growth == nil && s.growthErr == nil {
		s.growth, s.growthErr = s.pass.Writer.Grow(ctx, s.edit.Dir, s.edit.Target)
	}
	if s.growthErr != nil {
		return s.growthErr
	}
	if err := s.growth.Reserve(old, storedLength); err != nil {
		return err
	}
	s.resized++
	if s.pass.Counts.DryRun {
		return nil
	}
	return s.growth.Add(old, "", 0, nil)
}

// handOver gives the writer the batches that keep their length.
func (s *segmentFile) handOver() error {
	edit, r, batches := s.edit, s.replica, len(s.edit.Batches)
	s.edit.Batches, s.editBytes = nil, 0
	if batches == 0 || r.pass.Counts.DryRun {
		r.countRestored(batches)
		return nil
	}
	edit.Committed = func() { r.countRestored(batches) }
	return r.pass.Writer.Add(edit)
}
