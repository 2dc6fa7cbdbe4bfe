package kafka

import (
	"context"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// TxnOffsetCommit is the request that puts offsets in a transaction.
const TxnOffsetCommit = kmsg.TxnOffsetCommit

// NewestVersion asks a broker for the newest version of a request that it speaks. It is -1 if there is none.
func (c *Cluster) NewestVersion(ctx context.Context, key kmsg.Key) (int16, error) {
	var response *sarama.ApiVersionsResponse
	if err := c.Retry(ctx, "ask for the brokers' versions", func() error {
		return c.Any(ctx, func(b *sarama.Broker) (err error) {
			if response, err = b.ApiVersions(&sarama.ApiVersionsRequest{}); err != nil {
				return err
			}
			return CodeOf(response.ErrorCode)
		})
	}); err != nil {
		return 0, err
	}
	for _, spoken := range response.ApiKeys {
		if spoken.ApiKey == key.Int16() {
			return spoken.MaxVersion, nil
		}
	}
	return -1, nil
}
