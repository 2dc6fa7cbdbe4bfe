package served

import (
	"context"

	"github.com/kmend/kmend/internal/batch"
	"github.com/kmend/kmend/internal/kafka"
	"github.com/kmend/kmend/internal/segment"
	"github.com/kmend/kmend/internal/topicname"
)

// offerSchemas lets the run's schemas draw on the registry's own topic.
func (r *run) offerSchemas(id kafka.TopicID) {
	r.scan.Schemas.UseTopic(func(ctx context.Context, visit func([]byte)) error {
		return r.readSchemas(ctx, newPartition(topicname.Schemas, 0, id), visit)
	})
}

// readSchemas only warns of what it cannot read: a record whose schema that hides is a problem itself.
func (r *run) readSchemas(ctx context.Context, p *partition, visit func(value []byte)) error {
	warn := func(cause string) { r.log.Warn("some schemas cannot be read", "topic", p.id.Topic, "error", cause) }
	// The worker that needs a schema may hold the workers' gate, so this reader has its own.
	reader := r.newReader(new(segment.Gate))
	defer reader.close()
	if err := r.listBounds(ctx, reader.raw, []*partition{p}); err != nil {
		return err
	}
	p.first = p.logStart
	p.end = p.logEnd
	return reader.read(ctx, p, nil, consumer{
		want: func(h batch.Header) bool { return !h.Control },
		chunk: func(chunk *segment.Chunk) error {
			for i := range chunk.Records {
				visit(chunk.Records[i].Value)
			}
			return nil
		},
		fault:  func(f segment.Fault) { warn(f.Err.Error()) },
		unread: func(u unread) { warn(r.unreadProblem(p, u).Message) },
		passed: func(int64) {},
	})
}
