package purge

// The scan that a plan rests on, and the one that checks the result.

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/internal/findings"
	"github.com/kmend/kmend/internal/kafka"
	"github.com/kmend/kmend/internal/plural"
	"github.com/kmend/kmend/internal/receipt"
	"github.com/kmend/kmend/internal/scan"
	"github.com/kmend/kmend/internal/selection"
	"github.com/kmend/kmend/internal/served"
	"github.com/kmend/kmend/internal/topicname"
)

// judge returns the plugins that decide which selected records are meant, or nil if all are.
func (r *run) judge() scan.Chain {
	if r.PluginsSelect {
		return r.Chain
	}
	return nil
}

func (r *run) scan(ctx context.Context, selector *selection.Selector, chain scan.Chain, listener findings.Listener) (findings.Result, error) {
	source := r.Source
	source.Selector = selector
	source.Schemas = r.Chain.Schemas()
	source.Listener = listener
	source.PassOver = topicname.Protected
	summary, err := served.Scan(ctx, source, chain, receipt.Options{})
	r.served = summary.Served
	return summary.Result, err
}

// findSchemas is for a run without a survey. It reads no topic, but lets the plugins draw on _schemas as they did in the first run.
func (r *run) findSchemas(ctx context.Context) (err error) {
	source := r.Source
	source.Schemas = r.Chain.Schemas()
	source.Listener = findings.Listener{}
	source.PassOver = func(string) bool { return true }
	if source.Selector, err = selection.New(selection.Spec{MissingOK: true}, time.Now()); err == nil {
		_, err = served.Scan(ctx, source, nil, receipt.Options{})
	}
	return err
}

// survey finds the selected records, and takes their topics as the run's work.
func (r *run) survey(ctx context.Context) (err error) {
	found := map[kafka.Partition]*partition{}
	var kept int
	listener := r.Source.Listener
	listener.OnResult = func(findings.Result) {} // not nil, since --id-report counts only in a pass whose result is heard
	listener.OnMatch = func(m findings.Match) {
		id := kafka.Partition{Topic: m.Topic, ID: m.Partition}
		if found[id] == nil {
			found[id] = &partition{id: id}
		}
		p := found[id]
		p.hits++
		if m.Dropped {
			p.dropped++
		}
		p.last = max(p.last, m.Offset)
		if kept < r.limits.hits && (r.By == "" || r.By == findings.Tombstone) {
			p.offsets = append(p.offsets, m.Offset)
			kept++
		}
		if onMatch := r.Source.Listener.OnMatch; onMatch != nil {
			onMatch(m)
		}
	}
	if r.result, err = r.scan(ctx, r.selector, r.judge(), listener); err != nil {
		return err
	}
	if n := r.result.Facts.Fates[findings.Unchanged]; n > 0 && r.selector.ByContent() {
		r.result.OutOfSight = append(r.result.OutOfSight, fmt.Sprintf("the selected records that the plugins would not change (%d), which stay as they are", n))
	}
	for _, name := range slices.Sorted(maps.Keys(r.result.Topics)) {
		if r.result.Topics[name].Matched > 0 {
			r.topics = append(r.topics, r.newTopic(name, found))
		}
	}
	return r.noteHiddenReplaces(ctx)
}

// checkSpared stops a purge whose plugins would leave records that a key or --where selects. One that an earlier run has
// mended looks like one that the plugins miss, so only the user can tell. Secrets and ids have checks of their own.
func (r *run) checkSpared() error {
	n := r.result.Facts.Fates[findings.Unchanged]
	if n == 0 || r.Force || !r.selector.ByContent() || r.selector.Secrets() != nil || r.selector.IDs() != nil {
		return nil
	}
	text := fmt.Sprintf("the plugins would leave %s unchanged; check the plugins and their settings, "+
		"or add --force if such records need no mending, as after an earlier purge", plural.Count(n, "selected record", "selected records"))
	if r.By != "" {
		return explain.Refusedf("nothing was touched: %s", text)
	}
	if len(r.topics) == 0 { // otherwise the plan's verdict is "found"
		r.problem(findings.Problem{Reason: findings.StillServed, Message: text})
	}
	return nil
}

func (r *run) newTopic(name string, found map[kafka.Partition]*partition) *topic {
	t := &topic{name: name, plan: findings.TopicPlan{Topic: name, Selected: r.result.Topics[name].Matched}}
	for _, read := range r.served.Partitions {
		if read.Topic != name || read.StartOffset == nil {
			continue
		}
		if p := found[kafka.Partition{Topic: name, ID: read.Number}]; p != nil {
			p.start = *read.StartOffset
			p.end = *read.EndOffset
			slices.Sort(p.offsets)
			t.partitions = append(t.partitions, p)
			t.dropped += p.dropped
		}
	}
	return t
}

