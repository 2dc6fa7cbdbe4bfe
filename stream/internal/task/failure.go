package task

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kmend/kmend/host"
	"github.com/kmend/kmend/internal/findings"
	"github.com/kmend/kmend/internal/kafka"
	"github.com/kmend/kmend/internal/selection"
	"github.com/kmend/kmend/stream/internal/topics"
)

const firstRetryDelay = 300 * time.Millisecond

// askForRegistering is in the reason of a record that needs a new schema in a run that may register
// none, whether the SDK or the host has failed it. A plugin's reply has no other place for a cause.
const askForRegistering = "give --register-schemas"

// Failure is a record that could not be mended or written.
type Failure struct {
	Partition kafka.Partition
	Offset    int64
	Reason    findings.Reason
	// Message continues a sentence about the record.
	Message string
	// Step is the plugin that failed it, or that changed it last and left a secret in it.
	Step host.Step
	// Skipped says that the stream goes on behind it.
	Skipped bool

	index     int  // in its chunk
	retriable bool // by the plugin's word
	lacksFlag bool // the command is at fault, and every such record would fail
	postponed bool // its dead letter was not acknowledged, so the next run meets it again
}

func (f *Failure) Error() string {
	return fmt.Sprintf("the record at %v offset %d %s", f.Partition, f.Offset, f.Message)
}

// PluginFailure describes a record whose outcome is [host.Failed]. The caller adds its place.
func PluginFailure(o *host.Outcome) *Failure {
	return &Failure{
		Reason: selection.FailureReason(o), Message: fmt.Sprintf("failed in %v: %s", o.Step, o.Reason), Step: o.Step,
		retriable: o.Retriable, lacksFlag: strings.Contains(o.Reason, askForRegistering),
	}
}

// UnjudgedFailure describes a record that the selection cannot judge. The caller adds its place.
func UnjudgedFailure(u selection.Unjudged) *Failure {
	if u.OfIDs {
		return &Failure{Reason: u.Reason, Message: fmt.Sprintf("cannot be cleared of the listed ids: %v", u.Cause)}
	}
	message := "has no timestamp, so --since and --until cannot tell whether it is meant; select by offset"
	if u.Reason == findings.Undecodable {
		message = fmt.Sprintf("cannot be read, so %s cannot tell whether it is meant: %v", u.Flag, u.Cause)
	}
	if u.Reason == findings.PackedUnopened {
		message = fmt.Sprintf("cannot be searched: %v", u.Cause)
	}
	return &Failure{Reason: u.Reason, Message: message}
}

// SecretFailure describes a record that holds a selected secret after the chain, in
// which step changed it last. The caller adds its place.
func SecretFailure(selector *selection.Selector, r *host.Record, step host.Step) *Failure {
	var places []string
	for _, place := range selector.SecretPlaces(r) {
		places = append(places, place.String())
	}
	return &Failure{Reason: findings.SecretSurvives, Step: step, Message: fmt.Sprintf(
		"still matches in its %s after the plugins; use one that covers that, such as redact", strings.Join(places, ", "))}
}

// goesOnBehind reports whether a failure lets its partition go on.
func (t *Task) goesOnBehind(f *Failure) bool {
	// Without a dead-letter topic, all records that need a new schema would be lost to a slip in the command.
	// In a run that has the flag, the words for it are a plugin's own, and no command could get past the record.
	losesAll := f.lacksFlag && !t.Errors.RegistersSchemas && t.Errors.DeadLetters.Name == ""
	return slices.Contains(t.Errors.Tolerated, f.Reason) && (!losesAll || t.DryRun)
}

// skips reports whether a failed record is passed over for good. A dry run goes on
// behind a failure too, but only to list the next.
func (t *Task) skips(f *Failure) bool { return f.Skipped && !t.DryRun }

func (t *Task) classOf(f *Failure) Class {
	class := Class{Topic: f.Partition.Topic, Fate: findings.Left, Step: StepName(f.Step)}
	if t.skips(f) {
		class.Fate = findings.Skipped
	}
	return class
}

func (t *Task) problemOf(f *Failure) findings.Problem {
	return findings.Problem{
		Reason: f.Reason, Message: f.Error(), Topic: f.Partition.Topic, Partition: new(f.Partition.ID), Offset: new(f.Offset), Skipped: t.skips(f),
	}
}

