package journal

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/kmend/kmend/internal/batch"
	"github.com/kmend/kmend/offline/internal/index"
)

// writeJournal streams the new content of the segment, then of its index.
func (g *Growth) writeJournal(ctx context.Context, out io.Writer) error {
	if _, err := io.WriteString(out, growthMagic); err != nil {
		return err
	}
	var entries []byte
	if g.index != nil {
		var err error
		if entries, err = os.ReadFile(filepath.Join(g.dir.Path, g.index.Path)); err != nil {
			return err
		}
	}
	frames, shifter := &frameWriter{out: out}, index.NewShifter(entries, g.base)
	if err := g.writeSegment(ctx, frames, shifter); err != nil {
		return err
	}
	if g.index != nil {
		entries = shifter.Bytes()
		frames.start(replacement{Target: *g.index, newSize: int64(len(entries))})
		frames.data(entries)
	}
	return frames.finish()
}

func (g *Growth) writeSegment(ctx context.Context, frames *frameWriter, shifter *index.Shifter) error {
	file, _, err := openIn(g.dir, g.target.Path)
	if err != nil {
		return err
	}
	defer file.Close()
	// The head takes in the offset of the first batch that changes.
	r := replacement{Target: g.target, from: g.from, newSize: g.end + g.delta, head: g.from + 8, batches: int64(g.batches)}
	if g.target.Size > g.end { // a preallocated file keeps its size
		r.newSize = max(r.newSize, g.target.Size)
	}
	if r.headSum, err = headSum(file, r.head); err != nil {
		return err
	}
	frames.start(r)

	var spoolAt, shift int64
	next, _, err := g.unspoolAt(&spoolAt)
	if err != nil {
		return err
	}
	end, err := eachBatch(ctx, file, g.target.Size, func(position int64, raw []byte, lastOffset int64) (err error) {
		shifter.Batch(position, position+shift, lastOffset)
		if position == next.Position {
			if grown, err := batch.Parse(next.Raw); err != nil || grown.LastOffset != lastOffset {
				return fmt.Errorf("the batch for position %d does not match the one that is there", position)
			}
			shift, raw = shift+int64(len(next.Raw)-len(raw)), next.Raw
			if next, _, err = g.unspoolAt(&spoolAt); err != nil {
				return err
			}
		}
		if position >= g.from {
			frames.data(raw)
		}
		return frames.err
	})
	if err != nil {
		return err
	}
	if end != g.end || shift != g.delta || next.Position >= 0 {
		return errors.New("something else has changed it during this run")
	}
	// Where the batches got shorter, old bytes would stay behind them.
	for left := -shift; left > 0; left -= frameData {
		frames.data(make([]byte, min(left, frameData)))
	}
	return frames.err
}

// eachBatch visits all batches of a segment, and returns where they end. Unless
// each has its CRC and only zeros follow, the error is a [*CannotGrowError]:
// Kafka cuts a log at the first damage that it notices.
func eachBatch(ctx context.Context, file io.ReaderAt, size int64, visit func(position int64, raw []byte, lastOffset int64) error) (at int64, _ error) {
	damaged := func(cause any) error {
		return &CannotGrowError{fmt.Sprintf("the segment is damaged at position %d (%v); restore this replica from another", at, cause)}
	}
	in := bufio.NewReaderSize(io.NewSectionReader(file, 0, size), int(min(size, frameData)))
	var raw []byte
	for size-at >= batch.PrefixSize {
		if err := ctx.Err(); err != nil {
			return 0, err
		}
		prefix, err := in.Peek(batch.PrefixSize)
		if err != nil {
			return 0, err
		}
		length, err := batch.Size(prefix)
		if err != nil {
			break
		}
		if length > size-at {
			return 0, damaged("the file ends inside a batch")
		}
		if length > batch.MaxSize {
			return 0, &CannotGrowError{fmt.Sprintf("the batch at position %d exceeds %d MiB, and cannot be checked", at, batch.MaxSize>>20)}
		}
		raw = slices.Grow(raw[:0], int(length))[:length]
		if _, err := io.ReadFull(in, raw); err != nil {
			return 0, err
		}
		b, err := batch.Parse(raw)
		if err != nil {
			return 0, damaged(err)
		}
		if err := visit(at, raw, b.LastOffset); err != nil {
			return 0, err
		}
		at += length
	}
	for left := size - at; left > 0; {
		tail, err := in.Peek(int(min(left, int64(in.Size()))))
		if err != nil {
			return 0, err
		}
		if slices.Max(tail) != 0 {
			return 0, damaged("no batch starts here")
		}
		n, _ := in.Discard(len(tail))
		left -= int64(n)
	}
	return at, nil
}
