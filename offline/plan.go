package offline

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/offline/internal/journal"
	"github.com/kmend/kmend/offline/internal/logdir"
)

// A partition is a selected folder, with what is known of its topic.
type partition struct {
	logdir.Partition
	policy policy
}

// A segmentFile is the unit of a worker's work.
type segmentFile struct {
	*partition
	name string
	size int64
}

func (s *segmentFile) path() string { return filepath.Join(s.Path(), s.name) }

func (s *segmentFile) problem(reason Reason, position int64, message string) Problem {
	return Problem{Reason: reason, Message: message, File: s.path(), Position: position, Topic: s.Topic, Partition: &s.Number}
}

// A plan is the files that a selection comes down to.
type plan struct {
	Plan
	segments []*segmentFile
	// problems are those that planning found, to be reported once the run is on.
	problems []Problem
}

// planner turns a selection into a plan. It only reads.
type planner struct {
	dirs     []*logdir.Dir
	selector *selector
	log      *slog.Logger
	// admit, if set, can keep a selected topic out of the plan.
	admit func(topic string) bool
}

func discover(roots []string, log *slog.Logger) (dirs []*logdir.Dir, paths []string, err error) {
	if dirs, err = logdir.Discover(roots, nil); err != nil {
		return nil, nil, err
	}
	for _, dir := range dirs {
		log.Info("found a log dir", "path", dir.Path, "node", dir.NodeID)
		paths = append(paths, dir.Path)
	}
	return dirs, paths, nil
}

func (pl planner) plan(ctx context.Context) (*plan, error) {
	var all []logdir.Partition
	for _, dir := range pl.dirs {
		partitions, strangers, err := dir.Partitions()
		if err != nil {
			return nil, err
		}
		pl.warnOf(dir.Path, slices.DeleteFunc(strangers, func(name string) bool { return name == journal.Interlock }))
		all = append(all, partitions...)
	}
	settings, err := loadSettings(ctx, pl.dirs, all, pl.log)
	if err != nil {
		return nil, err
	}
	for i := range all {
		settings.restoreName(&all[i])
	}
	chosen, err := pl.selector.choose(all)
	if err != nil && !pl.selector.MissingOK {
		return nil, explain.Usagef("%w; where a broker may lack it, add --missing-ok", err)
	} else if err != nil {
		pl.log.Info(err.Error())
	}
	p := new(plan)
	seen := map[fileID]bool{}
	for _, folder := range chosen {
		if pl.admit == nil || pl.admit(folder.Topic) {
			pl.addPartition(p, &partition{folder, settings.policy(folder)}, seen)
		}
	}
	// The largest first, so that no worker is left alone with one at the end.
	slices.SortStableFunc(p.segments, func(a, b *segmentFile) int { return cmp.Compare(b.size/(64<<20), a.size/(64<<20)) })
	return p, nil
}

// fileID tells whether two names lead to one file, which must be mended once.
type fileID struct{ device, inode uint64 }

func (pl planner) addPartition(p *plan, part *partition, seen map[fileID]bool) {
	p.Partitions++
	folder := &segmentFile{partition: part}
	if part.policy.tiered {
		p.problems = append(p.problems, folder.problem(ReasonTieredStorage, 0,
			"the topic has remote.storage.enable=true, and its copies in remote storage are out of reach"))
	}
	segments, strangers, err := part.Segments()
	if err != nil {
		p.problems = append(p.problems, folder.problem(ReasonUnreadable, 0, explain.Text(err.Error())))
	}
	pl.warnOf(part.Path(), strangers)
	for _, s := range segments {
		if !pl.selector.overlaps(s.FirstOffset, s.LastOffset) {
			continue
		}
		file := &segmentFile{partition: part, name: s.Name}
		info, err := os.Stat(file.path())
		if err == nil && !info.Mode().IsRegular() {
			err = fmt.Errorf("%s is not a regular file", s.Name)
		}
		if err != nil {
			p.problems = append(p.problems, file.problem(ReasonUnreadable, 0, explain.Text(err.Error())))
			continue
		}
		stat := info.Sys().(*syscall.Stat_t)
		id := fileID{uint64(stat.Dev), stat.Ino} //nolint:unconvert // Dev is narrower on macOS
		if seen[id] {
			continue
		}
		seen[id], file.size = true, info.Size()
		p.segments = append(p.segments, file)
		p.Segments++
		p.Bytes += file.size
	}
}

func (pl planner) warnOf(folder string, strangers []string) {
	for _, name := range strangers {
		pl.log.Warn("not read, as it is none of Kafka's; it may hold copies of records", "path", filepath.Join(folder, name))
	}
}
