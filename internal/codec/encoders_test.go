package codec

import (
	"bytes"
	"compress/flate"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
)

// shaped invents data of one of several kinds that strain an encoder.
func shaped(seed uint64, size int) []byte {
	rng := rand.New(rand.NewPCG(seed, 2))
	data := make([]byte, 0, size)
	alphabet := []int{1, 2, 3, 16, 64, 256}[seed%6]
	copies, longest := rng.IntN(4), []int{6, 40, 300, 5000}[rng.IntN(4)]
	for offset := 1; len(data) < size; {
		if len(data) == 0 || rng.IntN(4) >= copies {
			for range 1 + rng.IntN(20) {
				data = append(data, byte(rng.IntN(1+rng.IntN(alphabet))*7))
			}
			continue
		}
		if rng.IntN(2) == 0 {
			offset = 1 + rng.IntN(1+rng.IntN(len(data)))
		}
		for range 3 + rng.IntN(longest) {
			data = append(data, data[len(data)-offset])
		}
	}
	return data[:size]
}

// checkEveryRung decodes each encoding, also those that Fit would not reach.
func checkEveryRung(t *testing.T, c *Coder, typ Type, plain []byte) {
	t.Helper()
	s, _ := c.scheme(typ)
	rung := 0
	for e := range s.encodings(plain, nil) {
		payload, ok := e.pad(nil, 0)
		if err := c.compare(typ, payload, plain, e.size()); !ok || err != nil {
			t.Fatalf("%v, rung %d, %d bytes: %t, %v", typ, rung, len(plain), ok, err)
		}
		checkStrictly(t, typ, payload, plain)
		rung++
	}
}

func TestEveryRungRoundTrips(t *testing.T) {
	var c Coder
	for seed := range uint64(120) {
		plain := shaped(seed, 1+int(seed*seed*seed)/300)
		for _, typ := range allTypes {
			checkEveryRung(t, &c, typ, plain)
		}
	}
}

func TestEveryRungCrossesPieces(t *testing.T) {
	noise := noise(1, zstdMaxBlock+deflateMaxStored)
	// A run of literals and a match each span the end of a piece.
	plain := slices.Concat(sample(1, 70<<10), noise, noise[:5000], bytes.Repeat([]byte{'*'}, pieceSize), noise[:100])
	for _, typ := range allTypes {
		checkEveryRung(t, new(Coder), typ, plain)
	}
}

func FuzzEveryRung(f *testing.F) {
	for i := range allTypes {
		f.Add(byte(i), sample(8, 500))
		f.Add(byte(i), shaped(uint64(i), 300))
	}
	var c Coder
	f.Fuzz(func(t *testing.T, typ byte, plain []byte) {
		if len(plain) > 0 { // an edited batch has a record
			checkEveryRung(t, &c, allTypes[typ%4], plain)
		}
	})
}

func TestCompressBeatsTheLibrariesAtTheirBest(t *testing.T) {
	best, err := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedBestCompression), zstd.WithEncoderCRC(false), zstd.WithEncoderConcurrency(1))
	if err != nil {
		t.Fatal(err)
	}
	for _, size := range []int{900, 5000, 40_000} {
		plain := sample(uint64(size), size)
		var deflated bytes.Buffer
		w, _ := flate.NewWriter(&deflated, flate.BestCompression)
		_, _ = w.Write(plain)
		_ = w.Close()
		block, _ := (&lz4.CompressorHC{Level: lz4.Level9}).CompressBlock(plain, make([]byte, lz4.CompressBlockBound(size)))
		for typ, library := range map[Type]int{
			Gzip: gzipFraming + deflated.Len(), Snappy: len(s2.EncodeSnappyBest(nil, plain)),
			LZ4: lz4Framing + lz4SizeWord + block, Zstd: len(best.EncodeAll(plain, nil)),
		} {
			out, err := new(Coder).Compress(typ, []byte("x"), plain)
			if err != nil || out[0] != 'x' || len(out)-1 > library {
				t.Errorf("%v of %d bytes: %d, the library %d: %v", typ, size, len(out)-1, library, err)
			}
		}
	}
}

