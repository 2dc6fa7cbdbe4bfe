package main

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const demoSegment = "logdir/orders-0/00000000000000000000.log"

// besideLogDir moves the test to a new folder that has a copy of the demo's log dir, and some files.
func besideLogDir(t *testing.T, files map[string]string) {
	t.Helper()
	dir := t.TempDir()
	err := os.CopyFS(filepath.Join(dir, "logdir"), os.DirFS("../../examples/demo/logdir"))
	t.Chdir(dir)
	for name, content := range files {
		err = errors.Join(err, os.WriteFile(name, []byte(content), 0o600))
	}
	if err != nil {
		t.Fatal(err)
	}
}

func wantRun(t *testing.T, line string, code int, says string) {
	t.Helper()
	var out, log bytes.Buffer
	if got := run(context.Background(), strings.Fields(line), strings.NewReader(""), &out, &log); got != code || !strings.Contains(out.String()+log.String(), says) {
		t.Errorf("%q gave exit %d and\n%s%s\nwant exit %d and %q", line, got, &out, &log, code, says)
	}
}

func TestRowsWithoutAnItemAreCounted(t *testing.T) {
	besideLogDir(t, map[string]string{"list.csv": "name,email\nAnna,\n,\n\nname,email\nBert,NULL\nCleo,cleo@example.test\n"})
	for _, flag := range []string{"--id-file", "--key-file", "--secret-file"} {
		says := "2 rows with nothing in --column, in " + flag + " number 1"
		wantRun(t, "scan --data-dir logdir --topic orders --column email --receipt r.json "+flag+" list.csv", 0, says)
		if receipt, _ := os.ReadFile("r.json"); !bytes.Contains(receipt, []byte(says)) {
			t.Errorf("the receipt lacks %q:\n%s", says, receipt)
		}
	}
}

func TestVerifySuggestsARepairOfItsSelection(t *testing.T) {
	besideLogDir(t, nil)
	segment, err := os.ReadFile(demoSegment)
	if err != nil {
		t.Fatal(err)
	}
	segment[80] ^= 1
	if err := os.WriteFile(demoSegment, segment, 0o600); err != nil {
		t.Fatal(err)
	}
	wantRun(t, "verify --data-dir logdir --topic orders --partition 0", 4, " repair --topic orders --partition 0 --data-dir ")
}

func TestOnlyYesIsYes(t *testing.T) {
	for answer, want := range map[string]bool{"yes\n": true, " YES\r\n": true, "y\n": false, "\n": false} {
		a := &app{stdin: strings.NewReader(answer), stderr: new(bytes.Buffer)}
		if got, err := a.ask(context.Background(), "Type yes to go on: "); got != want || err != nil {
			t.Errorf("%q gave %v, %v", answer, got, err)
		}
	}
}
