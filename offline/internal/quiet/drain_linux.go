package quiet

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

const (
	drainPause = 2 * time.Millisecond
	// buffered is well above what Kafka's TLS layer holds of a file: 32 KiB, and one TLS record.
	buffered = 256 << 10
	// listingLife is how long a list of the broker's descriptors is trusted. Its thread pools can be resized.
	listingLife = 10 * time.Second
)

// broker knows which sockets are a broker's.
type broker struct {
	pid int
	// listeners says of each listening socket seen so far, by inode, whether it is the broker's.
	listeners map[uint32]bool
	// selectors are its epoll descriptors, as last listed.
	selectors []string
	listed    time.Time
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
	b.pid = pid
	_, err = b.sending()
	return b, err
}

// A sender is a connection in the middle of a response.
type sender struct {
	peer          string
	acked, queued uint64
}

// sending returns those of the broker's accepted connections, by their cookies.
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
	if err != nil {
		return nil, err
	}
	writers, err := b.writers()
	senders := map[[2]uint32]sender{}
	for _, s := range sockets {
		// A socket without an inode was closed, and gets no more data.
		m := s.InetDiagMsg
		if m.State != netlink.TCP_LISTEN && m.INode != 0 && (m.WQueue > 0 || writers[m.INode]) && ports[m.ID.SourcePort] && s.TCPInfo != nil {
			peer := net.JoinHostPort(m.ID.Destination.String(), strconv.Itoa(int(m.ID.DestinationPort)))
			senders[m.ID.Cookie] = sender{peer, s.TCPInfo.Bytes_acked, uint64(m.WQueue)}
		}
	}
	return senders, err
}

// writers returns the inodes of the sockets that the broker wants to write to. Kafka asks
// for that from before a response's first byte until after its last. So this shows a
// thread that is held up in the middle of a batch, even if its consumer has read all that was sent.
func (b *broker) writers() (map[uint32]bool, error) {
	inodes := map[uint32]bool{}
	for _, fd := range b.selectors {
		info, err := os.ReadFile(fmt.Sprintf("/proc/%d/fdinfo/%s", b.pid, fd))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("the broker's selectors cannot be inspected: %w", err)
		}
		for line := range strings.Lines(string(info)) {
			var fd, position int64
			var events, data, inode uint64
			n, _ := fmt.Sscanf(line, "tfd: %d events: %x data: %x pos:%d ino:%x", &fd, &events, &data, &position, &inode)
			// An edge-triggered entry, which Java never makes, stands all the time.
			if n == 5 && events&(unix.EPOLLOUT|unix.EPOLLET) == unix.EPOLLOUT {
				inodes[uint32(inode)] = true
			}
		}
	}
	return inodes, nil
}

// ports returns those that the broker listens on. Its many descriptors are listed only now and then.
func (b *broker) ports(sockets []*netlink.InetDiagTCPInfoResp) (map[uint16]bool, error) {
	sockets = slices.DeleteFunc(slices.Clone(sockets), func(s *netlink.InetDiagTCPInfoResp) bool { return s.InetDiagMsg.State != netlink.TCP_LISTEN })
	if time.Since(b.listed) > listingLife || slices.ContainsFunc(sockets, func(s *netlink.InetDiagTCPInfoResp) bool {
		_, known := b.listeners[s.InetDiagMsg.INode]
		return !known
	}) {
		if err := b.list(sockets); err != nil {
			return nil, fmt.Errorf("the broker's descriptors cannot be listed (%w); run as its user and group, or as root", err)
		}
	}
	ports := map[uint16]bool{}
	for _, s := range sockets {
		if m := s.InetDiagMsg; b.listeners[m.INode] {
			ports[m.ID.SourcePort] = true
		}
	}
	if len(ports) == 0 {
		return nil, fmt.Errorf("process %d holds the log dir and listens on no port; if it is starting or stopping, wait for that", b.pid)
	}
	return ports, nil
}

func (b *broker) list(listeners []*netlink.InetDiagTCPInfoResp) error {
	folder := fmt.Sprintf("/proc/%d/fd/", b.pid)
	entries, err := os.ReadDir(folder)
	if err != nil {
		return err
	}
	b.listeners, b.selectors = map[uint32]bool{}, nil
	targets := map[string]bool{}
	for _, entry := range entries {
		target, _ := os.Readlink(folder + entry.Name()) // it may have been closed since
		if targets[target] = true; target == "anon_inode:[eventpoll]" {
			b.selectors = append(b.selectors, entry.Name())
		}
	}
	for _, s := range listeners {
		b.listeners[s.InetDiagMsg.INode] = targets[fmt.Sprintf("socket:[%d]", s.InetDiagMsg.INode)]
	}
	b.listed = time.Now()
	return nil
}

// Drain waits until each connection that is now sending has been seen
// idle, or has sent so much more that it must have read its file again. After a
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
