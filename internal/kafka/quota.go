package kafka

import (
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// quotaNotice is how often a quota that goes on holding the client back is logged.
const quotaNotice = time.Minute

// quotaLog holds when each quota is next to be logged.
type quotaLog struct {
	mu  sync.Mutex
	due map[string]time.Time
}

func (l *quotaLog) isDue(quota string, now time.Time) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if now.Before(l.due[quota]) {
		return false
	}
	if l.due == nil {
		l.due = map[string]time.Time{}
	}
	l.due[quota] = now.Add(quotaNotice)
	return true
}

// logThrottle names the quota that made a broker ask for a wait. Brokers do not say
// which it is, so the name goes by the request; request_percentage can hold back any.
func (c *Cluster) logThrottle(key kmsg.Key, addr string, wait time.Duration) {
	quota, advice := "request_percentage", "raise it for this user or client.id to go faster"
	switch key {
	case kmsg.Produce:
		quota = "producer_byte_rate or request_percentage"
	case kmsg.Fetch:
		quota = "consumer_byte_rate or request_percentage"
		advice += "; a batch of more than about ten seconds' worth of consumer_byte_rate is never sent"
	}
	if c.quotas.isDue(quota, time.Now()) {
		c.Log.Warn("a quota holds kmend back; "+advice, "quota", quota, "client_id", c.config.ClientID, "broker", addr, "wait", wait)
	}
}
