package offline

import (
	"context"

	"github.com/kmend/kmend/host/locate"
	"github.com/kmend/kmend/internal/findings"
	"github.com/kmend/kmend/internal/scan"
	"github.com/kmend/kmend/offline/internal/logdir"
	"github.com/kmend/kmend/offline/internal/walk"
)

// ScanOptions configure [Scan].
type ScanOptions struct {
	Source
	// Chain, if set, narrows the matches to the records that it would change or drop.
	Chain Chain
	// OnMatch is called for each match, file by file, in an order that does not
	// depend on timing unless a great many matches would have to wait for it.
	OnMatch func(Match)
	Receipt ReceiptOptions
}

// Match says where a selected record is, and never what it holds.
type Match struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Offset    int64  `json:"offset"`
	// Timestamp is in milliseconds, or -1.
	Timestamp int64  `json:"timestamp"`
	File      string `json:"file"`
	// Where are the places that the chain would change, or else those that hold
	// a secret, a listed value or a selected key.
	Where []locate.Place `json:"where"`
}

// Scan finds the selected records, in Kafka's own topics too. It changes nothing
// and is safe beside a running broker.
//
// Without an error, and with neither matches nor problems in the summary, no
// record that the log dirs held when the scan began is within the selection.
func Scan(ctx context.Context, o ScanOptions) (Summary, error) {
	source, workers, err := o.open(logdir.DiscoverForReading, findings.Search, o.OnMatch)
	if err != nil {
		return Summary{}, err
	}
	walker := &walk.Walker{Source: source, Mode: walk.Mode{Workers: workers, Unlocked: true, Exhaustive: true, SmallChunks: o.Chain == nil}}
	receipt, err := beginReceipt("scan", o.Receipt, source, o.Chain)
	if err != nil {
		return Summary{}, err
	}
	p, err := read(ctx, walker, o.Chain, func() scan.Visitor { return scan.NewScanner(source.Run, o.Chain) })
	return endWithReceipt(walker, p, receipt, err)
}
