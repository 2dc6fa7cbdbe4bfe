package e2e

import (
	"bytes"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kmend/kmend/e2e/internal/kafka"
	"github.com/kmend/kmend/e2e/internal/kmend"
)

func TestRecordOf64MiB(t *testing.T) {
	broker := kafka.New(t, kafka.Options{})
	broker.Start(t)
	broker.CreateTopic(t, "large", 1, map[string]string{"max.message.bytes": "80000000"})
	text := bytes.Repeat([]byte("0123456789abcdef"), 64<<20/16)[:64<<20-len(`{"text":"\u0000"}`)]
	records := orders("large", 0, 0, 3)
	records[1].Value = slices.Concat([]byte(`{"text":"`), text, []byte(`\u0000"}`))
	broker.Produce(t, records, kgo.ProducerBatchCompression(kgo.NoCompression()))

	want := slices.Clone(records)
	want[1].Value = slices.Concat([]byte(`{"text":"`), text, []byte(`"}`))
	for _, transport := range []string{"auto", "inline"} {
		kmend.Run(t, 0, "stream", "--bootstrap-server", broker.Addr, "--from", "large", "--to", transport,
			"--updater", "strip-null", "--until-end", "--plugin-timeout", "2m", "--property", "plugin.transport="+transport)
		kafka.Same(t, transport, broker.Consume(t, transport), edited(want, func(r *kafka.Record) { r.Topic = transport }))
	}

	broker.Stop(t)
	kmend.Run(t, 0, "rewrite", "--data-dir", broker.LogDir, "--topic", "large", "--updater", "strip-null", "--plugin-timeout", "2m")
	broker.StartWithRecovery(t)
	records[1].Value = slices.Concat([]byte(`{"text":"`), text, []byte(`"      }`))
	kafka.Same(t, "the rewritten topic", broker.Consume(t, "large"), records)
}
