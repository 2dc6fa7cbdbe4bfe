// Package explain words errors for users, the same way in every host: what kind
// of failure it is, which name was probably meant, and how to show text that
// came from outside.
package explain

import (
	"errors"
	"fmt"
)

// The kinds of failure that have an exit code of their own. Test with [errors.Is].
var (
	// ErrUsage marks wrong usage or configuration, including a name that is not there.
	ErrUsage = errors.New("wrong usage or configuration")
	// ErrRefused marks a run that was refused for safety before it touched anything.
	ErrRefused = errors.New("refused for safety")
)

// Usagef formats an error that matches [ErrUsage].
func Usagef(format string, args ...any) error {
	return kindError{fmt.Errorf(format, args...), ErrUsage}
}

// Refusedf formats an error that matches [ErrRefused].
func Refusedf(format string, args ...any) error {
	return kindError{fmt.Errorf(format, args...), ErrRefused}
}

// kindError adds a kind to an error without adding to its text.
type kindError struct {
	error
	kind error
}

func (e kindError) Unwrap() []error { return []error{e.error, e.kind} }
