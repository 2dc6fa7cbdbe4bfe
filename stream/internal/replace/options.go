// Package replace rebuilds a topic under its own name with its selected records
// mended. It needs only a client's access, and keeps all its state in Kafka.
package replace

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/kmend/kmend/host"
	"github.com/kmend/kmend/internal/findings"
	"github.com/kmend/kmend/internal/kafka"
	"github.com/kmend/kmend/internal/selection"
)

// ErrUnfinished marks the error of a run that has left work for the next. Its text says where the records are.
var ErrUnfinished = errors.New("the replace is unfinished")

// Chain is as [host.Chain].
type Chain interface {
	Mend(context.Context, []host.Record) ([]host.Outcome, error)
	Schemas() *host.Schemas
	Steps() []host.Step
	Processes() int
}

// Options describe the replace of one topic.
type Options struct {
	// Cluster is a configuration, as a replace needs connections that have not seen the topic's old id.
	Cluster kafka.Config
	Topic   string
	// KeepOffsets gives every record the offset that it has now.
	KeepOffsets bool
	// MayStillMatch accepts mended records that still have the values by which the selector's conditions chose them.
	MayStillMatch bool
	Chain         Chain
	Selector      *selection.Selector
	// Report gets the failed records from [Run] and [Check], and the fates from a [Run] that finishes. The caller ends it.
	Report *findings.Report
	Log    *slog.Logger

	// These replace usualSilence and usualGoneAfter in tests.
	silence, goneAfter time.Duration
}

// Plan is what a replace would do.
type Plan struct {
	// Refusals are the reasons why it would be refused now, each with its remedy.
	Refusals []string
	// Changes say what is different afterwards.
	Changes []string
	// Rights are the ACLs that it needs.
	Rights []string
	// Groups have offsets on the topic.
	Groups []string
	// Records are to be copied, twice. Bytes is their size before compression.
	Records, Bytes int64
	// Gaps is the number of unused offsets behind the partitions' starts, and GapTime what keeping them would take.
	Gaps    int64
	GapTime time.Duration
	// Unfinished, if not empty, says how far an earlier run got and where the records are. Nothing else is set then, but for Rights.
	Unfinished string
}

// Result is what a finished replace has done.
type Result struct {
	// Resumed says that an earlier run began it. Records that were mended then are not in the report.
	Resumed bool
	// OldID and NewID are the topic's ids.
	OldID, NewID string
	// Records are in the new topic. Foreign of them were written by a client after the original was deleted.
	Records, Foreign int64
	// Groups had their offsets restored.
	Groups []string
}
