package offline

// kmend undo, which [Rewrite] runs in place of a rewrite if the wiring asks for it.

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/internal/findings"
	"github.com/kmend/kmend/internal/receipt"
	"github.com/kmend/kmend/internal/wiring"
	"github.com/kmend/kmend/offline/internal/journal"
	"github.com/kmend/kmend/offline/internal/logdir"
	"github.com/kmend/kmend/offline/internal/undo"
)

// undoing is how one undo is to go.
type undoing struct {
	*wiring.Undo
	disk disk
	dirs []*logdir.Dir
	kept *journal.Kept
}

func undoOn(ctx context.Context, d disk, source Source, asked *wiring.Undo) error {
	log := orDiscard(source.Logger)
	dirs, err := discover(logdir.Discover, source.DataDirs, source.BrokerConfigs, log)
	if err != nil {
		return err
	}
	// Under the locks, no rewrite adds to the backup.
	if !asked.DryRun {
		unlock, err := lockAll(d.fsys, dirs, false, log)
		if refusal, ok := errors.AsType[*Refusal](err); ok {
			refusal.Remedy = "stop the broker, or wait for the other kmend, then run"
		}
		if err != nil {
			return err
		}
		defer unlock()
	}
	info, err := os.Stat(asked.Path)
	if err == nil && !info.Mode().IsRegular() {
		err = fmt.Errorf("%q is not a regular file", asked.Path)
	}
	if err != nil {
		return explain.Usagef("%w; name the file that rewrite --backup wrote", err)
	}
	file, err := os.Open(asked.Path)
	if err != nil {
		return explain.Usagef("%w; run as the user who ran the rewrite, or as root", err)
	}
	defer file.Close()
	u := &undoing{Undo: asked, disk: d, dirs: dirs}
	if u.kept, err = journal.ReadBackup(file, info.Size(), asked.Path); err != nil {
		return err
	}
	if err := u.checkBroker(); err != nil {
		return err
	}
	var writer *receipt.Writer
	if asked.Receipt.Path != "" {
		if writer, err = receipt.BeginUndo(asked.Receipt, realLogDirs(dirs)); err != nil {
			return err
		}
	}
	done, err := u.run(ctx)
	if err != nil {
		err = u.explainStop(done, err)
	}
	if writer != nil {
		err = writer.FinishUndo(done, u.describeOwnDirs(), err)
	}
	if err == nil {
		u.OnDone(done)
	}
	return err
}

// describeOwnDirs returns the log dirs of the brokers that the backup has batches of.
func (u *undoing) describeOwnDirs() []receipt.LogDir {
	var own []receipt.LogDir
	for _, dir := range u.dirs {
		if u.keepsBatchesOf(dir) {
			own = append(own, describeLogDir(dir, nil))
		}
	}
	return own
}

// keepsBatchesOf reports whether a part of the backup is from the dir's broker.
func (u *undoing) keepsBatchesOf(dir *logdir.Dir) bool {
	return slices.ContainsFunc(u.kept.Replicas, func(r *journal.KeptReplica) bool { return undo.Belongs(r.Replica, []*logdir.Dir{dir}) })
}

// checkBroker refuses a backup of which no part is from the dirs' broker.
func (u *undoing) checkBroker() error {
	replicas := u.kept.Replicas
	if len(replicas) == 0 || slices.ContainsFunc(u.dirs, u.keepsBatchesOf) {
		return nil
	}
	return explain.Refusedf("%q is the backup of broker %q in cluster %q, and log dir %q is of broker %q in cluster %q. Nothing was touched; give each broker its own backup",
		u.Path, replicas[0].NodeID, replicas[0].ClusterID, u.dirs[0].Path, u.dirs[0].NodeID, u.dirs[0].ClusterID)
}

func (u *undoing) run(ctx context.Context) (done findings.Undone, err error) {
	done = findings.Undone{DryRun: u.DryRun, LogDirs: pathsOf(u.dirs), Unfinished: []string{}}
	if pending := pendingDirs(u.dirs); len(pending) > 0 && (u.DryRun || u.Confirm != nil) {
		return done, explain.Refusedf("writes are unfinished, so what would be put back cannot be counted. Nothing was touched; first run: %s",
			journal.RecoverCommand(false, pending...))
	}
	if u.Confirm != nil && !u.DryRun {
		trial := done
		trial.DryRun = true
		if trial, err = u.pass(ctx, trial, func(findings.NotUndone) {}); err != nil {
			return done, err
		}
		if yes, err := u.Confirm(trial); err != nil {
			return done, err
		} else if !yes {
			return done, explain.Refusedf("the answer was not yes, so nothing was touched")
		}
	}
	if !u.DryRun {
		if done.BatchesRecovered, err = journal.Recover(u.disk.fsys, u.dirs); err != nil {
			return done, err
		}
	}
	// A rewrite's marks stay true: a record that is put back no longer equals its mark, and so is mended again.
	for _, dir := range u.dirs {
		entries, err := os.ReadDir(dir.Path)
		if err != nil {
			return done, err
		}
		for _, entry := range entries {
			path := filepath.Join(dir.Path, entry.Name())
			if journal.IsProgress(entry.Name()) {
				done.Unfinished = append(done.Unfinished, path)
			} else if journal.Owns(entry.Name()) && entry.Type().IsRegular() && !u.DryRun {
				// It is a draft, and one that a crashed undo left may hold what was removed.
				if err := errors.Join(u.disk.fsys.Remove(path), u.disk.fsys.SyncDir(dir.Path)); err != nil {
					return done, err
				}
			}
		}
	}
	return u.pass(ctx, done, u.OnLeft)
}

func (u *undoing) pass(ctx context.Context, counts findings.Undone, onLeft func(findings.NotUndone)) (findings.Undone, error) {
	// An undo can be repeated, so it reads and saves no marks.
	progress, err := journal.OpenProgress(u.disk.fsys, nil, journal.Job{})
	if err != nil {
		return counts, err
	}
	defer progress.Close()
	pass := undo.Pass{Kept: u.kept, Dirs: u.dirs, Writer: journal.NewWriter(u.disk.fsys, progress, u.disk.groupSize), AllowKeyChange: u.AllowKeyChange,
		OnLeft: onLeft, Counts: counts}
	err = pass.Run(ctx)
	return pass.Counts, err
}

func (u *undoing) explainStop(done findings.Undone, err error) error {
	if errors.Is(err, context.Canceled) {
		err = findings.Interrupted(err)
	}
	if u.DryRun || errors.Is(err, explain.ErrRefused) {
		return err
	}
	state := "The log is consistent."
	if pending := pendingDirs(u.dirs); len(pending) > 0 {
		state = "Writes are unfinished, and the broker will not start until this has been run: " + journal.RecoverCommand(false, pending...)
	}
	return fmt.Errorf("%w\nThe undo stopped after putting back %d batches. %s\nThe same command goes on from here", err, done.Restored, state)
}

func pendingDirs(dirs []*logdir.Dir) []*logdir.Dir {
	return slices.DeleteFunc(slices.Clone(dirs), func(d *logdir.Dir) bool { return !journal.Pending(d) })
}
