package repair

// The first reading of a damaged segment, which mends what a batch's own CRC proves.

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/kmend/kmend/internal/batch"
	"github.com/kmend/kmend/internal/findings"
	"github.com/kmend/kmend/internal/segment"
	"github.com/kmend/kmend/offline/internal/index"
	"github.com/kmend/kmend/offline/internal/verify"
	"github.com/kmend/kmend/offline/internal/walk"
)

// damagedSegment is one file while its repair is planned.
type damagedSegment struct {
	*planner
	file   *walk.File
	layout verify.Layout
	view   *view
	// runs cover the file, but for zeros at its end.
	runs          []*run
	repairs       []findings.Repair
	transactional bool
	cursors       map[string]cursor
}

type label [batch.LabelSize]byte

// A run is sound batches whose offsets and epochs go on from one to the next, or
// bytes that are no sound batch. A batch with a wrong offset or epoch is a run of its own.
type run struct {
	at, end     int64
	first, last int64
	batches     int
	epoch       int32
	// Of the last batch.
	magic     int8
	timestamp int64
	// head and tail are of the first batch and the last.
	head, tail label

	// mended is set if a batch's own CRC has put it right.
	mended *findings.Repair
	// lost is nil for sound batches. Otherwise first and last are what the bytes claim.
	lost *loss
}

func (r *run) sound() bool  { return r != nil && r.lost == nil }
func (r *run) single() bool { return r.sound() && r.batches == 1 }

// run returns nil beyond either end.
func (s *damagedSegment) run(i int) *run {
	if i < 0 || i >= len(s.runs) {
		return nil
	}
	return s.runs[i]
}

// mend returns what would still be wrong.
func (s *damagedSegment) mend(ctx context.Context) (verify.State, error) {
	if err := s.survey(ctx); err != nil {
		return verify.State{}, err
	}
	if err := s.restore(ctx); err != nil {
		return verify.State{}, err
	}
	state, err := s.giveUp(ctx)
	slices.SortStableFunc(s.repairs, func(a, b findings.Repair) int { return int(a.Position - b.Position) })
	return state, err
}

func (s *damagedSegment) survey(ctx context.Context) error {
	damaged := &segment.Damaged{File: s.view.file, Size: s.view.size, Coder: &s.coder, Indexed: s.indexed()}
	reader := segment.NewReader(new(segment.Gate))
	for at := int64(0); at < s.view.size; {
		var fault *segment.Fault
		err := reader.Walk(ctx, s.view.file, s.view.size, segment.Visitor{
			From: at,
			Want: func(batch.Header) bool { return true },
			Chunk: func(chunk *segment.Chunk) error {
				for i := range chunk.Batches {
					b := &chunk.Batches[i]
					// The messages in a compressed one of magic 0 have absolute offsets, under its CRC.
					if b.Magic == 0 {
						b.FirstOffset, b.LastOffset = chunk.Records[b.From].Offset, chunk.Records[b.To-1].Offset
					}
					if err := s.addSound(b.Position, b.Batch, nil); err != nil {
						return err
					}
				}
				return nil
			},
			StopAt: func(f segment.Fault) bool { fault = &f; return true },
		})
		if err != nil || fault == nil {
			return err
		}
		if at, err = s.addFault(ctx, damaged, *fault); err != nil {
			return err
		}
	}
	return nil
}

// indexed tells the positions in the offset index. One that cannot be read has none.
func (s *damagedSegment) indexed() func(int64) bool {
	var positions []int64
	if file, err := os.Open(strings.TrimSuffix(s.file.Path(), ".log") + index.Offsets); err == nil {
		defer file.Close()
		positions = index.Positions(file)
	}
	return func(at int64) bool {
		_, found := slices.BinarySearch(positions, at)
		return found
	}
}

// addFault returns where the fault ends.
func (s *damagedSegment) addFault(ctx context.Context, damaged *segment.Damaged, f segment.Fault) (int64, error) {
	if _, unreadable := errors.AsType[*segment.IOError](f.Err); unreadable {
		return 0, f.Err
	}
	end, whole, err := damaged.End(ctx, f.Position)
	if err != nil {
		return 0, err
	}
	stored, err := s.view.read(f.Position, min(end, f.Position+max(int64(len(whole)), batch.MaxFlipSize)))
	if err != nil {
		return 0, err
	}
	var mended *findings.Repair
	if whole != nil && !slices.Equal(whole, stored) {
		mended = &findings.Repair{Way: findings.Framing, Message: "the batch's length or magic is put right, as its CRC proves"}
	} else if whole == nil && int64(len(stored)) == end-f.Position {
		whole = batch.Unflip(&s.coder, stored)
		mended = &findings.Repair{Way: findings.FlippedBit, Message: fmt.Sprintf(
			"one flipped bit is put right, as the batch's CRC shows; the chance that this is wrong is 1 in %d", 1<<29/len(stored))}
	}
	if whole == nil {
		tooLarge := (errors.Is(f.Err, batch.ErrTooLarge) || errors.Is(f.Err, batch.ErrTooMany)) && end == f.Position+f.Size
		s.addLost(piece{f.Position, end, stored[:min(len(stored), batch.MaxHeaderSize):min(len(stored), batch.MaxHeaderSize)]}, tooLarge)
		return end, nil
	}
	if mended != nil {
		if err := s.write(f.Position, whole); err != nil {
			return 0, err
		}
	}
	return end, s.addSound(f.Position, s.placed(whole), mended)
}

