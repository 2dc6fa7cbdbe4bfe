// Package live writes edited batches under a running broker: only where the broker
// is not reading, will not truncate and is not cleaning. It is a [mend.Committer].
package live

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"slices"

	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/offline/internal/journal"
	"github.com/kmend/kmend/offline/internal/logdir"
	"github.com/kmend/kmend/offline/internal/quiet"
)

// Broker is the process that holds a log dir.
type Broker struct {
	PID int
	// Guard is nil if writes are unguarded.
	Guard Guard
}

// Brokers has the broker of each log dir.
type Brokers map[*logdir.Dir]*Broker

// Guard is a [quiet.Guard].
type Guard interface {
	Evict(file *os.File, from, to int64) error
	Cached(file *os.File, from, to int64) (int64, error)
	Drain(context.Context) error
}

// FindBrokers returns the holders of the dirs, or nil if none is in use. It
// refuses dirs that cannot all be written under a running broker.
func FindBrokers(dirs []*logdir.Dir) (Brokers, error) {
	if !slices.ContainsFunc(dirs, (*logdir.Dir).InUse) {
		return nil, nil
	}
	brokers := Brokers{}
	for _, dir := range dirs {
		pid, held := dir.Holder()
		if !held {
			return nil, explain.Refusedf("a broker runs on some of these log dirs, but none is seen on %q; run kmend on that one by itself", dir.Path)
		}
		if !journal.SafeLive(dir) {
			return nil, explain.Refusedf("log dir %q is in use, and has a journal that needs a stopped broker; stop it, and run %s",
				dir.Path, journal.RecoverCommand(false, dir))
		}
		brokers[dir] = &Broker{PID: pid}
	}
	return brokers, nil
}

// ErrOnlyMincore says that only the weaker guard is to be had, and that it was not accepted.
var ErrOnlyMincore = errors.New("cachestat is not available, as before Linux 6.5, in some containers and on an overlay file system")

// NewGuard returns the guard against the reads of a dir's broker.
func NewGuard(pid int, dir *logdir.Dir, acceptMincore bool, log *slog.Logger) (Guard, error) {
	g, err := quiet.New(pid, filepath.Join(dir.Path, logdir.MetaFile))
	if err != nil {
		return nil, err
	}
	if g.Probe == quiet.Mincore {
		if !acceptMincore {
			return nil, ErrOnlyMincore
		}
		log.Warn("writing with a weaker guard: mincore misses a read that is waiting for the disk, "+
			"so in rare cases a consumer may get a CRC error or a half-edited value", "log_dir", dir.Path)
	}
	log.Info("guarding writes against the broker's reads", "log_dir", dir.Path, "pid", pid, "probe", g.Probe)
	return g, nil
}
