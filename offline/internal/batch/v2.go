package batch

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"

	"github.com/kmend/kmend/offline/internal/codec"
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
	baseTimestamp, appendTime := int64At(b.Raw, baseTimestampAt), b.Raw[flagsAt]&logAppendTime != 0
	maxHeaders := len(into.headers) + MaxRecords
	c := cursor{data: data}
	for i := range count {
		length := c.varint()
		end := int64(c.at) + length
		c.at++ // attributes
		into.List = append(into.List, wire.Record{Topic: into.Topic, Partition: into.Partition})
		r := &into.List[len(into.List)-1]
		r.Timestamp = baseTimestamp + c.varint()
		if appendTime {
			r.Timestamp = b.MaxTimestamp
		}
		r.Offset = b.FirstOffset + c.varint()
		r.Key = c.bytes()
		r.Value = c.bytes()
		headers := c.varint()
		c.bad = c.bad || headers < 0 || headers > length
		if first := len(into.headers); headers > 0 && !c.bad {
			if headers > int64(maxHeaders-first) {
				return ErrTooMany
			}
			for ; headers > 0 && !c.bad; headers-- {
				name := c.bytes()
				into.headers = append(into.headers, wire.Header{Name: name, Value: c.bytes()})
				c.bad = c.bad || name == nil
			}
			r.Headers = into.headers[first:len(into.headers):len(into.headers)]
		}
		if c.bad || int64(c.at) != end {
			return fmt.Errorf("record %d of the batch's %d is malformed", i+1, count)
		}
		if r.Offset < b.FirstOffset || r.Offset > b.LastOffset {
			return fmt.Errorf("record %d of the batch's %d has an offset outside the batch", i+1, count)
		}
	}
	if c.at != len(data) {
		return fmt.Errorf("%d bytes follow the batch's last record", len(data)-c.at)
	}
	return nil
}

// cursor reads fields. After a fault it sets bad and gives zero values.
type cursor struct {
	data []byte
	at   int
	bad  bool
}

func (c *cursor) varint() int64 {
	var u uint64
	for shift := 0; shift < 64 && c.at < len(c.data); shift += 7 {
		b := c.data[c.at]
		c.at++
		u |= uint64(b&0x7f) << shift
		if b < 0x80 {
			return int64(u>>1) ^ -int64(u&1)
		}
	}
	c.bad = true
	return 0
}

func (c *cursor) bytes() []byte {
	n := c.varint()
	if n < 0 { // Kafka takes every negative length for null
		return nil
	}
	if c.bad || n > int64(len(c.data)-c.at) {
		c.bad = true
		return nil
	}
	start := c.at
	c.at += int(n)
	return c.data[start:c.at:c.at]
}
