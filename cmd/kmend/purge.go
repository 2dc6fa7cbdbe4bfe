package main

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kmend/kmend/host"
	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/internal/findings"
	"github.com/kmend/kmend/internal/receipt"
	"github.com/kmend/kmend/internal/selection"
	"github.com/kmend/kmend/internal/wiring"
	"github.com/kmend/kmend/sdk/wire"
	"github.com/kmend/kmend/stream"
)

type purgeFlags struct {
	served                   servedFlags
	selection                selectionFlags
	chain                    chainFlags
	purge                    wiring.Purge
	by, receipt              string
	dryRun, yes, summaryOnly bool
}

func (a *app) purgeCommand() *cobra.Command {
	var f purgeFlags
	cmd := &cobra.Command{
		Use:   "purge --bootstrap-server HOST:PORT --topic TOPIC [selection] [--by WAY]",
		Short: "Remove records from a cluster without access to its disks",
		Long: `Without --by it only reads: it finds the selected records, and says for each way
what else would be lost and who is affected. With plugins, it selects the records
that they would change. The ways are:

  truncate   deletes each partition's records up to the last selected one
  tombstone  writes a tombstone for each key whose newest value is selected
  replace    rebuilds the topic under its name, with the selected records mended

Every topic is checked before any is touched, and a scan ends the run. Records are
then no longer served; disks, tiers and backups may keep their bytes for a time.

Exit codes: 0 nothing is left to do, or --dry-run passed its checks; 1 failed;
3 the plan found records to remove; 4 something was not read or is still served;
5 refused with nothing touched.`,
		Example: `  kmend purge --bootstrap-server kafka:9092 --topic orders --secret-file leak.txt
  kmend purge --bootstrap-server kafka:9092 --topic orders --secret-file leak.txt --by replace \
    --keep-offsets
  kmend purge --bootstrap-server kafka:9092 --topic logs --until 2026-03-01 --by truncate --dry-run
  kmend purge --bootstrap-server kafka:9092 --topic customers --where id=7 --by tombstone --yes`,
		Args: takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error { return a.purge(cmd, &f) },
	}
	flags := cmd.Flags()
	f.served.register(cmd, serversHelp)
	flags.Var(onceValue{&f.by}, "by", "remove the records in this `way`: truncate, tombstone or replace (default: only show the plan)")
	flags.BoolVar(&f.purge.Force, "force", false, "accept what the plan says \"needs force\", selected records that the plugins do not change, and mended records that still match --where")
	flags.BoolVar(&f.purge.KeepOffsets, "keep-offsets", false, "make --by replace keep every record's offset, or else refuse (default: number the records from 0)")
	flags.BoolVar(&f.purge.Abandon, "abandon", false, "undo an unfinished --by replace that has not yet deleted the original topic")
	flags.BoolVar(&f.dryRun, "dry-run", false, "make every check that --by would make, and write nothing")
	flags.BoolVar(&f.yes, "yes", false, "remove the records without asking; --by needs it if there is no terminal")
	f.selection.register(cmd)
	cmd.Flag("topic").Usage = "remove records from this `topic`; repeatable, or a comma list"
	f.chain.register(cmd)
	registerReceipt(cmd, &f.receipt)
	registerSummary(cmd, &f.summaryOnly)
	return cmd
}

// checked returns what the flags alone decide.
func (f *purgeFlags) checked(cmd *cobra.Command) (wiring.Purge, error) {
	p := f.purge
	p.By = findings.Way(strings.ToLower(strings.TrimSpace(f.by)))
	if err := f.served.servers.require(); err != nil {
		return p, err
	}
	switch {
	case cmd.Flags().Changed("by") && !slices.Contains(findings.Ways, p.By):
		return p, explain.Usagef("--by %q is no way%s; give truncate, tombstone or replace, or leave it out for the plan",
			f.by, explain.DidYouMean(string(p.By), []string{"truncate", "tombstone", "replace"}))
	case p.Abandon && p.By != findings.Replace && p.By != "", p.KeepOffsets && p.By != findings.Replace && p.By != "":
		return p, explain.Usagef("--keep-offsets and --abandon are for --by replace")
	case p.Abandon && f.receipt != "":
		return p, explain.Usagef("--abandon removes no record, so it writes no --receipt")
	case p.Force && p.Abandon:
		return p, explain.Usagef("--abandon takes no --force; it is safe or it is refused")
	case p.Abandon:
		p.By = findings.Replace
	}
	return p, nil
}

