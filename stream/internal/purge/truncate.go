package purge

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/IBM/sarama"

	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/internal/findings"
	"github.com/kmend/kmend/internal/kafka"
	"github.com/kmend/kmend/internal/plural"
)

// cuts are the offsets at which the partitions start after a truncation.
func (t *topic) cuts() kafka.Offsets {
	cuts := kafka.Offsets{}
	for _, p := range t.partitions {
		cuts[p.id] = p.last + 1
	}
	return cuts
}

// behind returns the groups that have yet to read records which a truncation deletes.
// One without an offset in a partition has read none of it, as far as Kafka knows.
func (t *topic) behind() (groups []string) {
	for _, reader := range t.readers.Groups {
		if slices.ContainsFunc(t.partitions, func(p *partition) bool { return reader.Offsets[p.id.ID].Offset <= p.last }) {
			groups = append(groups, reader.Group)
		}
	}
	return groups
}

func (r *run) planTruncate(ctx context.Context, t *topic) (findings.WayPlan, error) {
	plan := findings.WayPlan{
		Does: fmt.Sprintf("deletes the records up to the last selected one, in %s", plural.Count(len(t.partitions), "partition", "partitions")),
		Stop: "nothing", Groups: t.behind(), Rights: []string{"Delete and DescribeConfigs on the topic", "Describe on the cluster and its groups"},
		Refusals: slices.Clone(t.undescribed), Objections: t.objectToWhole(),
	}
	for _, p := range t.partitions {
		plan.OtherOffsets += p.last + 1 - p.start - p.hits
	}
	if plan.OtherOffsets > 0 { // an offset may hold a transaction's marker, or nothing
		plan.Effects = append(plan.Effects, fmt.Sprintf("up to %s would be lost with them", plural.Count(plan.OtherOffsets, "other record", "other records")))
	}
	switch {
	case t.hasPolicy("compact") && !t.hasPolicy("delete"):
		plan.Refusals = append(plan.Refusals, "Kafka does not truncate a topic with cleanup.policy=compact")
	case t.hasPolicy("compact") && plan.OtherOffsets > 0:
		plan.Objections = append(plan.Objections, "the topic is compacted, so those other records may be the only values of their keys")
	}
	if len(plan.Groups) > 0 {
		plan.Objections = append(plan.Objections, fmt.Sprintf("%s yet to read some of the records (%s), and would go on where auto.offset.reset says",
			groupsHave(len(plan.Groups)), explain.Some(plan.Groups)))
	}
	if blind := t.readers.Blind(); blind != "" {
		plan.Objections = append(plan.Objections, "a group may have yet to read the records: "+blind)
	}
	denied, err := lacking(r.cluster.Authorize(ctx, sarama.AclOperationDelete, []string{t.name}))
	if plan.Refusals = append(plan.Refusals, denied...); err != nil {
		return plan, err
	}
	// Its producer would be told that all of its records are committed.
	if err = r.awaitTransactions(ctx, t.cuts()); errors.Is(err, errOpenTransaction) {
		plan.Refusals = append(plan.Refusals, err.Error())
		return plan, nil
	}
	return plan, err
}

func groupsHave(n int) string {
	if n == 1 {
		return "1 group has"
	}
	return fmt.Sprintf("%d groups have", n)
}

func (r *run) truncate(ctx context.Context) error {
	if r.Confirm != nil {
		if err := r.checkAgain(ctx); err != nil {
			return err
		}
	}
	for _, t := range r.topics {
		starts, err := r.cluster.DeleteRecords(ctx, t.cuts())
		if len(starts) > 0 {
			done := findings.Purged{Topic: t.name, Starts: map[int32]int64{}}
			for p, start := range starts {
				done.Starts[p.ID] = start
			}
			r.finished(done)
		}
		if err != nil {
			return fmt.Errorf("the truncation has stopped at topic %s: %w; the same command plans anew, and does the rest", t.name, inOwnWords(err))
		}
	}
	return nil
}

// checkAgain follows the question, during which a group may have started or a topic been replaced.
func (r *run) checkAgain(ctx context.Context) error {
	if err := r.findReaders(ctx); err != nil {
		return err
	}
	for _, t := range r.topics {
		ends, err := r.cluster.ListOffsets(ctx, t.ids(), kafka.End)
		if err != nil {
			return changedMeanwhile(t, err)
		}
		if slices.ContainsFunc(t.partitions, func(p *partition) bool { return ends[p.id] < p.end }) {
			return changedMeanwhile(t, errors.New("its log has become shorter"))
		}
		for _, group := range t.behind() {
			if !slices.Contains(t.plan.Ways[0].Groups, group) {
				return changedMeanwhile(t, fmt.Errorf("group %q has yet to read the records, which the plan did not show", group))
			}
		}
	}
	return nil
}

func changedMeanwhile(t *topic, cause error) error {
	return explain.Refusedf("nothing was touched, as topic %s is no longer as it was planned for (%v); run the same command again", t.name, inOwnWords(cause))
}

// inOwnWords replaces the errors whose advice is for a stream.
func inOwnWords(err error) error {
	switch {
	case errors.Is(err, kafka.ErrRecreated):
		return errors.New("it was deleted and created anew")
	case errors.Is(err, kafka.ErrDeleted):
		return errors.New("it was deleted")
	}
	return err
}
