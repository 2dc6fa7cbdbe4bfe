package codec

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"iter"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/gzip"
)

type gzipScheme struct {
	source  bytes.Reader
	reader  gzip.Reader
	writer  *flate.Writer
	scratch []byte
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
		if g.writer == nil {
			g.writer, _ = flate.NewWriter(nil, gzipLibraryLevel) // fails only for a level that does not exist
		}
		out := bytes.NewBuffer(g.scratch[:0])
		g.writer.Reset(out)
		_, _ = g.writer.Write(plain) // a bytes.Buffer takes everything
		_ = g.writer.Close()
		g.writer.Reset(nil)
		if g.scratch = out.Bytes(); !yield(gzipMember{plain, g.scratch}) {
			return
		}

		efforts := []deflateEffort{{blockSize: pieceSize, passes: 1}}
		if len(plain) <= maxPolished {
			efforts = append(efforts, deflateEffort{blockSize: pieceSize, passes: 6, thorough: true, split: true})
		}
		if len(plain) > deflateWindow { // small blocks suit data whose kind changes
			efforts = append(efforts, deflateEffort{blockSize: deflateWindow, passes: 3})
		}
		for _, effort := range efforts {
			if g.scratch = appendDeflate(g.scratch[:0], plain, effort); !yield(gzipMember{plain, g.scratch}) {
				return
			}
		}
	}
}

// gzipMember is a deflate stream of plain.
type gzipMember struct{ plain, stream []byte }

const (
	// The library's lowest level that keeps up with zlib's default.
	gzipLibraryLevel = 7
	gzipFraming      = 10 + 8
	gzipFlagComment  = 0x10
	gzipUnknownOS    = 0xff
	emptyStored      = "\x00\x00\x00\xff\xff"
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
