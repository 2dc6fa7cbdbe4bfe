package served

import (
	"fmt"
	"strings"
	"testing"
)

// No checksum covers a batch's offset, length, epoch or magic. Whichever byte is damaged, a scan
// ends, and it finds as many records as were written or has a problem.
func FuzzDamagedAnswers(f *testing.F) {
	for _, at := range []uint16{0, 7, 11, 16, 30} {
		f.Add(uint8(1), at, byte(0x41))
	}
	f.Add(uint8(3), uint16(7), byte(0x33)) // moves the last batch across the end of the log
	f.Add(uint8(1), uint16(7), byte(0x50)) // moves an early batch to the end
	f.Fuzz(func(t *testing.T, which uint8, at uint16, flip byte) {
		log := []stored{batchOf(0, 9, 1), batchOf(10, 19, 1), batchOf(20, 29, 1), batchOf(30, 99, 1)}
		raw := log[int(which)%len(log)].raw
		raw[int(at)%len(raw)] ^= flip
		r := newRig(t)
		r.script(log...)
		o, err := r.scan()
		found := 0
		for run := range strings.FieldsSeq(o.records) {
			var first, last int
			_, _ = fmt.Sscanf(run, "t/0:%d-%d", &first, &last)
			found += last - first + 1
		}
		if err != nil || found != 100 && len(o.problems) == 0 {
			t.Errorf("got the records %s, the problems %q and %v", o.records, o.problems, err)
		}
	})
}
