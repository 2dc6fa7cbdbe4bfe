package offline

import (
	"context"
	"errors"
	"fmt"

	"github.com/kmend/kmend/internal/findings"
	"github.com/kmend/kmend/internal/wiring"
	"github.com/kmend/kmend/offline/internal/logdir"
	"github.com/kmend/kmend/offline/internal/verify"
	"github.com/kmend/kmend/offline/internal/vfs"
	"github.com/kmend/kmend/offline/internal/walk"
)

// VerifyOptions configure [Verify].
type VerifyOptions struct{ Source }

// VerifySummary is the result of [Verify]. Its visited records include
// transaction markers and the metadata log's.
type VerifySummary struct {
	Summary
	// SegmentsIndexed had their indexes checked.
	SegmentsIndexed int64 `json:"segments_with_indexes_checked"`
	// SegmentsUnsettled did not, as a broker is writing those or will rebuild them.
	SegmentsUnsettled int64 `json:"segments_with_indexes_unsettled"`
}

// Verify checks every CRC, record and index entry of the selected segments, and
// that offsets rise and a broker could start. It checks a segment whole or not at all, and changes nothing.
func Verify(ctx context.Context, o VerifyOptions) (VerifySummary, error) {
	if parts := wiring.Attached(&o.Source); parts != nil && parts.Repair != nil {
		summary, err := repairOn(ctx, vfs.OS{}, o.Source, parts.Repair)
		return VerifySummary{Summary: summary}, err
	}
	source, workers, err := o.open(logdir.DiscoverForReading, findings.Search, nil)
	if err != nil {
		return VerifySummary{}, err
	}
	if selector := source.Run.Selector; selector.ByTime() || selector.ByContent() {
		source.Log.Warn("verify checks whole segments, so only topics, partitions and offsets narrow it")
	}
	walker := &walk.Walker{Source: source, Mode: walk.Mode{Workers: workers, Unlocked: true, WholeFiles: true}}
	var indexes verify.Indexes
	p, err := walker.Plan(ctx)
	if err == nil {
		var v *verify.Verification
		v, err = verify.Run(ctx, walker, p)
		indexes = v.Indexes()
	}
	if errors.Is(err, context.Canceled) {
		err = fmt.Errorf("%w; not everything was checked", findings.Interrupted(err))
	}
	_, summary := end(source, p, err)
	return VerifySummary{Summary: summary, SegmentsIndexed: indexes.Checked, SegmentsUnsettled: indexes.Unsettled}, err
}
