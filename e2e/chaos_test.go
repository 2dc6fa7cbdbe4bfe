package e2e

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kmend/kmend/e2e/internal/audit"
	"github.com/kmend/kmend/e2e/internal/kafka"
	"github.com/kmend/kmend/e2e/internal/kmend"
	"github.com/kmend/kmend/e2e/internal/suite"
)

const (
	chaosPartitions = 8
	// chaosPause outlasts the session timeouts of kmend and the brokers, and a transaction's.
	chaosPause = 5 * time.Second
	// roundTime is about how long one round of all faults takes.
	roundTime = 40 * time.Second
)

// fleet is the copies of one stream.
type fleet struct {
	name        string
	exactlyOnce bool
	args        []string
	copies      []*kmend.Process
	logs        []string // of the copies that have ended
}

type chaos struct {
	*testing.T
	random  *rand.Rand
	brokers []*kafka.Broker
	fleets  []*fleet
}

// A fault hits one broker, or one copy of each stream, and undoes itself.
var faults = map[string]func(*chaos){
	"kill kmend": func(c *chaos) { c.restartCopies(syscall.SIGKILL) },
	"stop kmend": func(c *chaos) { c.restartCopies(syscall.SIGTERM) },
	"pause kmend": func(c *chaos) {
		for _, f := range c.fleets {
			victim := f.copies[c.random.IntN(len(f.copies))]
			victim.Signal(syscall.SIGSTOP)
			defer victim.Signal(syscall.SIGCONT)
		}
		time.Sleep(chaosPause)
	},
	"kill plugins":  func(c *chaos) { c.signalPlugins(syscall.SIGKILL) },
	"pause plugins": func(c *chaos) { c.signalPlugins(syscall.SIGSTOP) },
	// Back before it is fenced, a broker can split a transaction; see split_test.go.
	"kill a broker": func(c *chaos) { b := c.broker(); b.Kill(); time.Sleep(3 * time.Second); b.Start(c) },
	"stop a broker": func(c *chaos) { b := c.broker(); b.Stop(c); b.Start(c) },
	"pause a broker": func(c *chaos) {
		b := c.broker()
		b.Signal(syscall.SIGSTOP)
		time.Sleep(chaosPause)
		b.Signal(syscall.SIGCONT)
	},
}

func (c *chaos) broker() *kafka.Broker { return c.brokers[c.random.IntN(len(c.brokers))] }

func (c *chaos) restartCopies(signal syscall.Signal) {
	for _, f := range c.fleets {
		i := c.random.IntN(len(f.copies))
		c.end(f, f.copies[i], signal)
		f.copies[i] = kmend.Start(c, f.args...)
	}
}

func (c *chaos) end(f *fleet, p *kmend.Process, signal syscall.Signal) {
	p.Signal(signal)
	r := p.Finish(kmend.AnyCode)
	killed := signal == syscall.SIGKILL && r.Code < 0
	// A stop while the brokers recover may have to leave records for the next run.
	if r.Code != 0 && !killed && !strings.Contains(r.Stderr, "stopped, but") {
		c.Fatalf("a copy failed\n%v", r)
	}
	f.logs = append(f.logs, r.Stderr)
}

func (c *chaos) signalPlugins(signal syscall.Signal) {
	for _, f := range c.fleets {
		victim := f.copies[c.random.IntN(len(f.copies))]
		victim.Await("the copy to join", func() bool { return strings.Contains(victim.Stderr(), "msg=streaming") })
		for pid, command := range victim.Family() {
			if strings.Contains(command, "kmend-plugin-") {
				_ = syscall.Kill(pid, signal) // it may have just ended
			}
		}
	}
}

func (c *chaos) requireAlive() {
	for _, f := range c.fleets {
		for _, p := range f.copies {
			if p.Ended() {
				c.Fatalf("a copy ended by itself\n%v", p.Finish(kmend.AnyCode))
			}
		}
	}
}

