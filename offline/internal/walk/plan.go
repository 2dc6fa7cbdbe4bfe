package walk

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

	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/internal/findings"
	"github.com/kmend/kmend/internal/topicname"
	"github.com/kmend/kmend/offline/internal/journal"
	"github.com/kmend/kmend/offline/internal/logdir"
	"github.com/kmend/kmend/offline/internal/policy"
)

// Plan is the files that a selection comes down to, by topic, partition and offset.
type Plan struct {
	Partitions []*Partition
	// Files gains those that appear while a walk follows a running broker.
	Files    []*File
	Settings *policy.Settings
	// BrokerRunning says that a log dir was, or may have been, in use.
	BrokerRunning bool

	// problems are those that planning found, to be reported once the walk begins.
	problems []findings.Problem
	// vanished are the files and folders that went away after they were listed.
	vanished []*File
	// inodes are those of Files. Two names may lead to one file, which must be mended once.
	inodes map[inode]bool
}

// Plan lists what is to be read, and changes nothing.
func (w *Walker) Plan(ctx context.Context) (*Plan, error) {
	p := &Plan{BrokerRunning: w.brokerRunning(), inodes: map[inode]bool{}}
	all, err := w.listPartitions(p)
	if err != nil {
		return nil, err
	}
	if p.Settings, err = policy.Load(ctx, w.Source.Dirs, all, w.Source.Log); err != nil {
		return nil, err
	}
	for i := range all {
		p.Settings.RestoreName(&all[i])
	}
	selected, err := w.selectPartitions(all, p.Settings.ClusterTopics())
	if err != nil {
		return nil, err
	}
	for _, folder := range selected {
		w.addPartition(p, &Partition{folder, p.Settings.Policy(folder)})
	}
	if w.Source.Run.Selector.ByContent() && w.Mode.Exhaustive {
		p.problems = append(p.problems, p.Settings.MissingMetadata(selected)...)
	}
	return p, nil
}

// listPartitions returns the partitions of all dirs, and adds to the plan what else the dirs hold.
func (w *Walker) listPartitions(p *Plan) ([]logdir.Partition, error) {
	var all []logdir.Partition
	for _, dir := range w.Source.Dirs {
		partitions, foreign, err := dir.Partitions()
		if err != nil {
			return nil, err
		}
		all = append(all, partitions...)
		w.addForeignFiles(p, dir, dir.Path, slices.DeleteFunc(foreign, journal.Owns))
		if w.Mode.Unlocked && journal.Pending(dir) {
			command := journal.RecoverCommand(dir.InUse() && journal.SafeLive(dir), dir)
			p.problems = append(p.problems, findings.Problem{
				Reason: findings.PendingJournal, File: filepath.Join(dir.Path, journal.Interlock),
				Message: "writes are in flight or were interrupted, so batches may be half written; run " + command,
			})
		}
	}
	return all, nil
}

// selectPartitions returns those to read, in order. It fails if the selection asks for one that the dirs lack.
func (w *Walker) selectPartitions(all []logdir.Partition, clusterTopics []string) ([]logdir.Partition, error) {
	selector := w.Source.Run.Selector
	withMetadata := w.Mode.WholeFiles || selector.Secrets() != nil || selector.Names(topicname.Metadata)
	var selected []logdir.Partition
	present := map[string][]int32{}
	for _, p := range all {
		if p.Cut && !selector.Names(p.Topic) {
			p.Topic = completeName(p.Topic, selector.Spec().Topics)
		}
		if !p.Asked() || p.Topic == topicname.Metadata && !withMetadata && p.Dir.Whole() {
			continue
		}
		if spec := selector.Spec(); p.Number == logdir.UnknownPartition && (spec.Topics != nil || spec.TopicRegex != "" || spec.Partitions != nil) {
			return nil, explain.Usagef("the name of the folder %q does not tell which topic and partition its segments are of; "+
				"put them in one that is named like orders-0, or select no topic or partition", p.Path())
		}
		present[p.Topic] = append(present[p.Topic], p.Number)
		if selector.WantsPartition(p.Topic, p.Number) && w.WantsTopic(p.Topic) {
			selected = append(selected, p)
		}
	}
	selector.NoteTopics(present, clusterTopics...)
	switch missing := selector.Missing(present); {
	case missing == "" || w.Mode.relisting:
	case slices.ContainsFunc(w.Source.Dirs, func(d *logdir.Dir) bool { return d.Loose }):
		// Only a folder's name tells its topic here, and anybody may have chosen that.
		return nil, explain.Usagef("going by their folders' names, these files have no %s; select no topic or partition to read them all", missing)
	case selector.Spec().MissingOK:
		w.Source.Log.Info("these log dirs have no " + missing)
	default:
		return nil, explain.Usagef("these log dirs have no %s; where a broker may lack it, add --missing-ok", missing)
	}
	slices.SortStableFunc(selected, func(a, b logdir.Partition) int {
		return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Number, b.Number))
	})
	return selected, nil
}

