// Package purge removes records from a cluster with only a client's access. It
// scans, plans for every topic, and acts only if no topic's plan is refused.
package purge

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/internal/findings"
	"github.com/kmend/kmend/internal/kafka"
	"github.com/kmend/kmend/internal/receipt"
	"github.com/kmend/kmend/internal/selection"
	"github.com/kmend/kmend/internal/wiring"
	"github.com/kmend/kmend/stream/internal/replace"
)

// Options describe a purge.
type Options struct {
	wiring.Purge
	// DryRun makes the checks of a way, and writes nothing.
	DryRun bool
	Chain  replace.Chain

	// limits is zero but in tests.
	limits limits
}

type limits struct {
	// hits is how many selected records may get tombstones in one run, and keyBytes how large their keys may be in all.
	hits, keyBytes int
	// transaction is how long an open transaction is waited for.
	transaction time.Duration
}

var defaultLimits = limits{hits: 5_000_000, keyBytes: 256 << 20, transaction: 10 * time.Second}

// run is one purge.
type run struct {
	Options
	selector *selection.Selector
	log      *slog.Logger
	// cluster has seen every topic before the scan, and so refuses a later one of the same name.
	cluster *kafka.Cluster
	// names are those of all selected topics, and topics those with work.
	names  []string
	topics []*topic
	// keyBytes is the size of the keys that were gathered for tombstones.
	keyBytes int

	// result is the account so far, and served what the last scan read.
	result findings.Result
	served *receipt.Served
	done   []findings.Purged
}

// Run gives the plan, the problems, what it did and the result to the options' listeners.
func Run(ctx context.Context, o Options) error {
	if o.limits == (limits{}) {
		o.limits = defaultLimits
	}
	r := &run{Options: o, selector: o.Source.Selector, log: o.Source.Logger}
	r.result.Facts = findings.Facts{Ending: findings.Finished, Problems: map[findings.Reason]int64{}}
	var writer *receipt.Writer
	var err error
	if o.Receipt.Path != "" {
		if writer, err = receipt.Begin(o.Receipt, "purge", findings.Served, r.selector, nil); err != nil {
			return err
		}
		if writer.Kept != "" {
			r.log.Warn("the file of --receipt holds the receipt of an earlier purge, which is kept as a copy", "copy", writer.Kept)
		}
	}
	err = r.run(ctx)
	r.result.Facts.Purpose = r.purpose()
	if err != nil {
		r.result.Facts.Ending = findings.Aborted
	}
	o.Source.Listener.OnResult(r.result)
	if writer == nil {
		return err
	}
	return writer.Finish(r.result, err, func(doc *receipt.Receipt) {
		doc.BrokerRunning = true
		doc.DryRun = r.purpose() != findings.Mend
		doc.Served = r.served
		doc.Purged = r.done
	})
}

func (r *run) purpose() findings.Purpose {
	switch {
	case r.By == "":
		return findings.Search
	case r.DryRun:
		return findings.Show
	}
	return findings.Mend
}

func (r *run) run(ctx context.Context) (err error) {
	if r.cluster, err = kafka.Open(ctx, r.Source.Cluster, r.log); err != nil {
		return err
	}
	defer r.cluster.Close()
	if err := r.findTopics(ctx); err != nil {
		return err
	}
	switch {
	case r.Abandon:
		return r.abandon(ctx)
	case len(r.topics) > 0:
		return r.resume(ctx)
	}
	if err := r.survey(ctx); err != nil {
		return err
	}
	if r.By != "" && r.incomplete() != "" {
		return explain.Refusedf("nothing was touched: %s", r.incomplete())
	}
	if err := r.plan(ctx); err != nil {
		return err
	}
	r.OnPlan(r.result, r.plans())
	if err := r.checkSpared(); err != nil || r.By == "" || len(r.topics) == 0 {
		return err
	}
	if err := r.refusal(); err != nil || r.DryRun {
		return err
	}
	if err := r.confirm(); err != nil {
		return err
	}
	return r.act(ctx)
}

func (r *run) plans() []findings.TopicPlan {
	plans := make([]findings.TopicPlan, len(r.topics))
	for i, t := range r.topics {
		plans[i] = t.plan
	}
	return plans
}

func (r *run) hasWork(name string) bool {
	return slices.ContainsFunc(r.topics, func(t *topic) bool { return t.name == name })
}

