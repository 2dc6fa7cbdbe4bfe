package main

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kmend/kmend/host"
	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/internal/kafka"
	"github.com/kmend/kmend/internal/kafka/clientconfig"
)

// loginFlags lead to a cluster, for the commands that read no record there.
type loginFlags struct {
	servers       []string
	commandConfig string
}

func (f *loginFlags) register(cmd *cobra.Command, help string) {
	cmd.Flags().StringArrayVar(&f.servers, "bootstrap-server", nil, help)
	cmd.Flags().Var(onceValue{&f.commandConfig}, "command-config", "read TLS and SASL settings from this `file` of Java client properties")
}

func (f *loginFlags) given() bool { return len(f.servers) > 0 || f.commandConfig != "" }

// open connects to the servers of the flag, never to those that the file names. The caller closes the cluster.
func (f *loginFlags) open(ctx context.Context, a *app) (*kafka.Cluster, error) {
	if strings.TrimSpace(strings.Join(f.servers, "")) == "" {
		return nil, explain.Usagef("--bootstrap-server is missing or empty; give the cluster's brokers, as a comma list of HOST:PORT")
	}
	var client host.Config
	if f.commandConfig != "" {
		var err error
		if client, err = host.ReadConfig(f.commandConfig); err != nil {
			return nil, err
		}
	}
	config, err := clientconfig.ForReading(host.Config{clientconfig.ServersKey: strings.Join(f.servers, ",")}, client)
	if err != nil {
		return nil, err
	}
	return kafka.Open(ctx, config, a.log)
}
