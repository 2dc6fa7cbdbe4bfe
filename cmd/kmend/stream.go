package main

import (
	"context"
	"errors"
	"os"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kmend/kmend/host"
	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/internal/findings"
	"github.com/kmend/kmend/internal/wiring"
	"github.com/kmend/kmend/stream"
)

type streamFlags struct {
	chain                                  chainFlags
	diff                                   diffFlags
	cluster                                clusterFlags
	options                                stream.Options // those that flags set directly
	from                                   []string
	fromRegex, to, listen                  string
	exactlyOnce, register, force           bool
	selection                              selectionFlags
	onlySelected, strictPaths, summaryOnly bool
}

func (a *app) streamCommand() *cobra.Command {
	var f streamFlags
	cmd := &cobra.Command{
		Use:   "stream [FILE] [selection]",
		Short: "Mend records in flight, from one topic to another",
		Long: `Reads topics as a consumer group, runs the plugins over every record and writes
the result to another topic. Partition, order, timestamp, headers and tombstones
are kept. Start more copies to share the partitions.

With a selection, only the selected records go to the plugins. The others are
copied unchanged, or left out with --only-selected. With --secret-file, --regex or
--detect and no plugin, it masks just the matching bytes. With --id-file, each
listed id becomes its pseudonym after any plugins.

With --connect and --for-sink, it first stops that sink, makes it read the output
and resumes it. "kmend handback" undoes that.

FILE is a Kafka Connect configuration, as for --config. Flags win over it.
SIGINT or SIGTERM delivers what is being mended, commits and exits.`,
		Example: `  kmend stream --bootstrap-server localhost:9092 --from orders --to 'clean.${topic}' \
    --updater strip-null
  kmend stream --connect http://localhost:8083 --for-sink orders-sink \
    --command-config client.properties --to 'clean.${topic}' --updater strip-null
  kmend stream --bootstrap-server localhost:9092 --from pay --to pay.fixed --where currency=EUT \
    --updater MaskField --set fields=currency --set replacement=EUR
  kmend stream mask.json --plugin-path mask-iban --dry-run`,
		Args: takes(0, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 1 {
				if f.chain.configFile != "" {
					return explain.Usagef("give the configuration either as FILE or with --config, not both")
				}
				f.chain.configFile = args[0]
			}
			return a.stream(cmd, &f)
		},
	}
	f.cluster.register(cmd, "give the stream this `name`, which makes its consumer group kmend-<name> (default: the sink's name, or a hash of --from and --to)",
		"feed this `sink` connector: take its topics, converters, credentials and offsets, and print its new settings; give its file, or with --connect its name")
	flags, o := cmd.Flags(), &f.options
	flags.StringArrayVar(&f.from, "from", nil, "read this `topic`; repeatable, or a comma list")
	flags.StringVar(&f.fromRegex, "from-regex", "", "read the topics whose whole name matches this regular `expression`")
	flags.StringVar(&f.to, "to", "", "write to this `topic`, in which ${topic} is a record's topic after the plugins; put that in single quotes")
	flags.BoolVar(&o.Merge, "merge", false, "let several input topics go to one output topic")
	flags.StringVar(&o.StartGroup, "start-from-group", "", "start at the offsets of this consumer `group`, wherever the stream's own group has none yet")
	flags.BoolVar(&o.FromBeginning, "from-beginning", false, "start at the earliest offsets, and not where the sink of --for-sink stands")
	flags.BoolVar(&f.force, "force", false, "go on although the sink of --for-sink makes its primary key of offsets, which differ in the output")
	flags.BoolVar(&o.UntilEnd, "until-end", false, "stop at the end offsets that the inputs have at the start (default: run until stopped)")
	flags.BoolVar(&o.DryRun, "dry-run", false, "list the records that would change; join no group, write and commit nothing")
	flags.BoolVar(&f.exactlyOnce, "exactly-once", false, "write records and commit offsets in one transaction (default: at least once)")
	flags.BoolVar(&f.register, "register-schemas", false, "register the records' schemas under the outputs' subjects, so that plugins may also change the fields of Avro and JSON Schema data")
	flags.StringVar(&f.listen, "listen", "", "serve Kafka Connect's admin routes and /metrics at this `HOST:PORT` (default: no listener)")
	flags.BoolVar(&f.onlySelected, "only-selected", false, "leave the records that are not selected out of the output, for good (default: copy them unchanged)")
	flags.BoolVar(&f.strictPaths, "strict-paths", false, strictPathsHelp)
	f.selection.register(cmd)
	cmd.Flag("topic").Usage = "select this `topic` among those that the stream reads; repeatable, or a comma list (default: all of them)"
	f.chain.register(cmd)
	f.diff.register(cmd)
	registerSummary(cmd, &f.summaryOnly)
	cmd.MarkFlagsMutuallyExclusive("start-from-group", "from-beginning")
	return cmd
}

