package mend

import (
	"context"
	"io/fs"
	"path/filepath"

	"github.com/kmend/kmend/internal/findings"
	"github.com/kmend/kmend/internal/segment"
	"github.com/kmend/kmend/offline/internal/journal"
	"github.com/kmend/kmend/offline/internal/walk"
)

// Committer writes edited batches in place. Their records are pending in the
// report until it settles them.
type Committer interface {
	// Commit takes a chunk's edits, which are valid only during the call. It may hold copies back.
	Commit(ctx context.Context, edits *Edits) error
	// Flush deals with all that is held back.
	Flush(ctx context.Context) error
}

// Edits are the edited batches of one chunk.
type Edits struct {
	File *walk.File
	// Batches are encoded at their old length, and Details has an element for each.
	Batches []journal.Batch
	Details []Detail
	// Marks has an element for each edited record, batch after batch.
	Marks []journal.Mark
}

// Detail tells more of an edited batch.
type Detail struct {
	// Read is the batch as it was read. Its header is intact.
	Read *segment.Batch
	// Effect.Records() of the marks are its own.
	Effect Effect
}

// Effect is what writing some edited batches achieves.
type Effect struct {
	// Whole records are then as the plugins want them. Partial ones keep a guarded key or a secret.
	Whole, Partial int64
	Fitting        findings.Fitting
}

// Add adds another effect.
func (e *Effect) Add(other Effect) {
	e.Whole += other.Whole
	e.Partial += other.Partial
	e.Fitting.Add(other.Fitting)
}

// Records returns the number of edited records.
func (e Effect) Records() int64 { return e.Whole + e.Partial }

// AddWritten adds to a settlement the records of batches that are written. It does not keep marks.
func AddWritten(report *findings.Report, s *findings.Settlement, effect Effect, marks []journal.Mark) {
	s.Fates[findings.Changed] += effect.Whole
	s.Fates[findings.ChangedInPart] += effect.Partial
	s.Fitting.Add(effect.Fitting)
	for i := 0; report.KeepsOffsets() && i < len(marks); i++ {
		s.Offsets.Add(marks[i].Offset)
	}
}

func (e *Edits) settlement(report *findings.Report) *findings.Settlement {
	var effect Effect
	for i := range e.Details {
		effect.Add(e.Details[i].Effect)
	}
	s := new(findings.Settlement)
	AddWritten(report, s, effect, e.Marks)
	return s
}

// Target describes a file for the journal, as info saw it before the write.
func Target(file *walk.File, info fs.FileInfo) journal.Target {
	return journal.Target{Path: filepath.Join(file.Partition.Folder.Folder, file.Name), Size: info.Size(), ModTime: info.ModTime()}
}

// Journaled commits through the journal, while the broker is stopped.
type Journaled struct {
	Writer *journal.Writer
	Report *findings.Report
}

// Commit settles the records once they are durable in their segment.
func (j Journaled) Commit(_ context.Context, edits *Edits) error {
	file := edits.File
	written := edits.settlement(j.Report)
	return j.Writer.Add(journal.Edit{
		Dir: file.Dir(), Target: Target(file, file.Opened), Topic: file.Unit.Topic, Partition: file.Unit.Partition,
		Batches: edits.Batches, Marks: edits.Marks,
		Committed: func() { j.Report.Settle(file.Unit, written) },
	})
}

// Flush writes the last group.
func (j Journaled) Flush(context.Context) error { return j.Writer.Flush() }

// DryRun writes nothing, and settles records as if it had.
type DryRun struct {
	Report *findings.Report
}

// Commit settles the records at once.
func (d DryRun) Commit(_ context.Context, edits *Edits) error {
	d.Report.Settle(edits.File.Unit, edits.settlement(d.Report))
	return nil
}

// Flush has nothing to do.
func (DryRun) Flush(context.Context) error { return nil }
