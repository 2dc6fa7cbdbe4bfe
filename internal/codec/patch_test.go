package codec

import (
	"bytes"
	"compress/flate"
	"compress/gzip"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	"github.com/golang/snappy"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
)

// produce compresses as a producer's library would. The variant picks its level and framing.
func produce(typ Type, variant int, plain []byte) []byte {
	var out bytes.Buffer
	switch typ {
	case Gzip:
		w, _ := gzip.NewWriterLevel(&out, []int{6, 1, 9, gzip.NoCompression, gzip.HuffmanOnly}[variant%5])
		if variant%2 == 1 {
			w.Name, w.Comment, w.Extra = "name", "comment", []byte("extra")
		}
		for part := range slices.Chunk(plain, 100_000/(1+variant%3*20)) {
			_, _ = w.Write(part)
			_ = w.Flush()
		}
		_ = w.Close()
	case Snappy:
		if variant%2 == 0 {
			return snappy.Encode(nil, plain)
		}
		out.WriteString(xerialHeader)
		for part := range slices.Chunk(plain, 32<<10) {
			block := snappy.Encode(nil, part)
			out.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(block))), block...))
		}
	case LZ4:
		w := lz4.NewWriter(&out)
		_ = w.Apply(lz4.BlockSizeOption(lz4.Block64Kb), lz4.ChecksumOption(variant%3 == 1), lz4.BlockChecksumOption(variant%3 == 2))
		if variant%2 == 1 {
			_ = w.Apply(lz4.SizeOption(uint64(len(plain))), lz4.CompressionLevelOption(lz4.Level1))
		}
		_, _ = w.Write(plain)
		_ = w.Close()
	default:
		w, _ := zstd.NewWriter(&out, zstd.WithEncoderLevel(zstd.SpeedFastest+zstd.EncoderLevel(variant%3)), zstd.WithEncoderCRC(variant%2 == 1),
			zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(1<<20))
		for part := range slices.Chunk(plain, []int{1 << 30, 1 << 30, 3000, 20_000}[variant%4]) {
			_, _ = w.Write(part)
			_ = w.Flush()
		}
		_ = w.Close()
	}
	return out.Bytes()
}

// patches returns the payload of every attempt, also of those that Fit would not reach.
// Each has been decoded. There are none if old cannot be patched.
func patches(t *testing.T, typ Type, plain, old, oldPlain []byte, efforts []patchEffort) (payloads [][]byte) {
	t.Helper()
	var c Coder
	s, _ := c.scheme(typ)
	p := patchers.Get().(*patcher)
	defer p.release()
	p.plain, p.oldPlain = plain, oldPlain
	p.try(s.patch(p, old), efforts, len(old), func(e encoding) bool {
		payload, ok := e.pad(nil, 0)
		if err := c.compare(typ, payload, plain, e.size()); !ok || err != nil {
			t.Fatalf("%v, %+v, %d bytes: %t, %v", typ, p.patchEffort, len(plain), ok, err)
		}
		checkStrictly(t, typ, payload, plain)
		payloads = append(payloads, payload)
		return true
	})
	return payloads
}

var allPatches = slices.Concat(firstPatches, lastPatches)

// edited returns a copy of data with a few ranges masked, scrambled or copied from elsewhere.
func edited(seed uint64, data []byte) []byte {
	rng := rand.New(rand.NewPCG(seed, 4))
	data = bytes.Clone(data)
	for range 1 + rng.IntN(1+rng.IntN(12)) {
		at := []int{0, len(data) - 1, rng.IntN(len(data)), rng.IntN(len(data)), rng.IntN(len(data))}[rng.IntN(5)]
		part := data[at:min(at+1+rng.IntN(1<<rng.IntN(12)), len(data))]
		switch rng.IntN(3) {
		case 0:
			copy(part, stars(len(part)))
		case 1:
			copy(part, noise(byte(seed), len(part)))
		default:
			copy(part, data[rng.IntN(len(data)):])
		}
	}
	return data
}

func stars(n int) []byte { return bytes.Repeat([]byte{'*'}, n) }

func TestEveryPatchRoundTrips(t *testing.T) {
	for seed := range uint64(40) {
		size := 1 + int(seed*seed*seed)/10
		if seed == 19 {
			size = 140_000 // has several blocks in every codec
		}
		oldPlain := shaped(seed, size)
		if seed%2 == 1 {
			oldPlain = sample(seed, size)
		}
		for _, typ := range allTypes {
			old := produce(typ, int(seed/2), oldPlain)
			plain := edited(seed, oldPlain)
			payloads := patches(t, typ, plain, old, oldPlain, allPatches)
			if len(payloads) != len(allPatches) {
				t.Fatalf("%v, seed %d: the producer's payload is not patched", typ, seed)
			}
			// A batch can be edited again, when it has padding.
			padded, err := new(Coder).Fit(typ, nil, plain, make([]byte, len(payloads[0])+20+int(seed)), nil)
			if err == nil && len(patches(t, typ, edited(seed+1, plain), padded, plain, firstPatches[:1])) == 0 {
				t.Fatalf("%v, seed %d: our own payload is not patched", typ, seed)
			}
		}
	}
}

