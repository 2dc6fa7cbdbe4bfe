// Package kafka reaches one Kafka cluster: client set-up, connections that a
// context can interrupt, metadata, and waiting out outages.
package kafka

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/IBM/sarama"

	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/internal/kafka/security"
)

const greetTimeout = 8 * time.Second

// Partition names one partition of one topic.
type Partition struct {
	Topic string
	ID    int32
}

func (p Partition) String() string { return fmt.Sprintf("topic %s partition %d", p.Topic, p.ID) }

// Leader is the broker that serves a partition. Addr is empty while none does.
type Leader struct {
	Addr  string
	Epoch int32
}

// TopicID tells a topic from an earlier one of its name. It is zero on brokers that have no topic ids.
type TopicID [16]byte

// String returns the id as Kafka's tools print it, or nothing for zero.
func (id TopicID) String() string {
	if id == (TopicID{}) {
		return ""
	}
	return base64.RawURLEncoding.EncodeToString(id[:])
}

// Topic is what metadata says of a topic.
type Topic struct {
	// Err is set if the topic is missing, forbidden or not ready.
	Err      error
	ID       TopicID
	Internal bool
	Replicas int
	Leaders  []Leader // by partition
}

// Metadata is one broker's view of the cluster.
type Metadata struct {
	ClusterID  string // empty if the broker does not tell
	Controller string
	Brokers    []string
	Topics     map[string]Topic
}

// Leader returns the leader of p, or why there is none.
func (m Metadata) Leader(p Partition) (Leader, error) {
	topic, ok := m.Topics[p.Topic]
	switch {
	case topic.Err != nil:
		return Leader{}, topic.Err
	case !ok || int(p.ID) >= len(topic.Leaders):
		return Leader{}, sarama.ErrUnknownTopicOrPartition
	case topic.Leaders[p.ID].Addr == "":
		return Leader{}, sarama.ErrLeaderNotAvailable
	}
	return topic.Leaders[p.ID], nil
}

// Cluster is safe for concurrent use. Its own connections are for requests
// that brokers answer at once.
type Cluster struct {
	Conns
	// ID is empty if the brokers do not tell.
	ID  string
	Log *slog.Logger
	// GoneAfter is how long a topic that was there must be missing to count as
	// deleted; a broker that is catching up can deny it too. Set it before use.
	GoneAfter time.Duration

	quotas quotaLog

	seenMu sync.Mutex
	seen   map[string]identity

	addrsMu sync.Mutex
	addrs   []string // brokers to ask, likeliest first
}

// Open asks all bootstrap servers at once, and fails unless one answers soon:
// before the first contact, a wrong address is likelier than an outage.
func Open(ctx context.Context, config Config, log *slog.Logger) (*Cluster, error) {
	c := &Cluster{Conns: Conns{config: config}, Log: log, GoneAfter: time.Minute, seen: map[string]identity{}}
	greeting, done := context.WithTimeout(ctx, greetTimeout)
	defer done()
	faults := make([]error, len(config.Bootstrap))
	var wg sync.WaitGroup
	var first sync.Once
	for i, addr := range config.Bootstrap {
		wg.Go(func() {
			faults[i] = c.Do(greeting, addr, func(b *sarama.Broker) error {
				m, err := c.metadata(b, []string{})
				if err == nil {
					first.Do(func() { c.ID = m.ClusterID })
				}
				return err
			})
			if faults[i] == nil {
				c.prefer(addr)
				done()
			}
		})
	}
	wg.Wait()
	if slices.Contains(faults, nil) {
		return c, nil
	}
	c.Close()
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	return nil, unreachable(config, faults)
}

// unreachable words the failure of every bootstrap server.
func unreachable(config Config, faults []error) error {
	var causes []string
	var hint string
	for i, err := range faults {
		cause := explain.Text(config.Bootstrap[i] + ": " + err.Error())
		switch {
		case errors.Is(err, context.DeadlineExceeded):
			cause = explain.Text(config.Bootstrap[i]) + ": no answer in time"
		case errors.Is(err, sarama.ErrUnsupportedVersion):
			return errors.New("cannot connect to Kafka at " + cause + "; if that is a controller's listener, give a broker's")
		case config.Security.Hint(err) != "":
		case !Transient(err), errors.As(err, new(*security.UnavailableError)):
			return errors.New("cannot connect to Kafka at " + cause) // it names the next step itself
		}
		causes, hint = append(causes, cause), cmp.Or(hint, config.Security.Hint(err))
	}
	checks := "--bootstrap-server, and that the broker is running"
	if hint != "" {
		checks = "--bootstrap-server, that the broker is running, " + hint
	}
	return fmt.Errorf("cannot reach Kafka (%s); check %s", strings.Join(causes, "; "), checks)
}

