// Package repair plans how to mend what verify finds, and changes no file itself.
//
// No batch ever moves: a plan overwrites bytes where they lie, or changes where a
// file ends. Bytes are restored only if a CRC, their neighbours or a replica prove
// them, and each segment is verified as it would be before it enters the plan.
package repair

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kmend/kmend/internal/codec"
	"github.com/kmend/kmend/internal/findings"
	"github.com/kmend/kmend/offline/internal/index"
	"github.com/kmend/kmend/offline/internal/journal"
	"github.com/kmend/kmend/offline/internal/logdir"
	"github.com/kmend/kmend/offline/internal/verify"
	"github.com/kmend/kmend/offline/internal/walk"
)

// maxHeld bounds the new bytes of one plan, which it holds in memory.
const maxHeld = 256 << 20

// Options say what a plan may do.
type Options struct {
	// Replicas are the partitions of other brokers.
	Replicas []logdir.Partition
	SkipLost bool
}

// Plan is what a repair would do.
type Plan struct {
	findings.RepairPlan
	// Remaining are the problems that it leaves, its losses among them.
	Remaining []findings.Problem
	Changes   map[*logdir.Dir][]journal.FileChange

	lost []lostRange
}

// planner makes one plan.
type planner struct {
	Options
	plan     *Plan
	walker   *walk.Walker
	files    *walk.Plan
	verified *verify.Verification
	coder    codec.Coder
	held     int64

	// found has the problems of each segment and its indexes, under the segment's path.
	found map[string][]findings.Problem
	// wrongEpochs counts those that were found in each folder.
	wrongEpochs map[string]int
	// damaged has the partitions in which a segment stays damaged or unread.
	damaged map[*walk.Partition]bool
	// views has the segments that the plan changes.
	views map[*walk.File]*view
}

// Make verifies the files, and reads again only those that are damaged.
func Make(ctx context.Context, walker *walk.Walker, files *walk.Plan, o Options) (_ *Plan, err error) {
	p := &planner{
		Options: o, plan: &Plan{Changes: map[*logdir.Dir][]journal.FileChange{}}, walker: walker, files: files,
		found: map[string][]findings.Problem{}, wrongEpochs: map[string]int{}, damaged: map[*walk.Partition]bool{}, views: map[*walk.File]*view{},
	}
	var checkpoints, unreadable []findings.Problem
	silent := walker.Silent(findings.Listener{OnProblem: func(problem findings.Problem) {
		switch problem.Reason {
		case findings.BadIndex:
			segment := strings.TrimSuffix(problem.File, filepath.Ext(problem.File)) + ".log"
			p.found[segment] = append(p.found[segment], problem)
		case findings.BadEpoch:
			p.wrongEpochs[filepath.Dir(problem.File)]++
			fallthrough
		case findings.BadCRC, findings.Corrupt, findings.Truncated, findings.BadOffset, findings.TooLarge:
			p.found[problem.File] = append(p.found[problem.File], problem)
		case findings.BadCheckpoint:
			checkpoints = append(checkpoints, problem)
		case findings.Unreadable:
			unreadable = append(unreadable, problem)
		default:
			p.leave(problem, "")
		}
	}})
	if p.verified, err = verify.Run(ctx, silent, files); err != nil {
		return nil, err
	}
	for _, problem := range unreadable {
		p.leave(problem, "")
		for _, partition := range files.Partitions {
			if folder := partition.Folder.Path(); problem.File == folder || filepath.Dir(problem.File) == folder {
				p.damaged[partition] = true
			}
		}
	}
	faulty := map[*walk.Partition][]*walk.File{}
	for _, file := range files.Files {
		if len(p.found[file.Path()]) > 0 {
			faulty[file.Partition] = append(faulty[file.Partition], file)
		}
	}
	for _, partition := range files.Partitions {
		// A folder without any segment has nothing to restore batches into.
		if problems := p.found[partition.Folder.Path()]; len(problems) > 0 {
			p.leaveAll(problems, "")
			p.damaged[partition] = true
		}
		if err := p.planPartition(ctx, partition, faulty[partition]); err != nil {
			return nil, err
		}
	}
	for _, problem := range checkpoints {
		if err := p.planCheckpoint(ctx, problem); err != nil {
			return nil, err
		}
	}
	return p.plan, nil
}

// leave notes a problem that stays, with the reason if there is one.
func (p *planner) leave(problem findings.Problem, why string) {
	// The advice to run a repair is of no use within one.
	problem = problem.WithoutAdvice()
	if why != "" {
		problem.Message += "; " + why
	}
	p.plan.Remaining = append(p.plan.Remaining, problem)
}

func (p *planner) leaveAll(problems []findings.Problem, why string) {
	for _, problem := range problems {
		p.leave(problem, why)
	}
}

