package cutover

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/internal/connect"
	"github.com/kmend/kmend/internal/kafka"
	"github.com/kmend/kmend/stream/internal/group"
	"github.com/kmend/kmend/stream/internal/settings"
)

// sinkNote is stored with the offsets that a handback gives the sink. Once the sink's
// settings no longer name the stream's group, an interrupted handback finds it here.
type sinkNote struct {
	Version int    `json:"kmend"`
	Group   string `json:"group"`
}

// giveback is a handback that also stops the sink, puts its settings back and resumes it.
type giveback struct {
	switcher
	offsets Handback
}

// RunThrough does the whole handback through the sink's worker. It returns no moves if they were made before.
func (h Handback) RunThrough(ctx context.Context, link *connect.Link) ([]Move, error) {
	if link.Record == nil {
		var err error
		if h.From, err = h.lastStream(ctx); err != nil {
			return nil, err
		}
	}
	note, _ := json.Marshal(sinkNote{1, h.From}) // plain fields cannot fail
	h.note = string(note)
	g := giveback{switcher{link, h.Cluster, h.From, h.To}, h}
	status, err := g.Sink.Status(ctx)
	if err != nil {
		return nil, err
	}
	reached, err := h.stored(ctx, h.From)
	if err != nil {
		return nil, err
	}
	if link.Record == nil {
		return nil, g.finish(ctx, status, reached)
	}
	return g.run(ctx, status)
}

// lastStream returns the group from which the sink last got its offsets, or else h.From.
func (h Handback) lastStream(ctx context.Context) (string, error) {
	stored, err := h.stored(ctx, h.To)
	if err != nil {
		return "", err
	}
	for _, text := range stored.Notes {
		if note := (sinkNote{}); !h.Named && json.Unmarshal([]byte(text), &note) == nil && note.Version == 1 && note.Group != "" {
			return note.Group, nil
		}
	}
	return h.From, nil
}

// finish deals with a sink that has its own settings.
func (g giveback) finish(ctx context.Context, status connect.Status, reached group.Stored) error {
	progress := progressOf(reached.Notes)
	state := connect.State(progress.Restore)
	switch {
	case progress.Feeds && !progress.Leaving && state == "":
		return explain.Refusedf("the sink's own settings were put back without a handback, so it reads again what it had from kmend; " +
			"run kmend stream --connect again, which goes on where it was, and then hand back")
	case state == "":
		return g.done(ctx, false)
	}
	plan := connect.Plan{State: status, Steps: []string{"Finish an interrupted run, which has left it its own settings.", releaseStep(state)}}
	if err := g.Review(plan); err != nil || g.offsets.DryRun {
		return err
	}
	if err := g.release(ctx, state, progress.Feeds && !progress.Leaving); err != nil {
		return unfinished(ctx, err)
	}
	return g.done(ctx, true)
}

func (g giveback) run(ctx context.Context, status connect.Status) ([]Move, error) {
	h := g.offsets
	reached, err := h.streamOffsets(ctx)
	if err != nil {
		return nil, err
	}
	progress := progressOf(reached.Notes)
	if progress.Restore == "" && !status.Settled() {
		if status, err = g.Sink.AwaitSettled(ctx); err != nil {
			return nil, err
		}
	}
	state := cmp.Or(connect.State(progress.Restore), status.Wanted())
	plan := connect.Plan{State: status}
	if plan.Change, err = g.changeBack(ctx); err != nil {
		return nil, err
	}
	had, unread, err := g.backlog(ctx, reached)
	if err != nil {
		return nil, err
	}
	// A run that was killed may have left the sink stopped before it had read everything.
	resumes := state == connect.Running && status.Wanted() != connect.Running
	move := fmt.Sprintf("Move group %s to where group %s stands.", h.To, h.From)
	switch {
	case h.KeepOffsets && !hasOffsetsOnAll(had.Offsets, topicsOf(reached.Offsets)) && !h.Force:
		return nil, explain.Refusedf("group %s lacks offsets on some of the sink's own topics, so there it would start by its auto.offset.reset; "+
			"add --force if that is right", h.To)
	case h.KeepOffsets:
		unread = "" // the sink finds those records in its own topics
		move = fmt.Sprintf("Leave group %s where it stood at the cut-over. The sink gets again what it has had from kmend.", h.To)
	case unread == "":
	case h.Force:
		plan.Advice = append(plan.Advice, "it has not read all of kmend's output, and will never get the rest, from "+unread)
	case !resumes && !reads(status):
		return nil, errBehind(unread, status)
	default:
		plan.Steps = append(plan.Steps, fmt.Sprintf("Wait up to %v until it has committed all of kmend's output.", g.Sink.Wait))
	}
	plan.Steps = append(plan.Steps, "Stop it.", move, "Put back the settings below, and leave all others as they are now.", releaseStep(state))
	if err := g.Review(plan); err != nil {
		return nil, err
	}
	switch {
	case h.DryRun && h.KeepOffsets:
		return nil, nil
	case h.DryRun:
		return movesTo(reached.Offsets, had.Offsets), nil
	}

	if unread != "" && !h.Force {
		if resumes {
			if err := g.release(ctx, state, true); err != nil {
				return nil, unfinished(ctx, err)
			}
		}
		if err := g.awaitCaughtUp(ctx, reached); err != nil {
			return nil, err
		}
	}
	// The stream may have run again during the question and the wait.
	if reached, err = h.streamOffsets(ctx); err != nil {
		return nil, err
	}
	if err := g.mark(ctx, reached, g.note(), settings.Cutover{Feeds: true, Leaving: true, Restore: string(state)}); err != nil {
		return nil, err
	}
	moves, err := g.switchBack(ctx)
	if err != nil {
		return nil, g.abandonUnlessChanged(ctx, err, state)
	}
	if err := g.release(ctx, state, false); err != nil {
		return nil, unfinished(ctx, err)
	}
	if state == connect.Running {
		g.awaitFirstRecords(ctx, reached.Offsets)
	}
	return moves, g.done(ctx, true)
}

