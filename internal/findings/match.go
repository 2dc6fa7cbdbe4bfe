package findings

import "github.com/kmend/kmend/host/locate"

// Match says where a selected record is, and never what it holds.
type Match struct {
	Topic     string
	Partition int32
	Offset    int64
	// Timestamp is in milliseconds, or -1.
	Timestamp int64
	// File is empty where records come from a broker.
	File string
	// Where are the places that the plugins would change, or else those that hold
	// a secret, a listed value or a selected key.
	Where []locate.Place
	// Dropped says that the plugins would drop the record.
	Dropped bool
}

// maxWaiting bounds the memory of the matches that wait for their turn. Beyond it
// the order is given up: a worker that waited instead could be holding the lock
// for large batches, which the first unit's worker needs.
const maxWaiting = 50_000

// matchOrder passes on the matches of units that are read at once as if they
// were read in turn.
type matchOrder struct {
	onMatch func(Match)
	// units are those whose turn has not ended. The matches of the first need not wait.
	units   []*Unit
	ended   map[*Unit]bool
	waiting map[*Unit][]Match
	count   int // of all waiting matches
}

func newMatchOrder(units []*Unit, onMatch func(Match)) matchOrder {
	return matchOrder{onMatch: onMatch, units: units, ended: map[*Unit]bool{}, waiting: map[*Unit][]Match{}}
}

func (o *matchOrder) add(unit *Unit, m Match) {
	if len(o.units) == 0 || unit == o.units[0] {
		o.onMatch(m)
		return
	}
	o.waiting[unit] = append(o.waiting[unit], m)
	o.count++
	if o.count > maxWaiting {
		o.releaseAll()
	}
}

func (o *matchOrder) end(unit *Unit) {
	o.ended[unit] = true
	for len(o.units) > 1 && o.ended[o.units[0]] {
		delete(o.ended, o.units[0])
		o.units = o.units[1:]
		o.release(o.units[0])
	}
}

func (o *matchOrder) releaseAll() {
	for _, unit := range o.units {
		o.release(unit)
	}
}

func (o *matchOrder) release(unit *Unit) {
	for _, m := range o.waiting[unit] {
		o.onMatch(m)
	}
	o.count -= len(o.waiting[unit])
	delete(o.waiting, unit)
}
