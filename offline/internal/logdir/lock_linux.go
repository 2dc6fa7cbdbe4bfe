package logdir

import "golang.org/x/sys/unix"

// An open file description's lock conflicts with Java's, and unlike that it
// survives the closing of other descriptors of the file.
const setLock = unix.F_OFD_SETLK
