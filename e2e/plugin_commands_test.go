package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kmend/kmend/e2e/internal/kmend"
	"github.com/kmend/kmend/e2e/internal/suite"
)

func TestListAndDescribe(t *testing.T) {
	t.Parallel()
	broken := writeFile(t, "kmend-plugin-broken", "#!/bin/sh\nexit 1\n")
	suite.Must(t, os.Chmod(broken, 0o700))
	list := kmend.Run(t, 0, "plugin", "list", "--plugin-path", filepath.Dir(broken))
	list.Says("kmend-plugin-broken", "exited before the handshake")
	if !strings.Contains(list.Stdout, "\nstrip-null ") {
		t.Errorf("strip-null is not listed\n%v", list)
	}

	one := kmend.Run(t, 0, "plugin", "describe", "StripNull", "--json")
	if p := one.Lines("plugin"); len(p) != 1 || p[0].Name != "strip-null" || !strings.Contains(one.Stdout, `{"key":"escapes","type":"boolean","default":"false",`) {
		t.Errorf("want strip-null and its settings\n%v", one)
	}
	kmend.Run(t, 2, "plugin", "describe", "strip-nul").Says(`did you mean "strip-null"`)
}

func TestTryTakesWhatDumpPrints(t *testing.T) {
	t.Parallel()
	dump := kmend.Run(t, 0, "dump", "--data-dir", suite.Root(t, "examples", "demo", "logdir"), "--topic", "orders").Stdout
	const dirty = `ring\\u0000 twice\"`
	if !strings.Contains(dump, dirty) {
		t.Fatalf("the dump has no NUL:\n%s", dump)
	}
	try := func(args ...string) string {
		return kmend.Pipe(t, dump, append([]string{"plugin", "try", "--updater", "strip-null"}, args...)...).Finish(0).Stdout
	}
	if got := try(); got != strings.ReplaceAll(dump, `\\u0000`, "") {
		t.Errorf("got\n%s", got)
	}
	if got := try("--same-size"); !strings.Contains(got, `ring twice\"      }`) {
		t.Errorf("with --same-size, got\n%s", got)
	}
}

func TestTryReportsFailedRecordsAndWrongLines(t *testing.T) {
	t.Parallel()
	const two = `{"value":"hunter2"}` + "\n" + `{"value":"b"}` + "\n"
	for says, args := range map[string][]string{
		"failed on purpose":                 {"--updater", "saboteur", "--set", "fault=error"},
		"the value from 7 bytes to 10 byte": {"--updater", "resize", "--set", "how=grow", "--same-size"},
	} {
		run := kmend.Pipe(t, two, append([]string{"plugin", "try", "--set", "at=0"}, args...)...).Finish(4)
		run.Says("offset 0", says)
		run.Hides("hunter2")
		if strings.Count(run.Stdout, "\n") != 1 || !strings.Contains(run.Stdout, `"offset":1`) {
			t.Errorf("want only the second record\n%v", run)
		}
	}
	kmend.Pipe(t, two+"oops\n", "plugin", "try", "--updater", "destroy").Finish(2).Says("line 3")
	kmend.Run(t, 0, "plugin", "try", "--updater", "destroy").Says("held no record")
}

func TestCheckGivesEachVerdict(t *testing.T) {
	t.Parallel()
	binary := filepath.Join(kmend.Install(t), "kmend-plugin-test")
	const failing = `{"offset":900,"value":"a"}` + "\n"
	const sound = "inline=pass deterministic=pass shared_memory=pass "
	for _, c := range []struct {
		code       int
		args, want string
	}{
		{0, "saboteur", sound + "same_size=yes idempotent=yes"},
		{0, "resize --set at=4 --set how=grow", sound + "same_size=no idempotent=no"},
		{1, "saboteur --set at=900 --set fault=error --records " + writeFile(t, "in.jsonl", failing), "inline=pass records=fail deterministic=pass shared_memory=pass same_size=yes idempotent=yes"},
		{0, "saboteur --set at=900 --set fault=error --records " + writeFile(t, "in.jsonl", failing+`{"offset":901,"value":"b"}`), sound + "same_size=yes idempotent=yes"},
		{1, "saboteur --set at=1 --set fault=panic", "inline=fail"},
		{1, "saboteur --set at=1 --set fault=kill --set once=true --set mark=" + filepath.Join(t.TempDir(), "mark"), "inline=fail"},
		{1, "saboteur --set at=4 --set fault=vary", "inline=pass deterministic=fail shared_memory=fail same_size=no idempotent=no"},
	} {
		run := kmend.Run(t, c.code, append([]string{"plugin", "check", binary, "--json", "--updater"}, strings.Fields(c.args)...)...)
		var got []string
		for _, l := range run.Lines("check") {
			got = append(got, l.Check+"="+l.Verdict)
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("want %s\n%v", c.want, run)
		}
	}
	if run := kmend.Run(t, 4, "plugin", "check", filepath.Join(filepath.Dir(binary), "kmend-plugin-redact")); !strings.Contains(run.Stdout, "give it settings with --set") {
		t.Errorf("redact was not skipped\n%v", run)
	}
}

func TestACrashShowsThePluginsLastLine(t *testing.T) {
	t.Parallel()
	for range 10 {
		for _, fault := range []string{"exit", "kill"} {
			run := kmend.Pipe(t, `{"value":"a"}`, "plugin", "try", "--log-level", "error", "--updater", "saboteur",
				"--set", "at=0", "--set", "fault="+fault, "--set", "say=out of luck").Finish(1)
			run.Says("its last output:", "out of luck")
		}
	}
}
