package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kmend/kmend/e2e/internal/kafka"
	"github.com/kmend/kmend/e2e/internal/kmend"
	"github.com/kmend/kmend/e2e/internal/suite"
)

func TestMisspeltNamesSuggestTheNearest(t *testing.T) {
	example, err := os.ReadFile(suite.Root(t, "examples", "strip-null.json"))
	suite.Must(t, err)
	misspelt := func(right, wrong string) []string {
		path := filepath.Join(t.TempDir(), "connector.json")
		suite.Must(t, os.WriteFile(path, []byte(strings.Replace(string(example), right, wrong, 1)), 0o644))
		return []string{"--config", path}
	}

	for _, c := range []struct {
		wrong, nearest string
		flags          []string
	}{
		{"destroi", "destroy", []string{"--updater", "destroi"}},
		{"strip-nil", "strip-null", []string{"--updater-class", "strip-nil"}},
		{"blank.chr", "blank.char", []string{"--updater", "destroy", "--set", "blank.chr=x"}},
		{"feilds", "fields", misspelt("replaceD.fields", "replaceD.feilds")},
		{"NulTransform", "StripUnicodeNullTransform", misspelt("NullTransform", "NulTransform")},
		{"tasks.mx", "tasks.max", []string{"--updater", "destroy", "--property", "tasks.mx=2"}},
	} {
		t.Run(c.wrong+"/rewrite", func(t *testing.T) {
			t.Parallel()
			dir, _ := onlyPartition(t, "orders-none-0")
			files := kafka.Snapshot(t, dir)
			kmend.Run(t, 2, oneBatch(dir, c.flags...)...).Says(c.wrong, c.nearest)
			untouched(t, dir, files)
		})
		t.Run(c.wrong+"/stream", func(t *testing.T) {
			t.Parallel()
			pipe := newPipe(t, 1)
			kmend.Run(t, 2, append(pipe.stream("--until-end"), c.flags...)...).Says(c.wrong, c.nearest)
			if len(pipe.broker.EndOffsets(t, pipe.to)) > 0 {
				t.Error("the output topic was created")
			}
		})
	}
}

func TestMisspeltTopicOnDisk(t *testing.T) {
	t.Parallel()
	dir, _ := onlyPartition(t, "orders-none-0")
	kmend.Run(t, 2, "rewrite", "--data-dir", dir, "--topic", "order-none", "--updater", "destroy-value").Says("orders-none")
}
