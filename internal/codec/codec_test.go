package codec

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
)

var allTypes = []Type{Gzip, Snappy, LZ4, Zstd}

// sample mixes text, runs and noise.
func sample(seed uint64, size int) []byte {
	rng := rand.New(rand.NewPCG(seed, 1))
	var data []byte
	for len(data) < size {
		switch rng.IntN(6) {
		case 0:
			data = append(data, bytes.Repeat([]byte{'*'}, rng.IntN(600))...)
		case 1:
			for range rng.IntN(300) {
				data = append(data, byte(rng.Uint32()))
			}
		default:
			data = fmt.Appendf(data, `{"id":%d,"mail":"user%d@example.test"}`, rng.IntN(1e6), rng.IntN(50))
		}
	}
	return data[:size]
}

func tightest(t *testing.T, c *Coder, typ Type, plain []byte) int {
	t.Helper()
	_, err := c.Fit(typ, nil, plain, nil, nil)
	noFit, ok := errors.AsType[*NoFitError](err)
	if !ok {
		t.Fatalf("fitting into nothing: %v", err)
	}
	return noFit.Lacking
}

func TestFitReachesEveryLength(t *testing.T) {
	inputs := [][]byte{bytes.Repeat([]byte{'*'}, 700), sample(1, 40), sample(2, 300), sample(3, 900), sample(4, 1500)}
	for _, typ := range allTypes {
		var c Coder
		for i, plain := range append(inputs, noise(0, 200)) {
			least := tightest(t, &c, typ, plain)
			for size := least; size < len(plain)+60; size++ {
				if typ == Snappy && size > 2*len(plain) {
					break // looser than a literal for each byte
				}
				out, err := c.Fit(typ, []byte("x"), plain, make([]byte, size), nil)
				aboveStored := size - (lz4Framing + lz4SizeWord + len(plain))
				if err != nil && typ == LZ4 && least+16 > size-aboveStored && slices.Contains([]int{1, 2, 3, 6, 7, 11}, aboveStored) {
					continue // data that does not compress leaves these out of reach
				}
				if err != nil || len(out) != 1+size || out[0] != 'x' {
					t.Fatalf("%v, input %d, %d bytes (tightest %d): got %d, %v", typ, i, size, least, len(out)-1, err)
				}
				checkStrictly(t, typ, out[1:], plain)
			}
		}
	}
}

// checkStrictly holds a payload to rules that Fit's own decoders do not enforce.
func checkStrictly(t *testing.T, typ Type, payload, plain []byte) {
	t.Helper()
	got, err := plain, error(nil)
	switch typ {
	case Gzip:
		source := bytes.NewReader(payload)
		var r *gzip.Reader
		if r, err = gzip.NewReader(source); err == nil {
			r.Multistream(false)
			if got, err = io.ReadAll(r); source.Len() > 0 {
				t.Fatal("bytes follow the gzip member")
			}
		}
	case Snappy:
		if isXerial(payload) {
			payload = payload[xerialFraming:] // we write one chunk
		}
		got, err = snappy.DecodeStrict(nil, payload)
	case LZ4:
		checkLZ4Margins(t, payload)
	default:
	}
	if err != nil || !bytes.Equal(got, plain) {
		t.Fatalf("%v of %d bytes: %v", typ, len(payload), err)
	}
}

// checkLZ4Margins holds the blocks' ends to what the reference decoder needs.
func checkLZ4Margins(t *testing.T, frame []byte) {
	t.Helper()
	for rest := frame[lz4Framing-lz4SizeWord:]; len(rest) > lz4SizeWord; {
		word := binary.LittleEndian.Uint32(rest)
		block := rest[lz4SizeWord:][:word&^lz4Stored]
		if rest = rest[lz4SizeWord+len(block):]; word&lz4Stored != 0 {
			continue
		}
		if s, _ := parseSequences(block, len(block)); len(s) > 1 {
			if tail := s[len(s)-1].literals; tail < lz4LastLiterals || s[len(s)-2].match+tail < lz4MatchMargin {
				t.Fatalf("an lz4 block ends with %+v", s[len(s)-2:])
			}
		}
	}
}

func TestShaveKeepsMatchesAwayFromTheEnd(t *testing.T) {
	for slack := range 600 {
		sequences := []sequence{{literals: 14, match: 600, offset: 1}, {literals: 3, match: 7, offset: 1}, {literals: 5}}
		plain := make([]byte, 629)
		before := len(appendSequences(nil, sequences, plain))
		spent := shave(sequences, len(plain), slack)
		block := appendSequences(nil, sequences, plain)
		if spent > slack || len(block) != before+spent {
			t.Fatalf("slack %d: claims %d, grew by %d", slack, spent, len(block)-before)
		}
		at := 0
		parsed, _ := parseSequences(block, len(block))
		for _, s := range parsed {
			if at += s.literals; s.match > 0 && at > len(plain)-lz4MatchMargin {
				t.Fatalf("slack %d: a match starts at %d", slack, at)
			}
			at += s.match
		}
	}
}

