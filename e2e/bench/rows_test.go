package bench

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kmend/kmend/e2e/internal/kafka"
	"github.com/kmend/kmend/e2e/internal/proc"
	"github.com/kmend/kmend/e2e/internal/suite"
)

const envelope = `{"schema":{"type":"struct","fields":[{"type":"int64","optional":false,"field":"id"},` +
	`{"type":"string","optional":true,"field":"name"},{"type":"string","optional":true,"field":"email"},` +
	`{"type":"string","optional":true,"field":"note"},{"type":"int32","optional":true,"field":"cents"}],` +
	`"optional":false,"name":"orders"},"payload":`

var words = strings.Fields(`leave the parcel at back door ring twice call before delivery gate code is fragile please not after
	six neighbour will sign for it second floor left no lift beware of dog invoice to company address gift wrap without price
	urgent replace damaged item customer asked pickup point closed on monday keep upright and dry thanks`)

// A row is an order. Its number decides all that is in it.
type row struct {
	id                int64
	name, email, note string // the note's first word is followed by a NUL in a dirty row
	cents             int32
	dirty             bool
}

// newRow makes one row in dirtyOneIn dirty, at random.
func newRow(n, dirtyOneIn int) row {
	random := rand.New(rand.NewPCG(uint64(n), 1))
	word := func() string { return words[random.IntN(len(words))] }
	note := make([]string, 7+random.IntN(9))
	for i := range note {
		note[i] = word()
	}
	return row{
		id: int64(n), name: word() + " " + word(), email: fmt.Sprintf("u%08x@example.com", random.Uint32()),
		note: strings.Join(note, " "), cents: random.Int32N(100_000), dirty: random.IntN(dirtyOneIn) == 0,
	}
}

func (r row) cleaned() row {
	r.dirty = false
	return r
}

func (r row) noteWith(nul string) string {
	if !r.dirty {
		return r.note
	}
	return strings.Replace(r.note, " ", nul+" ", 1)
}

// json is the row in Connect's envelope: about 500 bytes.
func (r row) json() []byte {
	return fmt.Appendf(nil, `%s{"id":%d,"name":"%s","email":"%s","note":"%s","cents":%d}}`, envelope, r.id, r.name, r.email, r.noteWith(`\u0000`), r.cents)
}

const avroSchema = `{"type":"record","name":"orders","fields":[{"name":"id","type":"long"},{"name":"name","type":["null","string"]},` +
	`{"name":"email","type":["null","string"]},{"name":"note","type":["null","string"]},{"name":"cents","type":["null","int"]}]}`

// avro is the row under avroSchema, behind a registry's prefix for schema 1.
func (r row) avro() []byte {
	const present = 2 // branch 1 of a union
	b := binary.AppendVarint([]byte{0, 0, 0, 0, 1}, r.id)
	for _, text := range []string{r.name, r.email, r.noteWith("\x00")} {
		b = append(binary.AppendVarint(append(b, present), int64(len(text))), text...)
	}
	return binary.AppendVarint(append(b, present), int64(r.cents))
}

// An input is a topic of rows without keys. Row n is at offset n/partitions of partition n%partitions.
type input struct {
	topic      string
	records    int              // by default, records
	partitions int              // 4
	codec      string           // none
	dirtyOneIn int              // 100
	format     func(row) []byte // row.json
	settings   map[string]string
	// batchBytes, if set, has librdkafka write batches that hold so much before compression.
	batchBytes int
}

func (in input) row(partition int32, offset int64) row {
	return newRow(int(offset)*in.partitions+int(partition), in.dirtyOneIn)
}

// dirty counts the dirty rows.
func (in input) dirty() (count int) {
	for n := range in.records {
		if newRow(n, in.dirtyOneIn).dirty {
			count++
		}
	}
	return count
}

// load fills in the defaults, and writes the topic.
func load(b *testing.B, broker *kafka.Broker, in input) input {
	in.topic, in.records, in.partitions = kafka.Name("rows"), cmp.Or(in.records, records), cmp.Or(in.partitions, 4)
	in.codec, in.dirtyOneIn = cmp.Or(in.codec, "none"), cmp.Or(in.dirtyOneIn, 100)
	if in.format == nil {
		in.format = row.json
	}
	broker.CreateTopic(b, in.topic, int32(in.partitions), in.settings)
	if in.batchBytes > 0 {
		in.loadWithKcat(b, broker)
	} else {
		in.loadWithJava(b, broker)
	}
	if n := broker.Written(b, in.topic); n != in.records {
		b.Fatalf("%d of %d rows were loaded", n, in.records)
	}
	return in
}

// loadWithKcat suits rows that are one line of text.
func (in input) loadWithKcat(b *testing.B, broker *kafka.Broker) {
	suite.Need(b, "kcat")
	for partition := range in.partitions {
		var lines bytes.Buffer
		for n := partition; n < in.records; n += in.partitions {
			lines.Write(in.format(newRow(n, in.dirtyOneIn)))
			lines.WriteByte('\n')
		}
		// The linger fills each batch, and idempotence keeps the rows in order.
		cmd := exec.Command("kcat", "-F", "/dev/null", "-P", "-b", broker.Addr, "-t", in.topic, "-p", fmt.Sprint(partition),
			"-X", "compression.codec="+in.codec, "-X", fmt.Sprint("batch.size=", in.batchBytes), "-X", "linger.ms=200", "-X", "enable.idempotence=true")
		cmd.Stdin = &lines
		_, err := proc.Output(cmd)
		suite.Must(b, err)
	}
}

// loadWithJava uses Kafka's own producer, with its default batches of 16 KiB.
func (in input) loadWithJava(b *testing.B, broker *kafka.Broker) {
	values, pipe := io.Pipe()
	go func() {
		w := bufio.NewWriterSize(pipe, 1<<16)
		var err error
		for n := 0; n < in.records && err == nil; n++ {
			value := in.format(newRow(n, in.dirtyOneIn))
			_, err = w.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(value))), value...))
		}
		pipe.CloseWithError(errors.Join(err, w.Flush()))
	}()
	defer values.Close()
	cmd := kafka.FastJava(b, "Load", broker.Addr, in.topic, fmt.Sprint(in.partitions), in.codec)
	cmd.Stdin = values
	_, err := proc.Output(cmd)
	suite.Must(b, err)
}

// discard deletes a topic and waits until its files are gone, so that the next run does not pay for that.
func discard(b *testing.B, broker *kafka.Broker, topic string) {
	broker.DeleteTopic(b, topic)
	suite.Eventually(b, "the files of "+topic+" to go", func() bool {
		folders, err := filepath.Glob(filepath.Join(broker.LogDir, topic+"-*"))
		suite.Must(b, err)
		return len(folders) == 0
	})
}

// startBroker starts a broker with the JVM's full compiler, as in production.
func startBroker(b *testing.B) *kafka.Broker {
	broker := kafka.New(b, kafka.Options{JavaOptions: []string{kafka.FullCompiler}, Settings: map[string]string{
		// By default the files of a deleted topic stay for a minute.
		"log.segment.delete.delay.ms": "100", "log.initial.task.delay.ms": "0",
	}})
	broker.Start(b)
	return broker
}
