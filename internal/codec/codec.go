// Package codec decompresses Kafka's payloads within a limit, and compresses
// them to an exact length. It knows no record and no batch.
//
// What it writes is always one gzip member, or one zstd or lz4 frame, padded on
// the inside: trailing bytes, second members and skippable frames each break
// some Kafka client.
package codec

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
)

// Type is a compression codec, numbered as in a batch's attributes.
type Type uint8

// Kafka's codecs.
const (
	None Type = iota
	Gzip
	Snappy
	LZ4
	Zstd
)

func (t Type) String() string {
	if t > Zstd {
		return fmt.Sprintf("codec %d", uint8(t))
	}
	return [...]string{"none", "gzip", "snappy", "lz4", "zstd"}[t]
}

// ErrTooLarge reports a payload that decompresses to more than the limit.
var ErrTooLarge = errors.New("decompresses to more than the limit")

// NoFitError reports data that no encoder could bring to the wanted length.
type NoFitError struct {
	// Lacking is the number of bytes by which the tightest encoding is too
	// long. It is 0 if one is short enough but cannot be padded to that length.
	Lacking int
}

func (e *NoFitError) Error() string {
	if e.Lacking == 0 {
		return "cannot be padded to the old length"
	}
	return fmt.Sprintf("is %d B longer than before", e.Lacking)
}

// A scheme is one codec, with the state that it reuses between calls.
type scheme interface {
	// decompress writes to buf's capacity, or to a new slice if that is too small.
	decompress(buf, src []byte, limit int) ([]byte, error)
	// encodings yields encodings of plain, the cheapest to compute first. Each
	// is valid until the next. old is the payload that they are to replace.
	encodings(plain, old []byte) iter.Seq[encoding]
	// patch reads the sequences of old, and returns a function that makes one attempt
	// with p's effort, which is valid until the next. It returns nil if old cannot be patched.
	patch(p *patcher, old []byte) func() encoding
}

// An encoding is compressed data that is not yet framed.
type encoding interface {
	// size is the shortest length of the whole payload.
	size() int
	// pad appends a payload of size()+slack bytes, if that length can be reached.
	pad(dst []byte, slack int) ([]byte, bool)
}

// Coder decompresses and compresses. The zero value is ready; it keeps buffers
// between calls and serves one goroutine.
type Coder struct {
	gzip   gzipScheme
	snappy snappyScheme
	lz4    lz4Scheme
	zstd   zstdScheme
	check  []byte
}

// keptBuffer is the size above which a scratch buffer is not kept for reuse.
const keptBuffer = 4 << 20

func reuse(buf []byte) []byte {
	if cap(buf) > keptBuffer {
		return nil
	}
	return buf[:0]
}

func (c *Coder) scheme(t Type) (scheme, error) {
	switch t {
	case Gzip:
		return &c.gzip, nil
	case Snappy:
		return &c.snappy, nil
	case LZ4:
		return &c.lz4, nil
	case Zstd:
		return &c.zstd, nil
	default:
		return nil, fmt.Errorf("%v is not a compression codec", t)
	}
}

// Decompress returns the data in src, in buf's memory if that is large enough.
// More than limit bytes give [ErrTooLarge].
func (c *Coder) Decompress(t Type, buf, src []byte, limit int) ([]byte, error) {
	s, err := c.scheme(t)
	if err != nil {
		return nil, err
	}
	plain, err := s.decompress(buf[:0], src, limit)
	if err == nil && len(plain) > limit {
		err = ErrTooLarge
	}
	if err != nil {
		return nil, fmt.Errorf("%v: %w", t, err)
	}
	return plain, nil
}

// Fit appends to dst an encoding of plain that is exactly as long as old, the
// payload that it replaces, or returns a [*NoFitError]. The result has been
// decoded and compared with plain, and depends on the arguments alone.
//
// oldPlain is what old decompresses to, or nil. With it, Fit is many times faster
// where little has changed.
func (c *Coder) Fit(t Type, dst, plain, old, oldPlain []byte) ([]byte, error) {
	s, err := c.scheme(t)
	if err != nil {
		return nil, err
	}
	tightest := -1
	for e := range ladder(s, plain, old, oldPlain) {
		slack := len(old) - e.size()
		if tightest < 0 || e.size() < tightest {
			tightest = e.size()
		}
		if slack < 0 {
			continue
		}
		if out, ok := e.pad(dst, slack); ok {
			return out, c.compare(t, out[len(dst):], plain, len(old))
		}
	}
	return nil, &NoFitError{Lacking: max(0, tightest-len(old))}
}

// Compress appends to dst the tightest encoding of plain that the encoders
// find (above 4 MiB, the quickest), for a batch that may change its length.
// The result has been decoded and compared with plain, and depends on the
// arguments alone.
func (c *Coder) Compress(t Type, dst, plain []byte) ([]byte, error) {
	s, err := c.scheme(t)
	if err != nil {
		return nil, err
	}
	slack := 0
	if t == Zstd && len(plain) > zstdUnstatedSize {
		slack = zstdSizeWidth // makes room to state the content size
	}
	out, size := dst, -1
	for e := range s.encodings(plain, nil) {
		if size < 0 || e.size()+slack < size {
			out, _ = e.pad(out[:len(dst)], slack)
			size = e.size() + slack
		}
		if len(plain) > maxPolished {
			break
		}
	}
	if len(out) < len(dst)+size || size < 0 {
		return nil, fmt.Errorf("the %v encoder gave nothing", t)
	}
	return out, c.compare(t, out[len(dst):], plain, size)
}

func (c *Coder) compare(t Type, payload, plain []byte, size int) error {
	if len(payload) != size {
		return fmt.Errorf("the %v encoder gave %d bytes instead of %d", t, len(payload), size)
	}
	room := len(plain) + readSpare
	if t == Zstd {
		room += zstdMaxBlock // without room for a whole block, the library takes a slower path
	}
	if cap(c.check) < room {
		c.check = make([]byte, room)
	}
	got, err := c.Decompress(t, c.check, payload, maxCompared)
	c.check = reuse(c.check)
	if err != nil {
		return fmt.Errorf("the encoder's output does not decode: %w", err)
	}
	if !bytes.Equal(got, plain) {
		return fmt.Errorf("the %v encoder's output decodes to other bytes", t)
	}
	return nil
}

const (
	maxCompared = 1 << 30
	// maxPolished is the size above which the slowest searches are left out.
	maxPolished = 4 << 20
	// readSpare leaves a reader room to report the end of its data.
	readSpare = 64
)

// readAll reads r to its end, into buf's capacity while that lasts.
func readAll(buf []byte, r io.Reader, limit int) ([]byte, error) {
	for {
		if len(buf) == cap(buf) {
			buf = grow(buf, 1, limit)
		}
		n, err := r.Read(buf[len(buf):cap(buf)])
		buf = buf[:len(buf)+n]
		switch {
		case len(buf) > limit:
			return nil, ErrTooLarge
		case err == io.EOF: // only a bare EOF is a clean end
			return buf, nil
		case err != nil:
			return nil, err
		}
	}
}

// grow makes room for n more bytes, without going far beyond the limit.
func grow(buf []byte, n, limit int) []byte {
	if cap(buf)-len(buf) >= n {
		return buf
	}
	size := max(len(buf)+n, min(max(4*len(buf), 64<<10), limit+readSpare))
	return append(make([]byte, 0, size), buf...)
}
