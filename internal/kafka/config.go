package kafka

import (
	"context"
	"net"
	"time"

	"github.com/IBM/sarama"
	"github.com/rcrowley/go-metrics"

	"github.com/kmend/kmend/internal/kafka/security"
)

const (
	dialTimeout = 5 * time.Second
	// readTimeout is above every timeout that we ask a broker to keep.
	readTimeout = 40 * time.Second
)

// Version is the ceiling on request versions. sarama lowers each request to
// what its broker speaks.
var Version = sarama.MaxVersion

func init() {
	// Nothing reads sarama's meters, which cost memory per topic and time per request.
	metrics.UseNilMetrics = true
}

// Config says how to reach one cluster.
type Config struct {
	Bootstrap []string
	ClientID  string
	Security  security.Config
}

// Sarama returns the configuration behind every connection to the cluster.
// sarama's calls take no context, so ending ctx cuts the connections instead,
// which fails the calls that wait on them.
func (c Config) Sarama(ctx context.Context) *sarama.Config {
	conf := sarama.NewConfig()
	conf.Version = Version
	conf.ClientID = c.ClientID
	conf.Net.ReadTimeout = readTimeout
	conf.Net.Proxy.Enable = true
	conf.Net.Proxy.Dialer = dialer{ctx, c.Security}
	c.Security.Authenticate(ctx, conf)
	conf.Metadata.Full = false
	conf.Metadata.AllowAutoTopicCreation = false
	return conf
}

type dialer struct {
	ctx      context.Context
	security security.Config
}

func (d dialer) Dial(network, addr string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(d.ctx, dialTimeout)
	defer cancel()
	conn, err := new(net.Dialer).DialContext(ctx, network, addr)
	if err != nil {
		return nil, err
	}
	return d.security.Secure(ctx, boundConn{conn, context.AfterFunc(d.ctx, func() { _ = conn.Close() })}, addr)
}

type boundConn struct {
	net.Conn
	unbind func() bool
}

func (c boundConn) Close() error {
	c.unbind()
	return c.Conn.Close()
}
