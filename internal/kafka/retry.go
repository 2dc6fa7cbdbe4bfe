package kafka

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"slices"
	"time"

	"github.com/IBM/sarama"

	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/internal/kafka/security"
)

const (
	firstDelay = 5 * time.Millisecond
	maxDelay   = time.Second
	// Leader changes and idle connections are routine, and over sooner than this.
	firstWarning = 2 * time.Second
	nextWarning  = 30 * time.Second
)

// Answers of brokers that callers tell apart.
var (
	ErrTopicDenied      error = sarama.ErrTopicAuthorizationFailed
	ErrUnknownTopic     error = sarama.ErrUnknownTopicOrPartition
	ErrInvalidTopic     error = sarama.ErrInvalidTopic
	ErrNoLeader         error = sarama.ErrLeaderNotAvailable
	ErrOffsetOutOfRange error = sarama.ErrOffsetOutOfRange
	ErrCorrupt          error = sarama.ErrInvalidMessage
	// ErrUnsupported says that the broker is too old for a request.
	ErrUnsupported error = sarama.ErrUnsupportedVersion
)

var transient = []error{
	io.EOF, io.ErrUnexpectedEOF, net.ErrClosed,
	sarama.ErrNotConnected, sarama.ErrOutOfBrokers, sarama.ErrIncompleteResponse,
	sarama.ErrUnknownTopicOrPartition, sarama.ErrUnknownTopicID, sarama.ErrInconsistentTopicID,
	sarama.ErrLeaderNotAvailable, sarama.ErrNotLeaderForPartition, sarama.ErrFencedLeaderEpoch, sarama.ErrUnknownLeaderEpoch,
	sarama.ErrRequestTimedOut, sarama.ErrNetworkException, sarama.ErrBrokerNotAvailable, sarama.ErrReplicaNotAvailable,
	sarama.ErrNotEnoughReplicas, sarama.ErrNotEnoughReplicasAfterAppend, sarama.ErrKafkaStorageError,
	sarama.ErrOffsetNotAvailable, sarama.ErrListenerNotFound, sarama.ErrNotController, sarama.ErrThrottlingQuotaExceeded,
	sarama.ErrOffsetsLoadInProgress, sarama.ErrConsumerCoordinatorNotAvailable, sarama.ErrNotCoordinatorForConsumer,
	sarama.ErrUnstableOffsetCommit, sarama.ErrConcurrentTransactions,
	sarama.ErrUnknown, // a coordinator says this when it loses its place in the middle of a request
}

// Transient reports whether err is an outage, which trying again can outlast.
func Transient(err error) bool {
	// sarama's client wraps any failure to connect in ErrOutOfBrokers, even a login that can never work.
	if _, denied := errors.AsType[*security.DeniedError](err); denied {
		return false
	}
	_, network := errors.AsType[*net.OpError](err)
	_, noToken := errors.AsType[*security.UnavailableError](err)
	return network || noToken || isRefusedRenewal(err) || IsAny(err, transient...)
}

// IsAny reports whether err matches one of the kinds.
func IsAny(err error, kinds ...error) bool {
	return slices.ContainsFunc(kinds, func(kind error) bool { return errors.Is(err, kind) })
}

func isRefusedRenewal(err error) bool { return errors.As(err, new(*security.RenewalError)) }

// IsAnswer reports whether err is an error code that a broker sent.
func IsAnswer(err error) bool {
	_, is := errors.AsType[sarama.KError](err)
	return is
}

// Code turns a response's error code into an error, nil for success.
func Code(code sarama.KError) error {
	if code == sarama.ErrNoError {
		return nil
	}
	return code
}

// CodeOf is [Code] for the responses that [Raw] returns.
func CodeOf(code int16) error { return Code(sarama.KError(code)) }

// Outage paces the attempts at one activity, and tells the user when they keep failing.
type Outage struct {
	Log   *slog.Logger
	Doing string

	delay         time.Duration
	since, warnAt time.Time
	warned        bool
}

// Failed notes a failed attempt and returns how long to wait before the next.
func (o *Outage) Failed(err error) time.Duration {
	now := time.Now()
	if o.delay == 0 {
		o.since, o.warnAt = now, now.Add(firstWarning)
	}
	if isRefusedRenewal(err) {
		o.Log.Warn("connecting afresh", "to", o.Doing, "cause", err.Error())
	}
	level := slog.LevelDebug
	if now.After(o.warnAt) {
		level, o.warnAt, o.warned = slog.LevelWarn, now.Add(nextWarning), true
	}
	o.Log.Log(context.Background(), level, "waiting for Kafka", "to", o.Doing,
		"for", now.Sub(o.since).Round(time.Second), "error", explain.Text(err.Error()))
	o.delay = min(max(firstDelay, o.delay*3/2), maxDelay)
	return o.delay
}

// Wait notes a failed attempt and sleeps until the next is due or ctx ends.
func (o *Outage) Wait(ctx context.Context, err error) error {
	return Sleep(ctx, o.Failed(err))
}

// Over notes a successful attempt.
func (o *Outage) Over() {
	if o.warned {
		o.Log.Info("Kafka is back", "to", o.Doing, "after", time.Since(o.since).Round(time.Second))
	}
	o.delay, o.warned = 0, false
}

// Retry repeats attempt while it fails with a transient error and ctx lasts.
func (c *Cluster) Retry(ctx context.Context, doing string, attempt func() error) error {
	outage := Outage{Log: c.Log, Doing: doing}
	var lasting Lasting
	for {
		err := lasting.Check(attempt())
		if err == nil {
			outage.Over()
			return nil
		}
		if !Transient(err) {
			return err
		}
		if err := outage.Wait(ctx, err); err != nil {
			return err
		}
	}
}

// Sleep waits for d, or returns the error of ctx if that ends first.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Outlasting returns a context that ends some time after ctx.
func Outlasting(ctx context.Context, by time.Duration) (context.Context, context.CancelFunc) {
	longer, cancel := context.WithCancel(context.WithoutCancel(ctx))
	forget := context.AfterFunc(ctx, func() {
		_ = Sleep(longer, by)
		cancel()
	})
	return longer, func() {
		forget()
		cancel()
	}
}
