package source

import (
	"context"
	"fmt"

	"golang.org/x/sync/semaphore"
	"golang.org/x/sys/unix"

	"github.com/kmend/kmend/internal/batch"
)

// All of these count decompressed bytes.
const (
	// The readers' chunks share totalTarget. Each chunk costs a call of the plugins and several
	// requests, so a few readers do best with large ones, while many need small ones.
	totalTarget, minTarget, maxTarget = 4 << 20, 512 << 10, 2 << 20
	// A batch above ordinaryBatch is large.
	ordinaryBatch = 4 << 20
	// decoderSpare is the room that decoders want behind their output to be fast.
	decoderSpare = 256 << 10

	// recordOverhead is roughly what a record or a header costs beside its bytes.
	recordOverhead = 256
	maxKeptRecords = 4 * maxTarget / recordOverhead
)

// Memory bounds what the chunks of several readers hold together, whatever the
// compression ratio. Beyond that, one chunk at a time may hold a large batch.
type Memory struct {
	// target is the memory that a chunk should take.
	target int
	budget *semaphore.Weighted
	// turn is held with large, the memory for a large batch.
	turn  *semaphore.Weighted
	large []byte
}

// NewMemory returns enough for each of the readers to have a chunk in each stage of its task.
func NewMemory(readers int) *Memory {
	const stages = 3
	m := &Memory{target: min(max(minTarget, totalTarget/max(readers, 1)), maxTarget), turn: semaphore.NewWeighted(1)}
	m.budget = semaphore.NewWeighted(int64(m.reserved() + stages*readers*m.target))
	return m
}

// maxWeight is where a chunk takes no further batch, and the rest of its response is fetched again.
func (m *Memory) maxWeight() int { return m.target * 5 / 4 }

// reserved is booked for a chunk until it is decoded and its weight is known.
func (m *Memory) reserved() int { return m.maxWeight() + ordinaryBatch }

// Close frees what unreleased chunks hold. No chunk may be used afterwards.
func (m *Memory) Close() {
	if m.large != nil {
		m.releaseLarge()
	}
}

// newBuffers waits until there is room for one more chunk.
func (m *Memory) newBuffers(ctx context.Context) (*buffers, error) {
	if err := m.budget.Acquire(ctx, int64(m.reserved())); err != nil {
		return nil, err
	}
	b := spareBuffers.Get().(*buffers)
	b.memory = m
	b.charged = m.reserved()
	return b, nil
}

// settle gives back what was reserved for b and is not used.
func (m *Memory) settle(b *buffers) {
	used := min(b.weight, b.charged)
	m.release(b.charged - used)
	b.charged = used
}

func (m *Memory) release(n int) { m.budget.Release(int64(n)) }

// takeLarge waits for its turn, and returns room for the largest batch.
//
// The room is mapped outside Go's heap. Few batches state their decompressed size,
// and a slice that grows to it leaves several times as much garbage. One of the
// full size would let as much other garbage gather. Of a mapping, only the pages
// that are written take memory.
func (m *Memory) takeLarge(ctx context.Context) ([]byte, error) {
	if err := m.turn.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	large, err := unix.Mmap(-1, 0, m.maxWeight()+batch.MaxSize+decoderSpare, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE)
	if err != nil {
		m.turn.Release(1)
		return nil, fmt.Errorf("there is no memory for its large batch: %w", err)
	}
	m.large = large
	return large[:0], nil
}

func (m *Memory) releaseLarge() {
	_ = unix.Munmap(m.large) // fails only for what was never mapped
	m.large = nil
	m.turn.Release(1)
}
