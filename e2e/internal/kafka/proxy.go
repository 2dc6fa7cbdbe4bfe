package kafka

import (
	"encoding/binary"
	"io"
	"net"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kmend/kmend/e2e/internal/suite"
)

// Proxy stands on loopback before one listener of a broker.
type Proxy struct {
	Addr string
	// Served counts the bytes that the broker has sent through it.
	Served atomic.Int64
	// OnProduce, if set before the broker starts, may write into the batches of each Produce request.
	OnProduce func(*kmsg.ProduceRequest)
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
		if p.OnProduce != nil {
			p.relayRequests(broker, client)
			return
		}
		_, _ = io.Copy(broker, client)
	}()
	_, _ = io.Copy(client, io.TeeReader(broker, counter{&p.Served}))
}

// relayRequests knows only the flexible header of Produce, which is that of version 9 and later.
func (p *Proxy) relayRequests(broker io.Writer, client io.Reader) {
	const sizeWidth, clientIDAt = 4, 14
	for {
		frame := make([]byte, sizeWidth)
		if _, err := io.ReadFull(client, frame); err != nil {
			return
		}
		frame = append(frame, make([]byte, binary.BigEndian.Uint32(frame))...)
		if _, err := io.ReadFull(client, frame[sizeWidth:]); err != nil {
			return
		}
		if key := kmsg.Key(binary.BigEndian.Uint16(frame[4:])); key == kmsg.Produce {
			request := kmsg.ProduceRequest{Version: int16(binary.BigEndian.Uint16(frame[6:]))}
			tagsAt := clientIDAt + int(binary.BigEndian.Uint16(frame[clientIDAt-2:]))
			if request.ReadFrom(frame[tagsAt+1:]) != nil {
				return
			}
			p.OnProduce(&request)
		}
		if _, err := broker.Write(frame); err != nil {
			return
		}
	}
}

type counter struct{ bytes *atomic.Int64 }

func (c counter) Write(data []byte) (int, error) {
	c.bytes.Add(int64(len(data)))
	return len(data), nil
}
