package verify

import (
	"errors"
	"io/fs"
	"path/filepath"

	"github.com/kmend/kmend/internal/findings"
	"github.com/kmend/kmend/offline/internal/journal"
	"github.com/kmend/kmend/offline/internal/logdir"
	"github.com/kmend/kmend/offline/internal/walk"
)

// reportObstacles reports what would keep a broker from starting. No broker starts on less than a log dir.
func reportObstacles(source walk.Source, p *walk.Plan) {
	for _, dir := range source.Dirs {
		if !dir.Whole() {
			continue
		}
		for _, o := range dir.Obstacles() {
			if filepath.Base(o.Path) != journal.Interlock { // the plan has reported it
				source.Run.Report.Problem(obstacleProblem(o, findings.Problem{}))
			}
		}
	}
	for _, partition := range p.Partitions {
		if !partition.Folder.Dir.Whole() {
			continue
		}
		for _, o := range partition.Folder.Obstacles() {
			source.Run.Report.Problem(obstacleProblem(o, partition.Problem("", "")))
		}
	}
}

func obstacleProblem(o logdir.Obstacle, problem findings.Problem) findings.Problem {
	problem.File = o.Path
	_, unreadable := errors.AsType[*fs.PathError](o.Err)
	switch {
	case unreadable:
		problem.Reason, problem.Message = findings.Unreadable, o.Err.Error()
	case o.Foreign:
		problem.Reason, problem.Message = findings.BlocksStart, o.Err.Error()+", so the broker will not start; move it out of the log dir"
	default:
		problem.Reason, problem.Message = findings.BadCheckpoint, "the broker cannot load this file, as "+o.Err.Error()
		return problem.Advise(findings.RunRepair)
	}
	return problem
}
