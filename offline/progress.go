package offline

// A rewrite's progress file, by which the same command goes on from an interrupted run.

import (
	"errors"
	"fmt"

	"github.com/kmend/kmend/host"
	"github.com/kmend/kmend/internal/findings"
	"github.com/kmend/kmend/internal/selection"
	"github.com/kmend/kmend/offline/internal/journal"
)

// loadedBy returns a digest of what a chain's plugins loaded, such as a file of
// secrets. It is nil if they say nothing of that.
func loadedBy(chain Chain) []byte {
	if loader, ok := chain.(interface{ Loaded() []byte }); ok {
		return loader.Loaded()
	}
	return nil
}

// job tells this run's progress from that of others. The remedies for what was
// left are no part of it, so that adding one continues the job.
func (r *rewrite) job() journal.Job {
	var ids []string
	for _, dir := range r.walker.Source.Dirs {
		ids = append(ids, dir.Identity())
	}
	return journal.Job{
		Chain:  fmt.Appendf(nil, "%x", r.options.Chain.Fingerprint()),
		Scope:  fmt.Appendf(nil, "%s %q", r.walker.Source.Run.Selector.Identity(), selection.Distinct(ids)),
		Loaded: loadedBy(r.options.Chain),
	}
}

func (r *rewrite) openProgress() (*journal.Progress, error) {
	progress, err := journal.OpenProgress(r.disk.fsys, r.walker.Source.Dirs, r.job())
	if missing, ok := errors.AsType[*journal.MissingDirError](err); ok {
		return nil, &Refusal{Cause: missing.Error(), Remedy: "run", Flags: []string{"--data-dir", missing.Home}}
	}
	return progress, err
}

// checkOtherProgress deals with the progress files that the run does not go on from.
// If a plugin's file has changed, the records that it has mended must go through it again.
// That is what its user asks for; but any other step would then change them a second time.
func (r *rewrite) checkOtherProgress(progress *journal.Progress) error {
	log := r.walker.Source.Log
	for _, path := range progress.Unrelated {
		log.Warn("a rewrite with other plugins, selection or log dirs never finished; run it again, or delete its progress file", "path", path)
	}
	if len(progress.OtherLoads) == 0 {
		return nil
	}
	if chain, ok := r.options.Chain.(interface{ Steps() []host.Step }); ok && len(chain.Steps()) == 1 {
		log.Warn("the plugin's file has changed since an unfinished rewrite, so the records that it mended then go through it again")
		return nil
	}
	return &Refusal{
		Cause: fmt.Sprintf("a file that a plugin loads has changed since the unfinished rewrite of %q, "+
			"so all steps would be applied again to the records that it has mended", progress.OtherLoads[0]),
		Remedy: "put the old file back to finish that rewrite; or, if the steps can be applied twice without harm, delete that progress file. Then run",
	}
}

// reportStaleProgress is for a run that went on from the progress of release 1, which does not say
// what the plugins loaded. Its marks were taken up all the same, so that no record is mended twice.
func (r *rewrite) reportStaleProgress() {
	source := r.walker.Source
	source.Run.Report.Problem(findings.Problem{Reason: findings.StaleProgress, File: source.Dirs[0].Path,
		Message: "this run went on from the progress of an older kmend, which does not say what the plugins' files held then. " +
			"If they have not changed since, nothing is left for this reason. If they have, look with kmend scan and the plugin that loads them. " +
			"Once the progress file is gone, a rewrite applies its plugins to all records again"})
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
