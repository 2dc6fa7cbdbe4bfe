package purge

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/internal/findings"
	"github.com/kmend/kmend/internal/kafka"
	"github.com/kmend/kmend/internal/plural"
	"github.com/kmend/kmend/internal/topicname"
	"github.com/kmend/kmend/stream/internal/replace"
)

func (r *run) replaceOptions(topic string, listener findings.Listener) replace.Options {
	r.selector.ForgetPaths()
	return replace.Options{
		Cluster: r.Source.Cluster, Topic: topic, KeepOffsets: r.KeepOffsets, Chain: r.Chain, Selector: r.selector, MayStillMatch: r.Force,
		Report: findings.NewReport(findings.Mend, listener), Log: r.log,
	}
}

func (r *run) planReplace(ctx context.Context, t *topic) (findings.WayPlan, error) {
	plan := findings.WayPlan{
		Does: "rebuilds the topic under its name, with the selected records mended", Stop: "its producers and consumers", Groups: t.groups(),
	}
	if t.whole {
		plan.Effects = append(plan.Effects, everyRecord)
	}
	if t.dropped > 0 {
		plan.Dropped = t.dropped
		plan.Effects = append(plan.Effects, fmt.Sprintf("the plugins drop %s, which the new topic will lack", plural.Count(t.dropped, "record", "records")))
	}
	switch {
	case len(r.Chain.Steps()) == 0 && r.selector.IDs() == nil:
		plan.Refusals = []string{"nothing says how to mend the records; name a plugin with --updater, such as destroy-value"}
		return plan, nil
	case r.selector.CheckWritable() != nil:
		plan.Refusals = []string{r.selector.CheckWritable().Error()}
		return plan, nil
	case r.By != "" && !r.DryRun && r.Confirm == nil && len(r.topics) == 1:
		// The replace begins with the same checks, which read the whole topic.
		plan.Effects = append(plan.Effects, "the topic gets a new id, and new offsets unless --keep-offsets is given; its checks follow, and --dry-run lists all that changes")
		return plan, nil
	}
	var listener findings.Listener
	if r.By != "" {
		listener.OnProblem = r.problem
	}
	checked, err := replace.Check(ctx, r.replaceOptions(t.name, listener))
	if err != nil {
		return plan, err
	}
	plan.Refusals = checked.Refusals
	if checked.Unfinished != "" {
		plan.Refusals = append(plan.Refusals, "another replace has begun since the scan: "+checked.Unfinished)
	}
	plan.Rights = checked.Rights
	plan.CopyRecords = checked.Records
	plan.CopyBytes = checked.Bytes
	if checked.Records > 0 {
		plan.Effects = append(plan.Effects, fmt.Sprintf("it copies %s (%s before compression) to topic %s and back",
			plural.Count(checked.Records, "record", "records"), humanize.Bytes(uint64(checked.Bytes)), topicname.Copy(t.name)))
	}
	plan.Effects = append(plan.Effects, checked.Changes...)
	if checked.Gaps > 0 {
		plan.Effects = append(plan.Effects, fmt.Sprintf("--keep-offsets must leave %s, which takes about %v", plural.Count(checked.Gaps, "unused offset", "unused offsets"), checked.GapTime.Round(time.Second)))
	}
	return plan, nil
}

