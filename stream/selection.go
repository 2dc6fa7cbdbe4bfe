package stream

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/internal/findings"
	"github.com/kmend/kmend/internal/kafka"
	"github.com/kmend/kmend/internal/scan"
	"github.com/kmend/kmend/stream/internal/settings"
)

// A few values without a path prove little, so a running stream warns of its
// selection only after this many, or this many looks since it read the first.
const (
	valuesBeforeWarning = 1000
	looksBeforeWarning  = 30
	// selectionNotice is how often the warning is repeated while it holds.
	selectionNotice = 5 * time.Minute
)

// noteInputs tells the selector of the inputs, and returns their partitions.
func (r *runner) noteInputs() map[string][]int32 {
	present := map[string][]int32{}
	for _, p := range r.layout.Partitions() {
		present[p.Topic] = append(present[p.Topic], p.ID)
	}
	r.settings.Selection.Selector.NoteInputs(present)
	return present
}

// checkSelected refuses topics and partitions that are selected, but are not among the inputs.
func (r *runner) checkSelected() error {
	selector := r.settings.Selection.Selector
	present := r.noteInputs()
	for _, p := range selector.IdleSteps() { // at once, since the stream may never end
		warnOfSelection(r.log, p)
	}
	if !r.settings.Selection.Any() || selector.Spec().MissingOK {
		return nil
	}
	if missing := selector.Missing(present); missing != "" {
		return explain.Usagef("the input has no %s\n--topic and --partition select among the topics of --from; add --missing-ok if they may be absent", missing)
	}
	return nil
}

// checkEarlierSelection looks for offsets that were committed under another selection.
// The records before them are not read again, so this run's selection would miss them.
// The default name is the same for every selection, so its user may not know that the group is shared.
func (r *runner) checkEarlierSelection(notes map[kafka.Partition]string) error {
	s := r.settings
	differs := slices.ContainsFunc(slices.Collect(maps.Values(notes)), func(text string) bool {
		note, ok := settings.ReadNote(text)
		return ok && note.Selection != s.Note.Selection
	})
	switch {
	case differs && !s.Named:
		return explain.Refusedf("group %s has offsets from a run with another selection, and this run would not read the records before them\n"+
			"to go on from those offsets, add --name %s; to start again at the earliest, give another --name, and another --to unless the output may get records twice",
			s.Group.ID, s.Name)
	case differs:
		r.log.Warn("the group has offsets from a run with another selection, and this run does not read the records before them; "+
			"a new group would start again at the earliest", "group", s.Group.ID)
	case len(notes) > 0 && len(s.Selection.Selector.Spec().Secrets)+len(s.Selection.Selector.Spec().Regexes) > 0:
		// The note leaves the secrets out, as whoever may see the offsets could try guesses against it.
		r.log.Warn("the group has offsets, and kmend cannot tell whether the records before them were searched for the same secrets and regexes; "+
			"if not, give another --name and another --to", "group", s.Group.ID)
	}
	const unread = "records before the group's offsets, which this run did not read"
	switch {
	case len(notes) == 0:
	case len(r.chain.Steps()) > 0:
		// The note leaves the plugins' settings out, as they may quote a secret, so a corrected one is not noticed.
		r.report.AddOutOfSight(unread + " (the output has them as earlier runs wrote them; to apply other settings to them, " + startAfresh + ")")
	case s.Selection.Any():
		r.report.AddOutOfSight(unread)
	}
	return nil
}

const startAfresh = "give another --name and another --to"

// warnOfUnmended tells the user of a path that missed why correcting it is not enough.
func (r *runner) warnOfUnmended(facts findings.Facts, dryRun bool) {
	switch c := facts.StreamCounts(); {
	case dryRun || facts.Problems[findings.UnknownPath] == 0:
	case c.Written > 0:
		r.log.Warn("if that path is wrong, the output holds records that it should have mended, and a corrected run goes on after them; "+
			"to mend them all, "+startAfresh+", and delete this output", "group", r.settings.Group.ID, "written", c.Written)
	case c.Dropped > 0:
		r.log.Warn("if that path is wrong, the output lacks records that were dropped for it, and a corrected run goes on after them; "+
			"to read them again, "+startAfresh, "group", r.settings.Group.ID, "dropped", c.Dropped)
	}
}

// watchSelection logs the signs that a path or a secret misses records, as the stream may never
// end and so never give its verdict. Call the result to end that.
func (r *runner) watchSelection(ctx context.Context) (stop func()) {
	selector := r.settings.Selection.Selector
	asksPlugins := scan.HasUnlistedPaths(r.chain)
	if !selector.HasPaths() && selector.Secrets() == nil && !asksPlugins {
		return func() {}
	}
	// A plugin whose answer is cut short is ended, so a question outlives the stream by a moment.
	asking, stopAsking := context.WithCancel(context.WithoutCancel(ctx))
	ctx, cancel := context.WithCancel(ctx)
	var watcher sync.WaitGroup
	watcher.Go(func() {
		looks := 0
		pause := r.timing.status
		var paths []findings.Path
		var asked time.Time
		for kafka.Sleep(ctx, pause) == nil {
			pause = r.timing.status
			values := selector.ValuesRead()
			if asksPlugins {
				facts := r.report.Facts(findings.Finished)
				values = max(values, facts.StreamCounts().Read)
			}
			if values > 0 || !selector.HasPaths() && !asksPlugins {
				looks++
			}
			if values < valuesBeforeWarning && looks < looksBeforeWarning {
				continue
			}
			if asksPlugins && time.Since(asked) >= selectionNotice { // seldom, as the records wait meanwhile
				paths = scan.AskPaths(asking, r.chain, r.log)
				asked = time.Now()
			}
			for _, p := range selector.Problems(paths) {
				warnOfSelection(r.log, p)
				pause = selectionNotice
			}
		}
	})
	return func() {
		cancel()
		defer stopAsking()
		defer time.AfterFunc(pathsTimeout, stopAsking).Stop()
		watcher.Wait()
	}
}

func warnOfSelection(log *slog.Logger, p findings.Problem) {
	log.Warn("the selection may be missing records", "reason", string(p.Reason), "cause", p.Message)
}

// pathsTimeout keeps a plugin that hangs from holding up a stop.
const pathsTimeout = 2 * time.Second

// reportSelection adds to the report how the selection fared. With askPlugins, they are
// asked which of their paths matched, also if ctx has ended.
func (r *runner) reportSelection(ctx context.Context, askPlugins bool) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), pathsTimeout)
	defer cancel()
	var chain scan.Chain
	facts := r.report.Facts(findings.Finished)
	if counts := facts.StreamCounts(); counts.Failed > 0 && counts.Failed == counts.Read {
		// Every record failed and is reported, so none has passed unmended for want of a path.
		r.settings.Selection.Selector.ForgetPluginPaths()
	} else if askPlugins {
		chain = r.chain
	}
	r.noteInputs() // --from-regex may have found more
	scan.Run{Selector: r.settings.Selection.Selector, Report: r.report}.ReportSelection(ctx, chain, "", r.log)
}
