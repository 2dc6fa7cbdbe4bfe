// Package segment streams the batches and records of a segment file, in bounded
// memory, and says exactly which bytes it could not read. It changes no file.
package segment

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"sort"
	"sync"

	"github.com/kmend/kmend/internal/batch"
	"github.com/kmend/kmend/internal/codec"
	"github.com/kmend/kmend/sdk/wire"
)

const (
	// A chunk ends at this many bytes, read or decompressed, or records and headers.
	chunkSize   = 2 << 20
	chunkWeight = 16 << 10
	arenaSize   = 2 * chunkSize
	// smallChunk stays in a core's own cache while it is read, checked and searched.
	smallChunk = 512 << 10
	// A batch above this size, stored or decompressed, needs the [Gate].
	largeBatch = 8 << 20
)

// Why the rest of a file cannot be read, besides an error of the file system.
var (
	ErrTruncated = errors.New("the file ends inside a batch")
	errLostTrack = errors.New("the rest of the file cannot be read")
	ErrShrank    = errors.New("the file shrank while it was read")
)

var errFraming = errors.New("the batch's length or magic is wrong")

// No CRC covers a batch's offset, and a negative one would lie outside every selection.
var errNegativeOffset = errors.New("the batch's offset is negative")

// IOError is a failure to read the file, as opposed to a fault in its bytes.
type IOError struct{ Err error }

func (e *IOError) Error() string { return e.Err.Error() }
func (e *IOError) Unwrap() error { return e.Err }

// Chunk is a run of decoded batches. It is valid during one call of
// [Visitor.Chunk], which may write into the records' bytes.
type Chunk struct {
	Batches []Batch
	// Records are those of all batches, in order.
	Records []wire.Record
}

// Offsets returns bounds for the offsets in the chunk.
func (c *Chunk) Offsets() (first, last int64) {
	first, last = c.Batches[0].FirstOffset, c.Batches[0].LastOffset
	for i := range c.Batches {
		first = min(first, c.Batches[i].FirstOffset)
		last = max(last, c.Batches[i].LastOffset)
	}
	return first, last
}

// BatchOf returns the batch of the record at an index.
func (c *Chunk) BatchOf(index int) *Batch {
	return &c.Batches[sort.Search(len(c.Batches), func(i int) bool { return c.Batches[i].To > index })]
}

// Batch is a batch in a chunk.
type Batch struct {
	batch.Batch
	Position int64
	// Chunk.Records[From:To] are its records.
	From, To int
}

// Fault is a range of a file whose records were not read.
type Fault struct {
	Position, Size int64
	// Header is what the batch claims, if the range is a single batch that has one.
	Header *batch.Header
	Err    error
}

// Visitor receives the content of a segment.
type Visitor struct {
	// Topic and Partition are given to each record.
	Topic     string
	Partition int32
	// Want says whether to decode a batch, whose CRC is right.
	Want func(batch.Header) bool
	// Stored, if set, gets each such batch as it is stored, in the place of Want and Chunk.
	// The bytes are valid during the call.
	Stored func(position int64, b batch.Batch) error
	// An error from Stored or Chunk ends the walk.
	Chunk func(*Chunk) error
	Fault func(Fault)

	// From is the position of the first batch to read.
	From int64
	// StopAt, if set, can end the walk where a fault begins, in place of its
	// report: the bytes may be those of a batch that is being appended.
	StopAt func(Fault) bool
	// Resync looks for the next batch behind a wrong length or magic. The bytes
	// that it takes for one may be a record's value, so it is not for a walk that writes.
	Resync bool
}

// report passes on a fault, unless the walk is to stop there. It returns where the walk goes on.
func (r *Reader) report(ctx context.Context, f Fault) (next int64) {
	v := &r.visitor
	if v.StopAt != nil && v.StopAt(f) {
		return r.size
	}
	if _, unreadable := errors.AsType[*IOError](f.Err); v.Resync && !unreadable {
		damaged := Damaged{File: r.file, Size: r.size, Coder: &r.Coder}
		// If the search fails, the fault stands as it was found.
		if end, _, err := damaged.End(ctx, f.Position); err == nil && end != f.Position+f.Size {
			f.Size = end - f.Position
			f.Err = errFraming
		}
	}
	v.Fault(f)
	return f.Position + f.Size
}

// Gate lets one of several readers at a time hold a large batch, so that the
// memory for such batches does not grow with the number of readers.
type Gate struct{ mu sync.Mutex }

