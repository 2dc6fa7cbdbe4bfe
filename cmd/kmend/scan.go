package main

import (
	"github.com/spf13/cobra"

	"github.com/kmend/kmend/host"
	"github.com/kmend/kmend/internal/receipt"
	"github.com/kmend/kmend/internal/scan"
	"github.com/kmend/kmend/internal/selection"
	"github.com/kmend/kmend/internal/served"
	"github.com/kmend/kmend/internal/wiring"
	"github.com/kmend/kmend/offline"
	"github.com/kmend/kmend/sdk/wire"
)

type scanFlags struct {
	source      sourceFlags
	served      servedFlags
	chain       chainFlags
	receipt     string
	summaryOnly bool
}

func (a *app) scanCommand() *cobra.Command {
	var f scanFlags
	cmd := &cobra.Command{
		Use:   "scan (--bootstrap-server HOST:PORT | --data-dir DIR) [selection]",
		Short: "Find records in a cluster or on a broker's disk, without showing what they hold",
		Long: `Lists where the selected records are. With a plugin, it lists those that the plugin
would change. It changes nothing.

A record must meet every kind of selection flag that is given, and any one of its values.
--secret-file, --regex and --detect count as one kind.

With --bootstrap-server it reads what the cluster serves, needs only Describe and Read
on the topics, and joins no group. With --data-dir it reads every file that can hold
records, and is safe beside a running broker.

Exit codes: 0 everything was read and nothing found, 3 records were found,
4 something was damaged, unreadable or out of reach.`,
		Example: `  kmend scan --bootstrap-server kafka:9092 --command-config client.properties --since 7d \
    --secret-file leak.txt
  kmend scan --data-dir /var/lib/kafka --secret-file leak.txt
  kmend scan --data-dir /var/lib/kafka --topic orders --since 7d --updater strip-null`,
		Args: takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error { return a.scan(cmd, &f) },
	}
	f.source.register(cmd, anyPathHelp)
	f.served.register(cmd, inPlaceOfDiskHelp)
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
	chainOptions.NewSchemas = wire.NewSchemasInPlace // a scan with plugins foretells a rewrite
	selector, err := f.source.selection.selector(cmd, chainOptions.Config)
	if err != nil {
		return err
	}
	fromCluster, err := f.served.chosen(cmd)
	if err != nil {
		return err
	}
	p := a.newPrinter(f.summaryOnly)
	if fromCluster {
		err = a.scanCluster(cmd, f, chainOptions, selector, p)
	} else {
		err = a.scanDisk(cmd, f, chainOptions, selector, p)
	}
	if err != nil {
		return err
	}
	return p.exit()
}

func (a *app) scanDisk(cmd *cobra.Command, f *scanFlags, chainOptions host.Options, selector *selection.Selector, p *printer) error {
	source, err := f.source.diskSource(a, cmd, wiring.Parts{Selector: selector, Listener: p.listener()})
	if err != nil {
		return err
	}
	var summary offline.Summary
	what, err := a.withScanChain(cmd, f, chainOptions, selector, func(chain *host.Chain, asked offline.ReceiptOptions) (err error) {
		o := offline.ScanOptions{Source: source, Receipt: asked}
		o.Schemas = chain.Schemas()
		if len(chain.Steps()) > 0 {
			o.Chain = chain
		}
		summary, err = offline.Scan(cmd.Context(), o)
		return err
	})
	p.endLists()
	switch {
	case err != nil:
		return err
	case a.json:
		p.printDiskSummaryJSON(summary)
	default:
		p.printScanSummary(summary, what)
	}
	return nil
}

func (a *app) scanCluster(cmd *cobra.Command, f *scanFlags, chainOptions host.Options, selector *selection.Selector, p *printer) error {
	source, err := f.served.source(a, cmd, &f.source, chainOptions, selector, p.listener())
	if err != nil {
		return err
	}
	var summary served.Summary
	what, err := a.withScanChain(cmd, f, chainOptions, selector, func(chain *host.Chain, asked offline.ReceiptOptions) (err error) {
		source.Schemas = chain.Schemas()
		var plugins scan.Chain
		if len(chain.Steps()) > 0 {
			plugins = chain
		}
		summary, err = served.Scan(cmd.Context(), source, plugins, receipt.Options(asked))
		return err
	})
	p.endLists()
	switch {
	case err != nil:
		return err
	case a.json:
		p.printServedSummaryJSON(summary.Extent)
	default:
		p.printServedScanSummary(summary.Extent, what)
	}
	return nil
}

// withScanChain runs a scan while its plugins, if any, are open.
func (a *app) withScanChain(cmd *cobra.Command, f *scanFlags, o host.Options, selector *selection.Selector, run func(*host.Chain, offline.ReceiptOptions) error) (request, error) {
	chain, err := host.Open(cmd.Context(), selector.OfferSecrets(o))
	if err != nil {
		return request{}, err
	}
	defer a.closeChain(chain)
	asked, err := receiptOptions(cmd, f.receipt, chain)
	if err != nil {
		return request{}, err
	}
	what := request{selector: selector, steps: chain.Steps(), typed: typedCommand(cmd, chain)}
	return what, run(chain, asked)
}
