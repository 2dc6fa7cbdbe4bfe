package offline

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/kmend/kmend/offline/internal/journal"
	"github.com/kmend/kmend/offline/internal/logdir"
	"github.com/kmend/kmend/offline/internal/vfs"
)

// Recover finishes the writes of an interrupted rewrite, so that the broker can
// start. It needs no plugin, and keeps the rewrite's progress for its rerun.
func Recover(ctx context.Context, o RecoverOptions) (RecoverSummary, error) {
	return recoverOn(ctx, vfs.OS{}, o)
}

func recoverOn(ctx context.Context, fsys vfs.FS, o RecoverOptions) (RecoverSummary, error) {
	log := orDiscard(o.Logger)
	dirs, paths, err := discover(o.DataDirs, o.BrokerConfigs, log)
	if err != nil {
		return RecoverSummary{}, err
	}
	unlock, err := lockAll(fsys, dirs, log)
	if err != nil {
		return RecoverSummary{}, err
	}
	defer unlock()
	s := RecoverSummary{LogDirs: paths, Interrupted: []string{}, Unfinished: []string{}}
	for _, dir := range dirs {
		if journal.Pending(dir) {
			s.Interrupted = append(s.Interrupted, dir.Path)
		}
		entries, err := os.ReadDir(dir.Path)
		if err != nil {
			return RecoverSummary{}, err
		}
		for _, entry := range entries {
			if journal.IsProgress(entry.Name()) {
				s.Unfinished = append(s.Unfinished, filepath.Join(dir.Path, entry.Name()))
			}
		}
	}
	if err := ctx.Err(); err != nil {
		return RecoverSummary{}, err
	}
	s.BatchesRecovered, err = journal.Recover(fsys, dirs)
	return s, err
}

// lockAll takes the locks of all dirs, or of none.
func lockAll(fsys vfs.FS, dirs []*logdir.Dir, log *slog.Logger) (unlock func(), err error) {
	var locks []*logdir.Lock
	unlock = func() {
		for _, lock := range locks {
			// The run's result stands; an error here would ask for a needless rerun.
			if err := lock.Release(); err != nil {
				log.Warn("a lock file could not be removed", "error", err)
			}
		}
	}
	for _, dir := range dirs {
		lock, err := dir.Lock(fsys)
		if busy, ok := errors.AsType[*logdir.BusyError](err); ok {
			err = &Refusal{Cause: busy.Error(), Remedy: "stop it, then run"}
		}
		if err != nil {
			unlock()
			return nil, err
		}
		locks = append(locks, lock)
	}
	return unlock, nil
}
