package host_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/kmend/kmend/host"
	"github.com/kmend/kmend/host/explain"
)

func TestFailingPluginVoidsTheCall(t *testing.T) {
	const frame = "at topic orders, partition 3, offset 10 to 12: it "
	for do, want := range map[string][]string{
		"panic":  {"at topic orders, partition 3, offset 11: it panicked: boom [secret]\n", "plugins_test.go:"},
		"crash":  {frame + "exited (exit status 2)", "\n    panic: boom elsewhere"},
		"exit":   {frame + "exited (exit status 7); to fail a record, a plugin returns an error"},
		"kill":   {frame + "exited (signal: killed)"},
		"hang":   {frame + "did not answer within 1s", "raise --plugin-timeout"},
		"freeze": {frame + "did not answer within 1s"},
	} {
		t.Run(do, func(t *testing.T) {
			overBothTransports(t, func(t *testing.T, r *rig) {
				config := steps("do=upper", "at=11 token=hunter2 do="+do)
				if do == "hang" || do == "freeze" {
					with(config, "plugin.timeout.ms=1000")
				}
				outcomes, err := r.open(t, config).Mend(context.Background(), records("a", "b", "c"))
				wantError(t, err, append(want, "plugin act-out (step b) failed 3 times")...)
				if outcomes != nil || errors.Is(err, explain.ErrUsage) || strings.Count(r.logs.String(), `restarting it" plugin=act-out step=b`) != 2 {
					t.Errorf("got outcomes %v and the log\n%s", outcomes, r.logs.String())
				}
			})
		})
	}
}

func TestPluginThatFailsOnceIsRestarted(t *testing.T) {
	overBothTransports(t, func(t *testing.T, r *rig) {
		config := with(steps("do=append text=+", "do=kill at=11"), "transforms.b.once="+filepath.Join(t.TempDir(), "done"))
		wantOutcomes(t, mend(t, r.open(t, config), records("a", "b")), "0 changed a orders a+; 1 changed b orders B+")
		r.logs.await(t, `restarting it" plugin=act-out step=b`)
	})
}

func TestRunSurvivesTheDeathOfEveryIdleProcess(t *testing.T) {
	const processes = 4
	r, gate := new(rig), filepath.Join(t.TempDir(), "gate")
	chain := r.open(t, with(steps("do=meet"), "transforms.a.text="+gate, fmt.Sprint("tasks.max=", processes)))
	pids := make(chan string, processes)
	for range processes {
		go func() {
			pid := "none"
			if got, _ := chain.Mend(context.Background(), records("x")); len(got) == 1 {
				pid = string(got[0].Record.Value)
			}
			pids <- pid
		}()
	}
	eventually(t, "all to be busy", func() bool { return strings.Count(r.logs.String(), "msg=meeting") == processes })
	if err := os.Mkdir(gate, 0o700); err != nil {
		t.Fatal(err)
	}
	for range processes {
		pid := <-pids
		signalProcess(t, pid, syscall.SIGKILL)
		eventually(t, "it to end", func() bool { return !running(pid) })
	}
	if pid := valueOf(t, chain); !running(pid) {
		t.Errorf("the answer came from %s, which is not running", pid)
	}
}

func TestShortTimeoutDoesNotFailASlowOpen(t *testing.T) {
	if _, err := new(rig).try(t, host.Options{Config: with(steps("do=upper text=slow-open"), "plugin.timeout.ms=50")}); err != nil {
		t.Error(err)
	}
}

func TestBadRepliesVoidTheCall(t *testing.T) {
	for role, want := range map[string]string{
		"garbage":       "it is not a frame",
		"beyond-memory": "1073741824 bytes lie outside the shared memory",
		"no-progress":   "it answers for 0 of 2 records",
		"wrong-index":   "index 1 is out of order, or not among the 1 records",
	} {
		t.Run(role, func(t *testing.T) {
			overBothTransports(t, func(t *testing.T, r *rig) {
				chain := r.openWith(t, host.Options{Updater: "rogue", PluginPath: []string{install(t, role)}})
				_, err := chain.Mend(context.Background(), records("a", "b"))
				wantError(t, err, "plugin rogue failed", "breaks the protocol: "+want, "test vectors")
			})
		})
	}
}

func TestSharedMemoryIsSealed(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux shares memory")
	}
	chain := new(rig).openWith(t, host.Options{Updater: "rogue", PluginPath: []string{install(t, "vandal")}})
	if got := valueOf(t, chain); strings.Count(got, syscall.EPERM.Error()) != 3 {
		t.Errorf("shrinking both regions and writing to requests gave: %s", got)
	}
}

func TestBinariesThatCannotStart(t *testing.T) {
	for body, want := range map[string]string{
		"echo hello; " + serve("actor"):   `printed "hello" before the handshake`,
		"echo no database >&2; exit 3":    "exited before the handshake (exit status 3); its main must call sdk.Serve; its last output:\n    no database",
		serve("version-2"):                "speaks plugin protocol 2, and this kmend speaks 1",
		serve("demanding"):                `needs "time-travel", which this kmend lacks`,
		"echo '1|1|tcp|127.0.0.1:1|grpc'": "must listen on a Unix socket",
		"sleep 3600":                      "did not complete the handshake within 10s",
	} {
		_, err := new(rig).try(t, host.Options{Updater: script(t, t.TempDir(), "mine", body)})
		wantError(t, err, want)
	}
}

func TestOpenAndCloseErrors(t *testing.T) {
	_, err := new(rig).try(t, host.Options{Config: steps("do=fail-open")})
	wantError(t, err, "plugin act-out (step a): no database")
	wantError(t, new(rig).open(t, steps("do=fail-close")).Close(), "plugin act-out (step a) failed to close: no database")
}

