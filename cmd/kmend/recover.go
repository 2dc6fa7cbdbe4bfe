package main

import (
	"github.com/spf13/cobra"

	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/internal/plural"
	"github.com/kmend/kmend/offline"
)

func (a *app) recoverCommand() *cobra.Command {
	var dataDirs dataDirFlag
	var live bool
	cmd := &cobra.Command{
		Use:   "recover --data-dir DIR",
		Short: "Finish the writes of an interrupted run, so that the broker can start",
		Long: `While a rewrite, an undo or a repair writes, the log dir holds a folder
INTERRUPTED_run_kmend_recover, on which Kafka refuses to start. If a crash left it
there, this command finishes the writes that it holds and removes it. No plugin is needed.

It does not do what the interrupted command had yet to reach: for that, run
the command again.`,
		Example: `  kmend recover --data-dir /var/lib/kafka
  kmend recover --broker-config /etc/kafka/server.properties --live`,
		Args: takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			dirs, brokerConfigs, err := dataDirs.paths()
			if err != nil {
				return err
			}
			summary, err := offline.Recover(cmd.Context(), offline.RecoverOptions{DataDirs: dirs, BrokerConfigs: brokerConfigs, Live: live, Logger: a.log})
			if err != nil {
				return withRemedy(err, typedCommand(cmd, nil))
			}
			a.printRecoverSummary(summary)
			return nil
		},
	}
	dataDirs.register(cmd, logDirsHelp)
	cmd.Flags().BoolVar(&live, "live", false, "recover although the broker is running, as it may be after kmend rewrite --live was killed")
	return cmd
}

func (a *app) printRecoverSummary(s offline.RecoverSummary) {
	if a.json {
		a.printJSON(struct {
			Type string `json:"type"`
			offline.RecoverSummary
		}{"summary", s})
		return
	}
	if len(s.Interrupted) == 0 {
		a.printf("Nothing to recover in %s.\n", plural.Count(len(s.LogDirs), "log dir", "log dirs"))
	} else {
		a.printf("Wrote %s in %s. The broker can start.\n", plural.Count(s.BatchesRecovered, "batch", "batches"), plural.Count(len(s.Interrupted), "log dir", "log dirs"))
	}
	for _, path := range s.Unfinished {
		a.printf("A rewrite is unfinished: run it again, now or later; it mends no record twice (%s).\n", explain.Text(path))
	}
}
