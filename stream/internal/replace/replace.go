package replace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/internal/kafka"
	"github.com/kmend/kmend/internal/topicname"
	"github.com/kmend/kmend/stream/internal/task"
)

const (
	// usualGoneAfter is how long a topic must be missing to count as deleted by somebody else.
	usualGoneAfter = 15 * time.Second
	// A run that is told to stop may take as long as undoSilences silences to put things back.
	undoSilences = 7
)

// run is one call of this package.
type run struct {
	Options
	copyTopic, stateTopic string
	cluster               *kafka.Cluster
	raw                   *kafka.Raw
	batchBytes            int

	lock  *lock
	state *state
	// mayUndo says that no run has asked for the original's deletion.
	mayUndo bool
	// verified says that this run has read the whole copy back.
	verified bool
	// unconfirmed is the last change of the topic's settings, unless the lock has been seen to hold after it.
	unconfirmed kafka.SettingChanges
	// mended has the fates of the records that this run has put in the copy.
	mended []task.Tally
}

func connect(ctx context.Context, o Options) (*run, error) {
	cluster, err := kafka.Open(ctx, o.Cluster, o.Log)
	if err != nil {
		return nil, err
	}
	cluster.GoneAfter = cmp.Or(o.goneAfter, usualGoneAfter)
	o.silence = cmp.Or(o.silence, usualSilence)
	return &run{Options: o, copyTopic: topicname.Copy(o.Topic), stateTopic: topicname.State(o.Topic), cluster: cluster, raw: cluster.NewRaw()}, nil
}

func (r *run) close() {
	r.unlock(r.lock != nil && r.lock.broken == nil)
	r.raw.Close()
	r.cluster.Close()
}

func (r *run) step(name string) { r.Log.Info("replacing", "topic", r.Topic, "step", name) }

// Check only reads. It takes every record through the selection and the chain, unless a run is unfinished.
func Check(ctx context.Context, o Options) (Plan, error) {
	r, err := connect(ctx, o)
	if err != nil {
		return Plan{}, err
	}
	defer r.close()
	// The survey names a missing right.
	if unfinished, err := r.unfinished(ctx); unfinished != "" || err != nil && !errors.Is(err, kafka.ErrTopicDenied) {
		return Plan{Unfinished: unfinished, Rights: r.rights()}, err
	}
	if err := r.prepareSelection(); err != nil {
		return Plan{}, err
	}
	s, err := r.survey(ctx, true)
	return s.Plan, err
}

// Unfinished says how far an unfinished replace of the topic got and where its records are, or nothing if there is none.
// It needs only Cluster, Topic and Log.
func Unfinished(ctx context.Context, o Options) (string, error) {
	r, err := connect(ctx, o)
	if err != nil {
		return "", err
	}
	defer r.close()
	return r.unfinished(ctx)
}

func (r *run) unfinished(ctx context.Context) (string, error) {
	if p, err := r.placement(ctx, r.stateTopic); err != nil || !p.Exists {
		return "", err
	}
	s, _, err := r.readState(ctx, kafka.StableEnd)
	if err != nil {
		return "", err
	}
	return s.whereabouts(r.Topic), nil
}

func (r *run) prepareSelection() error {
	r.Selector.WatchPaths(r.Chain)
	r.Selector.SpareParsing()
	if err := r.Selector.CheckWritable(); err != nil {
		return err
	}
	return r.Selector.CheckFormats(r.Chain.Schemas())
}

// Run starts a replace, with all of Check's checks, or finishes one. Its error matches explain.ErrRefused
// if the topic is as it was, and [ErrUnfinished] if work is left.
func Run(ctx context.Context, o Options) (Result, error) {
	r, err := connect(ctx, o)
	if err != nil {
		return Result{}, err
	}
	defer r.close()
	if err := r.prepareSelection(); err != nil {
		return Result{}, err
	}
	resumed, err := r.resume(ctx)
	if err == nil && !resumed {
		err = r.begin(ctx)
	}
	if err == nil {
		err = r.finish(ctx)
	}
	if err != nil {
		return Result{}, r.fail(ctx, err)
	}
	return r.result(resumed)
}

