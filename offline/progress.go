package offline

// A rewrite's progress file, by which the same command goes on from an interrupted run.

import (
	"errors"
	"fmt"
	"slices"

	"github.com/kmend/kmend/internal/findings"
	"github.com/kmend/kmend/offline/internal/journal"
)

// job tells this run's progress from that of others. The remedies for what was
// left are no part of it, so that adding one continues the job.
func (r *rewrite) job() journal.Job {
	var ids []string
	for _, dir := range r.walker.Source.Dirs {
		ids = append(ids, dir.Identity())
	}
	slices.Sort(ids)
	return journal.Job{
		Chain: fmt.Appendf(nil, "%x", r.options.Chain.Fingerprint()),
		Scope: fmt.Appendf(nil, "%s %q", r.walker.Source.Run.Selector.Identity(), slices.Compact(ids)),
	}
}

func (r *rewrite) openProgress() (*journal.Progress, error) {
	progress, err := journal.OpenProgress(r.disk.fsys, r.walker.Source.Dirs, r.job())
	if missing, ok := errors.AsType[*journal.MissingDirError](err); ok {
		return nil, &Refusal{Cause: missing.Error(), Remedy: "run", Flags: []string{"--data-dir", missing.Home}}
	}
	return progress, err
}

// finishProgress removes the run's progress, unless the user is likely to run it again.
func (r *rewrite) finishProgress(progress *journal.Progress) error {
	problems := r.walker.Source.Run.Report.Facts(findings.Finished).Problems
	remediable := problems[findings.Unreadable]+problems[findings.NoFit]+problems[findings.KeyGuarded] > 0
	if r.brokers != nil {
		remediable = len(problems) > 0
	}
	if !remediable {
		return progress.Complete()
	}
	if path := progress.Path(); path != "" {
		r.walker.Source.Log.Warn("progress is kept: the same command, also with --if-no-fit or --allow-key-change added, "+
			"changes only what was left; if you will not run it, delete the file", "path", path)
	}
	return nil
}
