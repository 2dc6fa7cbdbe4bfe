package e2e

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/kmend/kmend/e2e/internal/kmend"
	"github.com/kmend/kmend/e2e/internal/suite"
	"github.com/kmend/kmend/internal/testlog"
	"github.com/kmend/kmend/sdk/wire"
)

// shellUser types commands into a shell, in a folder that has the log dir "my logs" and the list leak.txt.
type shellUser struct {
	t          *testing.T
	dir, bin   string
	onTerminal bool
	// answer is what the user types into the terminal.
	answer string
	// logs is set if the user expects log lines on the terminal.
	logs bool
}

const myLogs = " --data-dir 'my logs'"

// newShellUser starts with a log dir whose topic orders has one batch of these values.
func newShellUser(t *testing.T, onTerminal bool, values ...string) *shellUser {
	u := &shellUser{t: t, dir: t.TempDir(), bin: kmend.Install(t), onTerminal: onTerminal}
	suite.Must(t, os.CopyFS(filepath.Join(u.dir, "my logs"), os.DirFS(suite.Root(t, "examples", "demo", "logdir"))))
	suite.Must(t, os.WriteFile(filepath.Join(u.dir, "leak.txt"), []byte(leaked+"\n"), 0o600))
	u.store("orders-0", "key", values...)
	return u
}

func (u *shellUser) segment(folder string) string {
	return filepath.Join(u.dir, "my logs", folder, "00000000000000000000.log")
}

func (u *shellUser) store(folder, key string, values ...string) {
	var records []wire.Record
	for i, value := range values {
		records = append(records, wire.Record{Offset: int64(i), Timestamp: time.Now().Add(-time.Hour).UnixMilli(), Key: []byte(key), Value: []byte(value)})
	}
	suite.Must(u.t, os.WriteFile(u.segment(folder), testlog.Batch(records...), 0o600))
}

func (u *shellUser) holds(folder, text string) bool {
	return strings.Contains(fileText(u.t, u.segment(folder)), text)
}

