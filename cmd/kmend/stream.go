package main

import (
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kmend/kmend/host"
	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/stream"
)

type streamFlags struct {
	chain                 chainFlags
	cluster               clusterFlags
	options               stream.Options // those that flags set directly
	from                  []string
	fromRegex, to, listen string
	exactlyOnce, register bool
}

func (a *app) streamCommand() *cobra.Command {
	var f streamFlags
	cmd := &cobra.Command{
		Use:   "stream [FILE]",
		Short: "Mend records in flight, from one topic to another",
		Long: `Reads topics as a consumer group, runs the plugins over every record and writes
the result to another topic. Partition, order, timestamp, headers and tombstones
are kept. Start more copies to share the partitions.

FILE is a Kafka Connect configuration, as for --config. Flags win over it.
SIGINT or SIGTERM delivers what is being mended, commits and exits.`,
		Example: `  kmend stream --bootstrap-server localhost:9092 --from orders --to 'clean.${topic}' --updater strip-null
  kmend stream --for-sink orders-sink.json --command-config client.properties --to 'clean.${topic}' --updater strip-null
  kmend stream mask.json --plugin-path mask-iban --dry-run`,
		Args: takes(0, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 1 {
				if f.chain.configFile != "" {
					return explain.Usagef("give the configuration either as FILE or with --config, not both")
				}
				f.chain.configFile = args[0]
			}
			chain, err := f.chain.options(a)
			if err != nil {
				return err
			}
			o, err := f.streamOptions(cmd, chain.Config)
			if err != nil {
				return err
			}
			o.Client = chain.Client
			return a.runStream(cmd.Context(), chain, o)
		},
	}
	f.cluster.register(cmd, "the stream's `name`; its consumer group is kmend-<name> (default: the sink's, or a hash of --from and --to)",
		"a sink connector's `file`: take its topics, converters, credentials and offsets, and print its new settings")
	flags, o := cmd.Flags(), &f.options
	flags.StringArrayVar(&f.from, "from", nil, "the `topics` to read, as a comma list; repeatable")
	flags.StringVar(&f.fromRegex, "from-regex", "", "read the topics whose whole name matches this `pattern`")
	flags.StringVar(&f.to, "to", "", "the `topic` to write; ${topic} is a record's topic after the plugins")
	flags.BoolVar(&o.Merge, "merge", false, "let several topics go to one output")
	flags.StringVar(&o.StartGroup, "start-from-group", "", "where the stream's group has no offset yet, start at this `group`'s")
	flags.BoolVar(&o.FromBeginning, "from-beginning", false, "with --for-sink, start at the earliest offsets and not at the sink's")
	flags.BoolVar(&o.UntilEnd, "until-end", false, "stop at the end offsets seen at the start")
	flags.BoolVar(&o.DryRun, "dry-run", false, "list the records that would change; join no group, write and commit nothing")
	flags.BoolVar(&f.exactlyOnce, "exactly-once", false, "write records and commit offsets in one transaction")
	flags.BoolVar(&f.register, "register-schemas", false, "register the records' schemas under the outputs' subjects")
	flags.StringVar(&f.listen, "listen", "", "serve Connect's admin routes and /metrics at `HOST:PORT`")
	f.chain.register(cmd)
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
	o.Sink, err = f.cluster.apply(cmd, config,
		keyFlag{"from", "topics", strings.Join(f.from, ",")}, keyFlag{"from-regex", "topics.regex", f.fromRegex},
		keyFlag{"to", "output.topic", f.to}, keyFlag{"listen", "listeners", f.listen}, keyFlag{"start-from-group", "", o.StartGroup})
	return o, err
}

func (a *app) runStream(ctx context.Context, chainOptions host.Options, o stream.Options) error {
	if err := o.Config.Check(); err != nil {
		return err
	}
	if err := o.Check(); err != nil {
		return err
	}
	o.Logger, o.OnMatch, o.OnSinkSettings = a.log, a.printStreamMatch, a.printSinkSettings
	o.OnProblem = func(p stream.Problem) { a.printStreamProblem(p, o.DryRun) }
	o.Monitoring = stream.Monitoring{Version: buildVersion(), Commit: buildCommit(), Level: &a.level, OnStatus: a.statusLine()}
	chainOptions.Config = o.ChainConfig()
	chain, err := host.Open(ctx, chainOptions)
	if err != nil && ctx.Err() != nil { // stopped while the plugins started
		return a.finishStream(o, stream.Summary{}, nil)
	} else if err != nil {
		return err
	}
	if len(chain.Steps()) == 0 {
		a.log.Warn("no plugin is chosen, so records are copied unchanged")
	}
	o.Chain = chain
	summary, err := stream.Run(ctx, o)
	a.progress.end()
	return a.finishStream(o, summary, errors.Join(err, chain.Close()))
}

func (a *app) finishStream(o stream.Options, summary stream.Summary, err error) error {
	if summary.Group != "" || err == nil {
		a.printStreamSummary(summary, o.DryRun)
	}
	switch {
	case err != nil:
		return err
	case (o.UntilEnd || o.DryRun) && !summary.ReachedEnd:
		a.log.Warn("stopped before the end; run the same command again")
		return exitStatus(exitIncomplete)
	case o.DryRun && summary.Failed > 0:
		return exitStatus(exitIncomplete)
	}
	return nil
}
