package replace

// The checks before the first change.

import (
	"context"
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/IBM/sarama"

	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/internal/findings"
	"github.com/kmend/kmend/internal/kafka"
	"github.com/kmend/kmend/internal/selection"
	"github.com/kmend/kmend/internal/topicname"
	"github.com/kmend/kmend/stream/internal/source"
)

// survey is a topic as the checks have found it.
type survey struct {
	Plan
	placement    kafka.Placement
	settings     kafka.Settings
	starts, ends []int64
	// read has the digests of the records that the trial has read.
	read []digest
	// state is the first of a run. It is nil after some refusals.
	state *state
}

func (s *survey) refuse(format string, args ...any) {
	s.Refusals = append(s.Refusals, fmt.Sprintf(format, args...))
}

// refuseIfDenied turns a missing right into a refusal, and returns any other error.
func (s *survey) refuseIfDenied(err error) error {
	if kafka.IsAny(err, kafka.ErrTopicDenied, kafka.ErrClusterDenied, sarama.ErrGroupAuthorizationFailed, sarama.ErrTransactionalIDAuthorizationFailed) {
		s.refuse("%v", err)
		return nil
	}
	return err
}

func (r *run) rights() []string {
	return []string{
		fmt.Sprintf("Read, Write, Create, Delete and AlterConfigs on topics %s and %s", r.Topic, r.copyTopic),
		"Read, Write, Create and Delete on topic " + r.stateTopic,
		"Write on transactional id " + r.stateTopic,
		"Describe on the cluster and on every group, and Read on the topic's groups",
	}
}

// survey only reads. With thorough, it takes the records through the plugins even if something else is refused already.
func (r *run) survey(ctx context.Context, thorough bool) (*survey, error) {
	s := &survey{Plan: Plan{Rights: r.rights()}}
	// The later checks need the topic, and the right to look at it.
	for _, check := range []func(context.Context, *survey) error{r.checkTopic, r.checkRights} {
		if err := s.refuseIfDenied(check(ctx, s)); err != nil || len(s.Refusals) > 0 {
			return s, err
		}
	}
	for _, check := range []func(context.Context, *survey) error{r.describe, r.checkCluster, r.checkGroups} {
		if err := s.refuseIfDenied(check(ctx, s)); err != nil || s.state == nil {
			return s, err
		}
	}
	if len(s.Refusals) > 0 && !thorough {
		return s, nil
	}
	for _, check := range []func(context.Context, *survey) error{r.checkRecords, r.checkPolicies} {
		if err := s.refuseIfDenied(check(ctx, s)); err != nil {
			return s, err
		}
	}
	r.listChanges(s)
	return s, nil
}

func (r *run) checkTopic(ctx context.Context, s *survey) (err error) {
	if s.placement, err = r.placement(ctx, r.Topic); err != nil {
		return err
	}
	switch {
	case !s.placement.Exists:
		return explain.Usagef("there is no topic %s", r.Topic)
	case s.placement.Internal || topicname.Internal(r.Topic) || r.Topic == topicname.Schemas:
		s.refuse("topic %s belongs to Kafka or a registry, which would not survive its deletion", r.Topic)
	case strings.HasPrefix(r.Topic, topicname.CopyPrefix) || strings.HasPrefix(r.Topic, topicname.StatePrefix):
		s.refuse("topic %s belongs to another replace; finish that", r.Topic)
	case s.placement.ID == kafka.TopicID{}:
		s.refuse("the brokers have no topic ids, by which a replace makes sure of what it deletes; it needs Kafka 2.8 or later")
	}
	return nil
}

func (r *run) checkRights(ctx context.Context, s *survey) error {
	// Brokers also tell the rights on a topic that does not exist yet.
	both, all := []string{r.Topic, r.copyTopic}, []string{r.Topic, r.copyTopic, r.stateTopic}
	if _, err := r.placement(ctx, r.copyTopic); err != nil {
		return err
	}
	for _, operation := range []sarama.AclOperation{sarama.AclOperationRead, sarama.AclOperationWrite, sarama.AclOperationDelete} {
		if err := s.refuseIfDenied(r.cluster.Authorize(ctx, operation, all)); err != nil {
			return err
		}
	}
	if err := s.refuseIfDenied(r.cluster.Authorize(ctx, sarama.AclOperationAlterConfigs, both)); err != nil {
		return err
	}
	coordinator := r.cluster.TransactionCoordinator(&r.cluster.Conns, r.stateTopic)
	return coordinator.Ask(ctx, "use transactions", func(*sarama.Broker) error { return nil })
}