// matchRemains reports whether a record that the closing scan selects is one that should be gone. A record that a replace
// has mended may still have the key, the field or the time that selected it, and a plugin may change it anew each time.
// Only a secret or an id shows that a record is as it was.
func (r *run) matchRemains() bool {
	return r.By != findings.Replace || r.selector.Secrets() != nil || r.selector.IDs() != nil
}

// closingScan reads the topics again, and gives the selected records their last fates.
func (r *run) closingScan(ctx context.Context) error {
	selector, chain := r.selector, r.judge()
	matchRemains := r.matchRemains()
	if r.By == findings.Replace {
		chain = nil
		var err error
		if selector, err = r.selectorAfterReplace(matchRemains); err != nil {
			return err
		}
	}
	selector.ForgetPaths()
	after, err := r.scan(ctx, selector, chain, findings.Listener{OnProblem: func(p findings.Problem) {
		switch {
		case p.Reason == findings.UnknownPath: // the records that had the path may be the ones that are gone
		case p.Reason == findings.UnfinishedReplace && r.By == findings.Replace && r.hasWork(p.Topic): // a broker may still list the state topic
		default:
			r.problem(p)
		}
	}})
	if err != nil {
		return err
	}
	fates := &r.result.Facts.Fates
	if r.result.OutOfSight == nil {
		r.result.OutOfSight = after.OutOfSight
	}
	var left int64
	for _, name := range slices.Sorted(maps.Keys(after.Topics)) {
		if n := after.Topics[name].Matched; n > 0 && matchRemains {
			left += n
			r.problem(r.remaining(name, n))
		}
	}
	for _, done := range r.done {
		if done.Way == findings.Replace && after.Topics[done.Topic].Matched == 0 {
			r.selector.Spec().IDs.Report.Replaced(done.Topic)
		}
	}
	if r.By != findings.Replace { // which gives the fates itself
		fates[findings.Dropped] = max(0, fates[findings.Found]-left)
		fates[findings.Found] = 0
		fates[findings.Left] = left
		// Those that still cannot be judged are the closing scan's problems.
		fates[findings.NotSelected] += fates[findings.Unjudged]
		fates[findings.Unjudged] = 0
	}
	return nil
}

func (r *run) remaining(name string, n int64) findings.Problem {
	text := fmt.Sprintf("topic %s still serves %s", name, plural.Count(n, "selected record", "selected records"))
	i := slices.IndexFunc(r.done, func(done findings.Purged) bool { return done.Topic == name })
	spec := r.selector.Spec()
	switch {
	case i >= 0 && r.done[i].Compacted:
		return findings.Problem{Reason: findings.AwaitsCompaction, Topic: name, Message: text + ", until Kafka has compacted it"}
	case i >= 0 && r.By == findings.Tombstone:
		text += ", as it is not compacted"
	case r.topics[0].plan.Unfinished != "":
		text += ", as this run only finished an earlier one; run the same command again"
	case r.By == findings.Replace && !r.KeepOffsets && (spec.OffsetMin != nil || spec.OffsetMax != nil):
		text += "; offsets have changed, so this scan went beyond --offset-min and --offset-max; plan again without them"
	default:
		text += "; if a producer still writes such records, stop it, and plan again"
	}
	return findings.Problem{Reason: findings.StillServed, Topic: name, Message: text}
}

// selectorAfterReplace leaves out the offsets if records have got new ones. Unless it searches, it selects whole topics.
func (r *run) selectorAfterReplace(searches bool) (*selection.Selector, error) {
	spec := r.selector.Spec()
	switch {
	case !searches:
		spec = selection.Spec{Topics: spec.Topics, TopicRegex: spec.TopicRegex, MissingOK: spec.MissingOK}
	case !r.KeepOffsets:
		spec.OffsetMin, spec.OffsetMax = nil, nil
	}
	since, until := r.selector.Times() // 7d would mean another time now
	if selection.IsDurationAgo(spec.Since) {
		spec.Since = time.UnixMilli(since).UTC().Format(time.RFC3339Nano)
	}
	if selection.IsDurationAgo(spec.Until) {
		spec.Until = time.UnixMilli(until).UTC().Format(time.RFC3339Nano)
	}
	spec.IDs.ReusePseudonyms = true // the replace has just written them
	return selection.New(spec, time.Now())
}
