package main

import (
	"bytes"
	"encoding/pem"
	"errors"
	"io"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	imagefile "github.com/google/go-containerregistry/pkg/v1/tarball"
	"golang.org/x/crypto/x509roots/fallback/bundle"
)

// writeImage writes an image of one layer and no base, as "docker save" would.
func writeImage(r release, w io.Writer) error {
	// A version may hold a plus, and a tag may not.
	tag, err := name.NewTag("kmend:" + strings.ReplaceAll(r.version, "+", "_"))
	if err != nil {
		return err
	}
	root, err := imageRoot(r)
	if err != nil {
		return err
	}
	layer, err := imagefile.LayerFromOpener(func() (io.ReadCloser, error) {
		return io.NopCloser(bytes.NewReader(root)), nil
	}, imagefile.WithCompressedCaching)
	if err != nil {
		return err
	}
	image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS: r.os, Architecture: r.arch, Created: v1.Time{Time: r.date}, RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{
			Entrypoint: []string{"kmend"},
			Env:        []string{"PATH=/usr/local/bin"},
			User:       "65532:65532", // a number, so that Kubernetes can check runAsNonRoot
			Labels: map[string]string{
				"org.opencontainers.image.title":       "kmend",
				"org.opencontainers.image.description": summary,
				"org.opencontainers.image.version":     r.version,
				"org.opencontainers.image.licenses":    license,
			},
		},
	})
	if err != nil {
		return err
	}
	if image, err = mutate.Append(image, mutate.Addendum{Layer: layer, History: v1.History{Created: v1.Time{Time: r.date}}}); err != nil {
		return err
	}
	return imagefile.Write(tag, image, w)
}

// imageRoot returns a tar of the programs, their licences, certificate
// authorities, and a /tmp for the plugins' sockets.
func imageRoot(r release) ([]byte, error) {
	var root bytes.Buffer
	t := newTarball(&root, r.date)
	for _, f := range r.files {
		if f.isProgram() || strings.Contains(f.name, "LICENSE") {
			if err := t.copy("usr/local", f); err != nil {
				return nil, err
			}
		}
	}
	err := errors.Join(t.add("etc/ssl/certs/ca-certificates.crt", 0o644, authorities()), t.folder("tmp", 0o1777), t.Close())
	return root.Bytes(), err
}

// authorities returns Mozilla's roots, without those that it trusts only under
// a condition, which PEM cannot express.
func authorities() (text []byte) {
	for root := range bundle.Roots() {
		if root.Constraint == nil {
			text = append(text, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate})...)
		}
	}
	return text
}
