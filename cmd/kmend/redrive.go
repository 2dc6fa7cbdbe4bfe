package main

import (
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kmend/kmend/host"
	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/internal/findings"
	"github.com/kmend/kmend/internal/wiring"
	"github.com/kmend/kmend/stream"
)

type redriveFlags struct {
	cluster                               clusterFlags
	chain                                 chainFlags
	diff                                  diffFlags
	selection                             selectionFlags
	redrive                               wiring.Redrive
	dryRun, yes, strictPaths, summaryOnly bool
}

func (a *app) redriveCommand() *cobra.Command {
	var f redriveFlags
	cmd := &cobra.Command{
		Use:   "redrive --bootstrap-server HOST:PORT --from TOPIC [selection] [--updater NAME]",
		Short: "Send dead letters back to their topics, mended",
		Long: `Reads a dead-letter topic up to its end, runs the plugins, and sends each record
to the topic and partition that Connect's or Spring's headers name, without those
headers. Every group of that topic reads it again, and it may overwrite a newer one.

A dead letter that cannot be sent is listed, and the exit code is 4. The topic
kmend-redrive-<name> remembers which ones were sent or dropped, so the next run
takes up all others, whatever its plugins and selection, and sends none twice.

--topic and --topic-regex select by the topic that a dead letter came from.
Partitions, offsets and times are those that it has in the dead-letter topic.`,
		Example: `  kmend redrive --bootstrap-server localhost:9092 --from orders-dead --dry-run
  kmend redrive --bootstrap-server localhost:9092 --from orders-dead --updater strip-null
  kmend redrive --bootstrap-server localhost:9092 --from orders-dead --topic orders \
    --cause DataException --since 7d
  kmend redrive --bootstrap-server localhost:9092 --from orders-dead --to orders \
    --new-timestamps --yes`,
		Args: takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error { return a.redrive(cmd, &f) },
	}
	flags, r := cmd.Flags(), &f.redrive
	f.cluster.servers.register(cmd, serversHelp)
	flags.Var(onceValue{&r.From}, "from", "read the dead letters in this `topic`")
	flags.Var(onceValue{&r.To}, "to", "send the records to this `topic`, in which ${topic} is a record's topic after the plugins (default: the topic that each came from)")
	flags.Var(onceValue{&f.cluster.name}, "name", "remember what was sent under this `name`; a new name sends everything again (default: the dead-letter topic's name)")
	flags.StringArrayVar(&r.Causes, "cause", nil, "select dead letters with this exception `class` or Connect stage, as --dry-run shows them; repeatable, or a comma list")
	flags.IntVar(&r.MaxRedrives, "max-redrives", 3, "leave a dead letter that has already been sent back this `number` of times")
	flags.BoolVar(&r.NewTimestamps, "new-timestamps", false, "give each record the time at which it is sent (default: keep its first timestamp)")
	flags.BoolVar(&r.ByKey, "by-key", false, "choose each record's partition by its key, as Java's producer does (default: the partition that its headers name)")
	flags.BoolVar(&r.RegisterSchemas, "register-schemas", false, "register a record's schema under the subject of the topic that it goes to, if it came from another topic or plugins gave it a new schema")
	flags.BoolVar(&f.strictPaths, "strict-paths", false, "leave a dead letter that has none of the paths in a step's settings")
	flags.BoolVar(&f.dryRun, "dry-run", false, "count the dead letters by topic and cause, list those that would be left, and write nothing")
	flags.BoolVar(&f.yes, "yes", false, "send the records without asking; kmend asks only on a terminal")
	f.selection.register(cmd)
	cmd.Flag("topic").Usage = "select the dead letters that came from this `topic`; repeatable, or a comma list (default: all topics)"
	cmd.Flag("topic-regex").Usage = "select the dead letters that came from a topic whose whole name matches this regular `expression`"
	f.chain.register(cmd)
	f.diff.register(cmd)
	registerSummary(cmd, &f.summaryOnly)
	return cmd
}

// checked returns the flags without outer spaces, and with lists split.
func (f *redriveFlags) checked() (r wiring.Redrive, err error) {
	r = f.redrive
	r.From = strings.TrimSpace(r.From)
	r.To = strings.TrimSpace(r.To)
	r.Name = strings.TrimSpace(f.cluster.name)
	r.Causes, err = commaLists("--cause", r.Causes...)
	return r, err
}

func (a *app) redrive(cmd *cobra.Command, f *redriveFlags) error {
	if err := f.diff.check(cmd, f.dryRun); err != nil {
		return err
	}
	chainOptions, err := f.chain.options(a)
	if err != nil {
		return err
	}
	flags, err := f.checked()
	if err != nil {
		return err
	}
	if err := f.cluster.apply(cmd, chainOptions.Config); err != nil {
		return err
	}
	if cmd.Flags().Changed("name") { // the flags above set the key too, which a redrive would report as ignored
		delete(chainOptions.Config, "name")
	}
	if _, isConnectors := chainOptions.Config["connector.class"]; isConnectors {
		return explain.Usagef("this configuration has connector.class, so it is a connector's own file, whose transforms the records would pass twice; " +
			"give a file with only the converters and the plugins that mend them")
	}
	if err := chainOptions.Config.Check(); err != nil {
		return err
	}
	selector, err := f.selection.selector(cmd, nil)
	if err != nil {
		return err
	}
	p := redrivePrinter{printer: a.newPrinter(f.summaryOnly), dryRun: f.dryRun}
	if err := f.diff.start(p.printer, selector); err != nil {
		return err
	}
	parts := wiring.Parts{Selector: selector, Listener: p.printer.listener(), Redrive: &flags, OnRedriveCounts: a.redriveStatusLine()}
	if !f.yes && a.interactive() {
		parts.Review = func(trial findings.Result) (bool, error) { return a.askToRedrive(cmd.Context(), trial) }
	}
	o := stream.Options{Config: chainOptions.Config, Client: chainOptions.Client, DryRun: f.dryRun, Logger: a.log}
	wiring.Attach(&o, parts)
	if err := o.Check(); err != nil {
		if flags.From == "" && len(selector.Spec().Topics) > 0 {
			return errors.Join(err, explain.Usagef(`--topic selects among the dead letters (did you mean "--from"?)`))
		}
		return err
	}
	chainOptions.StrictPaths = f.strictPaths
	summary, err := a.runWithChain(cmd.Context(), o, selector.MaskByDefault(chainOptions), p.printer, func(*host.Chain) {})
	return p.finish(summary.Group, err)
}
