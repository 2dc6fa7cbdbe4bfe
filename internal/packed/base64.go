package packed

// Finding, reading and writing base64, in either alphabet, and as JSON, URLs and MIME spell it.

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"regexp"

	"github.com/kmend/kmend/internal/bytescan"
)

const (
	// minBase64 is the shortest text that is looked at. The least zlib of four bytes has one digit more.
	minBase64 = bytescan.LeastPacked
	// minBlindBase64 is the shortest text that is decoded although it does not begin as compressed data does.
	minBlindBase64 = 44
	// minLine is the shortest line of wrapped base64.
	minLine  = 60
	notDigit = 0xff
)

// digits has the value of each character of the two alphabets.
var digits = bytescan.Digit

// hasCapital tells base64 from hex and from names. Of texts of [minBlindBase64] digits, one in 10^10 has none.
func hasCapital(text []byte) bool {
	const wordSize, everyByte, highBits = 8, 0x0101010101010101, 0x8080808080808080
	// The text is ASCII, so a sum sets a byte's high bit without carrying into the next.
	for len(text) >= wordSize {
		word := binary.LittleEndian.Uint64(text)
		fromA := word + (0x80-'A')*everyByte
		beyondZ := word + (0x7f-'Z')*everyByte
		if fromA&^beyondZ&highBits != 0 {
			return true
		}
		text = text[wordSize:]
	}
	for _, c := range text {
		if c-'A' <= 'Z'-'A' {
			return true
		}
	}
	return false
}

// worthDecoding returns where the first such text starts among digits and escapes.
func worthDecoding(text []byte) (start int, ok bool) {
	for start < len(text)-minBase64+1 {
		rest := text[start:]
		if c, size := nextChar(rest); digits[c] == notDigit {
			start += size
			continue
		}
		if startsPackedBase64(rest) || startsPackedHex(rest[hexPrefix(rest):]) {
			return start, true
		}
		count, size := 0, 0
		for size < len(rest) && count < minBlindBase64 {
			c, n := nextChar(rest[size:])
			if digits[c] == notDigit {
				break
			}
			count++
			size += n
		}
		if count == minBlindBase64 {
			return start, true
		}
		start += size
	}
	return 0, false
}

// startsPackedBase64 reports whether the first digits decode to the start of compressed data.
func startsPackedBase64(text []byte) bool {
	const headDigits = 12
	var head [headDigits / 4 * 3]byte
	var group uint32
	for i := range headDigits {
		if len(text) == 0 {
			return false
		}
		c, size := text[0], 1
		if digits[c] == notDigit {
			c, size = nextChar(text)
		}
		if digits[c] == notDigit {
			return false
		}
		text = text[size:]
		group = group<<6 | uint32(digits[c])
		if i%4 == 3 {
			at := i / 4 * 3
			head[at] = byte(group >> 16)
			head[at+1] = byte(group >> 8)
			head[at+2] = byte(group)
		}
	}
	return formatAtStart(head[:]) != nil || bytes.HasPrefix([]byte(snappyStreamMagic), head[:]) || startsRawSnappy(head[:])
}

// magicAfterPrefix returns where gzip, zlib, zstd or lz4 begins behind a sign in text, or behind a short prefix such as v2, or 0.
func magicAfterPrefix(text []byte) int {
	for at := 1; at+minBase64 <= len(text); at++ {
		if c := text[at-1]; at > shortPrefix && c != '/' && c != '-' && c != '_' && c != '+' {
			continue
		}
		for _, magic := range []string{"H4sI", "KLUv", "BCJN", "eJw", "eJx", "eJy", "eJz"} {
			if bytes.HasPrefix(text[at:], []byte(magic)) {
				return at
			}
		}
	}
	return 0
}

// spelling is how a producer wrote base64 or hex.
type spelling struct {
	hex, upperCase    bool
	urlSafe, unpadded bool
	// percent is how many times the text was percent-encoded.
	percent int
	// plusUnknown says that it may have been once more, so that no spelling of a plus is sure to be read as one.
	plusUnknown bool
	// showsAlphabet is false for a text of letters and digits alone, which both alphabets write alike.
	showsAlphabet bool
	// slash and plus are the escapes that were seen for these, if any.
	slash, plus []byte
	// lineBreak follows each line of that many digits, if the text is wrapped.
	line      int
	lineBreak []byte
	// closer is the quote behind a text with backslashes, as it is spelt there. Other digits need
	// other escapes, and JSON allows spaces behind the quote to make up for that.
	closer []byte
	// irregular says that no encoder writes this text, so some of it belongs to what follows
	// the base64, such as the rest of a URL's path. Encoding it again would change that.
	irregular bool
}

