// Package offline finds, prints, checks and mends the records in a broker's
// segment files.
//
// A mended record keeps its size, so offsets and producer state stay valid.
// Whatever was selected but could not be read or changed is reported as a
// [Problem]; nothing is skipped in silence.
package offline

import (
	"context"
	"log/slog"
	"time"

	"github.com/kmend/kmend/host"
	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/internal/wiring"
)

// Chain is what this package needs of a [host.Chain]. A type that wraps one should
// embed it, as its methods Loaded, Steps and Paths are used too where they are there.
type Chain interface {
	Mend(ctx context.Context, records []host.Record) ([]host.Outcome, error)
	Fingerprint() [32]byte
}

// Source says which records a command reads, and how.
type Source struct {
	// DataDirs are log dirs, or folders up to three levels above them. [Scan], [Dump]
	// and [Verify] also take a segment file, a partition's folder, or a folder of those.
	DataDirs []string
	// BrokerConfigs are brokers' server.properties, for their log dirs and defaults.
	BrokerConfigs []string
	Selection     Selection
	// Schemas, if set, reads keys and values for Selection.Where and for the paths
	// of matches. It gains the topic _schemas, if the log dirs have that.
	Schemas *host.Schemas

	// Workers is the number of segments in progress at once; 0 picks it.
	Workers int
	// MaxReadRate bounds the bytes read in a second; 0 is no bound.
	MaxReadRate int64

	// OnProblem is called for each problem. It never overlaps with itself or
	// with a command's other callbacks, but for OnProgress.
	OnProblem func(Problem)
	// OnProgress hears the bytes read and to be read, one call at a time. The total can grow.
	OnProgress func(done, total int64)
	Logger     *slog.Logger

	slot //nolint:unused // package wiring reaches it through a promoted method
}

// slot lets kmend's own commands give a checked selection and a listener, in the
// place of Selection and the callbacks.
type slot = wiring.Slot //nolint:unused // see Source

// Selection says which records to visit. All its conditions must hold.
type Selection struct {
	// A topic is selected if it is in Topics or TopicRegex matches its whole
	// name; with neither, every topic is.
	Topics     []string
	TopicRegex string
	Partitions []int32
	// The bounds are inclusive; nil is none.
	OffsetMin, OffsetMax *int64
	// Since and Until are inclusive: a time in RFC 3339, a whole UTC day such as
	// 2026-03-01, or a duration ago such as 36h or 7d.
	Since, Until string
	// Keys selects the records that have exactly one of them as their key.
	Keys []string
	// A record is selected if its key, value or a header holds any of the Secrets,
	// in any encoded form, or matches any of the Regexes. After a rewrite, a
	// record that still does is a problem.
	Secrets, Regexes []string
	// Where passes over Kafka's own topics, unless Topics names them. Conditions
	// with one path count as one.
	Where []Condition
	// MissingOK accepts topics and partitions that are in none of the log dirs.
	MissingOK bool
	// AbsentOK lists the paths, of Where or of a plugin's setting, that records may lack.
	AbsentOK []string
	// Exact takes another spelling of a listed value for another value, which is no problem.
	Exact bool
}

// Condition selects the records whose value has one of Values at Path, which may
// hold wildcards. A number matches any spelling of it, and a UUID in either case;
// all else matches as text.
type Condition struct {
	Path string
	// Each value has one or more readings, such as with and without quotes.
	Values [][]string
}

// ConditionResult says how a [Condition] fared, whatever the others did.
type ConditionResult struct {
	Path string `json:"path"`
	// Listed counts the distinct values, and NeverSeen those that no visited record had there.
	Listed    int `json:"values_listed"`
	NeverSeen int `json:"values_never_seen"`
}

// NoFit is what to do with a compressed batch that cannot keep its length.
type NoFit string

// The choices for [RewriteOptions.IfNoFit].
const (
	NoFitReport NoFit = "report" // list its records, and leave them
	NoFitGrow   NoFit = "grow"   // rebuild its segment
	NoFitBlank  NoFit = "blank"  // blank the whole value of its changed records
)

// Live is how to write while a broker is running.
type Live string

// The choices for [RewriteOptions.Live].
const (
	LiveGuarded   Live = "guarded"   // only where the broker is not reading
	LiveMincore   Live = "mincore"   // the same, with a weaker guard where cachestat is missing
	LiveUnguarded Live = "unguarded" // though consumers may get torn batches
)

