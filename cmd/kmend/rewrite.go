package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kmend/kmend/host"
	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/offline"
)

type rewriteFlags struct {
	dataDirs  dataDirFlag
	selection selectionFlags
	chain     chainFlags
	yes       bool
	options   offline.RewriteOptions
}

func (a *app) rewriteCommand() *cobra.Command {
	var f rewriteFlags
	cmd := &cobra.Command{
		Use:   "rewrite --data-dir DIR [selection] --updater NAME",
		Short: "Mend records in the segment files of a stopped broker",
		Long: `Runs the selected records through plugins and writes the results in place.

Every record keeps its size and offset. What cannot be read, or cannot be written
at its old size, is listed and left as it was, and the exit code is 4. An
interrupted rewrite is continued by the same command, which mends no record twice.

Only these log dirs change. Other replicas, backups, remote storage and whatever
consumers have stored still hold the old records.`,
		Example: `  kmend rewrite --data-dir /var/lib/kafka --topic orders --partition 0 --offset-min 10 --offset-max 20 --updater destroy
  kmend rewrite --data-dir /var/lib/kafka --topic orders --updater strip-null --dry-run`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return withRemedy(a.rewrite(cmd, &f)) },
	}
	f.dataDirs.register(cmd)
	f.selection.register(cmd)
	f.chain.register(cmd)
	flags := cmd.Flags()
	flags.BoolVar(&f.options.DryRun, "dry-run", false, "do everything but write; safe beside a running broker")
	flags.BoolVar(&f.yes, "yes", false, "with no selection, rewrite every topic without asking")
	flags.BoolVar(&f.options.AllowKeyChange, "allow-key-change", false, "change keys in compacted topics, where Kafka then deletes records whose keys have become equal")
	flags.BoolVar(&f.options.AllowInternal, "allow-internal", false, "let --topic name Kafka's own topics")
	flags.IntVar(&f.options.Workers, "workers", 0, "the `number` of segments in progress at once (default: one a core, at most 8)")
	return cmd
}

func (a *app) rewrite(cmd *cobra.Command, f *rewriteFlags) error {
	ctx, o := cmd.Context(), f.options
	chainOptions, err := f.chain.options(a)
	if err != nil {
		return err
	}
	if o.DataDirs, err = f.dataDirs.dirs(); err != nil {
		return err
	}
	if o.Selection, err = f.selection.selection(cmd, chainOptions.Config); err != nil {
		return err
	}
	chain, err := host.Open(ctx, chainOptions)
	if err != nil {
		return err
	}
	o.Chain, o.Logger, o.OnProblem = chain, a.log, a.printProblem
	o.Confirm = func(p offline.Plan) (bool, error) {
		if f.yes || !a.interactive() {
			return f.yes, nil
		}
		return a.askToRewriteAll(ctx, p)
	}
	var summary offline.Summary
	if len(chain.Steps()) == 0 {
		err = explain.Usagef("no plugin given; name one with --updater, or a chain with --config")
	} else {
		summary, err = offline.Rewrite(ctx, o)
	}
	// What was written stands; failing now would invite a second pass over it.
	if closeErr := chain.Close(); closeErr != nil {
		a.log.Warn("a plugin did not end cleanly", "error", closeErr)
	}
	if err != nil {
		return err
	}
	a.printRewriteSummary(summary)
	if len(summary.Problems) > 0 {
		return exitStatus(exitIncomplete)
	}
	return nil
}

func (a *app) askToRewriteAll(ctx context.Context, p offline.Plan) (bool, error) {
	_, err := fmt.Fprintf(a.stderr, "Nothing is selected, so all records of %s (%.1f MB) go through the plugins.\nThere is no undo. Type yes to go on: ",
		counted(p.Partitions, "partition", "partitions"), float64(p.Bytes)/1e6)
	if err != nil {
		return false, err
	}
	answer := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(a.stdin).ReadString('\n') // no answer is no
		answer <- strings.TrimSpace(line)
	}()
	select {
	case line := <-answer:
		return strings.EqualFold(line, "yes") || strings.EqualFold(line, "y"), nil
	case <-ctx.Done():
		return false, errors.New("interrupted; nothing was touched")
	}
}

func (a *app) printRewriteSummary(s offline.Summary) {
	if a.json {
		a.printJSON(struct {
			Type string `json:"type"`
			offline.Summary
		}{"summary", s})
		return
	}
	if s.BatchesRecovered > 0 {
		a.printf("Finished the interrupted writing of %s.\n", counted(s.BatchesRecovered, "batch", "batches"))
	}
	a.printTopics(s)
	verb := "changed"
	if s.DryRun {
		verb = "would change"
	}
	a.printf("Visited %s in %s; %s %d, left %d.\n", counted(s.Visited, "record", "records"), counted(s.Partitions, "partition", "partitions"), verb, s.Changed, s.Left)
	if s.Resumed > 0 {
		a.printf("An interrupted run had already changed %d more.\n", s.Resumed)
	}
	if s.Visited == 0 && len(s.Problems) == 0 {
		a.printf("No record in these log dirs is within the selection.\n")
	}
	if len(s.Problems) > 0 {
		a.printf("Incomplete: %s; each is listed above.\n", problemCounts(s.Problems))
	}
	if s.Problems[offline.ReasonKeyGuarded] > 0 {
		a.printf("Compaction deletes all but the newest of the records whose keys have become equal. To accept that, run the\n"+
			"plugins over these records again, as follows:\n  %s\n", explain.Text(commandWith(os.Args, "--allow-key-change")))
	}
	switch {
	case s.DryRun:
		a.printf("This was a dry run: nothing was written.\n")
	case s.Changed+s.Resumed > 0:
		a.printf("Other replicas, backups and consumers' copies still hold the old records: repeat this on every broker that has these partitions.\n")
	}
}
