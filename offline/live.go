package offline

// A rewrite under a running broker.

import (
	"context"
	"log/slog"
	"time"

	"github.com/kmend/kmend/offline/internal/live"
	"github.com/kmend/kmend/offline/internal/logdir"
	"github.com/kmend/kmend/offline/internal/mend"
	"github.com/kmend/kmend/offline/internal/walk"
)

const defaultLiveTimeout = 2 * time.Minute

func systemGuard(pid int, dir *logdir.Dir, mode Live, log *slog.Logger) (live.Guard, error) {
	return live.NewGuard(pid, dir, mode == LiveMincore, log)
}

// guardBrokers returns the brokers that a live run writes under. Without any, it is an ordinary run.
func guardBrokers(d disk, mode Live, source walk.Source) (live.Brokers, error) {
	if mode == "" {
		return nil, nil
	}
	brokers, err := live.FindBrokers(source.Dirs)
	if err != nil {
		return nil, err
	}
	if brokers == nil {
		source.Log.Info("no broker is running on these log dirs, so --live is not needed")
		return nil, nil
	}
	for _, dir := range source.Dirs {
		if mode == LiveUnguarded {
			source.Log.Warn("writing with no guard: a consumer that is reading an edited batch may get a CRC error, "+
				"which stops a Java consumer until it is restarted, or a half-edited value", "log_dir", dir.Path)
			continue
		}
		if brokers[dir].Guard, err = d.newGuard(brokers[dir].PID, dir, mode, source.Log); err != nil {
			return nil, refuseUnguardable(dir, err)
		}
	}
	return brokers, nil
}

func (r *rewrite) mendLive(ctx context.Context, job *mend.Job, done *outcome) error {
	config := live.Config{
		Dirs: r.walker.Source.Dirs, Brokers: r.brokers, FS: r.disk.fsys, Writer: job.Writer, GroupSize: r.disk.groupSize,
		Timeout: defaultLiveTimeout, DryRun: job.DryRun, Report: job.Run.Report, Log: job.Log,
	}
	if r.options.LiveTimeout != nil {
		config.Timeout = *r.options.LiveTimeout
	}
	committer := live.NewCommitter(config)
	job.Committer = committer
	vanished, err := r.walker.WalkOnce(ctx, done.plan, job.NewWorker)
	if err == nil {
		err = committer.Flush(ctx)
	}
	for _, hold := range committer.Holds() {
		done.cleanerHolds = append(done.cleanerHolds, CleanerHold(hold))
	}
	if err != nil {
		return err
	}
	reportSelection(ctx, r.walker.Source, job.Chain)
	if job.DryRun {
		return nil
	}

	// Only a progress that is opened now has the marks of this very run.
	marks, err := r.openProgress()
	if err != nil {
		return err
	}
	defer marks.Close()
	return live.Check(ctx, r.walker, done.plan, vanished, func(checker *walk.Walker) func() walk.Visitor {
		return r.dryJob(checker, marks).NewWorker
	})
}
