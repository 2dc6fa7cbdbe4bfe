package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/internal/findings"
	"github.com/kmend/kmend/internal/plural"
	"github.com/kmend/kmend/internal/wiring"
	"github.com/kmend/kmend/offline"
)

type repairFlags struct {
	source          sourceFlags
	from            []string
	ifLost, salvage string
	dryRun, yes     bool
}

func (a *app) repairCommand() *cobra.Command {
	var f repairFlags
	cmd := &cobra.Command{
		Use:   "repair --data-dir DIR [--from GOOD_DIR]",
		Short: "Mend the damage that verify reports, on a stopped broker's disk",
		Long: `Takes the best way that works for each fault. It copies a batch from a good
replica's files, corrects a flipped bit or a wrong length by the batch's own CRC,
corrects an offset or leader epoch that its neighbours prove, removes or rebuilds an
index or checkpoint, and cuts a torn tail. Damaged bytes never get a new CRC. What
cannot be restored is listed, and is given up only with --if-lost skip.

It shows its plan and asks before it writes. After a crash, kmend recover finishes
the writes.

Exit codes: 0 nothing is damaged any more, 3 a dry run can mend everything,
4 records are lost or damage remains, 5 refused with nothing touched.`,
		Example: `  kmend repair --data-dir /var/lib/kafka --dry-run
  kmend repair --data-dir /var/lib/kafka --from /mnt/broker-2
  kmend repair --data-dir /var/lib/kafka --topic orders --if-lost skip --salvage orders.jsonl`,
		Args: takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error { return a.repair(cmd, &f) },
	}
	f.source.dataDirs.register(cmd, logDirsHelp)
	f.source.selection.registerPartitions(cmd)
	f.source.registerPace(cmd)
	flags := cmd.Flags()
	flags.StringArrayVar(&f.from, "from", nil, "take good batches from this `path`: another replica's log dir, or a copy of its partition's folder; repeatable, or a comma list")
	flags.StringVar(&f.ifLost, "if-lost", "report", "take this `action` for a batch that cannot be restored: report leaves it, and skip gives up its records for good, so that consumers can pass")
	flags.StringVar(&f.salvage, "salvage", "", "save the records that still decode in lost batches to this new `file`, in the form of kmend dump and marked as unverified")
	flags.BoolVar(&f.dryRun, "dry-run", false, "show the plan, and write nothing; safe beside a running broker")
	flags.BoolVar(&f.yes, "yes", false, "carry out the plan without asking; needed if there is no terminal")
	return cmd
}

func (f *repairFlags) options(cmd *cobra.Command) (*wiring.Repair, error) {
	ifLost := strings.ToLower(strings.TrimSpace(f.ifLost))
	if ifLost != "report" && ifLost != "skip" {
		return nil, explain.Usagef("--if-lost is %q; it must be report or skip", f.ifLost)
	}
	if f.salvage == "" && cmd.Flags().Changed("salvage") {
		return nil, explain.Usagef("--salvage is empty")
	}
	from, err := pathLists("--from", f.from)
	return &wiring.Repair{From: from, Salvage: f.salvage, SkipLost: ifLost == "skip", DryRun: f.dryRun}, err
}

// repairOutcome is what the summary of a repair adds to that of any run.
type repairOutcome struct {
	Repairs  map[findings.RepairWay]int `json:"repairs"`
	Lost     int64                      `json:"offsets_lost"`
	Skipped  int64                      `json:"offsets_skipped"`
	Salvaged int64                      `json:"records_salvaged"`
	steps    int
	// rescan is set if any step has it. everything says that no partition was left out.
	rescan, everything bool
}