func (r *run) describe(ctx context.Context, s *survey) (err error) {
	n := len(s.placement.Replicas)
	if err := r.pin(ctx, r.Topic, s.placement.ID.String()); err != nil {
		return err
	}
	if s.settings, err = r.settingsOf(ctx, r.Topic); err != nil {
		return err
	}
	if len(s.settings.Hidden) > 0 {
		s.refuse("the brokers do not tell the topic's %s, so it could not be set again", strings.Join(s.settings.Hidden, ", "))
	}
	if s.starts, err = r.offsets(ctx, r.Topic, n, kafka.Start); err != nil {
		return err
	}
	written, err := r.offsets(ctx, r.Topic, n, kafka.End)
	if err != nil {
		return err
	}
	if s.ends, err = r.offsets(ctx, r.Topic, n, kafka.StableEnd); err != nil {
		return err
	}
	for id, end := range s.ends {
		if end < written[id] {
			s.refuse("a transaction is open at offset %d of partition %d; stop its producer, and wait until it has ended", end, id)
			break
		}
	}
	job, err := r.job()
	r.batchBytes = batchBytes(s.settings)
	s.state = &state{
		Version: stateVersion, Topic: r.Topic, Phase: copying, Job: job, KeepOffsets: r.KeepOffsets,
		OldID: s.placement.ID.String(), Replicas: s.placement.Replicas, Settings: s.settings.Own,
		Held: append(namesOf(holding(s.settings)), maxMessageBytes), BatchBytes: r.batchBytes,
	}
	return err
}

// configured is as [host.Chain].
type configured interface {
	Fingerprint() [sha256.Size]byte
	Loaded() []byte
}

// jobRounds is part of the state's format. Tests lower it, as they start hundreds of runs.
var jobRounds = 100_000

// job tells apart the commands that would mend this topic differently, whichever other topics they name.
// Secrets enter it, so it is a slow, short hash: whoever may read the state could try guesses against it.
func (r *run) job() (string, error) { return r.jobWith(r.KeepOffsets) }

func (r *run) jobWith(keepOffsets bool) (string, error) {
	spec := r.Selector.Spec()
	first, last := r.Selector.Offsets()
	text := fmt.Sprintf("%t %d %d %d %q %q %t %s", keepOffsets, selection.Distinct(spec.Partitions), first, last, spec.Since, spec.Until, spec.Exact, r.Selector.WorkIdentity())
	if chain, ok := r.Chain.(configured); ok {
		text += fmt.Sprintf(" %x %x", chain.Fingerprint(), chain.Loaded())
	}
	for _, step := range r.Chain.Steps() {
		text += fmt.Sprintf(" %q", step.Plugin)
	}
	tag, err := pbkdf2.Key(sha256.New, text, []byte("kmend replace "+r.Topic), jobRounds, 3)
	return hex.EncodeToString(tag), err
}

// hasSameJob reports whether every record in the copy was mended by a command like this run's.
func (r *run) hasSameJob() (bool, error) {
	job, err := r.job()
	return job == r.state.Job, err
}

const deletionDisabled = "the cluster deletes no topic; it needs delete.topic.enable=true"

func (r *run) checkCluster(ctx context.Context, s *survey) error {
	if !s.placement.InSync {
		s.refuse("some replicas of the topic are not in sync; wait until they are")
	}
	if left, err := r.placement(ctx, r.copyTopic); err != nil {
		return err
	} else if left.Exists {
		s.refuse("topic %s exists, and no replace is noted in topic %s; if it holds nothing that you need, delete it", r.copyTopic, r.stateTopic)
	}
	// Few users may read this. A run also asks the controller, whose setting is the one that counts.
	if broker, err := r.raw.BrokerSettings(ctx); err == nil && broker.InForce["delete.topic.enable"] == "false" {
		s.refuse(deletionDisabled)
	}
	return r.cluster.Retry(ctx, "list the reassignments", func() error {
		m, err := r.cluster.Metadata(ctx, []string{})
		if err != nil {
			return err
		}
		moving, err := r.raw.Reassignments(ctx, m.Controller)
		if slices.ContainsFunc(moving, func(p kafka.Partition) bool { return p.Topic == r.Topic }) {
			s.refuse("the topic's replicas are being reassigned; wait until that has ended")
		}
		if kafka.IsAny(err, kafka.ErrUnsupported, kafka.ErrClusterDenied) { // a service that moves replicas by itself; and the groups' check names the right
			return nil
		}
		return err
	})
}

// checkDeletion asks to delete a topic id that no topic has.
func (r *run) checkDeletion(ctx context.Context) error {
	var none kafka.TopicID
	_, _ = rand.Read(none[:]) // it never fails
	err := r.cluster.Retry(ctx, "ask whether topics can be deleted", func() error { return r.raw.DeleteTopic(ctx, none) })
	if errors.Is(err, sarama.ErrTopicDeletionDisabled) {
		return explain.Refusedf(deletionDisabled)
	}
	return ctx.Err()
}

