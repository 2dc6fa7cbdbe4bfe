package topics

import (
	"errors"
	"fmt"
	"regexp"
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

func TestWhichOutputsAreAdmitted(t *testing.T) {
	byPattern := Inputs{Pattern: regexp.MustCompile(`^a.*$`)}
	for _, c := range []struct {
		rules        Rules
		input, topic string
		want         string
	}{
		{Rules{}, "a", "out", "<nil>"},
		{Rules{}, "b", "out", "would mix topics a and b"},
		{Rules{Merge: true}, "b", "out", "<nil>"},
		{Rules{Inputs: byPattern}, "a", "a.clean", "is also an input"},
		{Rules{Inputs: byPattern, Elsewhere: true}, "a", "a.clean", "<nil>"},
		{Rules{DeadLetters: "dead", Elsewhere: true}, "a", "dead", "is also the dead-letter topic"},
	} {
		o := NewOutputs(c.rules, nil, nil)
		if err := o.admit("a", "out"); err != nil {
			t.Fatal(err)
		}
		if got := fmt.Sprint(o.admit(c.input, c.topic)); !strings.Contains(got, c.want) {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}

func TestARouteThatAPluginInventedIsNotQuoted(t *testing.T) {
	o := NewOutputs(Rules{Template: placeholder, Inputs: Inputs{Pattern: regexp.MustCompile(`^in.*$`)}}, nil, nil)
	for _, topic := range []string{"hunter2 x", "in-hunter2"} {
		if _, err := o.For(t.Context(), "in", topic); !errors.Is(err, ErrBadRoute) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v", err)
		}
	}
}
