package replace

// Taking records through the selection and the plugins without writing them.

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/kmend/kmend/host"
	"github.com/kmend/kmend/internal/findings"
	"github.com/kmend/kmend/internal/scan"
	"github.com/kmend/kmend/internal/selection"
	"github.com/kmend/kmend/sdk/wire"
	"github.com/kmend/kmend/stream/internal/task"
)

// batchFraming is what a batch of one record takes beside [sizeOf], at the least.
const batchFraming = 68

// trial gathers what would make mended records unsafe to keep.
type trial struct {
	// compacted says that keys must stay, but for pseudonyms if mayPseudonymize.
	compacted, mayPseudonymize bool
	limit                      int

	// where has the conditions that no mended record may meet, or is nil.
	where *selection.Selector

	mu sync.Mutex
	// These describe the first such record.
	newKey, tooLarge, stillMatches string
}

func (t *trial) noteFirst(into *string, r *host.Record) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if *into == "" {
		*into = fmt.Sprintf("the record at offset %d of partition %d", r.Offset, r.Partition)
	}
}

func (t *trial) noteKey(r *host.Record) {
	if t.compacted {
		t.noteFirst(&t.newKey, r)
	}
}

func (t *trial) noteOutcome(read *host.Record, o *host.Outcome) {
	if o.Action != host.Changed {
		return
	}
	if !t.mayPseudonymize && !wire.Equal(read.Key, o.Record.Key) {
		t.noteKey(read)
	}
	// One that was above the limit before has got in compressed, or under an earlier limit.
	if room := t.limit - batchFraming; sizeOf(read) <= room && sizeOf(&o.Record) > room {
		t.noteFirst(&t.tooLarge, read)
	}
}

// conditions returns a selector of --where alone, so that mended records stay out of the accounts of the run's own.
// It returns nil if a secret or an id says what has to go, since --where then only narrows the search.
func (r *run) conditions() (*selection.Selector, error) {
	spec := r.Selector.Spec()
	if r.MayStillMatch || len(spec.Where) == 0 || r.Selector.Secrets() != nil || r.Selector.IDs() != nil {
		return nil, nil
	}
	return selection.New(selection.Spec{Topics: []string{r.Topic}, Where: spec.Where, Exact: spec.Exact}, time.Now())
}

// observer returns what one task of the trial does with each outcome.
func (t *trial) observer(schemas *host.Schemas) func(context.Context, *host.Record, *host.Outcome) error {
	var picker *selection.Picker
	if t.where != nil {
		picker = t.where.NewPicker(schemas)
	}
	return func(ctx context.Context, read *host.Record, o *host.Outcome) error {
		t.noteOutcome(read, o)
		if picker == nil || o.Action != host.Changed {
			return nil
		}
		picked, err := picker.Pick(ctx, []host.Record{o.Record}, nil)
		if err == nil && len(picked.Records) > 0 {
			t.noteFirst(&t.stillMatches, read)
		}
		return err
	}
}

// try runs p as a trial, and returns the reasons against running it for real. Failed records go to the report.
func (r *run) try(ctx context.Context, p *pass, t *trial) (refusals []string, err error) {
	if t.where, err = r.conditions(); err != nil {
		return nil, err
	}
	var failed int64
	var first string
	p.mending = &mending{trial: t, report: findings.NewReport(findings.Show, findings.Listener{OnProblem: func(problem findings.Problem) {
		r.Report.Problem(problem)
		if failed++; failed == 1 {
			first = problem.Message
		}
	}})}
	switch err := r.runPass(ctx, p); {
	case errors.Is(err, host.ErrInputsSubject):
		return []string{"the plugins give records a schema that the topic's subject lacks; mend them without changing their fields, or use kmend stream"}, nil
	case errors.As(err, new(*task.Failure)): // it is among the problems
	case err != nil:
		return nil, err
	}
	if failed > 0 {
		refusals = append(refusals, fmt.Sprintf("%d of the records cannot be mended, and a replace leaves none out; %s", failed, first))
	}
	if t.newKey != "" {
		refusals = append(refusals, t.newKey+" would get another key, and the topic is compacted, so records could overwrite each other or outlive their tombstones; "+
			"mend only values and headers, use --by tombstone, or replace ids in all their records with --id-file")
	}
	if t.stillMatches != "" {
		refusals = append(refusals, t.stillMatches+" would still match --where, since the plugins change only other parts of it; "+
			"check their settings, or add --force if the value that --where names may stay")
	}
	if t.tooLarge != "" {
		refusals = append(refusals, fmt.Sprintf("%s would grow beyond the topic's max.message.bytes of %d; raise that first", t.tooLarge, t.limit))
	}
	return refusals, nil
}

// wrongPaths returns the signs of a misspelt path after a trial. Records that it has missed would stay unmended.
func (r *run) wrongPaths(ctx context.Context) (refusals []string) {
	for _, problem := range r.Selector.Problems(scan.AskPaths(ctx, r.Chain, r.Log)) {
		if problem.Reason == findings.UnknownPath {
			refusals = append(refusals, problem.Message)
		}
	}
	return refusals
}
