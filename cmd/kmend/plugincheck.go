package main

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"github.com/kmend/kmend/host"
	"github.com/kmend/kmend/host/authoring"
	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/sdk/wire"
)

const maxSamples = 10_000

func (a *app) checkCommand() *cobra.Command {
	var f chainFlags
	var records string
	cmd := &cobra.Command{
		Use:   "check PATH",
		Short: "Check that a plugin binary keeps the rules",
		Long: `Runs each plugin of a binary over tombstones and empty, huge, binary and malformed
values, on each transport that it offers. It may fail such records, but may not
crash, hang or give two results for one. The report also says whether it keeps
sizes, and whether a second pass changes anything.

Exit codes: 0 all passed, 1 a check failed, 4 a plugin lacked its settings.`,
		Example: `  kmend plugin check ./kmend-plugin-mine --records testdata/in.jsonl
  kmend plugin check bin/kmend-plugin-redact --updater redact --set literals=example`,
		Args: takes(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			o, err := f.options(a)
			if err != nil {
				return err
			}
			if len(o.Config.List("transforms")) > 0 {
				return explain.Usagef("plugin check runs one binary, and no chain; give its settings with --set")
			}
			if _, err := os.Stat(args[0]); err != nil {
				return explain.Usagef("%w; give the path of the built plugin", err)
			}
			o.NewSchemas = wire.NewSchemasAllowed
			o.Select = o.Updater
			if o.Updater, err = filepath.Abs(args[0]); err != nil {
				return err
			}
			o.Trial = true
			samples, err := a.readSamples(cmd.Context(), o, records)
			if err != nil {
				return explain.Usagef("--records %q: %w", records, err)
			}
			return a.check(cmd, o, samples)
		},
	}
	f.register(cmd)
	cmd.Flag("updater").Usage = "check only the plugin with this `name` (default: every plugin of the binary)"
	cmd.Flag("config").Usage = convertersHelp
	cmd.Flags().Var(onceValue{&records}, "records", "also run the plugin over the records in this `file`, in the form of kmend dump; give some that it mends")
	return cmd
}

func (a *app) readSamples(ctx context.Context, o host.Options, path string) (samples []host.Record, err error) {
	if path == "" {
		return nil, nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	warnOnce := sync.OnceFunc(a.warnOfPlainJSON)
	schemas, err := host.NewSchemas(o)
	if err != nil {
		return nil, err
	}
	for sample, err := range authoring.Samples(ctx, schemas, file) {
		if err != nil {
			return nil, err
		}
		if sample.PlainJSON {
			warnOnce()
		}
		if samples = append(samples, sample.Record); len(samples) > maxSamples {
			return nil, explain.Usagef("it has more than %d records; give the first ones", maxSamples)
		}
	}
	if len(samples) == 0 {
		return nil, explain.Usagef("it holds no record")
	}
	return samples, nil
}

func (a *app) check(cmd *cobra.Command, o host.Options, samples []host.Record) error {
	counts, last := map[authoring.Verdict]int{}, ""
	err := authoring.Check(cmd.Context(), o, samples, func(f authoring.Finding) {
		if counts[f.Verdict]++; a.json {
			a.printJSON(struct {
				Type string `json:"type"`
				authoring.Finding
			}{"check", f})
			return
		}
		if f.Plugin != last {
			last = f.Plugin
			a.printf("%s\n", explain.Text(last))
		}
		label, verdict := f.Check, string(f.Verdict)
		for line := range strings.SplitSeq(f.Message, "\n") {
			a.printf("  %-14s %-8s %s\n", label, verdict, explain.Text(line))
			label, verdict = "", ""
		}
	})
	if err == nil && a.json {
		a.printJSON(map[string]any{"type": "summary", "passed": counts[authoring.Pass], "failed": counts[authoring.Fail], "skipped": counts[authoring.Skipped]})
	}
	switch {
	case err != nil:
		return err
	case counts[authoring.Fail] > 0:
		return exitStatus(exitFailed)
	case counts[authoring.Skipped] > 0:
		return exitStatus(exitIncomplete)
	}
	return nil
}
