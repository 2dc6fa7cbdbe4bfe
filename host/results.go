package host

import (
	"slices"

	"github.com/kmend/kmend/sdk/wire"
)

// keptReply is the largest reply whose memory serves again. A larger one held a rare huge record.
const keptReply = 4 * frameSize

// Results is the memory of the outcomes of [Chain.MendInto], so that a changed record costs
// no allocation. The zero value is ready. It serves one call at a time.
type Results struct {
	outcomes  []Outcome
	lastCount int // how many the call before had
	// replies has the frames in which the outcomes' new bytes lie and, beyond its length, those of earlier calls.
	replies [][]byte
}

func (r *Results) reset() {
	r.lastCount = len(r.outcomes)
	r.outcomes = r.outcomes[:0]
	for i, reply := range r.replies {
		if cap(reply) > keptReply {
			r.replies[i] = nil
		}
	}
	r.replies = r.replies[:0]
}

// nextReply returns memory that no outcome refers to, or nil.
func (r *Results) nextReply() []byte {
	if n := len(r.replies); n < cap(r.replies) {
		return r.replies[:n+1][n]
	}
	return nil
}

func (r *Results) keepReply(frame []byte) { r.replies = append(r.replies, frame) }

// finish returns the outcomes by rising index, without those whose changes have cancelled out.
func (r *Results) finish(records []Record) []Outcome {
	if count := len(r.outcomes); count < r.lastCount {
		clear(r.outcomes[count:r.lastCount]) // or they would keep that call's records in memory
	}
	kept := 0
	inOrder := true
	for i := range r.outcomes {
		o := &r.outcomes[i]
		if o.Action == Changed && wire.Same(&o.Record, &records[o.Index]) {
			continue
		}
		if kept > 0 && r.outcomes[kept-1].Index > o.Index {
			inOrder = false
		}
		if kept < i {
			r.outcomes[kept] = *o
		}
		kept++
	}
	outcomes := r.outcomes[:kept]
	if !inOrder {
		slices.SortFunc(outcomes, func(a, b Outcome) int { return a.Index - b.Index })
	}
	return outcomes
}
