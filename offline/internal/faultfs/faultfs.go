// Package faultfs is a [vfs.FS] for tests that fails, tears or loses each single
// operation.
//
// It changes real files, so that reads work as ever, but never syncs. Instead it
// keeps account of what a sync would have covered, and [FS.PowerCut] rebuilds the
// folder with no more than POSIX promises.
package faultfs

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/kmend/kmend/offline/internal/vfs"
)

// Op is an operation that is about to happen.
type Op struct {
	// Kind is create, open, mkdir, rename, remove, chown, mtime, write,
	// truncate, sync or syncdir.
	Kind string
	// Path is relative to the root; for an open file, as it was opened.
	Path string
}

// ErrSkip makes a sync succeed without covering anything, if a hook returns it.
var ErrSkip = errors.New("the sync is skipped")

// FS watches over a folder of plain files and folders. It is safe for concurrent use.
type FS struct {
	// Hook, if set, can fail an operation. A failed write is done by half, and
	// what a failed sync should have covered never reaches the disk, as on Linux.
	Hook func(Op) error
	// Killed, set by the hook, makes this operation and all later ones fail, as
	// the death of the process would: a sync then neither covers nor spoils anything.
	Killed bool
	// Space is what Free returns.
	Space int64

	mu   sync.Mutex
	path string
	root *node
}

// ErrKilled is the error of every operation while [FS.Killed] is set.
var ErrKilled = errors.New("killed")

// New takes all that is in a folder for durable.
func New(path string) (*FS, error) {
	root, err := load(path)
	return &FS{path: path, root: root, Space: 1 << 40}, err
}

func (f *FS) relative(path string) string {
	return strings.TrimPrefix(strings.TrimPrefix(path, f.path), "/")
}

func (f *FS) find(path string) *node {
	n := f.root
	for name := range strings.FieldsFuncSeq(f.relative(path), func(r rune) bool { return r == '/' }) {
		n = n.current[name]
	}
	return n
}

// do runs an operation, or failed if the hook stops it.
func (f *FS) do(kind, path string, op func() error, failed func()) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.Killed {
		return ErrKilled
	}
	var err error
	if f.Hook != nil {
		err = f.Hook(Op{kind, f.relative(path)})
	}
	if f.Killed {
		err = ErrKilled
	}
	switch {
	case err == nil:
		return op()
	case errors.Is(err, ErrSkip):
		return nil
	case failed != nil:
		failed()
	}
	return &fs.PathError{Op: kind, Path: path, Err: err}
}

// then runs the accounting of an operation that worked.
func (f *FS) then(kind, path string, op func() error, account func()) error {
	return f.do(kind, path, func() error {
		err := op()
		if err == nil {
			account()
		}
		return err
	}, nil)
}

func (f *FS) link(path string, n *node) {
	f.find(filepath.Dir(path)).link(entries{filepath.Base(path): n})
}

// Create implements [vfs.FS].
func (f *FS) Create(path string, perm fs.FileMode) (vfs.File, error) {
	out := &file{fsys: f, path: path, node: &node{state: state{mode: perm, mtime: time.Now()}}}
	err := f.then("create", path, func() (err error) { out.File, err = vfs.OS{}.Create(path, perm); return err }, func() { f.link(path, out.node) })
	if err != nil {
		return nil, err
	}
	return out, nil
}

// OpenWrite implements [vfs.FS].
func (f *FS) OpenWrite(path string) (vfs.File, error) {
	out := &file{fsys: f, path: path}
	err := f.then("open", path, func() (err error) { out.File, err = vfs.OS{}.OpenWrite(path); return err }, func() { out.node = f.find(path) })
	if err != nil {
		return nil, err
	}
	return out, nil
}

// Mkdir implements [vfs.FS].
func (f *FS) Mkdir(path string, perm fs.FileMode) error {
	return f.then("mkdir", path, func() error { return os.Mkdir(path, perm) }, func() { f.link(path, newFolder(perm)) })
}

// Rename implements [vfs.FS]. It is atomic only within a folder.
func (f *FS) Rename(from, to string) error {
	return f.then("rename", from, func() error { return os.Rename(from, to) }, func() {
		n := f.find(from)
		if filepath.Dir(from) == filepath.Dir(to) {
			f.find(filepath.Dir(to)).link(entries{filepath.Base(from): nil, filepath.Base(to): n})
			return
		}
		f.link(from, nil)
		f.link(to, n)
	})
}

// Remove implements [vfs.FS].
func (f *FS) Remove(path string) error {
	return f.then("remove", path, func() error { return os.Remove(path) }, func() { f.link(path, nil) })
}

// Chown implements [vfs.FS]. A power cut forgets all owners.
func (f *FS) Chown(path string, owner vfs.Owner) error {
	return f.do("chown", path, func() error { return vfs.OS{}.Chown(path, owner) }, nil)
}

// SetModTime implements [vfs.FS].
func (f *FS) SetModTime(path string, mtime time.Time) error {
	return f.then("mtime", path, func() error { return vfs.OS{}.SetModTime(path, mtime) }, func() { f.find(path).touch(mtime) })
}

// SyncDir implements [vfs.FS].
func (f *FS) SyncDir(path string) error {
	return f.then("syncdir", path, func() error { _, err := os.Stat(path); return err }, func() { f.find(path).settle(All) })
}

// Free implements [vfs.FS].
func (f *FS) Free(string) (int64, error) { return f.Space, nil }

// PowerCut rebuilds the folder from what was synced, and from each unsynced change
// that keep picks: a piece of a write, a size, an mtime, a folder's entry. No file
// may be open.
func (f *FS) PowerCut(keep func() bool) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.root.restore(f.path, keep, true)
}

// All keeps every unsynced change.
func All() bool { return true }

// None keeps no unsynced change.
func None() bool { return false }

type file struct {
	vfs.File
	fsys *FS
	path string
	node *node
}

func (f *file) WriteAt(b []byte, at int64) (n int, err error) {
	write := func(b []byte) (err error) {
		n, err = f.File.WriteAt(b, at)
		f.node.write(b[:n], at)
		return err
	}
	err = f.fsys.do("write", f.path, func() error { return write(b) }, func() { _ = write(b[:len(b)/2]) })
	return n, err
}

func (f *file) Truncate(size int64) error {
	return f.fsys.then("truncate", f.path, func() error { return f.File.Truncate(size) }, func() { f.node.truncate(size) })
}

func (f *file) Sync() error {
	return f.fsys.do("sync", f.path, func() error { f.node.settle(All); return nil }, func() {
		if !f.fsys.Killed {
			f.node.spoil()
		}
	})
}
