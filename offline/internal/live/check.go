package live

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/kmend/kmend/internal/findings"
	"github.com/kmend/kmend/offline/internal/logdir"
	"github.com/kmend/kmend/offline/internal/walk"
)

// Check is the end of a live rewrite, which reads each file only once: one that the
// broker replaced meanwhile may hold old copies of records that have been mended.
//
// It reads the files that had matches again, and those that have appeared, in a dry
// run that knows the rewrite's marks. Whatever that finds beyond the problems that
// were reported is one more. dryRun returns the workers of that run for its walker.
func Check(ctx context.Context, walker *walk.Walker, p *walk.Plan, vanished []*walk.File, dryRun func(*walk.Walker) func() walk.Visitor) error {
	report := walker.Source.Run.Report
	checker := walker.Silent(findings.Listener{OnProblem: func(problem findings.Problem) {
		if problem.Reason == findings.Unsettled {
			report.Problem(problem)
		}
	}})
	checker.Mode.LastOffsets = lastOffsets(p)

	known := map[walk.Identity]findings.Account{}
	var needNoCheck []*walk.File
	for _, file := range p.Files {
		account := report.Account(file.Unit)
		if file.Opened != nil {
			known[file.Identity()] = account
		}
		// The broker may have gone on copying old bytes into such a file after it was read.
		beingFilled := file.Partition.Folder.State == logdir.Future || logdir.BeingCleaned(file.Name)
		if file.Opened == nil || account.Fates.Counts().Matched == 0 && !beingFilled {
			needNoCheck = append(needNoCheck, file)
		}
	}
	checked, err := checker.Follow(ctx, p, needNoCheck, vanished, dryRun(checker))
	if err != nil {
		return err
	}
	for _, file := range checked {
		var before findings.Account
		if file.Opened != nil {
			before = known[file.Identity()]
		}
		now := checker.Source.Run.Report.Account(file.Unit)
		unmended := now.Fates.Counts().Matched - now.Fates[findings.Resumed]
		if unreported := unmended - before.Fates.Counts().Left; unreported > 0 {
			report.Problem(file.Unit.Problem(findings.Replaced, fmt.Sprintf(
				"read again at the end, the file has %d unmended records, as the broker renamed, copied or replaced files during the run; run the same command again", unreported)))
		} else if now.Faults > before.Faults {
			report.Problem(file.Unit.Problem(findings.Unsettled, "read again at the end, the file has ranges that cannot be read; run kmend verify"))
		}
	}
	return checkCleaners(report, p)
}

// checkCleaners reports a pass of the cleaner that may hold old bytes of a written file in memory.
func checkCleaners(report *findings.Report, p *walk.Plan) error {
	checked := map[*walk.Partition]bool{}
	for _, file := range p.Files {
		account := report.Account(file.Unit)
		if account.Fates.Counts().Changed == 0 || checked[file.Partition] {
			continue
		}
		checked[file.Partition] = true
		segments, _, err := file.Partition.Folder.Segments()
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if beingCleaned(segments) {
			report.Problem(file.Partition.Problem(findings.Cleaner,
				"a pass of the cleaner began during the run, and may bring old records back; when it has ended, run the same command again"))
		}
	}
	return nil
}

// lastOffsets returns the last offset that each partition had when its active
// segment was read. Later records are none of the run's business.
func lastOffsets(p *walk.Plan) map[logdir.TopicPartition]int64 {
	last := map[logdir.TopicPartition]int64{}
	for _, file := range p.Files {
		if file.Partition.Folder.State != "" || !file.Active || file.Opened == nil || !os.SameFile(file.Opened, file.Listed) {
			continue
		}
		// If the dirs of several brokers were given, the highest counts.
		if known, ok := last[file.TopicPartition()]; !ok || file.EndOffset-1 > known {
			last[file.TopicPartition()] = file.EndOffset - 1
		}
	}
	return last
}
