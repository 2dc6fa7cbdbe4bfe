package match

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
	"unicode/utf8"
)

// mask returns the block's decoded bytes with the secrets masked, and which of them were.
func (f blockFindings) mask(how style) (out []byte, masked []bool) {
	if f.block.encoding == inBase64 && (how.blank&63 == 62 || how.blank&3 == 3) {
		how.blank = '*' // whose digits are the same in both alphabets, whatever is next to it
	}
	out = bytes.Clone(f.decoded)
	masked = make([]bool, len(out))
	part := out[f.offset:][:len(f.inner.raw)]
	copy(masked[f.offset:], f.inner.apply(part, how))
	if how.keepJSON && isJSONContainer(f.inner.raw) && !json.Valid(part) {
		restoreJSON(part, f.inner.raw, masked[f.offset:])
	}
	// A line break inside a mask moves with the escapes around it.
	for i := range out {
		masked[i] = masked[i] || out[i] != f.decoded[i]
	}
	return out, masked
}

func isJSONContainer(b []byte) bool {
	b = bytes.TrimLeft(b, " \t\r\n")
	return len(b) > 0 && (b[0] == '{' || b[0] == '[') && json.Valid(b)
}

// restoreJSON makes b valid again, as original was. What lies outside the strings is put
// back, except that a number with a masked digit becomes 0, followed by spaces.
func restoreJSON(b, original []byte, masked []bool) {
	for i := 0; i < len(original); {
		end := i + 1
		switch c := original[i]; {
		case c == '"':
			for original[end] != '"' {
				if original[end] == '\\' {
					end++
				}
				end++
			}
			b[i] = '"'
			b[end] = '"'
			end++
		case c == '-' || '0' <= c && c <= '9':
			for strings.IndexByte("0123456789+-.eE", original[end]) >= 0 {
				end++
			}
			if slices.Contains(masked[i:end], true) {
				for j := i; j < end; j++ {
					b[j] = ' '
					masked[j] = true
				}
				b[i] = '0'
			}
		default:
			b[i] = c
		}
		i = end
	}
}

// encode calls write for each byte of the view that holds masked bits.
func (f blockFindings) encode(how style, write func(digit)) {
	out, masked := f.mask(how)
	switch f.block.encoding {
	case inBase64:
		f.encodeBase64(out, masked, write)
	case inHex:
		f.encodeHex(out, masked, write)
	case inUTF16:
		f.encodeUTF16(out, masked, how.blank, write)
	}
}

func (f blockFindings) digitAt(i int, value byte) digit {
	return digit{span: f.view.at(i), old: f.view.text[i], value: value, blockSize: f.block.to - f.block.from}
}

func (f blockFindings) encodeBase64(out []byte, masked []bool, write func(digit)) {
	b := f.block
	urlSafe := bytes.ContainsAny(f.view.text[b.from:b.to], "-_")
	follows := false
	for i := b.from; i < b.to; i++ {
		// The digit's bits lie in the bytes first and first+1, after phase bits of those.
		bit := 6*(i-b.from) - b.skipBits
		first := bit >> 3
		phase := bit & 7
		var values, bits uint16
		for j := first; j <= first+1; j++ {
			values <<= 8
			bits <<= 8
			if 0 <= j && j < len(out) && masked[j] {
				values |= uint16(out[j])
				bits |= 0xff
			}
		}
		secret := byte(bits >> (10 - phase) & 63)
		if secret != 0 {
			d := f.digitAt(i, byte(values>>(10-phase)&63))
			d.secret = secret
			d.endsByte = phase == 2
			d.urlSafe = urlSafe
			d.follows = follows
			write(d)
		}
		follows = secret != 0
	}
}

func (f blockFindings) encodeHex(out []byte, masked []bool, write func(digit)) {
	digits := "0123456789abcdef"
	if text := f.view.text[f.block.from:f.block.to]; bytes.ContainsAny(text, "ABCDEF") && !bytes.ContainsAny(text, "abcdef") {
		digits = strings.ToUpper(digits)
	}
	for i, c := range out {
		if masked[i] {
			write(f.digitAt(f.block.from+2*i, digits[c>>4]))
			write(f.digitAt(f.block.from+2*i+1, digits[c&15]))
		}
	}
}

func (f blockFindings) encodeUTF16(out []byte, masked []bool, blank byte, write func(digit)) {
	b := f.block
	for i, at := b.from, 0; i+1 < b.to; {
		r, size := b.character(f.view.text, i)
		length := utf8.RuneLen(r)
		if slices.Contains(masked[at:at+length], true) {
			unit := [2]byte{blank, 0}
			if length == 1 {
				unit[0] = out[at]
			}
			if b.bigEndian {
				slices.Reverse(unit[:])
			}
			for j := range size {
				write(f.digitAt(i+j, unit[j%2]))
			}
		}
		i += size
		at += length
	}
}
