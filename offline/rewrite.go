package offline

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/internal/findings"
	"github.com/kmend/kmend/internal/wiring"
	"github.com/kmend/kmend/offline/internal/journal"
	"github.com/kmend/kmend/offline/internal/live"
	"github.com/kmend/kmend/offline/internal/logdir"
	"github.com/kmend/kmend/offline/internal/mend"
	"github.com/kmend/kmend/offline/internal/vfs"
	"github.com/kmend/kmend/offline/internal/walk"
)

// Rewrite runs the selected records through the chain and writes the results in
// place. It first finishes any interrupted writes.
//
// Without an error, the run was complete unless the summary has problems. After
// an error that is neither of usage nor a refusal, the summary counts what was
// written, and the same call goes on without mending any record twice.
func Rewrite(ctx context.Context, o RewriteOptions) (Summary, error) {
	d := disk{vfs.OS{}, journal.GroupSize, systemGuard}
	if parts := wiring.Attached(&o.Source); parts != nil && parts.Undo != nil {
		return Summary{}, undoOn(ctx, d, o.Source, parts.Undo)
	}
	return rewriteOn(ctx, d, o)
}

// disk is how a run writes; tests put faults and small groups here.
type disk struct {
	fsys      vfs.FS
	groupSize int
	newGuard  func(pid int, dir *logdir.Dir, mode Live, log *slog.Logger) (live.Guard, error)
}

// rewrite is how one run is to go. Nothing changes it once it is made.
type rewrite struct {
	options RewriteOptions
	disk    disk
	walker  *walk.Walker
	// brokers is nil unless a broker is running, and that is allowed.
	brokers live.Brokers
}

// outcome is what a rewrite has done beside what its report holds.
type outcome struct {
	plan             *walk.Plan // nil until the files are listed
	batchesRecovered int
	cleanerHolds     []CleanerHold
	// backup is the path of a backup that holds batches, if there is one.
	backup string
	// skipped estimates how long the steps that a dry run leaves out would take.
	skipped time.Duration
}

func rewriteOn(ctx context.Context, d disk, o RewriteOptions) (Summary, error) {
	started := time.Now()
	r, err := newRewrite(d, o)
	if err != nil {
		return Summary{}, err
	}
	receipt, err := beginReceipt("rewrite", o.Receipt, r.walker.Source, o.Chain)
	if err != nil {
		return Summary{}, err
	}
	var done outcome
	err = r.run(ctx, &done)
	receipt.backup = done.backup
	summary, err := endWithReceipt(r.walker, done.plan, receipt, err)
	if parts := wiring.Attached(&o.Source); err == nil && o.DryRun && parts != nil && parts.Estimate != nil {
		parts.Estimate(time.Since(started) + done.skipped)
	}
	summary.DryRun = o.DryRun
	summary.BatchesRecovered = done.batchesRecovered
	summary.CleanerHolds = done.cleanerHolds
	return summary, err
}

func newRewrite(d disk, o RewriteOptions) (*rewrite, error) {
	purpose := findings.Mend
	if o.DryRun {
		purpose = findings.Show
	}
	if err := o.check(o.namedTopics()); err != nil {
		return nil, err
	}
	source, workers, err := o.open(logdir.Discover, purpose, nil)
	if err != nil {
		return nil, err
	}
	source.Run.Selector.WatchPaths(o.Chain)
	source.Run.Selector.Spec().IDs.Report.FollowWrites(source.Run.Report)
	brokers, err := guardBrokers(d, o.Live, source)
	if err != nil {
		return nil, err
	}
	mode := walk.Mode{Workers: workers, Unlocked: o.DryRun || brokers != nil, Exhaustive: source.Run.Selector.ByContent(), Admit: admitter(source)}
	if brokers != nil {
		mode.Workers = 1
	}
	return &rewrite{options: o, disk: d, walker: &walk.Walker{Source: source, Mode: mode}, brokers: brokers}, nil
}

// admitter keeps out the topics that are off limits. When secrets are sought
// they are read all the same, so that one which stays there is reported.
func admitter(source walk.Source) func(topic string) bool {
	warned := map[string]bool{}
	return func(topic string) bool {
		if !mend.OffLimits(source.Run.Selector, topic) || source.Run.Selector.Secrets() != nil {
			return true
		}
		if !warned[topic] {
			warned[topic] = true
			source.Log.Warn("passing over Kafka's own topic, which needs --topic and --allow-internal", "topic", topic)
		}
		return false
	}
}

func (r *rewrite) run(ctx context.Context, done *outcome) (err error) {
	source := r.walker.Source
	if !r.options.DryRun {
		unlock, err := lockAll(r.disk.fsys, source.Dirs, r.brokers != nil, source.Log)
		if err != nil {
			return err
		}
		defer unlock()
	}
	if done.plan, err = r.walker.Plan(ctx); err != nil {
		return err
	}
	if err := r.confirm(extentOf(source, done.plan)); err != nil {
		return err
	}
	progress, err := r.openProgress()
	if err != nil {
		return err
	}
	defer progress.Close()
	if err := r.checkOtherProgress(progress); err != nil {
		return err
	}
	backup, err := r.openBackup(progress.Earlier)
	if err != nil {
		return err
	}
	defer r.endBackup(backup, done)
	if err := r.checkCounts(ctx, progress); err != nil {
		return err
	}
	if err := r.mend(ctx, progress, backup, done); err != nil {
		return r.explainStop(err)
	}
	if progress.LoadUnknown {
		r.reportStaleProgress()
	}
	return nil
}