// planPartition plans a second time if damage turns out to stay behind a segment that
// loses its indexes. To rebuild them, the broker drops all later producer snapshots,
// and then reads the rest of the log to make up for those.
func (p *planner) planPartition(ctx context.Context, partition *walk.Partition, files []*walk.File) error {
	dir := partition.Folder.Dir
	before, changes, held, wasDamaged := *p.plan, len(p.plan.Changes[dir]), p.held, p.damaged[partition]
	for _, file := range files {
		delete(p.views, file)
		if err := p.planSegment(ctx, file); ctx.Err() != nil {
			return ctx.Err()
		} else if err != nil {
			p.leaveAll(p.found[file.Path()], "")
			p.leave(file.Unreadable(err), "")
			p.damaged[partition] = true
		}
	}
	if wasDamaged || !p.damaged[partition] || len(files) == 1 {
		return nil
	}
	*p.plan, p.held = before, held
	p.plan.Changes[dir] = p.plan.Changes[dir][:changes]
	return p.planPartition(ctx, partition, files)
}

// planSegment adds nothing to the plan if it fails.
func (p *planner) planSegment(ctx context.Context, file *walk.File) error {
	opened, err := os.Open(file.Path())
	if err != nil {
		return err
	}
	defer opened.Close()
	info, err := opened.Stat()
	if err != nil {
		return err
	}
	s := &damagedSegment{planner: p, file: file, layout: p.verified.Layout(file), view: &view{file: opened, size: info.Size()}}
	state, err := s.mend(ctx)
	if err != nil {
		return err
	}
	whyKept, err := s.whyIndexesStay(ctx, state)
	if err != nil {
		return err
	}
	p.plan.Repairs = append(p.plan.Repairs, s.repairs...)
	if len(s.repairs) > 0 {
		p.views[file] = s.view
		p.change(file.Dir(), file.Path(), info, s.view.size, s.view.patches)
	}
	s.listLosses()
	p.leaveAll(state.Log, "")
	// A filler or another end makes entries wrong, whether or not they could be checked.
	stale := len(state.Indexes) > 0 || s.view.size != info.Size() || s.gaveUp()
	if whyKept != "" {
		p.leaveAll(state.Indexes, whyKept)
	} else if stale {
		p.removeIndexes(file, state.Indexes)
	}
	if len(state.Log) > 0 && s.layout.InLog {
		p.damaged[file.Partition] = true
	}
	return nil
}

// whyIndexesStay returns "" if the broker can safely rebuild the segment's indexes.
func (s *damagedSegment) whyIndexesStay(ctx context.Context, state verify.State) (string, error) {
	if len(state.Log) > 0 || s.damaged[s.file.Partition] {
		return "it stays, as the broker would read damage to rebuild it, and cut the log there or fail to start", nil
	}
	if s.gaveUp() {
		return "", nil
	}
	for _, position := range state.Doubted {
		if same, err := s.replicaHas(ctx, position); err != nil || !same {
			return "it stays, as the damage may as well be in a batch's offset, beside a gap; --from with a good replica tells which", err
		}
	}
	return "", nil
}

func (p *planner) removeIndexes(file *walk.File, damaged []findings.Problem) {
	for _, suffix := range []string{index.Offsets, index.Times, index.Transactions} {
		path := strings.TrimSuffix(file.Path(), ".log") + suffix
		// The lack of the first makes the broker write all three anew.
		if suffix == index.Offsets || slices.ContainsFunc(damaged, func(d findings.Problem) bool { return d.File == path }) {
			place := placeIn(file, 0)
			place.File = path
			p.remove(file.Dir(), place, "the index is removed, and the broker's next start rebuilds it from the whole segment")
		}
	}
}

func (p *planner) remove(dir *logdir.Dir, place findings.DamagePlace, message string) {
	if _, err := os.Lstat(place.File); errors.Is(err, fs.ErrNotExist) {
		return
	}
	p.plan.Repairs = append(p.plan.Repairs, findings.Repair{Way: findings.RemoveFile, Message: message, DamagePlace: place})
	p.plan.Changes[dir] = append(p.plan.Changes[dir], journal.FileChange{Target: journal.Target{Path: within(dir, place.File)}, NewSize: journal.Removed})
}

func (p *planner) change(dir *logdir.Dir, path string, was fs.FileInfo, size int64, patches []journal.Batch) {
	target := journal.Target{Path: within(dir, path), Size: was.Size(), ModTime: was.ModTime()}
	p.plan.Changes[dir] = append(p.plan.Changes[dir], journal.FileChange{Target: target, NewSize: size, Patches: patches})
}

func within(dir *logdir.Dir, path string) string {
	relative, _ := filepath.Rel(dir.Path, path) // the path was joined from the dir's
	return relative
}

func placeIn(file *walk.File, position int64) findings.DamagePlace {
	return findings.DamagePlace{File: file.Path(), Position: position, Topic: file.Unit.Topic, Partition: &file.Unit.Partition}
}

func offsets(first, last int64) string { return fmt.Sprintf("offsets %d to %d", first, last) }
