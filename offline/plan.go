package offline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/internal/segment"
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
	// base is the offset in its name, and active says that it may be appended to.
	base   int64
	active bool
	// listed is the file when it was planned, opened when it was read; nil if it never was.
	listed, opened fs.FileInfo
	size           int64
	// end is the offset after its last sound batch, once it has been read.
	end   int64
	tally tally
}

func (s *segmentFile) path() string { return filepath.Join(s.Path(), s.name) }

// retired reports whether the broker has taken the file out of its log, and will only delete it.
func (s *segmentFile) retired() bool {
	return strings.HasSuffix(s.name, ".deleted") || s.State != "" && s.State != logdir.Future
}

func (p *partition) key() logdir.TopicPartition {
	return logdir.TopicPartition{Topic: p.Topic, Number: p.Number}
}

func (s *segmentFile) problem(reason Reason, position int64, message string) Problem {
	return Problem{Reason: reason, Message: message, File: s.path(), Position: position, Topic: s.Topic, Partition: &s.Number}
}

func (s *segmentFile) recordProblem(reason Reason, b *segment.Batch, offset int64, message string) Problem {
	p := s.problem(reason, b.Position, message)
	p.Offset = &offset
	return p
}

// A plan is the files that a selection comes down to, by topic, partition and offset.
type plan struct {
	Plan
	partitions []*partition
	segments   []*segmentFile
	// problems are those that planning found, to be reported once the run is on.
	problems []Problem
	// vanished are the files and folders that went away after they were listed.
	vanished []*segmentFile
	settings *settings
}

// plan lists what the run is to read, and changes nothing.
func (r *run) plan(ctx context.Context) (*plan, error) {
	p := &plan{Plan: Plan{LogDirs: r.report.summary.LogDirs, BrokerRunning: r.brokerRunning()}}
	var all []logdir.Partition
	for _, dir := range r.dirs {
		partitions, strangers, err := dir.Partitions()
		if err != nil {
			return nil, err
		}
		r.addStrangers(p, dir.Path, slices.DeleteFunc(strangers, journal.Owns))
		all = append(all, partitions...)
		if r.readOnly && journal.Pending(dir) {
			p.problems = append(p.problems, Problem{
				Reason: ReasonPendingJournal, File: filepath.Join(dir.Path, journal.Interlock),
				Message: "writes are in flight or were interrupted, so batches may be half written; run " + recoverCommand(dir.InUse() && journal.SafeLive(dir), dir),
			})
		}
	}
	settings, err := loadSettings(ctx, r.dirs, all, r.log)
	if err != nil {
		return nil, err
	}
	p.settings = settings
	for i := range all {
		settings.restoreName(&all[i])
	}
	chosen, err := r.selector.choose(all)
	if err != nil && !r.selector.MissingOK {
		return nil, explain.Usagef("%w; where a broker may lack it, add --missing-ok", err)
	} else if err != nil {
		r.log.Info(err.Error())
	}
	slices.SortStableFunc(chosen, func(a, b logdir.Partition) int {
		return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Number, b.Number))
	})
	seen := map[fileID]bool{}
	for _, folder := range chosen {
		if r.admit == nil || r.admit(folder.Topic) {
			r.addPartition(p, &partition{folder, settings.policy(folder)}, seen)
		}
	}
	if r.selector.byContent() && r.thorough {
		p.problems = append(p.problems, settings.blindSpots(p.partitions)...)
	}
	r.report.summary.Plan = p.Plan
	return p, nil
}

// fileID tells whether two names lead to one file, which must be mended once.
type fileID struct{ device, inode uint64 }

func idOf(info fs.FileInfo) fileID {
	stat := info.Sys().(*syscall.Stat_t)
	return fileID{uint64(stat.Dev), stat.Ino} //nolint:unconvert // Dev is narrower on macOS
}

func (r *run) addPartition(p *plan, part *partition, seen map[fileID]bool) {
	p.partitions = append(p.partitions, part)
	if part.Topic != logdir.MetadataTopic || r.selector.named(part.Topic) {
		p.Partitions++
	}
	folder := &segmentFile{partition: part}
	if part.policy.tiered {
		p.problems = append(p.problems, folder.problem(ReasonTieredStorage, 0,
			"the topic has, or seems to have, segments in remote storage, which are out of reach"))
	}
	segments, strangers, err := part.Segments()
	if err != nil {
		r.addFailure(p, folder, err)
	}
	r.addStrangers(p, part.Path(), strangers)
	var newest *segmentFile
	for _, s := range segments {
		file := &segmentFile{partition: part, name: s.Name, base: s.FirstOffset}
		if s.Suffix == "" {
			newest = file
		}
		if !r.selector.overlaps(s.FirstOffset, s.LastOffset) {
			continue
		}
		if file.listed, err = os.Stat(file.path()); err == nil && !file.listed.Mode().IsRegular() {
			err = fmt.Errorf("%s is not a regular file", s.Name)
		}
		if err != nil {
			r.addFailure(p, file, err)
		} else if id := idOf(file.listed); !seen[id] {
			seen[id], file.size = true, file.listed.Size()
			p.segments = append(p.segments, file)
			p.Segments++
			p.Bytes += file.size
		}
	}
	if newest != nil {
		newest.active = true
	}
}

func (r *run) addFailure(p *plan, file *segmentFile, err error) {
	if r.hasVanished(file, err) {
		p.vanished = append(p.vanished, file)
	} else {
		p.problems = append(p.problems, unreadable(file, err))
	}
}

// hasVanished tells a file that a broker has renamed or deleted from a link that leads nowhere.
func (r *run) hasVanished(file *segmentFile, err error) bool {
	if !r.readOnly || !errors.Is(err, fs.ErrNotExist) {
		return false
	}
	info, err := os.Lstat(file.path())
	return err != nil || info.Mode()&fs.ModeSymlink == 0
}

func unreadable(file *segmentFile, err error) Problem {
	message := explain.Text(err.Error())
	if errors.Is(err, fs.ErrPermission) {
		message += "; run kmend as the broker's user or as root"
	}
	return file.problem(ReasonUnreadable, 0, message)
}

func (r *run) addStrangers(p *plan, folder string, names []string) {
	const message = "not read, as it is none of Kafka's; it may hold copies of records"
	for _, name := range names {
		if path := filepath.Join(folder, name); r.thorough {
			p.problems = append(p.problems, Problem{Reason: ReasonForeignFile, File: path, Message: message + ", so look at it, then delete it or move it away"})
		} else {
			r.log.Warn(message, "path", path)
		}
	}
}
