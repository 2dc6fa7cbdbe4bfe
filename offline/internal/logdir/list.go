package logdir

import (
	"encoding/base64"
	"errors"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/kmend/kmend/internal/topicname"
)

// Partition is a folder of segments.
type Partition struct {
	Dir    *Dir
	Folder string
	Topic  string
	Number int32
	// State is "" for a partition in use, or else "delete", "stray" or "future".
	// The log dir's own bootstrap.checkpoint, which holds metadata records, is
	// listed as a partition of [topicname.Metadata] in the state "bootstrap".
	State string
	// Cut says that Kafka may have shortened Topic to fit the folder's name.
	Cut bool
}

// Future is the state of a replica that is being copied from another log dir.
const Future = "future"

// BeingCleaned reports whether a segment's name is that of the cleaner's unfinished work.
func BeingCleaned(name string) bool {
	return strings.HasSuffix(name, ".cleaned") || strings.HasSuffix(name, ".swap")
}

// Path is the folder's path.
func (p Partition) Path() string { return filepath.Join(p.Dir.Path, p.Folder) }

const maxFolderName = 255

const (
	bootstrapFile  = "bootstrap.checkpoint"
	bootstrapState = "bootstrap"
	indexCache     = "remote-log-index-cache"
	lostAndFound   = "lost+found"
	// inPassing matches what Kafka appends to a file that it replaces or deletes.
	inPassing = `((?:\.deleted|\.cleaned|\.swap)*)$`
)

var (
	folderName  = regexp.MustCompile(`^([a-zA-Z0-9._-]+)-(\d+)(?:\.[0-9a-zA-Z]+-(delete|stray|future))?$`)
	segmentName = regexp.MustCompile(`^(\d{20})\.log` + inPassing)
	// A snapshot that is being written has random digits after its epoch.
	snapshotName = regexp.MustCompile(`^\d{20}-\d{10,}(\.checkpoint(?:\.part)?(?:\.deleted)?)$`)
	// These hold numbers and ids, and no part of a record.
	sideFileName = regexp.MustCompile(`^\d{20}\.(?:index|timeindex|txnindex|snapshot|tierstate(?:\.adler)?)` + inPassing +
		`|^(?:leader-epoch-checkpoint|partition\.metadata|quorum-state)(?:\.tmp)?$`)
	// Likewise, in a log dir's root.
	rootFileName = regexp.MustCompile(`^(?:\.lock|\.kafka_cleanshutdown|meta\.properties` +
		`|(?:recovery-point|log-start|replication|cleaner)-offset-checkpoint)(?:\.tmp)?$`)
)

func parseFolder(name string) (Partition, bool) {
	m := folderName.FindStringSubmatch(name)
	if m == nil {
		return Partition{}, false
	}
	number, err := strconv.ParseInt(m[2], 10, 32)
	cut := len(name) == maxFolderName && (m[3] == "delete" || m[3] == "stray")
	return Partition{Folder: name, Topic: m[1], Number: int32(number), State: m[3], Cut: cut}, err == nil
}

// Partition returns the partition that a folder of the dir holds, going by its name.
func (d *Dir) Partition(folder string) (Partition, bool) {
	p, ok := parseFolder(folder)
	p.Dir = d
	return p, ok
}

// Serves reports whether a segment of the folder is part of the log, or will be at the broker's next start.
func (p Partition) Serves(name string) bool {
	return p.State == "" && (strings.HasSuffix(name, ".log") || strings.HasSuffix(name, ".swap"))
}

// Partitions lists the dir's partitions by name, and the folders, and files with
// content, that Kafka would not have made.
func (d *Dir) Partitions() (partitions []Partition, strangers []string, err error) {
	entries, err := os.ReadDir(d.Path)
	if err != nil {
		return nil, nil, err
	}
	for _, entry := range entries {
		// A link that leads nowhere is listed too, so that reading it fails aloud.
		p, ok := parseFolder(entry.Name())
		p.Dir = d
		switch {
		case ok && !entry.Type().IsRegular() && (!d.Loose || p.mayHoldSegments()):
			partitions = append(partitions, p)
		case entry.Name() == bootstrapFile && (!d.Loose || d.parts == nil):
			partitions = append(partitions, Partition{Dir: d, Folder: ".", Topic: topicname.Metadata, State: bootstrapState})
		case entry.Name() == indexCache || entry.Name() == lostAndFound && isEmptyFolder(filepath.Join(d.Path, lostAndFound)):
		case entry.IsDir() || !rootFileName.MatchString(entry.Name()) && !isEmpty(entry):
			strangers = append(strangers, entry.Name())
		}
	}
	if d.Loose {
		var own []Partition
		own, strangers = d.ownPartition(strangers)
		partitions = append(partitions, own...)
	}
	if d.parts != nil {
		strangers = nil
	}
	return partitions, strangers, nil
}

