package tree

// maxLost is how many values may be encoded in vain for one payload.
const maxLost = 1 << 20

const lastRank = 3

// Trials bounds the search for the branches of unions that hold a value. A branch may fail at its
// last field, and then all inside it is encoded again, so the work could double with each level.
type Trials struct{ steps, lost int }

// Step counts one value that is encoded.
func (t *Trials) Step() { t.steps++ }

// Search returns the encoding under the first of a union's branches that holds a value.
// It tries them by rising rank, from 0 to 3, and those of one rank in their order.
func (t *Trials) Search(branches int, rankOf func(branch int) int, encode func(branch int) ([]byte, bool)) ([]byte, bool) {
	for rank := range lastRank + 1 {
		for branch := range branches {
			if rankOf(branch) != rank {
				continue
			}
			if t.lost > maxLost {
				return nil, false
			}
			before := t.steps
			if encoded, ok := encode(branch); ok {
				return encoded, true
			}
			t.lost += max(0, t.steps-before-1) // a branch that fails at once costs nothing
		}
	}
	return nil, false
}
