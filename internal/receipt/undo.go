package receipt

// The receipt of an undo, which outdates those of the earlier runs on its log dirs.
//
// It has neither [Receipt.Cluster] nor [Receipt.Disks], and its outcome is never
// clean. So release 1, which knows no undo, lists it as a gap.

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/internal/findings"
)

const undoCommand = "undo"

// BeginUndo is [Begin] for an undo, which has no selection and no plugins.
func BeginUndo(o Options, logDirs []string) (*Writer, error) {
	return begin(o, logDirs, Receipt{Command: undoCommand, Scope: findings.Disk, Plugins: []Plugin{}, Problems: map[findings.Reason]int64{}})
}

// FinishUndo is [Writer.Finish] for an undo on these log dirs.
func (w *Writer) FinishUndo(done findings.Undone, dirs []LogDir, runErr error) error {
	if errors.Is(runErr, explain.ErrRefused) && !done.OutdatesReceipts() {
		w.target.Abandon()
		return runErr
	}
	r := w.begun
	r.Finished = time.Now().UTC()
	r.LogDirs = append(r.LogDirs, dirs...)
	r.Undone = &done
	switch {
	case runErr != nil:
		r.Outcome = findings.Failed
	case done.Complete():
		r.Outcome = findings.Matches
	default:
		r.Outcome = findings.Incomplete
	}
	if err := w.target.writeReceipt(r); err != nil {
		return errors.Join(runErr, fmt.Errorf("the undo has put back %d batches, but its receipt could not be written: %w; run it again", done.Restored, err))
	}
	return runErr
}

// IsUndo reports whether the run was an undo, and so sought nothing.
func (r *Receipt) IsUndo() bool { return r.Command == undoCommand }

// PutBack reports whether the run was an undo after which its log dirs may hold what a rewrite
// had removed. One that failed may have left batches in its journal, which it does not count.
func (r *Receipt) PutBack() bool {
	return r.IsUndo() && (r.Outcome == findings.Failed || r.Undone == nil || r.Undone.OutdatesReceipts())
}

type logDirKey struct{ cluster, node, identity string }

func (d LogDir) key() logDirKey { return logDirKey{d.ClusterID, d.NodeID, d.Identity()} }

// requireRunsAfterUndos adds a gap for each log dir that no usable run has read since an undo.
// The runs on one log dir have one clock, so their times can be compared.
func (c *Coverage) requireRunsAfterUndos(all, usable []Filed) {
	c.undone = map[logDirKey]bool{}
	for _, undo := range all {
		if !undo.Receipt.PutBack() {
			continue
		}
		for _, dir := range undo.Receipt.LogDirs {
			// A scan takes no lock, so one that only ended after the undo may have read before it.
			if run := latestRunOn(dir, usable); c.undone[dir.key()] || run != nil && run.Started.After(undo.Receipt.Finished) {
				continue
			}
			c.undone[dir.key()] = true
			c.addGap(findings.Problem{Reason: findings.PutBack, File: undo.Path, Broker: brokerID(dir.NodeID)},
				"an undo put back in log dir %q of broker %s what a rewrite had removed, and no run that counts has read it since; rewrite or scan there again", dir.Path, dir.NodeID)
		}
	}
}

// latestRunOn returns the run that ended last of those that read a log dir, or nil.
func latestRunOn(dir LogDir, all []Filed) *Receipt {
	for _, f := range latestFirst(all) {
		if slices.ContainsFunc(f.Receipt.LogDirs, func(d LogDir) bool { return d.key() == dir.key() }) {
			return f.Receipt
		}
	}
	return nil
}
