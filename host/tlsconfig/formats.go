package tlsconfig

import (
	"bytes"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/pavlo-v-chernykh/keystore-go/v4"
	"github.com/youmark/pkcs8"
	"software.sslmate.com/src/go-pkcs12"

	"github.com/kmend/kmend/sdk/textfile"
)

const (
	derSequence = 0x30
	pemBegin    = "-----BEGIN "
)

var errKeyPassword = errors.New("the private key cannot be opened; check ssl.key.password")

func (p passwords) wrong() error {
	return fmt.Errorf("the password is wrong or missing, or the file is damaged; check %s", p.storeKey)
}

func decode(content []byte, p passwords) (store, error) {
	text, _ := textfile.Decode(content) // nil for a binary store
	switch {
	case bytes.HasPrefix(content, []byte{0xfe, 0xed, 0xfe, 0xed}):
		return decodeJKS(content, p)
	case bytes.Contains(text, []byte(pemBegin)):
		return decodePEM(text, p)
	case len(content) > 0 && content[0] == derSequence:
		if certs, err := x509.ParseCertificates(content); err == nil {
			return store{certs: certs}, nil
		}
		return decodePKCS12(content, p)
	}
	return store{}, errors.New("it is not JKS, PKCS12 or PEM; convert it with keytool or openssl")
}

func decodeJKS(content []byte, p passwords) (s store, err error) {
	jks := keystore.New(keystore.WithOrderedAliases())
	// Like Java, take a store without its password as it is: that only guards a digest, which is read last.
	if err := jks.Load(bytes.NewReader(content), []byte(p.store)); err != nil && (p.store != "" || !strings.Contains(err.Error(), "invalid digest")) {
		return s, p.wrong()
	}
	var certs []keystore.Certificate
	for _, alias := range jks.Aliases() {
		if entry, err := jks.GetTrustedCertificateEntry(alias); err == nil {
			certs = append(certs, entry.Certificate)
			continue
		}
		chain, err := jks.GetPrivateKeyEntryCertificateChain(alias)
		if err != nil {
			return s, err
		}
		if certs = append(certs, chain...); !p.withKeys {
			continue
		}
		entry, err := jks.GetPrivateKeyEntry(alias, []byte(p.key))
		if err != nil {
			return s, errKeyPassword
		}
		if err := s.addKey(x509.ParsePKCS8PrivateKey(entry.PrivateKey)); err != nil {
			return s, err
		}
	}
	for _, cert := range certs {
		if err := s.addCert(cert.Content); err != nil {
			return s, err
		}
	}
	return s, nil
}

func decodePKCS12(content []byte, p passwords) (store, error) {
	certs, trustErr := pkcs12.DecodeTrustStore(content, p.store)
	if trustErr == nil {
		return store{certs: certs}, nil
	}
	key, cert, certs, err := pkcs12.DecodeChain(content, p.store)
	switch {
	case errors.Is(err, pkcs12.ErrIncorrectPassword), errors.Is(err, pkcs12.ErrDecryption):
		return store{}, p.wrong()
	case err != nil && p.withKeys:
		return store{}, fmt.Errorf("%w; export the key and its certificates as PEM", err)
	case err != nil:
		return store{}, fmt.Errorf("%w; export the certificates as PEM", trustErr)
	}
	return store{append(certs, cert), []any{key}}, nil
}

// pemBlock is looser than encoding/pem: in a properties file, a block is all on one line.
var pemBlock = regexp.MustCompile(`(?s)-----BEGIN ([A-Z0-9 .#]+)-----(.*?)-----END [A-Z0-9 .#]+-----`)

// spelledLineEnds are left in a block that was copied out of JSON.
var spelledLineEnds = strings.NewReplacer(`\n`, "", `\r`, "")

func decodePEM(content []byte, p passwords) (s store, err error) {
	blocks := pemBlock.FindAllSubmatch(content, -1)
	if len(blocks) != bytes.Count(content, []byte(pemBegin)) {
		return s, errors.New("a block lacks its -----END line, or its -----BEGIN line is damaged; copy it again")
	}
	for _, m := range blocks {
		kind := string(m[1])
		if isKey := strings.HasSuffix(kind, "PRIVATE KEY"); kind != "CERTIFICATE" && (!isKey || !p.withKeys) {
			continue
		}
		if block, _ := pem.Decode(m[0]); block != nil && len(block.Headers) > 0 {
			return s, errors.New("its key has OpenSSL's old encryption; convert it with openssl pkcs8 -topk8")
		}
		der, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(spelledLineEnds.Replace(string(m[2]))), ""))
		if err != nil {
			return s, fmt.Errorf("a %s block is not base64; copy it again", kind)
		}
		if err := s.addBlock(kind, der, p); err != nil {
			return s, err
		}
	}
	return s, nil
}

func (s *store) addBlock(kind string, der []byte, p passwords) error {
	switch kind {
	case "CERTIFICATE":
		return s.addCert(der)
	case "RSA PRIVATE KEY":
		return s.addKey(x509.ParsePKCS1PrivateKey(der))
	case "EC PRIVATE KEY":
		return s.addKey(x509.ParseECPrivateKey(der))
	case "ENCRYPTED PRIVATE KEY":
		key, err := decryptKey(der, p.key)
		if err != nil {
			return fmt.Errorf("%w; if that is right, encrypt the key anew with openssl pkcs8 -topk8 -v2 aes256", errKeyPassword)
		}
		return s.addKey(key, nil)
	}
	return s.addKey(x509.ParsePKCS8PrivateKey(der))
}

func decryptKey(der []byte, password string) (key any, err error) {
	defer func() {
		if recover() != nil { // the library does not check the lengths that it gives to the cipher
			err = errKeyPassword
		}
	}()
	return pkcs8.ParsePKCS8PrivateKey(der, []byte(password))
}

func (s *store) addCert(der []byte) error {
	cert, err := x509.ParseCertificate(der)
	if err != nil {
		return fmt.Errorf("a certificate cannot be read: %w", err)
	}
	s.certs = append(s.certs, cert)
	return nil
}

func (s *store) addKey(key any, err error) error {
	if err != nil {
		return errors.New("the private key is damaged, or is not RSA, EC or Ed25519")
	}
	s.keys = append(s.keys, key)
	return nil
}
