package main

import (
	"github.com/spf13/cobra"

	"github.com/kmend/kmend/host"
	"github.com/kmend/kmend/internal/wiring"
	"github.com/kmend/kmend/offline"
)

type scanFlags struct {
	source      sourceFlags
	chain       chainFlags
	receipt     string
	summaryOnly bool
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
	f.source.register(cmd, anyPathHelp)
	f.chain.register(cmd)
	registerReceipt(cmd, &f.receipt)
	registerSummary(cmd, &f.summaryOnly)
	return cmd
}

func (a *app) scan(cmd *cobra.Command, f *scanFlags) error {
	chainOptions, err := f.chain.options(a)
	if err != nil {
		return err
	}
	selector, err := f.source.selection.selector(cmd, chainOptions.Config)
	if err != nil {
		return err
	}
	p := a.newPrinter(f.summaryOnly)
	var o offline.ScanOptions
	if o.Source, err = f.source.diskSource(a, cmd, wiring.Parts{Selector: selector, Listener: p.listener()}); err != nil {
		return err
	}
	chain, err := host.Open(cmd.Context(), selector.OfferSecrets(chainOptions))
	if err != nil {
		return err
	}
	o.Schemas = chain.Schemas()
	if len(chain.Steps()) > 0 {
		o.Chain = chain
	}
	var summary offline.Summary
	if o.Receipt, err = receiptOptions(cmd, f.receipt, chain); err == nil {
		summary, err = offline.Scan(cmd.Context(), o)
	}
	a.closeChain(chain)
	p.endLists()
	if err != nil {
		return err
	}
	if a.json {
		p.printDiskSummaryJSON(summary)
	} else {
		p.printScanSummary(summary, scanned{secrets: selector.Secrets() != nil, plugins: o.Chain != nil, typed: typedCommand(cmd, chain)})
	}
	return p.exit()
}

// scanned says what a scan looked for, which decides what its summary advises.
type scanned struct {
	secrets, plugins bool
	typed            commandLine
}

func (p *printer) printScanSummary(s offline.Summary, what scanned) {
	a := p.out
	p.printTopics(false)
	a.printf("Visited %s in %s%s; found %d.\n", counted(s.Visited, "record", "records"), counted(s.Partitions, "partition", "partitions"), p.ofLogDirs(s), s.Matched)
	p.printShortfalls()
	if !what.secrets && !what.plugins {
		p.printOutOfSight()
		if len(s.OtherBrokers) > 0 {
			a.printf("\nNext:\n")
			a.printOtherBrokers(s, "Each replica has its own copy")
		}
		return
	}
	wholeDirs := p.ofLogDirs(s) != ""
	if p.clean() && wholeDirs {
		a.printf("Clean: everything selected in these log dirs was read, and nothing matches.\n")
	} else if p.clean() {
		a.printf("Clean: everything selected in these files was read, and nothing matches.\n")
	}
	p.printOutOfSight()
	if s.BrokerRunning {
		a.printf("A broker is running; records that it took in after the scan began are not covered.\n")
	}
	a.printf("\nNext:\n")
	if s.Matched > 0 && what.secrets {
		a.printf("  - If it is a credential, rotate it first: anyone may have read it by now.\n")
	}
	if s.Matched > 0 && wholeDirs {
		a.printf("  - With the broker stopped, or else with --live, run: %s\n", what.typed.as("rewrite"))
	} else if s.Matched > 0 {
		a.printf("  - A rewrite needs the broker's whole log dir: %s\n", what.typed.as("rewrite").without("data-dir").with("--data-dir", "LOG_DIR"))
	}
	a.printOtherBrokers(s, "Each replica has its own copy")
}
