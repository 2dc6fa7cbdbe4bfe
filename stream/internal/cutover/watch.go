package cutover

// A worker calls a sink RUNNING before it has got a record, so only a later look tells whether it works.

import (
	"context"
	"maps"
	"net/url"
	"slices"
	"time"

	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/internal/kafka"
)

const (
	// lastLook bounds the look at the end of a stream, which does not depend on the worker.
	lastLook = time.Second
	// firstRecordsWait is how long a handback watches a sink that has records waiting.
	firstRecordsWait = 5 * time.Second
)

// Watch warns each time that the sink fails, and looks at it after pauses that grow from first to longest.
// The returned function ends that, and says that the sink is left on the output.
func (t *Takeover) Watch(ctx context.Context, first, longest time.Duration) (end func()) {
	log := t.cluster.Log.With("sink", explain.Text(t.Sink.Name))
	failed := false
	look := func(ctx context.Context) {
		status, err := t.Sink.Peek(ctx)
		if err != nil { // the stream goes on without the worker
			return
		}
		if status.HasFailed() && !failed {
			log.Warn("the sink has failed while it reads kmend's output; GET /connectors/" + url.PathEscape(t.Sink.Name) + "/status tells why. " +
				"To try other plugins, stop kmend and run kmend handback --keep-offsets first")
		}
		failed = status.HasFailed()
	}
	watching, stop := context.WithCancel(ctx)
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		for pause := first; kafka.Sleep(watching, pause) == nil; pause = min(2*pause, longest) {
			look(watching)
		}
	}()
	return func() {
		stop()
		<-stopped
		last, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastLook)
		defer cancel()
		look(last)
		log.Warn("the sink still reads kmend's output, and gets nothing new while no copy of this stream runs; " +
			"run the stream again, or give the sink its topics back with kmend handback --connect")
	}
}

// awaitFirstRecords gives a resumed sink a moment to fail on the records that wait in its own topics.
// The handback is complete by then, so an error only ends the wait.
func (g giveback) awaitFirstRecords(ctx context.Context, inputs kafka.Offsets) {
	ctx, cancel := context.WithTimeout(ctx, firstRecordsWait)
	defer cancel()
	partitions := slices.Collect(maps.Keys(inputs))
	ends, err := g.cluster.ListOffsets(ctx, partitions, kafka.End)
	if err != nil {
		return
	}
	_, _ = g.Sink.Await(ctx, func() (bool, error) {
		had, err := g.group(g.sinkGroup).Committed(ctx, partitions)
		if err != nil || !slices.ContainsFunc(partitions, func(p kafka.Partition) bool { return had[p] < ends[p] }) {
			return true, err
		}
		status, err := g.Sink.Peek(ctx)
		return status.HasFailed(), err
	})
}