func (a *app) repair(cmd *cobra.Command, f *repairFlags) error {
	o, err := f.options(cmd)
	if err != nil {
		return err
	}
	selector, err := f.source.selection.selector(cmd, nil)
	if err != nil {
		return err
	}
	p := a.newPrinter(false)
	p.onTerminal = false // nobody should agree to a list that was cut
	var outcome repairOutcome
	o.OnPlan = func(plan findings.RepairPlan) { outcome = a.printRepairPlan(plan) }
	o.OnSalvaged = func(records int64) { outcome.Salvaged = records }
	o.Confirm = func() (bool, error) {
		if f.yes || !a.interactive() {
			return f.yes, nil
		}
		question := "This takes " + plural.Count(outcome.steps, "step", "steps")
		if outcome.Skipped > 0 {
			question += ", and gives up " + plural.Count(outcome.Skipped, "offset", "offsets") + " for good"
		}
		return a.ask(cmd.Context(), question+". Type yes to go on: ")
	}
	source, err := f.source.diskSource(a, cmd, wiring.Parts{Selector: selector, Listener: p.listener(), Repair: o})
	if err != nil {
		return err
	}
	s, err := offline.Verify(cmd.Context(), offline.VerifyOptions{Source: source})
	a.progress.end()
	if err != nil {
		return withRemedy(err, typedCommand(cmd, nil))
	}
	head, exit := p.summaryHead(findings.Disk), p.exit()
	if exit == nil && f.dryRun && outcome.steps > 0 {
		head.Verdict, exit = findings.Matches, exitStatus(findings.ExitFound)
	}
	if a.json {
		a.printJSON(struct {
			summaryHead
			offline.Plan
			DryRun   bool                      `json:"dry_run"`
			Problems map[findings.Reason]int64 `json:"problems"`
			repairOutcome
		}{head, s.Plan, f.dryRun, p.result.Facts.Problems, outcome})
	} else {
		outcome.everything = selector.Everything()
		a.printRepairSummary(f, s.Plan, outcome, p.result.Facts.Problems)
	}
	return exit
}

func (a *app) printRepairPlan(plan findings.RepairPlan) repairOutcome {
	a.progress.end()
	outcome := repairOutcome{Repairs: map[findings.RepairWay]int{}, steps: len(plan.Repairs)}
	for _, r := range plan.Repairs {
		outcome.Repairs[r.Way]++
		outcome.rescan = outcome.rescan || r.Rescan
		if a.json {
			a.printJSON(struct {
				Type string `json:"type"`
				findings.Repair
			}{"repair", r})
			continue
		}
		a.printf("%s\n", problemLine(findings.Problem{
			Reason: findings.Reason(r.Way), Message: r.Message, File: r.File, Position: r.Position, Topic: r.Topic, Partition: r.Partition,
		}))
	}
	// Each loss is a problem too, and people read it as that.
	for _, loss := range plan.Losses {
		count := loss.LastOffset - loss.FirstOffset + 1
		outcome.Lost += count
		if loss.Skipped {
			outcome.Skipped += count
		}
		if a.json {
			a.printJSON(struct {
				Type string `json:"type"`
				findings.Loss
			}{"loss", loss})
		}
	}
	return outcome
}

func (a *app) printRepairSummary(f *repairFlags, extent offline.Plan, outcome repairOutcome, problems map[findings.Reason]int64) {
	done := "Changed nothing."
	switch steps := plural.Count(outcome.steps, "step", "steps"); {
	case outcome.steps > 0 && f.dryRun:
		done = fmt.Sprintf("This was a dry run, and nothing was written. A repair would take the %s above.", steps)
	case outcome.steps > 0:
		done = fmt.Sprintf("Took the %s above.", steps)
	}
	a.printf("Checked %s in %s. %s\n", plural.Count(extent.Segments, "file", "files"), plural.Count(len(extent.LogDirs), "log dir", "log dirs"), done)
	switch {
	case outcome.Salvaged > 0:
		a.printf("Salvaged %s in %s. No CRC vouches for a salvaged record, so each has the header kmend.unverified.\n",
			plural.Count(outcome.Salvaged, "record", "records"), explain.Text(f.salvage))
	case f.salvage != "" && !f.dryRun:
		a.printf("There was no record to salvage, so %s was not written.\n", explain.Text(f.salvage))
	}
	if outcome.rescan {
		a.printf("If kmend rewrite has changed this log dir but not that of --from, scan for what it removed after the repair.\n")
	}
	switch {
	case len(problems) > 0:
		a.printf("Incomplete: %s; each is listed above.\n", problemCounts(problems))
		if !f.dryRun && len(problems) == 1 && outcome.Skipped > 0 && outcome.Skipped == outcome.Lost {
			a.printf("The lost offsets were given up, and no other damage remains in what was checked.\n")
		}
	case outcome.steps == 0:
		a.printf("No damage found.\n")
	case !f.dryRun && !outcome.everything:
		a.printf("No damage remains in the selected partitions.\n")
	case !f.dryRun:
		a.printf("No damage remains. The broker can start.\n")
	}
	if outcome.Lost > outcome.Skipped || slices.ContainsFunc(segmentDamage, func(r findings.Reason) bool { return problems[r] > 0 }) {
		a.printf("Consumers stop at damage that remains, and a recovery after a crash cuts the log there.\n%s", rebuildSteps)
	}
}
