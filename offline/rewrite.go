package offline

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"sync"

	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/offline/internal/journal"
	"github.com/kmend/kmend/offline/internal/logdir"
	"github.com/kmend/kmend/offline/internal/vfs"
)

// Rewrite runs the selected records through the chain and writes the results in
// place. It first finishes any interrupted writes.
//
// Without an error, the run was complete unless the summary has problems. After
// an error that is neither of usage nor a refusal, the summary counts what was
// written, and the same call goes on without mending any record twice.
func Rewrite(ctx context.Context, o RewriteOptions) (Summary, error) {
	return rewriteOn(ctx, disk{vfs.OS{}, journal.GroupSize, systemGuard}, o)
}

// disk is how a run writes; tests put faults and small groups here.
type disk struct {
	fsys      vfs.FS
	groupSize int
	newGuard  func(pid int, dir *logdir.Dir, mode Live, log *slog.Logger) (guard, error)
}

// rewrite is the state that the workers of a run share.
type rewrite struct {
	RewriteOptions
	*run
	disk
	progress *journal.Progress
	writer   *journal.Writer
	live     *liveWriter // nil unless a broker is running, and that is allowed

	assumedPolicy *sync.Once
}

func rewriteOn(ctx context.Context, d disk, o RewriteOptions) (Summary, error) {
	o.Logger = orDiscard(o.Logger)
	r := &rewrite{RewriteOptions: o, disk: d, assumedPolicy: new(sync.Once)}
	err := r.checkOptions()
	if err == nil {
		r.run, err = openRun(o.Source)
	}
	if err != nil {
		return Summary{}, err
	}
	r.report.summary.DryRun, r.readOnly = o.DryRun, o.DryRun
	r.admit = r.admitter()
	return r.withReceipt("rewrite", o.Receipt, o.Chain, func() error { return r.rewrite(ctx) })
}

func (r *rewrite) rewrite(ctx context.Context) error {
	if r.Live != "" {
		if err := r.goLive(); err != nil {
			return err
		}
	}
	if !r.DryRun {
		unlock, err := lockAll(r.fsys, r.dirs, r.live != nil, r.Logger)
		if err != nil {
			return err
		}
		defer unlock()
	}
	p, err := r.plan(ctx)
	if err != nil {
		return err
	}
	if err := r.confirm(p.Plan); err != nil {
		return err
	}
	if err := r.openProgress(); err != nil {
		return err
	}
	defer r.progress.Close()
	if err := r.checkMaxRecords(ctx); err != nil {
		return err
	}
	if err := r.mendAll(ctx, p); err != nil {
		return r.stopped(err)
	}
	return nil
}

func (r *rewrite) checkOptions() error {
	if r.Chain == nil {
		return explain.Usagef("a rewrite needs a chain of plugins")
	}
	if r.AllowInternal && len(r.Selection.Topics) == 0 {
		return explain.Usagef("--allow-internal needs --topic: Kafka's own topics are rewritten only by name")
	}
	for _, topic := range r.Selection.Topics {
		if topic == logdir.MetadataTopic {
			return explain.Refusedf("%s is the cluster's metadata log, which is never written", topic)
		}
		if logdir.Internal(topic) && !r.AllowInternal {
			return &Refusal{
				Cause:  fmt.Sprintf("%s is Kafka's own topic, and a broker that cannot parse its records loses their state", topic),
				Remedy: "to rewrite it all the same, run", Flags: []string{"--allow-internal"},
			}
		}
	}
	if r.MaxRecords != nil && *r.MaxRecords < 0 {
		return explain.Usagef("--max-records cannot be negative")
	}
	if !slices.Contains([]NoFit{"", NoFitReport, NoFitGrow, NoFitBlank}, r.IfNoFit) {
		return explain.Usagef("--if-no-fit is %q; it must be report, grow or blank", r.IfNoFit)
	}
	return r.checkLiveOptions()
}

// offLimits reports whether a topic is Kafka's own, and was not named.
func (r *rewrite) offLimits(topic string) bool {
	return logdir.Internal(topic) && !r.selector.named(topic)
}

// admitter keeps out the topics that are off limits. When secrets are sought
// they are read all the same, so that one which stays there is reported.
func (r *rewrite) admitter() func(topic string) bool {
	told := map[string]bool{}
	return func(topic string) bool {
		if !r.offLimits(topic) || r.selector.secrets != nil {
			return true
		}
		if !told[topic] {
			told[topic] = true
			r.Logger.Warn("passing over Kafka's own topic, which needs --topic and --allow-internal", "topic", topic)
		}
		return false
	}
}

