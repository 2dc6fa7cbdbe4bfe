//go:build !linux

package quiet

import (
	"context"
	"errors"
	"os"
)

var errNotLinux = errors.New("the guard needs Linux")

// Guard is never made here.
type Guard struct{ Probe string }

// New fails.
func New(int, string) (*Guard, error) { return nil, errNotLinux }

// Evict fails.
func (*Guard) Evict(*os.File, int64, int64) error { return errNotLinux }

// Cached fails.
func (*Guard) Cached(*os.File, int64, int64) (int64, error) { return 0, errNotLinux }

// Drain fails.
func (*Guard) Drain(context.Context) error { return errNotLinux }

// NoReadAhead does nothing.
func NoReadAhead(*os.File) {}
