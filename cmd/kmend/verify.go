package main

import (
	"github.com/spf13/cobra"

	"github.com/kmend/kmend/offline"
)

func (a *app) verifyCommand() *cobra.Command {
	var f sourceFlags
	cmd := &cobra.Command{
		Use:   "verify --data-dir DIR [selection]",
		Short: "Check every CRC, record and index entry on a broker's disk",
		Long: `Checks that every batch has the right CRC, that every record can be read, that
offsets rise, and that the indexes agree with the log. It checks whole segments,
changes nothing, and is safe beside a running broker.

Exit codes: 0 nothing is damaged, 4 something is damaged, unreadable or out of reach.`,
		Example: `  kmend verify --data-dir /var/lib/kafka
  kmend verify --broker-config /etc/kafka/server.properties --topic orders`,
		Args: takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error { return a.verify(cmd, &f) },
	}
	f.register(cmd)
	return cmd
}

func (a *app) verify(cmd *cobra.Command, f *sourceFlags) error {
	source, err := f.source(a, cmd, nil)
	if err != nil {
		return err
	}
	s, err := offline.Verify(cmd.Context(), offline.VerifyOptions{Source: source})
	a.progress.end()
	if err != nil {
		return err
	}
	if a.json {
		a.printJSON(struct {
			Type string `json:"type"`
			offline.VerifySummary
		}{"summary", s})
		return incomplete(s.Summary)
	}
	a.printf("Checked %s in %s of %s, and the indexes of %s.\n", counted(s.Visited, "record", "records"),
		counted(s.Segments, "file", "files"), counted(len(s.LogDirs), "log dir", "log dirs"), counted(s.SegmentsIndexed, "segment", "segments"))
	if s.SegmentsUnsettled > 0 {
		a.printf("Not checked: the indexes of %s, which a broker is writing or will rebuild when it starts.\n",
			counted(s.SegmentsUnsettled, "segment", "segments"))
	}
	a.printCoverage(s.Summary)
	if len(s.Problems) == 0 && s.Visited > 0 {
		a.printf("No damage found.\n")
	}
	return incomplete(s.Summary)
}
