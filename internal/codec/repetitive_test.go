package codec

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
)

func noise(seed byte, size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
	return data
}

// logLines repeats a hundred lines, which is some 5 KB.
func logLines(size int) []byte {
	var period []byte
	for i := range 100 {
		period = fmt.Appendf(period, "step %d of the nightly export finished without errors\n", i)
	}
	return bytes.Repeat(period, size/len(period)+1)[:size]
}

func gzipped(plain []byte) []byte {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = w.Write(plain)
	_ = w.Close()
	return out.Bytes()
}

// A greedy encoder is all but optimal on such data, which leaves no room for a
// cost that comes with each piece.
func TestRepetitiveDataFitsAfterAMask(t *testing.T) {
	const size = 4*pieceSize + 1000
	for name, data := range map[string][]byte{
		"run":          make([]byte, size),
		"short period": bytes.Repeat([]byte("hello world "), size/12),
		"log lines":    logLines(size),
	} {
		with := func(secret string) []byte { return slices.Concat(data[:size/3], []byte(secret), data[size/3:]) }
		old := gzipped(with("48151623"))
		out, err := new(Coder).Fit(Gzip, nil, with("********"), old, nil)
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		checkStrictly(t, Gzip, out, with("********"))
	}
}

func TestAnotherPieceOfRepetitiveDataCostsTheLeast(t *testing.T) {
	growth := func(step int, encode func(plain []byte) []byte) int {
		return len(encode(logLines(5*step))) - len(encode(logLines(3*step)))
	}
	// A match takes 11 extra bits for its offset, and one for each of its symbols.
	const matches = pieceSize/deflateMaxMatch + 1
	got := growth(matches*deflateMaxMatch, func(plain []byte) []byte {
		return appendDeflate(nil, plain, deflateEffort{blockSize: pieceSize, passes: 1})
	})
	if most := 2*matches*13/8 + 4; got > most {
		t.Errorf("two pieces of deflate take %d bytes, want at most %d", got, most)
	}
	// Six bytes of headers and one sequence, without a table.
	if got := growth(zstdMaxBlock, func(plain []byte) []byte { return appendZstdBlocks(nil, plain, 2) }); got > 2*10 {
		t.Errorf("two zstd blocks take %d bytes", got)
	}
}

func TestEveryRungRoundTripsRepetitiveData(t *testing.T) {
	plain := slices.Concat(logLines(zstdMaxBlock-9), make([]byte, zstdMaxBlock+700), bytes.Repeat(noise(2, 700), 400),
		bytes.Repeat(append(noise(3, 50), make([]byte, 900)...), 9), logLines(20_000))
	for _, typ := range allTypes {
		checkEveryRung(t, new(Coder), typ, plain)
	}
}
