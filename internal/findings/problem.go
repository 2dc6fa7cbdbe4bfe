package findings

// Reason is the stable code of a kind of problem.
type Reason string

// Why records were not read, or not judged.
const (
	BadCRC         Reason = "bad_crc"
	Corrupt        Reason = "corrupt"
	Truncated      Reason = "truncated"
	TooLarge       Reason = "too_large"
	Unreadable     Reason = "unreadable"
	TieredStorage  Reason = "tiered_storage"
	Undecodable    Reason = "undecodable"
	PackedUnopened Reason = "packed_unopened"
	UnknownPath    Reason = "unknown_path"
	OtherSpelling  Reason = "other_spelling"
	NoMetadata     Reason = "no_metadata"
	PendingJournal Reason = "pending_journal"
	ForeignFile    Reason = "foreign_file"
	Unsettled      Reason = "unsettled"
	NoTimestamp    Reason = "no_timestamp"
)

// Why a cluster did not serve records.
const (
	Denied       Reason = "denied"
	Offline      Reason = "offline"
	Removed      Reason = "removed"
	TopicDeleted Reason = "topic_deleted"
	LogTruncated Reason = "log_truncated"
)

// Why records were left as they were.
const (
	SizeChanged    Reason = "size_changed"
	PluginDropped  Reason = "dropped"
	TopicChanged   Reason = "topic_changed"
	PluginFailed   Reason = "plugin_failed"
	KeyGuarded     Reason = "key_guarded"
	NoFit          Reason = "no_fit"
	PackedNoFit    Reason = "packed_no_fit"
	SecretSurvives Reason = "secret_survives"
	InternalTopic  Reason = "internal_topic"
	StaleProgress  Reason = "stale_progress"
)

// Why a record may still hold an id of --id-file.
const (
	IDInText       Reason = "id_in_text"
	IDUncertain    Reason = "id_uncertain"
	IDSurvives     Reason = "id_survives"
	PseudonymTaken Reason = "pseudonym_taken"
)

// Why a running broker kept records from being written.
const (
	Busy        Reason = "busy"
	Uncommitted Reason = "uncommitted"
	Cleaner     Reason = "cleaner"
	Replaced    Reason = "replaced"
)

// Damage that only verify looks for.
const (
	BadOffset     Reason = "bad_offset"
	BadIndex      Reason = "bad_index"
	BadEpoch      Reason = "bad_epoch"
	BadCheckpoint Reason = "bad_checkpoint"
	BlocksStart   Reason = "blocks_start"
)

// Lost is the reason for records that a repair cannot restore.
const Lost Reason = "lost"

// Why a stream could not read or write a record.
const (
	BadRoute         Reason = "bad_route"
	OutputRejected   Reason = "output_rejected"
	OffsetOutOfRange Reason = "offset_out_of_range"
)

// Why a redrive left a dead letter, beside the reasons of a stream, [InternalTopic] and [Denied].
const (
	NoTopic         Reason = "no_topic"
	BadHeader       Reason = "bad_header"
	TooManyRedrives Reason = "too_many_redrives"
	TooOld          Reason = "too_old"
	UnknownCause    Reason = "unknown_cause"
)

// Why receipts do not show a cluster to be clean, beside [NoMetadata] and [TieredStorage].
const (
	ServedOnly      Reason = "served_only"
	OtherCluster    Reason = "other_cluster"
	OtherSelection  Reason = "other_selection"
	NotClean        Reason = "not_clean"
	MissingBroker   Reason = "missing_broker"
	MissingLogDir   Reason = "missing_log_dir"
	MissingReplica  Reason = "missing_replica"
	Behind          Reason = "behind"
	NothingSelected Reason = "nothing_selected"
	// OtherPseudonymKey is a rewrite that made pseudonyms under another key than the others.
	OtherPseudonymKey Reason = "other_pseudonym_key"
	// PutBack is an undo on a log dir that no run has read since.
	PutBack Reason = "undone"
	// These need a running cluster, as do [Denied], [Offline] and [Unsettled] here.
	UnknownSelection Reason = "unknown_selection"
	Reassigning      Reason = "reassigning"
)

// Problem is something that was not read or not mended. It never quotes a record.
type Problem struct {
	Reason  Reason
	Message string
	// File is the file or folder that it concerns, and Position the place of the
	// batch in that file. File is empty where records come from a broker.
	File     string
	Position int64
	Topic    string
	// Partition is nil if the problem is not one partition's.
	Partition *int32
	// Offset is the record's, or the first that a batch claims. It is nil if there is none.
	Offset *int64
	// Broker is nil unless the problem is with one broker's receipts.
	Broker *int32
	// Skipped says that a stream went on behind the record, as errors.tolerance=all asks.
	Skipped bool

	// adviceLength is that of the end of Message which says what to do.
	adviceLength int
}

// At returns the problem with the position of its batch and the offset of its record.
func (p Problem) At(position, offset int64) Problem {
	p.Position = position
	p.Offset = &offset
	return p
}

// Advise returns the problem with the next step at the end of its message.
func (p Problem) Advise(advice string) Problem {
	advice = "; " + advice
	p.Message += advice
	p.adviceLength += len(advice)
	return p
}

// WithoutAdvice returns the problem without what [Problem.Advise] has added.
func (p Problem) WithoutAdvice() Problem {
	p.Message = p.Message[:len(p.Message)-p.adviceLength]
	p.adviceLength = 0
	return p
}
