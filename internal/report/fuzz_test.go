package report

import (
	"encoding/json"
	"path/filepath"
	"testing"

	"github.com/kmend/kmend/internal/receipt"
	"github.com/kmend/kmend/internal/testlog"
)

// Whatever passes for a receipt gives a page that passes the checks of render.
func FuzzPage(f *testing.F) {
	scan, _ := json.Marshal(onDisk("scan", 1, 2, 0, 5)) // plain fields cannot fail
	rewrite, _ := json.Marshal(onDisk("rewrite", 1, 2, 1, 5))
	f.Add(scan, rewrite)
	folder := f.TempDir()
	f.Fuzz(func(t *testing.T, first, second []byte) {
		paths := []string{filepath.Join(folder, "1.json"), filepath.Join(folder, "2.json")}
		testlog.Write(t, paths[0], first)
		testlog.Write(t, paths[1], second)
		if all, err := receipt.ReadAll(paths); err == nil {
			render(t, Input{Receipts: all, Coverage: receipt.Cover(all)})
		}
	})
}
