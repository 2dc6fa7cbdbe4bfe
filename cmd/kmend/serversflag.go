package main

import (
	"maps"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kmend/kmend/host"
	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/internal/kafka"
	"github.com/kmend/kmend/internal/kafka/clientconfig"
)

const serversHelp = "connect to the brokers at this comma list of `HOST:PORT`"

// serversFlag is --bootstrap-server, with an element for each time that it is given.
type serversFlag []string

func (f *serversFlag) register(cmd *cobra.Command, help string) {
	cmd.Flags().StringArrayVar((*[]string)(f), "bootstrap-server", nil, help)
}

func (f *serversFlag) list() string { return strings.Join(*f, ",") }

// require is for a command that never takes its cluster from a file.
func (f *serversFlag) require() error {
	switch {
	case len(*f) == 0:
		return explain.Usagef("no cluster given; name it with --bootstrap-server HOST:PORT")
	case strings.Trim(f.list(), ", \t") == "":
		return explain.Usagef("--bootstrap-server is empty; give the cluster's brokers, as a comma list of HOST:PORT")
	}
	return nil
}

// override puts the flag's servers, if any, in the place of all that config names.
func (f *serversFlag) override(config host.Config) {
	if len(*f) > 0 {
		config.Set(clientconfig.ServersKey, f.list())
		delete(config, clientconfig.ConsumerPrefix+clientconfig.ServersKey)
	}
}

// forReading returns the way to the flag's servers, never to those that the files name.
func (f *serversFlag) forReading(files host.Options) (kafka.Config, error) {
	if err := f.require(); err != nil {
		return kafka.Config{}, err
	}
	config := maps.Clone(files.Config)
	f.override(config)
	return clientconfig.ForReading(config, files.Client)
}
