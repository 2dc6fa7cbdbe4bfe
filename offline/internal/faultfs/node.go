package faultfs

import (
	"bytes"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// sector is the unit in which a write is lost. It is tiny, so that small files tear too.
const sector = 32

// entries are a folder's names. In a change, nil removes one.
type entries map[string]*node

func (e entries) update(change entries) {
	maps.Copy(e, change)
	maps.DeleteFunc(e, func(_ string, n *node) bool { return n == nil })
}

// state is what the disk holds of a file or folder.
type state struct {
	mode    fs.FileMode
	mtime   time.Time
	data    []byte // may reach past size, if a write arrived and its size did not
	size    int64
	entries entries
}

type change struct {
	apply  func(*state)
	isData bool
}

// A node is an inode.
type node struct {
	state
	unsynced []change
	// current is a folder as programs see it.
	current entries
	// dirty says that the real file may differ from state.
	dirty bool
}

func newFolder(perm fs.FileMode) *node {
	return &node{state: state{mode: fs.ModeDir | perm, entries: entries{}}, current: entries{}}
}

func load(path string) (*node, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.IsDir() {
		data, err := os.ReadFile(path)
		return &node{state: state{mode: info.Mode(), mtime: info.ModTime(), data: data, size: info.Size()}}, err
	}
	n := newFolder(info.Mode().Perm())
	names, err := os.ReadDir(path)
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		if n.entries[name.Name()], err = load(filepath.Join(path, name.Name())); err != nil {
			return nil, err
		}
	}
	n.current = maps.Clone(n.entries)
	return n, nil
}

func (n *node) add(isData bool, apply func(*state)) {
	n.unsynced, n.dirty = append(n.unsynced, change{apply, isData}), true
}

func (n *node) link(e entries) {
	n.current.update(e)
	n.add(false, func(s *state) { s.entries.update(e) })
}

func (n *node) touch(mtime time.Time) { n.add(false, func(s *state) { s.mtime = mtime }) }

func lengthen(data []byte, size int64) []byte {
	return append(data, make([]byte, max(0, size-int64(len(data))))...)
}

func (n *node) write(b []byte, at int64) {
	for piece := range slices.Chunk(bytes.Clone(b), sector) {
		from := at
		n.add(true, func(s *state) {
			s.data = lengthen(s.data, from+int64(len(piece)))
			copy(s.data[from:], piece)
		})
		at += int64(len(piece))
	}
	n.add(false, func(s *state) { s.size = max(s.size, at) })
	n.touch(time.Now())
}

func (n *node) truncate(size int64) {
	n.add(false, func(s *state) { s.data, s.size = lengthen(s.data, size)[:size], size })
	n.touch(time.Now())
}

// settle decides the fate of each unsynced change.
func (n *node) settle(keep func() bool) {
	for _, c := range n.unsynced {
		if keep() {
			c.apply(&n.state)
		}
	}
	n.unsynced = nil
}

// spoil drops the unsynced content, which stays readable until the power is cut.
func (n *node) spoil() {
	n.unsynced = slices.DeleteFunc(n.unsynced, func(c change) bool { return c.isData })
}

// restore makes path what the disk holds. exists says that path is this node now.
func (n *node) restore(path string, keep func() bool, exists bool) error {
	n.settle(keep)
	if n.mode.IsDir() {
		return n.restoreFolder(path, keep, exists)
	}
	if exists && !n.dirty {
		return nil
	}
	n.data, n.dirty = lengthen(n.data, n.size)[:n.size], false
	if err := os.RemoveAll(path); err != nil {
		return err
	}
	if err := os.WriteFile(path, n.data, n.mode); err != nil {
		return err
	}
	return os.Chtimes(path, time.Time{}, n.mtime)
}

func (n *node) restoreFolder(path string, keep func() bool, exists bool) error {
	if !exists {
		n.current = nil
		if err := os.Mkdir(path, n.mode.Perm()); err != nil {
			return err
		}
	}
	for name, child := range n.current {
		if n.entries[name] != child {
			if err := os.RemoveAll(filepath.Join(path, name)); err != nil {
				return err
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(n.entries)) {
		child := n.entries[name]
		if err := child.restore(filepath.Join(path, name), keep, n.current[name] == child); err != nil {
			return err
		}
	}
	n.current = maps.Clone(n.entries)
	return nil
}
