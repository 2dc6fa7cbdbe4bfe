package logdir

// The small files that a broker parses when it starts.

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"

	"github.com/kmend/kmend/internal/topicname"
)

// Their names, in a log dir's root and in a partition's folder.
const (
	RecoveryPointFile = "recovery-point-offset-checkpoint"
	HighWatermarkFile = "replication-offset-checkpoint"
	LogStartFile      = "log-start-offset-checkpoint"
	CleanerFile       = "cleaner-offset-checkpoint"

	EpochFile   = "leader-epoch-checkpoint"
	TopicIDFile = "partition.metadata"
	quorumFile  = "quorum-state"
)

// Obstacle is something that keeps a broker from starting, or from using a log dir.
type Obstacle struct {
	Path string
	Err  error
	// Foreign says that Kafka did not make it. Otherwise it is malformed, or Err is an [*fs.PathError].
	Foreign bool
}

// checkFile adds an obstacle if a file is there and does not pass.
func checkFile(found []Obstacle, path string, check func(text string) error) []Obstacle {
	data, err := readSmall(path)
	if err == nil {
		err = check(string(data))
	}
	if err == nil || errors.Is(err, fs.ErrNotExist) {
		return found
	}
	return append(found, Obstacle{Path: path, Err: err})
}

// Obstacles returns those in the dir's root.
func (d *Dir) Obstacles() (found []Obstacle) {
	for _, name := range []string{RecoveryPointFile, HighWatermarkFile, LogStartFile, CleanerFile} {
		found = checkFile(found, filepath.Join(d.Path, name), func(text string) error {
			_, err := parseTable(text, 3)
			return err
		})
	}
	found = checkFile(found, filepath.Join(d.Path, MetaFile), func(text string) error {
		if text != "" && d.NodeID == "" && d.ClusterID == "" {
			return errors.New("it names neither a node nor a cluster")
		}
		return nil
	})
	if !d.has(RecoveryPointFile) { // a dir that holds only the metadata log is not searched for partitions
		return found
	}
	entries, _ := os.ReadDir(d.Path) // listing the partitions reports a failure
	for _, entry := range entries {
		path := filepath.Join(d.Path, entry.Name())
		if _, ok := parseFolder(entry.Name()); !ok && entry.Name() != indexCache && isDir(path, entry) {
			found = append(found, Obstacle{path, errors.New("the folder is not named like a partition"), true})
		}
	}
	return found
}

// numberless matches the names from which Kafka fails to parse an offset. It takes all before the first dot for one.
var numberless = regexp.MustCompile(`^([^.]*[^.\d][^.]*)?(\..*)?\.(log|index|timeindex|txnindex|snapshot|cleaned|swap)$`)

// Obstacles returns those in the partition's folder.
func (p Partition) Obstacles() (found []Obstacle) {
	if p.State != "" && p.State != Future {
		return nil
	}
	found = checkFile(found, filepath.Join(p.Path(), EpochFile), func(text string) error {
		_, err := parseEpochs(text)
		return err
	})
	found = checkFile(found, filepath.Join(p.Path(), TopicIDFile), func(text string) error {
		if !topicIDText.MatchString(text) && (text != "" || p.Dir.KRaft) {
			return errors.New("it does not hold a version and a topic id")
		}
		if id, ok := parseTopicID(text); ok && id == [16]byte{} {
			return errors.New("its topic id is all zeros")
		}
		return nil
	})
	if p.Topic == topicname.Metadata {
		found = checkFile(found, filepath.Join(p.Path(), quorumFile), func(text string) error {
			if !json.Valid([]byte(text)) {
				return errors.New("it is not JSON")
			}
			return nil
		})
	}
	entries, _ := os.ReadDir(p.Path()) // listing the segments reports a failure
	for _, entry := range entries {
		if entry.Type().IsRegular() && numberless.MatchString(entry.Name()) {
			found = append(found, Obstacle{filepath.Join(p.Path(), entry.Name()), errors.New("the file has one of Kafka's suffixes, but no offset for a name"), true})
		}
	}
	return found
}

var topicIDText = regexp.MustCompile(`^version:\s+0\r?\ntopic_id:\s+[\w-]{22}(\r?\n|$)`)

// FormatTopicID returns the content of a [TopicIDFile].
func FormatTopicID(id [16]byte) []byte {
	return []byte("version: 0\ntopic_id: " + base64.RawURLEncoding.EncodeToString(id[:]))
}
