package main

import (
	"context"
	"maps"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/kmend/kmend/host"
	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/offline"
)

// sourceFlags say what a disk command reads, and how hard it works.
type sourceFlags struct {
	dataDirs  dataDirFlag
	selection selectionFlags
	workers   int
	rate      string
}

func (f *sourceFlags) register(cmd *cobra.Command) {
	f.dataDirs.register(cmd)
	f.selection.register(cmd)
	cmd.Flags().IntVar(&f.workers, "workers", 0, "the `number` of segments in progress at once (default: one a core, at most 8)")
	cmd.Flags().StringVar(&f.rate, "max-read-rate", "", "read at most this `size` a second, such as 50MB, to spare a busy broker")
}

// source also connects the run to the log, the list of problems and the progress
// bar. config may be nil; its topics select if no flag does.
func (f *sourceFlags) source(a *app, cmd *cobra.Command, config host.Config) (s offline.Source, err error) {
	s = offline.Source{Workers: f.workers, Logger: a.log, OnProblem: a.printProblem, OnProgress: a.progress.updater()}
	if s.DataDirs, s.BrokerConfigs, err = f.dataDirs.paths(); err != nil {
		return s, err
	}
	if cmd.Flags().Changed("max-read-rate") {
		// A bare small number was surely meant as megabytes.
		rate, err := humanize.ParseBytes(strings.TrimSuffix(strings.ToLower(strings.TrimSpace(f.rate)), "/s"))
		if err != nil || rate < 1000 || rate > 1<<50 {
			return s, explain.Usagef("--max-read-rate %q is not a size of at least 1kB; write it with a unit, such as 50MB", f.rate)
		}
		s.MaxReadRate = int64(rate)
	}
	s.Selection, err = f.selection.selection(cmd, config)
	return s, err
}

// plainSource is for a command that has formatFlags and no chain.
func (f *sourceFlags) plainSource(a *app, cmd *cobra.Command, formats *formatFlags) (s offline.Source, err error) {
	o, err := formats.options(a)
	if err == nil {
		err = o.Config.Check()
	}
	if err == nil {
		s, err = f.source(a, cmd, o.Config)
	}
	if err == nil {
		s.Schemas, err = host.NewSchemas(o)
	}
	return s, err
}

const redactPlugin = "redact"

// withSecrets keeps a selection's secrets out of plugins' messages, and gives
// them to redact if that is the updater and has none of its own.
func withSecrets(o host.Options, s offline.Selection) host.Options {
	o.Secrets = s.Secrets
	if !strings.EqualFold(strings.TrimSpace(o.Updater), redactPlugin) {
		return o
	}
	for key := range o.Settings {
		if key = strings.ToLower(key); key == "literals" || key == "file" || key == "regex" {
			return o
		}
	}
	o.Settings = maps.Clone(o.Settings)
	if len(s.Secrets) > 0 {
		o.Settings["literals"] = strings.Join(s.Secrets, "\n")
	}
	if len(s.Regexes) > 0 {
		o.Settings["regex"] = "(?:" + strings.Join(s.Regexes, ")|(?:") + ")"
	}
	return o
}

// withChain runs a disk command with its plugins.
func (a *app) withChain(ctx context.Context, o host.Options, work func(*host.Chain) (offline.Summary, error)) (offline.Summary, error) {
	chain, err := host.Open(ctx, o)
	if err != nil {
		return offline.Summary{}, err
	}
	summary, err := work(chain)
	a.progress.end()
	// What was written stands; failing now would invite a second pass over it.
	if closeErr := chain.Close(); closeErr != nil {
		a.log.Warn("a plugin did not end cleanly", "error", closeErr)
	}
	return summary, err
}

func registerReceipt(cmd *cobra.Command, path *string) {
	cmd.Flags().StringVar(path, "receipt", "", "write a JSON record of what was read and done to this `file`; it reveals no secret")
}

func receiptOptions(cmd *cobra.Command, path string, chain *host.Chain) (offline.ReceiptOptions, error) {
	if path == "" && cmd.Flags().Changed("receipt") {
		return offline.ReceiptOptions{}, explain.Usagef("--receipt is empty")
	}
	return offline.ReceiptOptions{Path: path, Version: buildVersion(), Plugins: chain.Steps()}, nil
}
