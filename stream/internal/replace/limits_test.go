package replace

import (
	"strconv"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/kmend/kmend/host/explain"
)

func TestOffsetsBeyondTheLimitsAreNotKept(t *testing.T) {
	for _, c := range []struct {
		start, end int64
		says       string
	}{
		{maxLeadIn, maxLeadIn + maxGaps, ""},
		{0, maxGaps + 1, "100001 unused offsets, and the limit is 100000"},
		{maxLeadIn + 1, maxLeadIn + 1, "the limit is 10000000000"},
	} {
		s := survey{starts: []int64{c.start}, ends: []int64{c.end}}
		s.checkGaps()
		if got := strings.Join(s.Refusals, "; "); !strings.Contains(got, c.says) || (got == "") != (c.says == "") {
			t.Errorf("the offsets %d to %d give %q", c.start, c.end, got)
		}
	}
}

func TestAStateBeyondTheLimitIsRefused(t *testing.T) {
	t.Parallel()
	r := newRig(t, false)
	r.withAdmin(func(admin *kadm.Client) {
		var next kadm.Offsets
		const noteSize = 32_000
		next.Add(kadm.Offset{Topic: topic, At: 1, LeaderEpoch: -1, Metadata: strings.Repeat("m", noteSize)})
		for i := range maxStateBytes/noteSize + 1 {
			r.must(admin.CommitAllOffsets(r.Context(), strconv.Itoa(i), next))
		}
	})
	_, err := r.run()
	r.requireError(err, explain.ErrRefused, "bytes to note, and the limit is 4194304")
	r.requireAlone(true)
}
