package topics

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/kmend/kmend/internal/kafka"
)

// The ids are stored with every partition's offset. Kafka takes 4,096 bytes with one
// offset, and a commit of all partitions must fit in one batch of 1 MiB.
const (
	maxIDBytesEach  = 2048
	maxIDBytesInAll = 256 << 10
	idPunctuation   = len(`"":"",`)
)

// IDs holds topics' ids by name. An id is empty on brokers that have none.
type IDs map[string]string

// A destination is a topic that gets records, as it was when it was first made ready.
type destination struct {
	name, id string
	// routed says that only a record has named it. Its owner may delete such a
	// topic once no more records come, as with topics that are named after a day.
	routed bool
}

// written remembers where records go. Produce requests name their topics, so one
// that is deleted and created anew takes records as if nothing had happened. It has
// a lock of its own, as commits must not wait for a topic to be created.
type written struct {
	mu          sync.Mutex
	partitions  int
	deadLetters []destination            // one, or none
	byInput     map[string][]destination // in the order of their first use
	earlier     map[string][]destination // those of earlier runs that are still there
	retired     map[string]bool          // routed outputs whose deletion has been logged
}

func newWritten() *written {
	return &written{byInput: map[string][]destination{}, earlier: map[string][]destination{}, retired: map[string]bool{}}
}

// follow forgets the outputs of topics that are no longer inputs.
func (w *written) follow(layout Layout) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.partitions = len(layout.Partitions())
	isGone := func(input string, _ []destination) bool { return layout[input] == 0 }
	maps.DeleteFunc(w.byInput, isGone)
	maps.DeleteFunc(w.earlier, isGone)
}

// add keeps the first id that it gets for an output.
func (w *written) add(input string, output Output, routed bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !slices.ContainsFunc(w.byInput[input], func(d destination) bool { return d.name == output.Name }) {
		w.byInput[input] = append(w.byInput[input], destination{output.Name, output.id, routed})
	}
}

func (w *written) setDeadLetters(output Output) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.deadLetters = []destination{{name: output.Name, id: output.id}}
}

func (w *written) all() []destination {
	w.mu.Lock()
	defer w.mu.Unlock()
	all := slices.Clone(w.deadLetters)
	for _, input := range slices.Sorted(maps.Keys(w.byInput)) {
		all = append(all, w.byInput[input]...)
	}
	return all
}

// retire reports whether this is the first call for the name.
func (w *written) retire(name string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	first := !w.retired[name]
	w.retired[name] = true
	return first
}

// IDs returns the topics that have got an input's records, as many as an offset has room for.
func (o *Outputs) IDs(input string) IDs {
	w := o.written
	w.mu.Lock()
	defer w.mu.Unlock()
	own := w.byInput[input]
	first := min(1, len(own))
	room := min(maxIDBytesEach, maxIDBytesInAll/max(1, w.partitions))
	ids := IDs{}
	for _, destinations := range [][]destination{own[:first], w.deadLetters, own[first:], w.earlier[input]} {
		for _, d := range destinations {
			if _, listed := ids[d.name]; listed {
				continue
			}
			room -= len(d.name) + len(d.id) + idPunctuation
			if room < 0 {
				return ids
			}
			ids[d.name] = d.id
		}
	}
	return ids
}

// Earlier is what one committed offset says about where its input's records went.
type Earlier struct {
	Input string
	IDs   IDs
}

// Recall warns of each topic that earlier runs wrote and that has been deleted since,
// as the records before the group's offsets are not read again. Call it before [Outputs.Prepare].
func (o *Outputs) Recall(ctx context.Context, offsets []Earlier) error {
	type use struct {
		input string
		destination
	}
	uses := map[use]bool{}
	names := map[string]bool{}
	for _, e := range offsets {
		ids := e.IDs
		if len(ids) == 0 && !o.rules.Routed { // release 1 stored none, and did create this output
			ids = IDs{o.rules.Template.Expand(e.Input): ""}
		}
		for name, id := range ids {
			if CheckName(name) == nil {
				uses[use{e.Input, destination{name: name, id: id}}] = true
				names[name] = true
			}
		}
	}
	if len(names) == 0 {
		return nil
	}
	var m kafka.Metadata
	if err := o.target.Retry(ctx, "find the outputs of earlier runs", func() (err error) {
		m, err = o.target.Metadata(ctx, slices.Collect(maps.Keys(names)))
		return err
	}); err != nil {
		return err
	}
	o.written.mu.Lock()
	defer o.written.mu.Unlock()
	lost := map[string]bool{}
	for u := range uses {
		if now := m.Topics[u.name]; isMissing(now) || u.isReplacedBy(now) {
			lost[u.name] = true
		} else {
			o.written.earlier[u.input] = append(o.written.earlier[u.input], u.destination)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(lost)) {
		o.target.Log.Warn("a topic that this group wrote to has been deleted since, and the records before the group's offsets are not written to it again; "+
			"to fill it from the start, use a new --name", "topic", name)
	}
	return nil
}

func isMissing(t kafka.Topic) bool {
	return errors.Is(t.Err, kafka.ErrUnknownTopic) || errors.Is(t.Err, kafka.ErrDeleted)
}

func (d destination) isReplacedBy(t kafka.Topic) bool {
	id := t.ID.String()
	return d.id != "" && id != "" && id != d.id
}

// ErrLost marks an output that was deleted with the records that this run had written to it.
var ErrLost = errors.New("it has lost the records that were written to it, and a new run goes on from the group's offsets; to fill it from the start, use a new --name")

// Verify returns an [ErrLost] if a topic that this run writes to has been deleted. A broker
// that is catching up can deny a topic, so one that has only just gone missing is
// a [*MissingError]. Any other error says that Kafka could not be asked.
func (o *Outputs) Verify(ctx context.Context) error {
	destinations := o.written.all()
	if len(destinations) == 0 {
		return nil
	}
	names := map[string]bool{}
	for _, d := range destinations {
		names[d.name] = true
	}
	m, err := o.target.Metadata(ctx, slices.Collect(maps.Keys(names)))
	if err != nil {
		return err
	}
	var missing error
	for _, d := range destinations {
		now := m.Topics[d.name]
		deleted := errors.Is(now.Err, kafka.ErrDeleted)
		switch {
		case d.isReplacedBy(now):
			return fmt.Errorf("topic %s was deleted and created anew while the stream ran: %w", d.name, ErrLost)
		case d.routed:
			if deleted && o.written.retire(d.name) {
				o.target.Log.Warn("a topic that records were routed to has been deleted; the stream ends if another record is routed there", "topic", d.name)
			}
		case deleted:
			return fmt.Errorf("topic %s was deleted while the stream ran: %w", d.name, ErrLost)
		case isMissing(now):
			missing = &MissingError{d.name}
		}
	}
	return missing
}

// MissingError names an output that a broker does not know.
type MissingError struct{ topic string }

func (e *MissingError) Error() string {
	return fmt.Sprintf("topic %s is missing, so it was probably deleted while the stream ran: %v", e.topic, ErrLost)
}
