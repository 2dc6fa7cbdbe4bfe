// Package logdir finds Kafka's log dirs, lists the files in them that hold
// records, and takes the broker's lock.
package logdir

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/magiconair/properties"

	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/internal/outfile"
	"github.com/kmend/kmend/offline/internal/vfs"
)

const (
	// MetaFile marks a log dir.
	MetaFile    = outfile.LogDirMark
	searchDepth = 3
)

// Dir is a log dir: a folder that holds meta.properties.
type Dir struct {
	Path string
	// Any of these may be empty; older brokers write no directory id.
	ClusterID, NodeID, DirectoryID string
	// KRaft says that the dir's node keeps a metadata log, here or in another dir.
	KRaft bool
	// Owner is the broker's user. The folder itself is often a mount point that
	// root owns, so this is the owner of meta.properties.
	Owner vfs.Owner
	// Config is nil unless the file of this dir's broker was given.
	Config *BrokerConfig
	// Loose says that it is no log dir, but a folder with segments or partitions' folders in it.
	Loose bool

	info fs.FileInfo
	// parts are the folders and files that were asked for. It is nil if all were.
	parts []part
}

// Identity tells this dir from others, wherever it is mounted if Kafka gave it an id.
func (d *Dir) Identity() string {
	if d.DirectoryID != "" {
		return d.DirectoryID
	}
	return d.RealPath()
}

// RealPath is the dir's absolute path without symbolic links, as far as that can be had.
func (d *Dir) RealPath() string {
	path := d.Path
	if abs, err := filepath.Abs(path); err == nil {
		path = abs
	}
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		path = resolved
	}
	return path
}

// Discover returns the log dirs at or below the roots, and those that the
// brokers' configuration files name, each once. A root without any is an error,
// and so is a folder that may hide one.
func Discover(roots, brokerConfigs []string) ([]*Dir, error) {
	return discover(roots, brokerConfigs, false)
}

// DiscoverForReading is like [Discover], but a root may also be a segment file, a
// partition's folder, or a folder of those.
func DiscoverForReading(roots, brokerConfigs []string) ([]*Dir, error) {
	return discover(roots, brokerConfigs, true)
}

func discover(roots, brokerConfigs []string, acceptLoose bool) ([]*Dir, error) {
	if len(roots)+len(brokerConfigs) == 0 {
		return nil, explain.Usagef("no log dir given; name the broker's log.dirs with --data-dir, or its server.properties with --broker-config")
	}
	var dirs []*Dir
	for _, root := range roots {
		found, err := dirsAt(root, acceptLoose)
		if err != nil {
			return nil, err
		}
		for _, dir := range found {
			dirs, _ = include(dirs, dir)
		}
	}
	for _, path := range brokerConfigs {
		var err error
		if dirs, err = addBroker(dirs, path); err != nil {
			return nil, err
		}
	}
	return dirs, nil
}

func dirsAt(root string, acceptLoose bool) ([]*Dir, error) {
	info, err := os.Stat(root)
	if err != nil {
		return nil, explain.Usagef("--data-dir %q: %w", root, cause(err))
	}
	var s searcher
	if info.IsDir() {
		if err = s.search(filepath.Clean(root), searchDepth); err != nil {
			return nil, fmt.Errorf("looking for log dirs: %w; name the log dirs themselves, and run as the broker's user or as root", err)
		}
	}
	switch {
	case len(s.found) > 0 && s.doubt != "":
		return nil, explain.Usagef("--data-dir %q: %s, so records there would go unseen; put that right, or name the log dirs themselves", root, s.doubt)
	case len(s.found) > 0:
		return s.found, nil
	case !acceptLoose:
		return nil, explain.Usagef("--data-dir %q is no log dir: there is no %s in it or up to %d levels down, and writing needs a broker's whole log dir%s",
			root, MetaFile, searchDepth, hintAbove(root))
	}
	dir, err := openLoose(root, info)
	if err != nil {
		return nil, fmt.Errorf("--data-dir %q: %w", root, cause(err))
	}
	if dir == nil {
		return nil, explain.Usagef("--data-dir %q is no log dir: there is no %s in it or up to %d levels down; "+
			"nor is it a .log file, or a folder with segments or partitions' folders right in it%s", root, MetaFile, searchDepth, hintAbove(root))
	}
	return []*Dir{dir}, nil
}