// openTerminal returns the two ends of a pseudo-terminal.
func openTerminal(t *testing.T) (user, program *os.File) {
	user, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	suite.Must(t, err)
	t.Cleanup(func() { _ = user.Close() })
	suite.Must(t, unix.IoctlSetPointerInt(int(user.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetInt(int(user.Fd()), unix.TIOCGPTN)
	suite.Must(t, err)
	suite.Must(t, unix.IoctlSetWinsize(int(user.Fd()), unix.TIOCSWINSZ, &unix.Winsize{Row: 24, Col: 100}))
	program, err = os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	suite.Must(t, err)
	return user, program
}

// run returns all that a command line printed. A text that starts with "!" must not be in that, and any other must.
func (u *shellUser) run(code int, line string, texts ...string) string {
	u.t.Helper()
	cmd := exec.Command("sh", "-c", line)
	cmd.Dir = u.dir
	cmd.Env = append(os.Environ(), "KMEND_PLUGIN_PATH=", "PATH="+u.bin+":"+os.Getenv("PATH"))
	var printed []byte
	if u.onTerminal {
		user, program := openTerminal(u.t)
		cmd.Stdin = program
		cmd.Stdout = program
		cmd.Stderr = program
		suite.Must(u.t, cmd.Start())
		suite.Must(u.t, program.Close())
		_, err := user.WriteString(u.answer + "\n")
		suite.Must(u.t, err)
		printed, _ = io.ReadAll(user) // a terminal's output ends with an error
		_ = cmd.Wait()                // the code is judged below
	} else {
		printed, _ = cmd.CombinedOutput()
	}
	output := strings.ReplaceAll(string(printed), "\r\n", "\n")
	if got := cmd.ProcessState.ExitCode(); got != code {
		u.t.Fatalf("$ %s\nexit code %d, want %d\n%s", line, got, code, output)
	}
	for _, text := range texts {
		if text, unwanted := strings.CutPrefix(text, "!"); strings.Contains(output, text) == unwanted {
			u.t.Errorf("$ %s\n%q is there: %t\n%s", line, text, unwanted, output)
		}
	}
	if u.onTerminal && (strings.Count(output, "Next:") > 1 || strings.Contains(output, "  - ") || !u.logs && strings.Contains(output, "level=")) {
		u.t.Errorf("$ %s\nthere is more than the result and one step:\n%s", line, output)
	}
	return output
}

// printed returns the first command of a name that an output tells the user to run.
func (u *shellUser) printed(name, output string) string {
	u.t.Helper()
	command := regexp.MustCompile(`kmend ` + name + ` --.*`).FindString(output)
	if command == "" {
		u.t.Fatalf("no %s command in\n%s", name, output)
	}
	return command
}

func TestPrintedCommandsWork(t *testing.T) {
	t.Parallel()
	people := []string{`{"uid":7,"mail":"a@x.test","token":"` + leaked + `"}`, `{"uid":8,"mail":"b@x.test","token":"none"}`}
	for name, follow := range map[string]func(*shellUser){
		"a secret, since a time": func(u *shellUser) {
			found := u.run(3, "kmend scan --secret-file leak.txt --since 7d --receipt first.json"+myLogs, "rotate it", "!7d", "!no timestamps")
			mended := u.run(0, u.printed("rewrite", found)+" --receipt second.json", "changed 1, left 0", "Start this broker", "!earlier run")
			u.run(0, u.printed("scan", mended)+" --receipt third.json", "Clean")
			u.run(0, "kmend receipts first.json second.json third.json", "Clean")
		},
		"a backup": func(u *shellUser) {
			const rewrite, kept = "kmend rewrite --secret-file leak.txt" + myLogs, `my backup" of broker 1, which still holds what was removed`
			u.run(2, rewrite+" --backup ''", "is empty")
			u.run(2, rewrite+" --backup same --receipt ./same", "another flag")
			mended := u.run(0, rewrite+" --backup 'my backup' --receipt first.json", kept)
			u.run(0, "kmend receipts first.json", kept)
			undo := regexp.MustCompile(`kmend undo .*`).FindString(mended)
			u.run(0, undo+" --dry-run --json --log-level warn", `"batches_restored":1`)
			if refused := u.run(5, undo); !u.onTerminal {
				undo = regexp.MustCompile(`kmend undo .*`).FindString(refused)
			}
			u.answer = "yes"
			undone := u.run(0, undo, "Put back 1 batch")
			u.run(0, regexp.MustCompile(`kmend undo .*`).FindString(undone), "already as before 1", "Keep this receipt")
			u.run(4, "kmend receipts first.json undo.json", "[undone] undo.json", "cover 0 of")
			u.run(3, "kmend scan --secret-file leak.txt"+myLogs)
			u.store("orders-0", "key", "other", "values")
			u.run(4, undo, "[changed] orders-0, 1 batch within offsets 0 to 1")
		},
		"an address by a regex": func(u *shellUser) {
			command := u.printed("rewrite", u.run(3, `kmend scan --regex 'a@x\.test'`+myLogs, "!rotate"))
			u.run(2, command, "put that value in its place")
			u.run(0, strings.Replace(command, "<as before>", `a@x\.test`, 1), "changed 1, left 0")
		},
		"a kept id":      confirmsErasure("--updater erase --set fields=mail"),
		"an erased id":   confirmsErasure("--updater erase"),
		"a masked field": confirmsErasure("--updater MaskField --set fields=mail"),
		"a blanked value, which --where cannot judge": func(u *shellUser) {
			u.run(0, "kmend rewrite --where uid=7 --updater destroy-values"+myLogs, "Start this broker", "!kmend scan")
		},
		"topics from a file": func(u *shellUser) {
			u.store("__consumer_offsets-0", "group", leaked)
			mended := u.run(0, "kmend rewrite --secret-file leak.txt --property topics=orders"+myLogs)
			u.run(0, u.printed("scan", mended), "Clean")
		},
		"a plugin and no selection": func(u *shellUser) {
			u.store("orders-0", "key", `{"a":"x\u0000"}`)
			u.store("__consumer_offsets-0", "group", `{"a":"x\u0000"}`)
			found := u.run(3, "kmend scan --updater strip-null"+myLogs, "!--allow-internal", "!rotate")
			u.run(0, u.printed("rewrite", found), "changed 1, left 0")
		},
		"Kafka's own topic": func(u *shellUser) {
			for _, topic := range []string{" --topic __consumer_offsets", ""} {
				u.store("__consumer_offsets-0", "group", leaked)
				found := u.run(3, "kmend scan --secret-file leak.txt"+topic+myLogs, "--allow-internal")
				u.run(0, u.printed("rewrite", found), "left 0")
			}
			u.run(0, "kmend scan --secret-file leak.txt"+myLogs, "Clean")
			u.store("__consumer_offsets-0", "group", leaked)
			left := u.run(4, "kmend rewrite --secret-file leak.txt"+myLogs, "!Start this broker")
			u.run(0, u.printed("rewrite", left), "changed 1, left 0")
		},
		"a guarded key": func(u *shellUser) {
			u.store("__consumer_offsets-0", leaked, leaked)
			const rewrite = "kmend rewrite --secret-file leak.txt --topic __consumer_offsets --allow-internal --since 7d" + myLogs
			u.run(4, rewrite, "!Start this broker")
			left := u.run(4, rewrite, "An earlier run had already changed 1", "!interrupted", "!no timestamps")
			u.run(0, u.printed("rewrite", left), "left 0", "!never finished")
		},
		"damage": func(u *shellUser) {
			spoil(u.t, u.segment("orders-0"), "b@x.test")
			u.store("__consumer_offsets-0", "group", leaked)
			output := u.run(4, "kmend rewrite --secret-file leak.txt --topic orders,__consumer_offsets --allow-internal"+myLogs, "[bad_crc]", "!Start this broker")
			if u.onTerminal {
				u.run(4, u.printed("verify", output), "[bad_crc]")
			}
		},
		"other brokers that are not known": func(u *shellUser) {
			suite.Must(u.t, os.RemoveAll(filepath.Join(u.dir, "my logs", "__cluster_metadata-0")))
			mended := u.run(0, "kmend rewrite --topic orders --since 7d --updater destroy-value"+myLogs, "every other broker", "!7d")
			u.store("orders-0", "key", "as on another broker")
			u.run(0, u.printed("rewrite", mended), "changed 1, left 0")
		},
		"an unknown path": func(u *shellUser) {
			const erase = " --where uid=7 --updater erase --set fields=uid,email" + myLogs
			u.run(4, "kmend scan"+erase, "[unknown_path]", "Correct the path", "!kmend rewrite")
			u.run(4, "kmend rewrite --dry-run"+erase, "A real run would write nothing")
			output := u.run(4, "kmend rewrite"+erase, "Nothing was written", "Correct the path", "!Start this broker", "!kmend scan", "!(my logs)")
			if !u.holds("orders-0", `"uid":7`) {
				u.t.Error("the record was written")
			}
			u.run(0, "kmend rewrite"+erase+" "+regexp.MustCompile(`--absent-ok \w+`).FindString(output), "changed 1, left 0")
		},
		"keys that no record has": func(u *shellUser) {
			const scan = "kmend scan --topic orders --key key --key nobody --key none" + myLogs
			says := "Of 3 keys listed, never seen: 2.\n"
			if u.onTerminal {
				says = "Of the 3 keys listed, 2 are in no visited record.\n"
			}
			u.run(3, scan, says, "!Not covered")
			u.run(3, scan+" --json --log-level warn", `"keys":{"values_listed":3,"values_never_seen":2}`)
		},
	} {
		for place, onTerminal := range map[string]bool{"in a pipe": false, "on a terminal": true} {
			t.Run(name+" "+place, func(t *testing.T) {
				t.Parallel()
				follow(newShellUser(t, onTerminal, people...))
			})
		}
	}
}

// confirmsErasure requires the printed check to pass after a rewrite, and to fail on the records as they were.
func confirmsErasure(plugin string) func(*shellUser) {
	return func(u *shellUser) {
		before := fileText(u.t, u.segment("orders-0"))
		mended := u.run(0, "kmend rewrite --where uid=7 "+plugin+myLogs, "changed 1, left 0", "!rotate")
		check := strings.Replace(u.printed("scan", mended), "uid=<as before>", "uid=7", 1)
		u.run(0, check, "Clean")
		suite.Must(u.t, os.WriteFile(u.segment("orders-0"), []byte(before), 0o600))
		u.run(3, check, "!rotate")
	}
}

func TestATerminalGetsMatchesByField(t *testing.T) {
	t.Parallel()
	values := make([]string, 500)
	for i := range values {
		values[i] = fmt.Sprintf(`{"uid":7,"field%d":%q}`, i%2, leaked)
	}
	u := newShellUser(t, true, values...)
	const scan = "kmend scan --secret-file leak.txt" + myLogs
	short := u.run(3, scan, "orders  value field0  250      0          0 to 498\n", "orders  value field1  250      0          1 to 499\n")
	if lines := strings.Count(short, "\n"); lines > 12 {
		t.Errorf("%d lines:\n%s", lines, short)
	}
	u.run(0, u.printed("dump", u.run(3, "kmend scan --offset-max 0 --topic orders"+myLogs)), `"value_json":{"uid":7`)
	u.run(0, u.printed("rewrite", u.run(0, "kmend rewrite --offset-max 0 --secret-file leak.txt --dry-run"+myLogs)), "; changed 1, left 0")

	u.onTerminal = false
	if lines := strings.Count(u.run(3, scan, "found a log dir"), "topic orders partition 0 offset "); lines != 499 {
		t.Errorf("a pipe got %d matches", lines)
	}
}

func TestARewriteOfEveryTopicAsksOnATerminal(t *testing.T) {
	t.Parallel()
	const rewrite = "kmend rewrite --updater destroy-value" + myLogs
	const question = "This would change 2 records in 1 topic. There is no undo without --backup."
	for _, c := range []struct {
		flags, answer string
		onTerminal    bool
		code          int
		says          string
		written       bool
	}{
		{" --offset-min 0", "no", true, 5, question, false},
		{" --offset-min 0", "yes", true, 0, question, true},
		{" --since 7d --partition 0", "", true, 5, question, false},
		{"", "", true, 5, question, false},
		{"", "yes", true, 0, question, true},
		{"", "y", true, 0, question, true},
		{" --offset-min 0 --dry-run", "", true, 0, "!Type yes", false},
		{" --offset-min 0 --yes", "", true, 0, "!Type yes", true},
		{" --offset-min 0 --log-level warn > results.txt", "", true, 0, "!Type yes", true},
		{" --topic orders", "", true, 0, "!Type yes", true},
		{" --key key", "", true, 0, "!Type yes", true},
		{" --offset-min 0", "", false, 0, "!Type yes", true},
		{"", "", false, 5, "!Type yes", false},
	} {
		u := newShellUser(t, c.onTerminal, "first", "second")
		u.answer = c.answer
		u.logs = strings.Contains(c.flags, "--log-level")
		output := u.run(c.code, rewrite+c.flags, c.says)
		if u.holds("orders-0", "first") == c.written {
			t.Errorf("%+v: the segment is not as it should be", c)
		}
		if c.code == 5 {
			u.run(0, u.printed("rewrite", output), "changed 2, left 0", "!Type yes")
		}
	}
}
