package host

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/host/internal/catalog"
	"github.com/kmend/kmend/host/internal/proc"
	"github.com/kmend/kmend/internal/packed"
	"github.com/kmend/kmend/internal/topicname"
	"github.com/kmend/kmend/sdk/wire"
	"github.com/kmend/kmend/sdk/wire/pb"
)

const (
	// frameSize is where a call's fixed cost stops mattering. A larger frame only takes
	// more memory: the request and the reply are each resident in two processes.
	frameSize = 1 << 20
	// attempts is how often a frame is offered to a plugin that crashes or hangs.
	attempts = 3
)

var errClosed = errors.New("the chain of plugins is closed")

// Record is a Kafka record. In its key and values, nil is null.
type Record = wire.Record

// Header is one of a record's headers.
type Header = wire.Header

// Action is what a chain did to a record.
type Action int

// The actions of an [Outcome].
const (
	Changed Action = iota + 1
	Dropped
	Failed
)

// Outcome tells of a record that a chain did not leave as it was.
type Outcome struct {
	Index  int // among the records given to [Chain.Mend]
	Action Action
	// Record is the whole result, if Changed, with the topic that it is now bound
	// for. Parts that did not change share their bytes with the input.
	Record Record
	// Step changed it last, dropped it or failed it.
	Step Step
	// Reason is why it Failed, in the plugin's words, with secret settings masked
	// and control characters escaped.
	Reason string
	// Retriable says that the plugin expects the failure to pass.
	Retriable bool
	// Cause is set if it Failed in the host, as what its producer compressed could not be opened or closed.
	Cause error
	// NewSchema says that Record has the provisional id of a derived schema, by which only this
	// chain's [Schemas] can read it. It must not be written before [Schemas.Register] has had it.
	NewSchema bool
}

// Mend runs the chain over records, which it neither changes nor keeps. It
// returns an outcome for each that differs afterwards, was dropped or failed, by
// rising index. A call has a fixed cost, so give it megabytes where you can.
//
// A plugin that crashes or hangs is restarted and tried again. If that does not
// help, the error names it and the records, and nothing of the call may be used.
func (c *Chain) Mend(ctx context.Context, records []Record) ([]Outcome, error) {
	return c.MendInto(ctx, records, new(Results))
}

