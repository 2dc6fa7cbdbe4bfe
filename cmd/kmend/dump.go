package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/kmend/kmend/host"
	"github.com/kmend/kmend/offline"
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
		Args:    cobra.NoArgs,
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

type dumpedRecord struct {
	Topic     string         `json:"topic"`
	Partition int32          `json:"partition"`
	Offset    int64          `json:"offset"`
	Timestamp int64          `json:"timestamp"`
	Key       any            `json:"key"`
	Value     any            `json:"value"`
	Headers   []dumpedHeader `json:"headers"`
}

type dumpedHeader struct {
	Name  any `json:"name"`
	Value any `json:"value"`
}

func dumped(b []byte) any {
	switch {
	case b == nil:
		return nil
	case utf8.Valid(b):
		return string(b)
	}
	return map[string][]byte{"base64": b}
}

func (a *app) printRecords(records []host.Record) error {
	var lines bytes.Buffer
	encoder := json.NewEncoder(&lines)
	encoder.SetEscapeHTML(false)
	for i := range records {
		r := &records[i]
		line := dumpedRecord{r.Topic, r.Partition, r.Offset, r.Timestamp, dumped(r.Key), dumped(r.Value), []dumpedHeader{}}
		for _, h := range r.Headers {
			line.Headers = append(line.Headers, dumpedHeader{dumped(h.Name), dumped(h.Value)})
		}
		if err := encoder.Encode(line); err != nil {
			return err
		}
	}
	if _, err := a.stdout.Write(escapeForTerminals(lines.Bytes())); err != nil {
		return fmt.Errorf("the records could not be written: %w", err)
	}
	return nil
}
