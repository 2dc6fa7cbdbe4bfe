package batch

import (
	"encoding/binary"

	"github.com/kmend/kmend/internal/codec"
	"github.com/kmend/kmend/sdk/wire"
)

// Reusable is a compressed batch that a producer may send again, with the same
// records and timestamps, once it has been given a new header.
type Reusable struct {
	Raw   []byte
	Codec codec.Type
	// Count is the number of its records, and PlainSize their length before compression.
	Count, PlainSize int
}

// Reusable takes all the records that Decode gave, and reports whether the batch can be sent again.
func (b *Batch) Reusable(records []wire.Record) (Reusable, bool) {
	if b.Magic != 2 || b.Plain == nil || len(records) == 0 {
		return Reusable{}, false
	}
	// With any other attribute, the header's timestamps mean something else: a broker's time of
	// appending, which the records inside do not have, or the time at which tombstones are deleted.
	if binary.BigEndian.Uint16(b.Raw[attributesAt:])&^(codecMask|transactional) != 0 {
		return Reusable{}, false
	}
	// A broker refuses the gaps that compaction leaves.
	latest := records[0].Timestamp
	for i := range records {
		if records[i].Offset != b.FirstOffset+int64(i) {
			return Reusable{}, false
		}
		latest = max(latest, records[i].Timestamp)
	}
	if records[len(records)-1].Offset != b.LastOffset || latest != b.MaxTimestamp {
		return Reusable{}, false
	}
	return Reusable{Raw: b.Raw, Codec: b.Codec, Count: len(records), PlainSize: len(b.Plain)}, true
}

// Capacity is the number of records and headers that there is memory for.
func (r *Records) Capacity() int { return cap(r.List) + cap(r.headers) }
