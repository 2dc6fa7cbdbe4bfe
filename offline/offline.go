// Package offline mends records in the segment files of a stopped broker.
//
// A record keeps its size, and a batch its length and position, so offsets,
// indexes and producer state stay valid. Whatever was selected but could not be
// read or changed is reported as a [Problem]; nothing is skipped in silence.
package offline

import (
	"context"
	"log/slog"

	"github.com/kmend/kmend/host"
	"github.com/kmend/kmend/host/explain"
)

// Chain is what a rewrite needs of a [host.Chain].
type Chain interface {
	Mend(ctx context.Context, records []host.Record) ([]host.Outcome, error)
	Fingerprint() [32]byte
}

// Selection says which records to visit. All its conditions must hold.
type Selection struct {
	// A topic is selected if it is in Topics or TopicRegex matches its whole
	// name; with neither, every topic is.
	Topics     []string
	TopicRegex string
	Partitions []int32
	// The bounds are inclusive; nil is none.
	OffsetMin, OffsetMax *int64
	// MissingOK accepts topics and partitions that are in none of the log dirs.
	MissingOK bool
}

// RewriteOptions configure [Rewrite].
type RewriteOptions struct {
	// DataDirs are log dirs, or folders up to three levels above them.
	DataDirs  []string
	Selection Selection
	Chain     Chain

	// DryRun does everything but write. It takes no lock.
	DryRun bool
	// Confirm is asked before a rewrite whose selection is empty. Without it,
	// such a rewrite is refused.
	Confirm func(Plan) (bool, error)
	// AllowKeyChange lets keys change in topics that are, or may be, compacted.
	AllowKeyChange bool
	// AllowInternal lets Selection.Topics name Kafka's own topics.
	AllowInternal bool
	// Workers is the number of segments in progress at once; 0 picks it.
	Workers int

	// OnProblem is called for each problem, one call at a time.
	OnProblem func(Problem)
	Logger    *slog.Logger
}

// RecoverOptions configure [Recover].
type RecoverOptions struct {
	DataDirs []string
	Logger   *slog.Logger
}

// Plan is the extent of a run.
type Plan struct {
	LogDirs    []string `json:"log_dirs"`
	Partitions int      `json:"partitions"`
	Segments   int      `json:"segments"`
	Bytes      int64    `json:"bytes"`
}

// Counts are numbers of records. Copies of a record, as in a segment that
// awaits deletion, count each.
type Counts struct {
	// Visited records were selected and read.
	Visited int64 `json:"records_visited"`
	// Matched records are those that the chain changed, dropped or failed, in
	// this run or in the interrupted one that it continues.
	Matched int64 `json:"records_matched"`
	// Changed records were written by this run, or in a dry run would be.
	Changed int64 `json:"records_changed"`
	// Resumed records had been written by an interrupted run.
	Resumed int64 `json:"records_resumed"`
	// Left records are not as the chain wants them. One whose key alone was
	// left also counts as changed or resumed.
	Left int64 `json:"records_left"`
}

func (c *Counts) add(d Counts) {
	c.Visited += d.Visited
	c.Matched += d.Matched
	c.Changed += d.Changed
	c.Resumed += d.Resumed
	c.Left += d.Left
}

// Summary is the result of a rewrite.
type Summary struct {
	Counts
	Plan
	DryRun bool              `json:"dry_run"`
	Topics map[string]Counts `json:"topics"`
	// Problems counts the problems by reason. The run is complete only if it is empty.
	Problems map[Reason]int64 `json:"problems"`
	// BatchesRecovered were finished from the journal of an interrupted run.
	BatchesRecovered int `json:"batches_recovered"`
}

// RecoverSummary is the result of a recovery.
type RecoverSummary struct {
	LogDirs []string `json:"log_dirs"`
	// Interrupted are the log dirs that had the interlock, and now do not.
	Interrupted      []string `json:"interrupted"`
	BatchesRecovered int      `json:"batches_recovered"`
	// Unfinished are the progress files of rewrites that have yet to be run again.
	Unfinished []string `json:"unfinished"`
}

// Refusal is an error that matches [explain.ErrRefused] and knows its remedy.
type Refusal struct {
	Cause string
	// Remedy is a phrase such as "once the broker has stopped, run". It leads up
	// to the same command, with Flags added.
	Remedy string
	Flags  []string
}

func (r *Refusal) Error() string { return r.Cause }
func (r *Refusal) Unwrap() error { return explain.ErrRefused }
