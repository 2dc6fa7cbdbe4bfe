package sdk

import (
	"io"
	"os"
	"os/signal"
	"strconv"
	"syscall"

	"github.com/kmend/kmend/sdk/wire"
)

// inherited returns a file that the host passed down, or nil. Programs that the
// plugin starts get neither the file nor the variable.
func inherited(env string) *os.File {
	fd, err := strconv.Atoi(os.Getenv(env))
	if err != nil || fd <= syscall.Stderr {
		return nil
	}
	_ = os.Unsetenv(env) // fails only on a malformed name
	syscall.CloseOnExec(fd)
	return os.NewFile(uintptr(fd), env)
}

// followHost ends this process, and those that it started, when the host dies.
// go-plugin alone would leave them running for ever.
func followHost() {
	lifeline := inherited(wire.EnvLifeline)
	if lifeline == nil {
		return
	}
	gone := make(chan os.Signal, 1)
	signal.Notify(gone, syscall.SIGHUP) // the host's parent-death signal
	go func() {
		// Any error but the pipe's end means that it was not passed on to us.
		if _, err := io.Copy(io.Discard, lifeline); err == nil {
			gone <- syscall.SIGHUP
		}
	}()
	go func() {
		<-gone
		_ = syscall.Kill(0, syscall.SIGKILL) // the host gave us a process group of our own
		os.Exit(1)
	}()
}

// mapSharedMemory returns the memory for frames, or nil twice if there is none.
func mapSharedMemory() (requests, replies []byte) {
	requests = mapInherited(wire.EnvRequestMemory, syscall.PROT_READ)
	replies = mapInherited(wire.EnvReplyMemory, syscall.PROT_READ|syscall.PROT_WRITE)
	if requests == nil || replies == nil {
		return nil, nil
	}
	return requests, replies
}

func mapInherited(env string, protection int) []byte {
	file := inherited(env)
	if file == nil {
		return nil
	}
	defer file.Close() // the mapping outlives the descriptor
	info, err := file.Stat()
	if err != nil {
		return nil
	}
	memory, err := syscall.Mmap(int(file.Fd()), 0, int(info.Size()), protection, syscall.MAP_SHARED)
	if err != nil {
		return nil // frames then travel inline
	}
	return memory
}
