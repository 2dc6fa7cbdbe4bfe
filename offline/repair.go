package offline

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/internal/findings"
	"github.com/kmend/kmend/internal/wiring"
	"github.com/kmend/kmend/offline/internal/journal"
	"github.com/kmend/kmend/offline/internal/logdir"
	"github.com/kmend/kmend/offline/internal/repair"
	"github.com/kmend/kmend/offline/internal/vfs"
	"github.com/kmend/kmend/offline/internal/walk"
)

// repairOn is kmend repair. Its selection must take partitions whole.
func repairOn(ctx context.Context, fsys vfs.FS, s Source, o *wiring.Repair) (Summary, error) {
	source, workers, err := s.open(logdir.Discover, findings.Mend, nil)
	if err != nil {
		return Summary{}, err
	}
	replicas, err := findReplicas(o.From, source.Dirs)
	if err != nil {
		return Summary{}, err
	}
	if err := checkSalvagePath(o.Salvage, source.Dirs); err != nil {
		return Summary{}, err
	}
	if !o.DryRun {
		unlock, err := lockAll(fsys, source.Dirs, false, source.Log)
		if refusal, ok := errors.AsType[*Refusal](err); ok {
			refusal.Remedy = "a repair needs a stopped broker, so once nothing runs on it, run"
		}
		if err != nil {
			return Summary{}, err
		}
		defer unlock()
	}
	if slices.ContainsFunc(source.Dirs, journal.Pending) {
		return Summary{}, explain.Refusedf("writes were interrupted, so batches may be half written; first run %s", journal.RecoverCommand(false, source.Dirs...))
	}
	walker := &walk.Walker{Source: source, Mode: walk.Mode{Workers: workers, Unlocked: o.DryRun, WholeFiles: true}}
	files, err := walker.Plan(ctx)
	var plan *repair.Plan
	if err == nil {
		plan, err = repair.Make(ctx, walker, files, repair.Options{Replicas: replicas, SkipLost: o.SkipLost})
	}
	if errors.Is(err, context.Canceled) {
		err = fmt.Errorf("%w; nothing was touched", findings.Interrupted(err))
	}
	if err == nil {
		err = carryOut(fsys, source, plan, o)
	}
	_, summary := end(source, files, err)
	summary.DryRun = o.DryRun
	return summary, err
}

func carryOut(fsys vfs.FS, source walk.Source, plan *repair.Plan, o *wiring.Repair) error {
	o.OnPlan(plan.RepairPlan)
	for _, problem := range plan.Remaining {
		source.Run.Report.Problem(problem)
	}
	if o.DryRun {
		return nil
	}
	if len(plan.Repairs) > 0 {
		if yes, err := o.Confirm(); err != nil {
			return err
		} else if !yes {
			return &Refusal{Cause: "the plan was not confirmed", Remedy: "to carry it out, run", Flags: []string{"--yes"}}
		}
	}
	if o.Salvage != "" {
		count, err := writeSalvage(fsys, o.Salvage, plan)
		if err != nil {
			return fmt.Errorf("--salvage: %w; no log dir was touched", vfs.Advise(err))
		}
		o.OnSalvaged(count)
	}
	for _, dir := range source.Dirs {
		if len(plan.Changes[dir]) == 0 {
			continue
		}
		if err := journal.Repair(fsys, dir, plan.Changes[dir]); err != nil && journal.Pending(dir) {
			return fmt.Errorf("%w; the broker will not start until you have run %s", err, journal.RecoverCommand(false, dir))
		} else if err != nil {
			return fmt.Errorf("%w; put that right, and run the repair again", err)
		}
	}
	return nil
}

// findReplicas returns the partitions that --from has.
func findReplicas(roots []string, own []*logdir.Dir) (replicas []logdir.Partition, _ error) {
	if len(roots) == 0 {
		return nil, nil
	}
	dirs, err := logdir.DiscoverForReading(roots, nil)
	if err != nil {
		// Discovery words its errors for --data-dir. The precision prints none of err, which stays the cause.
		return nil, explain.Usagef("--from %s%.0w", strings.ReplaceAll(strings.TrimPrefix(err.Error(), "--data-dir "), "--data-dir", "--from"), err)
	}
	for _, dir := range dirs {
		if slices.ContainsFunc(own, func(d *logdir.Dir) bool { return d.RealPath() == dir.RealPath() }) {
			return nil, explain.Usagef("--from has %q, which is being repaired; give another broker's log dir, or a copy of its partition's folder", dir.Path)
		}
		partitions, _, err := dir.Partitions()
		if err != nil {
			return nil, err
		}
		replicas = append(replicas, slices.DeleteFunc(partitions, func(p logdir.Partition) bool { return !p.Asked() || p.Folder == "." && !dir.Loose })...)
	}
	if len(replicas) == 0 {
		return nil, explain.Usagef("--from has no partition; give another broker's log dir, or a copy of its partition's folder")
	}
	return replicas, nil
}

// checkSalvagePath refuses before the logs are read. A file that exists may hold the only copy of records.
func checkSalvagePath(path string, dirs []*logdir.Dir) error {
	if path == "" {
		return nil
	}
	if _, err := os.Lstat(path); err == nil {
		return explain.Usagef("--salvage %q exists; choose another name", path)
	}
	if _, err := outsideLogDirs(path, dirs); err != nil {
		return explain.Usagef("--salvage %q: %w", path, err)
	}
	return nil
}

// writeSalvage is durable, since the bytes that it reads are about to be overwritten.
// It leaves no file that is empty or incomplete.
func writeSalvage(fsys vfs.FS, path string, plan *repair.Plan) (count int64, err error) {
	file, err := fsys.Create(path, 0o600)
	if err != nil {
		return 0, err
	}
	out := bufio.NewWriter(io.NewOffsetWriter(file, 0))
	count, err = plan.Salvage(out)
	if err = errors.Join(err, out.Flush(), file.Sync(), file.Close()); err != nil || count == 0 {
		return 0, errors.Join(err, fsys.Remove(path))
	}
	return count, fsys.SyncDir(filepath.Dir(path))
}
