package offline

// Reason is the stable code of a kind of problem.
type Reason string

// Records that were not read.
const (
	ReasonBadCRC         Reason = "bad_crc"
	ReasonCorrupt        Reason = "corrupt"
	ReasonTruncated      Reason = "truncated"
	ReasonTooLarge       Reason = "too_large"
	ReasonUnreadable     Reason = "unreadable"
	ReasonTieredStorage  Reason = "tiered_storage"
	ReasonUndecodable    Reason = "undecodable"
	ReasonUnknownPath    Reason = "unknown_path"
	ReasonOtherSpelling  Reason = "other_spelling"
	ReasonNoMetadata     Reason = "no_metadata"
	ReasonPendingJournal Reason = "pending_journal"
	ReasonForeignFile    Reason = "foreign_file"
	ReasonUnsettled      Reason = "unsettled"
	ReasonNoTimestamp    Reason = "no_timestamp"
)

// Records that were left as they were.
const (
	ReasonSizeChanged  Reason = "size_changed"
	ReasonDropped      Reason = "dropped"
	ReasonTopicChanged Reason = "topic_changed"
	ReasonFailed       Reason = "plugin_failed"
	ReasonKeyGuarded   Reason = "key_guarded"
	ReasonNoFit        Reason = "no_fit"
	ReasonSurvives     Reason = "secret_survives"
	ReasonInternal     Reason = "internal_topic"
)

// Records that a running broker kept from being written.
const (
	ReasonBusy        Reason = "busy"
	ReasonUncommitted Reason = "uncommitted"
	ReasonCleaner     Reason = "cleaner"
	ReasonReplaced    Reason = "replaced"
)

// Damage that only [Verify] looks for.
const (
	ReasonBadOffset Reason = "bad_offset"
	ReasonBadIndex  Reason = "bad_index"
)

// Problem is something that keeps a run from being complete. It never quotes a record.
type Problem struct {
	Reason  Reason `json:"reason"`
	Message string `json:"message"`
	File    string `json:"file"`
	// Position is that of the batch in the file.
	Position  int64  `json:"position"`
	Topic     string `json:"topic,omitempty"`
	Partition *int32 `json:"partition,omitempty"`
	// Offset is the record's, or the first that a batch claims.
	Offset *int64 `json:"offset,omitempty"`
}
