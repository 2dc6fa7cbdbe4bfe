package main

import (
	"slices"

	"github.com/spf13/cobra"

	"github.com/kmend/kmend/internal/findings"
	"github.com/kmend/kmend/internal/plural"
	"github.com/kmend/kmend/internal/wiring"
	"github.com/kmend/kmend/offline"
)

func (a *app) verifyCommand() *cobra.Command {
	var f sourceFlags
	var summaryOnly bool
	cmd := &cobra.Command{
		Use:   "verify --data-dir DIR [selection]",
		Short: "Check every CRC, record and index entry on a broker's disk",
		Long: `Checks that every batch has the right CRC, that every record can be read, that
offsets and leader epochs rise, that the indexes agree with the log, and that
nothing in a log dir keeps the broker from starting. It checks whole segments,
changes nothing, and is safe beside a running broker. kmend repair mends what it finds.

Exit codes: 0 nothing is damaged, 4 something is damaged, unreadable or out of reach.`,
		Example: `  kmend verify --data-dir /var/lib/kafka
  kmend verify --broker-config /etc/kafka/server.properties --topic orders`,
		Args: takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error { return a.verify(cmd, &f, summaryOnly) },
	}
	f.register(cmd, anyPathHelp)
	registerSummary(cmd, &summaryOnly)
	return cmd
}

func (a *app) verify(cmd *cobra.Command, f *sourceFlags, summaryOnly bool) error {
	selector, err := f.selection.selector(cmd, nil)
	if err != nil {
		return err
	}
	p := a.newPrinter(summaryOnly)
	source, err := f.diskSource(a, cmd, wiring.Parts{Selector: selector, Listener: p.listener()})
	if err != nil {
		return err
	}
	s, err := offline.Verify(cmd.Context(), offline.VerifyOptions{Source: source})
	a.progress.end()
	p.endLists()
	if err != nil {
		return err
	}
	if a.json {
		a.printJSON(struct {
			summaryHead
			offline.VerifySummary
		}{p.summaryHead(findings.Disk), s})
		return p.exit()
	}
	a.printf("Checked %s in %s%s, and the indexes of %s.\n", plural.Count(s.Visited, "record", "records"),
		plural.Count(s.Segments, "file", "files"), p.ofLogDirs(s.Summary), plural.Count(s.SegmentsIndexed, "segment", "segments"))
	if s.SegmentsUnsettled > 0 {
		a.printf("Not checked: the indexes of %s, which are missing, or which a broker may be writing or will rebuild when it starts.\n",
			plural.Count(s.SegmentsUnsettled, "segment", "segments"))
	}
	p.printShortfalls()
	if p.clean() {
		a.printf("No damage found.\n")
	}
	p.printOutOfSight()
	a.printWaysToMend(typedCommand(cmd, nil), s.LogDirs, p.result)
	return p.exit()
}

// segmentDamage are the reasons for which a replica may have to be rebuilt.
var segmentDamage = []findings.Reason{findings.BadCRC, findings.Corrupt, findings.Truncated, findings.BadOffset, findings.BadEpoch}

const rebuildSteps = `If another replica is whole and in sync, you can rebuild this one instead: stop this broker, see that
the other leads the partition, move the partition's folder out of the log dir, and start the broker.
`

// printWaysToMend follows the list of problems.
func (a *app) printWaysToMend(typed commandLine, logDirs []string, result findings.Result) {
	problems := result.Facts.Problems
	inSegments := slices.ContainsFunc(segmentDamage, func(r findings.Reason) bool { return problems[r] > 0 })
	if !inSegments && problems[findings.BadIndex]+problems[findings.BadCheckpoint] == 0 {
		return
	}
	repair := typed.as("repair").only("topic", "topic-regex", "partition", "missing-ok")
	for _, dir := range logDirs {
		repair = repair.with("--data-dir", dir)
	}
	command := repair.String()
	if slices.Contains(result.OutOfSight, findings.RestOfLogDirs) {
		command = "kmend repair, with the whole log dir as --data-dir"
	}
	a.printf("To mend it, stop the broker and run this, with --from if you have a good replica's files:\n  %s\n", command)
	if inSegments {
		a.printf("%s", rebuildSteps)
	}
}
