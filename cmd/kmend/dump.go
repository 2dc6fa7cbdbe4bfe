package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/kmend/kmend/host"
	"github.com/kmend/kmend/offline"
	"github.com/kmend/kmend/sdk/wire"
)

func (a *app) dumpCommand() *cobra.Command {
	var f sourceFlags
	var formats formatFlags
	cmd := &cobra.Command{
		Use:   "dump --data-dir DIR [selection]",
		Short: "Print records from a broker's disk as JSON Lines",
		Long: `Prints the selected records, one JSON object a line, by topic, partition and file.
Bytes are null, a string if they are valid UTF-8, or else {"base64": "…"}.

This is the one command that shows what records hold, aborted and deleted ones
included. It changes nothing. Problems go to standard error, with exit code 4.`,
		Example: `  kmend dump --data-dir /var/lib/kafka --topic orders --partition 0 --offset-min 10 --offset-max 20`,
		Args:    takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			source, err := f.plainSource(a, cmd, &formats)
			if err != nil {
				return err
			}
			source.OnProblem = a.printProblemAside
			if isTerminal(a.stdout) {
				source.OnProgress = nil
			}
			summary, err := offline.Dump(cmd.Context(), offline.DumpOptions{Source: source, OnRecords: a.printRecords})
			if err != nil {
				return err
			}
			return incomplete(summary)
		},
	}
	f.register(cmd)
	formats.register(cmd)
	return cmd
}

// printProblemAside keeps standard output for records alone.
func (a *app) printProblemAside(p offline.Problem) {
	aside := app{stdout: a.stderr, json: a.json}
	aside.printProblem(p)
}

func (a *app) printRecords(records []host.Record) error {
	if _, err := a.stdout.Write(escapeForTerminals(wire.AppendLines(nil, records...))); err != nil {
		return fmt.Errorf("the records could not be written: %w", err)
	}
	return nil
}
