package findings

import (
	"context"
	"strings"
)

// Interrupted words the error of a run that a signal has ended, without Go's name for that.
func Interrupted(err error) error { return interruption{err} }

type interruption struct{ cause error }

func (i interruption) Unwrap() error { return i.cause }

func (i interruption) Error() string {
	if strings.HasSuffix(i.cause.Error(), context.Canceled.Error()) && !strings.Contains(i.cause.Error(), "\n") {
		return "interrupted"
	}
	return "interrupted (" + i.cause.Error() + ")" // something else has failed too
}
