package logdir

// Less than a whole log dir, for the commands that only read: a segment file, a
// partition's folder, or a folder of those.

import (
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// These stand for the topic and partition of segments whose folder's name does not tell.
const (
	UnknownTopic     = "unknown"
	UnknownPartition = -1
)

// A part is a folder of a [Dir] or, if file is set, one file in that folder.
type part struct{ folder, file string }

// Whole reports whether the dir is a log dir, and all of it was asked for.
func (d *Dir) Whole() bool { return !d.Loose && d.parts == nil }

// AskedPaths returns the dir's path or, if only some folders and files of it were asked for, theirs.
func (d *Dir) AskedPaths() []string {
	if d.parts == nil {
		return []string{d.Path}
	}
	var paths []string
	for _, p := range d.parts {
		paths = append(paths, filepath.Join(d.Path, p.folder, p.file))
	}
	return paths
}

// Asked reports whether the partition's folder, or a file in it, was asked for.
func (p Partition) Asked() bool {
	return p.Dir.parts == nil || slices.ContainsFunc(p.Dir.parts, func(asked part) bool { return asked.folder == p.Folder })
}

// AskedByName reports whether a file of the partition was itself asked for.
func (p Partition) AskedByName(name string) bool {
	return name != "" && slices.Contains(p.Dir.parts, part{p.Folder, name})
}

// AskedSegments is [Partition.Segments] for what was asked for. A file that was
// asked for by itself counts as a segment, whatever its name.
func (p Partition) AskedSegments() (segments []Segment, foreign []string, err error) {
	segments, foreign, err = p.Segments()
	if p.Dir.parts != nil && !slices.Contains(p.Dir.parts, part{folder: p.Folder}) {
		segments = slices.DeleteFunc(segments, func(s Segment) bool { return !p.AskedByName(s.Name) })
		foreign = nil
	}
	for _, asked := range p.Dir.parts {
		if asked.folder == p.Folder && asked.file != "" && !slices.ContainsFunc(segments, func(s Segment) bool { return s.Name == asked.file }) {
			segments = append(segments, Segment{Name: asked.file, LastOffset: math.MaxInt64})
		}
	}
	return segments, slices.DeleteFunc(foreign, p.AskedByName), err
}

// openLoose returns the dir for a path that is no log dir and has none below it. It
// returns nil if the path is no segment file, and holds neither those nor partitions' folders.
func openLoose(path string, info os.FileInfo) (*Dir, error) {
	folder, file := filepath.Clean(path), ""
	if !info.IsDir() {
		folder, file = filepath.Dir(path), filepath.Base(path)
		if !strings.Contains(file, ".log") {
			return nil, nil
		}
	}
	absolute, err := filepath.Abs(folder)
	if err != nil {
		return nil, err
	}
	// Within its log dir, a partition has the broker's lock, metadata and schemas to go by.
	if _, isPartition := parseFolder(filepath.Base(absolute)); isPartition {
		if dir, err := open(filepath.Dir(absolute)); err == nil {
			dir.parts = []part{{filepath.Base(absolute), file}}
			return dir, nil
		}
	}
	dir := &Dir{Path: folder, Loose: true}
	if dir.info, err = os.Stat(folder); err != nil {
		return nil, err
	}
	if file != "" {
		dir.parts = []part{{".", file}}
	}
	partitions, _, err := dir.Partitions()
	if err != nil || len(partitions) == 0 {
		return nil, err
	}
	return dir, nil
}

// mayHoldSegments tells a partition's folder from one that is only named like it,
// such as kafka-1. One that cannot be listed counts, so that reading it fails aloud.
func (p Partition) mayHoldSegments() bool {
	segments, _, err := p.Segments()
	return err != nil || len(segments) > 0
}

// ownPartition returns the partition that a loose dir is itself, if segments lie
// right in it. foreign is what the dir holds beside partitions' folders, and the
// result is that without the partition's files.
func (d *Dir) ownPartition(foreign []string) (own []Partition, stillForeign []string) {
	p, named := parseFolder(filepath.Base(d.RealPath()))
	if !named {
		p = Partition{Topic: UnknownTopic, Number: UnknownPartition}
	}
	p.Dir = d
	p.Folder = "."
	segments, _, _ := p.AskedSegments() // the dir has just been listed
	if len(segments) == 0 {
		return nil, foreign
	}
	return []Partition{p}, slices.DeleteFunc(foreign, func(name string) bool {
		return sideFileName.MatchString(name) || slices.ContainsFunc(segments, func(s Segment) bool { return s.Name == name })
	})
}