// placed returns a whole batch with its first and last offset, even if the stated one is impossible.
func (s *damagedSegment) placed(whole []byte) batch.Batch {
	b, _ := batch.Parse(whole)
	if b.Magic == 2 {
		return b
	}
	const neutral = 1 << 62
	stated, records := batch.StatedOffset(whole), new(batch.Records)
	batch.SetStatedOffset(whole, neutral)
	b, _ = batch.Parse(whole)
	_ = b.Decode(&s.coder, nil, batch.MaxSize, records) // it is whole
	batch.SetStatedOffset(whole, stated)
	b.FirstOffset, b.LastOffset = records.List[0].Offset, records.List[len(records.List)-1].Offset
	if b.LastOffset == neutral {
		b.FirstOffset, b.LastOffset = b.FirstOffset-neutral+stated, stated
	}
	return b
}

func (s *damagedSegment) write(at int64, data []byte) error {
	n, err := s.view.write(at, data)
	s.held += n
	return err
}

func soundRun(at int64, b batch.Batch) run {
	return run{
		at: at, end: at + int64(len(b.Raw)), first: b.FirstOffset, last: b.LastOffset, batches: 1,
		epoch: batch.LeaderEpoch(b.Raw), magic: b.Magic, timestamp: b.MaxTimestamp, head: label(b.Raw), tail: label(b.Raw),
	}
}

func (s *damagedSegment) addSound(at int64, b batch.Batch, mended *findings.Repair) error {
	r := soundRun(at, b)
	r.mended = mended
	s.transactional = s.transactional || b.Transactional
	if b.Magic == 0 && batch.StatedOffset(b.Raw) != b.LastOffset {
		raw := slices.Clone(b.Raw)
		batch.SetStatedOffset(raw, b.LastOffset)
		r.head, r.tail = label(raw), label(raw)
		r.mended = &findings.Repair{Way: findings.RestoreOffset, Message: "the compressed message's offset is put right, as the messages in it prove"}
		if err := s.write(at, raw); err != nil {
			return err
		}
	}
	if before := s.run(len(s.runs) - 1); s.inOrder(before, &r) && r.first == before.last+1 {
		before.join(&r)
		return nil
	}
	s.runs = append(s.runs, new(r))
	// Compaction leaves gaps everywhere. To bound the memory, runs far from any disorder are joined across them.
	const window = 8
	if from := len(s.runs) - window; from >= 0 {
		for i := from + 1; i < len(s.runs); i++ {
			if !s.inOrder(s.runs[i-1], s.runs[i]) {
				return nil
			}
		}
		middle := from + window/2
		s.runs[middle-1].join(s.runs[middle])
		s.runs = slices.Delete(s.runs, middle, middle+1)
	}
	return nil
}

// inOrder reports whether nothing is to be doubted or done about two runs that follow each other.
func (s *damagedSegment) inOrder(a, b *run) bool {
	return a.sound() && b.sound() && a.mended == nil && b.mended == nil && a.last < b.first && a.epoch == b.epoch &&
		s.againstCheckpoint(a) == s.againstCheckpoint(b)
}

func (s *damagedSegment) againstCheckpoint(r *run) bool {
	noted, known := s.layout.EpochAt(r.first)
	return known && r.magic == 2 && r.epoch != noted
}

func (r *run) join(next *run) {
	r.end, r.last, r.batches = next.end, next.last, r.batches+next.batches
	r.magic, r.timestamp, r.tail = next.magic, next.timestamp, next.tail
}

func (s *damagedSegment) addLost(p piece, tooLarge bool) {
	p.start = slices.Clone(p.start)
	r := s.run(len(s.runs) - 1)
	if r == nil || r.sound() {
		first := s.lowest(len(s.runs))
		r = &run{at: p.at, first: first, last: first - 1, lost: &loss{claimed: true}}
		s.runs = append(s.runs, r)
	}
	r.end = p.end
	r.lost.pieces = append(r.lost.pieces, p)
	r.lost.tooLarge = r.lost.tooLarge || tooLarge
	h := batch.Claim(p.start)
	// No batch has more offsets than it may have records, unless compaction has thinned it.
	r.lost.claimed = r.lost.claimed && h != nil && (h.FirstOffset == r.last+1 || h.FirstOffset < 0 && h.Magic < 2) &&
		h.LastOffset > r.last && h.LastOffset-r.last <= batch.MaxRecords && batch.StatedSize(p.start) >= p.end-p.at
	if r.lost.claimed {
		r.last = h.LastOffset
		r.lost.miscounted = r.lost.miscounted || h.Magic == 2 && batch.StatedCount(p.start) != h.LastOffset-h.FirstOffset+1
	}
}

// lowest returns the least offset that a run can have, going by the one before it.
func (s *damagedSegment) lowest(i int) int64 {
	if before := s.run(i - 1); before != nil {
		return before.last + 1
	}
	return s.file.BaseOffset
}

// highest returns the greatest offset that a run can have, going by what follows it.
func (s *damagedSegment) highest(i int) (offset int64, known bool) {
	switch next := s.run(i + 1); {
	case next.sound():
		return next.first - 1, true
	case next != nil:
		if h := batch.Claim(next.lost.start()); h != nil && h.FirstOffset > 0 {
			return h.FirstOffset - 1, true
		}
		return 0, false
	case s.layout.Next != nil:
		return s.layout.Next.FirstOffset - 1, true
	}
	return s.layout.Reached - 1, s.layout.Final
}

func (s *damagedSegment) note(r *run, way findings.RepairWay, message string) {
	s.repairs = append(s.repairs, findings.Repair{Way: way, Message: offsets(r.first, r.last) + ": " + message, DamagePlace: placeIn(s.file, r.at)})
}