// Reader walks one segment after another with the same buffers.
type Reader struct {
	// Coder is free for the visitor to use.
	Coder codec.Coder
	// SmallChunks is faster, unless each call of the visitor has a cost of its own.
	SmallChunks bool

	gate    *Gate
	inGate  bool
	window  []byte // bytes of the file, from windowAt on
	buffer  []byte // the window's usual memory
	arena   []byte // decompressed batches; its length is the part in use
	plain   int    // bytes decompressed for this chunk, in the arena or not
	records batch.Records
	chunk   Chunk

	file     io.ReaderAt
	size     int64
	windowAt int64
	visitor  Visitor
}

// NewReader returns a reader that shares the gate with others. Its buffers
// grow with what it reads.
func NewReader(gate *Gate) *Reader { return &Reader{gate: gate} }

// Walk visits the first size bytes of a file. Each of them is part of a batch
// that was offered to the visitor, of a fault, or of a tail of zeros. The error
// is the visitor's or the context's.
func (r *Reader) Walk(ctx context.Context, file io.ReaderAt, size int64, v Visitor) error {
	return r.walk(ctx, file, size, nil, v)
}

// WalkBytes is [Reader.Walk] for batches in memory, which it does not copy.
func (r *Reader) WalkBytes(ctx context.Context, data []byte, v Visitor) error {
	defer func() {
		// The reader must not keep the caller's memory alive.
		r.file = nil
		r.window = nil
	}()
	return r.walk(ctx, bytes.NewReader(data), int64(len(data)), data, v)
}

// walk begins with a window that holds the file's first bytes, if any.
func (r *Reader) walk(ctx context.Context, file io.ReaderAt, size int64, window []byte, v Visitor) error {
	r.file = file
	r.size = size
	r.visitor = v
	r.window = window
	r.windowAt = 0
	r.records.Topic, r.records.Partition = v.Topic, v.Partition
	defer r.reset()
	floor := int64(0) // offsets rise within a file
	for at := v.From; at < size; {
		raw, err := r.next(ctx, at)
		if fault, ok := errors.AsType[*faultError](err); ok {
			if fault.Err == nil {
				break
			}
			at = r.report(ctx, fault.Fault)
			continue
		}
		if err != nil {
			return err
		}
		b, err := batch.Parse(raw)
		if err == nil && (b.LastOffset < 0 || b.Magic >= 2 && b.FirstOffset < 0) {
			err = errNegativeOffset
		}
		if b.FirstOffset < 0 {
			b.FirstOffset = min(floor, b.LastOffset)
		}
		if err == nil {
			floor = b.LastOffset + 1
			if v.Stored != nil {
				if err := v.Stored(at, b); err != nil {
					return err
				}
			} else if v.Want(b.Header) {
				err = r.decode(b, at)
			}
		}
		if err != nil {
			header := b.Header
			at = r.report(ctx, Fault{Position: at, Size: int64(len(raw)), Header: &header, Err: err})
		} else {
			at += int64(len(raw))
		}
		if r.inGate || r.plain >= r.chunkBytes() || r.records.Weight()+len(r.chunk.Batches) >= chunkWeight {
			if err := r.flush(ctx); err != nil {
				return err
			}
		}
	}
	return r.flush(ctx)
}

func (r *Reader) chunkBytes() int {
	if r.SmallChunks {
		return smallChunk
	}
	return chunkSize
}

func (r *Reader) decode(b batch.Batch, position int64) error {
	r.chunk.Batches = append(r.chunk.Batches, Batch{Batch: b, Position: position, From: len(r.records.List)})
	added := &r.chunk.Batches[len(r.chunk.Batches)-1]
	spare := r.arena[len(r.arena):]
	err := added.Decode(&r.Coder, spare, largeBatch, &r.records)
	if errors.Is(err, batch.ErrTooLarge) {
		r.enterGate()
		err = added.Decode(&r.Coder, spare, batch.MaxSize, &r.records)
	}
	if err != nil {
		*added = Batch{}
		r.chunk.Batches = r.chunk.Batches[:len(r.chunk.Batches)-1]
		return err
	}
	added.To = len(r.records.List)
	r.plain += len(added.Plain)
	r.arena = r.arena[:min(r.plain, cap(r.arena))]
	return nil
}

