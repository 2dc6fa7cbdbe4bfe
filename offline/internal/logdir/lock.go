package logdir

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/kmend/kmend/offline/internal/vfs"
)

// BusyError says that a broker, or another run, holds a log dir's lock.
type BusyError struct {
	Dir *Dir
	// PID is 0 if the holder cannot be seen from here.
	PID int
}

func (e *BusyError) Error() string {
	if e.PID > 0 {
		return fmt.Sprintf("log dir %q is locked by process %d: a broker is running on it", e.Dir.Path, e.PID)
	}
	return fmt.Sprintf("log dir %q is locked: a broker or another kmend is running on it", e.Dir.Path)
}

// Lock is the fcntl lock that a broker takes on .lock. While it is held, no
// broker starts on the dir.
type Lock struct {
	fsys    vfs.FS
	file    vfs.File
	path    string
	created bool
}

// lockAttempts bounds the retries when the file is replaced between open and lock.
const lockAttempts = 5

// Lock takes the dir's lock without waiting, or returns a [*BusyError].
func (d *Dir) Lock(fsys vfs.FS) (*Lock, error) {
	for range lockAttempts {
		l := &Lock{fsys: fsys, path: filepath.Join(d.Path, ".lock")}
		var err error
		if l.file, err = fsys.OpenWrite(l.path); errors.Is(err, fs.ErrNotExist) {
			l.file, err = fsys.Create(l.path, 0o644)
			l.created = true
		}
		if errors.Is(err, fs.ErrExist) {
			continue
		}
		if err != nil {
			return nil, d.cannotLock(err)
		}
		held, err := l.take(d)
		if held {
			return l, nil
		}
		_ = l.file.Close()
		if err != nil {
			return nil, err
		}
	}
	return nil, &BusyError{Dir: d}
}

// cannotLock prefers the news of a running broker to that of a missing permission.
func (d *Dir) cannotLock(err error) error {
	if pid, held := d.Holder(); held {
		return &BusyError{d, pid}
	}
	return vfs.Advise(fmt.Errorf("cannot lock the log dir: %w", err))
}

// InUse reports whether the dir's lock is held, or that cannot be told. It
// creates nothing. Do not ask while holding the lock: outside Linux, closing
// the file would let go of it.
func (d *Dir) InUse() bool {
	file, err := os.Open(filepath.Join(d.Path, ".lock"))
	if err != nil {
		return !errors.Is(err, fs.ErrNotExist)
	}
	defer file.Close()
	lock := unix.Flock_t{Type: unix.F_WRLCK}
	return unix.FcntlFlock(file.Fd(), unix.F_GETLK, &lock) != nil || lock.Type != unix.F_UNLCK
}

// Holder returns the process that is seen to hold the dir's lock. Its id is 0 if
// it is in another namespace. Ask as you would ask [Dir.InUse].
func (d *Dir) Holder() (pid int, held bool) {
	file, err := os.Open(filepath.Join(d.Path, ".lock"))
	if err != nil {
		return 0, false
	}
	defer file.Close()
	return holder(file.Fd())
}

// ErrClaimed says that another kmend is writing in a log dir.
var ErrClaimed = errors.New("another kmend is running on it")

// Claim keeps other runs of kmend from writing in the dir until release is
// called. Unlike the lock, it leaves a broker alone.
func (d *Dir) Claim() (release func(), err error) {
	folder, err := os.Open(d.Path)
	if err != nil {
		return nil, err
	}
	if err = unix.Flock(int(folder.Fd()), unix.LOCK_EX|unix.LOCK_NB); err != nil {
		_ = folder.Close()
		if errors.Is(err, unix.EWOULDBLOCK) {
			return nil, fmt.Errorf("log dir %q is locked: %w", d.Path, ErrClaimed)
		}
		return nil, fmt.Errorf("cannot lock %q: %w", d.Path, err)
	}
	return func() { _ = folder.Close() }, nil
}

func holder(fd uintptr) (pid int, held bool) {
	lock := unix.Flock_t{Type: unix.F_WRLCK}
	if err := unix.FcntlFlock(fd, unix.F_GETLK, &lock); err != nil {
		return 0, false
	}
	return max(0, int(lock.Pid)), lock.Type != unix.F_UNLCK
}

func (l *Lock) take(d *Dir) (held bool, err error) {
	err = unix.FcntlFlock(l.file.Fd(), setLock, &unix.Flock_t{Type: unix.F_WRLCK})
	if errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.EACCES) {
		pid, _ := holder(l.file.Fd())
		return false, &BusyError{d, pid}
	}
	if err != nil {
		return false, fmt.Errorf("cannot lock %q: %w", l.path, err)
	}
	// A holder unlinks the file before it lets go, so ours may be an orphan.
	locked, err := l.file.Stat()
	if err != nil {
		return false, err
	}
	if named, err := os.Stat(l.path); err != nil || !os.SameFile(locked, named) {
		return false, nil //nolint:nilerr // the caller tries again
	}
	// A broker does not start on a lock file that it cannot write. This also
	// heals one that a killed run left.
	if vfs.OwnerOf(locked).UID != d.Owner.UID {
		if err := vfs.Give(l.fsys, l.path, d.Owner); err != nil {
			return false, errors.Join(vfs.Advise(err), l.removeOwn())
		}
	}
	return true, nil
}

func (l *Lock) removeOwn() error {
	if !l.created {
		return nil
	}
	return l.fsys.Remove(l.path)
}

// Release lets go, and removes the lock file if it was not there before.
func (l *Lock) Release() error {
	return errors.Join(l.removeOwn(), l.file.Close())
}
