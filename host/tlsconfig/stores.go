package tlsconfig

import (
	"bytes"
	"cmp"
	"crypto"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"slices"
	"time"

	"github.com/kmend/kmend/sdk/textfile"
)

// maxStore is many times the size of all public CAs together.
const maxStore = 16 << 20

// A store is what a key store, a trust store or PEM text holds.
type store struct {
	certs []*x509.Certificate
	keys  []any
}

// passwords opens a store. Keys are left unread unless withKeys is set.
type passwords struct {
	storeKey   string // the setting that gives store
	store, key string
	withKeys   bool
}

func trusted(settings map[string]string) (*x509.CertPool, error) {
	const passwordKey = "ssl.truststore.password"
	s, from, err := load(settings, passwords{storeKey: passwordKey, store: settings[passwordKey]}, "ssl.truststore.location", "ssl.truststore.certificates")
	if err != nil || from == "" {
		return nil, err
	}
	if len(s.certs) == 0 {
		return nil, fmt.Errorf("%s holds no certificate; give the store with the brokers' CA", from)
	}
	pool := x509.NewCertPool()
	for _, cert := range s.certs {
		pool.AddCert(cert)
	}
	return pool, nil
}

func identity(settings map[string]string) (*tls.Certificate, error) {
	const passwordKey = "ssl.keystore.password"
	p := passwords{passwordKey, settings[passwordKey], cmp.Or(settings["ssl.key.password"], settings[passwordKey]), true}
	s, from, err := load(settings, p, "ssl.keystore.location", "ssl.keystore.key", "ssl.keystore.certificate.chain")
	if err != nil || from == "" {
		return nil, err
	}
	if len(s.keys) != 1 {
		return nil, fmt.Errorf("%s holds %d private keys; give a store with just the client's", from, len(s.keys))
	}
	signer, ok := s.keys[0].(crypto.Signer)
	if !ok {
		return nil, fmt.Errorf("%s holds a kind of key that TLS cannot sign with; use RSA, EC or Ed25519", from)
	}
	// A store lists its CAs and the key's own certificate in any order.
	leaf := find(s.certs, func(c *x509.Certificate) bool {
		public, ok := c.PublicKey.(interface{ Equal(crypto.PublicKey) bool })
		return ok && public.Equal(signer.Public())
	})
	if leaf == nil {
		return nil, fmt.Errorf("%s holds no certificate for its private key; add it", from)
	}
	if time.Now().After(leaf.NotAfter) {
		return nil, fmt.Errorf("the client certificate in %s expired on %s; renew it", from, leaf.NotAfter.Format(time.DateOnly))
	}
	id := &tls.Certificate{PrivateKey: signer, Leaf: leaf}
	for cert := leaf; cert != nil && len(id.Certificate) < len(s.certs); {
		id.Certificate = append(id.Certificate, cert.Raw)
		cert = find(s.certs, func(c *x509.Certificate) bool { return !c.Equal(cert) && bytes.Equal(c.RawSubject, cert.RawIssuer) })
	}
	return id, nil
}

func find(certs []*x509.Certificate, is func(*x509.Certificate) bool) *x509.Certificate {
	if i := slices.IndexFunc(certs, is); i >= 0 {
		return certs[i]
	}
	return nil
}

// load reads a store from the file of one key, or from the PEM text of others.
// from names the source for messages, and is empty if none is set.
func load(settings map[string]string, p passwords, fileKey string, textKeys ...string) (s store, from string, err error) {
	var content []byte
	for _, key := range textKeys {
		if settings[key] != "" {
			content, from = append(content, settings[key]+"\n"...), cmp.Or(from, key)
		}
	}
	switch path := settings[fileKey]; {
	case path != "" && from != "":
		return s, from, fmt.Errorf("both %s and %s are set; remove one", fileKey, from)
	case path != "":
		from = fmt.Sprintf("%s %q", fileKey, path)
		content, err = textfile.Read(path, maxStore)
	case from == "":
		return s, "", nil
	}
	if err == nil {
		s, err = decode(content, p)
	}
	if err != nil {
		err = fmt.Errorf("%s: %w", from, err)
	}
	return s, from, err
}
