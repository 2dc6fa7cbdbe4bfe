package main

import (
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kmend/kmend/host"
	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/host/locate"
	"github.com/kmend/kmend/offline"
)

type scanFlags struct {
	source  sourceFlags
	chain   chainFlags
	receipt string
}

func (a *app) scanCommand() *cobra.Command {
	var f scanFlags
	cmd := &cobra.Command{
		Use:   "scan --data-dir DIR [selection]",
		Short: "Find records on a broker's disk, without showing what they hold",
		Long: `Lists where the selected records are; with a plugin, those that it would change.
It reads every file that can hold records, in Kafka's own topics too, changes
nothing, and is safe beside a running broker.

Exit codes: 0 everything was read and nothing found, 3 records were found,
4 something was damaged, unreadable or out of reach.`,
		Example: `  kmend scan --data-dir /var/lib/kafka --secret-file leak.txt
  kmend scan --data-dir /var/lib/kafka --topic orders --since 7d --updater strip-null`,
		Args: takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error { return a.scan(cmd, &f) },
	}
	f.source.register(cmd)
	f.chain.register(cmd)
	registerReceipt(cmd, &f.receipt)
	return cmd
}

func (a *app) scan(cmd *cobra.Command, f *scanFlags) error {
	chainOptions, err := f.chain.options(a)
	if err != nil {
		return err
	}
	o := offline.ScanOptions{OnMatch: a.printMatch}
	if o.Source, err = f.source.source(a, cmd, chainOptions.Config); err != nil {
		return err
	}
	summary, err := a.withChain(cmd.Context(), withSecrets(chainOptions, o.Selection), func(chain *host.Chain) (offline.Summary, error) {
		if o.Receipt, err = receiptOptions(cmd, f.receipt, chain); err != nil {
			return offline.Summary{}, err
		}
		if o.Schemas = chain.Schemas(); len(chain.Steps()) > 0 {
			o.Chain = chain
		}
		return offline.Scan(cmd.Context(), o)
	})
	if err != nil {
		return err
	}
	if !a.printSummaryJSON(summary) {
		a.printScanSummary(summary, o)
	}
	if len(summary.Problems) == 0 && summary.Matched > 0 {
		return exitStatus(exitFound)
	}
	return incomplete(summary)
}

func (a *app) printMatch(m offline.Match) {
	if a.json {
		a.printJSON(struct {
			Type string `json:"type"`
			offline.Match
		}{"match", m})
		return
	}
	a.printf("%s (%s)\n", matchLine(m.Topic, m.Partition, m.Offset, m.Timestamp, m.Where), explain.Text(m.File))
}

func matchLine(topic string, partition int32, offset, timestamp int64, where []locate.Place) string {
	line := fmt.Sprintf("topic %s partition %d offset %d", topic, partition, offset)
	if timestamp >= 0 {
		line += ", " + utc(timestamp)
	}
	var places []string
	for _, place := range where {
		places = append(places, place.String())
	}
	if len(places) > 0 {
		line += ": " + strings.Join(places, ", ")
	}
	return line
}

func (a *app) printScanSummary(s offline.Summary, o offline.ScanOptions) {
	a.printTopics(s, false)
	a.printf("Visited %s in %s of %s; found %d.\n", counted(s.Visited, "record", "records"),
		counted(s.Partitions, "partition", "partitions"), counted(len(s.LogDirs), "log dir", "log dirs"), s.Matched)
	a.printCoverage(s)
	secrets := len(o.Selection.Secrets)+len(o.Selection.Regexes) > 0
	if !secrets && o.Chain == nil {
		if len(s.OtherBrokers) > 0 {
			a.printf("\nNext:\n")
			a.printOtherBrokers(s, "Each replica has its own copy")
		}
		return
	}
	if s.Matched == 0 && len(s.Problems) == 0 && s.Visited > 0 {
		a.printf("Clean: everything selected in these log dirs was read, and nothing matches.\n")
	}
	if s.BrokerRunning {
		a.printf("A broker is running; records that it took in after the scan began are not covered.\n")
	}
	a.printf("\nNext:\n")
	if s.Matched > 0 && secrets {
		a.printf("  - If it is a credential, rotate it first: anyone may have read it by now.\n")
	}
	if s.Matched > 0 {
		a.printf("  - With the broker stopped, or else with --live, run: %s\n", explain.Text(commandAs(os.Args, "rewrite", sourceFlagSet(new(chainFlags).register))))
	}
	a.printOtherBrokers(s, "Each replica has its own copy")
}
