package mend

import (
	"sync"
	"time"
)

// A dry run writes nothing, so it cannot measure the disk. These are of a network volume or a hard disk.
const (
	assumedWriteRate = 100e6 // bytes a second
	assumedSync      = 5 * time.Millisecond
	// syncsToCommit are those of the progress, the journal and its folder.
	syncsToCommit = 6
	// A segment is synced before and after it is written.
	syncsOfSegment = 2
)

// fileWork is what a worker has measured of one file.
type fileWork struct {
	// reading is the time that went into reading and searching it, without plugins and encoders.
	reading time.Duration
	// edited is the size of the batches that keep their length. rebuilt is the file's, if it grows.
	edited, rebuilt int64
}

// Work adds up the files that a job has changed, or would change.
type Work struct {
	mu             sync.Mutex
	files          int
	total          fileWork
	longestReading time.Duration
}

func (w *Work) add(file fileWork) {
	if file.edited == 0 && file.rebuilt == 0 {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.files++
	w.total.reading += file.reading
	w.total.edited += file.edited
	w.total.rebuilt += file.rebuilt
	w.longestReading = max(w.longestReading, file.reading)
}

// ReadingAgain estimates how long so many workers take to read the changed files once more.
func (w *Work) ReadingAgain(workers int) time.Duration {
	w.mu.Lock()
	defer w.mu.Unlock()
	return max(w.longestReading, w.total.reading/time.Duration(workers))
}

// Writing estimates how long the writes take, in commits of groupSize bytes. Each byte
// is written twice: to the journal, and then to its place.
func (w *Work) Writing(groupSize int) time.Duration {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.files == 0 {
		return 0
	}
	commits := 1 + w.total.edited/int64(groupSize)
	syncs := commits*syncsToCommit + (commits+int64(w.files))*syncsOfSegment
	seconds := 2 * float64(w.total.edited+w.total.rebuilt) / assumedWriteRate
	return time.Duration(seconds*float64(time.Second)) + time.Duration(syncs)*assumedSync
}
