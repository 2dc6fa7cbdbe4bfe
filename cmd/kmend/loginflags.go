package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/kmend/kmend/internal/kafka"
)

// loginFlags lead to a cluster, for the commands that read no record there.
type loginFlags struct {
	servers serversFlag
	files   formatFlags
}

func (f *loginFlags) register(cmd *cobra.Command, help string) {
	f.servers.register(cmd, help)
	f.files.registerLogin(cmd)
}

func (f *loginFlags) given() bool { return len(f.servers) > 0 || f.files.commandConfig != "" }

// open returns a cluster that the caller closes.
func (f *loginFlags) open(ctx context.Context, a *app) (*kafka.Cluster, error) {
	files, err := f.files.options(a)
	if err != nil {
		return nil, err
	}
	config, err := f.servers.forReading(files)
	if err != nil {
		return nil, err
	}
	return kafka.Open(ctx, config, a.log)
}
