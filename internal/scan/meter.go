package scan

import (
	"cmp"
	"context"
	"runtime"
	"sync"

	"golang.org/x/time/rate"

	"github.com/kmend/kmend/host/explain"
)

const (
	// Each worker holds some 12 MiB.
	maxDefaultWorkers = 8
	maxWorkers        = 256

	// readsPerSecond sets how finely a limited rate is spread, so that a busy
	// broker sees a trickle and no bursts.
	readsPerSecond = 10
)

// Workers checks the number of workers that the user asked for. For 0 it picks one.
func Workers(asked int) (int, error) {
	if asked < 0 || asked > maxWorkers {
		return 0, explain.Usagef("--workers must be from 1 to %d", maxWorkers)
	}
	return cmp.Or(asked, min(runtime.GOMAXPROCS(0), maxDefaultWorkers)), nil
}

// Meter paces a run's reads and tells of its progress. It is safe for concurrent use.
type Meter struct {
	limiter    *rate.Limiter // nil without a limit
	onProgress func(done, total int64)

	mu          sync.Mutex
	done, total int64
}

// NewMeter returns a meter. A rate of 0 is no limit, and onProgress may be nil.
func NewMeter(bytesPerSecond int64, onProgress func(done, total int64)) (*Meter, error) {
	if bytesPerSecond < 0 {
		return nil, explain.Usagef("--max-read-rate cannot be negative")
	}
	m := &Meter{onProgress: onProgress}
	if bytesPerSecond > 0 {
		burst := min(max(1, bytesPerSecond/readsPerSecond), 1<<30)
		m.limiter = rate.NewLimiter(rate.Limit(bytesPerSecond), int(burst))
	}
	return m, nil
}

// Allow waits until some of n bytes may be read, and returns how many.
func (m *Meter) Allow(ctx context.Context, n int) (int, error) {
	if m.limiter == nil {
		return n, nil
	}
	n = min(n, m.limiter.Burst())
	return n, m.limiter.WaitN(ctx, n)
}

// Add adds to the work that is done, and to the work that is expected in all.
func (m *Meter) Add(done, total int64) {
	if m.onProgress == nil {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.done += done
	m.total += total
	m.onProgress(m.done, m.total)
}
