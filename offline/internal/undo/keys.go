package undo

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/kmend/kmend/internal/batch"
	"github.com/kmend/kmend/internal/codec"
	"github.com/kmend/kmend/offline/internal/journal"
	"github.com/kmend/kmend/offline/internal/logdir"
	"github.com/kmend/kmend/sdk/wire"
)

// keyGuard keeps old keys out of the compacted part of a log. The cleaner has spared a record
// there for its new key, and may have removed the tombstone of its old one. The zero value forbids nothing.
type keyGuard struct {
	cleanedBelow map[logdir.TopicPartition]int64
	coder        codec.Coder
}

func (g *keyGuard) load(dirs []*logdir.Dir) error {
	g.cleanedBelow = map[logdir.TopicPartition]int64{}
	for _, dir := range dirs {
		offsets, err := dir.CleanerOffsets()
		if err != nil {
			return fmt.Errorf("%w; so it is unknown where the cleaner has been, and to put back keys wherever they are, add --allow-key-change", err)
		}
		for partition, offset := range offsets {
			g.cleanedBelow[partition] = max(g.cleanedBelow[partition], offset)
		}
	}
	return nil
}

// forbids reports whether to put old in the place of stored would change a key where the cleaner has been.
func (g *keyGuard) forbids(r journal.Replica, stored batch.Batch, old []byte) bool {
	if stored.FirstOffset >= g.cleanedBelow[logdir.TopicPartition{Topic: r.Topic, Number: r.Partition}] {
		return false
	}
	var versions [2]batch.Records
	for i, raw := range [][]byte{stored.Raw, old} {
		b, err := batch.Parse(raw)
		if err != nil || b.Decode(&g.coder, nil, batch.MaxSize, &versions[i]) != nil {
			return true
		}
	}
	return !slices.EqualFunc(versions[0].List, versions[1].List, func(a, b wire.Record) bool { return bytes.Equal(a.Key, b.Key) })
}