// MendInto is [Chain.Mend] for a caller that mends chunk after chunk. The outcomes and their
// new bytes lie in results, and are valid until that is given to MendInto again.
func (c *Chain) MendInto(ctx context.Context, records []Record, results *Results) ([]Outcome, error) {
	if c.closed.Err() != nil {
		return nil, errClosed
	}
	if len(c.steps) == 0 {
		return nil, nil
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(c.closed, cancel)()

	w, _ := walks.Get().(*walk)
	w.records, w.reporter, w.schemas = records, c.reporter, c.schemas
	w.Results = results
	w.reset()
	w.outcomeOf = append(w.outcomeOf[:0], make([]int32, len(records))...)
	w.bare = w.bare[:0]
	defer func() {
		w.records, w.Results = nil, nil
		w.mended = Record{}
		w.lastDerived = [2]lastDerived{}
		clear(w.opened)
		walks.Put(w)
	}()
	for _, s := range c.steps {
		if err := w.run(ctx, s); err != nil {
			return nil, err
		}
	}
	return w.finish(records), nil
}

// walk is one call's way along the chain.
type walk struct {
	*Results
	reporter  *reporter
	records   []Record
	outcomeOf []int32 // for each record, 1 + its index in outcomes, or 0
	frame     []int   // the records of the next frame
	schemas   *Schemas
	layouts   [][2]*layout          // of each one's key and value
	opened    map[int]*openedRecord // those of the frame that the step gets decompressed
	changes   []wire.Change         // of the last reply
	mended    Record                // what the change at hand makes of its record

	relayouts   [][2]relayout // for each of the changes, or empty
	bare        [][2]*layout  // for each record, or empty; see setBare
	lastDerived [2]lastDerived
}

var walks = sync.Pool{New: func() any { return &walk{opened: map[int]*openedRecord{}} }}

// current returns record i as the steps so far left it, or nil if it has left the chain.
func (w *walk) current(i int) *Record {
	if w.outcomeOf[i] == 0 {
		return &w.records[i]
	}
	if o := &w.outcomes[w.outcomeOf[i]-1]; o.Action == Changed {
		return &o.Record
	}
	return nil
}

// settle returns a new outcome for record i, in the place of any that an earlier step gave it.
func (w *walk) settle(i int, s *step, action Action) *Outcome {
	if w.outcomeOf[i] == 0 {
		w.outcomes = slices.Grow(w.outcomes, 1)[:len(w.outcomes)+1]
		w.outcomeOf[i] = int32(len(w.outcomes))
	}
	o := &w.outcomes[w.outcomeOf[i]-1]
	*o = Outcome{}
	o.Index = i
	o.Action = action
	o.Step = s.Step
	return o
}

func (w *walk) failInHost(i int, s *step, cause error) {
	o := w.settle(i, s, Failed)
	o.Reason = cause.Error()
	o.Cause = cause
}

// run takes every record through one step.
func (w *walk) run(ctx context.Context, s *step) error {
	var verdict topicVerdict
	// After a partial answer, frames shrink to what the plugin manages.
	most := len(w.records)
	var alphabets *packed.Alphabets
	for next := 0; next < len(w.records); {
		w.frame, w.layouts = w.frame[:0], w.layouts[:0]
		clear(w.opened)
		for filled := 0; next < len(w.records) && len(w.frame) < most; next++ {
			r := w.current(next)
			if r == nil || !s.condition.admits(r, &verdict) {
				continue
			}
			opened, err := openFor(s, w.schemas, r)
			if err != nil {
				w.failInHost(next, s, err)
				continue
			}
			if opened != nil {
				r = &opened.sent
				if alphabets == nil {
					alphabets = new(packed.Alphabets)
				}
				for _, p := range opened.parts {
					alphabets.Add(p.opened)
				}
			}
			size := wire.Size(r)
			if size > wire.MaxRecord {
				w.settle(next, s, Failed).Reason = fmt.Sprintf("the record has %d bytes; plugins take at most %d", size, wire.MaxRecord)
				continue
			}
			key, value, err := w.layoutsOf(ctx, next, r)
			if err != nil {
				return fmt.Errorf("at topic %s, partition %d, offset %d: %w", explain.Text(w.records[next].Topic), r.Partition, r.Offset, err)
			}
			// Where a schema is declared, a value without one is for the plugin to fail.
			if key == nil && value == nil && !w.schemas.value.declared() && !s.triggeredBy(r.Value) {
				continue
			}
			if filled += size; filled > frameSize && len(w.frame) > 0 {
				break
			}
			if opened != nil {
				w.opened[next] = opened
			}
			w.frame, w.layouts = append(w.frame, next), append(w.layouts, [2]*layout{key, value})
		}
		if len(w.frame) == 0 {
			break
		}
		changes, done, err := w.send(ctx, s)
		if err != nil {
			return err
		}
		w.outcomes = slices.Grow(w.outcomes, len(changes))
		for i := range changes {
			var said [2]relayout
			if len(w.relayouts) > 0 {
				said = w.relayouts[i]
			}
			if err := w.apply(ctx, s, &changes[i], said); err != nil {
				return fmt.Errorf("%s, at %s: %w", s, w.place(err), err)
			}
		}
		clear(changes) // the walk outlives the call, and must not keep its reply
		if done < len(w.frame) {
			next, most = w.frame[done], 0
		}
		most = max(most, 2*done)
	}
	return nil
}

// send offers the frame to the step's plugin, in another process after each failure.
// The last is newly started: whatever killed one process, such as a lack of
// memory, may have killed the idle ones too.
func (w *walk) send(ctx context.Context, s *step) ([]wire.Change, int, error) {
	for attempt := 1; ; attempt++ {
		changes, done, err := w.sendOnce(ctx, s, attempt == attempts)
		switch {
		case err == nil:
			return changes, done, nil
		case ctx.Err() != nil:
			return nil, 0, fmt.Errorf("%s was interrupted at %s: %w", s, w.place(err), ctx.Err())
		case errors.Is(err, catalog.ErrReplaced):
			return nil, 0, fmt.Errorf("the binary of %s, %q, %w", s, s.Path, err)
		case errors.Is(err, errLoadedChanged):
			return nil, 0, err
		case errors.Is(err, errTooManyDerived):
			return nil, 0, fmt.Errorf("%s, at %s: %w", s, w.place(err), err)
		case attempt == attempts:
			return nil, 0, fmt.Errorf("%s failed %d times at %s: it %w", s, attempts, w.place(err), err)
		}
		w.reporter.stepLogger(s).Warn("the plugin failed; restarting it", "at", w.place(err), "cause", firstLine(err))
	}
}

func (w *walk) sendOnce(ctx context.Context, s *step, fresh bool) ([]wire.Change, int, error) {
	worker, err := s.pool.acquire(ctx, fresh)
	if err != nil {
		return nil, 0, err
	}
	worker.frames.Reset(worker.Buffer())
	request := &pb.MendRequest{Step: s.id, LogLevel: int32(s.level.Level())}
	count := w.addDocuments(s, worker, request)
	for n, i := range w.frame[:count] {
		worker.frames.Add(w.sent(i), w.records[i].Topic)
		if key, value := w.layouts[n][0], w.layouts[n][1]; key != nil || value != nil {
			worker.frames.SetSchemas(worker.handle(key, request), worker.handle(value, request))
		}
	}
	began := time.Now()
	reply := proc.Reply{Frame: w.nextReply(), Changes: w.changes}
	err = worker.Mend(ctx, request, worker.frames.Finish(), count, &reply)
	w.reporter.observe(Call{Step: s.Step, Took: time.Since(began), Restart: err != nil && ctx.Err() == nil})
	if err == nil {
		w.relayouts, err = worker.learnLayouts(w.relayouts[:0], reply.NewLayouts, reply.LayoutNumbers)
	}
	if err == nil {
		err = w.makeEdits(s, worker, &reply)
	}
	if err != nil {
		s.pool.discard(worker)
		return nil, 0, err
	}
	s.pool.release(ctx, worker)
	w.keepReply(reply.Frame)
	w.changes = reply.Changes
	return reply.Changes, reply.Done, nil
}

// place says where the frame's records lie, or the one that a plugin panicked on.
func (w *walk) place(err error) string {
	first, last := &w.records[w.frame[0]], &w.records[w.frame[len(w.frame)-1]]
	if caught := (*proc.PanicError)(nil); errors.As(err, &caught) {
		first = &w.records[w.frame[caught.Index]]
		last = first
	}
	at := func(r *Record) string {
		return fmt.Sprintf("topic %s, partition %d, offset %d", explain.Text(r.Topic), r.Partition, r.Offset)
	}
	switch {
	case first == last:
		return at(first)
	case first.Topic == last.Topic && first.Partition == last.Partition:
		return fmt.Sprintf("%s to %d", at(first), last.Offset)
	}
	return fmt.Sprintf("the %d records from %s to %s", len(w.frame), at(first), at(last))
}

// apply settles a record of the frame. An error ends the run.
func (w *walk) apply(ctx context.Context, s *step, change *wire.Change, said [2]relayout) error {
	i := w.frame[change.Index]
	switch {
	case change.Action == wire.Drop:
		w.trace(s, change, nil)
		w.settle(i, s, Dropped)
	case change.Action == wire.Fail, change.Action == wire.Retry:
		o := w.settle(i, s, Failed)
		o.Reason = w.reporter.Clean(change.Text)
		o.Retriable = change.Action == wire.Retry
	case change.Text != "" && !topicname.Legal(change.Text):
		// The name may have been made from the record's content, so it is not shown.
		w.settle(i, s, Failed).Reason = "the plugin chose a topic name that Kafka does not allow: use 1 to 249 letters, digits, dots, underscores and hyphens"
	default:
		if err := w.change(s, i, change); err != nil {
			w.failInHost(i, s, err)
			return nil
		}
		if err := w.adopt(ctx, i, w.layouts[change.Index], said); isRefusal(err) {
			w.settle(i, s, Failed).Reason = err.Error()
			return nil
		} else if err != nil {
			return err
		}
		if w.mended.Topic != w.records[i].Topic && !w.schemas.hasRouted.Load() {
			w.schemas.hasRouted.Store(true)
		}
		w.trace(s, change, &w.mended)
		o := w.settle(i, s, Changed)
		o.Record = w.mended
		o.NewSchema = w.schemas.hasProvisionalID(&o.Record)
	}
	return nil
}

// trace logs a change that is about to be settled, if the step's level asks for that. after is nil for a drop.
func (w *walk) trace(s *step, change *wire.Change, after *Record) {
	if s.level.Level() <= LevelTrace {
		i := w.frame[change.Index]
		layouts := w.layouts[change.Index]
		w.reporter.trace(s, &w.records[i], w.current(i), after, w.schemas, w.schemas.origin(layouts[0], layouts[1]))
	}
}
