// Package quiet tells when a running broker is not reading a part of a file, so
// that no response holds one half of a batch from before a write and the other
// from after it.
//
// Kafka reads segments through the page cache. So the caller evicts a range,
// waits until the broker's connections have moved on from whatever they were
// sending, and writes only if the range is still uncached. A response that was
// in the middle of a batch there has by then read on, which shows in the cache.
package quiet

import (
	"os"
	"time"
)

const (
	// Window is the largest folio. Eviction drops only whole ones, so it is aligned to this.
	Window = 2 << 20

	// Mincore is the weaker probe: it misses a page whose read from the disk is still under way.
	Mincore = "mincore"

	drainTimeout = time.Second
)

// Page is the size of a page of the cache.
var Page = int64(os.Getpagesize())

// StalledError names a connection that did not drain.
type StalledError struct{ Peer string }

func (e *StalledError) Error() string {
	return "the broker's connection from " + e.Peer + " is stalled in the middle of a response"
}
