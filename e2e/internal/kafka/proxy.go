package kafka

import (
	"io"
	"net"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/kmend/kmend/e2e/internal/suite"
)

// Proxy stands on loopback before one listener of a broker.
type Proxy struct {
	Addr string
	// Served counts the bytes that the broker has sent through it.
	Served atomic.Int64
}

// Proxy makes a broker that is not yet started advertise a proxy in place of one of its listeners.
func (b *Broker) Proxy(t testing.TB, listener string) *Proxy {
	t.Helper()
	socket, err := net.Listen("tcp", "127.0.0.1:0")
	suite.Must(t, err)
	t.Cleanup(func() { _ = socket.Close() })
	p := &Proxy{Addr: socket.Addr().String()}
	target := b.Listeners[listener]
	b.Settings["advertised.listeners"] = strings.Replace(b.Settings["advertised.listeners"], listener+"://"+target, listener+"://"+p.Addr, 1)
	go func() {
		for {
			client, err := socket.Accept()
			if err != nil {
				return
			}
			go p.relay(client, target)
		}
	}()
	return p
}

func (p *Proxy) relay(client net.Conn, target string) {
	defer client.Close()
	broker, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	go func() {
		defer broker.Close()
		_, _ = io.Copy(broker, client)
	}()
	_, _ = io.Copy(client, io.TeeReader(broker, counter{&p.Served}))
}

type counter struct{ bytes *atomic.Int64 }

func (c counter) Write(data []byte) (int, error) {
	c.bytes.Add(int64(len(data)))
	return len(data), nil
}