// TopicID returns the id in the folder's partition.metadata, if there is one.
func (p Partition) TopicID() (id [16]byte, ok bool) {
	data, err := readSmall(filepath.Join(p.Path(), TopicIDFile))
	if err != nil {
		return id, false
	}
	return parseTopicID(string(data))
}

// parseTopicID passes over any later lines, as the broker does.
func parseTopicID(content string) (id [16]byte, ok bool) {
	_, text, _ := strings.Cut(content, "topic_id:")
	line, _, _ := strings.Cut(strings.TrimSpace(text), "\n")
	raw, err := base64.RawURLEncoding.DecodeString(strings.TrimSpace(line))
	if err != nil || len(raw) != len(id) {
		return id, false
	}
	return [16]byte(raw), true
}

// HasTierState reports whether the folder has a file in which Confluent's broker
// lists the partition's segments in remote storage.
func (p Partition) HasTierState() bool {
	entries, _ := os.ReadDir(p.Path()) // listing the segments reports a failure
	return slices.ContainsFunc(entries, func(entry fs.DirEntry) bool { return strings.Contains(entry.Name(), ".tierstate") })
}

// Segment is a file that holds records.
type Segment struct {
	Name string
	// Suffix follows ".log" in a file that is being replaced or deleted. It is
	// never empty for a snapshot, where it starts with ".checkpoint".
	Suffix string
	// Snapshot marks a snapshot of the metadata log. Its offsets count from 0.
	Snapshot bool
	// No record's offset lies outside these bounds, going by file names.
	FirstOffset, LastOffset int64
}

// Segments lists the folder's segments by offset, then its metadata snapshots.
// Strangers are the folders, and the files with content, that Kafka would not
// have made.
func (p Partition) Segments() (segments []Segment, strangers []string, err error) {
	if p.State == bootstrapState {
		return []Segment{snapshot(bootstrapFile, filepath.Ext(bootstrapFile))}, nil, nil
	}
	entries, err := os.ReadDir(p.Path())
	if err != nil {
		return nil, nil, err
	}
	var snapshots []Segment
	settled := true
	for _, entry := range entries {
		name := entry.Name()
		if m := segmentName.FindStringSubmatch(name); m != nil {
			base, err := strconv.ParseInt(m[1], 10, 64)
			if err != nil {
				base = 0
			}
			segments = append(segments, Segment{Name: name, Suffix: m[2], FirstOffset: base, LastOffset: math.MaxInt64})
			settled = settled && m[2] == "" && err == nil
		} else if m := snapshotName.FindStringSubmatch(name); m != nil && p.Topic == topicname.Metadata {
			snapshots = append(snapshots, snapshot(name, m[1]))
		} else if entry.IsDir() || !sideFileName.MatchString(name) && !isEmpty(entry) {
			strangers = append(strangers, name)
		}
	}
	// While the cleaner swaps files, one may reach past the start of the next.
	for i := 1; settled && i < len(segments); i++ {
		segments[i-1].LastOffset = segments[i].FirstOffset - 1
	}
	if p.Folder == "." { // the dir's own listing has them
		strangers = nil
	}
	return append(segments, snapshots...), strangers, nil
}

func snapshot(name, suffix string) Segment {
	return Segment{Name: name, Suffix: suffix, Snapshot: true, LastOffset: math.MaxInt64}
}

// isEmpty reports whether a file is known to hold nothing, or is gone.
func isEmpty(entry fs.DirEntry) bool {
	info, err := entry.Info()
	return errors.Is(err, fs.ErrNotExist) || err == nil && info.Mode().IsRegular() && info.Size() == 0
}

func isEmptyFolder(path string) bool {
	entries, err := os.ReadDir(path)
	return err == nil && len(entries) == 0
}
