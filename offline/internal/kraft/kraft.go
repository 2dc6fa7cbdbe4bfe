// Package kraft reads topics and their settings from the copy of the cluster's
// metadata that every KRaft node keeps on disk.
package kraft

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"

	"github.com/kmend/kmend/offline/internal/batch"
	"github.com/kmend/kmend/offline/internal/logdir"
	"github.com/kmend/kmend/offline/internal/segment"
)

// Metadata is the cluster's state as of the last record on disk.
type Metadata struct {
	names   map[[16]byte]string
	ids     map[string][16]byte
	configs map[resource]map[string]string
}

// A resource has settings. The broker with an empty name is the cluster's default.
type resource struct {
	kind byte
	name string
}

const (
	topicResource  = 2
	brokerResource = 4
)

func newMetadata() *Metadata {
	return &Metadata{names: map[[16]byte]string{}, ids: map[string][16]byte{}, configs: map[resource]map[string]string{}}
}

// TopicName returns the name of the topic with this id, unless it was deleted.
func (m *Metadata) TopicName(id [16]byte) (string, bool) {
	name, ok := m.names[id]
	return name, ok
}

// HasTopic reports whether a topic of this name exists.
func (m *Metadata) HasTopic(name string) bool {
	_, ok := m.ids[name]
	return ok
}

// TopicConfig returns a setting made on the topic itself.
func (m *Metadata) TopicConfig(topic, key string) (string, bool) {
	value, ok := m.configs[resource{topicResource, topic}][key]
	return value, ok
}

// BrokerConfig returns a dynamic setting of a node, or else of the cluster.
// What stands in the node's server.properties leaves no trace here.
func (m *Metadata) BrokerConfig(nodeID, key string) (string, bool) {
	if value, ok := m.configs[resource{brokerResource, nodeID}][key]; ok {
		return value, true
	}
	value, ok := m.configs[resource{brokerResource, ""}][key]
	return value, ok
}

// A snapshot is named for the first offset that it lacks, and an epoch.
var snapshotName = regexp.MustCompile(`^(\d{20})-\d{10}\.checkpoint$`)

// Load reads the newest snapshot in a __cluster_metadata folder, then the log
// that follows it. Anything missing or damaged is an error, save a batch that a
// crash cut off at the very end.
func Load(ctx context.Context, folder logdir.Partition) (*Metadata, error) {
	entries, err := os.ReadDir(folder.Path())
	if err != nil {
		return nil, err
	}
	snapshot, next := "", int64(0)
	for _, entry := range entries { // sorted, so the newest comes last
		if match := snapshotName.FindStringSubmatch(entry.Name()); match != nil {
			if next, err = strconv.ParseInt(match[1], 10, 64); err != nil {
				return nil, err
			}
			snapshot = entry.Name()
		}
	}
	l := loader{newMetadata(), segment.NewReader(new(segment.Gate)), folder.Path()}
	if snapshot != "" {
		if _, err := l.replay(ctx, snapshot, 0, false); err != nil {
			return nil, err
		}
	}
	segments, _, err := folder.Segments()
	if err != nil {
		return nil, err
	}
	for i, s := range segments {
		if s.Suffix != "" || s.LastOffset < next {
			continue
		}
		if s.FirstOffset > next {
			return nil, fmt.Errorf("%q lacks offsets %d to %d", folder.Path(), next, s.FirstOffset-1)
		}
		if next, err = l.replay(ctx, s.Name, next, i == len(segments)-1); err != nil {
			return nil, err
		}
	}
	return l.metadata, nil
}

type loader struct {
	metadata *Metadata
	reader   *segment.Reader
	folder   string
}

// replay applies a file's records from an offset on, and returns the next offset.
func (l loader) replay(ctx context.Context, name string, from int64, mayBeCut bool) (next int64, err error) {
	file, err := os.Open(filepath.Join(l.folder, name))
	if err != nil {
		return 0, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return 0, err
	}
	next = from
	var damage error
	err = l.reader.Walk(ctx, file, info.Size(), segment.Visitor{
		Want: func(h batch.Header) bool {
			next = max(next, h.LastOffset+1)
			return !h.Control && h.LastOffset >= from
		},
		Chunk: func(c *segment.Chunk) error {
			for _, r := range c.Records {
				if r.Offset < from {
					continue
				}
				if err := l.metadata.apply(r.Value); err != nil {
					return fmt.Errorf("offset %d: %w", r.Offset, err)
				}
			}
			return nil
		},
		Fault: func(f segment.Fault) {
			if cut := mayBeCut && errors.Is(f.Err, segment.ErrTruncated); !cut && damage == nil {
				damage = fmt.Errorf("position %d: %w", f.Position, f.Err)
			}
		},
	})
	if err = errors.Join(err, damage); err != nil {
		return 0, fmt.Errorf("%q: %w", file.Name(), err)
	}
	return next, nil
}
