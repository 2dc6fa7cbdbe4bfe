package quiet

import (
	"errors"
	"fmt"
	"os"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Guard watches one broker's reads of one file system.
type Guard struct {
	// Probe is the system call that counts cached pages.
	Probe  string
	cached func(file *os.File, from, to int64) (int64, error)
	broker broker
}

// New tries the guard on a small file that the broker has no reason to read. Its
// error says why the guard cannot work. pid is 0 if the broker cannot be seen.
func New(pid int, sample string) (*Guard, error) {
	g := &Guard{}
	var err error
	if g.broker, err = findBroker(pid); err != nil {
		return nil, err
	}
	file, err := os.Open(sample)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	// cachestat is missing before Linux 6.5, barred in some containers, and blind on an overlay.
	g.Probe, g.cached = "cachestat", cachestat
	if g.try(file) != nil {
		g.Probe, g.cached = Mincore, mincore
		return g, g.try(file)
	}
	return g, nil
}

func (g *Guard) try(file *os.File) error {
	if _, err := file.ReadAt(make([]byte, 1), 0); err != nil {
		return err
	}
	if n, err := g.cached(file, 0, Page); err != nil {
		return fmt.Errorf("the page cache cannot be inspected (%w)", err)
	} else if n == 0 {
		return errors.New("the file system reads past the page cache, as ZFS does")
	}
	for range 5 {
		if err := errors.Join(unix.Fdatasync(int(file.Fd())), g.Evict(file, 0, Page)); err != nil {
			return err
		}
		if n, err := g.cached(file, 0, Page); n == 0 || err != nil {
			return err
		}
		time.Sleep(10 * time.Millisecond)
	}
	return errors.New("the file system does not evict pages, as tmpfs does not")
}

// Evict drops the windows around a range from the cache, as far as they are clean and unused.
func (*Guard) Evict(file *os.File, from, to int64) error {
	from, to = from&^(Window-1), (to+Window-1)&^(Window-1)
	return os.NewSyscallError("fadvise", unix.Fadvise(int(file.Fd()), from, to-from, unix.FADV_DONTNEED))
}

// Cached counts the cached pages that overlap a range, which starts at a page.
func (g *Guard) Cached(file *os.File, from, to int64) (int64, error) { return g.cached(file, from, to) }

// NoReadAhead keeps reads through this descriptor from bringing in other pages, now or later.
func NoReadAhead(file *os.File) {
	_ = unix.Fadvise(int(file.Fd()), 0, 0, unix.FADV_RANDOM) // at worst, a range looks busy once
}

func cachestat(file *os.File, from, to int64) (int64, error) {
	var stat unix.Cachestat_t
	err := unix.Cachestat(uint(file.Fd()), &unix.CachestatRange{Off: uint64(from), Len: uint64(to - from)}, &stat, 0)
	return int64(stat.Cache), os.NewSyscallError("cachestat", err)
}

func mincore(file *os.File, from, to int64) (n int64, err error) {
	mapped, err := unix.Mmap(int(file.Fd()), from, int(to-from), unix.PROT_READ, unix.MAP_SHARED)
	if err != nil {
		return 0, os.NewSyscallError("mmap", err)
	}
	defer func() { err = errors.Join(err, unix.Munmap(mapped)) }()
	pages := make([]byte, (to-from+Page-1)/Page)
	if _, _, errno := unix.Syscall(unix.SYS_MINCORE, uintptr(unsafe.Pointer(&mapped[0])), uintptr(len(mapped)), uintptr(unsafe.Pointer(&pages[0]))); errno != 0 {
		return 0, os.NewSyscallError("mincore", errno)
	}
	for _, page := range pages {
		n += int64(page & 1)
	}
	return n, nil
}
