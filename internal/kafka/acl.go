package kafka

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/IBM/sarama"
)

func lacks(err error, acl string) error {
	return fmt.Errorf("%w; this user needs the ACL %s", err, acl)
}

// Needs adds the ACL that is lacking to an error that denies access to a topic.
func Needs(err error, operation, topic string) error {
	if errors.Is(err, sarama.ErrTopicAuthorizationFailed) {
		return lacks(err, operation+" on topic "+topic)
	}
	return err
}

// Authorize fails if the broker says that this user may not read, or write, some
// of the topics. Otherwise a stream on a quiet topic would learn that hours later.
func (c *Cluster) Authorize(ctx context.Context, operation sarama.AclOperation, topics []string) error {
	if len(topics) == 0 {
		return nil
	}
	request := sarama.NewMetadataRequest(Version, topics)
	request.AllowAutoTopicCreation, request.IncludeTopicAuthorizedOperations = false, true
	var response *sarama.MetadataResponse
	if err := c.Retry(ctx, "check the ACLs", func() error {
		return c.Any(ctx, func(b *sarama.Broker) (err error) {
			response, err = b.GetMetadata(request)
			return err
		})
	}); err != nil {
		return err
	}
	var denied []string
	for _, t := range response.Topics {
		// A broker that does not tell leaves out Describe too, which we evidently have.
		if allowed := t.TopicAuthorizedOperations; allowed&(1<<sarama.AclOperationDescribe) != 0 && allowed&(1<<operation) == 0 {
			denied = append(denied, t.Name)
		}
	}
	if len(denied) > 0 {
		return Needs(sarama.ErrTopicAuthorizationFailed, operation.String(), strings.Join(denied, ", "))
	}
	return nil
}
