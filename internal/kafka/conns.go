package kafka

import (
	"context"
	"net"
	"sync"
	"sync/atomic"

	"github.com/IBM/sarama"
)

// Conns is a set of connections, one per broker, opened on demand. A connection
// serves one request at a time, so whatever waits on brokers (a long poll, a
// produce) needs a set of its own. It is safe for concurrent use.
type Conns struct {
	config Config
	mu     sync.Mutex
	open   map[string]*conn
}

type conn struct {
	broker *sarama.Broker
	cut    context.CancelFunc
	dialer *keepingDialer
	raw    rawState
	// served says that a request has succeeded, so the broker has accepted the first login.
	served atomic.Bool
}

// keepingDialer keeps the connection that it gives to sarama, for [Raw].
type keepingDialer struct {
	dialer dialer
	socket net.Conn
}

func (d *keepingDialer) Dial(network, addr string) (net.Conn, error) {
	socket, err := d.dialer.Dial(network, addr)
	d.socket = socket
	return socket, err
}

// Do calls request with the broker at addr, and interrupts it when ctx ends.
// After any error the next call connects afresh.
func (c *Conns) Do(ctx context.Context, addr string, request func(*sarama.Broker) error) error {
	return c.do(ctx, addr, func(conn *conn) error { return request(conn.broker) })
}

func (c *Conns) do(ctx context.Context, addr string, request func(*conn) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	conn, err := c.get(addr)
	if err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() { c.drop(addr, conn) })()
	if err = request(conn); err != nil {
		c.drop(addr, conn)
		if ctx.Err() != nil {
			return ctx.Err()
		}
	}
	if conn.served.Load() {
		return c.config.Security.ExplainLater(err)
	}
	conn.served.Store(err == nil)
	return c.config.Security.Explain(err)
}

// Close closes the connections. No call to Do may be running.
func (c *Conns) Close() {
	c.mu.Lock()
	open := c.open
	c.open = nil
	c.mu.Unlock()
	for addr, conn := range open {
		c.drop(addr, conn)
	}
}

func (c *Conns) get(addr string) (*conn, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if conn := c.open[addr]; conn != nil {
		return conn, nil
	}
	life, cut := context.WithCancel(context.Background())
	broker := sarama.NewBroker(addr)
	keeper := &keepingDialer{dialer: dialer{life, c.config.Security}}
	conf := c.config.Sarama(life)
	conf.Net.Proxy.Dialer = keeper
	if err := broker.Open(conf); err != nil {
		cut()
		return nil, err
	}
	if c.open == nil {
		c.open = map[string]*conn{}
	}
	c.open[addr] = &conn{broker: broker, cut: cut, dialer: keeper}
	return c.open[addr], nil
}

func (c *Conns) drop(addr string, conn *conn) {
	c.mu.Lock()
	if c.open[addr] == conn {
		delete(c.open, addr)
	}
	c.mu.Unlock()
	conn.cut()
	_ = conn.broker.Close() // complains only that the connection is gone
}
