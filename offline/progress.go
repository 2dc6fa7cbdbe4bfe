package offline

// A rewrite's progress file, by which the same command goes on from an interrupted run.

import (
	"errors"
	"fmt"
	"slices"

	"github.com/kmend/kmend/internal/findings"
	"github.com/kmend/kmend/offline/internal/journal"
)

// loadedBy returns a text that changes with what a chain's plugins loaded, such as
// a file of secrets. It is empty if they say nothing of that.
func loadedBy(chain Chain) string {
	if loader, ok := chain.(interface{ Loaded() []byte }); ok && loader.Loaded() != nil {
		return fmt.Sprintf(" loaded %x", loader.Loaded())
	}
	return ""
}

// job tells this run's progress from that of others. The remedies for what was
// left are no part of it, so that adding one continues the job.
func (r *rewrite) job(loaded string) journal.Job {
	var ids []string
	for _, dir := range r.walker.Source.Dirs {
		ids = append(ids, dir.Identity())
	}
	slices.Sort(ids)
	return journal.Job{
		Chain: fmt.Appendf(nil, "%x%s", r.options.Chain.Fingerprint(), loaded),
		Scope: fmt.Appendf(nil, "%s %q", r.walker.Source.Run.Selector.Identity(), slices.Compact(ids)),
	}
}

// openProgress returns the job's progress. That of release 1 does not say what the
// plugins loaded. It is taken up all the same, so that no record is mended twice,
// and stale then says that its records may have been mended by another list.
func (r *rewrite) openProgress() (progress *journal.Progress, stale bool, err error) {
	loaded := loadedBy(r.options.Chain)
	if loaded != "" {
		progress, err = r.openProgressOf(r.job(""))
		if err != nil || progress.HasMarks() {
			return progress, true, err
		}
		progress.Close()
	}
	progress, err = r.openProgressOf(r.job(loaded))
	return progress, false, err
}

func (r *rewrite) openProgressOf(job journal.Job) (*journal.Progress, error) {
	progress, err := journal.OpenProgress(r.disk.fsys, r.walker.Source.Dirs, job)
	if missing, ok := errors.AsType[*journal.MissingDirError](err); ok {
		return nil, &Refusal{Cause: missing.Error(), Remedy: "run", Flags: []string{"--data-dir", missing.Home}}
	}
	return progress, err
}

func (r *rewrite) reportStaleProgress() {
	source := r.walker.Source
	if resumed := source.Run.Report.Counts().Resumed; resumed > 0 {
		source.Run.Report.Problem(findings.Problem{Reason: findings.StaleProgress, File: source.Dirs[0].Path, Message: fmt.Sprintf(
			"an older kmend has mended %d records, and its progress does not say which files the plugins loaded then; "+
				"if those have changed since, the records may need more. Check with kmend scan and the same plugins", resumed)})
	}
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
