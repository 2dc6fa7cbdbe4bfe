package main

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/internal/findings"
	"github.com/kmend/kmend/internal/placement"
	"github.com/kmend/kmend/internal/plural"
)

func (a *app) healthCommand() *cobra.Command {
	var login loginFlags
	var wait time.Duration
	var expected []int32
	cmd := &cobra.Command{
		Use:   "health --bootstrap-server HOST:PORT",
		Short: "Tell whether every replica is in sync, before the next broker is stopped",
		Long: `Asks every broker of a cluster. The cluster is healthy if all of them answer, every
partition has a leader, every replica and KRaft controller is in sync, and no
reassignment is under way. It changes nothing, and needs Describe on the cluster
and on all topics.

Exit codes: 0 the cluster is healthy, 4 it is not known to be, and the reasons are listed.`,
		Example: "  kmend health --bootstrap-server kafka-1:9092,kafka-2:9092 --wait 30m",
		Args:    takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if wait < 0 {
				return explain.Usagef("--wait cannot be negative")
			}
			cluster, err := login.open(cmd.Context(), a)
			if err != nil {
				return err
			}
			defer cluster.Close()
			health, err := placement.AwaitHealth(cmd.Context(), cluster, expected, wait)
			if err != nil {
				return err
			}
			a.printHealth(health)
			return exitBy(findings.FactsOf(health.Problems))
		},
	}
	login.register(cmd, serversHelp+"; name several, as each is stopped in turn")
	cmd.Flags().DurationVar(&wait, "wait", 0, "wait at most this `time` for the cluster to be healthy, such as 30m (default: ask once)")
	cmd.Flags().Int32SliceVar(&expected, "broker", nil, "require that the broker with this `id` is up, even if it has no replica; repeatable, or a comma list")
	return cmd
}

func (a *app) printHealth(h placement.Health) {
	a.printGaps(h.Problems)
	healthy := len(h.Problems) == 0
	replicas := plural.Count(h.Replicas, "replica", "replicas")
	switch {
	case a.json:
		a.printJSON(struct {
			Type string `json:"type"`
			placement.Health
			Healthy bool `json:"healthy"`
		}{"summary", h, healthy})
	case healthy:
		a.printf("Healthy: %s on %s, all in sync.\n", replicas, plural.Count(len(h.Brokers), "broker", "brokers"))
	default:
		a.printf("Not shown to be healthy: %s, listed above. In sync: %d of %s.\n", plural.Count(len(h.Problems), "problem", "problems"), h.InSync, replicas)
	}
}