// Config returns what the cluster was opened with.
func (c *Cluster) Config() Config { return c.config }

// NewConns returns a set of connections for the caller alone, who closes it.
func (c *Cluster) NewConns() *Conns { return &Conns{config: c.config} }

// Any tries request on one broker after another until one answers.
func (c *Cluster) Any(ctx context.Context, request func(*sarama.Broker) error) error {
	c.addrsMu.Lock()
	addrs := slices.Clone(c.addrs)
	c.addrsMu.Unlock()
	var err error
	for _, addr := range addrs {
		if err = c.Do(ctx, addr, request); err == nil {
			c.prefer(addr)
			return nil
		} else if !Transient(err) {
			break
		}
	}
	return err
}

// Metadata describes the given topics, or all for nil. It never creates one.
func (c *Cluster) Metadata(ctx context.Context, topics []string) (m Metadata, err error) {
	err = c.Any(ctx, func(b *sarama.Broker) error {
		m, err = c.metadata(b, topics)
		return err
	})
	return m, err
}

// MetadataFor describes the topics of the given partitions.
func (c *Cluster) MetadataFor(ctx context.Context, partitions []Partition) (Metadata, error) {
	return c.Metadata(ctx, topicsOf(partitions))
}

func topicsOf(partitions []Partition) []string {
	topics := make([]string, len(partitions))
	for i, p := range partitions {
		topics[i] = p.Topic
	}
	slices.Sort(topics)
	return slices.Compact(topics)
}

func (c *Cluster) metadata(b *sarama.Broker, topics []string) (Metadata, error) {
	request := sarama.NewMetadataRequest(Version, topics)
	request.Topics = topics // the constructor turns "none" into "all"
	request.AllowAutoTopicCreation = false
	response, err := b.GetMetadata(request)
	if err != nil {
		return Metadata{}, err
	}
	brokers := map[int32]string{}
	var addrs []string
	for _, broker := range response.Brokers {
		brokers[broker.ID()] = broker.Addr()
		addrs = append(addrs, broker.Addr())
	}
	c.learn(addrs)
	m := Metadata{Controller: brokers[response.ControllerID], Brokers: addrs, Topics: make(map[string]Topic, len(response.Topics))}
	if response.ClusterID != nil {
		m.ClusterID = *response.ClusterID
	}
	for _, t := range response.Topics {
		topic := Topic{Err: Code(t.Err), ID: TopicID(t.Uuid), Internal: t.IsInternal, Leaders: make([]Leader, len(t.Partitions))}
		if topics != nil { // a list of all holds topics that are none of the stream's business
			topic.Err = Needs(c.recognise(t), "Describe", t.Name)
		}
		for _, p := range t.Partitions {
			if p.ID < 0 || int(p.ID) >= len(topic.Leaders) {
				return Metadata{}, sarama.ErrIncompleteResponse
			}
			topic.Leaders[p.ID] = Leader{brokers[p.Leader], p.LeaderEpoch}
			// The least, because a reassignment adds replicas for a while.
			if topic.Replicas == 0 || len(p.Replicas) < topic.Replicas {
				topic.Replicas = len(p.Replicas)
			}
		}
		m.Topics[t.Name] = topic
	}
	return m, nil
}

// learn replaces the known brokers, keeping the favourite and the bootstrap servers.
func (c *Cluster) learn(brokers []string) {
	c.addrsMu.Lock()
	defer c.addrsMu.Unlock()
	c.addrs = c.addrs[:min(1, len(c.addrs))]
	for _, addr := range slices.Concat(brokers, c.config.Bootstrap) {
		if !slices.Contains(c.addrs, addr) {
			c.addrs = append(c.addrs, addr)
		}
	}
}

func (c *Cluster) prefer(addr string) {
	c.addrsMu.Lock()
	defer c.addrsMu.Unlock()
	if i := slices.Index(c.addrs, addr); i > 0 {
		c.addrs[0], c.addrs[i] = c.addrs[i], c.addrs[0]
	}
}

// Shun makes addr the last broker that [Cluster.Any] asks. One that is cut off
// from its cluster goes on naming itself as leader and coordinator.
func (c *Cluster) Shun(addr string) {
	c.addrsMu.Lock()
	defer c.addrsMu.Unlock()
	if i := slices.Index(c.addrs, addr); i >= 0 {
		c.addrs = append(slices.Delete(c.addrs, i, i+1), addr)
	}
}
