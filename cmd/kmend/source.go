package main

import (
	"os"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/kmend/kmend/host"
	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/internal/wiring"
	"github.com/kmend/kmend/offline"
)

// dataDirFlag names log dirs, the same way for every disk command.
type dataDirFlag struct{ values, brokerConfigs []string }

// What --data-dir takes, for the commands that write and for those that only read.
const (
	logDirsHelp = "work on the log dirs in this `folder`, or up to three levels below it; give all of a broker's; repeatable, or a comma list"
	anyPathHelp = "read this `path`: a log dir, a folder up to three levels above log dirs, a partition's folder or a segment; repeatable, or a comma list"
)

func (f *dataDirFlag) register(cmd *cobra.Command, help string) {
	cmd.Flags().StringArrayVar(&f.values, "data-dir", nil, help)
	cmd.Flags().StringArrayVar(&f.brokerConfigs, "broker-config", nil, "take the log dirs and the topics' defaults from this server.properties `file` of a broker; repeatable, or a comma list")
}

func (f *dataDirFlag) paths() (dirs, brokerConfigs []string, err error) {
	if dirs, err = pathLists("--data-dir", f.values); err == nil {
		brokerConfigs, err = pathLists("--broker-config", f.brokerConfigs)
	}
	return dirs, brokerConfigs, err
}

func pathLists(flag string, values []string) ([]string, error) {
	var dirs []string
	for _, value := range values {
		if _, err := os.Stat(value); err == nil { // its name may hold a comma
			dirs = append(dirs, value)
			continue
		}
		list, err := commaLists(flag, value)
		if err != nil {
			return nil, err
		}
		dirs = append(dirs, list...)
	}
	return dirs, nil
}

// sourceFlags say what a command reads, and how hard it works.
type sourceFlags struct {
	dataDirs  dataDirFlag
	selection selectionFlags
	workers   int
	rate      string
}

func (f *sourceFlags) register(cmd *cobra.Command, dataDirHelp string) {
	f.dataDirs.register(cmd, dataDirHelp)
	f.selection.register(cmd)
	if cmd.Name() != "verify" { // it reads no configuration
		cmd.Flag("topic").Usage = "select this `topic`; repeatable, or a comma list (default: the topics of --config, or else all topics)"
	}
	f.registerPace(cmd)
}

func (f *sourceFlags) registerPace(cmd *cobra.Command) {
	cmd.Flags().IntVar(&f.workers, "workers", 0, "work on this `number` of segments or partitions at once (default: one for each core, at most 8)")
	cmd.Flags().StringVar(&f.rate, "max-read-rate", "", "read at most this `size` in a second, such as 50MB, to spare a busy broker (default: no limit)")
}

// maxReadRate returns bytes a second, or 0 for no limit.
func (f *sourceFlags) maxReadRate(cmd *cobra.Command) (int64, error) {
	if !cmd.Flags().Changed("max-read-rate") {
		return 0, nil
	}
	// A bare small number was surely meant as megabytes.
	rate, err := humanize.ParseBytes(strings.TrimSuffix(strings.ToLower(strings.TrimSpace(f.rate)), "/s"))
	if err != nil || rate < 1000 || rate > 1<<50 {
		return 0, explain.Usagef("--max-read-rate %q is not a size of at least 1kB; write it with a unit, such as 50MB", f.rate)
	}
	return int64(rate), nil
}

// diskSource connects a run on log dirs to its selection and printer, the log and the progress bar.
func (f *sourceFlags) diskSource(a *app, cmd *cobra.Command, parts wiring.Parts) (s offline.Source, err error) {
	s = offline.Source{Workers: f.workers, Logger: a.log, OnProgress: a.progress.updater()}
	wiring.Attach(&s, parts)
	if s.DataDirs, s.BrokerConfigs, err = f.dataDirs.paths(); err != nil {
		return s, err
	}
	s.MaxReadRate, err = f.maxReadRate(cmd)
	return s, err
}

// closeChain ends the plugins of a run that reads or rewrites. What was written
// stands, and failing now would invite a second pass over it, so it only warns.
func (a *app) closeChain(chain *host.Chain) {
	a.progress.end()
	if err := chain.Close(); err != nil {
		a.log.Warn("a plugin did not end cleanly", "error", err)
	}
}

func registerReceipt(cmd *cobra.Command, path *string) {
	cmd.Flags().StringVar(path, "receipt", "", "write a receipt to this JSON `file`: what was read and done, with no secret in it")
}

func receiptOptions(cmd *cobra.Command, path string, chain *host.Chain) (offline.ReceiptOptions, error) {
	if path == "" && cmd.Flags().Changed("receipt") {
		return offline.ReceiptOptions{}, explain.Usagef("--receipt is empty")
	}
	return offline.ReceiptOptions{Path: path, Version: buildVersion(), Plugins: chain.Steps()}, nil
}
