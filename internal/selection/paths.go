package selection

// The accounting of paths. A path that records do not have selects nothing and mends
// nothing, so a run that trusted it would call them clean.

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/kmend/kmend/host"
	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/internal/findings"
	"github.com/kmend/kmend/sdk/payload"
)

// A pathList is the paths of one --where, or of one setting of a plugin.
type pathList struct {
	text  string
	paths []string
	// plugin is nil for a flag, and flag is empty for --where.
	flag   string
	plugin *host.PathList

	mu     sync.Mutex
	groups map[group]*groupAccount
}

// A group is the records of one topic that have one schema, or none.
type group struct{ topic, schema string }

func (g group) String() string {
	if g.schema == "" {
		return "topic " + g.topic
	}
	return fmt.Sprintf("topic %s with schema %s", g.topic, g.schema)
}

// groupAccount is how a group's records stand to a list.
type groupAccount struct {
	// records counts those that the list is meant for: all for --where, and the selected ones for a plugin.
	records int64
	paths   []pathAccount
	// sample has the paths of the fields of one such record that lacked a path.
	sample []string
}

type pathAccount struct {
	// Any record of the group can show that the path is real, also one that is not selected.
	inValue, inKey bool
	// vacant says that some record had nothing where the path leads.
	vacant bool
	// These count the records that the list is meant for.
	absent, spelledOtherwise int64
}

func (a pathAccount) present() bool { return a.inValue || a.inKey }
func (a pathAccount) lacking() bool { return !a.present() && a.absent+a.spelledOtherwise > 0 }

func newPathList(text string, plugin *host.PathList) *pathList {
	return &pathList{text: text, paths: parseFields(text).Paths(), plugin: plugin, groups: map[group]*groupAccount{}}
}

// parseFields is for a text that has been checked.
func parseFields(text string) payload.Fields {
	var fields payload.Fields
	_ = fields.UnmarshalText([]byte(text))
	return fields
}

// add takes what a picker has seen of a group.
func (l *pathList) add(g group, seen *groupAccount) {
	l.mu.Lock()
	defer l.mu.Unlock()
	account := l.groups[g]
	if account == nil {
		account = &groupAccount{paths: make([]pathAccount, len(l.paths))}
		l.groups[g] = account
	}
	account.records += seen.records
	if account.sample == nil {
		account.sample = seen.sample
	}
	for i, more := range seen.paths {
		a := &account.paths[i]
		a.inValue = a.inValue || more.inValue
		a.inKey = a.inKey || more.inKey
		a.vacant = a.vacant || more.vacant
		a.absent += more.absent
		a.spelledOtherwise += more.spelledOtherwise
	}
}

// WatchPaths has the pickers account for the paths of a chain's settings too. Call
// it before the first picker is made. The chain may be nil, or of a kind that cannot tell.
func (s *Selector) WatchPaths(chain any) {
	if plugins, ok := chain.(limitedChain); ok {
		s.topicLists = plugins.TopicLists()
		s.hasOneStep = len(plugins.Steps()) == 1
	}
	plugins, ok := chain.(interface{ PathLists() []host.PathList })
	if !ok {
		return
	}
	s.pluginPaths = nil
	for _, list := range plugins.PathLists() {
		if l := newPathList(list.Paths, &list); l.paths != nil {
			s.pluginPaths = append(s.pluginPaths, l)
		}
	}
}

// SpareParsing is for a stream, which gives every record to the plugins. Records that
// have the text of every name in the plugins' paths are then only sampled.
func (s *Selector) SpareParsing() { s.spareParsing = true }

// HasPaths reports whether any path is accounted for.
func (s *Selector) HasPaths() bool {
	return len(s.conditions)+len(s.pluginPaths)+len(s.narrowing.lists) > 0 || s.ids != nil && len(s.spec.Fields)+len(s.spec.SkipFields) > 0
}

func (s *Selector) pathLists() []*pathList {
	lists := slices.Concat(s.narrowing.lists, s.idPaths)
	for _, c := range s.conditions {
		lists = append(lists, c.paths)
	}
	return append(lists, s.pluginPaths...)
}

