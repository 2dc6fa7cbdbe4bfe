//go:build !linux

package logdir

import "golang.org/x/sys/unix"

const setLock = unix.F_SETLK
