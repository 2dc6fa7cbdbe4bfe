package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kmend/kmend/e2e/internal/kafka"
	"github.com/kmend/kmend/e2e/internal/kmend"
	"github.com/kmend/kmend/e2e/internal/noise"
	"github.com/kmend/kmend/e2e/internal/suite"
)

// churn appends to two topics until the test ends.
func churn(t *testing.T, broker *kafka.Broker) {
	t.Helper()
	client := broker.Client(t, kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.ProducerLinger(0))
	var running sync.WaitGroup
	running.Go(func() {
		ctx, pace := t.Context(), time.NewTicker(10*time.Millisecond)
		defer pace.Stop()
		for n := 0; ctx.Err() == nil; n++ {
			var records []*kgo.Record
			for i := range 20 {
				value := noise.Of(fmt.Appendf(nil, "%600d", 20*n+i))
				records = append(records,
					&kgo.Record{Topic: "compacting", Key: fmt.Append(nil, i), Value: value}, &kgo.Record{Topic: "expiring", Value: value})
			}
			if err := client.ProduceSync(ctx, records...).FirstErr(); err != nil && ctx.Err() == nil {
				t.Error(err)
				return
			}
			<-pace.C
		}
	})
	t.Cleanup(func() {
		client.Close()
		running.Wait()
	})
}

// Segments grow, roll, merge and vanish during each scan. The cleaner keeps
// moving the records that hold the secret from one file to another.
func TestScanBesideABusyBroker(t *testing.T) {
	broker := kafka.New(t, kafka.Options{Settings: map[string]string{
		"log.cleaner.backoff.ms": "20", "log.retention.check.interval.ms": "50", "log.initial.task.delay.ms": "0",
		"log.segment.delete.delay.ms": "0", "log.roll.ms": "100", "log.index.size.max.bytes": "65536",
	}})
	broker.Start(t)
	broker.CreateTopic(t, "compacting", 1, map[string]string{"cleanup.policy": "compact", "min.cleanable.dirty.ratio": "0"})
	broker.CreateTopic(t, "expiring", 1, map[string]string{"retention.ms": "200"})
	churn(t, broker)
	client := broker.Client(t)
	defer client.Close()

	leak, absent := secretFile(t, leaked), secretFile(t, "a secret that is nowhere")
	unsettled := 0
	scan := func(code int, args ...string) (run kmend.Result, complete bool) {
		t.Helper()
		run = kmend.Run(t, kmend.AnyCode, append(args, "--json", "--data-dir", broker.LogDir)...)
		problems := run.Lines("problem")
		// A scan that the broker outpaces may say so. Nothing else is wrong here.
		if len(problems) > 0 {
			code, unsettled = 4, unsettled+1
		}
		if run.Code != code || !run.Summary().BrokerRunning || slices.ContainsFunc(problems, func(p kmend.Line) bool { return p.Reason != "unsettled" }) {
			t.Fatalf("want exit code %d, a running broker and no damage: %+v\n%v", code, problems, run)
		}
		return run, len(problems) == 0
	}

	var offsets []int64
	var compactedFile os.FileInfo
	rounds, compactions := 0, 0
	suite.Eventually(t, "enough complete scans, compactions and deletions", func() bool {
		r := &kgo.Record{Topic: "compacting", Key: fmt.Append(nil, "kept-", len(offsets)), Value: []byte("token=" + leaked)}
		suite.Must(t, client.ProduceSync(t.Context(), r).FirstErr())
		offsets = append(offsets, r.Offset)

		args := []string{"scan"}
		if len(offsets)%4 == 0 { // gives the broker more time between a listing and the reading
			args = append(args, "--workers", "1", "--max-read-rate", "4MB")
		}
		run, found := scan(3, append(args, "--secret-file", leak)...)
		if got := slices.Compact(offsetsOf(run.Lines("match"))); found && !slices.Equal(got, offsets) {
			t.Fatalf("found offsets %v, want %v\n%v", got, offsets, run)
		}
		if _, clean := scan(0, append(args, "--secret-file", absent)...); found && clean {
			rounds++
		}

		const first = "00000000000000000000.log"
		if now, err := os.Stat(filepath.Join(broker.LogDir, "compacting-0", first)); err == nil {
			if compactedFile != nil && !os.SameFile(now, compactedFile) {
				compactions++
			}
			compactedFile = now
		}
		return rounds >= 40 && compactions >= 10 && !exists(filepath.Join(broker.LogDir, "expiring-0", first))
	})
	t.Logf("%d scans, %d of them outpaced; at least %d compactions", 2*len(offsets), unsettled, compactions)
}
