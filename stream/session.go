package stream

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/internal/kafka"
	"github.com/kmend/kmend/stream/internal/group"
	"github.com/kmend/kmend/stream/internal/sink"
	"github.com/kmend/kmend/stream/internal/source"
	"github.com/kmend/kmend/stream/internal/task"
)

// session is the work of one generation. Three contexts order its end: reading
// ends first; working ends when the drain has taken too long; the last commit
// has a time of its own.
type session struct {
	*runner
	generation  group.Generation
	committer   *group.Committer
	reading     context.Context
	stopReading context.CancelFunc
	working     context.Context
	halt        func() // ends reading, and soon working

	errMu  sync.Mutex
	fatal  error // the first error that ends the stream
	repeat error // why some records will be read again
}

// runSession streams a generation's partitions until held ends. If ctx has ended
// too, the stream is stopping. A nil error otherwise means "join again".
func (r *runner) runSession(ctx, held context.Context, assigned group.Session) error {
	s := &session{runner: r, generation: assigned.Generation, committer: r.group.NewCommitter(assigned.Generation)}
	s.reading, s.stopReading = context.WithCancel(held)
	defer s.stopReading()
	stopping, stop := context.WithCancel(ctx)
	defer stop()
	s.halt = func() { stop(); s.stopReading() }
	working, abandon := context.WithCancel(context.WithoutCancel(ctx))
	s.working = working
	var helpers sync.WaitGroup
	helpers.Go(func() { abandonAfter(stopping, r.timing.stopDrain, working, abandon) })
	helpers.Go(func() { abandonAfter(s.reading, r.timing.rebalanceDrain, working, abandon) })
	helpers.Go(func() { s.note(s.committer.Run(working)) })
	helpers.Go(func() { s.note(r.watchOutputs(working)) })

	r.log.Info("streaming", "group", r.settings.Group.ID, "generation", assigned.Generation.ID, "partitions", len(assigned.Partitions))
	defer r.monitor.watch(working, assigned.Partitions, len(r.deal(assigned.Partitions)))()
	s.note(s.work(assigned.Partitions))
	abandon()
	helpers.Wait()
	s.note(s.commitLast(ctx))

	twice := ", and may write them twice"
	if r.settings.Delivery.ExactlyOnce {
		twice = ""
	}
	switch {
	case s.repeat == nil:
		return s.fatal
	case s.fatal != nil:
		return fmt.Errorf("%w\nalso, %w", s.fatal, s.repeat)
	case ctx.Err() != nil:
		return fmt.Errorf("stopped, but %w; nothing is lost, and the next run reads some records again%s", s.repeat, twice)
	}
	r.log.Warn("kmend reads some records again"+twice, "cause", explain.Text(s.repeat.Error()))
	if errors.Is(s.repeat, sink.ErrLost) { // the cause may last, and nothing else paces the attempts
		_ = kafka.Sleep(ctx, r.timing.status/4)
	}
	return nil
}

func abandonAfter(trigger context.Context, d time.Duration, working context.Context, abandon func()) {
	select {
	case <-trigger.Done():
		_ = kafka.Sleep(working, d)
		abandon()
	case <-working.Done():
	}
}

func (s *session) work(partitions []kafka.Partition) error {
	err := s.stream(partitions, s.ends)
	if err == nil && s.ends == nil {
		<-s.reading.Done() // a member without partitions stands by
	}
	if err == nil && s.reading.Err() == nil {
		err = s.awaitOthers(s.reading, partitions, func() error { return s.overrun(partitions) })
		s.reachedEnd = err == nil
	}
	return unlessStopped(s.reading, err)
}

// overrun streams partitions as far as they go now. Copies that start together
// on a live topic see different ends, and each may wait for records beyond the
// other's. Every member of this generation saw its ends before now.
func (s *session) overrun(partitions []kafka.Partition) error {
	ends, err := s.source.ListOffsets(s.reading, partitions, kafka.StableEnd)
	if err != nil {
		return err
	}
	for p := range ends {
		if _, ok := s.ends[p]; !ok { // newer than the outputs' preparation
			delete(ends, p)
		}
	}
	return s.stream(partitions, ends)
}

// stream moves partitions up to ends and commits that, unless reading ends
// first. Nil ends are never reached.
func (s *session) stream(partitions []kafka.Partition, ends kafka.Offsets) error {
	var tasks sync.WaitGroup
	shares := s.deal(partitions)
	memory := source.NewMemory(len(shares))
	for id, share := range shares {
		tasks.Go(func() { s.note(s.runTask(id, memory, share, ends)) })
	}
	tasks.Wait()
	memory.Close()
	if err := s.reading.Err(); err != nil {
		return err
	}
	return s.committer.Flush(s.reading)
}

var errUncommitted = errors.New("the last offsets could not be committed in time")

func (s *session) commitLast(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), s.timing.lastCommit)
	defer cancel()
	err := s.committer.Flush(ctx)
	if err != nil && ctx.Err() != nil {
		return errUncommitted
	}
	return err
}

// note ends the session for an error, and the stream too unless reading the
// same records again will mend it.
func (s *session) note(err error) {
	if err == nil {
		return
	}
	s.errMu.Lock()
	defer s.errMu.Unlock()
	if errors.Is(err, group.ErrEvicted) || errors.Is(err, task.ErrUndelivered) || errors.Is(err, sink.ErrLost) || errors.Is(err, errUncommitted) {
		if s.repeat == nil {
			s.repeat = err
		}
		s.stopReading()
		return
	}
	if s.fatal == nil {
		s.fatal = err
	}
	s.halt()
}
