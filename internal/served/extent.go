package served

import "strings"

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

// outOfSight lists where copies of records may lie of which the run says nothing.
func (e Extent) outOfSight() []string {
	list := []string{"bytes below a log's start", "deleted and leftover files", "other replicas", "the metadata log"}
	if e.ByVisibility {
		list = append(list, "topics that this user cannot see")
	}
	if len(e.DeniedInternal) > 0 {
		list = append(list, "Kafka's own topics that this user may not read ("+strings.Join(e.DeniedInternal, ", ")+")")
	}
	if e.SkippedByTime {
		list = append(list, "records without a timestamp among the older ones, which were not fetched")
	}
	return list
}
