// Package quiet tells when a running broker is not reading a part of a file, so
// that no response holds one half of a batch from before a write and the other
// from after it.
//
// Kafka reads segments through the page cache. So the caller evicts a range,
// waits until the broker's connections have moved on from whatever they were
// sending, lets [Settle] pass, and writes only if the range is still uncached.
// A plaintext response that is under way pins its pages, which then stay cached.
// Over TLS it pins none, and shows only when it goes on reading: hence the drain.
package quiet

import (
	"os"
	"time"
)

const (
	// Window is the largest folio. Eviction drops only whole ones, so it is aligned to this.
	Window = 2 << 20
	// Settle lets a broker thread that was held up in the middle of a batch show itself.
	Settle = 50 * time.Millisecond

	drainTimeout = time.Second
)

// Page is the size of a page of the cache.
var Page = int64(os.Getpagesize())

// StalledError names a connection that did not drain.
type StalledError struct{ Peer string }

func (e *StalledError) Error() string {
	return "the broker's connection from " + e.Peer + " is stalled with unsent data"
}
