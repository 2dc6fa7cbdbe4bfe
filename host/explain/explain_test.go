package explain

import (
	"errors"
	"io"
	"os/exec"
	"strings"
	"testing"
)

func TestKinds(t *testing.T) {
	err := Usagef("reading: %w", io.EOF)
	if err.Error() != "reading: EOF" || !errors.Is(err, ErrUsage) || !errors.Is(err, io.EOF) || errors.Is(err, ErrRefused) {
		t.Errorf("%v has the wrong text or kind", err)
	}
}

func TestDidYouMean(t *testing.T) {
	known := []string{"destroy", "destroy-key", "strip-null", "orders-eu", "orders-us", "ab"}
	for wrong, want := range map[string]string{
		"destrroy":   ` (did you mean "destroy"?)`,
		"STRIP_NULL": ` (did you mean "strip-null"?)`,
		"orders":     ` (did you mean "orders-eu" or "orders-us"?)`,
		"payments":   "",
		"xy":         "",
		"":           "",
	} {
		if got := DidYouMean(wrong, known); got != want {
			t.Errorf("%q gives %q, want %q", wrong, got, want)
		}
	}
}

func TestText(t *testing.T) {
	if got, want := Text("é \"a\\b\"\x1b[2J\n\xff\u202e"), `é "a\b"\x1b[2J\n\xff\u202e`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestCommandSurvivesAShell(t *testing.T) {
	words := []string{"a b", "it's", "${topic}", "", "*", "`x`;"}
	out, err := exec.Command("sh", "-c", Command(append([]string{"printf", "%s|"}, words...)...)).Output()
	if want := strings.Join(words, "|") + "|"; err != nil || string(out) != want {
		t.Errorf("got %q, %v; want %q", out, err, want)
	}
}
