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

func TestNoFlagWritesOverAnotherFileOrIntoALogDir(t *testing.T) {
	besideLogDir(t, map[string]string{"ids.txt": "anna@example.test", "key": strings.Repeat("0123456789abcdef", 4)})
	// The run does not read this log dir, whose partition is a link to another disk.
	err := errors.Join(os.Mkdir("other", 0o700), os.Mkdir("disk", 0o700), os.WriteFile("other/meta.properties", nil, 0o600),
		os.Symlink("../disk", "other/orders-0"), os.Symlink(demoSegment, "link"))
	if err != nil {
		t.Fatal(err)
	}
	const scan = "scan --data-dir logdir --id-file ids.txt "
	for range 2 { // each replaces its own kind
		wantRun(t, scan+"--id-report ids.csv --receipt receipt.json", 0, "")
		wantRun(t, "receipts receipt.json --report page.html", 0, "")
	}
	wantRun(t, scan+"--id-report new --receipt ./new", 2, "another flag names that file")
	wantRun(t, "scan --data-dir logdir --id-report ids.csv --id-file ids.csv --column id", 2, "another flag names that file")
	if err := os.Link("key", "old.key"); err != nil {
		t.Fatal(err)
	}

	for command, own := range map[string]string{
		scan + "--id-report ": "ids.csv", scan + "--receipt ": "receipt.json", "receipts receipt.json --report ": "page.html",
		"rewrite --data-dir logdir --id-file ids.txt --pseudonym-key-file key --backup ": "", "repair --data-dir logdir --yes --salvage ": "",
	} {
		for _, path := range []string{"old.key", "ids.csv", "receipt.json", "page.html", demoSegment, "link", "logdir/new", "other/new", "other/orders-0/new"} {
			if path == own {
				continue
			}
			before, errBefore := os.ReadFile(path)
			var out bytes.Buffer
			code := run(context.Background(), strings.Fields(command+path), strings.NewReader(""), &out, &out)
			after, errAfter := os.ReadFile(path)
			if code != 2 && code != 5 || !strings.Contains(out.String(), "choose another") || !bytes.Equal(before, after) || (errBefore == nil) != (errAfter == nil) {
				t.Errorf("%q was not refused with nothing touched: exit %d\n%s", command+path, code, &out)
			}
		}
	}
}

func TestAnInterruptionIsInPlainWords(t *testing.T) {
	besideLogDir(t, nil)
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	var out bytes.Buffer
	if run(ctx, []string{"verify", "--data-dir", "logdir"}, nil, &out, &out); !strings.Contains(out.String(), "interrupted; not everything") {
		t.Errorf("got %s", &out)
	}
}
