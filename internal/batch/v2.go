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

// v2 is magic 2, the format since Kafka 0.11.
//
//	12: leader epoch     17: CRC-32C of all from 21 on   21: attributes int16
//	23: last offset delta   27: base timestamp   35: max timestamp
//	43: producer id, epoch and sequence   57: count   61: records, maybe compressed
//
// A record is zigzag varints and the bytes that they count (-1 is null): length,
// an unused byte, timestamp delta, offset delta, key, value, header count, and
// each header's name and value.
type v2 struct{}

const (
	crcAt           = 17
	attributesAt    = 21
	flagsAt         = attributesAt + 1
	lastDeltaAt     = 23
	baseTimestampAt = 27
	maxTimestampAt  = 35
	producerIDAt    = 43
	countAt         = 57
	recordsAt       = 61

	codecMask     = 0x07
	logAppendTime = 0x08
	transactional = 0x10
	controlFlag   = 0x20
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func int64At(raw []byte, at int) int64 { return int64(binary.BigEndian.Uint64(raw[at:])) }
func int32At(raw []byte, at int) int32 { return int32(binary.BigEndian.Uint32(raw[at:])) }

func (v2) minSize() int { return recordsAt }

func (v2) header(raw []byte) Header {
	base := int64At(raw, 0)
	return Header{
		Magic:         2,
		Codec:         codec.Type(raw[flagsAt] & codecMask),
		FirstOffset:   base,
		LastOffset:    base + int64(int32At(raw, lastDeltaAt)),
		MaxTimestamp:  int64At(raw, maxTimestampAt),
		AppendTime:    raw[flagsAt]&logAppendTime != 0,
		Control:       raw[flagsAt]&controlFlag != 0,
		Transactional: raw[flagsAt]&transactional != 0,
		ProducerID:    int64At(raw, producerIDAt),
	}
}

func (v2) checksumOK(raw []byte) bool {
	return binary.BigEndian.Uint32(raw[crcAt:]) == crc32.Checksum(raw[attributesAt:], castagnoli)
}

func (v2) sameIdentity(a, b []byte) bool {
	return bytes.Equal(a[:crcAt], b[:crcAt]) && a[attributesAt] == b[attributesAt] &&
		a[flagsAt]&^codecMask == b[flagsAt]&^codecMask && bytes.Equal(a[lastDeltaAt:recordsAt], b[lastDeltaAt:recordsAt])
}

func (v2) encode(b *Batch, dst []byte, t codec.Type, compress compressor) ([]byte, error) {
	start := len(dst)
	if b.Plain == nil {
		dst = append(dst, b.Raw...)
	} else {
		var err error
		if dst, err = compress(t, append(dst, b.Raw[:recordsAt]...), b.Plain, b.Raw[recordsAt:]); err != nil {
			return nil, err
		}
	}
	raw := dst[start:]
	raw[flagsAt] = raw[flagsAt]&^codecMask | byte(t)
	binary.BigEndian.PutUint32(raw[lengthAt:], uint32(len(raw)-logOverhead))
	binary.BigEndian.PutUint32(raw[crcAt:], crc32.Checksum(raw[attributesAt:], castagnoli))
	return dst, nil
}

func (v2) decode(b *Batch, coder *codec.Coder, buf []byte, limit int, into *Records) error {
	count, data := int(int32At(b.Raw, countAt)), b.Raw[recordsAt:]
	if count < 0 {
		return errors.New("the record count is negative")
	}
	if count > MaxRecords {
		return ErrTooMany
	}
	if b.Codec != codec.None && len(data) > 0 {
		var err error
		if data, err = coder.Decompress(b.Codec, buf, data, limit); err != nil {
			return err
		}
		b.Plain = data
	}
	return readRecords(b, data, count, into)
}

// readRecords is the innermost loop of every command, so it keeps its position in
// a local variable. After a fault that is past the end, and stays there.
func readRecords(b *Batch, data []byte, count int, into *Records) error {
	baseTimestamp := int64At(b.Raw, baseTimestampAt)
	maxHeaders := len(into.headers) + MaxRecords
	at := 0
	for i := range count {
		var length, timeDelta, offsetDelta, headers int64
		var key, value []byte
		length, at = varint(data, at)
		end := int64(at) + length
		timeDelta, at = varint(data, at+1) // after the attributes
		offsetDelta, at = varint(data, at)
		key, at = field(data, at)
		value, at = field(data, at)
		headers, at = varint(data, at)
		r := into.add(b.FirstOffset+offsetDelta, baseTimestamp+timeDelta, key, value)
		if b.AppendTime {
			r.Timestamp = b.MaxTimestamp
		}
		bad := at > len(data) || headers < 0 || headers > length
		if first := len(into.headers); headers > 0 && !bad {
			if headers > int64(maxHeaders-first) {
				return ErrTooMany
			}
			for ; headers > 0 && !bad; headers-- {
				key, at = field(data, at)
				value, at = field(data, at)
				into.headers = append(into.headers, wire.Header{Name: key, Value: value})
				bad = at > len(data) || key == nil
			}
			r.Headers = into.headers[first:len(into.headers):len(into.headers)]
		}
		if bad || int64(at) != end {
			return fmt.Errorf("record %d of the batch's %d is malformed", i+1, count)
		}
		if r.Offset < b.FirstOffset || r.Offset > b.LastOffset {
			return fmt.Errorf("record %d of the batch's %d has an offset outside the batch", i+1, count)
		}
	}
	if at != len(data) {
		return fmt.Errorf("%d bytes follow the batch's last record", len(data)-at)
	}
	return nil
}

// varint reads a number. After a fault, next is past the end of data.
func varint(data []byte, at int) (n int64, next int) {
	var u uint64
	for shift := uint(0); shift < 64 && uint(at) < uint(len(data)); shift += 7 {
		b := data[at]
		at++
		u |= uint64(b&0x7f) << shift
		if b < 0x80 {
			return int64(u>>1) ^ -int64(u&1), at
		}
	}
	return 0, len(data) + 1
}

// field reads bytes after their length. After a fault, next is past the end of data.
func field(data []byte, at int) (b []byte, next int) {
	n, at := varint(data, at)
	if n < 0 { // Kafka takes every negative length for null
		return nil, at
	}
	if n > int64(len(data)-at) {
		return nil, len(data) + 1
	}
	next = at + int(n)
	return data[at:next:next], next
}
