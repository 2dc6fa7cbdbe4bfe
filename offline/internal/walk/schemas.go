package walk

import (
	"context"
	"os"
	"path/filepath"

	"github.com/kmend/kmend/internal/batch"
	"github.com/kmend/kmend/internal/segment"
	"github.com/kmend/kmend/internal/topicname"
	"github.com/kmend/kmend/offline/internal/logdir"
)

// OfferSchemas lets the run's schemas draw on a Schema Registry's own topic, if the dirs have it.
func (s Source) OfferSchemas() error {
	if s.Run.Schemas == nil {
		return nil
	}
	for _, dir := range s.Dirs {
		partitions, _, err := dir.Partitions()
		if err != nil {
			return err
		}
		for _, p := range partitions {
			if p.Topic == topicname.Schemas && p.State == "" {
				s.Run.Schemas.UseTopic(func(ctx context.Context, visit func([]byte)) error { return s.readSchemas(ctx, p, visit) })
				return nil
			}
		}
	}
	return nil
}

// readSchemas only warns of what it cannot read: a record whose schema that hides is a problem itself.
func (s Source) readSchemas(ctx context.Context, p logdir.Partition, visit func(value []byte)) error {
	warn := func(err error) { s.Log.Warn("some schemas cannot be read", "folder", p.Path(), "error", err) }
	v := segment.Visitor{
		Want:  func(h batch.Header) bool { return !h.Control },
		Fault: func(f segment.Fault) { warn(f.Err) },
		Chunk: func(c *segment.Chunk) error {
			for i := range c.Records {
				visit(c.Records[i].Value)
			}
			return nil
		},
	}
	segments, _, err := p.Segments()
	if err != nil {
		warn(err)
	}
	reader := segment.NewReader(new(segment.Gate))
	for _, each := range segments {
		file, err := os.Open(filepath.Join(p.Path(), each.Name))
		if err != nil {
			warn(err)
			continue
		}
		info, err := file.Stat()
		if err == nil {
			err = reader.Walk(ctx, file, info.Size(), v)
		}
		_ = file.Close() // it was only read
		if err != nil {
			return err
		}
	}
	return nil
}
