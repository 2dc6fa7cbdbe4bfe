package kafka

import (
	"errors"
	"fmt"
	"time"

	"github.com/IBM/sarama"
)

// An answer has lasted when both have passed. Time alone may be that of a pause of this process.
const (
	lastingTime     = 10 * time.Second
	lastingAttempts = 10
)

// Lasting follows the answers to one repeated request. UNKNOWN_SERVER_ERROR and
// CORRUPT_MESSAGE often pass, as after a failover or a flipped bit. But unlike an
// outage they may be the answer for ever, so they are not waited out.
type Lasting struct {
	since    time.Time
	attempts int
}

// Check returns err, or in its place one that is not transient if the answer has lasted.
func (l *Lasting) Check(err error) error {
	name := "UNKNOWN_SERVER_ERROR"
	if errors.Is(err, ErrCorrupt) {
		name = "CORRUPT_MESSAGE"
	} else if !errors.Is(err, sarama.ErrUnknown) {
		*l = Lasting{}
		return err
	}
	if l.attempts == 0 {
		l.since = time.Now()
	}
	l.attempts++
	if l.attempts < lastingAttempts || time.Since(l.since) < lastingTime {
		return err
	}
	return fmt.Errorf("the broker has answered %s %d times in %v; its log has the cause (%s)",
		name, l.attempts, time.Since(l.since).Round(time.Second), err.Error())
}
