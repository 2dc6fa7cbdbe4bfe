package codec

import (
	"bytes"
	stdflate "compress/flate"
	"encoding/binary"
	"hash/crc32"
	"io"
	"iter"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/gzip"
)

type gzipScheme struct {
	source  bytes.Reader
	reader  gzip.Reader
	writers [len(deflaters)]deflater
	scratch []byte
}

type deflater interface {
	io.WriteCloser
	Reset(io.Writer)
}

// The two libraries choose matches and tables differently, and either may win.
// Their constructors fail only for a level that does not exist.
var deflaters = [...]func() deflater{
	func() deflater { w, _ := flate.NewWriter(nil, flate.DefaultCompression); return w },
	func() deflater { w, _ := flate.NewWriter(nil, flate.BestCompression); return w },
	func() deflater { w, _ := stdflate.NewWriter(nil, stdflate.BestCompression); return w },
}

func (g *gzipScheme) decompress(buf, src []byte, limit int) ([]byte, error) {
	g.source.Reset(src)
	defer g.source.Reset(nil)
	if err := g.reader.Reset(&g.source); err != nil {
		return nil, err
	}
	return readAll(buf, &g.reader, limit)
}

func (g *gzipScheme) encodings(plain, _ []byte) iter.Seq[encoding] {
	return func(yield func(encoding) bool) {
		defer func() { g.scratch = reuse(g.scratch) }()
		for i, newDeflater := range deflaters {
			if g.writers[i] == nil {
				g.writers[i] = newDeflater()
			}
			out := bytes.NewBuffer(g.scratch[:0])
			w := g.writers[i]
			w.Reset(out)
			_, _ = w.Write(plain) // a bytes.Buffer takes everything
			_ = w.Close()
			g.scratch = out.Bytes()
			if !yield(gzipMember{plain, g.scratch}) {
				return
			}
			if short, ok := dropClosingBlock(g.scratch, plain); ok && !yield(gzipMember{plain, short}) {
				return
			}
		}
	}
}

// dropClosingBlock saves the empty block with which the libraries end a stream,
// if the first block holds all data and can be marked as the last. It
// overwrites stream.
func dropClosingBlock(stream, plain []byte) ([]byte, bool) {
	stream[0] |= 1
	rest := bytes.NewReader(stream) // an io.ByteReader is never read beyond the end
	n, err := io.Copy(io.Discard, stdflate.NewReader(rest))
	return stream[:len(stream)-rest.Len()], err == nil && n == int64(len(plain)) && rest.Len() > 0
}

// gzipMember is a deflate stream of plain.
type gzipMember struct{ plain, stream []byte }

const (
	gzipFraming     = 10 + 8
	gzipFlagComment = 0x10
	gzipUnknownOS   = 0xff
	emptyStored     = "\x00\x00\x00\xff\xff"
)

func (m gzipMember) size() int { return gzipFraming + len(m.stream) }

// pad spends the slack on empty stored blocks, and what remains on a comment.
func (m gzipMember) pad(dst []byte, slack int) ([]byte, bool) {
	comment, flags := slack%len(emptyStored), byte(0)
	if comment > 0 {
		flags = gzipFlagComment
	}
	dst = append(dst, 0x1f, 0x8b, 8, flags, 0, 0, 0, 0, 0, gzipUnknownOS)
	dst = append(dst, "   \x00"[4-comment:]...)
	for range slack / len(emptyStored) {
		dst = append(dst, emptyStored...)
	}
	dst = append(dst, m.stream...)
	dst = binary.LittleEndian.AppendUint32(dst, crc32.ChecksumIEEE(m.plain))
	return binary.LittleEndian.AppendUint32(dst, uint32(len(m.plain))), true
}
