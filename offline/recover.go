package offline

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"slices"

	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/offline/internal/journal"
	"github.com/kmend/kmend/offline/internal/live"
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
	dirs, err := discover(logdir.Discover, o.DataDirs, o.BrokerConfigs, log)
	if err != nil {
		return RecoverSummary{}, err
	}
	var brokers live.Brokers
	if o.Live {
		if brokers, err = live.FindBrokers(dirs); err != nil {
			return RecoverSummary{}, err
		}
	}
	unlock, err := lockAll(fsys, dirs, brokers != nil, log)
	if err != nil {
		return RecoverSummary{}, err
	}
	defer unlock()
	s := RecoverSummary{LogDirs: pathsOf(dirs), Interrupted: []string{}, Unfinished: []string{}}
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

// lockAll claims all dirs, or none. Unless brokers are to go on running, it takes their locks too.
func lockAll(fsys vfs.FS, dirs []*logdir.Dir, brokersRun bool, log *slog.Logger) (unlock func(), err error) {
	var releases []func()
	unlock = func() {
		for _, release := range slices.Backward(releases) {
			release()
		}
	}
	for _, dir := range dirs {
		// Where folders cannot be claimed, no live run can begin, and the lock is enough.
		switch release, err := dir.Claim(); {
		case err == nil:
			releases = append(releases, release)
		case errors.Is(err, logdir.ErrClaimed):
			unlock()
			return nil, &Refusal{Cause: err.Error(), Remedy: "when that has ended, run"}
		case brokersRun:
			unlock()
			return nil, explain.Refusedf("%w; stop the broker, and leave out --live", err)
		}
		if brokersRun {
			continue
		}
		lock, err := dir.Lock(fsys)
		if busy, ok := errors.AsType[*logdir.BusyError](err); ok {
			err = &Refusal{Cause: busy.Error(), Remedy: "add --live if it cannot be stopped, or else stop it, then run"}
		}
		if err != nil {
			unlock()
			return nil, err
		}
		releases = append(releases, func() {
			// The run's result stands; an error here would ask for a needless rerun.
			if err := lock.Release(); err != nil {
				log.Warn("a lock file could not be removed", "error", err)
			}
		})
	}
	return unlock, nil
}
