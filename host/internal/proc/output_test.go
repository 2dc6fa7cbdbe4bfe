package proc

import (
	"log/slog"
	"slices"
	"strings"
	"testing"
)

type silent struct{ Reporter }

func (silent) Logger() *slog.Logger     { return slog.New(slog.DiscardHandler) }
func (silent) Clean(text string) string { return text }

func TestALongLineIsCut(t *testing.T) {
	o := newOutput("plugin", silent{})
	o.relay(strings.NewReader(strings.Repeat("a", 10*maxLine) + "\nnext\n"))
	if !slices.Equal(o.tail, []string{strings.Repeat("a", maxLine), "next"}) {
		t.Errorf("got %.20q", o.tail)
	}
}

func TestTheLineBeforeAPanicIsKept(t *testing.T) {
	o := newOutput("plugin", silent{})
	o.relay(strings.NewReader("first\nlast\npanic: no\n"))
	if !slices.Equal(o.tail, []string{"last", "panic: no"}) {
		t.Errorf("got %q", o.tail)
	}
}
