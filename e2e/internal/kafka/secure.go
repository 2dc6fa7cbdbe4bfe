package kafka

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"net"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/kmend/kmend/e2e/internal/suite"
)

// Identity is a certificate with its key.
type Identity struct {
	Cert *x509.Certificate
	Key  *ecdsa.PrivateKey
}

// NewIdentity returns an identity that issuer has signed, or a CA if that is nil.
// It is valid for the given addresses.
func NewIdentity(t testing.TB, name string, issuer *Identity, addresses ...net.IP) *Identity {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	suite.Must(t, err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(24 * time.Hour),
		IPAddresses: addresses, IsCA: issuer == nil, BasicConstraintsValid: true,
	}
	if issuer == nil {
		issuer = &Identity{template, key}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, issuer.Cert, key.Public(), issuer.Key)
	suite.Must(t, err)
	cert, err := x509.ParseCertificate(der)
	suite.Must(t, err)
	return &Identity{cert, key}
}

// CertPEM returns the certificate as text.
func (id *Identity) CertPEM() string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: id.Cert.Raw}))
}

// KeyPEM returns the key as text.
func (id *Identity) KeyPEM(t testing.TB) string {
	der, err := x509.MarshalPKCS8PrivateKey(id.Key)
	suite.Must(t, err)
	return string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}))
}

// AddSCRAMUser gives a user a password for both SCRAM mechanisms.
func (b *Broker) AddSCRAMUser(t testing.TB, user, password string) {
	t.Helper()
	client := b.Client(t)
	defer client.Close()
	for _, mechanism := range []kadm.ScramMechanism{kadm.ScramSha256, kadm.ScramSha512} {
		altered, err := kadm.NewClient(client).AlterUserSCRAMs(patient(t), nil,
			[]kadm.UpsertSCRAM{{User: user, Mechanism: mechanism, Iterations: 4096, Password: password}})
		suite.Must(t, errors.Join(err, altered.Error()))
	}
}

// Allow creates ACLs, and waits until the broker has them.
func (b *Broker) Allow(t testing.TB, user string, acls *kadm.ACLBuilder) {
	t.Helper()
	client := b.Client(t)
	defer client.Close()
	admin := kadm.NewClient(client)
	acls = acls.Allow("User:" + user).AllowHosts("*")
	created, err := admin.CreateACLs(patient(t), acls)
	for _, each := range created {
		err = errors.Join(err, each.Err)
	}
	suite.Must(t, err)
	suite.Eventually(t, "the ACLs", func() bool {
		described, err := admin.DescribeACLs(patient(t), acls)
		suite.Must(t, err)
		return len(described) > 0 && len(described[len(described)-1].Described) > 0
	})
}
