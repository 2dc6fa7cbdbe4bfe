package scan

import (
	"context"
	"fmt"

	"github.com/kmend/kmend/host"
	"github.com/kmend/kmend/internal/decode"
	"github.com/kmend/kmend/internal/findings"
	"github.com/kmend/kmend/internal/segment"
	"github.com/kmend/kmend/sdk/wire"
)

// DumpOutput takes the selected records of a chunk, which are valid only during
// the call. It returns those that it was to decode and could not. Its error ends the dump.
type DumpOutput func(ctx context.Context, schemas *host.Schemas, records []host.Record) ([]*decode.UndecodableError, error)

// Undecoded returns an output that gives the records to a function as they are.
func Undecoded(onRecords func([]host.Record) error) DumpOutput {
	return func(_ context.Context, _ *host.Schemas, records []host.Record) ([]*decode.UndecodableError, error) {
		return nil, onRecords(records)
	}
}

// Lines writes records as JSON Lines.
type Lines struct {
	Write func([]byte) error
	// Decode adds each key and value as JSON.
	Decode bool
}

// Output is a [DumpOutput].
func (l Lines) Output(ctx context.Context, schemas *host.Schemas, records []host.Record) ([]*decode.UndecodableError, error) {
	if !l.Decode {
		return nil, l.Write(wire.AppendLines(nil, records...))
	}
	lines, undecodable, err := decode.AppendLines(ctx, nil, schemas, records...)
	if err != nil {
		return nil, err
	}
	return undecodable, l.Write(lines)
}

// Dumper is the worker of a dump: it hands over the selected records.
type Dumper struct {
	run    Run
	output DumpOutput
	picker *Picker
}

// NewDumper returns a worker.
func NewDumper(run Run, output DumpOutput) *Dumper {
	return &Dumper{run: run, output: output, picker: NewPicker(run)}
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
	undecodable, err := d.output(ctx, d.run.Schemas, picked.Records)
	if len(undecodable) > 0 {
		first := undecodable[0]
		d.run.Report.Problem(RecordProblem(unit, chunk, picked.Indexes[first.Index], findings.Undecodable, fmt.Sprintf(
			"%d of the records from here on cannot be decoded, and are printed only as they are stored; of the first, %v", len(undecodable), first)))
	}
	return err
}
