package offline

// The released types cannot change, so they are converted to and from those that
// the commands share.

import (
	"time"

	"github.com/kmend/kmend/internal/findings"
	"github.com/kmend/kmend/internal/scan"
	"github.com/kmend/kmend/internal/selection"
	"github.com/kmend/kmend/internal/wiring"
)

// parts returns the selector and the listener of a run. onMatch may be nil.
func (s Source) parts(onMatch func(Match)) (wiring.Parts, error) {
	if attached := wiring.Attached(&s); attached != nil {
		return *attached, nil
	}
	selector, err := selection.New(s.Selection.spec(), time.Now())
	parts := wiring.Parts{Selector: selector}
	if onMatch != nil {
		parts.Listener.OnMatch = func(m findings.Match) {
			onMatch(Match{Topic: m.Topic, Partition: m.Partition, Offset: m.Offset, Timestamp: m.Timestamp, File: m.File, Where: m.Where})
		}
	}
	if s.OnProblem != nil {
		parts.Listener.OnProblem = func(p findings.Problem) {
			s.OnProblem(Problem{
				Reason: Reason(p.Reason), Message: p.Message, File: p.File, Position: p.Position,
				Topic: p.Topic, Partition: p.Partition, Offset: p.Offset,
			})
		}
	}
	return parts, err
}

// namedTopics returns those that the selection asks for by name.
func (s Source) namedTopics() []string {
	if attached := wiring.Attached(&s); attached != nil {
		return attached.Selector.Spec().Topics
	}
	return s.Selection.Topics
}

func (s Selection) spec() selection.Spec {
	spec := selection.Spec{
		Topics: s.Topics, TopicRegex: s.TopicRegex, Partitions: s.Partitions, OffsetMin: s.OffsetMin, OffsetMax: s.OffsetMax,
		Since: s.Since, Until: s.Until, Keys: s.Keys, Secrets: s.Secrets, Regexes: s.Regexes, MissingOK: s.MissingOK,
		AbsentOK: s.AbsentOK, Exact: s.Exact,
	}
	for _, c := range s.Where {
		spec.Where = append(spec.Where, selection.Condition(c))
	}
	return spec
}

// summarize returns the part of a summary that does not depend on the log dirs.
func summarize(result findings.Result) Summary {
	s := Summary{
		Counts: Counts(result.Counts()), Topics: map[string]Counts{}, Problems: map[Reason]int64{}, Timelines: map[string]Timeline{},
		BatchesSwitched: result.Fitting.BatchesSwitched, SegmentsGrown: result.Fitting.SegmentsGrown, RecordsBlanked: result.Fitting.RecordsBlanked,
	}
	for topic, counts := range result.Topics {
		s.Topics[topic] = Counts(counts)
	}
	for reason, n := range result.Facts.Problems {
		s.Problems[Reason(reason)] = n
	}
	for topic, timeline := range result.Timelines {
		s.Timelines[topic] = Timeline(timeline)
	}
	for _, c := range result.Conditions {
		s.Where = append(s.Where, ConditionResult(c))
	}
	return s
}

// output returns what takes the records of a dump.
func (o DumpOptions) output() scan.DumpOutput {
	if attached := wiring.Attached(&o.Source); attached != nil {
		return attached.Dump
	}
	return scan.Undecoded(o.OnRecords)
}
