package offline

import (
	"context"
	"os"
	"path/filepath"

	"github.com/kmend/kmend/internal/batch"
	"github.com/kmend/kmend/internal/segment"
	"github.com/kmend/kmend/offline/internal/logdir"
)

// schemasTopic is where a Schema Registry keeps its schemas, in one partition.
const schemasTopic = "_schemas"

// offerSchemas lets the run's schemas draw on that topic, if these log dirs have it.
func (r *run) offerSchemas() error {
	for _, dir := range r.dirs {
		partitions, _, err := dir.Partitions()
		if err != nil {
			return err
		}
		for _, p := range partitions {
			if p.Topic == schemasTopic && p.State == "" {
				r.schemas.UseTopic(func(ctx context.Context, visit func([]byte)) error { return r.readSchemas(ctx, p, visit) })
				return nil
			}
		}
	}
	return nil
}

// readSchemas only warns of what it cannot read: a record whose schema that hides is a problem itself.
func (r *run) readSchemas(ctx context.Context, p logdir.Partition, visit func(value []byte)) error {
	warn := func(err error) { r.log.Warn("some schemas cannot be read", "folder", p.Path(), "error", err) }
	segments, _, err := p.Segments()
	if err != nil {
		warn(err)
	}
	reader := segment.NewReader(new(segment.Gate))
	for _, s := range segments {
		file, err := os.Open(filepath.Join(p.Path(), s.Name))
		if err != nil {
			warn(err)
			continue
		}
		info, err := file.Stat()
		if err == nil {
			err = reader.Walk(ctx, file, info.Size(), segment.Visitor{
				Want:  func(h batch.Header) bool { return !h.Control },
				Fault: func(f segment.Fault) { warn(f.Err) },
				Chunk: func(c *segment.Chunk) error {
					for i := range c.Records {
						visit(c.Records[i].Value)
					}
					return nil
				},
			})
		}
		if _ = file.Close(); err != nil {
			return err
		}
	}
	return nil
}
