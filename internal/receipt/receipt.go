// Package receipt is the file that records what a run read and did,
// and what the receipts of a cluster show together.
//
// A receipt is meant to be handed on. So it says where records are and how many
// secrets were sought, but holds nothing of their text, nor a hash against which
// its reader could test guesses.
package receipt

import (
	"cmp"
	"fmt"
	"time"

	"github.com/kmend/kmend/internal/findings"
)

const (
	kind    = "kmend-receipt"
	version = 1
)

// Receipt is the whole file.
type Receipt struct {
	Kind    string `json:"kind"`
	Version int    `json:"version"`
	Program string `json:"kmend_version"`
	Command string `json:"command"`
	DryRun  bool   `json:"dry_run"`
	// Scope is empty in the receipts of release 1, which are all of disks.
	Scope    findings.Scope   `json:"scope"`
	Outcome  findings.Verdict `json:"outcome"`
	Started  time.Time        `json:"started"`
	Finished time.Time        `json:"finished"`

	BrokerRunning bool            `json:"broker_running"`
	Selection     Selection       `json:"selection"`
	Plugins       []Plugin        `json:"plugins"`
	Paths         []findings.Path `json:"plugin_paths,omitempty"`
	OutOfSight    []string        `json:"out_of_sight,omitempty"`
	// Backup is the file in which a rewrite kept what it removed. OutOfSight names it too.
	Backup string `json:"backup,omitempty"`
	// PseudonymKey tells apart the keys under which rewrites made pseudonyms, and gives none away.
	PseudonymKey string `json:"pseudonym_key,omitempty"`
	// These are embedded so that JSON has their fields at this level.
	findings.Counts
	findings.Fitting
	Problems map[findings.Reason]int64 `json:"problems"`
	LogDirs  []LogDir                  `json:"log_dirs"`
	// Timelines has the times of the matched records, by topic. It is nil in the receipts of release 1.
	Timelines map[string]findings.Timeline `json:"timelines"`
	// Cluster is nil without KRaft metadata.
	Cluster *Cluster `json:"cluster"`
	// Disks is set in place of Cluster if the run read whole log dirs of one cluster.
	Disks *Disks `json:"disks,omitempty"`
	// Served is set, and LogDirs empty, if the records came from brokers.
	Served *Served `json:"served,omitempty"`
	// Purged is what a purge did. Served is then what its last scan read.
	Purged []findings.Purged `json:"purged,omitempty"`
	// Undone is what an undo did. Its LogDirs then list no partitions.
	Undone *findings.Undone `json:"undone,omitempty"`
}

// Disks lets a running cluster place a run that saw no KRaft metadata.
type Disks struct {
	ClusterID string `json:"cluster_id"`
	// SelectionTags are like [Topic.SelectionTag], by the ref of each one's key.
	SelectionTags map[string]string `json:"selection_tags"`
}

// clusterID is empty unless the run read whole log dirs of one cluster.
func (r *Receipt) clusterID() string {
	switch {
	case r.Cluster != nil:
		return r.Cluster.ID
	case r.Disks != nil:
		return r.Disks.ClusterID
	}
	return ""
}

// Served is what a run read over Kafka's protocol.
type Served struct {
	ClusterID  string            `json:"cluster_id"`
	Partitions []ServedPartition `json:"partitions"`
}

// ServedPartition is a selected partition. Its ranges are first and last offsets.
type ServedPartition struct {
	Topic  string `json:"topic"`
	Number int32  `json:"partition"`
	// StartOffset and EndOffset are the log start and the high watermark at launch, if a leader told them.
	StartOffset *int64 `json:"start_offset"`
	EndOffset   *int64 `json:"end_offset"`
	// Complete says that every selected offset between them was read and sound.
	Complete bool `json:"complete"`
	// Read spans the records of the batches that the selection did not rule out.
	Read *[2]int64 `json:"offsets_read,omitempty"`
	findings.Counts
	Matched [][2]int64 `json:"offsets_matched,omitempty"`
}

// Cluster is where the selected partitions are, by the metadata that the run saw.
type Cluster struct {
	ID             string   `json:"id"`
	MetadataOffset int64    `json:"metadata_offset"`
	Brokers        []Broker `json:"brokers"`
	Topics         []Topic  `json:"topics"`
}

// Broker returns what is known of a broker, which may be just its id.
func (c *Cluster) Broker(id int32) Broker {
	for _, b := range c.Brokers {
		if b.ID == id {
			return b
		}
	}
	return Broker{ID: id}
}

