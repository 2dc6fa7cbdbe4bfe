package main

import (
	"context"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/internal/findings"
	"github.com/kmend/kmend/internal/placement"
	"github.com/kmend/kmend/internal/plural"
	"github.com/kmend/kmend/internal/receipt"
	"github.com/kmend/kmend/internal/report"
)

func (a *app) receiptsCommand() *cobra.Command {
	var login loginFlags
	var reportPath string
	cmd := &cobra.Command{
		Use:   "receipts FILE...",
		Short: "Tell from all brokers' receipts whether every replica is clean",
		Long: `Joins the files that --receipt of scan or rewrite wrote. With KRaft it needs no
broker: the receipts say where the cluster keeps its replicas.

With --bootstrap-server it asks the cluster where they are now. That is the way
with ZooKeeper, and it also finds replicas that moved or were made after the runs.
It needs Describe on the cluster and on the selected topics.

With --report it also writes one self-contained page for an auditor, whatever the
verdict is.

Exit codes: 0 a clean run of the same selection covers every replica of every
selected partition, 4 something is not covered, and is listed.`,
		Example: `  kmend receipts broker-1.json broker-2.json broker-3.json
  kmend receipts broker-1.json broker-2.json broker-3.json --report report.html
  kmend receipts --bootstrap-server kafka:9092 \
    --command-config client.properties broker-1.json broker-2.json`,
		Args: takes(1, math.MaxInt),
		RunE: func(cmd *cobra.Command, paths []string) error {
			all, err := receipt.ReadAll(paths)
			if err != nil {
				return err
			}
			var target *receipt.Target
			if cmd.Flags().Changed("report") {
				if target, err = receipt.ReserveReport(reportPath, all); err != nil {
					return explain.Usagef("--report %q: %w", reportPath, err)
				}
			}
			coverage, err := a.cover(cmd.Context(), all, login)
			if err != nil {
				if target != nil {
					target.Abandon()
				}
				return err
			}
			a.printCoverage(coverage)
			if target != nil {
				page := report.Input{Receipts: all, Coverage: coverage, Verdict: describeCoverage(coverage), Version: buildVersion(), Now: time.Now()}
				if err := target.Write(page.Render); err != nil {
					return fmt.Errorf("--report %q could not be written, and may be cut short: %w", reportPath, err)
				}
			}
			return exitBy(coverage.Facts())
		},
	}
	login.register(cmd, "ask the brokers at this comma list of `HOST:PORT` where the replicas are now (default: trust the receipts)")
	cmd.Flags().StringVar(&reportPath, "report", "", "write a page for an auditor to this HTML `file`, which must be new or an earlier report")
	return cmd
}

func (a *app) cover(ctx context.Context, all []receipt.Filed, login loginFlags) (receipt.Coverage, error) {
	if !login.given() {
		return receipt.Cover(all), nil
	}
	cluster, err := login.open(ctx, a)
	if err != nil {
		return receipt.Coverage{}, err
	}
	defer cluster.Close()
	running, err := placement.Ask(ctx, cluster, receipt.TopicsNamed(all))
	if err != nil {
		return receipt.Coverage{}, err
	}
	return receipt.CoverRunning(all, running)
}

func (a *app) printGaps(gaps []findings.Problem) {
	p := a.newPrinter(false)
	p.onTerminal = false // each gap is a step of its own for the user, so none is cut
	for _, gap := range gaps {
		switch {
		case a.json:
			p.problem(gap)
		case gap.File != "":
			a.printf("[%s] %s: %s\n", gap.Reason, explain.Text(gap.File), explain.Text(gap.Message))
		default:
			a.printf("[%s] %s\n", gap.Reason, explain.Text(gap.Message))
		}
	}
}

func (a *app) printCoverage(c receipt.Coverage) {
	a.printGaps(c.Gaps)
	if !a.json {
		a.printf("%s\n", strings.Join(describeCoverage(c), "\n"))
		return
	}
	facts := c.Facts()
	a.printJSON(struct {
		Type string `json:"type"`
		receipt.Coverage
		Clean bool `json:"clean"`
	}{"summary", c, facts.Verdict() == findings.Clean})
}

// describeCoverage returns the lines of the verdict, which follow the gaps.
func describeCoverage(c receipt.Coverage) []string {
	var notCovered []string
	if len(c.OutOfSight) > 0 {
		notCovered = append(notCovered, fmt.Sprintf("Not covered: %s.", explain.Text(strings.Join(c.OutOfSight, "; "))))
	}
	if facts := c.Facts(); facts.Verdict() != findings.Clean {
		return append([]string{fmt.Sprintf("Not shown to be clean: %s, listed above. Clean runs cover %d of %s.",
			plural.Count(len(c.Gaps), "gap", "gaps"), c.Covered, plural.Count(c.Replicas, "replica", "replicas"))}, notCovered...)
	}
	lines := []string{fmt.Sprintf("Clean: runs of one selection cover %s on %s, which is all of them, each as it was when its run began.",
		plural.Count(c.Replicas, "replica", "replicas"), plural.Count(len(c.Brokers), "broker", "brokers"))}
	lines = append(lines, notCovered...)
	visited := fmt.Sprintf("The runs visited %s in %s.", plural.Count(c.Visited, "record", "records"), explain.Text(describeRange(c.Selection)))
	return append(lines, visited, outOfReach)
}

// describeRange says which records a selection looks at, since a verdict holds for no others.
func describeRange(s *receipt.Selection) string {
	var topics []string
	if len(s.Topics) > 0 {
		topics = append(topics, "the topics "+explain.Some(s.Topics))
	}
	if s.TopicRegex != "" {
		topics = append(topics, "the topics that match "+s.TopicRegex)
	}
	if len(topics) == 0 {
		topics = append(topics, "all topics")
	}
	parts := []string{strings.Join(topics, " and ")}
	if len(s.Partitions) > 0 {
		parts = append(parts, "only partitions "+explain.Some(s.Partitions))
	}
	if s.OffsetMin != nil {
		parts = append(parts, fmt.Sprint("only from offset ", *s.OffsetMin))
	}
	if s.OffsetMax != nil {
		parts = append(parts, fmt.Sprint("only up to offset ", *s.OffsetMax))
	}
	if s.Since != nil {
		parts = append(parts, "only since "+utc(*s.Since)+" UTC")
	}
	if s.Until != nil {
		parts = append(parts, "only until "+utc(*s.Until)+" UTC")
	}
	if len(s.Rules) > 0 {
		parts = append(parts, "with the rules "+explain.Some(s.Rules))
	}
	if len(s.Fields) > 0 {
		parts = append(parts, "only the fields "+explain.Some(s.Fields))
	}
	if len(s.SkipFields) > 0 {
		parts = append(parts, "without the fields "+explain.Some(s.SkipFields))
	}
	return strings.Join(parts, ", ")
}