func TestCompressStatesALargeZstdContentSize(t *testing.T) {
	out, err := new(Coder).Compress(Zstd, nil, make([]byte, maxPolished+1))
	var h zstd.Header
	if err != nil || h.Decode(out) != nil || h.FrameContentSize != maxPolished+1 {
		t.Fatalf("%+v, %v", h, err)
	}
}

// The longest match at each position is checked against a plain search.
func TestFinderFindsTheLongestMatchInItsWindow(t *testing.T) {
	const window = 100
	for seed := range uint64(30) {
		data := shaped(seed, 700)
		var f finder
		for f.reset(data, window); f.advance(256); {
			for at := f.start; at < f.end; at++ {
				want, got := 0, 0
				for offset := 1; offset <= min(at, window); offset++ {
					want = max(want, sharedPrefix(data[at:], data[at-offset:]))
				}
				for _, m := range f.at(at) {
					if got = int(m.length); m.offset > window || got > sharedPrefix(data[at:], data[at-int(m.offset):]) {
						t.Fatalf("seed %d, position %d: %+v is no match", seed, at, m)
					}
				}
				if want >= shortestMatch && got < min(want, comparedLength) {
					t.Fatalf("seed %d, position %d: found %d bytes of %d", seed, at, got, want)
				}
			}
		}
	}
}

func TestHuffmanLengthsAreCompleteAndWithinTheLimit(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 3))
	for range 200 {
		counts := make([]int, 2+rng.IntN(literalSymbols-1))
		for s := range counts {
			counts[s] = rng.IntN(1 << rng.IntN(18))
		}
		counts[0]++
		counts[1]++
		limit := leastLimit(counts) + rng.IntN(7)
		space := 0.0
		for s, n := range huffmanLengths(counts, limit) {
			if int(n) > limit || (n == 0) != (counts[s] == 0) {
				t.Fatalf("count %d has length %d under the limit %d", counts[s], n, limit)
			}
			if n > 0 {
				space += math.Ldexp(1, -int(n))
			}
		}
		if space != 1 {
			t.Fatalf("the code fills %v of its space", space)
		}
	}
}

// BenchmarkFit times the first rung, which a roomy batch ends on, and the whole
// ladder, which a batch climbs that does not fit.
func BenchmarkFit(b *testing.B) {
	text := func(size int) (data []byte) {
		rng := rand.New(rand.NewPCG(1, 1))
		for len(data) < size {
			data = fmt.Appendf(data, `{"id":%d,"mail":"user%d@example.test","token":"%016x"}`, rng.IntN(1e6), rng.IntN(500), rng.Uint64())
		}
		return data
	}
	for _, typ := range allTypes {
		for _, in := range []struct {
			name  string
			plain []byte
			room  int
		}{
			{"roomy-16KiB", text(16 << 10), 12 << 10}, {"tight-600B", text(600), 0}, {"tight-16KiB", text(16 << 10), 0},
			{"tight-1MiB", text(1 << 20), 0}, {"tight-8MiB", text(8 << 20), 0}, {"tight-run-2MiB", bytes.Repeat([]byte{'*'}, 2<<20), 0},
			{"tight-lines-2MiB", logLines(2 << 20), 0}, {"tight-lines-64MiB", logLines(64 << 20), 0}, {"tight-3-letters-1MiB", shaped(2, 1<<20), 0},
		} {
			b.Run(fmt.Sprint(typ, "/", in.name), func(b *testing.B) {
				var c Coder
				old := make([]byte, in.room)
				b.SetBytes(int64(len(in.plain)))
				for b.Loop() {
					if _, err := c.Fit(typ, nil, in.plain, old, nil); (err == nil) != (in.room > 0) {
						b.Fatal(err)
					}
				}
			})
		}
	}
}
