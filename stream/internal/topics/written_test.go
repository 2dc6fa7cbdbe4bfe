package topics

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
)

func TestIDsFitInACommit(t *testing.T) {
	id := strings.Repeat("i", 22)
	for _, partitions := range []int{1, 100, 1000} {
		o := NewOutputs(Rules{}, nil, nil)
		o.Follow(Layout{"in": partitions})
		for i := range 500 {
			o.written.add("in", Output{Name: fmt.Sprint("out", i), id: id}, i > 0)
		}
		o.written.setDeadLetters(Output{Name: "dead", id: id})
		ids := o.IDs("in")
		text, err := json.Marshal(ids)
		if err != nil || len(text) > 3000 || len(text)*partitions > 300_000 || ids["out0"] != id || ids["dead"] != id || ids["out1"] != id {
			t.Errorf("%d partitions: %d bytes, %v, %v", partitions, len(text), ids, err)
		}
	}
}