// orders invents JSON records of about 500 bytes. address gives that of the nth.
func orders(count int, address func(n int) string) (data []byte) {
	rng := rand.New(rand.NewPCG(5, 5))
	words := bytes.Fields([]byte(`leave the parcel at back door ring twice call before delivery gate code is fragile please
		not after six neighbour will sign for it second floor left no lift beware of dog invoice to company gift wrap`))
	const schema = `{"schema":{"type":"struct","fields":[{"type":"int64","optional":false,"field":"id"},` +
		`{"type":"string","optional":true,"field":"name"},{"type":"string","optional":true,"field":"email"},` +
		`{"type":"string","optional":true,"field":"note"},{"type":"int32","optional":true,"field":"cents"}],"name":"orders"}`
	for n := range count {
		data = fmt.Appendf(data, `%s,"payload":{"id":%d,"email":"%s","note":"`, schema, n, address(n))
		for range 10 + rng.IntN(10) {
			data = append(append(data, words[rng.IntN(len(words))]...), ' ')
		}
		data = fmt.Appendf(data, `","cents":%d}}`, rng.IntN(1e5))
	}
	return data
}

func addressOf(n int) string { return fmt.Sprintf("u%08x@example.com", uint32(n)*0x9e3779b1) }

// maskedOrders returns orders before and after some of their addresses are masked.
func maskedOrders(count int, masked ...int) (oldPlain, plain []byte) {
	return orders(count, addressOf), orders(count, func(n int) string {
		if slices.Contains(masked, n) {
			return string(stars(len(addressOf(n))))
		}
		return addressOf(n)
	})
}

func TestAMaskFitsByPatching(t *testing.T) {
	for _, typ := range allTypes {
		for _, masked := range [][]int{{0}, {70}, {129}, {3, 4, 100}} {
			oldPlain, plain := maskedOrders(130, masked...)
			old := produce(typ, 0, oldPlain)
			payloads := patches(t, typ, plain, old, oldPlain, firstPatches[:2])
			if !slices.ContainsFunc(payloads, func(p []byte) bool { return len(p) <= len(old) }) {
				t.Errorf("%v, records %v: neither of the first two patches fits", typ, masked)
			}
		}
	}
}

func TestAPatchCopiesUntouchedBlocks(t *testing.T) {
	oldPlain, plain := maskedOrders(700, 699)
	for _, typ := range []Type{Gzip, LZ4, Zstd} {
		old := produce(typ, 0, oldPlain)
		if patched := patches(t, typ, plain, old, oldPlain, firstPatches[:1])[0]; !bytes.Contains(patched, old[20:len(old)/5]) {
			t.Errorf("%v: the first block is not the producer's", typ)
		}
	}
}

// sequencesOf returns those of a payload of one lz4 block, or of any other codec.
func sequencesOf(typ Type, payload, plain []byte) []sequence {
	s, _ := new(Coder).scheme(typ)
	p := &patcher{plain: plain}
	s.patch(p, payload)
	return p.old
}

// A match inside a secret stays valid when the secret is masked, and would tell its pattern.
func TestAPatchKeepsNoTraceOfTheSecret(t *testing.T) {
	const size = 48
	with := func(secret []byte) []byte {
		return orders(60, func(n int) string {
			if n == 30 {
				return string(secret)
			}
			return addressOf(n)
		})
	}
	plain := with(stars(size))
	start := bytes.IndexByte(plain, '*')
	for _, typ := range allTypes {
		for _, secret := range [][]byte{bytes.Repeat([]byte("QZXJKW"), size/6), bytes.Repeat([]byte("QZXJKWVYQZXJ"), size/12), noise(9, size)} {
			old := produce(typ, 0, with(secret))
			for i, payload := range patches(t, typ, plain, old, with(secret), allPatches) {
				if bytes.Contains(payload, secret[:5]) {
					t.Errorf("%v, attempt %d: the payload has bytes of the secret", typ, i)
				}
				at := 0
				for _, s := range sequencesOf(typ, payload, plain) {
					at += s.literals
					if s.match > 0 && start+2 < at && at < start+size-sufficientTail {
						t.Errorf("%v, attempt %d: %+v starts %d bytes into the mask", typ, i, s, at-start)
					}
					at += s.match
				}
				if at != len(plain) {
					t.Fatalf("%v, attempt %d: the sequences spell %d bytes of %d", typ, i, at, len(plain))
				}
			}
		}
	}
}

// Records 14 and 40 had one address, and record 39 another. Once all are masked, the
// nearest mask is the one to copy, and not the one that was equal.
func TestAPatchDoesNotLinkEqualSecrets(t *testing.T) {
	with := func(first, second string) []byte {
		return orders(60, func(n int) string {
			if address, ok := map[int]string{14: first, 39: second, 40: first}[n]; ok {
				return address
			}
			return addressOf(n)
		})
	}
	oldPlain, plain := with("QZXJKWVY-HGFBPM-7", "0a1B2c3D4e5F6g7H8"), with(string(stars(17)), string(stars(17)))
	first, last := bytes.IndexByte(plain, '*'), bytes.LastIndexByte(plain, '*')-16
	links := func(s sequence) bool { return s.offset == last-first }
	for _, typ := range allTypes {
		old := produce(typ, 0, oldPlain)
		if !slices.ContainsFunc(sequencesOf(typ, old, oldPlain), links) {
			t.Fatalf("%v: the producer did not copy the address", typ)
		}
		for i, payload := range patches(t, typ, plain, old, oldPlain, firstPatches) {
			if slices.ContainsFunc(sequencesOf(typ, payload, plain), links) {
				t.Errorf("%v, attempt %d: the copy is still there", typ, i)
			}
		}
	}
}

