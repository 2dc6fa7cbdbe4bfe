// Package batch reads and rewrites Kafka's record batches in memory. It touches
// no file.
//
// A batch is edited where it lies: [Batch.Decode] yields records that point
// into it, the caller overwrites their bytes, and [Batch.Encode] gives a batch
// of the old length. No length field, offset or timestamp can change that way.
//
// Every batch starts alike, big-endian; the rest depends on the magic:
//
//	0: offset int64   8: length of the rest int32   12: (by magic)   16: magic int8
package batch

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/kmend/kmend/internal/codec"
	"github.com/kmend/kmend/sdk/wire"
)

const (
	// PrefixSize is the number of bytes that [Size] needs.
	PrefixSize = magicAt + 1
	// MaxHeaderSize is that of magic 2.
	MaxHeaderSize = 61
	// MaxSize bounds a batch, as stored and decompressed.
	MaxSize = 128 << 20
	// MaxRecords bounds the records of a batch, and likewise their headers.
	MaxRecords = 1 << 20

	lengthAt    = 8
	logOverhead = 12
	magicAt     = 16
)

// Why a batch cannot be read. Any other error means that it is malformed.
var (
	ErrChecksum = errors.New("the batch's CRC does not match its bytes")
	ErrTooLarge = codec.ErrTooLarge
	ErrTooMany  = fmt.Errorf("the batch has more than %d records or headers", MaxRecords)
)

// Header is what a batch says of itself without being decompressed.
type Header struct {
	Magic int8
	Codec codec.Type
	// No record's offset lies outside these bounds. FirstOffset is -1 where the
	// format does not tell, until [Batch.Decode].
	FirstOffset, LastOffset int64
	MaxTimestamp            int64
	// AppendTime says that every record has MaxTimestamp. Otherwise no header bounds them from below.
	AppendTime bool
	// Control batches hold the broker's own markers, and are never edited.
	Control bool
	// Transactional batches belong to a transaction of ProducerID, or end one.
	Transactional bool
	ProducerID    int64
}

// A format is the layout of one magic. raw is a whole batch of at least minSize.
type format interface {
	minSize() int
	header(raw []byte) Header
	checksumOK(raw []byte) bool
	decode(b *Batch, coder *codec.Coder, buf []byte, limit int, into *Records) error
	// encode appends the batch with its data, if that is compressed, in codec t.
	encode(b *Batch, dst []byte, t codec.Type, compress compressor) ([]byte, error)
	// sameIdentity compares the fields that encode never changes.
	sameIdentity(stored, edited []byte) bool
}

var formats = [...]format{legacy{}, legacy{}, v2{}}

// Size returns the length of the batch that starts with these [PrefixSize] bytes.
func Size(prefix []byte) (int64, error) {
	magic := prefix[magicAt]
	if int(magic) >= len(formats) {
		return 0, errors.New("no batch starts here: the magic is not 0, 1 or 2")
	}
	size := logOverhead + int64(int32(binary.BigEndian.Uint32(prefix[lengthAt:])))
	if size < int64(formats[magic].minSize()) {
		return 0, errors.New("no batch starts here: the length is less than a header's")
	}
	return size, nil
}

// Batch is one batch in memory.
type Batch struct {
	Header
	// Raw is the batch as stored. If it is not compressed, records point into it.
	Raw []byte
	// Plain is the decompressed data, after Decode; nil if there is no codec.
	Plain []byte
	// WrapperKey says, after Decode, that a compressed message of magic 0 or 1 has
	// a key of its own. No client shows it, but it is on disk, so it is given as
	// one more record, without a value, at the offset of the last.
	WrapperKey bool
	// Unedited, if set, is a copy of Plain from before the edits. With it, [Batch.Encode]
	// patches the compressed data, which is many times faster than compressing anew.
	Unedited []byte
}

// Parse reads the header of a whole batch and checks its CRC. With
// [ErrChecksum] it returns the header too, which may then be wrong.
func Parse(raw []byte) (Batch, error) {
	f, err := formatOf(raw)
	if err != nil {
		return Batch{}, err
	}
	b := Batch{Header: f.header(raw), Raw: raw}
	if !f.checksumOK(raw) {
		return b, ErrChecksum
	}
	return b, nil
}

// Claim returns what a cut batch says of itself, or nil if too little is left.
// The first [MaxHeaderSize] bytes will do.
func Claim(start []byte) *Header {
	if len(start) < PrefixSize || int(start[magicAt]) >= len(formats) || len(start) < formats[start[magicAt]].minSize() {
		return nil
	}
	return new(formats[start[magicAt]].header(start))
}

