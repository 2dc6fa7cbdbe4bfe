package main

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/kmend/kmend/host"
	"github.com/kmend/kmend/host/explain"
)

// clusterFlags name a stream and the way to its cluster.
type clusterFlags struct {
	servers              serversFlag
	name, group, forSink string
	connect              connectFlags
}

func (f *clusterFlags) register(cmd *cobra.Command, nameHelp, sinkHelp string) {
	flags := cmd.Flags()
	f.servers.register(cmd, serversHelp)
	flags.StringVar(&f.name, "name", "", nameHelp)
	flags.StringVar(&f.group, "group", "", "use this consumer `group` as the stream's (default: kmend-<name>)")
	flags.StringVar(&f.forSink, "for-sink", "", sinkHelp)
	f.connect.register(cmd)
}

// A keyFlag is a flag that must not be empty, and the key that it sets, if any.
type keyFlag struct{ flag, key, value string }

// apply lays these flags and more over config.
func (f *clusterFlags) apply(cmd *cobra.Command, config host.Config, more ...keyFlag) error {
	for _, given := range append(more, []keyFlag{
		{"bootstrap-server", "", f.servers.list()}, {"name", "name", f.name},
		{"group", "", f.group}, {"for-sink", "", f.forSink}, {"connect", "", f.connect.url},
	}...) {
		switch {
		case !cmd.Flags().Changed(given.flag):
		case strings.TrimSpace(given.value) == "": // an unset shell variable must not mean the default
			return explain.Usagef("--%s is empty; a shell expands $NAME and ${topic} outside single quotes", given.flag)
		case given.key != "":
			config.Set(given.key, given.value)
		}
	}
	f.servers.override(config)
	return nil
}
