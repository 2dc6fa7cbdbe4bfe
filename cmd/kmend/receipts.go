package main

import (
	"math"

	"github.com/spf13/cobra"

	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/offline"
)

func (a *app) receiptsCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "receipts FILE...",
		Short: "Tell from all brokers' receipts whether every replica is clean",
		Long: `Joins the files that --receipt of scan or rewrite wrote. It needs no broker: the
receipts say where the cluster keeps its replicas.

Exit codes: 0 a clean run of the same selection covers every replica of every
selected partition, 4 something is not covered, and is listed.`,
		Example: "  kmend receipts broker-1.json broker-2.json broker-3.json",
		Args:    takes(1, math.MaxInt),
		RunE: func(_ *cobra.Command, paths []string) error {
			c, err := offline.Receipts(paths)
			if err != nil {
				return err
			}
			if a.printCluster(c); len(c.Gaps) > 0 {
				return exitStatus(exitIncomplete)
			}
			return nil
		},
	}
}

func (a *app) printCluster(c offline.Coverage) {
	for _, gap := range c.Gaps {
		switch {
		case a.json:
			a.printJSON(struct {
				Type string `json:"type"`
				offline.Gap
			}{"problem", gap})
		case gap.File != "":
			a.printf("[%s] %s: %s\n", gap.Reason, explain.Text(gap.File), explain.Text(gap.Message))
		default:
			a.printf("[%s] %s\n", gap.Reason, explain.Text(gap.Message))
		}
	}
	switch {
	case a.json:
		a.printJSON(struct {
			Type string `json:"type"`
			offline.Coverage
			Clean bool `json:"clean"`
		}{"summary", c, len(c.Gaps) == 0})
	case len(c.Gaps) > 0:
		a.printf("Not shown to be clean: %s, listed above. Clean runs cover %d of %s.\n",
			counted(len(c.Gaps), "gap", "gaps"), c.Covered, counted(c.Replicas, "replica", "replicas"))
	default:
		a.printf("Clean: runs of one selection cover %s on %s, which is all of them, each as it was when its run began.\n%s\n",
			counted(c.Replicas, "replica", "replicas"), counted(len(c.Brokers), "broker", "brokers"), outOfReach)
	}
}
