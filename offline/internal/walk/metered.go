package walk

import (
	"context"
	"os"

	"github.com/kmend/kmend/internal/scan"
)

// meteredFile paces the reads of a file, and counts it as exactly its planned
// size, however much is read of it.
type meteredFile struct {
	meter         *scan.Meter
	ctx           context.Context
	file          *os.File
	size, reached int64
}

func (f *meteredFile) ReadAt(p []byte, at int64) (int, error) {
	done := 0
	for done < len(p) {
		allowed, err := f.meter.Allow(f.ctx, len(p)-done)
		if err != nil {
			return done, err
		}
		n, err := f.file.ReadAt(p[done:done+allowed], at+int64(done))
		done += n
		f.reach(at + int64(done))
		if err != nil {
			return done, err
		}
	}
	return done, nil
}

func (f *meteredFile) reach(position int64) {
	position = min(position, f.size)
	if position > f.reached {
		f.meter.Add(position-f.reached, 0)
		f.reached = position
	}
}

func (f *meteredFile) finish() { f.reach(f.size) }
