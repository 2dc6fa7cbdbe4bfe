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
	chain                              chainFlags
	servers, from                      []string
	name, group, fromRegex, to, listen string
	commandConfig                      string
	merge, untilEnd, exactlyOnce       bool
}

func (a *app) streamCommand() *cobra.Command {
	var f streamFlags
	cmd := &cobra.Command{
		Use:   "stream [FILE]",
		Short: "Mend records in flight, from one topic to another",
		Long: `Reads topics as a consumer group, runs the plugins over every record and writes
the result to another topic, at least once. Partition, order, timestamp, headers
and tombstones are kept. Start more copies to share the partitions.

FILE is a Kafka Connect configuration, as for --config. Flags win over it.
SIGINT or SIGTERM delivers what is being mended, commits and exits.`,
		Example: `  kmend stream --bootstrap-server localhost:9092 --from orders --to 'clean.${topic}' --updater strip-null
  kmend stream mask.json --until-end`,
		Args: cobra.MaximumNArgs(1),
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
			if err := f.override(cmd, chain.Config); err != nil {
				return err
			}
			client, err := a.readClientConfig(f.commandConfig)
			if err != nil {
				return err
			}
			return a.runStream(cmd.Context(), chain, stream.Options{
				Config: chain.Config, Client: client, OnProblem: a.printStreamProblem, Group: f.group, Merge: f.merge, UntilEnd: f.untilEnd, Logger: a.log,
			})
		},
	}
	flags := cmd.Flags()
	flags.StringArrayVar(&f.servers, "bootstrap-server", nil, "brokers, as a comma list of `HOST:PORT`")
	flags.StringArrayVar(&f.from, "from", nil, "the `topics` to read, as a comma list; repeatable")
	flags.StringVar(&f.fromRegex, "from-regex", "", "read the topics whose whole name matches this `pattern`")
	flags.StringVar(&f.to, "to", "", "the `topic` to write; ${topic} is a record's topic after the plugins")
	flags.BoolVar(&f.merge, "merge", false, "let several topics go to one output")
	flags.StringVar(&f.name, "name", "", "the stream's `name`; its consumer group is kmend-<name> (default: a hash of --from and --to)")
	flags.StringVar(&f.group, "group", "", "the consumer `group`, in place of kmend-<name>")
	flags.BoolVar(&f.untilEnd, "until-end", false, "stop at the end offsets seen at the start")
	flags.BoolVar(&f.exactlyOnce, "exactly-once", false, "write records and commit offsets in one transaction")
	flags.StringVar(&f.commandConfig, "command-config", "", "a `file` of Java client properties, for TLS and SASL")
	flags.StringVar(&f.listen, "listen", "", "serve Connect's admin routes and /metrics at `HOST:PORT`")
	f.chain.register(cmd)
	return cmd
}

// override lays the flags over the file's keys.
func (f *streamFlags) override(cmd *cobra.Command, config host.Config) error {
	if len(f.from) > 0 || f.fromRegex != "" {
		delete(config, "topics")
		delete(config, "topics.regex")
	}
	if f.exactlyOnce {
		config.Set("processing.guarantee", "exactly_once_v2")
	}
	for _, given := range []struct{ flag, key, value string }{
		{"bootstrap-server", "bootstrap.servers", strings.Join(f.servers, ",")},
		{"from", "topics", strings.Join(f.from, ",")},
		{"from-regex", "topics.regex", f.fromRegex},
		{"to", "output.topic", f.to},
		{"name", "name", f.name},
		{"listen", "listeners", f.listen},
		{"group", "", f.group},
		{"command-config", "", f.commandConfig},
	} {
		switch {
		case !cmd.Flags().Changed(given.flag):
		case strings.TrimSpace(given.value) == "": // an unset shell variable must not mean the default
			return explain.Usagef("--%s is empty; a shell expands $NAME and ${topic} outside single quotes", given.flag)
		case given.key != "":
			config.Set(given.key, given.value)
		}
	}
	return nil
}

func (a *app) runStream(ctx context.Context, chainOptions host.Options, o stream.Options) error {
	if err := o.Config.Check(); err != nil {
		return err
	}
	if err := o.Check(); err != nil {
		return err
	}
	o.Monitoring = a.monitoring()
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
	return a.finishStream(o, summary, errors.Join(err, chain.Close()))
}

func (a *app) finishStream(o stream.Options, summary stream.Summary, err error) error {
	if summary.Group != "" || err == nil {
		a.printStreamSummary(summary)
	}
	if err == nil && o.UntilEnd && !summary.ReachedEnd {
		a.log.Warn("stopped before the end; run the same command again to go on")
		return exitStatus(exitIncomplete)
	}
	return err
}

func (a *app) printStreamSummary(s stream.Summary) {
	if !a.json {
		a.printf("records: %d read, %d written, %d changed, %d dropped, %d failed\n", s.Read, s.Written, s.Changed, s.Dropped, s.Failed)
		return
	}
	a.printJSON(struct {
		Type    string `json:"type"`
		Group   string `json:"group"`
		Read    int64  `json:"records_read"`
		Written int64  `json:"records_written"`
		Changed int64  `json:"records_changed"`
		Dropped int64  `json:"records_dropped"`
		Failed  int64  `json:"records_failed"`
	}{"summary", s.Group, s.Read, s.Written, s.Changed, s.Dropped, s.Failed})
}

func (a *app) printStreamProblem(p stream.Problem) {
	if a.json {
		a.printJSON(struct {
			Type      string `json:"type"`
			Reason    string `json:"reason"`
			Message   string `json:"message"`
			Topic     string `json:"topic"`
			Partition int32  `json:"partition"`
			Offset    int64  `json:"offset"`
		}{"problem", p.Reason, p.Message, p.Topic, p.Partition, p.Offset})
	}
}
