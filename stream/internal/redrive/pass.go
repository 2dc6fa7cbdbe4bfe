package redrive

import (
	"context"
	"errors"
	"math"
	"time"

	"github.com/IBM/sarama"

	"github.com/kmend/kmend/internal/findings"
	"github.com/kmend/kmend/internal/kafka"
	"github.com/kmend/kmend/internal/selection"
	"github.com/kmend/kmend/stream/internal/sink"
	"github.com/kmend/kmend/stream/internal/source"
	"github.com/kmend/kmend/stream/internal/task"
)

// pass goes once through the dead letters, and commits some at a time.
type pass struct {
	*redrive
	report *findings.Report
	// producer is nil if nothing is to be written.
	producer *sink.Producer

	picker    *selection.Picker
	pace      task.Pace
	allowance task.Allowance
	// causesSeen has those of --cause that a letter had.
	causesSeen map[string]bool
}

// run returns ctx's error if that ends first. The letters in hand then still have StopDrain to be committed.
func (p *pass) run(ctx context.Context) error {
	p.picker = p.Selector.NewPicker(p.Chain.Schemas())
	p.causesSeen = map[string]bool{}
	working, abandon := kafka.Outlasting(ctx, p.StopDrain)
	defer abandon()
	err := readChunks(ctx, p.cluster, p.ends, func(chunk *source.Chunk) error {
		for {
			part := chunk.Cut(math.MaxInt) // which divides only a large batch
			if part == nil {
				return p.handle(ctx, working, chunk)
			}
			if err := p.handle(ctx, working, part); err != nil {
				return err
			}
		}
	})
	if err != nil && working.Err() != nil {
		return errors.New("stopped before the dead letters in hand were committed; run the same command again, which sends none twice")
	}
	return err
}

// handle deals with a chunk's letters, as many at a time as the plugins and the brokers can take, until reading ends.
func (p *pass) handle(reading, ctx context.Context, chunk *source.Chunk) error {
	letters, records, err := p.pick(ctx, chunk)
	if err != nil {
		return err
	}
	p.showCounts()
	for len(letters) > 0 {
		if err := reading.Err(); err != nil {
			return err
		}
		n := min(p.pace.Records(), p.allowance.Fitting(time.Now(), records))
		throttle, err := p.settle(ctx, letters[:n])
		if err != nil {
			return err
		}
		p.allowance.Note(time.Now(), records[:n])
		letters = letters[n:]
		records = records[n:]
		if throttle > 0 { // a quota's wait may outlast a transaction, so it is spent between two
			_ = kafka.Sleep(reading, throttle)
		}
	}
	return nil
}

// settle gives letters their fate, and returns how long a quota wants the producer to wait.
func (p *pass) settle(ctx context.Context, letters []letter) (throttle time.Duration, err error) {
	began := time.Now()
	if err := p.mend(ctx, letters); err != nil {
		return 0, err
	}
	p.pace.Note(len(letters), time.Since(began))
	if p.producer != nil {
		if throttle, err = p.send(ctx, letters); err != nil {
			return 0, err
		}
	}
	p.count(letters)
	return throttle, nil
}

// send commits the letters together with the note that they are done. It gives a failure to each that a broker refuses.
func (p *pass) send(ctx context.Context, letters []letter) (throttle time.Duration, err error) {
	var messages []sink.Message
	var sent []*letter
	for i := range letters {
		l := &letters[i]
		if !l.isToSend() {
			continue
		}
		if p.Settings.Codec != nil {
			l.codec = *p.Settings.Codec
		}
		messages = append(messages, sink.Message{Record: &l.record, To: l.to, Codec: l.codec, MaxBatchBytes: l.maxBatchBytes})
		sent = append(sent, l)
	}
	result, err := p.producer.Send(ctx, messages)
	if err != nil {
		return 0, err
	}
	for _, r := range result.Rejected {
		l := sent[r.Index]
		l.failure = failure(findings.OutputRejected, "cannot be written to topic %s: %v%s", l.to.Topic, r.Err, timestampAdvice(r.Err))
	}
	for i := range letters {
		if l := &letters[i]; l.failure == nil {
			p.progress.markDone(l.partition, l.offset)
		}
	}
	return result.Throttle, p.progress.commit(ctx, p.producer)
}

func timestampAdvice(rejection error) string {
	if errors.Is(rejection, sarama.ErrInvalidTimestamp) {
		return "; add --new-timestamps"
	}
	return ""
}

func (p *pass) count(letters []letter) {
	from := p.Settings.Flags.From
	for i := range letters {
		l := &letters[i]
		if f := l.failure; f != nil {
			l.fate = findings.Left
			p.report.Problem(findings.Problem{
				Reason: f.Reason, Message: "the dead letter " + f.Message, Topic: from, Partition: new(l.partition), Offset: new(l.offset),
			})
		}
		p.report.CountLetter(from, findings.LetterKind{Topic: l.to.Topic, Stage: l.origin.stage, Exception: l.origin.exception}, l.fate)
	}
	p.showCounts()
}

func (p *pass) showCounts() {
	if p.OnCounts != nil {
		facts := p.report.Facts(findings.Finished)
		p.OnCounts(facts.Fates.RedriveCounts())
	}
}
