package quiet

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/prometheus/procfs"
	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

const (
	drainPause = 2 * time.Millisecond
	// buffered is well above what Kafka's TLS layer holds of a file: 32 KiB, and one TLS record.
	buffered = 256 << 10
)

// broker knows which sockets are a broker's.
type broker struct {
	procfs.Proc
	// listeners says of each listening socket seen so far, by inode, whether it is the broker's.
	listeners map[uint32]bool
}

func findBroker(pid int) (b broker, err error) {
	if pid == 0 {
		return b, errors.New("the broker's process cannot be seen from here; share its process namespace")
	}
	theirs, err := os.Readlink(fmt.Sprintf("/proc/%d/ns/net", pid))
	if err != nil {
		return b, fmt.Errorf("the broker's process cannot be inspected (%w); run as its user and group, or as root with CAP_SYS_PTRACE", err)
	}
	if ours, _ := os.Readlink("/proc/self/ns/net"); ours != theirs {
		return b, fmt.Errorf("the broker is in another network namespace, where its connections cannot be seen; enter it with nsenter --net --target %d", pid)
	}
	if b.Proc, err = procfs.NewProc(pid); err == nil {
		b.listeners = map[uint32]bool{}
		_, err = b.sending()
	}
	return b, err
}

// A sender is a connection with unsent data.
type sender struct {
	peer          string
	acked, queued uint64
}

// sending returns the broker's accepted connections that have unsent data, by their cookies.
func (b *broker) sending() (map[[2]uint32]sender, error) {
	var sockets []*netlink.InetDiagTCPInfoResp
	for _, family := range []uint8{unix.AF_INET, unix.AF_INET6} {
		list, err := netlink.SocketDiagTCPInfo(family)
		if err != nil && (family == unix.AF_INET || !errors.Is(err, unix.ENOENT)) {
			return nil, fmt.Errorf("the kernel does not list TCP sockets (%w); it needs the module tcp_diag", err)
		}
		sockets = append(sockets, list...)
	}
	ports, err := b.ports(sockets)
	senders := map[[2]uint32]sender{}
	for _, s := range sockets {
		// A socket without an inode was closed, and gets no more data.
		if m := s.InetDiagMsg; m.State != netlink.TCP_LISTEN && m.INode != 0 && m.WQueue > 0 && ports[m.ID.SourcePort] && s.TCPInfo != nil {
			peer := net.JoinHostPort(m.ID.Destination.String(), strconv.Itoa(int(m.ID.DestinationPort)))
			senders[m.ID.Cookie] = sender{peer, s.TCPInfo.Bytes_acked, uint64(m.WQueue)}
		}
	}
	return senders, err
}

// ports lists the broker's many descriptors only when a new listener has appeared.
func (b *broker) ports(sockets []*netlink.InetDiagTCPInfoResp) (map[uint16]bool, error) {
	var targets []string
	ports := map[uint16]bool{}
	for _, s := range sockets {
		m := s.InetDiagMsg
		if m.State != netlink.TCP_LISTEN {
			continue
		}
		if _, known := b.listeners[m.INode]; !known {
			if targets == nil {
				var err error
				if targets, err = b.FileDescriptorTargets(); err != nil {
					return nil, fmt.Errorf("the broker's descriptors cannot be listed (%w); run as its user and group, or as root", err)
				}
			}
			b.listeners[m.INode] = slices.Contains(targets, fmt.Sprintf("socket:[%d]", m.INode))
		}
		if b.listeners[m.INode] {
			ports[m.ID.SourcePort] = true
		}
	}
	if len(ports) == 0 {
		return nil, fmt.Errorf("process %d holds the log dir and listens on no port; if it is starting or stopping, wait for that", b.PID)
	}
	return ports, nil
}

// Drain waits until each connection that now has unsent data has been seen
// empty, or has sent so much more that it must have read its file again. After a
// second it gives up with a [*StalledError].
func (g *Guard) Drain(ctx context.Context) error {
	waiting, err := g.broker.sending()
	for deadline := time.Now().Add(drainTimeout); err == nil && len(waiting) > 0; {
		if time.Now().After(deadline) {
			return &StalledError{slices.Collect(maps.Values(waiting))[0].peer}
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(drainPause):
		}
		var now map[[2]uint32]sender
		now, err = g.broker.sending()
		maps.DeleteFunc(waiting, func(cookie [2]uint32, then sender) bool {
			s, sending := now[cookie]
			return !sending || s.acked > then.acked+then.queued+buffered
		})
	}
	return err
}
