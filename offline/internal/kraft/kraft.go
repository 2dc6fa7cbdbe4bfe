// Package kraft reads topics, their settings and their replicas from the copy of the cluster's
// metadata that every KRaft node keeps on disk.
package kraft

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/kmend/kmend/internal/batch"
	"github.com/kmend/kmend/internal/segment"
	"github.com/kmend/kmend/offline/internal/logdir"
)

// Metadata is the cluster's state as of the last record on disk.
type Metadata struct {
	// Offset is that of the next record; a higher one is more recent.
	Offset int64

	placement    Placement
	placementErr error

	names   map[[16]byte]string
	ids     map[string][16]byte
	configs map[resource]map[string]string
	// tiered holds the ids of topics, deleted ones too, that had tiered storage
	// and whose remote data Kafka was not told to delete on disabling it.
	tiered map[[16]byte]bool
	// compacted holds the ids of topics whose own cleanup.policy has ever had compact.
	compacted map[[16]byte]bool
	// touched are the topics whose settings the current batch has changed.
	touched []string
}

// A resource has settings. The broker with an empty name is the cluster's default.
type resource struct {
	kind byte
	name string
}

// remoteStorageKey is the topic setting that turns tiered storage on.
const remoteStorageKey = "remote.storage.enable"

// ConfluentTierKey turns Confluent's tiered storage on, for a topic or as a broker's default.
const ConfluentTierKey = "confluent.tier.enable"

const (
	topicResource  = 2
	brokerResource = 4
)

func newMetadata() *Metadata {
	return &Metadata{
		names: map[[16]byte]string{}, ids: map[string][16]byte{}, configs: map[resource]map[string]string{}, tiered: map[[16]byte]bool{},
		compacted: map[[16]byte]bool{},
		placement: Placement{map[int32]Broker{}, map[[16]byte]map[int32]Partition{}},
	}
}

// TopicName returns the name of the topic with this id, unless it was deleted.
func (m *Metadata) TopicName(id [16]byte) (string, bool) {
	name, ok := m.names[id]
	return name, ok
}

// TopicID returns the id of the topic that has this name now.
func (m *Metadata) TopicID(name string) ([16]byte, bool) {
	id, ok := m.ids[name]
	return id, ok
}

// TopicNames returns those of all topics that exist, in order.
func (m *Metadata) TopicNames() []string { return slices.Sorted(maps.Keys(m.ids)) }

// HasTopic reports whether a topic of this name exists.
func (m *Metadata) HasTopic(name string) bool {
	_, ok := m.ids[name]
	return ok
}

// MayHaveRemoteData reports whether a topic is tiered, or was within the history
// on disk and was not disabled with remote.log.delete.on.disable.
func (m *Metadata) MayHaveRemoteData(id [16]byte) bool { return m.tiered[id] }

// WasCompacted reports whether the topic's own cleanup.policy has had compact within the history on disk.
func (m *Metadata) WasCompacted(topic string) bool { return m.compacted[m.ids[topic]] }

// topicFlag reports whether a setting of the topic is "true".
func (m *Metadata) topicFlag(topic, key string) bool {
	value, _ := m.TopicConfig(topic, key)
	return strings.EqualFold(strings.TrimSpace(value), "true")
}

// endBatch judges the settings that one batch has changed together.
func (m *Metadata) endBatch() {
	for _, topic := range m.touched {
		id, ok := m.ids[topic]
		switch {
		case !ok:
		case m.topicFlag(topic, remoteStorageKey), m.topicFlag(topic, ConfluentTierKey):
			m.tiered[id] = true
		case m.topicFlag(topic, "remote.log.delete.on.disable"):
			delete(m.tiered, id)
		}
	}
	m.touched = m.touched[:0]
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

// Load reads a __cluster_metadata folder: a snapshot, then the log that follows
// it. It starts as early as it can, since a snapshot forgets that a topic was
// once tiered. Anything missing or damaged from the newest snapshot on is an
// error, save a batch that a crash cut off at the very end.
func Load(ctx context.Context, folder logdir.Partition) (metadata *Metadata, err error) {
	for range loadAttempts {
		if metadata, err = loadListed(ctx, folder); !errors.Is(err, fs.ErrNotExist) {
			break
		}
	}
	return metadata, err
}

// loadAttempts allows for a running broker, which deletes files after they were listed.
const loadAttempts = 3

func loadListed(ctx context.Context, folder logdir.Partition) (*Metadata, error) {
	files, _, err := folder.Segments()
	if err != nil {
		return nil, err
	}
	var segments []logdir.Segment
	starts := []start{{}}
	for _, file := range files { // sorted, so the newest comes last
		if match := snapshotName.FindStringSubmatch(file.Name); match != nil {
			next, err := strconv.ParseInt(match[1], 10, 64)
			if err != nil {
				return nil, err
			}
			if next == 0 {
				starts = starts[:0]
			}
			starts = append(starts, start{file.Name, next})
		} else if file.Suffix == "" {
			segments = append(segments, file)
		}
	}
	l := loader{reader: segment.NewReader(new(segment.Gate)), folder: folder.Path()}
	newest := starts[len(starts)-1]
	oldest := slices.IndexFunc(starts, func(s start) bool { return len(segments) > 0 && s.next >= segments[0].FirstOffset })
	if oldest >= 0 && starts[oldest] != newest {
		if metadata, next, err := l.load(ctx, starts[oldest], segments); err == nil && next >= newest.next {
			return metadata, nil
		}
	}
	metadata, _, err := l.load(ctx, newest, segments)
	return metadata, err
}

// A start is a snapshot, or none, and the first offset that it lacks.
type start struct {
	snapshot string
	next     int64
}

func (l loader) load(ctx context.Context, from start, segments []logdir.Segment) (_ *Metadata, next int64, err error) {
	l.metadata, next = newMetadata(), from.next
	if from.snapshot != "" {
		if _, err := l.replay(ctx, from.snapshot, 0, false); err != nil {
			return nil, 0, err
		}
	}
	for i, s := range segments {
		last := i == len(segments)-1
		if !last && segments[i+1].FirstOffset <= next {
			continue
		}
		if s.FirstOffset > next {
			return nil, 0, fmt.Errorf("%q lacks offsets %d to %d", l.folder, next, s.FirstOffset-1)
		}
		if next, err = l.replay(ctx, s.Name, next, last); err != nil {
			return nil, 0, err
		}
	}
	l.metadata.Offset = next
	return l.metadata, next, nil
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
			for _, b := range c.Batches {
				for _, r := range c.Records[b.From:b.To] {
					if r.Offset < from {
						continue
					}
					if err := l.metadata.apply(r.Value); err != nil {
						return fmt.Errorf("offset %d: %w", r.Offset, err)
					}
				}
				l.metadata.endBatch()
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