func (r *run) checkRecords(ctx context.Context, s *survey) error {
	n := len(s.ends)
	r.Selector.ForgetPaths()
	p := &pass{from: r.Topic, starts: slices.Repeat([]int64{source.Earliest}, n), ends: s.ends, lanes: make([]lane, n)}
	refusals, err := r.try(ctx, p, &trial{compacted: isCompacted(s.settings), mayPseudonymize: r.Selector.SelectsWholeHistories(), limit: limitOf(s.settings)})
	if err != nil {
		return err
	}
	if len(refusals) == 0 {
		refusals = r.wrongPaths(ctx)
	}
	s.Refusals = append(s.Refusals, refusals...)
	s.read = p.mending.source
	if isCompacted(s.settings) && p.mending.has(findings.Dropped) {
		s.Changes = append(s.Changes, "the plugins drop records of a compacted topic, so an older record of such a key that they keep becomes its latest, even if a tombstone had deleted it")
	}
	s.Records = p.records()
	s.Bytes = p.bytes
	s.state.Working = working(s.settings, p.largest)
	if now, err := r.offsets(ctx, r.Topic, n, kafka.End); err != nil {
		return err
	} else if !slices.Equal(now, s.ends) && len(s.Refusals) == 0 {
		s.refuse("records are being written to the topic; stop its producers")
	}
	if r.KeepOffsets {
		s.checkGaps()
	}
	// A partition's share of the later states is below this.
	if size := len(s.state.encode()) + 200*n; size > maxStateBytes {
		s.refuse("the topic's partitions and its groups' offsets take %d bytes to note, and the limit is %d; delete the groups that are not used", size, maxStateBytes)
	}
	return nil
}

func (s *survey) checkGaps() {
	var leadIn int64
	s.Gaps = -s.Records
	for id, start := range s.starts {
		s.Gaps += s.ends[id] - start
		leadIn += start
	}
	s.GapTime = 2 * (time.Duration(s.Gaps)*gapTime + time.Duration(leadIn/fillersPerSecond)*time.Second)
	if s.Gaps > maxGaps {
		s.refuse("--keep-offsets would have to leave %d unused offsets, and the limit is %d, as each takes a transaction; leave it out, and groups still keep their places", s.Gaps, maxGaps)
	}
	if leadIn > maxLeadIn {
		s.refuse("--keep-offsets would have to pass %d offsets before the partitions' starts, and the limit is %d; leave it out, and groups still keep their places", leadIn, int64(maxLeadIn))
	} else if leadIn >= fillersPerSecond {
		s.Changes = append(s.Changes, fmt.Sprintf("--keep-offsets must pass %d offsets before the partitions' starts, which takes about %v", leadIn, 2*time.Duration(leadIn/fillersPerSecond)*time.Second))
	}
}

// checkPolicies has the cluster validate the creations and changes. A provider may forbid some.
func (r *run) checkPolicies(ctx context.Context, s *survey) error {
	st := s.state
	placed := true
	creation := func(t kafka.NewTopic) func() error {
		return func() error {
			isPlaced, err := r.tryCreation(ctx, t, true)
			placed = placed && isPlaced == t.Placed
			return err
		}
	}
	sealed := holding(s.settings)
	sealed[maxMessageBytes] = "0"
	for _, each := range []struct {
		what     string
		validate func() error
	}{
		{"create topic " + r.stateTopic, creation(r.newStateTopic(st))},
		{"create topic " + r.copyTopic, creation(kafka.NewTopic{Name: r.copyTopic, Replicas: st.Replicas, Placed: true, Settings: st.Working})},
		// The right is checked before the name is found to be taken.
		{"create topic " + r.Topic, creation(kafka.NewTopic{Name: r.Topic, Replicas: st.Replicas, Placed: true, Settings: st.Working})},
		{"hold the topic's records and keep producers out", func() error { return r.raw.ChangeSettings(ctx, r.Topic, changesTo(st.Held, sealed), true) }},
	} {
		switch err := r.cluster.Retry(ctx, "check whether kmend may "+each.what, each.validate); {
		case err == nil, errors.Is(err, sarama.ErrTopicAlreadyExists):
		case kafka.IsAnswer(err):
			s.refuse("the cluster would not let kmend %s: %v", each.what, err)
		default:
			return err
		}
	}
	if !placed {
		s.Changes = append(s.Changes, "the cluster chooses the brokers of the new topic's replicas")
	}
	return nil
}

func (r *run) listChanges(s *survey) {
	changes := []string{"the topic gets a new id, and is missing or incomplete for about as long as one copy takes"}
	if !r.KeepOffsets {
		changes = append(changes, "offsets start again at 0; groups are moved to match, but offsets that are stored outside Kafka become wrong (--keep-offsets keeps them)")
	}
	if s.settings.InForce["message.timestamp.type"] == "LogAppendTime" {
		changes = append(changes, "the records keep their LogAppendTime stamps, but consumers see them as CreateTime")
	}
	if isCompacted(s.settings) {
		changes = append(changes, "tombstones are kept for delete.retention.ms anew")
	}
	changes = append(changes, "aborted records are left out, and the records lose their producers' ids and their leader epochs")
	s.Changes = append(changes, s.Changes...)
}
