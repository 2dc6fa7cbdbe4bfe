package served

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kmend/kmend/host"
	"github.com/kmend/kmend/internal/findings"
	"github.com/kmend/kmend/internal/kafka"
	"github.com/kmend/kmend/internal/receipt"
	"github.com/kmend/kmend/internal/scan"
	"github.com/kmend/kmend/internal/selection"
	"github.com/kmend/kmend/internal/testlog"
	"github.com/kmend/kmend/sdk/wire"
)

// rig is a cluster in memory, and how to read it.
type rig struct {
	t      *testing.T
	fake   *kfake.Cluster
	spec   selection.Spec
	source Source
	// afterPlan, if set, is called between listing the bounds and the first fetch.
	afterPlan func()
	// grown is how many offsets a scripted log has gained since the run began.
	grown int64
}

func newRig(t *testing.T, options ...kfake.Opt) *rig {
	t.Parallel()
	fake := kfake.MustCluster(append([]kfake.Opt{kfake.NumBrokers(1)}, options...)...)
	t.Cleanup(fake.Close)
	return &rig{t: t, fake: fake, source: Source{Cluster: kafka.Config{Bootstrap: fake.ListenAddrs(), ClientID: "test"}, LeaderWait: time.Minute}}
}

// fill writes batches of ten uncompressed records to each of a topic's partitions, and creates it if need be.
func (r *rig) fill(topic string, partitions int32, batches, valueSize int) {
	r.t.Helper()
	if r.fake.TopicInfo(topic) == nil {
		testlog.Must(r.t, r.fake.CreateTopic(topic, partitions, nil))
	}
	var all [][]*kgo.Record
	for range batches {
		var records []*kgo.Record
		for i := range 10 * partitions {
			records = append(records, &kgo.Record{Topic: topic, Partition: i / 10, Value: make([]byte, valueSize)})
		}
		all = append(all, records)
	}
	r.produce(all...)
}

func (r *rig) produce(batches ...[]*kgo.Record) {
	r.t.Helper()
	client, err := kgo.NewClient(kgo.SeedBrokers(r.fake.ListenAddrs()...), kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.ManualFlushing(), kgo.MaxBufferedRecords(1<<20))
	testlog.Must(r.t, err)
	defer client.Close()
	for _, records := range batches {
		for _, record := range records {
			client.Produce(r.t.Context(), record, func(_ *kgo.Record, err error) {
				if err != nil {
					r.t.Error(err)
				}
			})
		}
		testlog.Must(r.t, client.Flush(r.t.Context()))
	}
}

// outcome is what a run gave, in words that are easy to compare.
type outcome struct {
	summary Summary
	// records has runs of offsets, such as "t/0:0-9 t/1:3-3".
	records string
	// problems has such as "denied t/0: offsets 0 to 9".
	problems []string
}

func (r *rig) run(command func(Source, func(topic string, partition int32, offset int64)) (Summary, error)) (outcome, error) {
	r.t.Helper()
	var o outcome
	source := r.source
	var err error
	source.Selector, err = selection.New(r.spec, time.Now())
	testlog.Must(r.t, err)
	source.Listener.OnProblem = func(p findings.Problem) {
		place := p.Topic
		if p.Partition != nil {
			place += fmt.Sprint("/", *p.Partition)
		}
		o.problems = append(o.problems, fmt.Sprintf("%s %s: %s", p.Reason, place, p.Message))
	}
	var lastDone, lastTotal int64
	afterPlan := r.afterPlan
	source.OnProgress = func(done, total int64) {
		lastDone = done
		lastTotal = total
		if afterPlan != nil {
			afterPlan()
			afterPlan = nil
		}
	}
	type run struct {
		place       string
		first, last int64
	}
	var runs []run
	o.summary, err = command(source, func(topic string, partition int32, offset int64) {
		place := fmt.Sprint(topic, "/", partition)
		if n := len(runs); n > 0 && runs[n-1].place == place && runs[n-1].last == offset-1 {
			runs[n-1].last = offset
		} else {
			runs = append(runs, run{place, offset, offset})
		}
	})
	var words []string
	for _, each := range runs {
		words = append(words, fmt.Sprintf("%s:%d-%d", each.place, each.first, each.last))
	}
	o.records = strings.Join(words, " ")
	slices.Sort(o.problems)
	if err == nil && lastDone != lastTotal {
		r.t.Errorf("the progress ends at %d of %d", lastDone, lastTotal)
	}
	return o, err
}

