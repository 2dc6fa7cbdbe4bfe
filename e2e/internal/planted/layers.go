package planted

// The encodings and compressions that a producer may put around data.

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/url"
	"slices"
	"strings"
	"unicode/utf16"

	"github.com/golang/snappy"
	"github.com/klauspost/compress/snappy/xerial"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
)

type layer struct {
	name   string
	binary bool // what wrap gives is not text
	wrap   func([]byte) []byte
	open   func([]byte) ([]byte, error)
}

// A stack lists layers from the inside.
type stack []layer

func (s stack) wrap(data []byte) []byte {
	for _, l := range s {
		data = l.wrap(data)
	}
	return data
}

// open returns the data as it is, and after each layer from the outside.
func (s stack) open(data []byte) ([][]byte, error) {
	stages := [][]byte{data}
	for _, l := range slices.Backward(s) {
		var err error
		if data, err = l.open(data); err != nil {
			return stages, fmt.Errorf("%s: %w", l.name, err)
		}
		stages = append(stages, data)
	}
	return stages, nil
}

func (s stack) binary() bool { return len(s) > 0 && s[len(s)-1].binary }

func (s stack) names() (names []string) {
	for _, l := range s {
		names = append(names, l.name)
	}
	return names
}

// must is for the generator's own steps, which fail only if it has a bug.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// surroundingText shifts base64's alignment, and shows whether a mask reached too far.
func surroundingText(random *rand.Rand) layer {
	before := pick(random, "user:", "token=", "Bearer ", "the call failed, and the call was retried with ")
	after := pick(random, "", " ", " ok", " was refused, and the retry was refused as well")
	return layer{
		name: "text",
		wrap: func(data []byte) []byte { return []byte(before + string(data) + after) },
		open: func(data []byte) ([]byte, error) {
			data, hasStart := bytes.CutPrefix(data, []byte(before))
			data, hasEnd := bytes.CutSuffix(data, []byte(after))
			if !hasStart || !hasEnd {
				return nil, errors.New("the text around the value has changed")
			}
			return data, nil
		},
	}
}

// quoter returns one of the ways in which libraries write a JSON string.
func quoter(random *rand.Rand) func(string) string {
	slash := pick(random, "/", `\/`)
	escaped := pick(random, "", "&<>", "&<>+'é", "&+@_é0aZ")
	verb := pick(random, `\u%04x`, `\u%04X`)
	return func(text string) string {
		var out strings.Builder
		for _, r := range text {
			switch {
			case r == '"' || r == '\\':
				out.WriteString(`\` + string(r))
			case r == '/':
				out.WriteString(slash)
			case r < ' ' || strings.ContainsRune(escaped, r):
				fmt.Fprintf(&out, verb, r)
			default:
				out.WriteRune(r)
			}
		}
		return `"` + out.String() + `"`
	}
}

func jsonLayer(random *rand.Rand) layer {
	quote := quoter(random)
	return layer{
		name: "JSON escapes",
		wrap: func(data []byte) []byte { return []byte(`{"v":` + quote(string(data)) + `}`) },
		open: func(data []byte) ([]byte, error) {
			var object struct{ V string }
			err := json.Unmarshal(data, &object)
			return []byte(object.V), err
		},
	}
}

func percentLayer(random *rand.Rand) layer {
	space := pick(random, "+", "%20")
	return layer{
		name: "percent-encoding",
		wrap: func(data []byte) []byte { return []byte(strings.ReplaceAll(url.QueryEscape(string(data)), "+", space)) },
		open: func(data []byte) ([]byte, error) {
			text, err := url.QueryUnescape(string(data))
			return []byte(text), err
		},
	}
}

func base64Layer(random *rand.Rand) layer {
	encoding := pick(random, base64.StdEncoding, base64.StdEncoding, base64.URLEncoding, base64.RawURLEncoding)
	return layer{
		name: "base64",
		wrap: func(data []byte) []byte { return encoding.AppendEncode(nil, data) },
		open: func(data []byte) ([]byte, error) { return encoding.AppendDecode(nil, data) },
	}
}

func hexLayer(random *rand.Rand) layer {
	verb := pick(random, "%x", "%X")
	return layer{
		name: "hex",
		wrap: func(data []byte) []byte { return fmt.Appendf(nil, verb, data) },
		open: func(data []byte) ([]byte, error) { return hex.AppendDecode(nil, data) },
	}
}

func utf16Layer(random *rand.Rand) layer {
	order := pick[binary.ByteOrder](random, binary.LittleEndian, binary.BigEndian)
	mark := pick(random, "", "\uFEFF")
	return layer{
		name: "UTF-16", binary: true,
		wrap: func(data []byte) []byte {
			return must(binary.Append(nil, order, utf16.Encode([]rune(mark+string(data)))))
		},
		open: func(data []byte) ([]byte, error) {
			if len(data)%2 != 0 {
				return nil, errors.New("it has an odd length")
			}
			units := make([]uint16, len(data)/2)
			_, err := binary.Decode(data, order, units)
			return []byte(strings.TrimPrefix(string(utf16.Decode(units)), mark)), err
		},
	}
}

func streamLayer[W io.WriteCloser, R io.Reader](name string, newWriter func(io.Writer) W, newReader func(io.Reader) (R, error)) layer {
	return layer{
		name: name, binary: true,
		wrap: func(data []byte) []byte {
			var out bytes.Buffer
			w := newWriter(&out)
			must(w.Write(data))
			must(0, w.Close())
			return out.Bytes()
		},
		open: func(data []byte) ([]byte, error) {
			r, err := newReader(bytes.NewReader(data))
			if err != nil {
				return nil, err
			}
			return io.ReadAll(r)
		},
	}
}

var (
	zstdEncoder = must(zstd.NewWriter(nil))
	zstdDecoder = must(zstd.NewReader(nil))
)

func newLZ4Writer(out io.Writer) *lz4.Writer {
	w := lz4.NewWriter(out)
	must(0, w.Apply(lz4.BlockSizeOption(lz4.Block64Kb)))
	return w
}

func compressionLayer(random *rand.Rand) layer {
	return pick(random,
		streamLayer("gzip", gzip.NewWriter, gzip.NewReader),
		streamLayer("zlib", zlib.NewWriter, zlib.NewReader),
		streamLayer("lz4", newLZ4Writer, func(r io.Reader) (io.Reader, error) { return lz4.NewReader(r), nil }),
		layer{
			name: "zstd", binary: true,
			wrap: func(data []byte) []byte { return zstdEncoder.EncodeAll(data, nil) },
			open: func(data []byte) ([]byte, error) { return zstdDecoder.DecodeAll(data, nil) },
		},
		pick(random,
			streamLayer("framed snappy", snappy.NewBufferedWriter, func(r io.Reader) (io.Reader, error) { return snappy.NewReader(r), nil }),
			layer{name: "Java's snappy", binary: true, wrap: func(data []byte) []byte { return xerial.Encode(nil, data) }, open: xerial.Decode},
			layer{
				name: "bare snappy", binary: true,
				wrap: func(data []byte) []byte { return snappy.Encode(nil, data) },
				open: func(data []byte) ([]byte, error) { return snappy.Decode(nil, data) },
			}))
}

// compressValues has the producer compress each whole value, and perhaps write that in base64.
func (c *Case) compressValues() {
	c.valueLayers = stack{compressionLayer(c.random)}
	c.Traits = append(c.Traits, "value in "+c.valueLayers[0].name)
	if c.oneIn(3) {
		c.valueLayers = append(c.valueLayers, base64Layer(c.random))
		c.Traits = append(c.Traits, "compressed value in base64")
	}
}
