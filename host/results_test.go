package host_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/kmend/kmend/host"
)

func TestReusedResultsHoldEveryFrameOfEveryStep(t *testing.T) {
	overBothTransports(t, func(t *testing.T, r *rig) {
		chain := r.open(t, steps("do=append text=! when=a", "do=append text=? when=b"))
		var results host.Results
		for round, count := range []int{3000, 10, 6000, 0, 3000} {
			values := make([]string, count)
			for i := range values {
				values[i] = fmt.Sprint(round, []string{"b", "a", "ab"}[i%3], i, strings.Repeat("x", 1000))
			}
			outcomes, err := chain.MendInto(t.Context(), records(values...), &results)
			if err != nil || len(outcomes) != count {
				t.Fatalf("round %d: %d outcomes, error %v", round, len(outcomes), err)
			}
			for i, o := range outcomes {
				if want := values[i] + []string{"?", "!", "!?"}[i%3]; o.Index != i || string(o.Record.Value) != want {
					t.Fatalf("round %d: outcome %d has index %d and the value %.20q", round, i, o.Index, o.Record.Value)
				}
			}
		}
	})
}

func TestChangedRecordsCostNoAllocationEach(t *testing.T) {
	chain := new(rig).open(t, steps("do=upper"))
	in := records(slices.Repeat([]string{"a"}, 20_000)...)
	var results host.Results
	allocations := testing.AllocsPerRun(3, func() {
		if outcomes, err := chain.MendInto(t.Context(), in, &results); err != nil || len(outcomes) != len(in) {
			t.Fatalf("%d outcomes, error %v", len(outcomes), err)
		}
	})
	if allocations > 1000 { // a call has some hundred
		t.Errorf("%v allocations for %d records", allocations, len(in))
	}
}
