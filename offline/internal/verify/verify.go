// Package verify checks what the walk of a segment does not: that offsets and
// leader epochs rise, that no segment is missing, that control records are well formed, that the indexes agree
// with the log, and that a broker could start.
package verify

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/kmend/kmend/internal/findings"
	"github.com/kmend/kmend/offline/internal/walk"
)

// Indexes counts segments by what became of their indexes.
type Indexes struct {
	Checked int64
	// Unsettled ones were not checked, as a broker is writing them or will rebuild them.
	Unsettled int64
}

// Verification is what the workers share, and what they have learnt of the logs.
type Verification struct {
	report *findings.Report
	// locked says that this run holds the log dirs' locks.
	locked bool
	// size is that of content which is rechecked, and lies in no file.
	size int64
	// transactional has the partitions in which a batch of a transaction was seen.
	transactional sync.Map
	gaps          *gaps
	// layouts lacks the files that appeared during the run.
	layouts            map[*walk.File]Layout
	checked, unsettled atomic.Int64
}

// Run checks the files of a plan. The walker must read whole files.
func Run(ctx context.Context, walker *walk.Walker, p *walk.Plan) (*Verification, error) {
	locked := !walker.Mode.Unlocked
	v := &Verification{report: walker.Source.Run.Report, locked: locked, layouts: layoutsOf(p, locked), gaps: newGaps()}
	reportObstacles(walker.Source, p)
	var workers []*worker
	err := walker.Walk(ctx, p, func() walk.Visitor {
		w := &worker{shared: v}
		workers = append(workers, w)
		return w
	})
	for _, w := range workers {
		w.indexes.close() // a walk that fails ends no file
	}
	if err == nil {
		v.reportGaps(p)
	}
	return v, err
}

// Indexes returns what became of the segments' indexes.
func (v *Verification) Indexes() Indexes {
	return Indexes{Checked: v.checked.Load(), Unsettled: v.unsettled.Load()}
}

// Layout returns that of one of the plan's files.
func (v *Verification) Layout(file *walk.File) Layout { return v.layouts[file] }

// Transactional reports whether a sound batch of the partition belongs to a transaction.
func (v *Verification) Transactional(p *walk.Partition) bool {
	_, seen := v.transactional.Load(p)
	return seen
}

// brokerStarted reports whether the file may have changed since its layout was found.
func (v *Verification) brokerStarted(file *walk.File) bool { return !v.locked && file.Dir().InUse() }
