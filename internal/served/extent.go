package served

// Extent is what a run set out to read.
type Extent struct {
	// ClusterID is empty if the brokers do not tell.
	ClusterID          string
	Topics, Partitions int
	// Bytes were fetched.
	Bytes int64
	// ByVisibility says that the topics were picked from those which the cluster
	// shows to this user. It says nothing of others, not even that they exist.
	ByVisibility bool
	// DeniedInternal lists those of Kafka's own topics that were selected, not by
	// name, and that this user may not read. They are no problem, as no application may.
	DeniedInternal []string
	// SkippedByTime says that --since kept offsets from being fetched. Records
	// without a timestamp that lie among them went unnoticed.
	SkippedByTime bool
}

// What a run over the protocol does not cover, as summaries and receipts store it.
const (
	BelowLogStart  = "below_log_start"
	LeftoverFiles  = "leftover_files"
	OtherReplicas  = "other_replicas"
	MetadataLog    = "metadata_log"
	HiddenTopics   = "hidden_topics"
	InternalTopics = "internal_topics"
	UntimedRecords = "untimed_records"
)

// NotCovered lists where copies of records may lie of which the run says nothing.
func (e Extent) NotCovered() []string {
	list := []string{BelowLogStart, LeftoverFiles, OtherReplicas, MetadataLog}
	if e.ByVisibility {
		list = append(list, HiddenTopics)
	}
	if len(e.DeniedInternal) > 0 {
		list = append(list, InternalTopics)
	}
	if e.SkippedByTime {
		list = append(list, UntimedRecords)
	}
	return list
}
