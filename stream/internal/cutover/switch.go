package cutover

// What the ways there and back share, when kmend changes the sink itself.
//
// Both ways note the sink's state, stop it, set offsets, change its settings, and give it that
// state again. The offsets that are set lie on topics which the sink does not read until its
// settings change, so it may be resumed between any two steps without skipping a record.
//
// The state is noted beside the stream's offsets. Noting it in the sink's settings would restart
// the sink's tasks twice more, and each restart may write rows again.

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"

	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/internal/connect"
	"github.com/kmend/kmend/internal/kafka"
	"github.com/kmend/kmend/stream/internal/group"
	"github.com/kmend/kmend/stream/internal/settings"
)

// switcher holds a sink, its group and the stream's.
type switcher struct {
	*connect.Link
	cluster          *kafka.Cluster
	ownID, sinkGroup string
}

func (s switcher) group(id string) *group.Group { return group.New(s.cluster, group.Config{ID: id}) }

// progressOf returns what all notes agree on. A mark that only some have was never complete, or is being removed.
func progressOf(notes map[kafka.Partition]string) (agreed settings.Cutover) {
	found := false
	for _, text := range notes {
		note, _ := settings.ReadNote(text)
		if note.Cutover == nil {
			return settings.Cutover{}
		}
		if found && *note.Cutover != agreed {
			agreed = settings.Cutover{Feeds: agreed.Feeds && note.Cutover.Feeds}
			continue
		}
		agreed, found = *note.Cutover, true
	}
	return agreed
}

// mark commits offsets of the stream's group with a mark, and keeps the rest of their notes.
// An offset without a note gets fresh. The error is [group.ErrEvicted] if the group has members.
func (s switcher) mark(ctx context.Context, stored group.Stored, fresh settings.Note, mark settings.Cutover) error {
	notes := map[string]settings.Note{}
	for p, text := range stored.Notes {
		if note, ok := settings.ReadNote(text); ok {
			notes[p.Topic] = note
		}
	}
	noteOf := func(topic string) string {
		note, ok := notes[topic]
		if !ok {
			note = fresh
		}
		note.Cutover = &mark
		return note.String()
	}
	return group.New(s.cluster, group.Config{ID: s.ownID, Note: noteOf}).Commit(ctx, group.Outsider, maps.Clone(stored.Offsets))
}

// stop returns once no task of the sink can commit any more, or once moot returns true.
func (s switcher) stop(ctx context.Context, moot func() (bool, error)) error {
	s.cluster.Log.Info("stopping the sink", "sink", explain.Text(s.Sink.Name))
	if err := s.Sink.Ask(ctx, connect.Stopped); err != nil {
		return err
	}
	obstacle := ""
	stopped, err := s.Sink.Await(ctx, func() (bool, error) {
		if over, err := moot(); over || err != nil {
			return over, err
		}
		status, err := s.Sink.Status(ctx)
		if err != nil || status.Connector.State != connect.Stopped || status.HasTask(connect.Running) {
			obstacle = "the sink has not stopped"
			return false, err
		}
		// A task's status may be gone before its last commit is.
		obstacle = "the sink has stopped, but its group " + explain.Text(s.sinkGroup) + " still has members"
		active, err := s.group(s.sinkGroup).Active(ctx)
		return !active, err
	})
	if err == nil && !stopped {
		return fmt.Errorf("after %v, %s; see the worker's log, or raise --wait", s.Sink.Wait, obstacle)
	}
	return err
}

// release gives the sink the state that it had, and then removes the note of that state.
func (s switcher) release(ctx context.Context, state connect.State, feeds bool) error {
	if state != connect.Stopped {
		if err := s.Sink.Ask(ctx, state); err != nil {
			return err
		}
		var status connect.Status
		reached, err := s.Sink.Await(ctx, func() (ok bool, err error) {
			status, err = s.Sink.Status(ctx)
			return status.Connector.State == state || status.Connector.State == connect.Failed, err
		})
		switch {
		case err != nil:
			return err
		case status.Connector.State == connect.Failed:
			return fmt.Errorf("the sink fails as it starts; GET /connectors/%s/status tells why", url.PathEscape(s.Sink.Name))
		case !reached:
			return fmt.Errorf("after %v, the sink is not yet %s; see the worker's log", s.Sink.Wait, state)
		}
	}
	own := s.group(s.ownID)
	// Another copy of the stream joins only after it has removed the note.
	if active, err := own.Active(ctx); active || err != nil {
		return err
	}
	stored, err := own.Stored(ctx)
	if err != nil {
		return err
	}
	if err := s.mark(ctx, stored, settings.Note{}, settings.Cutover{Feeds: feeds}); !errors.Is(err, group.ErrEvicted) {
		return err
	}
	return nil
}

// abandon ends a switch that has failed with cause, and gives the sink its state again if it can.
func (s switcher) abandon(ctx context.Context, cause error, state connect.State, feeds bool) error {
	if ctx.Err() != nil {
		return unfinished(ctx, cause)
	}
	if err := s.release(ctx, state, feeds); err != nil {
		return unfinished(ctx, cause)
	}
	// Not wrapped: a refusal would claim that nothing was touched.
	return fmt.Errorf("%s\nthe sink has skipped nothing, and is %s again", cause.Error(), state)
}

// unfinished does not wrap its cause, which would make this a refusal that touched nothing, or a clean stop.
func unfinished(ctx context.Context, cause error) error {
	text := cause.Error()
	if ctx.Err() != nil {
		text = "interrupted"
	}
	return errors.New(text + "\nthe sink may be stopped, and has skipped nothing; run the same command again to finish")
}

// releaseStep describes the last step of a plan.
func releaseStep(state connect.State) string {
	return map[connect.State]string{
		connect.Running: "Resume it.",
		connect.Paused:  "Pause it again, as it was paused. Resume it yourself when it should go on.",
		connect.Stopped: "Leave it stopped, as it was. Resume it yourself when it should go on.",
	}[state]
}

// done reports how the sink is left.
func (s switcher) done(ctx context.Context, changed bool) error {
	config, err := s.Sink.Config(ctx)
	var status connect.Status
	if err == nil {
		status, err = s.Sink.Status(ctx)
	}
	if err != nil && changed {
		return unfinished(ctx, err)
	} else if err != nil {
		return err
	}
	outcome := connect.Outcome{State: status.Wanted(), Topics: config.Topics(), Changed: changed}
	if status.HasFailed() {
		outcome.State = connect.Failed
	}
	s.OnDone(outcome)
	return nil
}
