package tlsconfig

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/youmark/pkcs8"
)

// Stores that keytool wrote meet a real broker in the end-to-end tests.

var key = ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))

func selfSigned(t testing.TB, life time.Duration, commonName string, names ...string) (*x509.Certificate, string) {
	template := &x509.Certificate{Subject: pkix.Name{CommonName: commonName}, DNSNames: names, NotAfter: time.Now().Add(life)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		t.Fatal(err)
	}
	cert, err := x509.ParseCertificate(der)
	if err != nil {
		t.Fatal(err)
	}
	return cert, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))
}

func encryptedKey(t testing.TB) string {
	der, err := pkcs8.MarshalPrivateKey(key, []byte("hunter2"), nil)
	if err != nil {
		t.Fatal(err)
	}
	return string(pem.EncodeToMemory(&pem.Block{Type: "ENCRYPTED PRIVATE KEY", Bytes: der}))
}

func TestACommonNameCountsOnlyWithoutOtherNames(t *testing.T) {
	for _, c := range []struct {
		commonName, name, host string
		ok                     bool
	}{
		{"kafka", "", "kafka", true},
		{"kafka", "", "other", false},
		{"kafka", "other", "kafka", false},
		{"127.0.0.1", "", "127.0.0.1", false},
	} {
		cert, text := selfSigned(t, time.Hour, c.commonName, strings.Fields(c.name)...)
		config, err := New(map[string]string{"ssl.truststore.certificates": text})
		if err != nil {
			t.Fatal(err)
		}
		if err := config.verify([]*x509.Certificate{cert}, c.host); (err == nil) != c.ok {
			t.Errorf("%+v: %v", c, err)
		}
	}
}

func TestFaultsNameTheirSetting(t *testing.T) {
	_, cert := selfSigned(t, time.Hour, "a")
	_, expired := selfSigned(t, -time.Hour, "a")
	private, inUTF16 := encryptedKey(t), filepath.Join(t.TempDir(), "ca.pem")
	if err := os.WriteFile(inUTF16, []byte("\xff\xfe"+strings.Join(strings.Split(cert, ""), "\x00")+"\x00"), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct{ key, value, want string }{
		{"ssl.keystore.type", "PEM", ""},
		{"ssl.keystore.key", strings.ReplaceAll(private, "\n", "\r\n"), ""},
		{"ssl.keystore.key", strings.ReplaceAll(private, "\n", `\n`), ""},
		{"ssl.truststore.location", inUTF16, ""},
		{"ssl.truststore.certificates", cert + cert[:100], "lacks its -----END line"},
		{"ssl.key.password", "hunter2x", "check ssl.key.password"},
		{"ssl.keystore.key", "", "0 private keys"},
		{"ssl.keystore.certificate.chain", "", "no certificate for its private key"},
		{"ssl.keystore.certificate.chain", expired, "expired"},
		{"ssl.keystore.location", "x", "remove one"},
		{"ssl.truststore.location", "/no/such", "no such file"},
		{"ssl.truststore.location", "/dev/zero", "limit"},
		{"ssl.truststore.certificates", "hunter2", "not JKS, PKCS12 or PEM"},
		{"ssl.truststore.certificates", private, "holds no certificate"},
		{"ssl.enabled.protocols", "TLSv1.1", "neither"},
		{"ssl.endpoint.identification.algorithm", "ldap", "must be https"},
	} {
		settings := map[string]string{"ssl.keystore.key": private, "ssl.key.password": "hunter2", "ssl.keystore.certificate.chain": cert}
		settings[c.key] = c.value
		config, err := New(settings)
		if c.want == "" && (err != nil || !config.HasIdentity()) ||
			c.want != "" && (err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "hunter2")) {
			t.Errorf("%s: got %v, want %q", c.key, err, c.want)
		}
	}
}

func FuzzPEM(f *testing.F) {
	_, cert := selfSigned(f, time.Hour, "a")
	f.Add([]byte(cert + encryptedKey(f)))
	f.Fuzz(func(t *testing.T, text []byte) {
		if s, _ := decodePEM(text, passwords{}); len(s.keys) > 0 {
			t.Error("a trust store gave a key")
		}
	})
}
