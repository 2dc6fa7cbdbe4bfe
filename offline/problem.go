package offline

import (
	"errors"
	"fmt"

	"github.com/kmend/kmend/internal/batch"
	"github.com/kmend/kmend/internal/segment"
)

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

// faultProblem words a range of a segment that was not read.
func faultProblem(s *segmentFile, f segment.Fault) Problem {
	reason, advice := ReasonCorrupt, ""
	_, ioError := errors.AsType[*segment.IOError](f.Err)
	switch {
	case ioError:
		reason = ReasonUnreadable
	case errors.Is(f.Err, batch.ErrChecksum):
		reason, advice = ReasonBadCRC, "; damage is never given a new CRC, so restore this replica from another"
	case errors.Is(f.Err, segment.ErrTruncated):
		reason, advice = ReasonTruncated, "; after a crash, the broker's next start cuts such a tail off"
	case errors.Is(f.Err, batch.ErrTooMany):
		reason = ReasonTooLarge
	case errors.Is(f.Err, batch.ErrTooLarge):
		reason, f.Err = ReasonTooLarge, fmt.Errorf("the batch exceeds the limit of %d MiB, stored or decompressed", batch.MaxSize>>20)
	}
	p := s.problem(reason, f.Position, fmt.Sprintf("%d bytes not read: %v%s", f.Size, f.Err, advice))
	if h := f.Header; h != nil {
		p.Offset = &h.FirstOffset
		p.Message = fmt.Sprintf("offsets %d to %d, %s", h.FirstOffset, h.LastOffset, p.Message)
	}
	return p
}
