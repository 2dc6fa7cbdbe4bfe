package settings

import (
	"net"
	"strconv"
	"strings"
)

// Listen says where the admin API is served.
type Listen struct {
	// Addr is HOST:PORT, or empty for nowhere.
	Addr     string
	Password string
}

func (p *parser) listen() Listen {
	l := Listen{strings.TrimSuffix(p.take("listeners"), "/"), p.take("listeners.password")}
	if scheme, rest, ok := strings.Cut(l.Addr, "://"); ok && strings.EqualFold(scheme, "http") {
		l.Addr = rest
	}
	host, port, err := net.SplitHostPort(l.Addr)
	if _, portErr := strconv.ParseUint(port, 10, 16); l.Addr != "" && (err != nil || portErr != nil || strings.ContainsAny(host, "@/, ")) {
		p.faultf("listeners (--listen) must be one HOST:PORT or http://HOST:PORT, such as 127.0.0.1:8083; for HTTPS, put a proxy in front")
	}
	return l
}