// HasKeyPaths reports whether a plugin's path has been seen only in keys. Only the plugin can tell if it looks there.
func (s *Selector) HasKeyPaths() bool {
	return slices.ContainsFunc(s.pluginPaths, func(l *pathList) bool {
		l.mu.Lock()
		defer l.mu.Unlock()
		for i := range l.paths {
			if all := l.sum(i); all.inKey && !all.inValue {
				return true
			}
		}
		return false
	})
}

// ForgetPaths empties the accounts of paths, so that another pass does not count records twice.
func (s *Selector) ForgetPaths() {
	for _, c := range s.conditions {
		c.misplaced.forget()
		c.paths.forget()
	}
	for _, l := range slices.Concat(s.narrowing.lists, s.idPaths) {
		l.forget()
	}
	s.ForgetPluginPaths()
}

// ForgetPluginPaths empties the accounts of the plugins' paths alone.
func (s *Selector) ForgetPluginPaths() {
	for _, l := range s.pluginPaths {
		l.forget()
	}
}

func (l *pathList) forget() {
	l.mu.Lock()
	defer l.mu.Unlock()
	clear(l.groups)
}

// PathProblems returns a problem for each path that records lack. reported is what
// the plugins say of their paths, as far as they have been asked.
func (s *Selector) PathProblems(reported []findings.Path) []findings.Problem {
	problems := append(s.idPathProblems(), s.IdleSteps()...)
	for _, c := range s.conditions {
		if c.containerSeen.Load() && !c.scalarSeen.Load() {
			problems = append(problems, findings.Problem{Reason: findings.UnknownPath, Message: fmt.Sprintf(
				"records have a list or an object at %q, and never a string, number or boolean; write %[1]s.* for the elements, or name a member", c.path)})
		}
	}
	for _, l := range s.pathLists() {
		l.mu.Lock()
		for i, path := range l.paths {
			if !slices.Contains(s.absentOK, path) {
				problems = append(problems, s.problemsOf(l, i, reported)...)
			}
		}
		l.mu.Unlock()
	}
	for _, r := range reported {
		if !r.Matched && !slices.Contains(s.absentOK, r.Path) && !s.accountsFor(r) {
			problems = append(problems, unknownPath("", r.Path, fmt.Sprintf("%s: no record that the plugin looked into has %q%s",
				settingName(r.Plugin, r.Step, r.Setting), r.Path, explain.DidYouMean(r.Path, r.Nearest))))
		}
	}
	// A path that is wrong throughout has its values elsewhere too, and one problem tells that.
	if len(problems) == 0 {
		for _, c := range s.conditions {
			problems = append(problems, s.misplacedProblems(c)...)
		}
	}
	return problems
}

func (l *pathList) describes(r findings.Path) bool {
	return l.plugin != nil && l.plugin.Step.Plugin == r.Plugin && l.plugin.Step.Alias == r.Step && l.plugin.Setting == r.Setting
}

// accountsFor reports whether the records have the last word on a path that its plugin
// never matched. They do not if the path stands only in keys, or if the step gets only some of them.
func (s *Selector) accountsFor(r findings.Path) bool {
	for _, l := range s.pluginPaths {
		i := slices.Index(l.paths, r.Path)
		if i < 0 || !l.describes(r) {
			continue
		}
		l.mu.Lock()
		defer l.mu.Unlock()
		all := l.sum(i)
		return all.inValue || !all.inKey && (all.vacant && !all.lacking() || all.lacking() && !l.plugin.Conditional)
	}
	return false
}

// sum returns how all groups together stand to a path.
func (l *pathList) sum(path int) pathAccount {
	var sum pathAccount
	for _, account := range l.groups {
		a := account.paths[path]
		sum.inValue = sum.inValue || a.inValue
		sum.inKey = sum.inKey || a.inKey
		sum.vacant = sum.vacant || a.vacant
		sum.absent += a.absent
		sum.spelledOtherwise += a.spelledOtherwise
	}
	return sum
}

