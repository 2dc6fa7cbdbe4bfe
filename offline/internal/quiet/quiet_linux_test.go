package quiet

import (
	"errors"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/kmend/kmend/internal/testlog"
)

// listen makes this process pass for a broker, and returns a file of its log dir.
func listen(t *testing.T, dir string) (net.Listener, string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	testlog.Must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	path := filepath.Join(dir, "segment")
	testlog.Write(t, path, make([]byte, 2*Window))
	return listener, path
}

func TestBothProbesSeeARead(t *testing.T) {
	_, path := listen(t, t.TempDir())
	g, err := New(os.Getpid(), path)
	testlog.Must(t, err)
	file, err := os.Open(path)
	testlog.Must(t, err)
	defer file.Close()
	NoReadAhead(file)
	for name, probe := range map[string]func(*os.File, int64, int64) (int64, error){g.Probe: g.Cached, "mincore": mincore} {
		testlog.Must(t, g.Evict(file, 1, Window+1))
		_, err := file.ReadAt(make([]byte, 1), Window+Page)
		testlog.Must(t, err)
		before, err1 := probe(file, 0, Window+Page)
		from, err2 := probe(file, Window+Page, 2*Window)
		if before != 0 || from != 1 || err1 != nil || err2 != nil {
			t.Errorf("%s counts %d pages before the read and %d from it on: %v, %v", name, before, from, err1, err2)
		}
	}
}

func TestDrainWaitsForAStalledReader(t *testing.T) {
	listener, path := listen(t, t.TempDir())
	g, err := New(os.Getpid(), path)
	testlog.Must(t, err)
	consumer, err := net.Dial("tcp", listener.Addr().String())
	testlog.Must(t, err)
	defer consumer.Close()
	served, err := listener.Accept()
	testlog.Must(t, err)
	defer served.Close()
	testlog.Must(t, g.Drain(t.Context()))

	testlog.Must(t, served.SetWriteDeadline(time.Now().Add(200*time.Millisecond)))
	sent, _ := served.Write(make([]byte, 64<<20))
	if stalled, ok := errors.AsType[*StalledError](g.Drain(t.Context())); !ok || stalled.Peer != consumer.LocalAddr().String() {
		t.Errorf("got %v", stalled)
	}
	_, err = io.CopyN(io.Discard, consumer, int64(sent))
	testlog.Must(t, errors.Join(err, g.Drain(t.Context())))
}

func TestWhereTheGuardCannotWork(t *testing.T) {
	refused := func(t *testing.T, pid int, path, why string) {
		t.Helper()
		if _, err := New(pid, path); err == nil || !strings.Contains(err.Error(), why) {
			t.Errorf("got %v, want %q", err, why)
		}
	}
	refused(t, 0, "", "process namespace")
	refused(t, os.Getpid(), "", "listens on no port")
	t.Run("tmpfs", func(t *testing.T) {
		dir, err := os.MkdirTemp("/dev/shm", "kmend-test-")
		testlog.Must(t, err)
		defer os.RemoveAll(dir)
		_, path := listen(t, dir)
		refused(t, os.Getpid(), path, "does not evict")
	})
	t.Run("network namespace", func(t *testing.T) {
		cmd := exec.CommandContext(t.Context(), "sleep", "60")
		cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWUSER | syscall.CLONE_NEWNET}
		if err := cmd.Start(); err != nil {
			t.Skip("this system makes no namespaces: ", err)
		}
		t.Cleanup(func() { _ = cmd.Wait() })
		refused(t, cmd.Process.Pid, "", "another network namespace")
	})
}