func TestFitLargeData(t *testing.T) {
	for _, size := range []int{70 << 10, 300 << 10, 2 << 20, 2*lz4MaxBlock + 1000} {
		plain := bytes.Repeat(sample(5, 5000), size/5000+1)[:size]
		for _, typ := range allTypes {
			var c Coder
			for _, target := range []int{size / 4, size/4*3 + 1, size + 102} {
				out, err := c.Fit(typ, nil, plain, make([]byte, target), nil)
				if err != nil || len(out) != target {
					t.Fatalf("%v, %d into %d: %v", typ, size, target, err)
				}
				var h zstd.Header
				if typ == Zstd && (h.Decode(out) != nil || h.HasFCS != (size > zstdUnstatedSize)) {
					t.Fatalf("%d bytes: content size stated: %t", size, h.HasFCS)
				}
			}
		}
	}
}

func TestSnappyKeepsItsFramingWhileItFits(t *testing.T) {
	var c Coder
	plain := sample(6, 2000)
	least := tightest(t, &c, Snappy, plain)
	for slack := range 2 * xerialFraming {
		old := make([]byte, least+slack)
		copy(old, xerialHeader)
		out, err := c.Fit(Snappy, nil, plain, old, nil)
		if err != nil || isXerial(out) != (slack >= xerialFraming) {
			t.Fatalf("slack %d: framed %t, %v", slack, isXerial(out), err)
		}
	}
}

func TestFitDoesNotDependOnEarlierCalls(t *testing.T) {
	for _, typ := range allTypes {
		var used Coder
		for seed := range uint64(8) {
			plain := sample(seed, 6000-int(seed)*700)
			for _, size := range []int{tightest(t, &used, typ, plain), len(plain)} {
				a, errA := used.Fit(typ, nil, plain, make([]byte, size), nil)
				b, errB := new(Coder).Fit(typ, nil, plain, make([]byte, size), nil)
				if errA != nil || errB != nil || !bytes.Equal(a, b) {
					t.Fatalf("%v, seed %d: the results differ: %v, %v", typ, seed, errA, errB)
				}
			}
		}
	}
}

func TestDecompressStopsAtTheLimitAndAtCuts(t *testing.T) {
	plain := make([]byte, 1<<20)
	for _, typ := range allTypes {
		var c Coder
		payload, err := c.Fit(typ, nil, plain, make([]byte, 60_000), nil)
		if err != nil {
			t.Fatal(err)
		}
		if _, err := c.Decompress(typ, nil, payload, len(plain)-1); !errors.Is(err, ErrTooLarge) {
			t.Errorf("%v above the limit: %v", typ, err)
		}
		if got, err := c.Decompress(typ, nil, payload[:len(payload)-9], len(plain)); err == nil {
			t.Errorf("%v cut short: %d bytes and no error", typ, len(got))
		}
		if got, err := c.Decompress(typ, nil, payload, len(plain)); err != nil || !bytes.Equal(got, plain) {
			t.Errorf("%v at the limit: %v", typ, err)
		}
	}
}

func FuzzDecompress(f *testing.F) {
	var c Coder
	for _, typ := range allTypes {
		payload, _ := c.Fit(typ, nil, sample(7, 200), make([]byte, 240), nil)
		f.Add(byte(typ), payload)
	}
	f.Fuzz(func(t *testing.T, typ byte, src []byte) {
		if plain, _ := c.Decompress(Type(typ%6), nil, src, 1<<16); len(plain) > 1<<16 {
			t.Fatalf("%d bytes", len(plain))
		}
	})
}

func FuzzFit(f *testing.F) {
	for i := range allTypes {
		f.Add(byte(i), sample(8, 500), uint16(400))
	}
	var c Coder
	f.Fuzz(func(t *testing.T, typ byte, plain []byte, size uint16) {
		if len(plain) == 0 {
			return // an edited batch has a record
		}
		out, err := c.Fit(allTypes[typ%4], nil, plain, make([]byte, size), nil)
		if _, noFit := errors.AsType[*NoFitError](err); noFit {
			return
		}
		if err != nil || len(out) != int(size) {
			t.Fatal(len(out), err)
		}
		checkStrictly(t, allTypes[typ%4], out, plain)
	})
}
