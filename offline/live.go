package offline

// Rewriting under a running broker: what is settled before the first write, and
// checked after the last. livewrite.go has the writes.

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"

	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/offline/internal/journal"
	"github.com/kmend/kmend/offline/internal/logdir"
	"github.com/kmend/kmend/offline/internal/quiet"
)

// A liveBroker is the process that holds a log dir.
type liveBroker struct {
	pid   int
	guard guard // nil if writes are unguarded
}

// guard is a [quiet.Guard].
type guard interface {
	Evict(file *os.File, from, to int64) error
	Cached(file *os.File, from, to int64) (int64, error)
	Drain(context.Context) error
}

func (r *rewrite) checkLiveOptions() error {
	switch {
	case r.Live == "" && r.LiveTimeout != nil:
		return explain.Usagef("--live-timeout needs --live")
	case r.Live == "":
		return nil
	case r.Live != LiveGuarded && r.Live != LiveMincore && r.Live != LiveUnguarded:
		return explain.Usagef("--live is %q; give it no value, --live=mincore or --live=unguarded", r.Live)
	case r.LiveTimeout != nil && *r.LiveTimeout < 0:
		return explain.Usagef("--live-timeout cannot be negative")
	case r.IfNoFit == NoFitGrow:
		return explain.Refusedf("--if-no-fit grow moves batches, whose positions a running broker remembers; stop the broker and leave out --live, or use --if-no-fit blank")
	case r.Workers > 1:
		return explain.Usagef("--live reads with one worker, since a second would look like a consumer; leave out --workers")
	}
	return nil
}

// runningBrokers returns the holders of the dirs, or nil if none is in use.
func runningBrokers(dirs []*logdir.Dir) (map[*logdir.Dir]*liveBroker, error) {
	if !slices.ContainsFunc(dirs, (*logdir.Dir).InUse) {
		return nil, nil
	}
	brokers := map[*logdir.Dir]*liveBroker{}
	for _, dir := range dirs {
		pid, held := dir.Holder()
		if !held {
			return nil, explain.Refusedf("a broker runs on some of these log dirs, but none is seen on %q; run kmend on that one by itself", dir.Path)
		}
		if !journal.SafeLive(dir) {
			return nil, explain.Refusedf("log dir %q is in use, and has a journal that needs a stopped broker; stop it, and run %s", dir.Path, recoverCommand(false, dir))
		}
		brokers[dir] = &liveBroker{pid: pid}
	}
	return brokers, nil
}

// goLive readies a run for the brokers that hold its dirs. Without any, it is an ordinary run.
func (r *rewrite) goLive() error {
	brokers, err := runningBrokers(r.dirs)
	if brokers == nil {
		if err == nil {
			r.log.Info("no broker is running on these log dirs, so --live is not needed")
		}
		return err
	}
	for _, dir := range r.dirs {
		if r.Live == LiveUnguarded {
			r.log.Warn("writing with no guard: a consumer that is reading an edited batch may get a CRC error, "+
				"which stops a Java consumer until it is restarted, or a half-edited value", "log_dir", dir.Path)
			continue
		}
		if brokers[dir].guard, err = r.newGuard(brokers[dir].pid, dir, r.Live, r.log); err != nil {
			return unguardable(dir, err)
		}
	}
	r.live = &liveWriter{rewrite: r, brokers: brokers, patience: defaultLiveTimeout}
	if r.LiveTimeout != nil {
		r.live.patience = *r.LiveTimeout
	}
	r.readOnly, r.workers = true, 1
	return nil
}

var errOnlyMincore = errors.New("cachestat is not available, as before Linux 6.5, in some containers and on an overlay file system")

func unguardable(dir *logdir.Dir, why error) *Refusal {
	refusal := &Refusal{
		Cause:  fmt.Sprintf("log dir %q cannot be guarded against torn reads: %s", dir.Path, explain.Text(why.Error())),
		Remedy: "put that right, or stop the broker; or, if no consumer reads these records from it, run", Flags: []string{"--live=unguarded"},
	}
	if errors.Is(why, errOnlyMincore) {
		refusal.Remedy, refusal.Flags = "stop the broker; or accept a weaker guard, which prevents most torn reads, and run", []string{"--live=mincore"}
	}
	return refusal
}