// note is for offsets that have none, such as those that a tool has reset.
func (g giveback) note() settings.Note { return settings.NoteFor(g.Record.Output) }

// abandonUnlessChanged keeps the mark if the settings may have changed, so that the next run finishes.
func (g giveback) abandonUnlessChanged(ctx context.Context, cause error, state connect.State) error {
	if config, err := g.Sink.Config(ctx); err != nil || config.Get(connect.RecordKey) == "" {
		return unfinished(ctx, cause)
	}
	return g.abandon(ctx, cause, state, true)
}

func (g giveback) switchBack(ctx context.Context) (moves []Move, err error) {
	if err := g.stop(ctx, func() (bool, error) { return false, nil }); err != nil {
		return nil, err
	}
	if !g.offsets.KeepOffsets {
		if moves, err = g.offsets.Run(ctx); err != nil {
			return nil, err
		}
	}
	change, err := g.changeBack(ctx)
	if err != nil {
		return nil, err
	}
	return moves, g.Sink.Change(ctx, change)
}

func (g giveback) changeBack(ctx context.Context) (connect.Config, error) {
	config, err := g.Sink.Config(ctx)
	if err != nil {
		return nil, err
	}
	change, lost := g.Record.Back(config)
	if len(lost) > 0 && !g.offsets.Force {
		return nil, explain.Refusedf("somebody has changed the sink's %s since the cut-over, and kmend cannot tell which of its own topics that means; "+
			"add --force to give it its topics from before, and then make the change again", strings.Join(lost, " and "))
	}
	return change, nil
}

// backlog returns the sink's offsets, and the first record of the output that lies beyond them, if any.
func (g giveback) backlog(ctx context.Context, reached group.Stored) (had group.Stored, unread string, err error) {
	if had, err = g.group(g.sinkGroup).Stored(ctx); err != nil {
		return had, "", err
	}
	ranges, err := g.offsets.unread(ctx, reached, had.Offsets)
	if err == nil {
		unread, err = g.offsets.firstRecord(ctx, ranges)
	}
	return had, unread, err
}

func (g giveback) awaitCaughtUp(ctx context.Context, reached group.Stored) error {
	g.cluster.Log.Info("waiting for the sink to commit all of kmend's output, which a worker does every offset.flush.interval.ms", "limit", g.Sink.Wait)
	var unread string
	caughtUp, err := g.Sink.Await(ctx, func() (bool, error) {
		status, err := g.Sink.Status(ctx)
		if err != nil {
			return false, err
		}
		if _, unread, err = g.backlog(ctx, reached); err == nil && unread != "" && !reads(status) {
			err = errBehind(unread, status)
		}
		return unread == "", err
	})
	if err == nil && !caughtUp {
		return explain.Refusedf("after %v, the sink has not yet read %s, and would never get it; raise --wait, or add --force to pass over those records", g.Sink.Wait, unread)
	}
	return err
}

func topicsOf(offsets kafka.Offsets) (topics []string) {
	for p := range offsets {
		topics = append(topics, p.Topic)
	}
	return topics
}

func reads(status connect.Status) bool {
	return status.Wanted() == connect.Running && !status.HasFailed()
}

func errBehind(unread string, status connect.Status) error {
	state, remedy := strings.ToLower(string(status.Wanted())), "resume it"
	if status.Wanted() == connect.Running {
		state, remedy = "failed", "see why in its status and restart it, or add --keep-offsets to return it to where it stood at the cut-over"
	}
	return explain.Refusedf("the sink has not yet read %s, and will not while it is %s; %s, or add --force to pass over those records", unread, state, remedy)
}