func (r *rewrite) confirm(p Plan) error {
	if r.DryRun || !r.selector.everything() {
		return nil
	}
	if r.Confirm != nil {
		if yes, err := r.Confirm(p); yes || err != nil {
			return err
		}
	}
	return &Refusal{
		Cause:  fmt.Sprintf("with no selection, every record of %d partitions would go through the plugins, and that was not confirmed", p.Partitions),
		Remedy: "narrow it with --topic, preview it with --dry-run, or run", Flags: []string{"--yes"},
	}
}

func (r *rewrite) openProgress() (err error) {
	r.progress, err = journal.OpenProgress(r.fsys, r.dirs, r.job())
	if missing, ok := errors.AsType[*journal.MissingDirError](err); ok {
		return &Refusal{Cause: missing.Error(), Remedy: "run", Flags: []string{"--data-dir", missing.Home}}
	}
	if err != nil {
		return err
	}
	for _, path := range r.progress.Unrelated {
		r.Logger.Warn("a rewrite with other plugins, selection or log dirs never finished; run it again, or delete its progress file", "path", path)
	}
	return nil
}

// trial returns a silent dry run like r.
func (r *rewrite) trial() *rewrite {
	trial := *r
	trial.DryRun, trial.run, trial.live = true, r.silent(), nil
	trial.Logger, trial.assumedPolicy = trial.log, new(sync.Once)
	return &trial
}

// checkMaxRecords counts what this run would change.
func (r *rewrite) checkMaxRecords(ctx context.Context) error {
	if r.MaxRecords == nil {
		return nil
	}
	trial := r.trial()
	p, err := trial.plan(ctx)
	if err == nil {
		err = trial.pass(ctx, p)
	}
	if n := trial.report.summary.Changed; err == nil && n > *r.MaxRecords {
		return &Refusal{
			Cause:  fmt.Sprintf("this would change %d records, and --max-records is %d", n, *r.MaxRecords),
			Remedy: "narrow the selection, see the records with kmend scan, or run", Flags: []string{"--max-records", strconv.FormatInt(n, 10)},
		}
	}
	return err
}

func (r *rewrite) mendAll(ctx context.Context, p *plan) (err error) {
	if r.DryRun && r.live != nil {
		return r.mendLive(ctx, p)
	} else if r.DryRun {
		return r.pass(ctx, p)
	}
	// Also without a journal: what a killed run removed must not come back after a power cut.
	interrupted := slices.ContainsFunc(r.dirs, journal.Pending)
	if r.report.summary.BatchesRecovered, err = journal.Recover(r.fsys, r.dirs); err != nil {
		return err
	}
	if interrupted {
		if p, err = r.silent().plan(ctx); err != nil { // files may have been replaced
			return err
		}
	}
	if r.live != nil {
		return r.mendLive(ctx, p)
	}
	if err := r.pass(ctx, p); err != nil {
		return err
	}
	if err := r.writer.Flush(); err != nil {
		return err
	}
	if err := r.readBack(ctx, p); err != nil {
		return err
	}
	return r.finishProgress()
}

func (r *rewrite) pass(ctx context.Context, p *plan) error {
	r.writer = journal.NewWriter(r.fsys, r.progress, r.groupSize)
	return r.walk(ctx, p, func() visitor { return &mender{rewrite: r} })
}

// stopped adds to an error the state in which it leaves the log dirs.
func (r *rewrite) stopped(err error) error {
	if errors.Is(err, context.Canceled) {
		err = fmt.Errorf("interrupted (%w)", err)
	}
	if r.DryRun || errors.Is(err, explain.ErrRefused) {
		return err
	}
	state := "The log is consistent."
	if pending := slices.DeleteFunc(slices.Clone(r.dirs), func(d *logdir.Dir) bool { return !journal.Pending(d) }); len(pending) > 0 {
		state = "Writes are unfinished, and the broker will not start until this has been run: " + recoverCommand(r.live != nil, pending...)
	}
	return fmt.Errorf("%w\nThe rewrite stopped after changing %d records. %s\nThe same command goes on from here, and mends no record twice",
		err, r.report.summary.Changed, state)
}

// mayChangeKeys guards against the loss of records: compaction keeps only the
// newest of those whose keys have become equal.
func (r *rewrite) mayChangeKeys(p *partition) bool {
	if r.AllowKeyChange {
		return true
	}
	if p.policy.compacted == "" && p.policy.assumed {
		r.assumedPolicy.Do(func() {
			r.Logger.Warn("keys change in a topic that has no cleanup.policy of its own; if server.properties sets "+
				"log.cleanup.policy=compact, give the topic cleanup.policy=delete or records with equal keys will be deleted", "topic", p.Topic)
		})
	}
	return p.policy.compacted == ""
}