func systemGuard(pid int, dir *logdir.Dir, mode Live, log *slog.Logger) (guard, error) {
	g, err := quiet.New(pid, filepath.Join(dir.Path, logdir.MetaFile))
	if err != nil {
		return nil, err
	}
	if g.Probe == quiet.Mincore {
		if mode != LiveMincore {
			return nil, errOnlyMincore
		}
		log.Warn("writing with a weaker guard: mincore misses a read that is waiting for the disk, "+
			"so in rare cases a consumer may get a CRC error or a half-edited value", "log_dir", dir.Path)
	}
	log.Info("guarding writes against the broker's reads", "log_dir", dir.Path, "pid", pid, "probe", g.Probe)
	return g, nil
}

// mendLive reads each file once. It does not follow those that the broker
// replaces meanwhile, which may hold copies of records that it has just mended.
func (r *rewrite) mendLive(ctx context.Context, p *plan) error {
	r.writer = journal.NewWriter(r.fsys, r.progress, r.groupSize)
	vanished, err := r.walkPlan(ctx, p, func() visitor { return &mender{rewrite: r} })
	if err == nil {
		err = r.live.flush(ctx, 0)
	}
	if err != nil {
		return err
	}
	r.reportConditions()
	if r.DryRun {
		return nil
	}
	if err := r.checkLive(ctx, p, vanished); err != nil {
		return err
	}
	return r.finishProgress()
}

// checkLive is a dry run, which knows this run's marks, over the files that were
// written and those that have appeared. Whatever it finds beyond the problems
// that were reported is one more.
func (r *rewrite) checkLive(ctx context.Context, p *plan, vanished []*segmentFile) error {
	check := r.trial()
	if err := check.openProgress(); err != nil {
		return err
	}
	defer check.progress.Close()
	check.ceilings = ceilings(p)
	check.report.onProblem = func(problem Problem) {
		if problem.Reason == ReasonUnsettled {
			r.report.problem(problem)
		}
	}

	untouched, known := *p, map[sighting]*tally{}
	untouched.segments = slices.DeleteFunc(slices.Clone(p.segments), func(s *segmentFile) bool {
		if s.opened == nil {
			return false
		}
		known[s.sighting(s.opened)] = &s.tally
		// The broker may have gone on copying old bytes into the last two kinds.
		return s.tally.Matched > 0 || s.State == logdir.Future || logdir.BeingCleaned(s.name)
	})
	if err := check.follow(ctx, &untouched, append(vanished, p.vanished...), func() visitor { return &mender{rewrite: check} }); err != nil {
		return err
	}
	for _, s := range check.report.files {
		before := new(tally)
		if s.opened != nil && known[s.sighting(s.opened)] != nil {
			before = known[s.sighting(s.opened)]
		}
		if n := s.tally.Changed + s.tally.Left - before.Left; n > 0 {
			r.report.problem(s.problem(ReasonReplaced, 0, fmt.Sprintf(
				"read again at the end, the file has %d unmended records, as the broker renamed, copied or replaced files during the run; run the same command again", n)))
		} else if s.tally.faults > before.faults {
			r.report.problem(s.problem(ReasonUnsettled, 0, "read again at the end, the file has ranges that cannot be read; run kmend verify"))
		}
	}
	return r.checkCleaners(p)
}

// checkCleaners reports a pass that may hold old bytes of a written file in memory.
func (r *rewrite) checkCleaners(p *plan) error {
	told := map[*partition]bool{}
	for _, s := range p.segments {
		if s.tally.Changed == 0 || told[s.partition] {
			continue
		}
		told[s.partition] = true
		segments, _, err := s.Segments()
		if err != nil && !errors.Is(err, os.ErrNotExist) {
			return err
		}
		if cleaning(segments) {
			r.report.problem((&segmentFile{partition: s.partition}).problem(ReasonCleaner, 0,
				"a pass of the cleaner began during the run, and may bring old records back; when it has ended, run the same command again"))
		}
	}
	return nil
}

// ceilings returns the last offset that each partition had when its active segment was read.
func ceilings(p *plan) map[logdir.TopicPartition]int64 {
	last := map[logdir.TopicPartition]int64{}
	for _, s := range p.segments {
		if key := s.key(); s.State == "" && s.active && s.opened != nil && os.SameFile(s.opened, s.listed) {
			last[key] = max(last[key], s.end) // of all brokers' dirs, if several were given
		}
	}
	for key := range last {
		last[key]--
	}
	return last
}
