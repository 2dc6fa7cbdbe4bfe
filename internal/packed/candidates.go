package packed

// Finding where compressed data may begin among binary bytes.

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/kmend/kmend/internal/bytescan"
)

// candidate is a place at which a format's magic number stands, or a block of raw snappy.
type candidate struct {
	start  int
	format *format
	// end is known only for raw snappy.
	end int
}

// signs has three bytes of each magic number, and those by which [embeddedSnappy] knows a block.
var signs = func() *bytescan.Sieve {
	one := func(c byte) bytescan.Set { return bytescan.SetOf(string([]byte{c})) }
	anyByte := bytescan.SetWhere(func(byte) bool { return true })
	var shapes [][]bytescan.Set
	for _, f := range formats {
		if f != zlibFormat {
			shapes = append(shapes, []bytescan.Set{one(f.magic[0]), one(f.magic[1]), one(f.magic[2])})
		}
	}
	// The ninth shape shares a bit with the first, so it should be as narrow as that.
	shapes = slices.Insert(shapes, len(shapes)-1,
		[]bytescan.Set{one(zlibFormat.magic[0]), bytescan.SetOf(zlibLevels), anyByte},
		[]bytescan.Set{anyByte, bytescan.SetWhere(isNearCopy), anyByte},
		[]bytescan.Set{bytescan.SetWhere(isFarCopy), anyByte, one(0)},
		[]bytescan.Set{bytescan.SetWhere(isLongLiteral), anyByte, anyByte})
	return bytescan.NewSieve(shapes, [bytescan.Probes]int{0, 1, 2, 2})
}()

// candidatesIn returns them in order. If the data is made to look like raw snappy
// in so many places that it would take long to tell, complete is false.
func candidatesIn(data []byte) (all []candidate, complete bool) {
	if f := formatAtStart(data); f != nil {
		all = append(all, candidate{format: f})
	}
	snappy := embeddedSnappy{data: data, steps: stepsForEachByte * len(data)}
	for at := signs.Next(data, 0); at >= 0; at = signs.Next(data, at+1) {
		if at > 0 && startsMagic[data[at]] {
			if f := formatAtStart(data[at:]); f != nil && hasBinary(data[at:]) {
				all = append(all, candidate{start: at, format: f})
			}
		}
		snappy.lookAt(at)
	}
	all = append(all, snappy.found...)
	slices.SortStableFunc(all, func(a, b candidate) int { return a.start - b.start })
	return slices.Compact(all), snappy.steps >= 0
}

// hasBinary reports whether data soon has a byte below the tab or beyond ASCII, as compressed data has. Only
// the magic number of zlib can be text. The length in the header of a stored block has such a byte.
func hasBinary(data []byte) bool {
	const soon = 64
	return slices.ContainsFunc(data[:min(len(data), soon)], func(c byte) bool { return c < '\t' || c >= 0x80 })
}

// stepsForEachByte bounds the elements of snappy that are read in search of blocks.
const stepsForEachByte = 16

// embeddedSnappy finds raw snappy in a field of Avro, Protobuf, Thrift and the like. It has no magic
// number, so a block counts if it is valid, and its length in bytes stands right before it.
//
// A block is its size, a literal, and further literals and copies. Text has none of the bytes that begin
// a long literal or the first copy after a short one, so the search starts from those.
type embeddedSnappy struct {
	data  []byte
	steps int // that may still be taken
	found []candidate
}

// maxShortLiteral is the longest literal whose length is in its tag.
const maxShortLiteral = 60

func isLongLiteral(tag byte) bool { return tag&3 == 0 && tag>>2 >= maxShortLiteral }

// isNearCopy holds for a copy of two bytes from less than 256 bytes back.
func isNearCopy(tag byte) bool { return tag&0xe3 == 1 }

// isFarCopy holds for a copy of three bytes.
func isFarCopy(tag byte) bool { return tag&3 == 2 }

// lookAt takes a place at which three bytes begin.
func (e *embeddedSnappy) lookAt(at int) {
	if isLongLiteral(e.data[at]) {
		e.tryFirstLiteral(at)
	}
	if isFarCopy(e.data[at]) && e.data[at+2] == 0 {
		e.tryFirstCopy(at)
	}
	if isNearCopy(e.data[at+1]) {
		e.tryFirstCopy(at + 1)
	}
}

// tryFirstCopy looks for the short literal before it, which is at least as long as the copy's distance.
func (e *embeddedSnappy) tryFirstCopy(at int) {
	distance := int(e.data[at+1])
	for length := distance; 0 < length && length <= maxShortLiteral && length < at; length++ {
		if tagAt := at - length - 1; int(e.data[tagAt]) == (length-1)<<2 {
			e.tryFirstLiteral(tagAt)
		}
	}
}

// tryFirstLiteral tries each reading of the bytes before it as the block's size.
func (e *embeddedSnappy) tryFirstLiteral(at int) {
	if at < 2 || e.data[at-1] >= 0x80 {
		return
	}
	for start := at - 1; start > 0 && at-start <= binary.MaxVarintLen32 && e.steps >= 0; start-- {
		if start < at-1 && e.data[start] < 0x80 {
			return
		}
		if !startsRawSnappy(e.data[start:]) {
			continue
		}
		length, elements := rawSnappyLength(e.data[start:])
		e.steps -= elements
		// A single literal is the content as it is, and needs no opening.
		if length > 0 && elements > 1 && endsInLength(e.data[:start], length) {
			e.found = append(e.found, candidate{start: start, format: rawSnappyFormat, end: start + length})
		}
	}
}

// endsInLength reports whether the last bytes of before state a length as some serializer does.
func endsInLength(before []byte, length int) bool {
	var buffer [binary.MaxVarintLen64]byte
	endsIn := func(prefix []byte) bool { return bytes.HasSuffix(before, prefix) }
	bigEndian := bytes.TrimLeft(binary.BigEndian.AppendUint32(make([]byte, 0, 4), uint32(length)), "\x00")
	littleEndian := binary.LittleEndian.AppendUint32(make([]byte, 0, 5), uint32(length))
	const cborBytes, mostInCBORTag = 0x40, 23
	return endsIn(binary.AppendUvarint(buffer[:0], uint64(length))) || // Protobuf, Thrift's compact protocol
		endsIn(binary.AppendVarint(buffer[:0], int64(length))) || // Avro
		endsIn(bigEndian) || // Thrift's binary protocol, MessagePack, CBOR, Java's serialization
		length <= mostInCBORTag && endsIn([]byte{cborBytes + byte(length)}) ||
		endsIn(littleEndian) || // FlatBuffers
		endsIn(append(littleEndian, 0)) // BSON
}
