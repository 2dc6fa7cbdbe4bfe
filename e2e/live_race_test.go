package e2e

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kmend/kmend/e2e/internal/kafka"
	"github.com/kmend/kmend/e2e/internal/kmend"
	"github.com/kmend/kmend/e2e/internal/proc"
	"github.com/kmend/kmend/e2e/internal/suite"
)

// A racer is a topic of one partition, on a broker that cleans slowly and deletes at once.
type racer struct {
	*testing.T
	broker      *kafka.Broker
	topic, leak string
}

func (r racer) start(args ...string) *kmend.Process {
	return kmend.Start(r, append([]string{"rewrite", "--live", "--data-dir", r.broker.LogDir, "--topic", r.topic, "--secret-file", r.leak}, args...)...)
}

// secretsBelow counts the secrets that consumers get, and fails the test if a record is neither as it was nor masked.
func (r racer) secretsBelow(end int64, records []kafka.Record) (n int) {
	for _, record := range records {
		_, tail, _ := bytes.Cut(bytes.TrimRight(record.Value, " "), []byte(" token="))
		if string(tail) == leaked && record.Offset < end {
			n++
		} else if tail != nil && string(tail) != leaked && !bytes.Equal(tail, withoutLeak([]byte(leaked))) {
			r.Fatalf("half edited: %v", record)
		}
	}
	return n
}

// race runs a rewrite, during which meanwhile is called. The rewrite may give up for the named reasons, and must not otherwise leave a secret.
func (r racer) race(meanwhile func(*kmend.Process), reasons string, args ...string) kmend.Result {
	r.Helper()
	end := int64(r.broker.Written(r, r.topic))
	p := r.start(append(args, "--json")...)
	if meanwhile != nil {
		meanwhile(p)
	}
	run := p.Finish(kmend.AnyCode)
	problems := run.Lines("problem")
	if run.Code != 4*min(1, len(problems)) || slices.ContainsFunc(problems, func(p kmend.Line) bool { return !slices.Contains(strings.Fields(reasons), p.Reason) }) {
		r.Fatalf("%+v\n%v", problems, run)
	}
	if n := r.secretsBelow(end, r.broker.Consume(r, r.topic)); n > 0 && run.Code == 0 {
		r.Fatalf("%d secrets are left after exit 0\n%v", n, run)
	}
	return run
}

func (r racer) cleaning() bool {
	files, _ := filepath.Glob(filepath.Join(r.broker.LogDir, r.topic+"-0", "*.log.cleaned"))
	return len(files) > 0
}

func (r racer) holdCleaning(lag int64) {
	r.broker.AlterTopics(r, map[string]string{"min.compaction.lag.ms": strconv.FormatInt(lag, 10)}, r.topic)
	marker := kafka.Name("marker") // the broker has seen the setting when it has seen what came after it
	r.broker.CreateTopic(r, marker, 1, nil)
}

// awaitPass lets the cleaner loose, and returns while it is writing.
func (r racer) awaitPass() {
	r.broker.AlterTopics(r, map[string]string{"min.compaction.lag.ms": "0"}, r.topic)
	suite.Eventually(r, "a pass", r.cleaning)
}

// fill writes 6 MB, in which every key comes twice and every tenth value has the secret.
// After each record come that many tiny ones of a single key.
func (r racer) fill(tiny int) {
	var records []kafka.Record
	for i := range 6000 {
		value := fmt.Sprint("record ", i)
		if i%10 == 0 {
			value += " token=" + leaked
		}
		records = append(records, kafka.Record{Topic: r.topic, Timestamp: epoch, Key: fmt.Append(nil, i%3000), Value: fmt.Appendf(nil, "%-1000s", value)})
		records = append(records, slices.Repeat([]kafka.Record{{Topic: r.topic, Timestamp: epoch, Key: []byte("-"), Value: []byte("-")}}, tiny)...)
	}
	r.broker.Produce(r, records, kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.ProducerBatchMaxBytes(16<<10))
}

// fetchAll returns a connection on which the broker has begun to send the whole topic.
func (r racer) fetchAll() net.Conn {
	partition, request := kmsg.NewFetchRequestTopicPartition(), kmsg.NewPtrFetchRequest()
	partition.PartitionMaxBytes = 1 << 30
	request.Version, request.Topics = 11, []kmsg.FetchRequestTopic{{Topic: r.topic, Partitions: []kmsg.FetchRequestTopicPartition{partition}}}
	conn, err := net.Dial("tcp", r.broker.Addr)
	suite.Must(r, err)
	r.Cleanup(func() { _ = conn.Close() })
	_, err = conn.Write(kmsg.NewRequestFormatter().AppendRequest(nil, request, 1))
	suite.Must(r, err)
	_, err = io.CopyN(io.Discard, conn, 100_000)
	suite.Must(r, err)
	return conn
}

// end requires a last rewrite to be clean, and Java to agree.
func (r racer) end() {
	r.Helper()
	suite.Eventually(r, "a clean run", func() bool { return r.race(nil, "busy replaced unsettled cleaner").Code == 0 })
	records, err := r.broker.JavaConsume(r, r.topic)
	suite.Must(r, err)
	if n := r.secretsBelow(1<<62, records); n > 0 || len(records) == 0 {
		r.Errorf("%d secrets in %d records", n, len(records))
	}
}

