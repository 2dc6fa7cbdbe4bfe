package stream

import "runtime"

// heapSlack is how much more garbage may gather between collections. sarama
// allocates three times what it moves and little stays alive, so Go would
// collect every few milliseconds. A higher GOGC would multiply the memory that
// large records take; this adds a constant.
const heapSlack = 20 << 20

// slackenHeap counts heapSlack as live until release. Never touched, that takes no memory itself.
func slackenHeap() (release func()) {
	ballast := make([]byte, heapSlack)
	return func() { runtime.KeepAlive(ballast) }
}
