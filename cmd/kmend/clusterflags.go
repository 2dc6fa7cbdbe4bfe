package main

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/kmend/kmend/host"
	"github.com/kmend/kmend/host/explain"
)

// clusterFlags name a stream and the way to its cluster.
type clusterFlags struct {
	servers                             []string
	name, group, commandConfig, forSink string
}

func (f *clusterFlags) register(cmd *cobra.Command, nameHelp, sinkHelp string) {
	flags := cmd.Flags()
	flags.StringArrayVar(&f.servers, "bootstrap-server", nil, "brokers, as a comma list of `HOST:PORT`")
	flags.StringVar(&f.name, "name", "", nameHelp)
	flags.StringVar(&f.group, "group", "", "the stream's consumer `group`, in place of kmend-<name>")
	flags.StringVar(&f.commandConfig, "command-config", "", "a `file` of Java client properties, for TLS and SASL")
	flags.StringVar(&f.forSink, "for-sink", "", sinkHelp)
}

// A keyFlag is a flag that must not be empty, and the key that it sets, if any.
type keyFlag struct{ flag, key, value string }

// apply lays these flags and more over config, and reads the files that they name.
func (f *clusterFlags) apply(cmd *cobra.Command, config host.Config, more ...keyFlag) (client, sink host.Config, err error) {
	for _, given := range append(more, []keyFlag{
		{"bootstrap-server", "bootstrap.servers", strings.Join(f.servers, ",")}, {"name", "name", f.name},
		{"group", "", f.group}, {"command-config", "", f.commandConfig}, {"for-sink", "", f.forSink},
	}...) {
		switch {
		case !cmd.Flags().Changed(given.flag):
		case strings.TrimSpace(given.value) == "": // an unset shell variable must not mean the default
			return nil, nil, explain.Usagef("--%s is empty; a shell expands $NAME and ${topic} outside single quotes", given.flag)
		case given.key != "":
			config.Set(given.key, given.value)
		}
	}
	if len(f.servers) > 0 {
		delete(config, "consumer.override.bootstrap.servers")
	}
	if f.commandConfig != "" {
		client, err = host.ReadConfig(f.commandConfig)
	}
	if f.forSink != "" && err == nil {
		sink, err = host.ReadConfig(f.forSink)
	}
	return client, sink, err
}
