package main

import (
	"errors"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/kmend/kmend/host"
	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/internal/findings"
	"github.com/kmend/kmend/internal/selection"
	"github.com/kmend/kmend/internal/wiring"
	"github.com/kmend/kmend/offline"
	"github.com/kmend/kmend/sdk/wire"
)

type rewriteFlags struct {
	source           sourceFlags
	chain            chainFlags
	diff             diffFlags
	backup           backupFlag
	yes, summaryOnly bool
	ifNoFit, receipt string
	maxRecords, live string
	liveTimeout      time.Duration
	options          offline.RewriteOptions
}

func (a *app) rewriteCommand() *cobra.Command {
	var f rewriteFlags
	cmd := &cobra.Command{
		Use:   "rewrite --data-dir DIR [selection] [--updater NAME]",
		Short: "Mend records in the segment files of a broker",
		Long: `Runs the selected records through plugins and writes the results in place.
With --secret-file, --regex or --detect and no plugin, it masks just the matching bytes.
With --id-file, each listed id becomes its pseudonym after any plugins.

Every record keeps its size and offset. What cannot be read, or cannot be written
at its old size, is listed and left as it was, and the exit code is 4. An
interrupted rewrite is continued by the same command, which mends no record twice.

Stop the broker first if you can. With --live it may run: kmend then writes only
where it sees nobody reading, and lists what stayed busy.

Only these log dirs change. Other replicas, backups, remote storage and whatever
consumers have stored still hold the old records.`,
		Example: `  kmend rewrite --data-dir /var/lib/kafka --secret-file leak.txt
  kmend rewrite --data-dir /var/lib/kafka --secret-file leak.txt --live --receipt broker-1.json
  kmend rewrite --data-dir /var/lib/kafka --topic orders --partition 0 --offset-min 10 \
    --offset-max 20 --updater destroy
  kmend rewrite --data-dir /var/lib/kafka --topic orders --updater strip-null --dry-run --diff
  kmend rewrite --data-dir /var/lib/kafka --config mask.json --plugin-path mask-iban`,
		Args: takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error { return a.rewrite(cmd, &f) },
	}
	f.source.register(cmd, logDirsHelp)
	f.chain.register(cmd)
	f.diff.register(cmd)
	f.backup.register(cmd)
	flags := cmd.Flags()
	flags.BoolVar(&f.options.DryRun, "dry-run", false, "count what would change, estimate the time, and write nothing; safe beside a running broker")
	flags.BoolVar(&f.yes, "yes", false, "rewrite without asking, although the selection names neither topics nor content")
	flags.BoolVar(&f.options.AllowKeyChange, "allow-key-change", false, "change keys also in compacted topics, where Kafka then keeps only the last of the records whose keys have become equal")
	flags.BoolVar(&f.options.AllowInternal, "allow-internal", false, "rewrite those of Kafka's own topics that --topic names, such as __consumer_offsets")
	flags.StringVar(&f.maxRecords, "max-records", "", "refuse, before any write, to change more than this `number` of records (default: no limit)")
	flags.BoolVar(&f.options.KeepCodec, "keep-codec", false, "keep each batch's compression codec (default: switch a batch to gzip if it only fits that way)")
	flags.StringVar(&f.ifNoFit, "if-no-fit", string(offline.NoFitReport),
		"take this `action` for a compressed batch that cannot keep its length: report leaves it, grow makes its segment longer, and blank empties the whole value of its changed records")
	flags.StringVar(&f.live, "live", "", "write while the broker runs, guarded against its reads; as the `mode`, --live=mincore accepts a weaker guard, and --live=unguarded writes also where consumers are reading")
	flags.Lookup("live").NoOptDefVal = string(offline.LiveGuarded)
	flags.DurationVar(&f.liveTimeout, "live-timeout", 2*time.Minute, "let --live spend at most this `time` in all, such as 10m, on retrying batches that are being read")
	registerReceipt(cmd, &f.receipt)
	registerSummary(cmd, &f.summaryOnly)
	return cmd
}

