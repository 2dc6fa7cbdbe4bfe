// Package vfs is the one door through which the disk commands change a file
// system, so that a test can fail, tear or lose each single operation. Reads
// go straight to package os.
package vfs

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"syscall"
	"time"
)

// FS changes files. Nothing is durable until [File.Sync] has covered a file's
// content and times, and SyncDir its name.
type FS interface {
	// Create makes a file that must not exist, open for writing.
	Create(path string, perm fs.FileMode) (File, error)
	// OpenWrite opens a file that must exist, and keeps its content.
	OpenWrite(path string) (File, error)
	Mkdir(path string, perm fs.FileMode) error
	Rename(from, to string) error
	// Remove removes a file or an empty folder.
	Remove(path string) error
	Chown(path string, owner Owner) error
	SetModTime(path string, mtime time.Time) error
	SyncDir(path string) error
	// Free returns the bytes that an ordinary user can still write on a path's file system.
	Free(path string) (int64, error)
}

// File is a file that is open for writing.
type File interface {
	io.WriterAt
	io.Closer
	Truncate(size int64) error
	Sync() error
	// Fd and Stat are for locking; they change nothing.
	Fd() uintptr
	Stat() (fs.FileInfo, error)
}

// Owner is a file's user and group.
type Owner struct{ UID, GID int }

// OwnerOf returns the owner of a file that package os described.
func OwnerOf(info fs.FileInfo) Owner {
	stat := info.Sys().(*syscall.Stat_t)
	return Owner{int(stat.Uid), int(stat.Gid)}
}

// Give hands a file that this process made to its rightful owner. Only root
// can, and not on every file system; elsewhere the file stays as it is.
func Give(fsys FS, path string, owner Owner) error {
	if os.Geteuid() != 0 || owner.UID == 0 {
		return nil
	}
	if err := fsys.Chown(path, owner); !errors.Is(err, fs.ErrPermission) {
		return err
	}
	return nil
}

// Advise adds the next step to an error of the file system.
func Advise(err error) error {
	switch {
	case errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EDQUOT):
		return fmt.Errorf("%w; the disk is full, so free some space on it", err)
	case errors.Is(err, syscall.EROFS):
		return fmt.Errorf("%w; mount it writable", err)
	case errors.Is(err, fs.ErrPermission):
		return fmt.Errorf("%w; make it writable, and run as the broker's user or as root", err)
	}
	return err
}

// OS is the real file system.
type OS struct{}

// Create implements [FS].
func (OS) Create(path string, perm fs.FileMode) (File, error) {
	return open(path, os.O_CREATE|os.O_EXCL, perm)
}

// OpenWrite implements [FS].
func (OS) OpenWrite(path string) (File, error) { return open(path, 0, 0) }

func open(path string, flags int, perm fs.FileMode) (File, error) {
	file, err := os.OpenFile(path, os.O_WRONLY|flags, perm)
	if err != nil {
		return nil, err
	}
	return file, nil
}

// Mkdir implements [FS].
func (OS) Mkdir(path string, perm fs.FileMode) error { return os.Mkdir(path, perm) }

// Rename implements [FS].
func (OS) Rename(from, to string) error { return os.Rename(from, to) }

// Remove implements [FS].
func (OS) Remove(path string) error { return os.Remove(path) }

// Chown implements [FS]. It does not follow a symbolic link.
func (OS) Chown(path string, owner Owner) error { return os.Lchown(path, owner.UID, owner.GID) }

// SetModTime implements [FS].
func (OS) SetModTime(path string, mtime time.Time) error {
	return os.Chtimes(path, time.Time{}, mtime)
}

// SyncDir implements [FS].
func (OS) SyncDir(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// Free implements [FS].
func (OS) Free(path string) (int64, error) {
	var stat syscall.Statfs_t
	if err := syscall.Statfs(path, &stat); err != nil {
		return 0, &fs.PathError{Op: "statfs", Path: path, Err: err}
	}
	return int64(stat.Bavail) * int64(stat.Bsize), nil //nolint:unconvert // Bsize is narrower on macOS
}

// Links returns the number of names of a file that package os described.
func Links(info fs.FileInfo) int { return int(info.Sys().(*syscall.Stat_t).Nlink) }
