package stream

import (
	"context"
	"log/slog"
	"slices"

	"github.com/kmend/kmend/host"
)

// Chain is what a stream needs of a [host.Chain]. Another
// implementation is given copies of the records, and so costs more.
type Chain interface {
	Mend(context.Context, []host.Record) ([]host.Outcome, error)
	Steps() []host.Step
	Processes() int
	Schemas() *host.Schemas
	SetLogLevel(step int, level slog.Level)
	OtherNames(step int) []string
	Observe(func(host.Call))
}

// routes reports whether a step is known to rename topics.
func routes(chain Chain) bool {
	return slices.ContainsFunc(chain.Steps(), host.Step.RenamesTopics)
}
