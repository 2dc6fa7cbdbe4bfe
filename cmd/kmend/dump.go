package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/kmend/kmend/host"
	"github.com/kmend/kmend/internal/scan"
	"github.com/kmend/kmend/internal/selection"
	"github.com/kmend/kmend/internal/served"
	"github.com/kmend/kmend/internal/wiring"
	"github.com/kmend/kmend/offline"
)

const decodeHelp = "add key_json and value_json to each record: its key and value decoded to JSON, from any known format"

type dumpFlags struct {
	source  sourceFlags
	served  servedFlags
	formats formatFlags
	decode  bool
}

func (a *app) dumpCommand() *cobra.Command {
	var f dumpFlags
	cmd := &cobra.Command{
		Use:   "dump (--bootstrap-server HOST:PORT | --data-dir DIR) [selection]",
		Short: "Print records from a cluster or a broker's disk as JSON Lines",
		Long: `Prints the selected records, one JSON object a line, by topic, partition and offset.
Bytes are null, a string if they are valid UTF-8, or else {"base64": "…"}.

Unlike scan, it shows what records hold. It includes aborted records, and on a disk
also deleted ones, file by file. It changes nothing, and joins no group.
Problems go to standard error, with exit code 4. If the reader stops early,
as head does, dump ends silently with exit code 141.`,
		Example: `  kmend dump --bootstrap-server kafka:9092 --topic orders --where id=7 --decode
  kmend dump --data-dir /var/lib/kafka --topic orders --partition 0 --offset-min 10 --offset-max 20`,
		Args: takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error { return a.dump(cmd, &f) },
	}
	f.source.register(cmd, anyPathHelp)
	f.served.register(cmd, inPlaceOfDiskHelp)
	f.formats.register(cmd)
	cmd.Flag("config").Usage = convertersHelp
	cmd.Flags().BoolVar(&f.decode, "decode", false, decodeHelp)
	return cmd
}

func (a *app) dump(cmd *cobra.Command, f *dumpFlags) error {
	a.printsRecords = true
	formats, err := f.formats.options(a)
	if err != nil {
		return err
	}
	if err := formats.Config.Check(); err != nil {
		return err
	}
	selector, err := f.source.selection.selector(cmd, formats.Config)
	if err != nil {
		return err
	}
	fromCluster, err := f.served.chosen(cmd)
	if err != nil {
		return err
	}
	// Problems go to standard error, so that standard output has records alone.
	p := (&app{stdout: a.stderr, json: a.json}).newPrinter(false)
	output := scan.Lines{Write: a.printLines, Decode: f.decode}.Output
	if fromCluster {
		err = a.dumpCluster(cmd, f, formats, selector, p, output)
	} else {
		err = a.dumpDisk(cmd, f, formats, selector, p, output)
	}
	p.endLists()
	if err != nil {
		return err
	}
	if !a.json {
		p.printDetections()
	}
	return p.exit()
}

func (a *app) dumpDisk(cmd *cobra.Command, f *dumpFlags, formats host.Options, selector *selection.Selector, p *printer, output scan.DumpOutput) error {
	source, err := f.source.diskSource(a, cmd, wiring.Parts{Selector: selector, Listener: p.listener(), Dump: output})
	if err != nil {
		return err
	}
	if source.Schemas, err = host.NewSchemas(formats); err != nil {
		return err
	}
	if isTerminal(a.stdout) {
		source.OnProgress = nil
	}
	_, err = offline.Dump(cmd.Context(), offline.DumpOptions{Source: source})
	return err
}

func (a *app) dumpCluster(cmd *cobra.Command, f *dumpFlags, formats host.Options, selector *selection.Selector, p *printer, output scan.DumpOutput) error {
	source, err := f.served.source(a, cmd, &f.source, formats, selector, p.listener())
	if err != nil {
		return err
	}
	if source.Schemas, err = host.NewSchemas(formats); err != nil {
		return err
	}
	if isTerminal(a.stdout) {
		source.OnProgress = nil
	}
	_, err = served.Dump(cmd.Context(), source, output)
	return err
}

func (a *app) printLines(lines []byte) error {
	a.printing.Lock()
	defer a.printing.Unlock()
	if _, err := a.stdout.Write(escapeForTerminals(lines)); err != nil {
		a.printErr = err
		return fmt.Errorf("the records could not be written: %w", err)
	}
	return nil
}