func TestPrintingAfterTheHandshakeIsLoggedAsText(t *testing.T) {
	r := new(rig)
	mend(t, r.open(t, steps("do=print token=hunter2")), records("x"))
	r.logs.await(t, `binary=kmend-plugin-actor text="printed\\x1b[2J [secret]" hint="log through sdk.Logger`)
}

func TestFloodIsCutShort(t *testing.T) {
	r := new(rig)
	chain := r.open(t, steps("do=flood"))
	go func() { _, _ = chain.Mend(context.Background(), records("x")) }()
	r.logs.await(t, "prints too much")
	_ = chain.Close()
	if lines := strings.Count(r.logs.String(), "\n"); lines > 5000 {
		t.Errorf("the log has %d lines", lines)
	}
}

func TestCancellingEndsTheCallAndFailsNoRecord(t *testing.T) {
	r := new(rig)
	chain := r.open(t, steps("do=wait"))
	ctx, cancel := context.WithCancel(context.Background())
	result := make(chan error)
	go func() {
		_, err := chain.Mend(ctx, records("x"))
		result <- err
	}()
	r.logs.await(t, "msg=waiting")
	cancel()
	if err := <-result; !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestPluginGetsNeitherOurEnvironmentNorOurInput(t *testing.T) {
	t.Setenv("AWS_SECRET_ACCESS_KEY", "hunter2")
	input, feed, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	_, _ = feed.WriteString("meant for kmend\n")
	defer func(old *os.File) { os.Stdin, _, _ = old, input.Close(), feed.Close() }(os.Stdin)
	os.Stdin = input

	path := script(t, t.TempDir(), "kmend-plugin-act-out", "read -r INPUT; export INPUT; "+serve("actor"))
	got := valueOf(t, new(rig).openWith(t, host.Options{Updater: path, Settings: map[string]string{"do": "environ"}}))
	if strings.Contains(got, "hunter2") || !strings.Contains(got, `"INPUT="`) || !strings.Contains(got, `"PATH=`) {
		t.Errorf("the plugin's environment is %s", got)
	}
}

func TestLongTemporaryFolder(t *testing.T) {
	long := filepath.Join(t.TempDir(), strings.Repeat("x", 110))
	if err := os.Mkdir(long, 0o700); err != nil {
		t.Fatal(err)
	}
	t.Setenv("TMPDIR", long)
	if got := valueOf(t, new(rig).open(t, steps("do=upper"))); got != "X" {
		t.Errorf("got %q", got)
	}
}

func signalProcess(t *testing.T, pid string, signal syscall.Signal) {
	t.Helper()
	n, err := strconv.Atoi(pid)
	if err == nil {
		err = syscall.Kill(n, signal)
	}
	if err != nil {
		t.Fatal(err)
	}
}

func TestCloseEndsAFrozenPluginAndItsChild(t *testing.T) {
	chain := new(rig).open(t, steps("do=spawn"))
	pids := strings.Fields(valueOf(t, chain))
	signalProcess(t, pids[0], syscall.SIGSTOP)
	_ = chain.Close()
	eventually(t, "both to end", func() bool { return !running(pids[0]) && !running(pids[1]) })
}

func TestBinaryReplacedDuringTheRun(t *testing.T) {
	dir := install(t, "actor")
	chain := new(rig).openWith(t, host.Options{Config: steps("do=exit"), PluginPath: []string{dir}})
	if err := os.Rename(script(t, dir, "new", serve("actor")), filepath.Join(dir, "kmend-plugin-actor")); err != nil {
		t.Fatal(err)
	}
	_, err := chain.Mend(context.Background(), records("x"))
	wantError(t, err, "was replaced or removed during the run")
}

// doomedHost prints the ids of its plugin and of the plugin's child, and waits to be killed.
func doomedHost(pluginDir string) {
	chain, err := host.Open(context.Background(), host.Options{Config: steps("do=spawn"), PluginPath: []string{pluginDir}})
	if err != nil {
		panic(err)
	}
	outcomes, err := chain.Mend(context.Background(), records("x"))
	if err != nil {
		panic(err)
	}
	fmt.Printf("%s\n", outcomes[0].Record.Value)
	hang()
}

func TestNothingOutlivesAKilledHost(t *testing.T) {
	for name, body := range map[string]string{
		"plain":            serve("actor"),
		"frozen":           serve("actor"),
		"behind a wrapper": roleVariable + `=actor "$SELF"; exit`,
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			script(t, dir, "kmend-plugin-actor", body)
			sockets, err := os.MkdirTemp("/tmp", "kmend") // short enough to be used
			if err != nil {
				t.Fatal(err)
			}
			t.Cleanup(func() { _ = os.RemoveAll(sockets) })
			doomed := exec.Command(os.Args[0], dir)
			doomed.Env, doomed.Stderr = append(os.Environ(), roleVariable+"=host", "TMPDIR="+sockets), os.Stderr
			stdout, err := doomed.StdoutPipe()
			if err = errors.Join(err, doomed.Start()); err != nil {
				t.Fatal(err)
			}
			line, _ := bufio.NewReader(stdout).ReadString('\n')
			pids := strings.Fields(line)
			alive := len(pids) == 2 && running(pids[0]) && running(pids[1])
			if alive && name == "frozen" {
				signalProcess(t, pids[0], syscall.SIGSTOP)
			}
			_, _ = doomed.Process.Kill(), doomed.Wait()
			if !alive {
				t.Fatalf("the host printed %q, not two live processes", line)
			}
			eventually(t, "the plugin and its child to end", func() bool { return !running(pids[0]) && !running(pids[1]) })
			if left, _ := os.ReadDir(sockets); len(left) > 0 {
				t.Errorf("%v was left behind", left)
			}
		})
	}
}