func setting(t *testing.T, name string, preset int) int {
	n, err := strconv.Atoi(cmp.Or(os.Getenv(name), strconv.Itoa(preset)))
	suite.Must(t, err)
	return n
}

// TestChaos is the short form unless make chaos sets its variables. The seed
// decides the faults, their victims and the gaps between them.
func TestChaos(t *testing.T) {
	suite.Need(t, "java")
	seed, rounds, each := setting(t, "CHAOS_SEED", 1), setting(t, "CHAOS_ROUNDS", 1), setting(t, "CHAOS_RECORDS", 80_000)/chaosPartitions
	c := &chaos{T: t, random: rand.New(rand.NewPCG(uint64(seed), 0)), brokers: kafka.NewCluster(t, 3, kafka.Options{Settings: map[string]string{
		"default.replication.factor": "3", "min.insync.replicas": "2", "transaction.state.log.min.isr": "2",
		"offsets.topic.num.partitions": "3", "transaction.state.log.num.partitions": "3",
		"broker.session.timeout.ms": "3000", "broker.heartbeat.interval.ms": "500", "replica.lag.time.max.ms": "4000",
		"group.min.session.timeout.ms": "1000", "transaction.abort.timed.out.transaction.cleanup.interval.ms": "500",
		"leader.imbalance.check.interval.seconds": "5",
	}})}
	var servers []string
	for _, b := range c.brokers {
		b.Start(t)
		servers = append(servers, b.Addr)
	}
	first := c.brokers[0]
	first.CreateTopic(t, "in", chaosPartitions, nil)
	for _, f := range []*fleet{{name: "at-least-once"}, {name: "exactly-once", exactlyOnce: true}} {
		f.args = []string{
			"stream", "--bootstrap-server", strings.Join(servers, ","), "--name", f.name, "--from", "in", "--to", f.name,
			"--updater", "strip-null", "--plugin-timeout", "2s", fmt.Sprint("--exactly-once=", f.exactlyOnce),
			"--property", "consumer.override.session.timeout.ms=3000", "--property", "consumer.override.heartbeat.interval.ms=300",
			"--property", "producer.override.transaction.timeout.ms=4000",
		}
		for range setting(t, "CHAOS_COPIES", 2) {
			f.copies = append(f.copies, kmend.Start(t, f.args...))
		}
		c.fleets = append(c.fleets, f)
	}

	var schedule []string
	for range rounds {
		round := slices.Sorted(maps.Keys(faults))
		c.random.Shuffle(len(round), func(i, j int) { round[i], round[j] = round[j], round[i] })
		schedule = append(schedule, round...)
	}
	var step atomic.Int64
	fed := feed(t, first.Client(t, kgo.SeedBrokers(servers...), kgo.StopProducerOnDataLossDetected()), each, len(schedule), &step)
	for _, name := range schedule {
		step.Add(1)
		time.Sleep(time.Duration(1500+c.random.IntN(1500)) * time.Millisecond)
		t.Log(time.Now().UTC().Format("15:04:05.000"), name)
		faults[name](c)
		c.requireAlive()
	}
	step.Add(1)
	suite.Must(t, <-fed)

	for _, f := range c.fleets {
		suite.Eventually(t, f.name+" to catch up", func() bool {
			c.requireAlive()
			return maps.Equal(first.Committed(t, "kmend-"+f.name, "in"), first.EndOffsets(t, "in"))
		})
		for _, p := range f.copies {
			c.end(f, p, syscall.SIGTERM)
		}
		f.copies = nil
		report := audited(t, first, f.name, chaosPartitions, each)
		if t.Logf("seed %d, %d faults, %s: %+v", seed, len(schedule), f.name, report); !report.Sound(f.exactlyOnce) {
			t.Errorf("the copies' logs:\n%s", strings.Join(f.logs, "\n"))
			c.explainDoubles("in")
			c.explainDoubles(f.name)
		}
	}
}

