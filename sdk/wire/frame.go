package wire

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
)

// Limits that hosts and plugins share.
const (
	// MaxRecord bounds the [Size] of a record, before and after a plugin.
	MaxRecord = 256 << 20
	// MaxFrame bounds a frame, and leaves room for others beside the largest record.
	MaxFrame = MaxRecord + 16<<20
	// MaxText bounds a topic name or the reason for a failure.
	MaxText = 4096
)

const (
	magic        = "KMF\x01"
	headerSize   = 24
	requestWidth = 56
	replyWidth   = 32

	nullLength = -1
	sameLength = -2
)

var (
	le = binary.LittleEndian

	errBounds = errors.New("a record lies outside the frame")
)

// Size returns the bytes that a record takes in a request.
func Size(r *Record) int {
	size := requestWidth + len(r.Key) + len(r.Value)
	for i := range r.Headers {
		size += 8 + len(r.Headers[i].Name) + len(r.Headers[i].Value)
	}
	return size
}

// builder holds what requests and replies have in common. The table is kept
// aside until the end, since a reply's length is not known before.
type builder struct {
	frame, table []byte
}

func (b *builder) reset(buf []byte) {
	b.frame = append(buf[:0], make([]byte, headerSize)...)
	b.table = b.table[:0]
}

// add writes a body, and returns its descriptor with the common fields filled.
func (b *builder) add(width int, key, value []byte, headers []Header) []byte {
	b.table = slices.Grow(b.table, width)[:len(b.table)+width]
	d := b.table[len(b.table)-width:]
	clear(d)
	le.PutUint32(d[4:], uint32(len(b.frame)))
	putInt32(d[8:], lengthOf(key))
	putInt32(d[12:], lengthOf(value))
	putInt32(d[16:], len(headers))

	frame := append(append(b.frame, key...), value...)
	for i := range headers {
		h := &headers[i]
		frame = le.AppendUint32(frame, uint32(len(h.Name)))
		frame = le.AppendUint32(frame, uint32(lengthOf(h.Value)))
		frame = append(append(frame, h.Name...), h.Value...)
	}
	b.frame = frame
	return d
}

func (b *builder) finish(width int) []byte {
	frame := append(b.frame, b.table...)
	copy(frame, magic)
	le.PutUint16(frame[4:], headerSize)
	le.PutUint16(frame[6:], uint16(width))
	le.PutUint32(frame[12:], uint32(len(b.table)/width))
	le.PutUint32(frame[16:], uint32(len(b.frame)))
	le.PutUint32(frame[20:], uint32(len(frame)))
	b.frame = nil
	return frame
}

func lengthOf(b []byte) int {
	if b == nil {
		return nullLength
	}
	return len(b)
}

func putInt32(b []byte, n int) { le.PutUint32(b, uint32(n)) }

func getInt32(b []byte) int { return int(int32(le.Uint32(b))) }

// view is a frame whose header has been checked.
type view struct {
	data         []byte // the frame up to its table
	table        []byte
	count, width int
}

func parse(frame []byte, minWidth int) (view, error) {
	if len(frame) < headerSize || string(frame[:3]) != magic[:3] {
		return view{}, errors.New("it is not a frame")
	}
	if frame[3] != magic[3] {
		return view{}, fmt.Errorf("the frame has version %d, not %d", frame[3], magic[3])
	}
	if err := checkFlags(frame[8:]); err != nil {
		return view{}, err
	}
	header, width := uint64(le.Uint16(frame[4:])), uint64(le.Uint16(frame[6:]))
	count, table, size := uint64(le.Uint32(frame[12:])), uint64(le.Uint32(frame[16:])), uint64(le.Uint32(frame[20:]))
	switch {
	case size != uint64(len(frame)):
		return view{}, fmt.Errorf("the frame has %d bytes, but its header says %d", len(frame), size)
	case header < headerSize || width < uint64(minWidth):
		return view{}, errors.New("the frame's header or descriptors are too narrow")
	case table < header || table+count*width > size:
		return view{}, errors.New("the table lies outside the frame")
	}
	return view{frame[:table], frame[table:], int(count), int(width)}, nil
}

func checkFlags(b []byte) error {
	if flags := le.Uint32(b); flags != 0 {
		return fmt.Errorf("the frame sets flags %#x, which need a newer kmend or SDK", flags)
	}
	return nil
}

// cursor reads a body. After a read beyond the data it stays bad and returns nil.
type cursor struct {
	rest []byte
	bad  bool
}

func (v *view) cursorAt(field []byte) cursor {
	position := uint64(le.Uint32(field))
	if position > uint64(len(v.data)) {
		return cursor{bad: true}
	}
	return cursor{rest: v.data[position:]}
}

// take clips the capacity, so that appending to one part cannot reach the next.
func (c *cursor) take(n int) []byte {
	if n < 0 || n > len(c.rest) || c.bad {
		c.bad = true
		return nil
	}
	b := c.rest[:n:n]
	c.rest = c.rest[n:]
	return b
}

func (c *cursor) nullable(n int) []byte {
	if n == nullLength {
		return nil
	}
	return c.take(n)
}

func (c *cursor) appendHeaders(headers []Header, count int) []Header {
	if count < 0 {
		c.bad = true
	}
	for range count {
		lengths := c.take(8)
		if c.bad {
			break
		}
		name := c.take(getInt32(lengths))
		headers = append(headers, Header{name, c.nullable(getInt32(lengths[4:]))})
	}
	return headers
}
