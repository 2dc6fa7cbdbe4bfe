package kafka

import (
	"context"
	"fmt"
	"time"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kmend/kmend/host/explain"
)

// Version 3 is the first with batches of magic 2. From 12 on, a transactional request
// would claim the second protocol for transactions, which sarama does not speak.
var produceVersions = versionRange{oldest: 3, newest: 11}

const produceTimeout = 30 * time.Second

// ProduceBatch is one whole batch for a partition.
type ProduceBatch struct {
	Partition Partition
	Raw       []byte
}

// Produced is a broker's answer to some Produce requests.
type Produced struct {
	// Verdicts has, for each batch of each request that was answered, nil or the broker's error.
	Verdicts [][]error
	// Throttle is the longest that a quota has told the client to wait. The next request does wait.
	Throttle time.Duration
}

// Produce sends the requests without waiting in between, and has all in-sync replicas
// acknowledge them. A broker handles them in order. Each may name a partition once.
// transactionalID is empty outside a transaction.
//
// With an error, the batches of the unanswered requests may have been written. The verdicts on
// the others hold, and matter: a broker that has restarted recognises only its last batch as a repeat.
func (r *Raw) Produce(ctx context.Context, addr, transactionalID string, requests [][]ProduceBatch) (Produced, error) {
	frames := make([]kmsg.Request, len(requests))
	for i, batches := range requests {
		frames[i] = newProduceRequest(transactionalID, batches)
	}
	responses, err := r.roundTrips(ctx, addr, frames, produceVersions, &r.smallResponse)
	produced := Produced{Verdicts: make([][]error, len(responses))}
	verdicts := map[Partition]error{}
	for i, answer := range responses {
		response := answer.(*kmsg.ProduceResponse)
		produced.Throttle = max(produced.Throttle, time.Duration(response.ThrottleMillis)*time.Millisecond)
		clear(verdicts)
		for _, topic := range response.Topics {
			for _, p := range topic.Partitions {
				verdicts[Partition{topic.Topic, p.Partition}] = verdictOf(&p)
			}
		}
		produced.Verdicts[i] = make([]error, len(requests[i]))
		for j, b := range requests[i] {
			verdict, answered := verdicts[b.Partition]
			if !answered {
				verdict = sarama.ErrIncompleteResponse
			}
			produced.Verdicts[i][j] = verdict
		}
	}
	return produced, err
}

func newProduceRequest(transactionalID string, batches []ProduceBatch) *kmsg.ProduceRequest {
	request := kmsg.NewPtrProduceRequest()
	request.Acks = int16(sarama.WaitForAll)
	request.TimeoutMillis = int32(produceTimeout.Milliseconds())
	if transactionalID != "" {
		request.TransactionID = &transactionalID
	}
	indexes := map[string]int{}
	for _, b := range batches {
		i, listed := indexes[b.Partition.Topic]
		if !listed {
			i = len(request.Topics)
			indexes[b.Partition.Topic] = i
			request.Topics = append(request.Topics, kmsg.ProduceRequestTopic{Topic: b.Partition.Topic})
		}
		topic := &request.Topics[i]
		topic.Partitions = append(topic.Partitions, kmsg.ProduceRequestTopicPartition{Partition: b.Partition.ID, Records: b.Raw})
	}
	return request
}

// verdictOf adds the broker's own words where its code says too little.
func verdictOf(p *kmsg.ProduceResponseTopicPartition) error {
	code := sarama.KError(p.ErrorCode)
	if p.ErrorMessage != nil && (code == sarama.ErrUnknown || code == sarama.ErrInvalidMessage) {
		return fmt.Errorf("%w: %s", code, explain.Text(*p.ErrorMessage))
	}
	return Code(code)
}
