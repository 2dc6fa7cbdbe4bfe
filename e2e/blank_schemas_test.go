package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/kmend/kmend/e2e/internal/kmend"
	"github.com/kmend/kmend/e2e/internal/suite"
)

func TestBlanksFollowAJSONSchemasReferences(t *testing.T) {
	t.Parallel()
	const (
		person  = `{"$id":"https://shop.test/person","properties":{"home":{"$ref":"types/Address.json#/definitions/home"}}}`
		address = `{"definitions":{"home":{"properties":{"zip":{"pattern":"^[A-Z]\\d$"}}}}}`
		prefix  = "\x00\x00\x00\x00\x02"
	)
	dir := t.TempDir()
	suite.Must(t, os.Mkdir(filepath.Join(dir, "types"), 0o755))
	suite.Must(t, os.WriteFile(filepath.Join(dir, "2.json"), []byte(person), 0o644))
	suite.Must(t, os.WriteFile(filepath.Join(dir, "types", "Address.json"), []byte(address), 0o644))
	registry := srfake.New()
	t.Cleanup(registry.Close)
	registry.SeedSchema("address", 1, 1, sr.Schema{Type: sr.TypeJSON, Schema: address})
	registry.SeedSchema("people-value", 1, 2, sr.Schema{
		Type: sr.TypeJSON, Schema: person, References: []sr.SchemaReference{{Name: "types/Address.json", Subject: "address", Version: 1}},
	})

	for _, source := range [][]string{{"--schema-dir", dir}, {"--schema-registry", registry.URL()}} {
		got := blanked(t, kmend.Install(t), erasing(), [][]byte{[]byte(prefix + `{"home":{"zip":"B7"}}`)}, source...)
		if string(got[0]) != prefix+`{"home":{"zip":"X0"}}` {
			t.Errorf("with %s: got %q", source[0], got[0])
		}
	}
}