func formatOf(raw []byte) (format, error) {
	if len(raw) < PrefixSize {
		return nil, errors.New("too short for a batch")
	}
	size, err := Size(raw)
	if err != nil {
		return nil, err
	}
	if size != int64(len(raw)) {
		return nil, fmt.Errorf("a batch of %d bytes states a length of %d", len(raw), size)
	}
	return formats[raw[magicAt]], nil
}

// Records collects the records of many batches in memory that is reused.
type Records struct {
	// Topic and Partition are given to each record that is added.
	Topic     string
	Partition int32
	List      []wire.Record
	headers   []wire.Header
}

// add fills the record in where it lies, which is faster than copying one there.
func (r *Records) add(offset, timestamp int64, key, value []byte) *wire.Record {
	r.List = append(r.List, wire.Record{})
	added := &r.List[len(r.List)-1]
	added.Topic, added.Partition, added.Offset, added.Timestamp, added.Key, added.Value = r.Topic, r.Partition, offset, timestamp, key, value
	return added
}

// Weight is the number of records and headers that are held.
func (r *Records) Weight() int { return len(r.List) + len(r.headers) }

// Reset empties the list and lets go of the batches.
func (r *Records) Reset() {
	clear(r.List)
	clear(r.headers)
	r.List, r.headers = r.List[:0], r.headers[:0]
}

// Decode adds the batch's records to into, all of them or none. It decompresses
// at most limit bytes, into buf's memory if that is large enough.
func (b *Batch) Decode(coder *codec.Coder, buf []byte, limit int, into *Records) error {
	records, headers := len(into.List), len(into.headers)
	err := formats[b.Magic].decode(b, coder, buf, limit, into)
	if err != nil {
		clear(into.List[records:])
		clear(into.headers[headers:])
		into.List, into.headers = into.List[:records], into.headers[:headers]
	}
	return err
}

// A compressor appends an encoding of plain, to replace the payload old.
type compressor func(t codec.Type, dst, plain, old []byte) ([]byte, error)

// Encode appends the decoded batch, with what was written into its records, at
// exactly its old length. Where its own codec cannot do that it is switched to
// gzip, which every client reads, unless keepCodec is set. A
// [*codec.NoFitError], which is about its own codec, says that nothing fits.
func (b *Batch) Encode(coder *codec.Coder, dst []byte, keepCodec bool) (out []byte, switched bool, err error) {
	if b.Codec == codec.None { // spares the allocation of a compressor
		out, err = b.encode(dst, codec.None, nil)
		return out, false, err
	}
	out, err = b.encode(dst, b.Codec, fitting(coder, b.Unedited))
	if !isNoFit(err) || keepCodec || b.Codec == codec.Gzip {
		return out, false, err
	}
	out, gzipErr := b.encode(dst, codec.Gzip, fitting(coder, nil))
	if isNoFit(gzipErr) {
		return nil, false, err
	}
	return out, gzipErr == nil, gzipErr
}

func fitting(coder *codec.Coder, oldPlain []byte) compressor {
	return func(t codec.Type, dst, plain, old []byte) ([]byte, error) {
		return coder.Fit(t, dst, plain, old, oldPlain)
	}
}

func isNoFit(err error) bool {
	_, is := errors.AsType[*codec.NoFitError](err)
	return is
}

// EncodeGrown appends the decoded batch at whatever length it needs, in its own codec.
func (b *Batch) EncodeGrown(coder *codec.Coder, dst []byte) ([]byte, error) {
	return b.encode(dst, b.Codec, func(t codec.Type, dst, plain, _ []byte) ([]byte, error) {
		return coder.Compress(t, dst, plain)
	})
}

func (b *Batch) encode(dst []byte, t codec.Type, compress compressor) ([]byte, error) {
	out, err := formats[b.Magic].encode(b, dst, t, compress)
	if err != nil {
		return nil, err
	}
	if len(out)-len(dst) > MaxSize {
		return nil, fmt.Errorf("the encoded batch exceeds the limit of %d MiB", MaxSize>>20)
	}
	if _, err := Parse(out[len(dst):]); err != nil {
		return nil, fmt.Errorf("the encoded batch is not valid: %w", err)
	}
	return out, nil
}

// SameIdentity reports whether stored is the batch that edited was made from:
// before the edit, after it, or torn between the two.
func SameIdentity(stored, edited []byte) bool {
	f, err := formatOf(edited)
	return err == nil && len(stored) == len(edited) && f.sameIdentity(stored, edited)
}
