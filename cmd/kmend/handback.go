package main

import (
	"strconv"

	"github.com/spf13/cobra"

	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/internal/wiring"
	"github.com/kmend/kmend/stream"
)

func (a *app) handbackCommand() *cobra.Command {
	var (
		parts   wiring.Parts
		cluster clusterFlags
		o       stream.HandbackOptions
		files   formatFlags
	)
	cmd := &cobra.Command{
		Use:   "handback [FILE]",
		Short: "Give a sink its own topics back, at the offsets that a stream reached",
		Long: `Sets the offsets of a sink's consumer group on a stream's inputs to where the
stream stands. First stop the stream.

With --connect, it waits for the sink to catch up, stops it, sets the offsets, puts
its own settings back and resumes it. Without --connect, let the sink catch up and
stop it first, and afterwards give it its old settings and resume it.

FILE is the stream's configuration, if it has one.`,
		Example: `  kmend handback --connect http://localhost:8083 --for-sink orders-sink \
    --command-config client.properties
  kmend handback --for-sink orders-sink.json --command-config client.properties
  kmend handback --bootstrap-server localhost:9092 --name orders-sink --to-group connect-orders-sink`,
		Args: takes(0, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 1 {
				files.configFile = args[0]
			}
			read, err := files.options(a)
			if err != nil {
				return err
			}
			o.Config, o.Client = read.Config, read.Client
			if err := cluster.apply(cmd, o.Config, keyFlag{"to-group", "", o.ToGroup}); err != nil {
				return err
			}
			if err := o.Config.Check(); err != nil {
				return err
			}
			if parts.KeepSinkOffsets && cluster.connect.url == "" {
				return explain.Usagef("--keep-offsets needs --connect; without it, just give the sink its old settings")
			}
			if o.Sink, parts.Connect, err = a.readSink(cmd, &cluster, o.DryRun, o.Config, o.Client); err != nil {
				return err
			}
			wiring.Attach(&o, parts)
			o.Group, o.Logger = cluster.group, a.log
			done, err := stream.Handback(cmd.Context(), o)
			if err == nil {
				a.printHandover(done, o.DryRun, parts.Connect != nil)
			}
			return err
		},
	}
	cluster.register(cmd, "take the offsets of the stream with this `name` (default: the sink's name)",
		"hand back to this `sink` connector; give its file from before the cut-over, or with --connect its name")
	flags := cmd.Flags()
	flags.StringVar(&o.ToGroup, "to-group", "", "set the offsets of this consumer `group` (default: that of the sink of --for-sink)")
	files.registerLogin(cmd)
	flags.StringArrayVar(&files.properties, "property", nil, "set a key of the stream's configuration as `KEY=VALUE`, overriding FILE; repeatable")
	flags.BoolVar(&o.Force, "force", false, "go on although the sink has not read all of the output, its group is not there, or its topics were edited")
	flags.BoolVar(&parts.KeepSinkOffsets, "keep-offsets", false, "return the sink of --connect to the offsets that it had at the cut-over, so as to try other plugins")
	flags.BoolVar(&o.DryRun, "dry-run", false, "make every check and show the offsets, but commit nothing")
	return cmd
}

func (a *app) printHandover(h stream.Handover, dryRun, connected bool) {
	for _, m := range h.Moves {
		from := "none"
		if m.From >= 0 {
			from = strconv.FormatInt(m.From, 10)
		}
		if a.json {
			a.printJSON(map[string]any{"type": "offset", "topic": m.Topic, "partition": m.Partition, "previous": m.From, "offset": m.To})
		} else {
			a.printf("topic %s partition %d: offset %s -> %d\n", m.Topic, m.Partition, from, m.To)
		}
	}
	switch {
	case a.json:
		a.printJSON(map[string]any{"type": "summary", "group": h.Group, "partitions": len(h.Moves), "dry_run": dryRun})
	case dryRun:
		a.printf("Dry run: group %s is unchanged.\n", explain.Text(h.Group))
	case !connected:
		a.printf("Group %s stands where kmend stopped. Now give the sink its settings from before the cut-over, and resume it.\n", explain.Text(h.Group))
	}
}