func (r *run) replace(ctx context.Context) error {
	fates := &r.result.Facts.Fates
	fates[findings.NotSelected] += fates[findings.Unchanged] // they count alike, and the scan does not tell them apart by topic
	fates[findings.Unchanged] = 0
	if r.Force && len(r.selector.Spec().Where) > 0 {
		r.result.OutOfSight = append(r.result.OutOfSight, "the values that --where names, which --force lets the mended records keep")
	}
	for i, t := range r.topics {
		o := r.replaceOptions(t.name, findings.Listener{OnProblem: r.problem})
		result, err := r.replaceAsPlanned(ctx, t, o)
		if errors.Is(err, replace.ErrUnfinished) {
			r.problem(findings.Problem{Reason: findings.UnfinishedReplace, Topic: t.name, Message: fmt.Sprintf("the replace of topic %s is unfinished", t.name)})
		}
		if errors.Is(err, explain.ErrRefused) && len(r.done) > 0 { // not wrapped, since something was touched
			return fmt.Errorf("topic %s and those after it are as they were, but those before it are replaced: %s", t.name, err.Error())
		} else if later := r.topics[i+1:]; errors.Is(err, replace.ErrUnfinished) && len(later) > 0 {
			return fmt.Errorf("%w\nthis run did not get to %s, from %s on; they need a run of their own once no replace is unfinished", err, plural.Count(len(later), "topic", "topics"), later[0].name)
		} else if err != nil {
			return err
		}
		// The replace's account of a topic takes the place of the scan's.
		scanned := r.result.Topics[t.name]
		fates[findings.Found] -= scanned.Matched
		fates[findings.NotSelected] -= scanned.Visited - scanned.Matched
		facts := o.Report.Facts(findings.Finished)
		fates.Add(&facts.Fates)
		r.finished(findings.Purged{Topic: t.name, OldID: result.OldID, NewID: result.NewID, Records: result.Records, Foreign: result.Foreign, Groups: len(result.Groups)})
	}
	return nil
}

// replaceAsPlanned refuses a topic that has taken the name since the scan. The replace has connections of its own, which never saw the first.
func (r *run) replaceAsPlanned(ctx context.Context, t *topic, o replace.Options) (replace.Result, error) {
	if t.plan.Unfinished == "" {
		if _, err := r.cluster.ListOffsets(ctx, t.ids(), kafka.End); err != nil {
			return replace.Result{}, changedMeanwhile(t, err)
		}
	}
	return replace.Run(ctx, o)
}

// resume deals with the topics whose replace is unfinished, and with no other. The earlier
// run may have replaced those, and some plugins would change their records a second time.
func (r *run) resume(ctx context.Context) error {
	for _, t := range r.topics {
		err := replace.CheckAbandon(ctx, r.replaceOptions(t.name, findings.Listener{}))
		if err != nil && !errors.Is(err, explain.ErrRefused) {
			return err
		}
		t.plan.BeginsAnew = err == nil
	}
	r.OnPlan(r.result, r.plans())
	if r.By != findings.Replace || r.DryRun {
		for _, t := range r.topics {
			text := fmt.Sprintf("a replace of topic %s is unfinished, so nothing was read; run its command again", t.name)
			if t.plan.BeginsAnew {
				text += ", or undo it with --abandon"
			}
			r.problem(findings.Problem{Reason: findings.UnfinishedReplace, Topic: t.name, Message: text})
		}
		if r.By == "" || r.By == findings.Replace {
			return nil
		}
		return explain.Refusedf("nothing was touched, as a replace is unfinished")
	}
	if err := r.confirm(); err != nil {
		return err
	}
	if err := r.findSchemas(ctx); err != nil {
		return err
	}
	if err := r.act(ctx); err != nil {
		return err
	}
	for _, name := range r.names {
		if !r.hasWork(name) && !r.matchRemains() { // otherwise the closing scan has judged it
			r.problem(findings.Problem{Reason: findings.Unsettled, Topic: name, Message: fmt.Sprintf(
				"this run only finished an earlier one; unless that has replaced topic %s, purge it with no other topic named", name)})
		}
	}
	return nil
}

func (r *run) abandon(ctx context.Context) error {
	if len(r.topics) == 0 {
		return explain.Refusedf("no replace of the selected topics is unfinished, so there is nothing to abandon")
	}
	if len(r.topics) > 1 { // one might be refused after another was undone
		return explain.Refusedf("%d replaces are unfinished; abandon one at a time, with --topic", len(r.topics))
	}
	r.OnPlan(r.result, r.plans())
	o := r.replaceOptions(r.topics[0].name, findings.Listener{})
	if err := replace.CheckAbandon(ctx, o); err != nil || r.DryRun {
		return err
	}
	if err := r.confirm(); err != nil {
		return err
	}
	return replace.Abandon(ctx, o)
}
