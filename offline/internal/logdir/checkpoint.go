package logdir

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/kmend/kmend/sdk/textfile"
)

// TopicPartition names a partition in a checkpoint file.
type TopicPartition struct {
	Topic  string
	Number int32
}

// maxSmallFile holds a checkpoint of 200,000 partitions with the longest names.
const maxSmallFile = 64 << 20

// readSmall reads one of the broker's text files.
func readSmall(path string) ([]byte, error) {
	data, err := textfile.Read(path, maxSmallFile)
	if err != nil {
		return nil, &fs.PathError{Op: "read", Path: path, Err: err}
	}
	return data, nil
}

// A row of a checkpoint ends with a number of 32 bits and one of 64. In a table of offsets, a topic comes before them.
type row struct {
	topic  string
	number int32
	offset int64
}

// parseTable reads a checkpoint: a version, a count, and so many rows. The error says why a broker
// would not load it. Each line with the right number of columns is returned all the same.
func parseTable(text string, columns int) (rows []row, fault error) {
	if text == "" {
		return nil, nil
	}
	lines := strings.Split(strings.TrimSuffix(strings.ReplaceAll(text, "\r\n", "\n"), "\n"), "\n")
	if lines[0] != "0" {
		fault = errors.New("its first line is not the version 0")
	} else if len(lines) > 1 {
		if count, err := strconv.Atoi(lines[1]); err != nil || count != len(lines)-2 {
			fault = errors.New("its second line is not the number of its entries")
		}
	}
	for i, line := range lines {
		fields := strings.Fields(line)
		sound := len(fields) == columns
		if sound {
			number, numberErr := strconv.ParseInt(fields[columns-2], 10, 32)
			offset, offsetErr := strconv.ParseInt(fields[columns-1], 10, 64)
			rows = append(rows, row{fields[0], int32(number), offset})
			sound = cmp.Or(numberErr, offsetErr) == nil
		}
		if !sound && i >= 2 && fault == nil {
			fault = fmt.Errorf("its line %d is malformed", i+1)
		}
	}
	return rows, fault
}

func offsetsOf(rows []row) map[TopicPartition]int64 {
	offsets := map[TopicPartition]int64{}
	for _, r := range rows {
		offsets[TopicPartition{r.topic, r.number}] = r.offset
	}
	return offsets
}

// checkpoint reads what it can of one of the dir's tables of offsets. A missing one is empty.
func (d *Dir) checkpoint(name string) (map[TopicPartition]int64, error) {
	data, err := readSmall(filepath.Join(d.Path, name))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	rows, _ := parseTable(string(data), 3) // a damaged table still shows which topics it lists
	return offsetsOf(rows), nil
}

// SoundCheckpoint returns one of the dir's tables of offsets, which is empty unless a broker could load it.
func (d *Dir) SoundCheckpoint(name string) map[TopicPartition]int64 {
	data, _ := readSmall(filepath.Join(d.Path, name)) // [Dir.Obstacles] reports a failure
	rows, fault := parseTable(string(data), 3)
	if fault != nil {
		return nil
	}
	return offsetsOf(rows)
}

// CleanedTopics returns the topics that the log cleaner has worked on here.
func (d *Dir) CleanedTopics() (map[string]bool, error) {
	offsets, err := d.checkpoint(CleanerFile)
	topics := map[string]bool{}
	for p := range offsets {
		topics[p.Topic] = true
	}
	return topics, err
}

// CleanerOffsets returns the offsets below which the log cleaner has compacted each partition.
func (d *Dir) CleanerOffsets() (map[TopicPartition]int64, error) {
	return d.checkpoint(CleanerFile)
}

// LogStartOffsets returns the start offsets that the broker has noted: of
// partitions that start after their first segment does and, since Kafka 3.8, of
// all that are tiered.
func (d *Dir) LogStartOffsets() (map[TopicPartition]int64, error) {
	return d.checkpoint(LogStartFile)
}

// HasRemoteIndexCache reports whether a broker has run on the dir with tiered storage on.
func (d *Dir) HasRemoteIndexCache() bool { return d.has(indexCache) }

// StoppedCleanly reports whether the last broker on the dir flushed and closed its files.
func (d *Dir) StoppedCleanly() bool { return d.has(".kafka_cleanshutdown") }

func (d *Dir) has(name string) bool {
	_, err := os.Lstat(filepath.Join(d.Path, name))
	return err == nil
}

// HighWatermarks returns the offsets below which each partition was committed
// when the broker last noted them, which it does every 5 seconds by default.
func (d *Dir) HighWatermarks() (map[TopicPartition]int64, error) {
	return d.checkpoint(HighWatermarkFile)
}