// streamOptions lays the flags over the file's keys.
func (f *streamFlags) streamOptions(cmd *cobra.Command, config host.Config) (o stream.Options, err error) {
	// Kafka would take "clean.", which is what a shell makes of "clean.${topic}".
	if strings.TrimLeft(strings.TrimRight(f.to, ".-_"), ".-") != f.to {
		return o, explain.Usagef("--to is %q, as if a shell had expanded ${topic}; put it in single quotes\n"+
			"if that name is meant, give it as --property output.topic=NAME", f.to)
	}
	if len(f.from) > 0 || f.fromRegex != "" {
		delete(config, "topics")
		delete(config, "topics.regex")
	}
	if f.exactlyOnce {
		config.Set("processing.guarantee", "exactly_once_v2")
	}
	if f.register {
		config.Set("output.register.schemas", "true")
	}
	o = f.options
	o.Config, o.Group = config, f.cluster.group
	err = f.cluster.apply(cmd, config,
		keyFlag{"from", "topics", strings.Join(f.from, ",")}, keyFlag{"from-regex", "topics.regex", f.fromRegex},
		keyFlag{"to", "output.topic", f.to}, keyFlag{"listen", "listeners", f.listen}, keyFlag{"start-from-group", "", o.StartGroup})
	return o, err
}

func (a *app) stream(cmd *cobra.Command, f *streamFlags) error {
	if !f.options.DryRun {
		a.log = a.newLogger() // a stream may run for days, so its log cannot wait for its end
	}
	if err := f.diff.check(cmd, f.options.DryRun); err != nil {
		return err
	}
	chainOptions, err := f.chain.options(a)
	if err != nil {
		return err
	}
	o, err := f.streamOptions(cmd, chainOptions.Config)
	if err != nil {
		return err
	}
	selector, err := f.selection.selector(cmd, nil) // a file's topics are the inputs, and no selection
	if err != nil {
		return err
	}
	if err := selector.CheckWritable(); err != nil {
		return err
	}
	p := streamPrinter{printer: a.newPrinter(f.summaryOnly), dryRun: o.DryRun, selects: !selector.Everything(), onlySelected: f.onlySelected}
	if err := f.diff.start(p.printer, selector); err != nil {
		return err
	}
	parts := wiring.Parts{Selector: selector, OnlySelected: f.onlySelected, Listener: p.listener(), Force: f.force}
	if o.Sink, parts.Connect, err = a.readSink(cmd, &f.cluster, o.DryRun, o.Config, chainOptions.Client); err != nil {
		return err
	}
	wiring.Attach(&o, parts)
	o.Client = chainOptions.Client
	o.Logger = a.log
	o.OnSinkSettings = a.printSinkSettings
	o.Monitoring = stream.Monitoring{Version: buildVersion(), Commit: buildCommit(), Level: &a.level, OnStatus: a.statusLine()}
	if err := o.Config.Check(); err != nil {
		return err
	}
	if err := o.Check(); err != nil {
		return err
	}
	chainOptions.Config = o.ChainConfig()
	chainOptions.StrictPaths = f.strictPaths
	return a.runStream(cmd.Context(), o, selector.MaskByDefault(chainOptions), p)
}

// streamGCPercent is below Go's 100. A stream's heap is mostly buffers that it reuses and
// that hold no pointers, so collections are cheap, and garbage need not grow as large as they are.
const streamGCPercent = 40

func (a *app) runStream(ctx context.Context, o stream.Options, chainOptions host.Options, p streamPrinter) error {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(streamGCPercent)
	}
	summary, err := a.runWithChain(ctx, o, chainOptions, p.printer, func(chain *host.Chain) {
		if len(chain.Steps()) == 0 && !p.selects {
			a.log.Warn("no plugin is chosen, so records are copied unchanged")
		}
	})
	return p.finish(summary.Group, err)
}

// runWithChain starts the plugins, calls onOpen, runs a stream or a redrive, and ends the plugins.
func (a *app) runWithChain(ctx context.Context, o stream.Options, chainOptions host.Options, p *printer, onOpen func(*host.Chain)) (stream.Summary, error) {
	chainOptions.NewSchemas = newSchemasOf(o)
	chain, err := host.Open(ctx, chainOptions)
	if err != nil && ctx.Err() != nil {
		// It was stopped while the plugins started. The run then ends at once, and gives its verdict.
		return stream.Run(ctx, o)
	} else if err != nil {
		return stream.Summary{}, err
	}
	onOpen(chain)
	p.useChain(chain, chainOptions)
	o.Chain = chain
	summary, err := stream.Run(ctx, o)
	a.progress.end()
	p.printDiff(wiring.Attached(&o).Redrive != nil && p.hasProblem(findings.UnknownPath))
	if closeErr := chain.Close(); closeErr != nil {
		p.result.Facts.Ending = findings.Aborted
		err = errors.Join(err, closeErr)
	}
	return summary, err
}
