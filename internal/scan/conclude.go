package scan

import (
	"context"
	"log/slog"

	"github.com/kmend/kmend/host"
	"github.com/kmend/kmend/internal/findings"
	"github.com/kmend/kmend/internal/selection"
)

// ReportSelection adds to the report how the selection and the paths of the chain's
// settings fared. Call it when all has been read. The chain may be nil. The problems
// name file, which is empty for a broker's records.
func (r Run) ReportSelection(ctx context.Context, chain Chain, file string, log *slog.Logger) {
	for _, rows := range r.Selector.RowsOutOfSight() {
		r.Report.AddOutOfSight(rows)
	}
	if r.Selector.Secrets() != nil {
		r.Report.AddOutOfSight(selection.UnknownForms)
	}
	if r.Selector.HasRegex() {
		r.Report.AddOutOfSight(selection.RegexForms)
	}
	if r.Selector.SeeksDigits() {
		r.Report.AddOutOfSight(selection.BinaryNumbers)
	}
	for _, gap := range r.Selector.IDsOutOfSight() {
		r.Report.AddOutOfSight(gap)
	}
	r.Report.SetIDs(r.Selector.ListedIDs())
	for _, limit := range r.Selector.SearchLimits() {
		r.Report.AddOutOfSight(limit)
	}
	paths := AskPaths(ctx, chain, log)
	r.Report.SetSelection(r.Selector.Conditions(), r.Selector.Keys(), paths)
	for _, problem := range r.Selector.Problems(paths) {
		problem.File = file
		r.Report.Problem(problem)
	}
}

// HasUnlistedPaths reports whether a chain has paths of which only [AskPaths] can tell, such as those in the statements of edit.
func HasUnlistedPaths(chain Chain) bool {
	plugins, ok := chain.(interface{ HasUnlistedPaths() bool })
	return ok && plugins.HasUnlistedPaths()
}

// AskPaths returns what a chain's plugins say of their paths. The chain may be nil, or of a kind that cannot tell.
func AskPaths(ctx context.Context, chain Chain, log *slog.Logger) []findings.Path {
	plugins, ok := chain.(interface {
		Paths(context.Context) ([]host.PathUse, error)
	})
	if !ok {
		return nil
	}
	uses, err := plugins.Paths(ctx)
	if err != nil {
		log.Warn("not every plugin could say which of its paths matched", "error", err)
	}
	var paths []findings.Path
	for _, use := range uses {
		paths = append(paths, findings.Path{
			Plugin: use.Step.Plugin, Step: use.Step.Alias, Setting: use.Setting, Path: use.Path, Matched: use.Matched, Nearest: use.Nearest,
		})
	}
	return paths
}
