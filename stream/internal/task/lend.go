package task

import (
	"bytes"
	"slices"

	"github.com/kmend/kmend/host"
	"github.com/kmend/kmend/sdk/wire"
	"github.com/kmend/kmend/stream/internal/source"
)

// lendCopies puts copies in the place of a chunk's records until takeBack is called. A program's own
// chain may keep the bytes that it is given, or write in them, while the chunk's memory is used again
// and its stored batches are passed on as they are.
func lendCopies(chunk *source.Chunk) (takeBack func()) {
	originals := chunk.Records
	copies := slices.Clone(originals)
	for i := range copies {
		r := &copies[i]
		r.Key = bytes.Clone(r.Key)
		r.Value = bytes.Clone(r.Value)
		r.Headers = slices.Clone(r.Headers)
		for j, h := range r.Headers {
			r.Headers[j] = host.Header{Name: bytes.Clone(h.Name), Value: bytes.Clone(h.Value)}
		}
	}
	chunk.Records = copies
	return func() {
		chunk.Records = originals
		for i := range copies {
			if !wire.Same(&copies[i], &originals[i]) || copies[i].Timestamp != originals[i].Timestamp {
				originals[i] = copies[i]
				chunk.Batches = nil
			}
		}
	}
}