// Broker is a registered broker.
type Broker struct {
	ID           int32    `json:"id"`
	Host         string   `json:"host"`
	DirectoryIDs []string `json:"directory_ids,omitempty"`
}

// Topic is a selected topic.
type Topic struct {
	Name string `json:"name"`
	// Ref stands for its id, which stays out as it is the key of SelectionTag.
	Ref string `json:"ref"`
	// SelectionTag is equal in runs that sought the same.
	SelectionTag string    `json:"selection_tag"`
	Tiered       bool      `json:"tiered,omitempty"`
	Replicas     []Replica `json:"replicas"`
}

// Replica is one copy of a selected partition.
type Replica struct {
	Partition   int32  `json:"partition"`
	Broker      int32  `json:"broker"`
	DirectoryID string `json:"directory_id,omitempty"`
}

// Selection gives keys, secrets and regexes only by their number.
type Selection struct {
	Topics        []string `json:"topics,omitempty"`
	TopicRegex    string   `json:"topic_regex,omitempty"`
	Partitions    []int32  `json:"partitions,omitempty"`
	OffsetMin     *int64   `json:"offset_min,omitempty"`
	OffsetMax     *int64   `json:"offset_max,omitempty"`
	Since         *int64   `json:"since,omitempty"` // in milliseconds
	Until         *int64   `json:"until,omitempty"`
	Keys          int      `json:"keys"`
	KeysNeverSeen int      `json:"keys_never_seen,omitempty"`
	// Exact and AbsentOK are the flags by which the user accepted other spellings and absent paths.
	Exact    bool                 `json:"exact,omitempty"`
	AbsentOK []string             `json:"absent_ok,omitempty"`
	Secrets  int                  `json:"secrets"`
	Regexes  int                  `json:"regexes"`
	Where    []findings.Condition `json:"where,omitempty"`
	IDs      *findings.Condition  `json:"ids,omitempty"`
	// Rules are those of --detect. What they found is not told, not even by field.
	Rules []string `json:"rules,omitempty"`
	// With any of these, the verdict is about only a part of each record.
	Fields     []string `json:"fields,omitempty"`
	SkipFields []string `json:"skip_fields,omitempty"`
	MaskGroup  string   `json:"mask_group,omitempty"`
}

// Plugin is one step of the chain.
type Plugin struct {
	Name    string `json:"name"`
	Version string `json:"version"`
	Path    string `json:"path"`
	SHA256  string `json:"sha256"`
}

// LogDir has an empty id where Kafka wrote none.
type LogDir struct {
	Path        string       `json:"path"`
	ClusterID   string       `json:"cluster_id"`
	NodeID      string       `json:"node_id"`
	DirectoryID string       `json:"directory_id"`
	Partitions  []*Partition `json:"partitions"`
}

// Identity tells a log dir from the others of its broker.
func (d LogDir) Identity() string { return cmp.Or(d.DirectoryID, d.Path) }

func (d LogDir) visited() int64 {
	var visited int64
	for _, p := range d.Partitions {
		for _, file := range p.Files {
			visited += file.Visited
		}
	}
	return visited
}

// Partition is a selected folder.
type Partition struct {
	Topic    string `json:"topic"`
	TopicRef string `json:"topic_ref,omitempty"`
	Number   int32  `json:"partition"`
	Folder   string `json:"folder"`
	Tiered   bool   `json:"tiered,omitempty"`
	// EndOffset is the one after the last that was there, as far as files were read.
	EndOffset int64  `json:"end_offset"`
	Files     []File `json:"files"`
}

// InUse tells the folder of a replica from one that is being deleted or filled.
func (p *Partition) InUse() bool { return p.Folder == fmt.Sprintf("%s-%d", p.Topic, p.Number) }

// File is a segment. Its ranges are first and last offsets.
type File struct {
	Name  string `json:"name"`
	Bytes int64  `json:"bytes"`
	// Complete says that every batch was read and sound.
	Complete bool `json:"complete"`
	// Read spans the batches that the selection did not rule out.
	Read *[2]int64 `json:"offsets_read,omitempty"`
	findings.Counts
	Matched [][2]int64 `json:"offsets_matched,omitempty"`
	Changed [][2]int64 `json:"offsets_changed,omitempty"`
}

// NewFile describes what happened to a file.
func NewFile(name string, size int64, account findings.Account) File {
	return File{
		Name: name, Bytes: size, Complete: account.Complete(), Read: account.Decoded,
		Counts: account.Fates.Counts(), Matched: account.Matched, Changed: account.Changed,
	}
}