func TestLiveRaces(t *testing.T) {
	const held = 1<<63 - 1
	broker := kafka.New(t, kafka.Options{Settings: map[string]string{
		"log.cleaner.backoff.ms": "20", "log.cleaner.io.max.bytes.per.second": "6000000", "log.cleaner.min.cleanable.ratio": "0",
		"log.retention.check.interval.ms": "50", "log.initial.task.delay.ms": "0", "log.segment.delete.delay.ms": "0",
		"log.segment.bytes": "1048576", "log.index.size.max.bytes": "65536", promptWatermarks: "100",
	}})
	broker.Start(t)
	newRacer := func(t *testing.T, settings map[string]string) racer {
		r := racer{t, broker, kafka.Name("raced"), secretFile(t, leaked)}
		broker.CreateTopic(t, r.topic, 1, settings)
		return r
	}
	// The cleaner's throttle acts only after 300 ms. Without many records, a pass is over by then.
	const slowPass = 120
	compacted := func(t *testing.T, tiny int) racer {
		r := newRacer(t, map[string]string{"cleanup.policy": "compact", "min.compaction.lag.ms": strconv.Itoa(held)})
		r.fill(tiny)
		return r
	}

	t.Run("the printed commands hold cleaning off, and undo that", func(t *testing.T) {
		r := compacted(t, 0)
		r.holdCleaning(1000 * 86_400 * 365 * 30) // no pass for now, but that does not count as held
		closed := filepath.Join(broker.LogDir, r.topic+"-0", "00000000000000000000.log")
		refused := r.start().Finish(4)
		if !slices.Contains(filesWith(t, filepath.Dir(closed), leaked), closed) {
			t.Fatalf("a closed segment was written\n%v", refused)
		}
		var commands [][]string
		for line := range strings.Lines(refused.Stdout) {
			if words := strings.Fields(strings.NewReplacer("HOST:PORT", broker.Addr, "'", "").Replace(line)); len(words) > 0 && words[0] == "kafka-configs.sh" {
				commands = append(commands, words[1:])
			}
		}
		if len(commands) != 2 {
			t.Fatal(refused)
		}
		for i, code := range []int{0, 4} {
			_, err := proc.Output(kafka.Java(t, "org.apache.kafka.tools.ConfigCommand", commands[i]...))
			suite.Must(t, err)
			r.fill(0)
			if run := r.start().Finish(code); code == 4 && !strings.Contains(run.Stdout, "min.compaction.lag.ms=946080000000") {
				t.Errorf("the old setting is not back\n%v", run)
			}
		}
	})
	t.Run("a pass is under way", func(t *testing.T) {
		r := compacted(t, slowPass)
		r.awaitPass()
		r.holdCleaning(held)
		r.race(nil, "cleaner replaced unsettled")
		r.end()
	})
	t.Run("a pass begins", func(t *testing.T) {
		r := compacted(t, slowPass)
		r.race(func(p *kmend.Process) {
			p.Await("the run to begin", func() bool { return strings.Contains(p.Stderr(), "guarding") })
			r.awaitPass()
		}, "cleaner replaced unsettled busy", "--max-read-rate", "2MB")
		r.holdCleaning(held)
		r.end()
	})
	t.Run("the broker pauses in the middle of a response", func(t *testing.T) {
		r := newRacer(t, map[string]string{"segment.bytes": "1073741824"})
		for range 4 {
			r.fill(0)
		}
		conn := r.fetchAll()
		broker.Signal(syscall.SIGSTOP)
		defer broker.Signal(syscall.SIGCONT)
		// When the consumer has read what was sent, no queue and no pinned page shows the response.
		suite.Must(t, conn.SetReadDeadline(time.Now().Add(500*time.Millisecond)))
		_, _ = io.Copy(io.Discard, conn)
		run := r.start("--json", "--live-timeout", "0").Finish(4)
		if run.Summary().Changed > 0 || !strings.Contains(run.Stdout, conn.LocalAddr().String()+" is stalled") {
			t.Error(run)
		}
		broker.Signal(syscall.SIGCONT)
		suite.Must(t, conn.Close())
		r.end()
	})
	for name, retention := range map[string]string{"segments roll": "-1", "segments roll and expire": "600"} {
		t.Run(name, func(t *testing.T) {
			r := newRacer(t, map[string]string{"segment.ms": "150", "retention.ms": retention})
			stop := keepProducing(t, broker, r.topic, 1, "token="+leaked)
			clean, changed := 0, 0
			suite.Eventually(t, "enough clean runs", func() bool {
				run := r.race(nil, "busy replaced unsettled")
				clean, changed = clean+1-run.Code/4, changed+run.Summary().Changed
				return clean >= 10 && changed >= 30
			})
			broker.AlterTopics(t, map[string]string{"retention.ms": "-1"}, r.topic)
			written := stop()
			r.end()
			stored := broker.Consume(t, r.topic)
			if expired := stored[0].Offset > 0; expired != (retention != "-1") {
				t.Errorf("the log starts at %d", stored[0].Offset)
			}
			kafka.Same(t, "the topic", stored, edited(written[stored[0].Offset:], maskLeak))
		})
	}
}
