// Package report renders receipts as one HTML page for a reader who does not know Kafka.
//
// It judges nothing: the verdict and the state of each replica are those of
// [receipt.Coverage]. The page holds only what the receipts and that coverage hold.
package report

import (
	"bufio"
	_ "embed"
	"html/template"
	"io"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/internal/findings"
	"github.com/kmend/kmend/internal/receipt"
)

//go:embed page.html
var pageSource string

// Input is all that a page is made from.
type Input struct {
	Receipts []receipt.Filed
	Coverage receipt.Coverage
	// Verdict has the lines that the command prints behind the gaps.
	Verdict []string
	// Version is that of the program, and Now the time of the verdict.
	Version string
	Now     time.Time
}

type page struct {
	Input
	Kind  string
	Clean bool
	// Runs are in the order in which they ended.
	Runs        []*run
	First, Last time.Time
	// Searches begins with the one that the verdict is about, if there is any.
	Searches   []*search
	OutOfSight []*shared[string]
	// Backups hold the records as they were before a rewrite.
	Backups []*shared[string]
	Plugins []*shared[receipt.Plugin]
}

// shared is something that several runs state.
type shared[T comparable] struct {
	Value T
	// Runs are their numbers.
	Runs []int
}

// Render writes the page.
func (in Input) Render(w io.Writer) error {
	// The template is parsed here, so that no other command spends time on it.
	layout, err := template.New("page").Funcs(template.FuncMap{
		"text": explain.Text, "number": humanize.Comma, "utc": utc, "ranges": ranges[int], "meaning": meaning,
	}).Parse(pageSource)
	if err != nil {
		return err
	}
	buffered := bufio.NewWriter(w)
	if err := layout.Execute(buffered, newPage(in)); err != nil {
		return err
	}
	return buffered.Flush()
}

func newPage(in Input) *page {
	facts := in.Coverage.Facts()
	p := &page{Input: in, Kind: receipt.ReportKind, Clean: facts.Verdict() == findings.Clean, Runs: newRuns(in.Receipts, in.Coverage.Joined)}
	p.Searches = newSearches(p.Runs, &in.Coverage)
	for _, what := range in.Coverage.OutOfSight {
		p.OutOfSight = append(p.OutOfSight, &shared[string]{Value: what})
	}
	for i, r := range p.Runs {
		if i == 0 || r.Started.Before(p.First) {
			p.First = r.Started
		}
		p.Last = r.Finished
		for _, what := range r.OutOfSight {
			p.OutOfSight = share(p.OutOfSight, what, r.Number)
		}
		if r.Backup != "" {
			p.Backups = share(p.Backups, r.backupPlace(), r.Number)
		}
		for _, plugin := range r.Plugins {
			p.Plugins = share(p.Plugins, plugin, r.Number)
		}
	}
	return p
}

// share notes that a run states a value.
func share[T comparable](all []*shared[T], value T, runNumber int) []*shared[T] {
	i := slices.IndexFunc(all, func(s *shared[T]) bool { return s.Value == value })
	if i < 0 {
		return append(all, &shared[T]{Value: value, Runs: []int{runNumber}})
	}
	all[i].Runs = append(all[i].Runs, runNumber)
	return all
}