// flush hands over the chunk, after which its memory is free.
func (r *Reader) flush(ctx context.Context) error {
	defer r.reset()
	if err := ctx.Err(); err != nil || len(r.chunk.Batches) == 0 {
		return err
	}
	r.chunk.Records = r.records.List
	return r.visitor.Chunk(&r.chunk)
}

func (r *Reader) reset() {
	clear(r.chunk.Batches)
	r.chunk = Chunk{Batches: r.chunk.Batches[:0]}
	if r.records.Weight() > 4*chunkWeight {
		r.records = batch.Records{Topic: r.records.Topic, Partition: r.records.Partition}
	}
	r.records.Reset()
	if need := min(2*r.plain, arenaSize); need > cap(r.arena) {
		r.arena = make([]byte, 0, min(2*need, arenaSize))
	}
	r.arena, r.plain = r.arena[:0], 0
	if r.inGate {
		r.window, r.inGate = nil, false
		r.gate.mu.Unlock()
	}
}

func (r *Reader) enterGate() {
	if !r.inGate {
		r.gate.mu.Lock()
		r.inGate = true
	}
}

// faultError is a range to step over. Without Err it is a tail of zeros.
type faultError struct{ Fault }

func (e *faultError) Error() string { return fmt.Sprintf("position %d: %v", e.Position, e.Err) }

// next returns the bytes of the batch at a position.
func (r *Reader) next(ctx context.Context, at int64) ([]byte, error) {
	left := r.size - at
	if left < batch.PrefixSize {
		return nil, r.tail(ctx, at, ErrTruncated)
	}
	prefix, err := r.read(ctx, at, batch.PrefixSize)
	if err != nil {
		return nil, err
	}
	size, err := batch.Size(prefix)
	switch {
	case err != nil:
		return nil, r.tail(ctx, at, fmt.Errorf("%w; %w", err, errLostTrack))
	case size > left:
		return nil, r.unread(ctx, Fault{Position: at, Size: left, Err: ErrTruncated})
	case size > batch.MaxSize:
		return nil, r.unread(ctx, Fault{Position: at, Size: size, Err: batch.ErrTooLarge})
	}
	return r.read(ctx, at, int(size))
}

// unread adds the offsets that a batch claims to its fault.
func (r *Reader) unread(ctx context.Context, f Fault) error {
	start, err := r.read(ctx, f.Position, int(min(f.Size, batch.MaxHeaderSize)))
	if err != nil {
		return err
	}
	if f.Header = batch.Claim(start); f.Header != nil && f.Header.FirstOffset < 0 {
		f.Header.FirstOffset = f.Header.LastOffset
	}
	return &faultError{f}
}

// tail ends a walk at bytes that are no batch. They are a fault unless all are
// zero, as in a preallocated segment.
func (r *Reader) tail(ctx context.Context, from int64, cause error) error {
	rest := &faultError{Fault{Position: from, Size: r.size - from}}
	for at := from; at < r.size; at += chunkSize {
		data, err := r.read(ctx, at, int(min(chunkSize, r.size-at)))
		if failed, ok := errors.AsType[*faultError](err); ok {
			rest.Err = failed.Err
			break
		}
		if err != nil {
			return err
		}
		if !allZero(data) {
			rest.Err = cause
			break
		}
	}
	return rest
}

// read returns n bytes of the file. If they are not in the window, the chunk
// that points into it is handed over and the window moves.
func (r *Reader) read(ctx context.Context, at int64, n int) ([]byte, error) {
	if start := at - r.windowAt; start >= 0 && start+int64(n) <= int64(len(r.window)) {
		return r.window[start:][:n:n], nil
	}
	if err := r.flush(ctx); err != nil {
		return nil, err
	}
	if n > largeBatch {
		r.enterGate()
		r.window = make([]byte, n)
	} else {
		length := int(min(int64(max(n, r.chunkBytes())), r.size-at))
		if length > len(r.buffer) {
			r.buffer = make([]byte, min(2*length, max(2*n, r.chunkBytes()), largeBatch))
		}
		r.window = r.buffer[:length]
	}
	got, err := r.file.ReadAt(r.window, at)
	r.window, r.windowAt = r.window[:got], at
	if got < n {
		if errors.Is(err, io.EOF) {
			err = ErrShrank
		}
		return nil, &faultError{Fault{Position: at, Size: r.size - at, Err: &IOError{err}}}
	}
	return r.window[:n:n], nil
}

func allZero(data []byte) bool {
	return len(data) == 0 || data[0] == 0 && bytes.Equal(data[1:], data[:len(data)-1])
}
