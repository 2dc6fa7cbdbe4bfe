package packed

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"slices"
	"unicode/utf8"

	"github.com/klauspost/compress/s2"

	"github.com/kmend/kmend/internal/codec"
)

const (
	xerialMagic       = "\x82SNAPPY\x00"
	xerialHeaderSize  = len(xerialMagic) + 8
	snappyStreamMagic = "\xff\x06\x00\x00sNaPpY"
	// minRawSnappy is the least content for which other data does not often pass.
	minRawSnappy = 8
)

var rawSnappyFormat = &format{name: "snappy", framing: codec.SnappyRaw, read: func(data []byte, limit int) (content, error) {
	plain, err := appendSnappyBlock(nil, data, limit)
	return content{plain: plain, size: len(data)}, err
}}

func appendSnappyBlock(plain, block []byte, limit int) ([]byte, error) {
	size, err := s2.DecodedLen(block)
	if err != nil {
		return plain, err
	}
	if size > limit-len(plain) {
		return plain, errTooLarge
	}
	grown := slices.Grow(plain, size)[:len(plain)+size]
	if _, err := s2.Decode(grown[len(plain):], block); err != nil {
		return plain, err
	}
	return grown, nil
}

// startsRawSnappy reports whether data begins with a length, and a literal that is no longer.
// The tag of a long literal says nothing, as a padded block has one for a short literal too.
func startsRawSnappy(data []byte) bool {
	size, n := binary.Uvarint(data)
	return n > 0 && n < len(data) && size >= minRawSnappy && size < 1<<32 && data[n]&3 == 0 && (uint64(data[n]>>2) < size || isLongLiteral(data[n]))
}

// isRawSnappy reports whether data is one valid block.
func isRawSnappy(data []byte) bool {
	length, _ := rawSnappyLength(data)
	return length > 0 && length == len(data)
}

// rawSnappyLength returns where the elements add up to the stated size, or 0 if they do not
// or one is not valid. It also returns how many it has read.
func rawSnappyLength(data []byte) (length, elements int) {
	stated, at := binary.Uvarint(data)
	if at <= 0 {
		return 0, 0
	}
	var size uint64
	for ; at < len(data) && size < stated; elements++ {
		tag := data[at]
		produced := uint64(tag>>2) + 1
		width := [...]int{max(0, int(produced)-maxShortLiteral), 1, 2, 4}[tag&3]
		if at+1+width > len(data) {
			return 0, elements
		}
		var field uint64
		for i := width; i > 0; i-- {
			field = field<<8 | uint64(data[at+i])
		}
		at += 1 + width
		switch tag & 3 {
		case 0:
			if width > 0 {
				produced = field + 1
			}
			at += int(min(produced, uint64(len(data))))
		case 1:
			produced = uint64(tag>>2&7) + 4
			field |= uint64(tag>>5) << 8
		}
		if isCopy := tag&3 != 0; isCopy && (field == 0 || field > size) {
			return 0, elements
		}
		size += produced
	}
	if at > len(data) || size != stated {
		return 0, elements
	}
	return at, elements
}

// mayBeChance reports whether a valid block in a field may be other fields that only read as one. Such
// blocks are short and have few elements. Generated Avro with many unions has one in about 10,000 records.
func mayBeChance(block, plain []byte) bool {
	const manyElements, longText = 16, 128
	_, elements := rawSnappyLength(block)
	return len(plain) <= len(block) || elements < manyElements && (len(plain) < longText || !isText(plain))
}

// readXerial reads blocks while they are valid, as the format has no end mark. What then looks like
// a further block, by a length that such blocks have, is damage.
func readXerial(data []byte, limit int) (c content, err error) {
	const word, longestUsual = 4, 1 << 20
	c.size = min(xerialHeaderSize, len(data))
	for len(data)-c.size > word {
		rest := data[c.size:]
		if bytes.HasPrefix(rest, []byte(xerialMagic)) && len(rest) >= xerialHeaderSize {
			c.size += xerialHeaderSize
			continue
		}
		size := int64(binary.BigEndian.Uint32(rest))
		block := rest[word:min(int64(len(rest)), word+size)]
		if int64(len(block)) < size || size == 0 || !isRawSnappy(block) {
			if len(c.plain) == 0 || size < longestUsual && startsRawSnappy(block) {
				return c, errCutShort
			}
			break
		}
		if c.plain, err = appendSnappyBlock(c.plain, block, limit); err != nil {
			return c, err
		}
		c.size += word + len(block)
	}
	return c, nil
}

// readSnappyStream reads chunks while they are of a known kind, as the format has no end mark.
func readSnappyStream(data []byte, limit int) (c content, err error) {
	const chunkHeader, stored, padding, longestChunk = 4, 0x01, 0xfe, 80 << 10
	for len(data)-c.size >= chunkHeader {
		rest := data[c.size:]
		kind := rest[0]
		size := chunkHeader + int(binary.LittleEndian.Uint32(rest)>>8)
		holdsData := kind <= stored && size > 2*chunkHeader && size <= longestChunk
		if !holdsData && (kind < 0x80 || size > len(rest)) {
			break
		}
		if size > len(rest) {
			return c, errCutShort
		}
		if !holdsData && kind < padding {
			c.label = append(c.label, rest[chunkHeader:size]...)
		}
		c.size += size
	}
	c.plain, err = readAll(nil, s2.NewReader(bytes.NewReader(data[:c.size]), s2.ReaderMaxBlockSize(64<<10)), limit)
	if err == nil && len(c.plain) == 0 && c.size < len(data) {
		err = errCutShort
	}
	return c, err
}

func isText(data []byte) bool {
	return utf8.Valid(data) && !slices.ContainsFunc(data, isControl)
}

func isControl(c byte) bool { return c < ' ' && c != '\t' && c != '\n' && c != '\r' }

// isJSON leaves out bare numbers and strings.
func isJSON(data []byte) bool {
	data = bytes.TrimLeft(data, " \t\r\n")
	return len(data) > 0 && (data[0] == '{' || data[0] == '[') && json.Valid(data)
}
