package served

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/internal/kafka"
)

const (
	// metadataTimeout is how long the brokers get to say who leads, before the old answer is kept.
	metadataTimeout = 6 * time.Second
	minRefreshGap   = 50 * time.Millisecond

	firstPause = 10 * time.Millisecond
	maxPause   = 500 * time.Millisecond
	// A leader change is routine, and over sooner than this.
	warnAfter = 2 * time.Second
)

// leaders knows who serves each partition, and since when some cannot be
// reached. The workers share it, so that a dead broker is waited for once and
// not once for each of its partitions. It is safe for concurrent use.
type leaders struct {
	cluster *kafka.Cluster
	topics  []string
	wait    time.Duration
	log     *slog.Logger

	refreshing  sync.Mutex
	nextRefresh time.Time

	mu              sync.Mutex
	metadata        kafka.Metadata
	leaderlessSince map[kafka.Partition]time.Time
	outages         map[string]outage // by address
	warnedAt        time.Time
}

// outage is a broker that has answered no request since some time.
type outage struct {
	since time.Time
	cause error
	// givenUp says that it was waited for long enough. Then it is not tried again before retryAt.
	givenUp bool
	retryAt time.Time
}

// outageAt returns a broker's outage, if it had one at some time. A broker that
// nobody has asked for long may have been back meanwhile, so that one does not count.
func (l *leaders) outageAt(addr string, t time.Time) (outage, bool) {
	o, down := l.outages[addr]
	if !down || t.Sub(o.retryAt) > l.wait+metadataTimeout {
		return outage{}, false
	}
	return o, true
}

func newLeaders(cluster *kafka.Cluster, metadata kafka.Metadata, topics []string, wait time.Duration, log *slog.Logger) *leaders {
	return &leaders{cluster: cluster, metadata: metadata, topics: topics, wait: wait, log: log, outages: map[string]outage{}}
}

// find returns a partition's leader as it was last heard of, or why there is none to ask.
func (l *leaders) find(p *partition) (kafka.Leader, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := sameTopic(l.metadata, p); err != nil {
		return kafka.Leader{}, err
	}
	leader, err := l.metadata.Leader(p.id)
	if err != nil {
		return leader, err
	}
	if o := l.outages[leader.Addr]; o.givenUp && time.Now().Before(o.retryAt) {
		return leader, o.cause
	}
	return leader, nil
}

// sameTopic fails if the metadata shows that the partition's topic is not the one that was planned.
func sameTopic(m kafka.Metadata, p *partition) error {
	var none kafka.TopicID
	switch topic := m.Topics[p.id.Topic]; {
	case topic.ID != p.topicID && topic.ID != none && p.topicID != none:
		return errRecreated
	case errors.Is(topic.Err, kafka.ErrUnknownTopic):
		return errDeleted
	}
	return nil
}

// refresh asks the cluster anew, unless it was just asked. If it does not answer, the old leaders stay.
func (l *leaders) refresh(ctx context.Context) {
	l.refreshing.Lock()
	defer l.refreshing.Unlock()
	started := time.Now()
	if started.Before(l.nextRefresh) {
		return
	}
	metadata, err := l.ask(ctx, l.topics)
	// A slow answer is waited for at most half of the time.
	l.nextRefresh = time.Now().Add(max(minRefreshGap, time.Since(started)))
	if err != nil {
		l.log.Debug("cannot refresh the metadata", "error", explain.Text(err.Error()))
		return
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	leaderless := map[kafka.Partition]time.Time{}
	for name, topic := range metadata.Topics {
		for number, leader := range topic.Leaders {
			if leader.Addr == "" {
				id := kafka.Partition{Topic: name, ID: int32(number)}
				leaderless[id] = earlier(started, l.leaderlessSince[id])
			}
		}
	}
	l.metadata = metadata
	l.leaderlessSince = leaderless
}

func (l *leaders) ask(ctx context.Context, topics []string) (kafka.Metadata, error) {
	ctx, cancel := context.WithTimeout(ctx, metadataTimeout)
	defer cancel()
	l.cluster.ForgetTopics() // the partitions hold their topics' ids themselves
	return l.cluster.Metadata(ctx, topics)
}

// noteRequest notes whether a broker answered a request that was begun at some time.
func (l *leaders) noteRequest(addr string, begun time.Time, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !kafka.Transient(err) || kafka.IsAnswer(err) {
		delete(l.outages, addr)
		return
	}
	now := time.Now()
	since := now
	if before, down := l.outageAt(addr, begun); down {
		since = before.since
	}
	// An attempt at a silent broker takes many seconds. Were there one for each of
	// its partitions, the run would take hours, so attempts get a small share of the time.
	const idlePerAttempt = 10
	l.outages[addr] = outage{since: since, cause: err, givenUp: now.Sub(since) >= l.wait, retryAt: now.Add(max(l.wait, idlePerAttempt*now.Sub(begun)))}
	l.cluster.Shun(addr)
}

// outOfReachSince returns when a partition, which has just failed, was first known to be out of reach.
func (l *leaders) outOfReachSince(p *partition) time.Time {
	l.mu.Lock()
	defer l.mu.Unlock()
	leader, _ := l.metadata.Leader(p.id) // without one, the address is empty and has no outage
	now := time.Now()
	o, _ := l.outageAt(leader.Addr, now)
	return earlier(earlier(now, l.leaderlessSince[p.id]), o.since)
}

// earlier returns the earlier of two times, of which the second may be unset.
func earlier(t, other time.Time) time.Time {
	if !other.IsZero() && other.Before(t) {
		return other
	}
	return t
}

// retrier paces the attempts at one thing. Its zero value has not failed yet.
type retrier struct {
	since time.Time
	pause time.Duration
}

// failed notes that the thing has been failing since a time, or longer.
func (r *retrier) failed(since time.Time) { r.since = earlier(since, r.since) }

// pause sleeps until the next attempt is due. It returns false if the time to
// wait is used up, or ctx has ended.
func (l *leaders) pause(ctx context.Context, r *retrier, cause error) bool {
	waited := time.Since(r.since)
	if waited >= l.wait {
		return false
	}
	l.mu.Lock()
	if waited >= warnAfter && time.Since(l.warnedAt) >= l.wait {
		l.warnedAt = time.Now()
		l.log.Warn("waiting for partitions that are out of reach", "at_most", l.wait, "error", explain.Text(cause.Error()))
	}
	l.mu.Unlock()
	r.pause = min(max(firstPause, 2*r.pause), maxPause)
	return kafka.Sleep(ctx, r.pause) == nil
}
