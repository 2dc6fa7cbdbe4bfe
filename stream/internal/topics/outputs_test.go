package topics

import (
	"errors"
	"fmt"
	"strings"
	"testing"
)

func TestOutputsBeyondTheLimit(t *testing.T) {
	o := NewOutputs(Rules{Template: placeholder}, nil, nil)
	for i := range maxOutputs {
		if err := o.admit("in", fmt.Sprint("out", i)); err != nil {
			t.Fatal(err)
		}
	}
	if _, err := o.For(t.Context(), "in", "another"); !errors.Is(err, ErrBadRoute) || !strings.Contains(err.Error(), "limit of 10000 outputs") {
		t.Errorf("got %v", err)
	}
	if err := o.admit("in", "out0"); err != nil {
		t.Errorf("an output that is in use: %v", err)
	}
}
