package host

import (
	"strings"
	"sync"

	"github.com/kmend/kmend/sdk/wire/pb"
)

// pathUses joins what a step's processes say of its configured paths. A path
// that one process never met may well have matched in another.
type pathUses struct {
	mu    sync.Mutex
	paths []*pathUse
}

type pathUse struct {
	setting, path   string
	nearest         []string
	matched, warned bool
}

func (u *pathUses) add(reported []*pb.PathUse) {
	u.mu.Lock()
	defer u.mu.Unlock()
	for _, r := range reported {
		use := u.find(r.GetSetting(), r.GetPath())
		use.matched = use.matched || r.GetMatched()
		if len(r.GetNearest()) > len(use.nearest) {
			use.nearest = r.GetNearest()
		}
	}
}

func (u *pathUses) find(setting, path string) *pathUse {
	for _, use := range u.paths {
		if use.setting == setting && use.path == path {
			return use
		}
	}
	u.paths = append(u.paths, &pathUse{setting: setting, path: path})
	return u.paths[len(u.paths)-1]
}

// warnUnmatched warns once of each path that has matched nowhere so far.
func (s *step) warnUnmatched(r *reporter) {
	s.paths.mu.Lock()
	defer s.paths.mu.Unlock()
	for _, use := range s.paths.paths {
		if use.matched || use.warned {
			continue
		}
		use.warned = true
		attrs := []any{"setting", r.Clean(use.setting), "path", r.Clean(use.path)}
		if len(use.nearest) > 0 {
			attrs = append(attrs, "nearest", r.Clean(strings.Join(use.nearest, ", ")))
		}
		r.stepLogger(s).Warn("a configured field never matched in the records that the plugin looked into; check its path", attrs...)
	}
}
