package bench

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"github.com/kmend/kmend/e2e/internal/suite"
)

const (
	denseBatchBytes = 64 << 10
	denseAddresses  = 100
)

// listedAddress has a letter that the hexadecimal addresses of other rows cannot have.
func listedAddress(n int64) string {
	return fmt.Sprintf("x%08x@example.com", uint32(n%denseAddresses+1)*2654435761)
}

// vocabulary makes the hard case. On the few words of the usual rows, Go's quick encoders beat
// liblz4 and libzstd, so an edited batch fits at the first try. On these they just miss.
var vocabulary = func() (all []string) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		word := make([]byte, 3+random.IntN(6))
		for i := range word {
			word[i] = byte('a' + random.IntN(26))
		}
		all = append(all, string(word))
	}
	return all
}()

// dense gives a row a note from the vocabulary, and a dirty one the address in place of its NUL.
func (r row) dense(address string) []byte {
	random := rand.New(rand.NewPCG(uint64(r.id), 2))
	note := make([]string, 15)
	for i := range note {
		note[i] = vocabulary[random.IntN(len(vocabulary))]
	}
	r.note = strings.Join(note, " ")
	if r.dirty {
		r.email = address
	}
	return r.cleaned().json()
}

func (r row) listed() []byte { return r.dense(listedAddress(r.id)) }

func (r row) listedAndMasked() []byte { return r.dense(strings.Repeat("*", len(listedAddress(r.id)))) }

// With 1% of the rows listed, about seven batches in ten must be compressed again to their old length.
func BenchmarkDiskDenseRewrite(b *testing.B) {
	var addresses []string
	for n := range int64(denseAddresses) {
		addresses = append(addresses, listedAddress(n))
	}
	list := secretFile(b, addresses...)
	dense := func(codec string) input {
		return input{records: records / 4, codec: codec, format: row.listed, batchBytes: denseBatchBytes}
	}
	goals := map[string]goal{"lz4": timesAtMost(10, 3), "zstd": timesAtMost(20, 5)}
	for _, s := range store(b, dense("lz4"), dense("zstd")) {
		s.checkBatches(b)
		r := inTurns(s.scan(b, s.rows(func(r row) bool { return r.dirty }), list...), s.rewrite(b, row.listedAndMasked, list...))
		compareCosts(b, "`rewrite`, 1% of records hit, 64 KiB batches, "+s.codec, "kmend, `scan` of the same files", cpuSeconds, r[1], r[0], cpuOf, goals[s.codec])
	}
}

// checkBatches makes sure that the producer did compress, and filled its batches.
func (s stored) checkBatches(b *testing.B) {
	const lengthAt, lengthEnd, codecAt, codecMask = 8, 12, 22, 7 // in a batch's header
	want := map[string]byte{"lz4": 3, "zstd": 4}[s.codec]
	batches := 0
	for _, path := range s.segments(b, "*") {
		data, err := os.ReadFile(path)
		suite.Must(b, err)
		for ; len(data) > 0; batches++ {
			if codec := data[codecAt] & codecMask; codec != want {
				b.Fatalf("a batch of %s has codec %d, which is not %s", path, codec, s.codec)
			}
			data = data[lengthEnd+binary.BigEndian.Uint32(data[lengthAt:]):]
		}
	}
	if mean := s.records * len(s.row(0, 0).listed()) / batches; mean < s.batchBytes*3/4 || mean > s.batchBytes*5/4 {
		b.Fatalf("a batch holds about %d bytes of values, not %d", mean, s.batchBytes)
	}
}