// The files are the payloads of batches in which only the offsets tell the records
// apart, from Python's gzip module and from libzstd 1.5.4 as librdkafka calls it.
func TestNearIdenticalRecordsFit(t *testing.T) {
	for _, test := range []struct {
		typ         Type
		file, text  string
		first, last int // the records in which the text is masked
		effort      patchEffort
	}{
		{Gzip, "zlib9-1200-records.gz", `{"msg":"hello world, again"}`, 300, 900, firstPatches[len(firstPatches)-1]},
		{Zstd, "libzstd3-40000-records.zst", "hunter2-Xq81LmZp04vv", 0, 39_999, lastPatches[0]},
	} {
		old, err := os.ReadFile("testdata/" + test.file)
		if err != nil {
			t.Fatal(err)
		}
		var c Coder
		oldPlain, err := c.Decompress(test.typ, nil, old, MaxPatched)
		if err != nil {
			t.Fatal(err)
		}
		plain := bytes.Clone(oldPlain)
		for n, at := 0, 0; n <= test.last; n++ {
			at += bytes.Index(plain[at:], []byte(test.text))
			if n >= test.first {
				copy(plain[at:], stars(len(test.text)))
			}
			at += len(test.text)
		}
		if out := patches(t, test.typ, plain, old, oldPlain, []patchEffort{test.effort})[0]; len(out) > len(old) {
			t.Errorf("%s: %d bytes, before %d", test.file, len(out), len(old))
		}
	}
}

func TestAPatchKeepsALargeZstdContentSize(t *testing.T) {
	oldPlain, plain := maskedOrders(2500, 1000)
	w, _ := zstd.NewWriter(nil, zstd.WithEncoderCRC(false), zstd.WithEncoderConcurrency(1))
	out, err := new(Coder).Fit(Zstd, nil, plain, w.EncodeAll(oldPlain, nil), oldPlain)
	var h zstd.Header
	if err != nil || h.Decode(out) != nil || h.FrameContentSize != uint64(len(plain)) {
		t.Fatalf("%+v, %v", h, err)
	}
}

func TestAPatchDoesNotDependOnEarlierCalls(t *testing.T) {
	for _, typ := range allTypes {
		var want [][]byte
		for round := range 2 {
			for i := range 6 {
				oldPlain, plain := maskedOrders(300-50*i, i, 40)
				if round == 0 {
					patchers.Get() // so that the next one is new
				}
				out, err := new(Coder).Fit(typ, nil, plain, produce(typ, i, oldPlain), oldPlain)
				if want = append(want, out); err != nil || !bytes.Equal(out, want[i]) {
					t.Fatalf("%v, case %d: the results differ: %v", typ, i, err)
				}
			}
		}
	}
}

// FuzzPatch gives the readers of sequences any bytes. If the library decodes those,
// every patch of them must decode to the edited data.
func FuzzPatch(f *testing.F) {
	for i, typ := range allTypes {
		for variant := range 4 {
			oldPlain := slices.Concat(orders(variant, addressOf), shaped(uint64(variant+2), 200+1000*variant))
			f.Add(byte(i), produce(typ, variant, oldPlain), uint64(variant))
		}
	}
	var c Coder
	f.Fuzz(func(t *testing.T, i byte, old []byte, seed uint64) {
		typ := allTypes[i%4]
		oldPlain, err := c.Decompress(typ, nil, old, 1<<15)
		if typ == Gzip { // the fuzzer would never hit on a checksum
			oldPlain, err = readAll(nil, flate.NewReader(bytes.NewReader(gzipStream(old))), 1<<15)
		}
		if err != nil || len(oldPlain) == 0 {
			sequencesOf(typ, old, make([]byte, 1+seed%(1<<15)))
			return
		}
		patches(t, typ, edited(seed, oldPlain), old, oldPlain, []patchEffort{firstPatches[0], allPatches[seed%uint64(len(allPatches))]})
	})
}

// BenchmarkPatch masks an address in a batch of 64 KiB, and in one of 1 MiB.
func BenchmarkPatch(b *testing.B) {
	for _, typ := range allTypes {
		for _, count := range []int{135, 2150} {
			b.Run(fmt.Sprint(typ, "/", count), func(b *testing.B) {
				oldPlain, plain := maskedOrders(count, count/2)
				old := produce(typ, 0, oldPlain)
				var c Coder
				var out []byte
				b.SetBytes(int64(len(plain)))
				for b.Loop() {
					var err error
					if out, err = c.Fit(typ, out[:0], plain, old, oldPlain); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}
