package offline

import (
	"context"
	"os"
	"sync"

	"golang.org/x/time/rate"
)

// readsPerSecond sets how finely a limited rate is spread, so that a busy
// broker sees a trickle and no bursts.
const readsPerSecond = 10

// meter paces a run's reads and tells of its progress.
type meter struct {
	limiter    *rate.Limiter // nil without a limit
	onProgress func(done, total int64)

	mu          sync.Mutex
	done, total int64
}

func newMeter(bytesPerSecond int64, onProgress func(done, total int64)) *meter {
	m := &meter{onProgress: onProgress}
	if bytesPerSecond > 0 {
		m.limiter = rate.NewLimiter(rate.Limit(bytesPerSecond), int(min(max(1, bytesPerSecond/readsPerSecond), 1<<30)))
	}
	return m
}

func (m *meter) expect(files []*segmentFile) {
	var size int64
	for _, file := range files {
		size += file.size
	}
	m.add(0, size)
}

func (m *meter) add(done, total int64) {
	if m.onProgress == nil {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.done, m.total = m.done+done, m.total+total
	m.onProgress(m.done, m.total)
}

// meteredFile counts a file as exactly its planned size, however much is read of it.
type meteredFile struct {
	meter         *meter
	ctx           context.Context
	file          *os.File
	size, reached int64
}

func (m *meter) start(ctx context.Context, size int64) *meteredFile {
	return &meteredFile{meter: m, ctx: ctx, size: size}
}

func (f *meteredFile) ReadAt(p []byte, at int64) (n int, err error) {
	for n < len(p) && err == nil {
		piece := p[n:]
		if limiter := f.meter.limiter; limiter != nil {
			piece = piece[:min(len(piece), limiter.Burst())]
			if err := limiter.WaitN(f.ctx, len(piece)); err != nil {
				return n, err
			}
		}
		var got int
		got, err = f.file.ReadAt(piece, at+int64(n))
		n += got
		f.reach(at + int64(n))
	}
	return n, err
}

func (f *meteredFile) reach(position int64) {
	if position = min(position, f.size); position > f.reached {
		f.meter.add(position-f.reached, 0)
		f.reached = position
	}
}

func (f *meteredFile) finish() { f.reach(f.size) }