// rewriteOptions returns all but the chain and what depends on it.
func (f *rewriteFlags) rewriteOptions(a *app, cmd *cobra.Command, parts wiring.Parts) (o offline.RewriteOptions, err error) {
	o = f.options
	if o.Source, err = f.source.diskSource(a, cmd, parts); err != nil {
		return o, err
	}
	if o.MaxRecords, err = numberFlag(cmd, "max-records", f.maxRecords); err != nil {
		return o, err
	}
	o.IfNoFit = offline.NoFit(strings.ToLower(strings.TrimSpace(f.ifNoFit)))
	o.Live = offline.Live(strings.ToLower(strings.TrimSpace(f.live)))
	if cmd.Flags().Changed("live-timeout") {
		o.LiveTimeout = &f.liveTimeout
	}
	// A person is asked by the review, which knows the counts.
	o.Confirm = func(offline.Plan) (bool, error) { return f.yes || parts.Review != nil, nil }
	return o, nil
}

func (a *app) rewrite(cmd *cobra.Command, f *rewriteFlags) error {
	if err := f.diff.check(cmd, f.options.DryRun); err != nil {
		return err
	}
	chainOptions, err := f.chain.options(a)
	if err != nil {
		return err
	}
	selector, err := f.source.selection.selector(cmd, chainOptions.Config)
	if err != nil {
		return err
	}
	if err := selector.CheckWritable(); err != nil {
		return err
	}
	p := a.newPrinter(f.summaryOnly)
	if err := f.diff.start(p, selector); err != nil {
		return err
	}
	parts := wiring.Parts{Selector: selector, Listener: p.listener(), Estimate: func(d time.Duration) { p.estimate = d }}
	if parts.Backup, err = f.backup.parts(cmd); err != nil {
		return err
	}
	if !f.yes && a.asksBeforeRewrite(selector) {
		parts.Review = func(trial findings.Result) (bool, error) {
			return a.askToRewrite(cmd.Context(), trial, parts.Backup != nil)
		}
	}
	o, err := f.rewriteOptions(a, cmd, parts)
	if err != nil {
		return err
	}
	namesPlugin := selection.NamesPlugin(chainOptions)
	chainOptions = selector.MaskByDefault(chainOptions)
	if !selection.NamesPlugin(chainOptions) && selector.IDs() == nil {
		return errors.Join(chainOptions.Config.Check(),
			explain.Usagef("no plugin given; name one with --updater, a chain with --config, or secrets to mask with --secret-file"))
	}
	chainOptions.NewSchemas = wire.NewSchemasInPlace
	chain, err := host.Open(cmd.Context(), chainOptions)
	if err != nil {
		return err
	}
	o.Chain = chain
	p.useChain(chain, chainOptions)
	o.Schemas = chain.Schemas()
	var summary offline.Summary
	if o.Receipt, err = receiptOptions(cmd, f.receipt, chain); err == nil {
		summary, err = offline.Rewrite(cmd.Context(), o)
	}
	a.closeChain(chain)
	p.printDiff(p.hasProblem(findings.UnknownPath))
	p.endLists()
	typed := typedCommand(cmd, chain)
	if err != nil {
		return withRemedy(err, typed)
	}
	if a.json {
		p.printDiskSummaryJSON(summary)
		return p.exit()
	}
	p.printRewriteSummary(summary)
	if ids := p.result.IDs; namesPlugin && ids != nil && ids.NeverSeen > 0 {
		a.printf("The list cannot find records that an earlier run gave pseudonyms, so the plugins have not seen those. Select them with --where-in and the pseudonyms.\n")
	}
	f.backup.print(a, typed)
	asked := request{selector: selector, typed: typed}
	if namesPlugin {
		asked.steps = chain.Steps()
	}
	p.printAfterRewrite(summary, o.IfNoFit, asked)
	return p.exit()
}
