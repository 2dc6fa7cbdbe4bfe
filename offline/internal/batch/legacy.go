package batch

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"

	"github.com/kmend/kmend/offline/internal/codec"
	"github.com/kmend/kmend/sdk/wire"
)

// legacy is magic 0 and 1. Their header and CRC are read, so that a walk can
// step over them and say what it missed; their records are not.
//
//	12: CRC-32 of all from the magic on   17: attributes int8   18: timestamp (magic 1)
type legacy struct{}

const (
	legacyCRCAt        = 12
	legacyAttributesAt = 17
	legacyTimestampAt  = 18
	legacyMinSize      = 26
)

func (legacy) minSize() int { return legacyMinSize }

func (legacy) header(raw []byte) Header {
	h := Header{
		Magic:        int8(raw[magicAt]),
		Codec:        codec.Type(raw[legacyAttributesAt] & codecMask),
		FirstOffset:  -1, // a compressed message set states only its last offset
		LastOffset:   int64At(raw, 0),
		MaxTimestamp: wire.NoTimestamp,
	}
	if h.Codec == codec.None {
		h.FirstOffset = h.LastOffset
	}
	if h.Magic == 1 {
		h.MaxTimestamp = int64At(raw, legacyTimestampAt)
	}
	return h
}

func (legacy) checksumOK(raw []byte) bool {
	return binary.BigEndian.Uint32(raw[legacyCRCAt:]) == crc32.ChecksumIEEE(raw[magicAt:])
}

func (legacy) decode(b *Batch, _ *codec.Coder, _ []byte, _ int, _ *Records) error {
	return fmt.Errorf("the batch has magic %d, and %w", b.Magic, ErrUnsupported)
}

func (legacy) encode(*Batch, *codec.Coder, []byte) ([]byte, error) { return nil, ErrUnsupported }

func (legacy) sameIdentity(_, _ []byte) bool { return false }
