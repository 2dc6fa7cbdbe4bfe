package walk

import (
	"errors"
	"io/fs"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/internal/findings"
	"github.com/kmend/kmend/offline/internal/logdir"
	"github.com/kmend/kmend/offline/internal/policy"
)

// Partition is a selected folder, with what is known of its topic.
type Partition struct {
	Folder logdir.Partition
	Policy policy.Policy
}

// Problem returns a problem that concerns the folder as a whole.
func (p *Partition) Problem(reason findings.Reason, message string) findings.Problem {
	return p.File("").Unit.Problem(reason, message)
}

// File returns one of the folder's files, of which nothing is known yet but its name.
func (p *Partition) File(name string) *File {
	unit := &findings.Unit{Topic: p.Folder.Topic, Partition: p.Folder.Number, File: filepath.Join(p.Folder.Path(), name)}
	return &File{Unit: unit, Partition: p, Name: name}
}

// File is a segment file, which one worker reads from start to end.
type File struct {
	Unit      *findings.Unit
	Partition *Partition
	Name      string
	// BaseOffset is the one in its name, and Active says that it may be appended to.
	BaseOffset int64
	Active     bool
	// Listed is the file when it was planned. Opened is the file when it was read,
	// before this run wrote to it; it is nil if the file never was.
	Listed, Opened fs.FileInfo
	// EndOffset is the one after its last sound batch, once it has been read.
	EndOffset int64
}

// Path returns the file's path.
func (f *File) Path() string { return f.Unit.File }

// Dir returns the log dir that holds the file.
func (f *File) Dir() *logdir.Dir { return f.Partition.Folder.Dir }

// TopicPartition names the file's partition as checkpoints do.
func (f *File) TopicPartition() logdir.TopicPartition {
	return logdir.TopicPartition{Topic: f.Unit.Topic, Number: f.Unit.Partition}
}

// Retired reports whether the broker has taken the file out of its log, and will only delete it.
func (f *File) Retired() bool {
	state := f.Partition.Folder.State
	return strings.HasSuffix(f.Name, ".deleted") || state != "" && state != logdir.Future
}

// Unreadable words the file system's refusal of the file.
func (f *File) Unreadable(err error) findings.Problem {
	message := explain.Text(err.Error())
	if errors.Is(err, fs.ErrPermission) {
		message += "; run kmend as the broker's user or as root"
	}
	return f.Unit.Problem(findings.Unreadable, message)
}

// Identity is equal for one segment under two names. It includes the partition
// and the offset, since a file system soon gives a freed inode to another file.
type Identity struct {
	inode      inode
	partition  logdir.TopicPartition
	baseOffset int64
}

// Identity returns that of the file as it was opened or, if it never was, as it was listed.
func (f *File) Identity() Identity {
	info := f.Opened
	if info == nil {
		info = f.Listed
	}
	return Identity{inodeOf(info), f.TopicPartition(), f.BaseOffset}
}

type inode struct{ device, number uint64 }

func inodeOf(info fs.FileInfo) inode {
	stat := info.Sys().(*syscall.Stat_t)
	return inode{uint64(stat.Dev), stat.Ino} //nolint:unconvert // Dev is narrower on macOS
}
