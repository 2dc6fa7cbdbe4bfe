package scan

import (
	"context"

	"github.com/kmend/kmend/host"
	"github.com/kmend/kmend/internal/findings"
	"github.com/kmend/kmend/internal/segment"
)

// Dumper is the worker of a dump: it hands over the selected records.
type Dumper struct {
	run       Run
	onRecords func([]host.Record) error
	picker    *Picker
}

// NewDumper returns a worker. The records that onRecords gets are valid only
// during the call, and its error ends the dump.
func NewDumper(run Run, onRecords func([]host.Record) error) *Dumper {
	return &Dumper{run: run, onRecords: onRecords, picker: NewPicker(run)}
}

// Visit hands over the selected records of a chunk.
func (d *Dumper) Visit(ctx context.Context, unit *findings.Unit, chunk *segment.Chunk) error {
	defer d.picker.Release()
	picked, err := d.picker.Pick(ctx, unit, chunk, nil)
	if err != nil {
		return err
	}
	for _, index := range picked.Indexes {
		picked.Fates[index] = findings.Found
	}
	d.run.Report.Enter(unit, chunk.Records, picked.Fates)
	if len(picked.Records) == 0 {
		return nil
	}
	return d.onRecords(picked.Records)
}
