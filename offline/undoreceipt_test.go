package offline

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/internal/findings"
	"github.com/kmend/kmend/internal/receipt"
	"github.com/kmend/kmend/internal/testlog"
	"github.com/kmend/kmend/internal/wiring"
)

func TestAnUndoOutdatesEarlierReceipts(t *testing.T) {
	t.Parallel()
	dir, out := testlog.Unpack(t, "kafka-4.4"), t.TempDir()
	backup, path := filepath.Join(out, "backup"), filepath.Join(out, "receipt.json")
	rewrite := func() []byte {
		mustRewrite(t, backedUp(t, RewriteOptions{Source: Source{DataDirs: []string{dir}}, Chain: destroy, Receipt: ReceiptOptions{Path: path}}, backup, "orders-none"))
		return contentOf(t, path)
	}
	wantGaps := func(want string, receipts ...[]byte) {
		t.Helper()
		if got, err := gapsOf(t, receipts...); got != want || err != nil {
			t.Errorf("got %q, %v; want %q", got, err, want)
		}
	}
	edited := func(text []byte, edit func(*receipt.Receipt)) []byte {
		r := new(receipt.Receipt)
		testlog.Must(t, json.Unmarshal(text, r))
		edit(r)
		text, err := json.Marshal(r)
		testlog.Must(t, err)
		return text
	}
	first := rewrite()
	wantGaps("", first)
	edited(first, func(r *receipt.Receipt) {
		if filepath.Base(r.Backup) != "backup" {
			t.Errorf("the receipt names the backup %q", r.Backup)
		}
	})

	asked := wiring.Undo{Path: backup, Receipt: receipt.Options{Path: filepath.Join(out, "undo.json")}}
	declined := asked
	declined.Confirm = func(findings.Undone) (bool, error) { return false, nil }
	_, _, err := tryUndo(t, realDisk, dir, declined)
	if _, statErr := os.Stat(asked.Receipt.Path); !errors.Is(err, explain.ErrRefused) || statErr == nil {
		t.Errorf("an undo that was declined: %v, and a receipt: %t", err, statErr == nil)
	}
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	if err := undoOn(cancelled, realDisk, Source{DataDirs: []string{dir}}, &asked); !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
	wantGaps("undone", first, contentOf(t, asked.Receipt.Path))

	var undo []byte
	for range 2 { // the second finds every batch back already
		_, _, err = tryUndo(t, realDisk, dir, asked)
		testlog.Must(t, err)
		undo = contentOf(t, asked.Receipt.Path)
		wantGaps("undone", first, undo)
	}
	wantGaps("undone", undo)
	edited(undo, func(r *receipt.Receipt) {
		// Release 1 reads version 1, and makes a gap of a receipt without a cluster.
		if r.Version != 1 || r.Cluster != nil || r.Outcome != findings.Matches {
			t.Errorf("%+v", r)
		}
	})
	wantGaps("", first, edited(undo, func(r *receipt.Receipt) { r.Undone = &findings.Undone{Left: 1} }))

	second := rewrite()
	wantGaps("", first, undo, second)
	wantGaps("undone", undo, edited(second, func(r *receipt.Receipt) { r.Started = r.Started.Add(-time.Hour) }))
	wantGaps("undone", second, edited(undo, func(r *receipt.Receipt) { r.LogDirs[0].NodeID = "9" }))
}