func (r *rewrite) confirm(extent Plan) error {
	if r.options.DryRun || !r.walker.Source.Run.Selector.Everything() {
		return nil
	}
	if r.options.Confirm != nil {
		if yes, err := r.options.Confirm(extent); yes || err != nil {
			return err
		}
	}
	return refuseUnconfirmed(extent)
}

// dryJob returns a pass over a walker's files that writes nothing.
func (r *rewrite) dryJob(walker *walk.Walker, progress *journal.Progress) *mend.Job {
	o := r.options
	return &mend.Job{
		Run: walker.Source.Run, Chain: o.Chain, Log: walker.Source.Log, Progress: progress,
		Rules:     mend.Rules{AllowKeyChange: o.AllowKeyChange, KeepCodec: o.KeepCodec, GrowToFit: o.IfNoFit == NoFitGrow, BlankToFit: o.IfNoFit == NoFitBlank},
		Committer: mend.DryRun{Report: walker.Source.Run.Report}, Writer: journal.NewWriter(r.disk.fsys, progress, r.disk.groupSize), DryRun: true,
	}
}

// checkCounts counts what the run would change, in a silent dry run, for the limit and the review.
func (r *rewrite) checkCounts(ctx context.Context, progress *journal.Progress) error {
	parts := wiring.Attached(&r.options.Source)
	reviewed := parts != nil && parts.Review != nil && !r.options.DryRun
	if r.options.MaxRecords == nil && !reviewed {
		return nil
	}
	trial := r.walker.Silent(findings.Listener{})
	p, err := trial.Plan(ctx)
	if err != nil {
		return err
	}
	if err := trial.Walk(ctx, p, r.dryJob(trial, progress).NewWorker); err != nil {
		return err
	}
	result := trial.Source.Run.Report.End(nil)
	changed := result.Counts().Changed
	if most := r.options.MaxRecords; most != nil && changed > *most {
		return refuseTooMany(changed, *most)
	}
	if !reviewed {
		return nil
	}
	if yes, err := parts.Review(result); yes || err != nil {
		return err
	}
	return refuseDeclined(changed)
}

func (r *rewrite) mend(ctx context.Context, progress *journal.Progress, backup *journal.Backup, done *outcome) error {
	if !r.options.DryRun {
		if err := r.recoverFirst(ctx, done); err != nil {
			return err
		}
	}
	refusal, err := r.rehearseErasure(ctx, progress)
	if err != nil {
		return err
	}
	if err := r.checkChance(ctx); err != nil {
		return err
	}
	sound, err := r.pathsAreSound(ctx)
	if err != nil {
		return err
	}
	if sound && refusal != nil { // a wrong path is the likelier cause, and stops the writing too
		return refusal
	}
	job := r.dryJob(r.walker, progress)
	job.DryRun = r.options.DryRun || !sound
	job.LeaveAll = !sound
	if !job.DryRun {
		if err := r.beginBackup(backup, job.Writer); err != nil {
			return err
		}
	}
	if r.brokers != nil && sound {
		err = r.mendLive(ctx, job, done)
	} else {
		err = r.mendStopped(ctx, job, done.plan)
	}
	if err != nil || job.DryRun {
		done.skipped = r.estimateSkipped(&job.Work)
		return err
	}
	return r.finishProgress(progress)
}

// estimateSkipped adds to the writes the check that follows a live run, or one for secrets.
func (r *rewrite) estimateSkipped(work *mend.Work) time.Duration {
	skipped := work.Writing(r.disk.groupSize)
	if selector := r.walker.Source.Run.Selector; r.brokers != nil || selector.Secrets() != nil || selector.IDs() != nil {
		skipped += work.ReadingAgain(r.walker.Mode.Workers)
	}
	return skipped
}

// recoverFirst finishes the writes of an interrupted run. It syncs the dirs even
// without a journal, as what a killed run removed must not come back after a power cut.
func (r *rewrite) recoverFirst(ctx context.Context, done *outcome) (err error) {
	dirs := r.walker.Source.Dirs
	interrupted := slices.ContainsFunc(dirs, journal.Pending)
	if done.batchesRecovered, err = journal.Recover(r.disk.fsys, dirs); err != nil || !interrupted {
		return err
	}
	// Files may have grown, and the journal is no longer a problem.
	done.plan, err = r.walker.Silent(findings.Listener{}).Plan(ctx)
	return err
}

func (r *rewrite) mendStopped(ctx context.Context, job *mend.Job, p *walk.Plan) error {
	if !job.DryRun {
		job.Committer = mend.Journaled{Writer: job.Writer, Report: job.Run.Report}
	}
	if err := r.walker.Walk(ctx, p, job.NewWorker); err != nil {
		return err
	}
	if err := job.Committer.Flush(ctx); err != nil {
		return err
	}
	reportSelection(ctx, r.walker.Source, job.Chain)
	if job.DryRun {
		return nil
	}
	return mend.ReadBack(ctx, r.walker, p.Files)
}

// explainStop adds to an error the state in which it leaves the log dirs.
func (r *rewrite) explainStop(err error) error {
	if errors.Is(err, context.Canceled) {
		err = findings.Interrupted(err)
	}
	if r.options.DryRun || errors.Is(err, explain.ErrRefused) {
		return err
	}
	source := r.walker.Source
	state := "The log is consistent."
	if pending := pendingDirs(source.Dirs); len(pending) > 0 {
		state = "Writes are unfinished, and the broker will not start until this has been run: " + journal.RecoverCommand(r.brokers != nil, pending...)
	}
	return fmt.Errorf("%w\nThe rewrite stopped after changing %d records. %s\nThe same command goes on from here, and mends no record twice",
		err, source.Run.Report.Counts().Changed, state)
}
