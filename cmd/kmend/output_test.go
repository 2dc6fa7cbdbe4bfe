package main

import (
	"bytes"
	"encoding/json"
	"io"
	"strings"
	"syscall"
	"testing"
)

func TestJSONLogsEscapeWhatTerminalsObey(t *testing.T) {
	const obeyed = "\x1b\x7f\u0085\u009b\u061c\u200f\u2028\u202e\u2066"
	var stderr bytes.Buffer
	a := &app{stderr: &stderr, jsonLog: true}
	a.newLogger().Info("é"+obeyed, "name"+obeyed, obeyed)
	var entry map[string]string
	if err := json.Unmarshal(stderr.Bytes(), &entry); err != nil {
		t.Fatal(err)
	}
	if strings.ContainsAny(stderr.String(), obeyed) || entry["msg"] != "é"+obeyed || entry["name"+obeyed] != obeyed {
		t.Errorf("got %+q", stderr.String())
	}
}

type failingWriter struct{ err error }

func (w failingWriter) Write([]byte) (int, error) { return 0, w.err }

func TestOnlyRecordsMayGoToAClosedPipe(t *testing.T) {
	const dir = " --log-level warn --data-dir ../../examples/demo/logdir"
	for _, c := range []struct {
		line string
		err  error
		code int
	}{
		{"dump" + dir, syscall.EPIPE, 141},
		{"dump" + dir, syscall.ENOSPC, exitFailed},
		{"scan --regex no-such-text" + dir, syscall.EPIPE, exitFailed},
	} {
		var stderr bytes.Buffer
		code := run(t.Context(), strings.Fields(c.line), io.MultiReader(), failingWriter{c.err}, &stderr)
		if code != c.code || (stderr.Len() == 0) != (c.code == 141) {
			t.Errorf("%s with %v: exit %d and %q", c.line, c.err, code, stderr.String())
		}
	}
}