// WantsTopic reports whether the walk would read a topic, if the dirs had it.
func (w *Walker) WantsTopic(topic string) bool {
	return w.Source.Run.Selector.WantsTopic(topic) && (w.Mode.Admit == nil || w.Mode.Admit(topic))
}

// completeName returns the first of the names that starts with a name that Kafka has cut, or else that name.
func completeName(cut string, names []string) string {
	if i := slices.IndexFunc(names, func(name string) bool { return strings.HasPrefix(name, cut) }); i >= 0 {
		return names[i]
	}
	return cut
}

func (w *Walker) addPartition(p *Plan, partition *Partition) {
	p.Partitions = append(p.Partitions, partition)
	if partition.Policy.Tiered {
		p.problems = append(p.problems, partition.Problem(findings.TieredStorage,
			"the topic has, or seems to have, segments in remote storage, which are out of reach"))
	}
	segments, foreign, err := partition.Folder.AskedSegments()
	if err != nil {
		w.addUnlisted(p, partition.File(""), err)
	}
	w.addForeignFiles(p, partition.Folder.Dir, partition.Folder.Path(), foreign)
	var newest *File
	for _, s := range segments {
		file := partition.File(s.Name)
		file.BaseOffset = s.FirstOffset
		if s.Suffix == "" {
			newest = file
		}
		// Somebody has put the files of a loose dir together, so their names do not vouch for their offsets.
		if partition.Folder.Dir.Loose || w.Source.Run.Selector.Overlaps(s.FirstOffset, s.LastOffset) {
			w.addFile(p, file)
		}
	}
	if newest != nil {
		newest.Active = true
	}
}

func (w *Walker) addFile(p *Plan, file *File) {
	info, err := os.Stat(file.Path())
	if err == nil && !info.Mode().IsRegular() {
		err = fmt.Errorf("%s is not a regular file", file.Name)
	}
	if err != nil {
		w.addUnlisted(p, file, err)
		return
	}
	file.Listed = info
	if id := inodeOf(info); !p.inodes[id] {
		p.inodes[id] = true
		p.Files = append(p.Files, file)
	}
}

// addUnlisted notes a file or folder that the file system did not give.
func (w *Walker) addUnlisted(p *Plan, file *File, err error) {
	if w.hasVanished(file, err) {
		p.vanished = append(p.vanished, file)
	} else {
		p.problems = append(p.problems, file.Unreadable(err))
	}
}

// hasVanished tells a file that a broker has renamed or deleted from a link that leads nowhere.
func (w *Walker) hasVanished(file *File, err error) bool {
	if !w.Mode.Unlocked || !errors.Is(err, fs.ErrNotExist) {
		return false
	}
	// If less than a log dir was asked for, the records may have moved out of it.
	if folder := file.Partition.Folder; folder.AskedByName(file.Name) || file.Name == "" && !folder.Dir.Whole() {
		return false
	}
	info, err := os.Lstat(file.Path())
	return err != nil || info.Mode()&fs.ModeSymlink == 0
}

// addForeignFiles makes problems of those in a loose dir whatever the mode, since the user gave it for what lies in it.
func (w *Walker) addForeignFiles(p *Plan, dir *logdir.Dir, folder string, names []string) {
	const message = "not read, as Apache Kafka makes no such file; it may hold copies of records"
	for _, name := range names {
		path := filepath.Join(folder, name)
		if dir.Loose {
			p.problems = append(p.problems, findings.Problem{Reason: findings.ForeignFile, File: path,
				Message: "not read, as it is named neither like a segment nor like a partition's folder; if it holds records, give it as another --data-dir"})
		} else if w.Mode.Exhaustive {
			p.problems = append(p.problems, findings.Problem{Reason: findings.ForeignFile, File: path,
				Message: message + ". Another vendor's broker may need it, so find out what made it; a copy of a segment can be scanned as a --data-dir of its own"})
		} else {
			w.Source.Log.Warn(message, "path", path)
		}
	}
}