// RewriteOptions configure [Rewrite].
type RewriteOptions struct {
	Source
	Chain Chain

	// DryRun does everything but write. It takes no lock.
	DryRun bool
	// Confirm is asked before a rewrite whose selection is empty. Without it,
	// such a rewrite is refused.
	Confirm func(Plan) (bool, error)
	// MaxRecords, if set, refuses a rewrite that would change more.
	MaxRecords *int64
	// AllowKeyChange lets keys change in topics that are, or may be, compacted.
	AllowKeyChange bool
	// AllowInternal lets Selection.Topics name Kafka's own topics.
	AllowInternal bool
	// KeepCodec forbids switching a batch to gzip to make it fit.
	KeepCodec bool
	// IfNoFit is NoFitReport if empty.
	IfNoFit NoFit
	// Live, if set, allows a running broker. LiveTimeout then bounds the time
	// that all retries take together; nil is two minutes.
	Live        Live
	LiveTimeout *time.Duration
	Receipt     ReceiptOptions
}

// RecoverOptions configure [Recover].
type RecoverOptions struct {
	DataDirs, BrokerConfigs []string
	// Live allows a running broker.
	Live   bool
	Logger *slog.Logger
}

// Plan is the extent of a run.
type Plan struct {
	LogDirs    []string `json:"log_dirs"`
	Partitions int      `json:"partitions"`
	Segments   int      `json:"segments"`
	Bytes      int64    `json:"bytes"`
	// BrokerRunning says that a log dir was, or may have been, in use.
	BrokerRunning bool `json:"broker_running"`
}

// Counts are numbers of records. Copies of a record, as in a segment that
// awaits deletion, count each.
type Counts struct {
	// Visited records were read, and lie within the selected partitions, offsets and times.
	Visited int64 `json:"records_visited"`
	// Matched records are those that a scan lists or a dump prints. In a rewrite
	// they hold a secret or were changed, dropped or failed by the chain, in this
	// run or in the interrupted one that it continues.
	Matched int64 `json:"records_matched"`
	// Changed records were written by this run, or in a dry run would be.
	Changed int64 `json:"records_changed"`
	// Resumed records had been written by an interrupted run.
	Resumed int64 `json:"records_resumed"`
	// Left records are not as the chain wants them. One whose key alone was
	// left also counts as changed or resumed.
	Left int64 `json:"records_left"`
}

// Summary is the result of a command that reads records.
type Summary struct {
	Counts
	Plan
	DryRun bool              `json:"dry_run"`
	Topics map[string]Counts `json:"topics"`
	// Problems counts the problems by reason. The run is complete only if it is empty.
	Problems map[Reason]int64 `json:"problems"`
	// BatchesRecovered were finished from the journal of an interrupted run.
	BatchesRecovered int `json:"batches_recovered"`
	// To fit, batches were switched to gzip, segments rebuilt, or whole values blanked.
	BatchesSwitched int64 `json:"batches_switched"`
	SegmentsGrown   int64 `json:"segments_grown"`
	RecordsBlanked  int64 `json:"records_blanked"`
	// Where has an entry for each path of [Selection.Where].
	Where []ConditionResult `json:"where,omitempty"`
	// Timelines has an entry for each topic with a matched record that has a timestamp.
	Timelines map[string]Timeline `json:"timelines"`
	// CleanerHolds has an entry for each topic whose cleaning kept a live rewrite from writing.
	CleanerHolds []CleanerHold `json:"cleaner_holds,omitempty"`
	// OtherBrokers hold selected partitions too. It is nil if there is no KRaft metadata to tell.
	OtherBrokers []Broker `json:"other_brokers"`
}

// CleanerHold has the topic settings that keep the cleaner off, and those that undo that.
type CleanerHold struct {
	Topic   string            `json:"topic"`
	Set     map[string]string `json:"set"`
	Restore map[string]string `json:"restore"`
	Delete  []string          `json:"delete"`
}

// Broker is one of the cluster's brokers.
type Broker struct {
	ID   int32  `json:"id"`
	Host string `json:"host"`
	// Selected counts its replicas of selected partitions. Affected names those that had matches here.
	Selected int      `json:"partitions_selected"`
	Affected []string `json:"partitions_affected"`
}

// Timeline is a histogram of matched records over time.
type Timeline struct {
	// First and Last are timestamps, in milliseconds.
	First int64 `json:"first"`
	Last  int64 `json:"last"`
	// Bins divide that span evenly. A record near a border may count on either side.
	Bins []int64 `json:"bins"`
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
