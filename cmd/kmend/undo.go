package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/internal/findings"
	"github.com/kmend/kmend/internal/plural"
	"github.com/kmend/kmend/internal/receipt"
	"github.com/kmend/kmend/internal/wiring"
	"github.com/kmend/kmend/offline"
)

type undoFlags struct {
	dataDirs                    dataDirFlag
	receipt                     string
	dryRun, yes, allowKeyChange bool
}

func (a *app) undoCommand() *cobra.Command {
	var f undoFlags
	cmd := &cobra.Command{
		Use:   "undo FILE --data-dir DIR",
		Short: "Put back the batches that a rewrite kept in its backup",
		Long: `Puts the old batches back, and with them all that the rewrite removed. The broker
must be stopped, but may have run since. Only a batch that is still exactly what
the rewrite wrote is replaced. An interrupted undo is continued by the same command.

FILE is the one that kmend rewrite --backup wrote on this broker.

Exit codes: 0 every batch is as it was; 4 some were compacted, deleted or changed
again, or the backup is damaged or partial, and that is listed.`,
		Example: `  kmend undo broker-1.backup --data-dir /var/lib/kafka --dry-run
  kmend undo broker-1.backup --data-dir /var/lib/kafka`,
		Args: takes(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error { return a.undo(cmd, args[0], &f) },
	}
	registerReceipt(cmd, &f.receipt)
	f.dataDirs.register(cmd, logDirsHelp)
	cmd.Flags().BoolVar(&f.dryRun, "dry-run", false, "count the batches that would be put back, and write nothing; safe beside a running broker")
	cmd.Flags().BoolVar(&f.allowKeyChange, "allow-key-change", false, "put old keys back also where Kafka's log cleaner has run since, although deleted records may then come back")
	cmd.Flags().BoolVar(&f.yes, "yes", false, "put the batches back without asking; needed if there is no terminal")
	return cmd
}

func (a *app) undo(cmd *cobra.Command, path string, f *undoFlags) (err error) {
	var o offline.RewriteOptions
	if o.DataDirs, o.BrokerConfigs, err = f.dataDirs.paths(); err != nil {
		return err
	}
	o.Logger = a.log
	typed := typedCommand(cmd, nil).withArguments(path)
	var done findings.Undone
	asked := &wiring.Undo{Path: path, DryRun: f.dryRun, AllowKeyChange: f.allowKeyChange,
		OnLeft: a.printNotUndone, OnDone: func(u findings.Undone) { done = u }}
	if cmd.Flags().Changed("receipt") {
		if f.dryRun { // it could replace the receipt of a real undo
			return explain.Usagef("a dry run of an undo outdates no receipt, so it writes none; leave out --receipt")
		}
		if f.receipt == "" {
			return explain.Usagef("--receipt is empty")
		}
		asked.Receipt = receipt.Options{Path: f.receipt, Version: buildVersion()}
	}
	if !f.yes && !f.dryRun {
		asked.Confirm = func(trial findings.Undone) (bool, error) {
			switch {
			case !a.interactive(): // not refused sooner, so that a wrong file or log dir is named first
				return false, &offline.Refusal{Cause: "an undo brings back what the rewrite removed, and there is no terminal to ask on",
					Remedy: "to go on, run", Flags: []string{"--yes"}}
			case trial.Restored == 0:
				return true, nil
			}
			return a.ask(cmd.Context(), undoCounts(trial)+"Consumers will then get what the rewrite removed. Type yes to go on: ")
		}
	}
	wiring.Attach(&o.Source, wiring.Parts{Undo: asked})
	if _, err := offline.Rewrite(cmd.Context(), o); err != nil {
		return withRemedy(err, typed)
	}
	a.printUndone(done, f.receipt != "", typed)
	if !done.Complete() {
		return exitStatus(exitIncomplete)
	}
	return nil
}

func (a *app) printNotUndone(left findings.NotUndone) {
	switch {
	case a.json:
		a.printJSON(struct {
			Type string `json:"type"`
			findings.NotUndone
		}{"problem", left})
	case left.KeptBatches == nil:
		a.printf("[%s] %s\n", left.Reason, left.Message)
	default:
		a.printf("[%s] %s-%d, %s within offsets %d to %d: %s\n", left.Reason, explain.Text(left.Topic), left.Partition,
			plural.Count(left.Batches, "batch", "batches"), left.FirstOffset, left.LastOffset, explain.Text(left.Message))
	}
}

func undoCounts(u findings.Undone) string {
	verb := "Put back"
	if u.DryRun {
		verb = "Would put back"
	}
	text := fmt.Sprintf("Log dirs: %s.\n", explain.Text(strings.Join(u.LogDirs, ", ")))
	text += fmt.Sprintf("%s %s in %s; already as before %d, left %d.\n", verb,
		plural.Count(u.Restored, "batch", "batches"), plural.Count(u.Partitions, "partition", "partitions"), u.Already, u.Left)
	if u.DamagedBytes > 0 {
		text += "The backup is damaged, so an unknown number of other batches stay as the rewrite made them.\n"
	}
	return text
}

func (a *app) printUndone(u findings.Undone, withReceipt bool, typed commandLine) {
	if a.json {
		a.printJSON(struct {
			Type string `json:"type"`
			findings.Undone
			Complete         bool `json:"complete"`
			ReceiptsOutdated bool `json:"receipts_outdated"`
		}{"summary", u, u.Complete(), u.OutdatesReceipts()})
		return
	}
	if u.BatchesRecovered > 0 {
		a.printf("Finished the interrupted writing of %s.\n", plural.Count(u.BatchesRecovered, "batch", "batches"))
	}
	a.printf("%s", undoCounts(u))
	for _, path := range u.Unfinished {
		a.printf("A rewrite is unfinished. Run again, it also mends what is put back; if you will not run it, delete %s.\n", explain.Text(path))
	}
	if u.DryRun {
		a.printf("This was a dry run: nothing was written.\n")
	} else if u.OutdatesReceipts() {
		a.printf("These log dirs hold what the rewrite removed again, so their earlier receipts no longer hold. Withdraw any report made from them.\n")
		if withReceipt {
			a.printf("Keep this receipt with those: given both, kmend receipts no longer calls them clean.\n")
		} else {
			a.printf("%s\n", toRun("If there are such receipts, kmend receipts needs one of this undo to tell. To write it, with the broker still stopped, run", typed.with("--receipt", "undo.json")))
		}
		a.printf("Start this broker. Then undo the rewrite on the other replicas, each with its own backup.\n")
	}
}

// backupFlag is rewrite's --backup.
type backupFlag struct {
	path string
	// kept is the file's full path, once the run has ended with batches in it.
	kept string
}

func (f *backupFlag) register(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.path, "backup", "", "keep the old batches in this `file`, for kmend undo; it then holds what was removed (default: no backup, and no undo)")
}

// parts returns nil if the flag was not given.
func (f *backupFlag) parts(cmd *cobra.Command) (*wiring.Backup, error) {
	if !cmd.Flags().Changed("backup") {
		return nil, nil
	}
	if f.path == "" { // as from a variable that is not set, and the user counts on an undo
		return nil, explain.Usagef("--backup is empty; name a file outside the log dirs")
	}
	backup := &wiring.Backup{Path: f.path, OnKept: func(path string) { f.kept = path }}
	for _, name := range []string{"receipt", "id-report"} {
		if flag := cmd.Flag(name); flag.Changed {
			backup.OtherFiles = append(backup.OtherFiles, flag.Value.String())
		}
	}
	return backup, nil
}

func (f *backupFlag) print(a *app, typed commandLine) {
	if f.kept != "" {
		undo := typed.as("undo").only("data-dir", "broker-config").withArguments(f.kept)
		a.printf("%s\n", toRun("Delete the backup when you need no undo. To put the old records back, with the broker stopped, run", undo))
	}
}
