package batch

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"

	"github.com/kmend/kmend/internal/codec"
	"github.com/kmend/kmend/sdk/wire"
)

// legacy is magic 0 and 1, where a batch is one message:
//
//	12: CRC-32 of all from the magic on   17: attributes int8   18: timestamp (magic 1)
//	then key and value, each after its length as an int32 (-1 is null)
//
// A message with a codec is a wrapper: its value is a compressed run of plain
// messages, and its offset is that of the last of them.
type legacy struct{}

const (
	legacyCRCAt        = 12
	legacyAttributesAt = 17
	legacyTimestampAt  = 18
	legacyMinSize      = 26
	lengthSize         = 4
)

func (legacy) minSize() int { return legacyMinSize }

func (legacy) header(raw []byte) Header {
	h := Header{
		Magic:        int8(raw[magicAt]),
		Codec:        codec.Type(raw[legacyAttributesAt] & codecMask),
		FirstOffset:  -1, // a wrapper states only its last offset
		LastOffset:   int64At(raw, 0),
		MaxTimestamp: wire.NoTimestamp,
		ProducerID:   -1,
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

func sealMessage(raw []byte) {
	binary.BigEndian.PutUint32(raw[legacyCRCAt:], crc32.ChecksumIEEE(raw[magicAt:]))
}

// message is the fields of a message that vary in length.
type message struct {
	key, value []byte
	// The positions of the two lengths.
	keyAt, valueAt int
}

var errMessage = errors.New("key and value do not add up to the message's length")

// splitMessage refuses bytes after the value, which no reader would ever see.
func splitMessage(raw []byte) (m message, err error) {
	at := legacyTimestampAt
	if raw[magicAt] == 1 {
		at += 8
	}
	field := func() (start int, data []byte) {
		if start = at; len(raw)-at < lengthSize {
			err = errMessage
			return start, nil
		}
		n := int(int32At(raw, at))
		if at += lengthSize; n > len(raw)-at {
			err = errMessage
		} else if n >= 0 {
			data, at = raw[at:at+n:at+n], at+n
		}
		return start, data
	}
	m.keyAt, m.key = field()
	m.valueAt, m.value = field()
	if at != len(raw) {
		err = errMessage
	}
	return m, err
}

func (legacy) decode(b *Batch, coder *codec.Coder, buf []byte, limit int, into *Records) error {
	m, err := splitMessage(b.Raw)
	switch {
	case err != nil:
		return err
	case b.Codec == codec.None:
		into.add(b.LastOffset, b.MaxTimestamp, m.key, m.value)
		return nil
	case b.Codec == codec.Zstd:
		return fmt.Errorf("magic %d does not allow zstd", b.Magic)
	case len(m.value) == 0:
		return errors.New("the compressed message has no value")
	}
	restore := b.standardLZ4(m.value)
	b.Plain, err = coder.Decompress(b.Codec, buf, m.value, limit)
	restore()
	if err != nil {
		return err
	}
	first := len(into.List)
	if err := b.decodeInner(into); err != nil {
		return err
	}
	if err := b.placeInner(into.List[first:]); err != nil {
		return err
	}
	if b.WrapperKey = len(m.key) > 0; b.WrapperKey {
		last := &into.List[len(into.List)-1]
		into.add(last.Offset, last.Timestamp, m.key, nil)
	}
	return nil
}

// decodeInner adds a wrapper's messages, with the offsets that they state. Each
// is read by its own magic, which old cleaners could leave unlike the wrapper's.
func (b *Batch) decodeInner(into *Records) error {
	appendTime := b.Magic == 1 && b.Raw[legacyAttributesAt]&logAppendTime != 0
	for rest, n := b.Plain, 1; len(rest) > 0; n++ {
		if n > MaxRecords {
			return ErrTooMany
		}
		raw, err := firstMessage(rest)
		if err == nil && !(legacy{}).checksumOK(raw) {
			err = ErrChecksum
		}
		var m message
		if err == nil {
			m, err = splitMessage(raw)
		}
		if err != nil {
			return fmt.Errorf("inner message %d: %w", n, err)
		}
		h := legacy{}.header(raw)
		if h.Codec != codec.None {
			return fmt.Errorf("inner message %d is compressed again, which Kafka does not allow", n)
		}
		if appendTime && h.Magic == 1 {
			h.MaxTimestamp = b.MaxTimestamp
		}
		into.add(h.LastOffset, h.MaxTimestamp, m.key, m.value)
		rest = rest[len(raw):]
	}
	return nil
}

func firstMessage(set []byte) ([]byte, error) {
	if len(set) < legacyMinSize || set[magicAt] > 1 {
		return nil, errors.New("no message of magic 0 or 1 starts here")
	}
	size := logOverhead + int64(int32At(set, lengthAt))
	if size < legacyMinSize || size > int64(len(set)) {
		return nil, errors.New("its length does not fit the wrapper")
	}
	return set[:size], nil
}

// placeInner makes the offsets absolute, and gives the header their bounds.
// They are relative in magic 1, unless the wrapper's own is 0.
func (b *Batch) placeInner(records []wire.Record) error {
	if len(records) == 0 {
		return errors.New("the compressed message holds no messages")
	}
	own, base := int64At(b.Raw, 0), int64(0)
	if b.Magic == 1 && own != 0 {
		last := records[len(records)-1].Offset
		if own < last {
			return errors.New("the wrapper's offset is below that of its last message")
		}
		base = own - last
	}
	first, last := own, own
	for i := range records {
		r := &records[i]
		if r.Offset += base; r.Offset < 0 {
			return fmt.Errorf("inner message %d has a negative offset", i+1)
		}
		first, last = min(first, r.Offset), max(last, r.Offset)
	}
	b.FirstOffset, b.LastOffset = first, last
	return nil
}

func (legacy) encode(b *Batch, dst []byte, t codec.Type, compress compressor) ([]byte, error) {
	start := len(dst)
	if b.Plain == nil {
		dst = append(dst, b.Raw...)
		sealMessage(dst[start:])
		return dst, nil
	}
	m, err := splitMessage(b.Raw)
	if err != nil {
		return nil, err
	}
	// Decode has checked these CRCs, so no damage gets a new one.
	for rest := b.Plain; len(rest) > 0; {
		inner, err := firstMessage(rest)
		if err != nil {
			return nil, err
		}
		sealMessage(inner)
		rest = rest[len(inner):]
	}
	payloadAt := m.valueAt + lengthSize
	dst = append(dst, b.Raw[:payloadAt]...)
	restore := b.standardLZ4(m.value)
	dst, err = compress(t, dst, b.Plain, m.value)
	restore()
	if err != nil {
		return nil, err
	}
	raw := dst[start:]
	if b.Magic == 0 && t == codec.LZ4 {
		breakLZ4(raw[payloadAt:])
	}
	raw[legacyAttributesAt] = raw[legacyAttributesAt]&^codecMask | byte(t)
	binary.BigEndian.PutUint32(raw[lengthAt:], uint32(len(raw)-logOverhead))
	binary.BigEndian.PutUint32(raw[m.valueAt:], uint32(len(raw)-payloadAt))
	sealMessage(raw)
	return dst, nil
}

// sameIdentity compares all but the CRC, the choice of codec, and the bytes of
// key and value.
func (legacy) sameIdentity(stored, edited []byte) bool {
	m, err := splitMessage(edited)
	same := func(from, to int) bool { return bytes.Equal(stored[from:to], edited[from:to]) }
	was, is := stored[legacyAttributesAt], edited[legacyAttributesAt]
	return err == nil && same(0, legacyCRCAt) && same(magicAt, legacyAttributesAt) &&
		was&^codecMask == is&^codecMask && (was&codecMask == 0) == (is&codecMask == 0) &&
		same(legacyTimestampAt, m.keyAt+lengthSize) && same(m.valueAt, m.valueAt+lengthSize)
}
