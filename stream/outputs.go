package stream

import (
	"context"
	"errors"
	"time"

	"github.com/kmend/kmend/internal/kafka"
	"github.com/kmend/kmend/stream/internal/settings"
	"github.com/kmend/kmend/stream/internal/topics"
)

// lastLook bounds the check of the outputs that ends a run.
const lastLook = 2 * time.Second

// noteOf returns what is stored with an input's offsets.
func (r *runner) noteOf(input string) string {
	n := r.settings.Note
	n.IDs = r.outputs.IDs(input)
	return n.String()
}

// recallOutputs looks for the topics that the group has written to under this output.topic.
func (r *runner) recallOutputs(ctx context.Context, notes map[kafka.Partition]string) error {
	own := r.settings.Note
	var earlier []topics.Earlier
	for p, text := range notes {
		if note, ok := settings.ReadNote(text); ok && note.Output == own.Output && note.Elsewhere == own.Elsewhere {
			earlier = append(earlier, topics.Earlier{Input: p.Topic, IDs: note.IDs})
		}
	}
	return r.outputs.Recall(ctx, earlier)
}

// watchOutputs returns an error once an output has been deleted, or nil when ctx ends.
func (r *runner) watchOutputs(ctx context.Context) error {
	for kafka.Sleep(ctx, r.timing.watch) == nil {
		if err := r.outputs.Verify(ctx); errors.Is(err, topics.ErrLost) {
			return err
		}
	}
	return nil
}

// verifyOutputs is for when there will be no later look, so an output that stays missing for
// a short while counts as deleted. If Kafka cannot be asked, the next run finds out from the notes.
func (r *runner) verifyOutputs(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastLook)
	defer cancel()
	var missing error
	for {
		err := r.outputs.Verify(ctx)
		switch {
		case err == nil, errors.Is(err, topics.ErrLost):
			return err
		case !errors.As(err, new(*topics.MissingError)):
			return missing
		}
		missing = err
		if kafka.Sleep(ctx, lastLook/10) != nil {
			return missing
		}
	}
}
