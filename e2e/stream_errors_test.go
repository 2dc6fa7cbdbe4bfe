package e2e

import (
	"bytes"
	"fmt"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kmend/kmend/e2e/internal/kafka"
	"github.com/kmend/kmend/e2e/internal/kmend"
	"github.com/kmend/kmend/e2e/internal/suite"
)

// renumbered gives records the offsets that they would have without gaps.
func renumbered(records []kafka.Record) []kafka.Record {
	next := map[string]int64{}
	return edited(records, func(r *kafka.Record) {
		place := fmt.Sprint(r.Topic, r.Partition)
		r.Offset, next[place] = next[place], next[place]+1
	})
}

func TestDeadLettersAreReadBackByJava(t *testing.T) {
	suite.Need(t, "java", "javac")
	for _, guarantee := range []string{"at_least_once", "exactly_once_v2"} {
		t.Run(guarantee, func(t *testing.T) {
			t.Parallel()
			p, dead := newPipe(t, 1), kafka.Name("dead")
			p.broker.CreateTopic(t, p.to, 1, map[string]string{"max.message.bytes": "2000"})
			records := orders(p.from, 0, 0, 100)
			records[60].Value = bytes.Repeat([]byte("large "), 1000)
			p.broker.Produce(t, records, kgo.ProducerBatchCompression(kgo.NoCompression()))

			run := kmend.Run(t, 0, p.stream("--until-end", "--json", "--property", "processing.guarantee="+guarantee,
				"--updater", "saboteur", "--set", "fault=error", "--set", "at=15", "--property", "errors.tolerance=all",
				"--property", "errors.deadletterqueue.topic.name="+dead, "--property", "errors.deadletterqueue.context.headers.enable=true")...)
			run.Says("dead letters are unmended")
			problems := run.Lines("problem")
			if sum := run.Summary(); sum.Read != 100 || sum.Written != 98 || sum.Failed != 2 || len(problems) != 2 {
				t.Fatalf("want 98 records written and 2 failed\n%v", run)
			}

			got, err := p.broker.JavaConsume(t, p.to, dead)
			suite.Must(t, err)
			want := edited(slices.Concat(records[:15], records[16:60], records[61:]), toClean, mask)
			for i, c := range []struct{ stage, class, exception string }{{"TRANSFORMATION", "saboteur", "DataException"}, {"KAFKA_PRODUCE", "kmend", "ConnectException"}} {
				letter, exception := records[[]int{15, 60}[i]], "org.apache.kafka.connect.errors."+c.exception
				for _, h := range [][2]string{
					{"topic", p.from}, {"partition", "0"}, {"offset", fmt.Sprint(letter.Offset)}, {"connector.name", p.from}, {"task.id", "0"},
					{"stage", c.stage}, {"class.name", c.class}, {"exception.class.name", exception},
					{"exception.message", problems[i].Message}, {"exception.stacktrace", exception + ": " + problems[i].Message + "\n"},
				} {
					letter.Headers = append(slices.Clip(letter.Headers), kafka.Header{Name: "__connect.errors." + h[0], Value: []byte(h[1])})
				}
				letter.Topic = dead
				want = append(want, letter)
			}
			kafka.Same(t, "the output and the dead letters", renumbered(got), renumbered(want))
		})
	}
}

func TestKeysGoWhereJavaPutsThem(t *testing.T) {
	suite.Need(t, "java")
	t.Parallel()
	p := newPipe(t, 7)
	p.broker.CreateTopic(t, p.to, 5, nil)
	records := orders(p.from, 6, 0, 200)
	p.broker.Produce(t, records)
	kmend.Run(t, 2, p.stream("--until-end")...).Says("output.partitioning=key")
	kmend.Run(t, 0, p.stream("--until-end", "--property", "output.partitioning=key")...)
	// franz-go's default hasher is its own port of Java's.
	java := kgo.StickyKeyPartitioner(nil).ForTopic(p.to)
	kafka.Same(t, "the output", p.broker.Consume(t, p.to), renumbered(edited(records, toClean, func(r *kafka.Record) {
		if r.Partition %= 5; r.Key != nil {
			r.Partition = int32(java.Partition(&kgo.Record{Key: r.Key}, 5))
		}
	})))
}
