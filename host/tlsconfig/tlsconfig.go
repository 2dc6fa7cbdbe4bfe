// Package tlsconfig turns a Java Kafka client's ssl.* settings into Go's TLS
// configuration. Its errors name keys and files, and never quote a password or a key.
package tlsconfig

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"strings"
)

const hostCheckKey = "ssl.endpoint.identification.algorithm"

// Keys returns the settings that [New] reads. A store's type is among them, but
// its content decides: real files name a PKCS12 store ".jks".
func Keys() []string {
	return []string{
		"ssl.truststore.location", "ssl.truststore.password", "ssl.truststore.type", "ssl.truststore.certificates",
		"ssl.keystore.location", "ssl.keystore.password", "ssl.keystore.type", "ssl.keystore.key", "ssl.keystore.certificate.chain",
		"ssl.key.password", "ssl.protocol", "ssl.enabled.protocols", hostCheckKey,
	}
}

// Config is safe for concurrent use.
type Config struct {
	roots          *x509.CertPool // nil for the system's
	identity       *tls.Certificate
	lowest, newest uint16
	anyHost        bool
}

// New reads the stores that the settings name, and reports every fault at once.
func New(settings map[string]string) (*Config, error) {
	c := &Config{}
	var faults [4]error
	c.roots, faults[0] = trusted(settings)
	c.identity, faults[1] = identity(settings)
	c.lowest, c.newest, faults[2] = versions(settings)
	algorithm, given := settings[hostCheckKey]
	switch strings.ToLower(algorithm) {
	case "", "none", `""`:
		c.anyHost = given
	case "https":
	default:
		faults[3] = fmt.Errorf("%s is %q; it must be https, or empty to accept any host name", hostCheckKey, algorithm)
	}
	return c, errors.Join(faults[:]...)
}

func versions(settings map[string]string) (lowest, newest uint16, err error) {
	enabled := strings.ToLower(settings["ssl.enabled.protocols"])
	has12, has13 := enabled == "" || strings.Contains(enabled, "tlsv1.2"), enabled == "" || strings.Contains(enabled, "tlsv1.3")
	switch protocol := settings["ssl.protocol"]; strings.ToLower(protocol) {
	case "", "tls", "ssl", "tlsv1.3":
	case "tlsv1.2":
		has13 = false
	default:
		return 0, 0, fmt.Errorf("ssl.protocol is %q; kmend speaks TLSv1.2 and TLSv1.3", protocol)
	}
	if !has12 && !has13 {
		return 0, 0, errors.New("ssl.enabled.protocols and ssl.protocol leave neither TLSv1.2 nor TLSv1.3, which kmend speaks")
	}
	lowest, newest = tls.VersionTLS12, tls.VersionTLS13
	if !has12 {
		lowest = newest
	} else if !has13 {
		newest = lowest
	}
	return lowest, newest, nil
}

// HasIdentity reports whether there is a client certificate.
func (c *Config) HasIdentity() bool { return c.identity != nil }

// For returns the configuration for connections to one host name or address.
func (c *Config) For(host string) *tls.Config {
	conf := &tls.Config{
		ServerName: host, MinVersion: c.lowest, MaxVersion: c.newest,
		// Go's own check cannot leave out just the host name, nor read a common name as Java does.
		InsecureSkipVerify: true,
		VerifyConnection:   func(s tls.ConnectionState) error { return c.verify(s.PeerCertificates, host) },
	}
	if c.identity != nil {
		conf.Certificates = []tls.Certificate{*c.identity}
	}
	return conf
}

func (c *Config) verify(chain []*x509.Certificate, host string) error {
	if len(chain) == 0 {
		return errors.New("the server sent no certificate")
	}
	leaf, options := *chain[0], x509.VerifyOptions{Roots: c.roots, Intermediates: x509.NewCertPool()}
	for _, cert := range chain[1:] {
		options.Intermediates.AddCert(cert)
	}
	if _, err := chain[0].Verify(options); err != nil {
		return fmt.Errorf("the server's certificate is not trusted (%w); check that ssl.truststore.location holds its CA", err)
	}
	if c.anyHost {
		return nil
	}
	if len(leaf.DNSNames) == 0 && net.ParseIP(host) == nil {
		leaf.DNSNames = []string{leaf.Subject.CommonName}
	}
	if err := leaf.VerifyHostname(host); err != nil {
		return fmt.Errorf("the server's certificate is for another host (%w); use a name that it holds, or set %s to nothing", err, hostCheckKey)
	}
	return nil
}