func (s *Selector) problemsOf(l *pathList, index int, reported []findings.Path) []findings.Problem {
	if l.plugin != nil && l.plugin.Conditional {
		return nil // only the plugin knows which records it got
	}
	path := l.paths[index]
	groups := slices.SortedFunc(maps.Keys(l.groups), func(a, b group) int {
		return cmp.Or(cmp.Compare(a.topic, b.topic), cmp.Compare(a.schema, b.schema))
	})
	all := l.sum(index)
	if all.lacking() {
		// An earlier step may have made the field.
		if slices.ContainsFunc(reported, func(r findings.Path) bool { return r.Matched && r.Path == path && l.describes(r) }) {
			return nil
		}
		var sample []string
		for _, g := range groups {
			sample = append(sample, l.groups[g].sample...)
		}
		return []findings.Problem{unknownPath("", path, fmt.Sprintf("%s: no visited record has %q%s", l.name(), path, explain.DidYouMean(path, sample)))}
	}
	if l.flag == "--skip-fields" {
		return nil // records that lack the path are searched whole
	}

	var problems []findings.Problem
	for _, g := range groups {
		account := l.groups[g]
		suggestion := explain.DidYouMean(path, account.sample)
		a := account.paths[index]
		// Where any values have the path, it is meant for values, and a key does not make up for it.
		a.inKey = a.inKey && !all.inValue
		switch {
		case a.lacking() && (a.spelledOtherwise > 0 || s.mustHave(l, g, index)) && !l.hasAlternative(g, index):
			problems = append(problems, unknownPath(g.topic, path, fmt.Sprintf("%s: %q is missing from the %s of %v%s",
				l.name(), path, l.countOf(account.records), g, suggestion)))
		case a.present() && a.spelledOtherwise > 0:
			problems = append(problems, unknownPath(g.topic, path, fmt.Sprintf("%s: %q has other letter case or separators in %s of %v%s",
				l.name(), path, l.countOf(a.spelledOtherwise), g, suggestion)))
		}
	}
	return problems
}

// mustHave reports whether a group is expected to have a path that others have. Among
// topics that the user did not name, most hold other things, and lack it rightly.
func (s *Selector) mustHave(l *pathList, g group, path int) bool {
	if s.Names(g.topic) || l.plugin != nil && s.ByContent() {
		return true
	}
	for other, account := range l.groups {
		if other.topic == g.topic && account.paths[path].present() {
			return true
		}
	}
	return false
}

// hasAlternative reports whether a group that lacks a path has another of the list in
// its place: one that no group has together with it, as when a field was renamed.
// A field that is not listed, and is named much like the path, is the likelier one in its place.
func (l *pathList) hasAlternative(g group, path int) bool {
	unlisted := slices.DeleteFunc(slices.Clone(l.groups[g].sample), func(p string) bool { return slices.Contains(l.paths, p) })
	if l.plugin != nil && explain.DidYouMean(l.paths[path], unlisted) != "" {
		return false
	}
	for other, a := range l.groups[g].paths {
		together := false
		for _, account := range l.groups {
			together = together || account.paths[path].present() && !account.paths[other].lacking()
		}
		if a.present() && !together {
			return true
		}
	}
	return false
}

func (l *pathList) name() string {
	if l.plugin == nil {
		return cmp.Or(l.flag, "--where")
	}
	return settingName(l.plugin.Step.Plugin, l.plugin.Step.Alias, l.plugin.Setting)
}

// countOf names a number of the records that the list is meant for.
func (l *pathList) countOf(records int64) string {
	kind := "selected"
	if l.plugin == nil {
		kind = "visited"
	}
	if records == 1 {
		return "1 " + kind + " record"
	}
	return fmt.Sprintf("%d %s records", records, kind)
}

func settingName(plugin, alias, setting string) string {
	return fmt.Sprintf("%s of %v", setting, host.Step{Plugin: plugin, Alias: alias})
}

func unknownPath(topic, path, what string) findings.Problem {
	return findings.Problem{Reason: findings.UnknownPath, Topic: topic, Message: fmt.Sprintf(
		"%s; kmend dump --decode shows the real paths. Correct this one, or list each spelling. If records lack it rightly, add --absent-ok %s", what, explain.Command(path))}
}

// foldedPath is equal for paths that differ only as [payload.SpelledOtherwise] allows.
func foldedPath(path string) string {
	return strings.NewReplacer("_", "", "-", "", " ", "").Replace(strings.ToLower(path))
}