// checkPurgeSelection refuses one that a forgotten flag has left too wide.
func checkPurgeSelection(selector *selection.Selector, p wiring.Purge) error {
	spec := selector.Spec()
	switch {
	case len(spec.Topics) == 0 && spec.TopicRegex == "":
		return explain.Usagef("no topic given; name it with --topic or --topic-regex. kmend scan finds the topics that hold something")
	case p.Abandon:
	case !selector.ByContent() && !selector.ByTime() && spec.OffsetMin == nil && spec.OffsetMax == nil && !p.PluginsSelect:
		return explain.Usagef("nothing says which records are meant; select them, as with --secret-file, --where, --key, --until or --offset-max, or name a plugin")
	case p.By == findings.Replace:
		return selector.CheckWritable()
	}
	return nil
}

func (a *app) purge(cmd *cobra.Command, f *purgeFlags) error {
	asked, err := f.checked(cmd)
	if err != nil {
		return err
	}
	chainOptions, err := f.chain.options(a)
	if err != nil {
		return err
	}
	selector, err := f.selection.selector(cmd, nil) // a file's topics were not written down to be deleted from
	if err != nil {
		return err
	}
	asked.PluginsSelect = selection.NamesPlugin(chainOptions)
	if err := checkPurgeSelection(selector, asked); err != nil {
		return err
	}
	p := &purgePrinter{printer: a.newPrinter(f.summaryOnly), asked: &asked, dryRun: f.dryRun}
	if asked.Source, err = f.served.source(a, cmd, new(sourceFlags), chainOptions, selector, p.listener()); err != nil {
		return err
	}
	if asked.By != "" && !f.dryRun && !f.yes {
		if !a.interactive() && asked.Abandon {
			return explain.Refusedf("--abandon needs a yes, and there is no terminal to ask on; nothing was touched. Try it with --dry-run, then add --yes")
		} else if !a.interactive() {
			return explain.Refusedf("--by %s needs a yes, and there is no terminal to ask on; nothing was touched. See the plan without --by, then add --yes", asked.By)
		}
		asked.Confirm = func(plans []findings.TopicPlan) (bool, error) { return a.ask(cmd.Context(), p.question(plans)) }
	}
	if asked.By == "" || asked.By == findings.Replace {
		chainOptions = selector.MaskByDefault(chainOptions)
	} else {
		chainOptions = selector.OfferSecrets(chainOptions)
	}
	chainOptions.NewSchemas = wire.NewSchemasInPlace // the topic keeps its name, and so its subject
	chain, err := host.Open(cmd.Context(), chainOptions)
	if err != nil {
		return err
	}
	defer a.closeChain(chain)
	receiptAsked, err := receiptOptions(cmd, f.receipt, chain)
	if err != nil {
		return err
	}
	asked.Receipt = receipt.Options(receiptAsked)
	asked.OnPlan = p.printPlans
	asked.OnPurged = p.printPurged
	o := stream.Options{Chain: chain, DryRun: f.dryRun}
	wiring.Attach(&o, wiring.Parts{Purge: &asked})
	_, err = stream.Run(cmd.Context(), o)
	a.progress.end()
	p.endLists()
	if err != nil {
		p.printFailure(err)
		return err
	}
	p.printSummary(request{selector: selector, typed: typedCommand(cmd, chain)})
	return p.exit()
}
