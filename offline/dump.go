package offline

import (
	"context"

	"github.com/kmend/kmend/host"
)

// DumpOptions configure [Dump].
type DumpOptions struct {
	Source
	// OnRecords gets the selected records by topic, partition and file. They are
	// valid only during the call. Its error ends the dump.
	OnRecords func([]host.Record) error
}

// Dump hands over the selected records as they lie on disk, aborted and deleted
// ones too. It changes nothing and is safe beside a running broker.
func Dump(ctx context.Context, o DumpOptions) (Summary, error) {
	r, err := openRun(o.Source)
	if err != nil {
		return Summary{}, err
	}
	r.readOnly, r.workers = true, 1 // one worker keeps the order
	err = r.read(ctx, func() visitor { return &dumper{run: r, onRecords: o.OnRecords} })
	return r.report.result(), err
}

type dumper struct {
	*run
	onRecords func([]host.Record) error
	picker    picker
}

func (d *dumper) chunk(ctx context.Context, v visit) error {
	defer d.picker.reset()
	records, visited, err := d.picker.pick(ctx, d.run, v, nil)
	if err != nil {
		return err
	}
	d.report.count(v.file, Counts{Visited: visited, Matched: int64(len(records))})
	if len(records) == 0 {
		return nil
	}
	return d.onRecords(records)
}

func (*dumper) endFile(context.Context, *segmentFile) error { return nil }