// resume takes over from an earlier run, and reports whether that has left a copy to go on from. If not, it undoes that run.
func (r *run) resume(ctx context.Context) (resumed bool, err error) {
	p, err := r.placement(ctx, r.stateTopic)
	if errors.Is(err, kafka.ErrTopicDenied) {
		return false, explain.Refusedf("%w", err)
	} else if err != nil || !p.Exists {
		return false, err
	}
	if err := r.takeOver(ctx, p.ID.String()); err != nil {
		return false, err
	}
	if r.state == nil || r.state.Phase == copying || r.state.Phase == undone {
		return false, r.undo(ctx)
	}
	r.batchBytes = r.state.BatchBytes
	if r.state.Phase == opening || r.state.Phase == done {
		return true, nil
	}
	return true, r.pin(ctx, r.copyTopic, r.state.CopyID)
}

func (r *run) begin(ctx context.Context) error {
	r.state = nil
	r.step("check")
	s, err := r.survey(ctx, false)
	if err != nil {
		return err
	}
	if len(s.Refusals) > 0 {
		return explain.Refusedf("topic %s cannot be replaced, and nothing was touched:\n%s", r.Topic, strings.Join(s.Refusals, "\n"))
	}
	if err := r.checkDeletion(ctx); err != nil {
		return err
	}
	r.step("lock")
	if err := r.lockAnew(ctx, s.state); err != nil {
		return err
	}
	if r.state != nil { // this run was paused, and another has used the state topic meanwhile
		return errTakenOver
	}
	r.state = s.state
	r.mayUndo = true
	if err := r.save(ctx); err != nil {
		return err
	}
	if err := r.copyOriginal(ctx, s); err != nil {
		return err
	}
	r.state.Doomed = r.state.OldID
	return r.deleteDoomed(ctx)
}

func (r *run) finish(ctx context.Context) (err error) {
	for err == nil && r.state.Phase != done {
		switch r.state.Phase {
		case deleting:
			err = r.deleteDoomed(ctx)
		case filling:
			err = r.fill(ctx)
		case disturbed:
			err = r.doomPresent(ctx)
		case opening:
			err = r.open(ctx)
		default:
			err = fmt.Errorf("there is nothing to finish in phase %s", r.state.Phase)
		}
	}
	if err != nil {
		return err
	}
	r.step("remove-copy")
	return r.removeOwnTopics(ctx)
}

func (r *run) result(resumed bool) (Result, error) {
	st := r.state
	for _, tally := range r.mended {
		for class, n := range tally {
			r.Report.Count(class.Topic, class.Fate, n)
		}
	}
	result := Result{Resumed: resumed, OldID: st.OldID, NewID: st.NewID, Foreign: st.Foreign, Groups: namesOf(st.Groups)}
	for _, l := range st.Layers {
		for _, p := range l {
			result.Records += p.Records
		}
	}
	if !resumed {
		return result, nil
	}
	// Refusing to finish would leave the topic down for good if the first command is lost.
	sameJob, err := r.hasSameJob()
	if err != nil || sameJob {
		return result, err
	}
	job, err := r.jobWith(st.KeepOffsets)
	if err != nil {
		return result, err
	}
	if job == st.Job {
		return result, fmt.Errorf("the replace of topic %s is finished and its records are mended, but the offsets are not as this command asks, since %s; "+
			"nothing is left to run", r.Topic, r.otherJob())
	}
	return result, fmt.Errorf("this run has finished the replace of topic %s, but %s; the topic is whole, but is not mended as this command asks, so run it again", r.Topic, r.otherJob())
}

func (r *run) otherJob() string {
	switch {
	case r.KeepOffsets == r.state.KeepOffsets:
		return "an earlier run had another selection, other secrets, another pseudonym key, or other plugins or settings"
	case r.state.KeepOffsets:
		return "the first run had --keep-offsets"
	}
	return "the first run had no --keep-offsets"
}