// decodeBase64 reads as much of text as is base64, and returns the size of that.
func decodeBase64(text []byte) (decoded []byte, s spelling, size int) {
	var group uint32
	count, padding := 0, 0
	lineStart := 0
	standard := false
	for size < len(text) {
		c, n := text[size], 1
		if digits[c] == notDigit {
			c, n = nextChar(text[size:])
		}
		if (c == '\r' || c == '\n') && padding == 0 {
			if n = s.takeLineBreak(text[size:], count); n > 0 {
				s.irregular = s.irregular || count-lineStart != s.line
				lineStart = count
				size += n
				continue
			}
		}
		isPadding := c == '=' && count%4 >= 2 && (count+padding)%4 != 0
		if !isPadding && (digits[c] == notDigit || padding > 0) {
			break
		}
		if n > 1 {
			s.noteEscape(c, text[size:size+n])
		}
		size += n
		if isPadding {
			padding++
			continue
		}
		s.urlSafe = s.urlSafe || c == '-' || c == '_'
		standard = standard || c == '+' || c == '/'
		group = group<<6 | uint32(digits[c])
		if count%4 != 0 {
			decoded = append(decoded, byte(group>>(6-2*(count%4))))
		}
		count++
	}
	spareBits := 6 * count % 8
	endsOddly := count%4 == 1 || group&(1<<spareBits-1) != 0
	s.irregular = s.irregular || endsOddly || standard && s.urlSafe || s.line > 0 && count-lineStart > s.line
	s.unpadded = padding == 0 && count%4 != 0
	s.showsAlphabet = standard || s.urlSafe
	// Producers that leave the padding out mostly use the alphabet for URLs.
	s.urlSafe = !standard && (s.urlSafe || s.unpadded)
	if size < len(text) && bytes.IndexByte(text[:size], '\\') >= 0 {
		if c, n := nextChar(text[size:]); c == '"' && text[size+n-1] == '"' {
			s.closer = text[size : size+n]
		}
	}
	return decoded, s, size
}

func (s *spelling) noteEscape(c byte, escape []byte) {
	s.percent = max(s.percent, percentDepth(escape))
	switch c {
	case '/':
		s.slash = escape
	case '+':
		s.plus = escape
	}
}

const maxQueryKey = 64

var (
	endsInQueryKey = regexp.MustCompile(`[?&][\w.-]+=$`)
	endsInPercent  = regexp.MustCompile(`%(25)*[[:xdigit:]]{2}$`)
)

// noteContext goes by what stands before a text, since one that needed no escape does not show that its reader undoes them.
func (s *spelling) noteContext(before, text []byte) {
	before = before[max(0, len(before)-maxQueryKey):]
	if !bytes.ContainsAny(text, "+/=") && endsInQueryKey.Match(before) {
		s.percent = max(s.percent, 1)
	}
	escape := endsInPercent.Find(before)
	if escape == nil || s.plus != nil || bytes.ContainsAny(text, "+=") {
		return
	}
	around := percentDepth(escape)
	// Behind an escaped equals sign stands a value of an inner query, which may have an encoding of its own.
	c, _ := nextChar(escape)
	showsPadding := bytes.HasSuffix(text, []byte("%3D")) || bytes.HasSuffix(text, []byte("%3d"))
	s.plusUnknown = c == '=' && s.percent <= around && !showsPadding
	s.percent = max(s.percent, around)
}

// takeLineBreak returns the size of the break at the start of text, if it follows a full line and digits follow it.
func (s *spelling) takeLineBreak(text []byte, count int) int {
	if count < minLine || count%4 != 0 || s.line != 0 && count%s.line != 0 {
		return 0
	}
	c, size := nextChar(text)
	if c == '\r' && size < len(text) {
		if next, n := nextChar(text[size:]); next == '\n' {
			size += n
		}
	}
	if size == len(text) {
		return 0
	}
	if next, _ := nextChar(text[size:]); digits[next] == notDigit {
		return 0
	}
	if s.line == 0 {
		s.line = count
		s.lineBreak = text[:size]
		s.percent = max(s.percent, percentDepth(s.lineBreak))
	}
	return size
}

// encode spells data as the old text was, with its closer. The result has size bytes if escapes or spaces can bring it to that.
func (s *spelling) encode(data []byte, size int) []byte {
	encoding := base64.StdEncoding
	if s.urlSafe {
		encoding = base64.URLEncoding
	}
	if s.unpadded {
		encoding = encoding.WithPadding(base64.NoPadding)
	}
	plain := encoding.AppendEncode(nil, data)
	spare := size - len(s.spell(plain, 0))
	text := s.spell(plain, spare)
	if len(s.closer) > 0 && len(text) < size {
		text = append(text, bytes.Repeat([]byte{' '}, size-len(text))...)
	}
	return text
}

// spell writes the escapes that are needed, and spends up to spare bytes on those that are not.
func (s *spelling) spell(plain []byte, spare int) []byte {
	var text []byte
	for i, c := range plain {
		if s.line > 0 && i > 0 && i%s.line == 0 {
			text = append(text, s.lineBreak...)
		}
		needed := plain[i : i+1]
		var wanted []byte
		switch {
		case c == '/':
			wanted = s.slash
		case c == '+':
			wanted = s.plus
		case c != '=' && s.percent > 0 && spare > 0:
			wanted = percentEncoded(c, 1)
		}
		if s.percent > 0 && (c == '+' && !s.plusUnknown || c == '/' || c == '=') {
			needed = percentEncoded(c, s.percent)
		}
		if extra := len(wanted) - len(needed); extra > 0 && extra <= spare {
			text = append(text, wanted...)
			spare -= extra
		} else {
			text = append(text, needed...)
		}
	}
	return append(text, s.closer...)
}
