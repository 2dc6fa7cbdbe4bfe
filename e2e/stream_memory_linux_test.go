package e2e

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kmend/kmend/e2e/internal/kafka"
	"github.com/kmend/kmend/e2e/internal/kmend"
	"github.com/kmend/kmend/e2e/internal/suite"
)

// peakMiB returns the highest resident size of a running process.
func peakMiB(t *testing.T, pid int) int {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	suite.Must(t, err)
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	var kib int
	_, err = fmt.Sscan(rest, &kib)
	suite.Must(t, err)
	return kib >> 10
}

// The input is about 0.5 MB on disk, and 800 MB once decompressed. The plugin changes every record.
func TestStreamMemoryDoesNotFollowTheCompressionRatio(t *testing.T) {
	t.Parallel()
	value := bytes.Repeat([]byte("0123456789"), 1000)
	for _, c := range []struct{ records, partitions, batchBytes int32 }{{80_000, 1, 1_000_000}, {80_000, 16, 1_000_000}, {16_000, 4, 41_000_000}} {
		t.Run(fmt.Sprintf("%d partitions, batches of %d bytes", c.partitions, c.batchBytes), func(t *testing.T) {
			pipe := newPipe(t, c.partitions)
			var records []kafka.Record
			for i := range c.records {
				records = append(records, kafka.Record{Topic: pipe.from, Partition: i % c.partitions, Timestamp: epoch, Value: value})
			}
			pipe.broker.Produce(t, records, kgo.ProducerBatchCompression(kgo.ZstdCompression()), kgo.ProducerBatchMaxBytes(c.batchBytes))

			p := kmend.Start(t, pipe.stream("--updater", "destroy-value", "--property", "tasks.max=4")...)
			p.Await("the copy", func() bool { return pipe.broker.Written(t, pipe.to) >= len(records) })
			peak := peakMiB(t, p.Pid())
			p.Signal(syscall.SIGTERM)
			p.Finish(0)

			t.Logf("the main process took %d MiB", peak)
			if peak >= 128 {
				t.Error("that is not under 128 MiB")
			}
			// A client that fetches more at once would swell as kmend must not.
			client := pipe.broker.Client(t, kgo.ConsumeTopics(pipe.to), kgo.FetchMaxBytes(16<<10))
			defer client.Close()
			destroyed := fill(value, '*')
			for left := len(records); left > 0; {
				fetches := client.PollFetches(t.Context())
				suite.Must(t, fetches.Err())
				if slices.ContainsFunc(fetches.Records(), func(r *kgo.Record) bool { return !bytes.Equal(r.Value, destroyed) }) {
					t.Fatal("a record is not as the plugin made it")
				}
				left -= fetches.NumRecords()
			}
			if n := pipe.broker.Written(t, pipe.to); n != len(records) {
				t.Errorf("%d of %d records were written", n, len(records))
			}
		})
	}
}
