package offline

import (
	"context"

	"github.com/kmend/kmend/host"
	"github.com/kmend/kmend/internal/findings"
	"github.com/kmend/kmend/internal/scan"
	"github.com/kmend/kmend/offline/internal/logdir"
	"github.com/kmend/kmend/offline/internal/walk"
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
	source, _, err := o.open(logdir.DiscoverForReading, findings.Show, nil)
	if err != nil {
		return Summary{}, err
	}
	// One worker keeps the records in order.
	walker := &walk.Walker{Source: source, Mode: walk.Mode{Workers: 1, Unlocked: true, Exhaustive: source.Run.Selector.ByContent()}}
	p, err := read(ctx, walker, nil, func() scan.Visitor { return scan.NewDumper(source.Run, o.output()) })
	_, summary := end(source, p, err)
	return summary, err
}
