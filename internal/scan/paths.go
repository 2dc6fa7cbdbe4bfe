package scan

import (
	"context"
	"log/slog"

	"github.com/kmend/kmend/host"
	"github.com/kmend/kmend/internal/findings"
)

// ReportPaths adds to the report how the paths of a chain's settings fared. Call it
// when all has been read. The chain may be nil, or of a kind that cannot tell.
func (r Run) ReportPaths(ctx context.Context, chain Chain, log *slog.Logger) {
	plugins, ok := chain.(interface {
		Paths(context.Context) ([]host.PathUse, error)
	})
	if !ok {
		return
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
	r.Report.SetPaths(paths)
}
