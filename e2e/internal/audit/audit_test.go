package audit

import (
	"fmt"
	"testing"
)

func TestEveryKindOfFaultIsCaught(t *testing.T) {
	for _, c := range []struct {
		numbers []int
		extra   []byte
		want    string
	}{
		{[]int{0, 1, 2}, nil, "{3 0 0 0 0 []} true true"},
		{[]int{0, 2}, nil, "{2 1 0 0 0 [0/1]} false false"},
		{[]int{0, 1, 0, 1, 2}, nil, "{5 0 2 0 0 []} true false"},
		{[]int{0, 2, 1}, nil, "{3 0 0 1 0 []} false false"},
		{[]int{0, 1, 2}, Dirty(0, 0), "{4 0 0 0 1 []} false false"},
		{[]int{0, 1, 2}, Clean(1, 0), "{4 0 0 0 1 []} false false"},
	} {
		a := New(1, 3)
		for _, n := range c.numbers {
			a.See(0, Clean(0, n))
		}
		if c.extra != nil {
			a.See(0, c.extra)
		}
		if r := a.Report(); fmt.Sprint(r, r.Sound(false), r.Sound(true)) != c.want {
			t.Errorf("%v and %s: got %+v, want %s", c.numbers, c.extra, r, c.want)
		}
	}
}
