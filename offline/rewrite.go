package offline

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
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
	return rewriteOn(ctx, disk{vfs.OS{}, journal.GroupSize}, o)
}

// disk is how a run writes; tests put faults and small groups here.
type disk struct {
	fsys      vfs.FS
	groupSize int
}

// rewrite is the state that the workers of a run share.
type rewrite struct {
	RewriteOptions
	disk
	dirs     []*logdir.Dir
	selector *selector
	report   *report
	progress *journal.Progress
	writer   *journal.Writer

	assumedPolicy sync.Once
}

func rewriteOn(ctx context.Context, d disk, o RewriteOptions) (Summary, error) {
	o.Logger = orDiscard(o.Logger)
	r := &rewrite{RewriteOptions: o, disk: d, report: newReport(o.OnProblem)}
	r.report.summary.DryRun = o.DryRun
	err := r.run(ctx)
	return r.report.summary, err
}

func orDiscard(log *slog.Logger) *slog.Logger {
	if log == nil {
		return slog.New(slog.DiscardHandler)
	}
	return log
}

func (r *rewrite) run(ctx context.Context) (err error) {
	if r.selector, err = newSelector(r.Selection); err != nil {
		return err
	}
	if err := r.checkOptions(); err != nil {
		return err
	}
	var paths []string
	if r.dirs, paths, err = discover(r.DataDirs, r.Logger); err != nil {
		return err
	}
	if !r.DryRun {
		unlock, err := lockAll(r.fsys, r.dirs, r.Logger)
		if err != nil {
			return err
		}
		defer unlock()
	}
	p, err := planner{r.dirs, r.selector, r.Logger, r.admitter()}.plan(ctx)
	if err != nil {
		return err
	}
	p.LogDirs = paths
	r.report.summary.Plan = p.Plan
	if err := r.confirm(p.Plan); err != nil {
		return err
	}
	if err := r.openProgress(); err != nil {
		return err
	}
	defer r.progress.Close()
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
	return checkWorkers(r.Workers)
}

// admitter keeps out Kafka's own topics, unless they were named.
func (r *rewrite) admitter() func(topic string) bool {
	told := map[string]bool{}
	return func(topic string) bool {
		if !logdir.Internal(topic) || r.selector.named(topic) {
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
	ids := make([]string, len(r.dirs))
	for i, dir := range r.dirs {
		ids[i] = dir.Identity()
	}
	slices.Sort(ids)
	r.progress, err = journal.OpenProgress(r.fsys, r.dirs, journal.Job{
		Chain: fmt.Appendf(nil, "%x %t", r.Chain.Fingerprint(), r.AllowKeyChange),
		Scope: fmt.Appendf(nil, "%v %q", r.selector, ids),
	})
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

func (r *rewrite) mendAll(ctx context.Context, p *plan) (err error) {
	if r.DryRun {
		p.problems = append(p.problems, pendingJournals(r.dirs)...)
	} else if r.report.summary.BatchesRecovered, err = journal.Recover(r.fsys, r.dirs); err != nil {
		return err
	}
	for _, problem := range p.problems {
		r.report.problem(problem)
	}
	r.writer = journal.NewWriter(r.fsys, r.progress, r.groupSize)
	err = walker{r.selector, r.report, r.Workers}.walk(ctx, p.segments, func() visitor { return (&mender{rewrite: r}).mend })
	if err != nil || r.DryRun {
		return err
	}
	if err := r.writer.Flush(); err != nil {
		return err
	}
	if r.report.summary.Problems[ReasonUnreadable] > 0 {
		return nil // the user will make the files readable and run this again
	}
	return r.progress.Complete()
}

func pendingJournals(dirs []*logdir.Dir) (problems []Problem) {
	for _, dir := range dirs {
		if journal.Pending(dir) {
			problems = append(problems, Problem{
				Reason: ReasonPendingJournal, File: filepath.Join(dir.Path, journal.Interlock),
				Message: "writes are in flight or were interrupted, so batches may be half written; run " + recoverCommand(dir),
			})
		}
	}
	return problems
}

func recoverCommand(dirs ...*logdir.Dir) string {
	words := []string{"kmend", "recover"}
	for _, dir := range dirs {
		words = append(words, "--data-dir", dir.Path)
	}
	return explain.Text(explain.Command(words...))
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
		state = "Writes are unfinished, and the broker will not start until this has been run: " + recoverCommand(pending...)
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