// explainDoubles says where each run of repeated values begins, and which producers wrote both copies.
func (c *chaos) explainDoubles(topic string) {
	client := c.brokers[0].Client(c, kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	defer client.Close()
	seen, gaps, doubles := map[string]*kgo.Record{}, map[int32]int64{}, 0
	for more := true; more; {
		ctx, cancel := context.WithTimeout(c.Context(), 5*time.Second)
		records := client.PollFetches(ctx).Records()
		cancel()
		more = len(records) > 0
		for _, r := range records {
			first := seen[string(r.Value)]
			if seen[string(r.Value)] = r; first == nil {
				continue
			}
			if doubles++; r.Offset-first.Offset != gaps[r.Partition] {
				gaps[r.Partition] = r.Offset - first.Offset
				c.Logf("%s-%d: offset %d (producer %d, epoch %d) repeats %d (producer %d, epoch %d); its timestamp is %v", topic, r.Partition,
					r.Offset, r.ProducerID, r.ProducerEpoch, first.Offset, first.ProducerID, first.ProducerEpoch, r.Timestamp.UTC())
			}
		}
	}
	c.Logf("%s: %d doubles on a second reading", topic, doubles)
}

// feed writes each step's share of the records at an even pace, and ever more
// slowly towards its end, so that every fault meets records on their way.
func feed(t *testing.T, client *kgo.Client, each, steps int, step *atomic.Int64) <-chan error {
	const tick = 20 * time.Millisecond
	done := make(chan error, 1)
	ctx := t.Context()
	t.Cleanup(client.Close)
	go func() {
		var failure atomic.Pointer[error]
		ticksPerStep := int(roundTime/tick) / len(faults)
		for n := 0; n < each && ctx.Err() == nil; time.Sleep(tick) {
			upTo := each
			if at := int(step.Load()); at <= steps {
				share := each * at / steps
				upTo = min(share, n+max(1, 2*(share-n)/ticksPerStep))
			}
			for ; n < upTo; n++ {
				for partition := range int32(chaosPartitions) {
					client.Produce(ctx, &kgo.Record{Topic: "in", Partition: partition, Value: audit.Dirty(partition, n)}, func(_ *kgo.Record, err error) {
						if err != nil {
							failure.Store(&err)
						}
					})
				}
			}
		}
		flush, cancel := context.WithTimeout(ctx, suite.Patience)
		defer cancel()
		err := client.Flush(flush)
		done <- *cmp.Or(failure.Load(), &err)
	}()
	return done
}

func audited(t *testing.T, broker *kafka.Broker, topic string, partitions, each int) audit.Report {
	a := audit.New(partitions, each)
	broker.EachCommitted(t, topic, func(r kafka.Record) { a.See(r.Partition, r.Value) })
	return a.Report()
}

// The loss is a real one: kmend is told to skip the record that a plugin fails.
func TestTheChaosCheckerCatchesAPlantedLoss(t *testing.T) {
	suite.Need(t, "java")
	t.Parallel()
	const each = 1000
	p := newPipe(t, 1)
	var records []kafka.Record
	for n := range each {
		records = append(records, kafka.Record{Topic: p.from, Timestamp: epoch, Value: audit.Dirty(0, n)})
	}
	p.broker.Produce(t, records)
	kmend.Run(t, 0, p.stream("--until-end", "--exactly-once", "--property", "errors.tolerance=all",
		"--property", "transforms=clean", "--property", "transforms.clean.type=strip-null",
		"--updater", "saboteur", "--set", "mask=false", "--set", "fault=error", "--set", "at=617")...)
	if r := audited(t, p.broker, p.to, 1, each); r.Sound(false) || r.Arrived != each-1 || !slices.Equal(r.FirstLost, []string{"0/617"}) {
		t.Errorf("got %+v", r)
	}
}
