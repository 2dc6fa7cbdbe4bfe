package main

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kmend/kmend/host"
	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/internal/diff"
	"github.com/kmend/kmend/internal/plural"
	"github.com/kmend/kmend/internal/selection"
)

const (
	defaultDiffLimit = 20
	// maxDiffLimit bounds memory, as the records wait for the end of the run.
	maxDiffLimit = 10_000
)

// diffFlags are those of --diff, for each command whose dry run has it.
type diffFlags struct {
	on    bool
	limit int
}

func (f *diffFlags) register(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&f.on, "diff", false, "show each field that --dry-run would change, old beside new; secrets and the ids of --id-file are hidden")
	cmd.Flags().IntVar(&f.limit, "diff-limit", defaultDiffLimit, "show at most this `number` of records in --diff, up to 10000")
}

func (f *diffFlags) check(cmd *cobra.Command, dryRun bool) error {
	switch {
	case f.on && !dryRun:
		return explain.Usagef("--diff only previews; add --dry-run to see the changes, or leave out --diff to make them")
	case !f.on && cmd.Flags().Changed("diff-limit"):
		return explain.Usagef("--diff-limit is for --diff; add --dry-run --diff")
	case f.limit < 1 || f.limit > maxDiffLimit:
		return explain.Usagef("--diff-limit takes 1 to %d; to see other records, narrow the selection, as with --offset-min", maxDiffLimit)
	}
	return nil
}

// start has the printer show differences in the place of matches. Call it before the printer's listener is made.
func (f *diffFlags) start(p *printer, selector *selection.Selector) (err error) {
	if f.on {
		p.diff, err = diff.NewCollector(selector, f.limit)
	}
	return err
}

// useChain tells the differences, if there are to be any, what the plugins are.
func (p *printer) useChain(chain *host.Chain, o host.Options) {
	if p.diff != nil {
		p.diff.UseChain(chain, o)
	}
}

// printDiff takes whether a real run would be refused for a path that records lack, and so change nothing.
func (p *printer) printDiff(refused bool) {
	if p.diff == nil || refused {
		return
	}
	a := p.out
	records, notShown := p.diff.Records()
	why := p.diff.WhyHidden()
	if a.json {
		for _, r := range records {
			a.printJSON(struct {
				Type string `json:"type"`
				diff.Record
			}{"diff", r})
		}
		a.printJSON(struct {
			Type     string `json:"type"`
			Shown    int    `json:"records_shown"`
			NotShown int64  `json:"records_not_shown"`
			Hidden   string `json:"hidden,omitempty"`
		}{"diff_summary", len(records), notShown, why})
		return
	}
	colour := p.onTerminal && os.Getenv("NO_COLOR") == ""
	for _, r := range records {
		a.printf("%s\n", diffText(r, colour))
	}
	if why != "" && slices.ContainsFunc(records, hidesSomething) {
		a.printf("Hidden: %s.\n", explain.Text(why))
	}
	if notShown > 0 {
		a.printf("Not shown: %s. Raise --diff-limit, or narrow the selection.\n", plural.Count(notShown, "more record", "more records"))
	}
}

func hidesSomething(r diff.Record) bool {
	isHidden := func(v *diff.Value) bool { return v != nil && v.Kind == diff.Hidden }
	return slices.ContainsFunc(r.Fields, func(f diff.Field) bool { return isHidden(f.Old) || isHidden(f.New) })
}

// The styles of ECMA-48.
const (
	bold  = 1
	red   = 31
	green = 32
)

func diffText(r diff.Record, colour bool) string {
	var out strings.Builder
	line := func(style int, text string) {
		text = explain.Text(text)
		if colour && style != 0 {
			text = fmt.Sprintf("\x1b[%dm%s\x1b[0m", style, text)
		}
		out.WriteString(text + "\n")
	}
	heading := fmt.Sprintf("topic %s partition %d offset %d", r.Topic, r.Partition, r.Offset)
	if r.Dropped {
		heading += ": dropped"
	}
	line(bold, heading)
	for _, f := range r.Fields {
		name := f.Part
		if f.Path != "" {
			name += "." + f.Path
		}
		if f.Inside != "" {
			name += " (inside " + f.Inside + ")"
		}
		if f.Change != "changed" && !r.Dropped {
			name += ": " + f.Change
		}
		line(0, "  "+name)
		if f.Old != nil {
			line(red, "    - "+valueText(f.Old))
		}
		if f.New != nil {
			line(green, "    + "+valueText(f.New))
		}
	}
	if r.FieldsNotShown > 0 {
		line(0, "  and "+plural.Count(r.FieldsNotShown, "more field", "more fields"))
	}
	return out.String()
}

// valueText quotes a string, so that no record can pass for a number, for a note, or for a hidden value.
func valueText(v *diff.Value) string {
	text := v.Text
	switch v.Kind {
	case diff.Hidden:
		return "(hidden)"
	case diff.String:
		text = strconv.Quote(text)
	case diff.Bytes:
		text = "hex " + text
	case diff.Literal, diff.Packing:
	}
	if v.CutBefore > 0 {
		text = "(" + plural.Count(v.CutBefore, "byte", "bytes") + " cut) " + text
	}
	if v.CutAfter > 0 {
		text += " (" + plural.Count(v.CutAfter, "byte", "bytes") + " cut)"
	}
	return text
}