// plan fills in every way for each topic with work, or only the chosen one.
func (r *run) plan(ctx context.Context) error {
	if len(r.topics) == 0 {
		return nil
	}
	if err := r.findReaders(ctx); err != nil {
		return err
	}
	planners := map[findings.Way]func(context.Context, *topic) (findings.WayPlan, error){
		findings.Truncate: r.planTruncate, findings.Tombstone: r.planTombstones, findings.Replace: r.planReplace,
	}
	for _, t := range r.topics {
		err := t.describe(ctx, r.cluster)
		if err == nil && r.incomplete() == "" { // otherwise every way is refused, and the topic may be unreadable
			t.whole, err = r.selectsWhole(ctx, t)
		}
		if err != nil {
			return fmt.Errorf("nothing was touched, as topic %s could not be checked: %w", t.name, inOwnWords(err))
		}
		for _, way := range findings.Ways {
			if r.By != "" && r.By != way {
				continue
			}
			plan, err := planners[way](ctx, t)
			if err != nil && (r.By != "" || ctx.Err() != nil) {
				return fmt.Errorf("nothing was touched, as topic %s could not be checked: %w", t.name, inOwnWords(err))
			} else if err != nil { // the other ways may still serve
				plan.Refusals = append(plan.Refusals, "it could not be checked: "+err.Error())
			}
			plan.Way = way
			if why := r.incomplete(); why != "" {
				plan.Refusals = append(plan.Refusals, why)
			}
			t.plan.Ways = append(t.plan.Ways, plan)
		}
	}
	return nil
}

// refusal lists all that speaks against the chosen way, in any topic.
func (r *run) refusal() error {
	var lines []string
	for _, t := range r.topics {
		plan := t.plan.Ways[0]
		for _, why := range plan.Refusals {
			lines = append(lines, "topic "+t.name+": "+explain.Text(why))
		}
		for _, why := range plan.Objections {
			if !r.Force {
				lines = append(lines, "topic "+t.name+": "+explain.Text(why)+"; --force accepts that")
			}
		}
	}
	if len(lines) == 0 {
		return nil
	}
	return explain.Refusedf("--by %s is refused, and nothing was touched:\n%s", r.By, strings.Join(lines, "\n"))
}

func (r *run) confirm() error {
	if r.Confirm == nil {
		return nil
	}
	if yes, err := r.Confirm(r.plans()); yes || err != nil {
		return err
	}
	return explain.Refusedf("the purge was not confirmed, and nothing was touched; answer yes, or add --yes")
}

// act does what was planned and no more, however the topics have grown since.
func (r *run) act(ctx context.Context) error {
	r.result.Facts.Problems = map[findings.Reason]int64{} // the closing scan finds again those that --force has passed, if they remain
	var err error
	switch r.By {
	case findings.Truncate:
		err = r.truncate(ctx)
	case findings.Tombstone:
		err = r.writeTombstones(ctx)
	case findings.Replace:
		err = r.replace(ctx)
	}
	if err == nil {
		if err = r.closingScan(ctx); err != nil {
			err = fmt.Errorf("the %s is done, but the scan that checks it failed; run kmend scan: %s", r.By, explain.Text(err.Error()))
		}
	}
	return err
}

// finished notes what was done to a topic.
func (r *run) finished(done findings.Purged) {
	done.Way = r.By
	r.done = append(r.done, done)
	r.OnPurged(done)
}

// problem adds one that no scan has counted.
func (r *run) problem(p findings.Problem) {
	r.result.Facts.Problems[p.Reason]++
	r.Source.Listener.OnProblem(p)
}

// incomplete says why the scan is no ground for deleting, or nothing if it is.
func (r *run) incomplete() string {
	problems := r.result.Facts.Problems
	if r.result.Facts.Verdict() != findings.Incomplete {
		return ""
	}
	reasons := slices.Sorted(maps.Keys(problems))
	// These concern single records that were read, and the closing scan reports those that remain.
	ofRecords := []findings.Reason{findings.Undecodable, findings.PackedUnopened, findings.IDInText, findings.IDUncertain, findings.IDSurvives}
	text := fmt.Sprintf("the scan was incomplete %v, so not all that is meant is known; settle its problems", reasons)
	switch {
	case len(reasons) == 0 || slices.ContainsFunc(reasons, func(reason findings.Reason) bool { return !slices.Contains(ofRecords, reason) }):
		return text
	case r.Force && r.By != findings.Replace:
		return ""
	}
	return text + ", or let truncate or tombstone remove what was found with --force"
}

// lacking returns a refusal for a right that the broker says this user lacks.
func lacking(err error) (refusals []string, other error) {
	if errors.Is(err, kafka.ErrTopicDenied) {
		return []string{err.Error()}, nil
	}
	return nil, err
}
