package planted

// Writing and reading the segment file, with franz-go.

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	segmentPath = "logs/events-0/00000000000000000000.log"
	epoch       = 1740787200000

	// Positions in a batch.
	lengthEnd = 12
	crcStart  = 17
	crcEnd    = 21

	codecBits = 7
)

var (
	castagnoli   = crc32.MakeTable(crc32.Castagnoli)
	decompressor = kgo.DefaultDecompressor()
	codecNames   = []string{"no codec", "gzip", "snappy", "lz4", "zstd"}
	compressors  = []kgo.Compressor{
		nil, must(kgo.DefaultCompressor(kgo.GzipCompression())), must(kgo.DefaultCompressor(kgo.SnappyCompression())),
		must(kgo.DefaultCompressor(kgo.Lz4Compression())), must(kgo.DefaultCompressor(kgo.ZstdCompression())),
	}
)

func (c *Case) buildSegment() (segment []byte) {
	codec := pick(c.random, 0, 0, 0, 1, 2, 3, 4)
	c.Traits = append(c.Traits, "batches in "+codecNames[codec])
	for first := 0; first < len(c.records); {
		end := min(len(c.records), first+1+c.random.IntN(12))
		segment = append(segment, buildBatch(int64(first), c.records[first:end], compressors[codec])...)
		first = end
	}
	return segment
}

func buildBatch(firstOffset int64, records []record, compressor kgo.Compressor) []byte {
	batch := kmsg.RecordBatch{
		FirstOffset: firstOffset, Magic: 2, LastOffsetDelta: int32(len(records) - 1), NumRecords: int32(len(records)),
		FirstTimestamp: epoch, MaxTimestamp: epoch + int64(len(records)-1), ProducerID: -1, ProducerEpoch: -1, FirstSequence: -1,
	}
	for i, r := range records {
		stored := kmsg.Record{OffsetDelta: int32(i), TimestampDelta64: int64(i), Key: r.key, Value: r.value, Headers: []kmsg.Header{{Key: "trace", Value: r.header}}}
		stored.Length = int32(len(stored.AppendTo(nil)) - 1) // a length of 0 takes one byte
		batch.Records = stored.AppendTo(batch.Records)
	}
	if compressor != nil {
		compressed, codec := compressor.Compress(new(bytes.Buffer), batch.Records)
		batch.Records = compressed
		batch.Attributes = int16(codec)
	}
	batch.Length = int32(len(batch.AppendTo(nil)) - lengthEnd)
	raw := batch.AppendTo(nil)
	binary.BigEndian.PutUint32(raw[crcStart:], crc32.Checksum(raw[crcEnd:], castagnoli))
	return raw
}

// A storedRecord is a record as a segment holds it.
type storedRecord struct {
	record kmsg.Record
	raw    []byte
	// frame is all that no edit may change: the batch's header but for its codec and CRC, and the record's own numbers.
	frame string
}

func readSegment(segment []byte) (records []storedRecord, err error) {
	for len(segment) > 0 {
		var batch kmsg.RecordBatch
		if err := batch.ReadFrom(segment); err != nil {
			return nil, fmt.Errorf("the batch after %d records: %w", len(records), err)
		}
		end := lengthEnd + int(batch.Length)
		if crc32.Checksum(segment[crcEnd:end], castagnoli) != uint32(batch.CRC) {
			return nil, fmt.Errorf("the batch at offset %d has a wrong CRC", batch.FirstOffset)
		}
		more, err := readBatch(batch)
		if err != nil {
			return nil, fmt.Errorf("the batch at offset %d: %w", batch.FirstOffset, err)
		}
		records = append(records, more...)
		segment = segment[end:]
	}
	return records, nil
}

func readBatch(batch kmsg.RecordBatch) (records []storedRecord, err error) {
	data, err := decompressor.Decompress(batch.Records, kgo.CompressionCodecType(batch.Attributes&codecBits))
	if err != nil {
		return nil, err
	}
	batch.Records = nil
	batch.CRC = 0
	batch.Attributes &^= codecBits
	for range batch.NumRecords {
		length, size := binary.Varint(data)
		if size <= 0 || length < 0 || length > int64(len(data)-size) {
			return nil, errors.New("a record is cut off")
		}
		stored := storedRecord{raw: data[:size+int(length)]}
		if err := stored.record.ReadFrom(stored.raw); err != nil {
			return nil, err
		}
		stored.frame = fmt.Sprint(batch, stored.record.OffsetDelta, stored.record.TimestampDelta64, len(stored.record.Headers))
		records = append(records, stored)
		data = data[len(stored.raw):]
	}
	if len(data) > 0 {
		return nil, errors.New("bytes follow the last record")
	}
	return records, nil
}
