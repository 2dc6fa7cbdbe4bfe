package mend

import (
	"testing"
	"time"
)

func TestEstimatesCountOnlyChangedFiles(t *testing.T) {
	var work Work
	work.add(fileWork{reading: time.Hour})
	if reading, writing := work.ReadingAgain(2), work.Writing(16<<20); reading != 0 || writing != 0 {
		t.Fatalf("without a change: %v of reading, %v of writing", reading, writing)
	}

	work.add(fileWork{reading: 6 * time.Second, edited: 400e6})
	work.add(fileWork{reading: 2 * time.Second, edited: 100e6})
	work.add(fileWork{reading: 4 * time.Second, rebuilt: 500e6})
	// One worker reads a file, so more workers than two gain nothing here.
	for workers, want := range map[int]time.Duration{1: 12 * time.Second, 2: 6 * time.Second, 8: 6 * time.Second} {
		if got := work.ReadingAgain(workers); got != want {
			t.Errorf("%d workers read for %v, want %v", workers, got, want)
		}
	}
	// 2 GB are written, in 6 commits to 3 segments.
	if got, want := work.Writing(100e6), 20*time.Second+(6*6+9*2)*assumedSync; got != want {
		t.Errorf("writing takes %v, want %v", got, want)
	}
}
