package offline

import "github.com/kmend/kmend/internal/receipt"

// Gap is a reason why receipts do not show a cluster to be clean.
type Gap struct {
	// Reason is served_only, no_metadata, other_cluster, other_selection, not_clean, missing_broker,
	// missing_log_dir, missing_replica, behind, undone, other_pseudonym_key, tiered_storage or nothing_selected.
	Reason  string `json:"reason"`
	Message string `json:"message"`
	Broker  *int32 `json:"broker,omitempty"`
	Topic   string `json:"topic,omitempty"`
	// File is the receipt that it concerns.
	File string `json:"file,omitempty"`
}

// Coverage is what receipts show together. The cluster is clean only if there is no gap.
type Coverage struct {
	ClusterID string  `json:"cluster_id"`
	Brokers   []int32 `json:"brokers"`
	// Replicas are those of all selected partitions.
	Replicas int   `json:"replicas"`
	Covered  int   `json:"replicas_covered"`
	Gaps     []Gap `json:"-"`
}

// Receipts joins the receipts of a cluster's brokers. It compares what each run
// covered with the replicas in the newest metadata that any of them saw.
func Receipts(paths []string) (Coverage, error) {
	all, err := receipt.ReadAll(paths)
	if err != nil {
		return Coverage{}, err
	}
	c := receipt.Cover(all)
	coverage := Coverage{ClusterID: c.ClusterID, Brokers: c.Brokers, Replicas: c.Replicas, Covered: c.Covered}
	for _, gap := range c.Gaps {
		coverage.Gaps = append(coverage.Gaps, Gap{Reason: string(gap.Reason), Message: gap.Message, Broker: gap.Broker, Topic: gap.Topic, File: gap.File})
	}
	return coverage, nil
}