// include adds a dir unless it is there under some name, and returns the one that
// is kept. That then stands for all that was asked for of either.
func include(dirs []*Dir, dir *Dir) ([]*Dir, *Dir) {
	i := slices.IndexFunc(dirs, func(d *Dir) bool { return d.Loose == dir.Loose && os.SameFile(d.info, dir.info) })
	if i < 0 {
		return append(dirs, dir), dir
	}
	kept := dirs[i]
	if kept.parts == nil || dir.parts == nil {
		kept.parts = nil
	} else if !slices.Contains(kept.parts, dir.parts[0]) {
		kept.parts = append(kept.parts, dir.parts[0])
	}
	return dirs, kept
}

func cause(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}

// hintAbove helps one who named a partition's folder or a segment.
func hintAbove(path string) string {
	path, _ = filepath.Abs(path)
	for range 2 {
		path = filepath.Dir(path)
		if _, err := os.Stat(filepath.Join(path, MetaFile)); err == nil {
			return fmt.Sprintf("; the log dir is %q, and --topic and --partition select within it", path)
		}
	}
	return ""
}

// A searcher looks for log dirs below one root.
type searcher struct {
	found []*Dir
	// doubt is the first sign of a log dir that cannot be read as one.
	doubt string
}

func (s *searcher) search(path string, depth int) error {
	dir, err := open(path)
	if err == nil {
		s.found = append(s.found, dir)
	}
	if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		child := filepath.Join(path, entry.Name())
		switch {
		case segmentName.MatchString(entry.Name()):
			s.doubt = cmp.Or(s.doubt, fmt.Sprintf("%q holds segments, but lies in no folder with a %s", path, MetaFile))
		case depth == 0 || entry.Name() == lostAndFound:
		case leadsNowhere(child, entry):
			s.doubt = cmp.Or(s.doubt, fmt.Sprintf("the link %q leads nowhere, as to a disk that is not mounted", child))
		case isDir(child, entry):
			if err := s.search(child, depth-1); err != nil {
				return err
			}
		}
	}
	return nil
}

func leadsNowhere(path string, entry fs.DirEntry) bool {
	if entry.Type()&fs.ModeSymlink == 0 {
		return false
	}
	_, err := os.Stat(path)
	return err != nil
}

// isDir follows a symbolic link, as Kafka does.
func isDir(path string, entry fs.DirEntry) bool {
	if entry.Type()&fs.ModeSymlink == 0 {
		return entry.IsDir()
	}
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

func open(path string) (*Dir, error) {
	metaPath := filepath.Join(path, MetaFile)
	metaInfo, err := os.Stat(metaPath)
	if err != nil {
		return nil, err
	}
	text, err := readSmall(metaPath)
	if err != nil {
		return nil, err
	}
	loader := properties.Loader{Encoding: properties.UTF8, DisableExpansion: true}
	meta, err := loader.LoadBytes(text)
	if err != nil {
		return nil, fmt.Errorf("%q: %w", metaPath, err)
	}
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	get := func(key string) string { return strings.TrimSpace(meta.GetString(key, "")) }
	dir := &Dir{
		Path: path, ClusterID: get("cluster.id"), NodeID: get("node.id"), DirectoryID: get("directory.id"),
		KRaft: get("version") == "1", Owner: vfs.OwnerOf(metaInfo), info: info,
	}
	if dir.NodeID == "" {
		dir.NodeID = get("broker.id")
	}
	return dir, nil
}
