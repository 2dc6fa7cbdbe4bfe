package receipt

import (
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"strings"

	"github.com/kmend/kmend/internal/outfile"
)

// Target is a file that is ready to take a receipt or a report.
type Target struct {
	file    *os.File
	created bool
}

// ReportKind stands in quotes within the first 64 bytes of a report, as a receipt's kind does in a receipt.
const ReportKind = "kmend-report"

// ReserveReport opens the file for the report on some receipts. Only an earlier report is replaced.
func ReserveReport(path string, all []Filed) (*Target, error) {
	var logDirs []string
	for _, f := range all {
		for _, dir := range f.Receipt.LogDirs {
			if f.Receipt.clusterID() != "" || f.Receipt.IsUndo() { // other runs may have read a loose folder, on which no broker starts
				logDirs = append(logDirs, dir.Path)
			}
		}
	}
	return reserve(path, logDirs, ReportKind)
}

// reserve opens a file, so that a path that cannot be written is known
// before the run. It refuses to replace a file of another kind, and to
// write within a log dir, where a file of the wrong owner stops the broker.
func reserve(path string, logDirs []string, fileKind string) (*Target, error) {
	own := outfile.Kind{Name: "a " + strings.TrimPrefix(fileKind, "kmend-"), Mark: `"` + fileKind + `"`}
	err := own.Check(path, logDirs)
	if err != nil {
		return nil, err
	}
	t := &Target{created: true}
	if t.file, err = os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o644); errors.Is(err, fs.ErrExist) {
		t.created = false
		t.file, err = os.OpenFile(path, os.O_RDWR, 0)
	}
	if err != nil {
		return nil, outfile.Bare(err)
	}
	return t, nil
}

// Abandon leaves the path as it was found.
func (t *Target) Abandon() {
	_ = t.file.Close() // nothing was written
	if t.created {
		_ = os.Remove(t.file.Name()) // an empty file is no receipt
	}
}

func (t *Target) writeReceipt(r Receipt) error {
	r.Kind = kind
	r.Version = version
	return t.Write(func(w io.Writer) error {
		encoder := json.NewEncoder(w)
		encoder.SetIndent("", " ")
		return encoder.Encode(r)
	})
}

// Write stores durably what fill writes, and closes the file.
func (t *Target) Write(fill func(io.Writer) error) error {
	return errors.Join(t.file.Truncate(0), fill(t.file), t.file.Sync(), t.file.Close())
}