// fail undoes the run if it can, and says how things stand.
func (r *run) fail(ctx context.Context, cause error) error {
	if r.lock == nil && r.state == nil {
		return cause
	}
	if ctx.Err() != nil {
		cause = errors.New("the run was stopped")
	}
	ctx, cancel := kafka.Outlasting(ctx, undoSilences*r.silence)
	defer cancel()
	text := describe(cause)
	if r.mayUndo {
		err := r.undo(ctx)
		if err == nil && errors.Is(cause, errMarkerAtRisk) {
			return fmt.Errorf("%s\ntopic %s has its records and settings, and kmend's own topics are removed", text, r.Topic)
		} else if err == nil {
			return explain.Refusedf("%s\ntopic %s is as it was, and kmend's own topics are removed", text, r.Topic)
		}
		if undoing := describe(err); undoing != text {
			text += "; and it could not be undone: " + undoing
		}
	}
	if r.lock != nil {
		if p, err := r.placement(ctx, r.stateTopic); err == nil && p.ID.String() != r.lock.stateID {
			return r.outlived(ctx)
		}
		if errors.Is(r.lock.broken, errTakenOver) && r.unconfirmed != nil {
			text += fmt.Sprintf("; if another run finishes the replace, check the topic's %s then", strings.Join(namesOf(r.unconfirmed), ", "))
		}
	}
	// The stored state is the one to go by, since another run may have gone on.
	whereabouts, _ := r.unfinished(ctx)
	if whereabouts == "" {
		whereabouts = "when this run last knew, " + r.state.whereabouts(r.Topic)
	}
	// The cause is not wrapped, as it may be a refusal that claims that nothing was touched.
	return fmt.Errorf("%w: %s\n%s\nto finish it, run the same command again, on any machine", ErrUnfinished, text, whereabouts)
}

// outlived ends a run whose state topic another run has removed.
func (r *run) outlived(ctx context.Context) error {
	r.lock.broken = errTakenOver
	text := fmt.Sprintf("another run has taken over the replace of topic %s, so this one has stopped", r.Topic)
	if err := r.repair(ctx); err != nil {
		return fmt.Errorf("%s; check the topic's %s, which it may have changed too late: %s", text, strings.Join(namesOf(r.unconfirmed), ", "), describe(err))
	}
	return errors.New(text + "; the plan, without --by, shows how the topic stands")
}

// describe replaces the words that the Kafka client has for a stream.
func describe(err error) string {
	if errors.Is(err, kafka.ErrDeleted) || errors.Is(err, kafka.ErrRecreated) {
		return "somebody else has deleted the topic or its copy"
	}
	return err.Error()
}

// CheckAbandon only reads. It returns the refusal that [Abandon] has for the phase of an unfinished replace.
// Without one, [Run] would undo that replace too, and begin anew.
func CheckAbandon(ctx context.Context, o Options) error {
	r, err := connect(ctx, o)
	if err != nil {
		return err
	}
	defer r.close()
	s, _, err := r.readState(ctx, kafka.StableEnd)
	if err != nil {
		return err
	}
	return s.checkAbandon(r.Topic)
}

func (s *state) checkAbandon(topic string) error {
	if s == nil || s.Phase == copying || s.Phase == undone {
		return nil
	}
	return explain.Refusedf("the replace cannot be abandoned, as the original is deleted or the request to delete it may be on its way: %s\nto finish it, run its command again",
		s.whereabouts(topic))
}

// Abandon undoes a replace that has not got as far as the deletion, and refuses one that has.
// It needs only Cluster, Topic and Log.
func Abandon(ctx context.Context, o Options) error {
	r, err := connect(ctx, o)
	if err != nil {
		return err
	}
	defer r.close()
	p, err := r.placement(ctx, r.stateTopic)
	if err != nil {
		return err
	}
	if !p.Exists {
		return explain.Refusedf("no replace of topic %s is unfinished, so there is nothing to abandon", r.Topic)
	}
	if err := r.takeOver(ctx, p.ID.String()); err != nil {
		return err
	}
	if err := r.state.checkAbandon(r.Topic); err != nil {
		return err
	}
	if err := r.undo(ctx); err != nil {
		return r.fail(ctx, err)
	}
	return nil
}