func (r *rig) dump() (outcome, error) {
	return r.run(func(source Source, found func(string, int32, int64)) (Summary, error) {
		return Dump(r.t.Context(), source, scan.Undecoded(func(records []host.Record) error {
			for _, record := range records {
				found(record.Topic, record.Partition, record.Offset)
			}
			return nil
		}))
	})
}

func (r *rig) scan() (outcome, error) {
	return r.run(func(source Source, found func(string, int32, int64)) (Summary, error) {
		source.Listener.OnMatch = func(m findings.Match) { found(m.Topic, m.Partition, m.Offset) }
		return Scan(r.t.Context(), source, nil, receipt.Options{})
	})
}

// expect scans, and fails the test unless it finds these records, and problems that start like these.
func (r *rig) expect(records string, problems ...string) outcome {
	r.t.Helper()
	o, err := r.scan()
	testlog.Must(r.t, err)
	if o.records != records {
		r.t.Errorf("got the records %s\nwant %s", o.records, records)
	}
	if !slices.EqualFunc(o.problems, problems, strings.HasPrefix) {
		r.t.Errorf("got the problems %q\nwant %q", o.problems, problems)
	}
	if incomplete := o.summary.Result.Facts.ExitCode() == findings.ExitIncomplete; incomplete != (len(problems) > 0) {
		r.t.Errorf("the exit code is %d", o.summary.Result.Facts.ExitCode())
	}
	return o
}

// stored is a batch in a scripted log. A broker finds it by the last offset in its header.
type stored struct {
	last int64
	raw  []byte
	// errorCode, if set, is the answer to a fetch that begins at this batch. Others end before it.
	errorCode int16
}

func batchOf(first, last int64, valueSize int) stored {
	var records []wire.Record
	for offset := first; offset <= last; offset++ {
		records = append(records, wire.Record{Offset: offset, Timestamp: 1000, Value: make([]byte, valueSize)})
	}
	return stored{last: last, raw: testlog.Batch(records...)}
}

// script makes t/0 a log of 100 offsets, and answers its fetches from the given
// batches as Kafka does: cut at the size that was asked for, but the first whole.
func (r *rig) script(log ...stored) {
	r.fill("t", 1, 10, 1)
	r.fake.ControlKey(kmsg.Fetch.Int16(), func(received kmsg.Request) (kmsg.Response, error, bool) {
		r.fake.KeepControl()
		request := received.(*kmsg.FetchRequest)
		asked := request.Topics[0].Partitions[0]
		answer := kmsg.NewFetchResponseTopicPartition()
		answer.HighWatermark = 100 + r.grown
		size := int(asked.PartitionMaxBytes)
		if first := slices.IndexFunc(log, func(b stored) bool { return b.last >= asked.FetchOffset }); first >= 0 {
			answer.ErrorCode = log[first].errorCode
			size = max(size, len(log[first].raw))
			for i := first; i < len(log) && log[i].errorCode == 0; i++ {
				answer.RecordBatches = append(answer.RecordBatches, log[i].raw...)
			}
		}
		answer.RecordBatches = answer.RecordBatches[:min(size, len(answer.RecordBatches))]
		response := request.ResponseKind().(*kmsg.FetchResponse)
		response.Topics = []kmsg.FetchResponseTopic{{Topic: "t", TopicID: request.Topics[0].TopicID, Partitions: []kmsg.FetchResponseTopicPartition{answer}}}
		return response, nil, true
	})
}