// Errors is what becomes of records that fail, as Connect's errors.* keys say.
type Errors struct {
	// Tolerated are the reasons for which a record is skipped. Any other ends the task.
	Tolerated []findings.Reason
	// RegistersSchemas says that the run has --register-schemas.
	RegistersSchemas bool
	// RetryTimeout is how long a retriable failure is retried; negative is for ever.
	RetryTimeout, RetryMaxDelay time.Duration
	// DeadLetters, if it has a name, gets each failed record as it was read.
	DeadLetters topics.Output
	// Context, if not nil, is described in each dead letter's headers.
	Context *Context
}

// Tolerable returns the reasons for which errors.tolerance=all skips a record. A bad
// route is none of them: it is the configuration's fault, and would hit every record.
func Tolerable() []findings.Reason {
	return []findings.Reason{
		findings.PluginFailed, findings.OutputRejected, findings.Undecodable, findings.NoTimestamp, findings.SecretSurvives,
		findings.PackedUnopened, findings.PackedNoFit,
		findings.IDInText, findings.IDUncertain, findings.IDSurvives, findings.OtherSpelling,
	}
}

// Context names a task in dead letters.
type Context struct {
	Connector string
	Task      int
}

// retry offers the records that failed retriably to the chain again, and returns
// all outcomes. It gives up the whole chunk if reading ends during a wait.
func (t *Task) retry(reading, ctx context.Context, records []host.Record, outcomes []host.Outcome) ([]host.Outcome, error) {
	began, timeout := time.Now(), t.Errors.RetryTimeout
	for delay := min(firstRetryDelay, t.Errors.RetryMaxDelay); timeout != 0; delay = min(2*delay, t.Errors.RetryMaxDelay) {
		var indexes []int
		var again []host.Record
		for i := range outcomes {
			if o := &outcomes[i]; o.Retriable {
				indexes, again = append(indexes, o.Index), append(again, records[o.Index])
			}
		}
		left := timeout - time.Since(began)
		if len(again) == 0 || timeout > 0 && left <= 0 {
			break
		}
		if timeout > 0 {
			delay = min(delay, left)
		}
		first := &outcomes[slices.IndexFunc(outcomes, func(o host.Outcome) bool { return o.Retriable })]
		t.Log.Warn("retrying records that a plugin could not mend for now", "records", len(again), "in", delay.Round(time.Millisecond),
			"topic", again[0].Topic, "partition", again[0].Partition, "offset", again[0].Offset, "plugin", first.Step.Plugin, "cause", first.Reason)
		if kafka.Sleep(reading, delay) != nil {
			return nil, errLetGo
		}
		results, err := t.Chain.Mend(ctx, again)
		if err != nil {
			return nil, err
		}
		for i := range results {
			results[i].Index = indexes[results[i].Index]
		}
		outcomes = append(slices.DeleteFunc(outcomes, func(o host.Outcome) bool { return o.Retriable }), results...)
		slices.SortFunc(outcomes, func(a, b host.Outcome) int { return a.Index - b.Index })
	}
	return outcomes, nil
}

// deadLetter returns a record as it was read, with Connect's headers if they are wanted.
func (t *Task) deadLetter(original *host.Record, f *Failure) *host.Record {
	c := t.Errors.Context
	if c == nil {
		return original
	}
	class := cmp.Or(f.Step.Plugin, "kmend")
	stage := "TRANSFORMATION"
	exception := "org.apache.kafka.connect.errors.DataException"
	switch f.Reason {
	case findings.Undecodable, findings.PackedUnopened:
		stage = "VALUE_CONVERTER"
	case findings.OutputRejected, findings.BadRoute:
		stage = "KAFKA_PRODUCE"
		exception = "org.apache.kafka.connect.errors.ConnectException"
	}
	if f.retriable {
		exception = "org.apache.kafka.connect.errors.RetriableException"
	}
	letter := *original
	letter.Headers = slices.Clip(letter.Headers)
	for _, h := range [][2]string{
		{"topic", f.Partition.Topic}, {"partition", strconv.Itoa(int(f.Partition.ID))}, {"offset", strconv.FormatInt(f.Offset, 10)},
		{"connector.name", c.Connector}, {"task.id", strconv.Itoa(c.Task)}, {"stage", stage}, {"class.name", class},
		{"exception.class.name", exception}, {"exception.message", f.Error()}, {"exception.stacktrace", exception + ": " + f.Error() + "\n"},
	} {
		letter.Headers = append(letter.Headers, host.Header{Name: []byte("__connect.errors." + h[0]), Value: []byte(h[1])})
	}
	return &letter
}
