package journal

import (
	"bytes"
	"errors"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/internal/testlog"
	"github.com/kmend/kmend/offline/internal/logdir"
	"github.com/kmend/kmend/offline/internal/vfs"
)

func TestABackupOfANewerVersionIsRefused(t *testing.T) {
	for line, want := range map[string]string{
		"kmend backup 2\n":  "version 2, which needs a newer kmend",
		"kmend backup 10\n": "version 10, which needs a newer kmend",
		"kmend backup 0\n":  "damaged",
		"kmend repair 2\n":  "damaged",
		"kmend backup 2":    "damaged",
	} {
		file := bytes.Replace(backupOf(changesBody(nil, 1)), []byte(backupMagic), []byte(line), 1)
		if _, err := ReadBackup(bytes.NewReader(file), int64(len(file)), "b"); !errors.Is(err, explain.ErrRefused) || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: %v", line, err)
		}
	}
}

func TestAJournalOfANewerVersionIsLeftToItsKmend(t *testing.T) {
	dir := &logdir.Dir{Path: t.TempDir()}
	testlog.Write(t, filepath.Join(dir.Path, Interlock, repairName), []byte("kmend repair 2\n"))
	_, err := Recover(vfs.OS{}, []*logdir.Dir{dir})
	if !errors.Is(err, explain.ErrRefused) || !strings.HasSuffix(err.Error(), "with the kmend that wrote it") || !Pending(dir) {
		t.Error(err)
	}
}
