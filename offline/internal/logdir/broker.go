package logdir

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kmend/kmend/host"
	"github.com/kmend/kmend/host/explain"
)

// BrokerConfig is what a broker's file says that leaves no trace in its log
// dirs. The file holds passwords, so none of its text is kept, and errors name
// keys, never values.
type BrokerConfig struct {
	// Compacts says that log.cleanup.policy includes "compact".
	Compacts bool
	// RemoteStorage says that topics can be tiered.
	RemoteStorage bool
	// ConfluentTiering says that Confluent's tiered storage is on for topics by default.
	ConfluentTiering bool
}

// A dirSetting is one log dir in a broker's file.
type dirSetting struct{ where, path string }

type brokerFile struct {
	BrokerConfig
	nodeID string
	dirs   []dirSetting
}

func readBrokerFile(path string) (*brokerFile, error) {
	config, err := host.ReadConfig(path)
	if err != nil {
		return nil, err
	}
	values := map[string]string{}
	for key, value := range config {
		values[strings.ToLower(key)] = strings.TrimSpace(value)
	}
	f := &brokerFile{nodeID: cmp.Or(values["node.id"], values["broker.id"])}
	if f.nodeID == "-1" { // the broker picks its own
		f.nodeID = ""
	}
	isTrue := func(key string) bool { return strings.EqualFold(values[key], "true") }
	f.RemoteStorage = isTrue("remote.log.storage.system.enable") || isTrue("confluent.tier.feature")
	f.ConfluentTiering = isTrue("confluent.tier.enable")
	for _, policy := range splitList(strings.ToLower(values["log.cleanup.policy"])) {
		if policy != "compact" && policy != "delete" {
			return nil, explain.Usagef(`--broker-config %q: log.cleanup.policy is neither "delete" nor "compact"; give a copy of the file with the value that the broker runs with`, path)
		}
		f.Compacts = f.Compacts || policy == "compact"
	}
	key := "log.dirs"
	if values[key] == "" {
		key = "log.dir"
	}
	for i, dir := range splitList(values[key]) {
		f.add(fmt.Sprintf("entry %d of %s", i+1, key), dir)
	}
	if dir := values["metadata.log.dir"]; dir != "" {
		f.add("metadata.log.dir", dir)
	}
	return f, nil
}

func (f *brokerFile) add(where, path string) {
	path = filepath.Clean(path)
	if !slices.ContainsFunc(f.dirs, func(d dirSetting) bool { return d.path == path }) {
		f.dirs = append(f.dirs, dirSetting{where, path})
	}
}

func splitList(list string) (items []string) {
	for item := range strings.SplitSeq(list, ",") {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}

// addBroker adds the log dirs that a broker's file names, and gives its settings
// to all dirs of that broker. A dir that is not where the file says, as outside
// the broker's container, must have been given by its path here.
func addBroker(dirs []*Dir, path string) ([]*Dir, error) {
	f, err := readBrokerFile(path)
	if err != nil {
		return nil, err
	}
	fail := func(format string, args ...any) ([]*Dir, error) {
		return nil, explain.Usagef("--broker-config %q: %w", path, fmt.Errorf(format, args...))
	}
	var (
		named   []*Dir
		missing error
	)
	for _, setting := range f.dirs {
		dir, err := setting.open()
		if err != nil {
			missing = cmp.Or(missing, err)
			continue
		}
		if f.nodeID != "" && dir.NodeID != "" && dir.NodeID != f.nodeID {
			return fail("%s belongs to a node with another id than the file's; is it the right file?", setting.where)
		}
		dirs, dir = include(dirs, dir)
		named = append(named, dir)
	}
	own := f.dirsOfNode(dirs, named)
	switch {
	case missing != nil && len(own) < len(f.dirs):
		return fail("%w; the file names %d log dirs, and %d of that node are here, so name the others with --data-dir", missing, len(f.dirs), len(own))
	case len(dirs) == 0:
		return fail("it sets neither log.dirs nor log.dir; name the log dirs with --data-dir")
	case len(own) == 0:
		return fail("none of the log dirs has its node.id; is it the right file?")
	case len(named) == 0 && slices.ContainsFunc(own, func(d *Dir) bool { return !sameNode(d, own[0]) }):
		return fail("it could belong to several nodes in these log dirs; run kmend for one broker at a time")
	}
	for _, dir := range own {
		if dir.Config != nil && *dir.Config != f.BrokerConfig {
			return fail("another file gives other settings for log dir %q; give only the one that the broker runs with", dir.Path)
		}
		dir.Config = &f.BrokerConfig
	}
	return dirs, nil
}

func (s dirSetting) open() (*Dir, error) {
	if !filepath.IsAbs(s.path) {
		return nil, fmt.Errorf("%s is not an absolute path", s.where)
	}
	dir, err := open(s.path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("%s is no log dir on this machine: it has no %s", s.where, MetaFile)
	case errors.Is(err, fs.ErrPermission):
		return nil, fmt.Errorf("%s can be read only as the broker's user or as root", s.where)
	case err != nil:
		return nil, fmt.Errorf("%s has no readable %s", s.where, MetaFile)
	}
	return dir, nil
}

// dirsOfNode goes by the dirs that the file names, or else by its node id.
func (f *brokerFile) dirsOfNode(dirs, named []*Dir) []*Dir {
	return slices.DeleteFunc(slices.Clone(dirs), func(d *Dir) bool {
		if len(named) > 0 {
			return !slices.ContainsFunc(named, func(n *Dir) bool { return sameNode(n, d) })
		}
		return f.nodeID != "" && d.NodeID != f.nodeID
	})
}

func sameNode(a, b *Dir) bool { return a.ClusterID == b.ClusterID && a.NodeID == b.NodeID }
