package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/kmend/kmend/host"
	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/offline"
)

type rewriteFlags struct {
	source           sourceFlags
	chain            chainFlags
	yes              bool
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
With --secret-file or --regex and no plugin, it masks just the matching bytes.

Every record keeps its size and offset. What cannot be read, or cannot be written
at its old size, is listed and left as it was, and the exit code is 4. An
interrupted rewrite is continued by the same command, which mends no record twice.

Stop the broker first if you can. With --live it may run: kmend then writes only
where it sees nobody reading, and lists what stayed busy.

Only these log dirs change. Other replicas, backups, remote storage and whatever
consumers have stored still hold the old records.`,
		Example: `  kmend rewrite --data-dir /var/lib/kafka --secret-file leak.txt
  kmend rewrite --data-dir /var/lib/kafka --secret-file leak.txt --live --receipt broker-1.json
  kmend rewrite --data-dir /var/lib/kafka --topic orders --partition 0 --offset-min 10 --offset-max 20 --updater destroy
  kmend rewrite --data-dir /var/lib/kafka --topic orders --updater strip-null --dry-run
  kmend rewrite --data-dir /var/lib/kafka --config mask.json --plugin-path mask-iban`,
		Args: takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error { return withRemedy(a.rewrite(cmd, &f)) },
	}
	f.source.register(cmd)
	f.chain.register(cmd)
	flags := cmd.Flags()
	flags.BoolVar(&f.options.DryRun, "dry-run", false, "do everything but write; safe beside a running broker")
	flags.BoolVar(&f.yes, "yes", false, "with no selection, rewrite every topic without asking")
	flags.BoolVar(&f.options.AllowKeyChange, "allow-key-change", false, "change keys in compacted topics, where Kafka then deletes records whose keys have become equal")
	flags.BoolVar(&f.options.AllowInternal, "allow-internal", false, "let --topic name Kafka's own topics")
	flags.StringVar(&f.maxRecords, "max-records", "", "refuse, before any write, to change more than this `number` of records")
	flags.BoolVar(&f.options.KeepCodec, "keep-codec", false, "never switch a batch to gzip to make it fit")
	flags.StringVar(&f.ifNoFit, "if-no-fit", string(offline.NoFitReport),
		"the `action` for a compressed batch that cannot keep its length: report it, grow its segment, or blank the whole value of its changed records")
	flags.StringVar(&f.live, "live", "", "write while the broker runs; the `mode` mincore accepts a weaker guard, and unguarded writes also where consumers are reading")
	flags.Lookup("live").NoOptDefVal = string(offline.LiveGuarded)
	flags.DurationVar(&f.liveTimeout, "live-timeout", 2*time.Minute, "the `time` that --live spends in all on retrying what is busy")
	registerReceipt(cmd, &f.receipt)
	return cmd
}

func (f *rewriteFlags) parse(a *app, cmd *cobra.Command) (o offline.RewriteOptions, chain host.Options, err error) {
	o = f.options
	if chain, err = f.chain.options(a); err != nil {
		return o, chain, err
	}
	if o.Source, err = f.source.source(a, cmd, chain.Config); err != nil {
		return o, chain, err
	}
	if o.MaxRecords, err = numberFlag(cmd, "max-records", f.maxRecords); err != nil {
		return o, chain, err
	}
	o.IfNoFit = offline.NoFit(strings.ToLower(strings.TrimSpace(f.ifNoFit)))
	if o.Live = offline.Live(strings.ToLower(strings.TrimSpace(f.live))); cmd.Flags().Changed("live-timeout") {
		o.LiveTimeout = &f.liveTimeout
	}
	if chain.Updater == "" && len(chain.Config.List("transforms")) == 0 {
		if len(o.Selection.Secrets)+len(o.Selection.Regexes) == 0 {
			return o, chain, errors.Join(chain.Config.Check(),
				explain.Usagef("no plugin given; name one with --updater, a chain with --config, or secrets to mask with --secret-file"))
		}
		chain.Updater = redactPlugin
	}
	return o, withSecrets(chain, o.Selection), nil
}

func (a *app) rewrite(cmd *cobra.Command, f *rewriteFlags) error {
	ctx := cmd.Context()
	o, chainOptions, err := f.parse(a, cmd)
	if err != nil {
		return err
	}
	o.Confirm = func(p offline.Plan) (bool, error) {
		if f.yes || !a.interactive() {
			return f.yes, nil
		}
		return a.askToRewriteAll(ctx, p)
	}
	summary, err := a.withChain(ctx, chainOptions, func(chain *host.Chain) (offline.Summary, error) {
		if o.Receipt, err = receiptOptions(cmd, f.receipt, chain); err != nil {
			return offline.Summary{}, err
		}
		o.Chain, o.Schemas = chain, chain.Schemas()
		return offline.Rewrite(ctx, o)
	})
	if err != nil {
		return err
	}
	if !a.printSummaryJSON(summary) {
		a.printRewriteSummary(summary, o)
	}
	return incomplete(summary)
}

func (a *app) askToRewriteAll(ctx context.Context, p offline.Plan) (bool, error) {
	_, err := fmt.Fprintf(a.stderr, "Nothing is selected, so all records of %s (%.1f MB) go through the plugins.\nThere is no undo. Type yes to go on: ",
		counted(p.Partitions, "partition", "partitions"), float64(p.Bytes)/1e6)
	if err != nil {
		return false, err
	}
	answer := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(a.stdin).ReadString('\n') // no answer is no
		answer <- strings.TrimSpace(line)
	}()
	select {
	case line := <-answer:
		return strings.EqualFold(line, "yes") || strings.EqualFold(line, "y"), nil
	case <-ctx.Done():
		return false, errors.New("interrupted; nothing was touched")
	}
}

func (a *app) printRewriteSummary(s offline.Summary, o offline.RewriteOptions) {
	if s.BatchesRecovered > 0 {
		a.printf("Finished the interrupted writing of %s.\n", counted(s.BatchesRecovered, "batch", "batches"))
	}
	a.printTopics(s, true)
	verb := "changed"
	if s.DryRun {
		verb = "would change"
	}
	a.printf("Visited %s in %s; %s %d, left %d.\n", counted(s.Visited, "record", "records"), counted(s.Partitions, "partition", "partitions"), verb, s.Changed, s.Left)
	if s.Resumed > 0 {
		a.printf("An interrupted run had already changed %d more.\n", s.Resumed)
	}
	if s.BatchesSwitched > 0 {
		a.printf("To fit, switched to gzip: %s.\n", counted(s.BatchesSwitched, "batch", "batches"))
	}
	if s.SegmentsGrown > 0 {
		a.printf("To fit, rebuilt at a larger size: %s.\n", counted(s.SegmentsGrown, "segment", "segments"))
	}
	if s.RecordsBlanked > 0 {
		a.printf("To fit, blanked whole: the value of %s.\n", counted(s.RecordsBlanked, "record", "records"))
	}
	a.printCoverage(s)
	if s.Problems[offline.ReasonNoFit] > 0 && o.IfNoFit != offline.NoFitGrow {
		a.printf("To rebuild the segments whose batches do not fit, run:\n  %s\n", explain.Text(commandWith(os.Args, "--if-no-fit", "grow")))
	}
	if s.Problems[offline.ReasonKeyGuarded] > 0 {
		a.printf("Compaction deletes all but the newest of the records whose keys have become equal. To accept that, run:\n  %s\n",
			explain.Text(commandWith(os.Args, "--allow-key-change")))
	}
	if s.Problems[offline.ReasonBusy] > 0 {
		a.printf("Consumers read from a partition's leader. Move leadership to another broker, then run the same command again.\n")
	}
	for _, hold := range s.CleanerHolds {
		a.printCleanerHold(hold)
	}
	if s.DryRun {
		a.printf("This was a dry run: nothing was written.\n")
		return
	}
	if s.Matched == 0 && len(s.OtherBrokers) == 0 {
		return
	}
	a.printf("\nNext:\n")
	if len(s.Problems) > 0 {
		a.printf("  - Settle the problems above: until then, this broker is not clean.\n")
	}
	if s.Matched > 0 && len(o.Selection.Secrets)+len(o.Selection.Regexes)+len(o.Selection.Where) > 0 {
		keep := sourceFlagSet()
		if len(o.Selection.Where) > 0 {
			keep = sourceFlagSet(new(formatFlags).register)
		}
		a.printf("  - Confirm that nothing is left: %s\n", explain.Text(commandAs(os.Args, "scan", keep)))
	}
	if !s.BrokerRunning {
		a.printf("  - Start this broker, and let its replicas catch up.\n")
	}
	a.printOtherBrokers(s, "A replica that keeps the old records serves them when it leads")
}

func (a *app) printCleanerHold(h offline.CleanerHold) {
	pairs := func(settings map[string]string) string {
		var list []string
		for _, key := range slices.Sorted(maps.Keys(settings)) {
			list = append(list, key+"="+settings[key])
		}
		return strings.Join(list, ",")
	}
	alter := []string{"kafka-configs.sh", "--bootstrap-server", "HOST:PORT", "--alter", "--entity-type", "topics", "--entity-name", h.Topic}
	undo := slices.Clone(alter)
	if len(h.Restore) > 0 {
		undo = append(undo, "--add-config", pairs(h.Restore))
	}
	if len(h.Delete) > 0 {
		undo = append(undo, "--delete-config", strings.Join(h.Delete, ","))
	}
	a.printf("To hold cleaning off topic %s, run this, and then the rewrite again:\n  %s\nWhen all brokers are done, undo it:\n  %s\n", explain.Text(h.Topic),
		explain.Text(explain.Command(append(alter, "--add-config", pairs(h.Set))...)), explain.Text(explain.Command(undo...)))
}
