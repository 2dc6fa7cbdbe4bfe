package report

// Runs that sought the same are shown together, and never with others.

import (
	"fmt"
	"slices"
	"time"

	"github.com/kmend/kmend/internal/receipt"
	"github.com/kmend/kmend/internal/selection"
)

type search struct {
	Number int
	// Joined says that the verdict is about this search.
	Joined bool
	Served bool
	// Sought and Where are the selection in words.
	Sought, Where []string
	RunNumbers    []int
	Replicas      *replicaTable
	Chart         *chart
	// Purges are the runs that purged. Their receipts count by partition only what their closing scan read.
	Purges []*run

	runs []*run
}

func newSearches(runs []*run, coverage *receipt.Coverage) []*search {
	var all []*search
	if len(coverage.Joined) > 0 {
		all = append(all, &search{Joined: true})
	}
	var undos []*run
	for _, r := range runs {
		if r.IsUndo() {
			undos = append(undos, r)
			continue
		}
		i := slices.IndexFunc(all, func(s *search) bool { return s.takes(r) })
		if i < 0 {
			i = len(all)
			all = append(all, &search{Served: r.served()})
		}
		r.Search = all[i]
		r.Search.runs = append(r.Search.runs, r)
		r.Search.RunNumbers = append(r.Search.RunNumbers, r.Number)
		if r.Purging() {
			r.Search.Purges = append(r.Search.Purges, r)
		}
	}
	for i, s := range all {
		s.Number = i + 1
		stated := &s.runs[0].Selection
		var judged []receipt.JudgedReplica
		if s.Joined {
			stated = coverage.Selection
			judged = coverage.Judged
		}
		s.Sought = describeSought(stated, slices.ContainsFunc(s.runs, func(r *run) bool { return len(r.Plugins) > 0 }))
		s.Where = append(describeWhere(stated), clustersOf(s.runs)...)
		s.Replicas = newReplicaTable(s.runs, undos, judged)
		s.Chart = newChart(s.runs)
	}
	return all
}

// takes reports whether a run belongs to the search. Runs that the verdict has set
// aside may have no tags to compare, so what they state openly must be equal too.
func (s *search) takes(r *run) bool {
	if s.Joined || r.Joined {
		return s.Joined && r.Joined
	}
	first := s.runs[0]
	return s.Served == r.served() && first.SameSearch(r.Receipt) &&
		slices.Equal(clustersOf([]*run{first}), clustersOf([]*run{r})) &&
		slices.Equal(describeSought(&first.Selection, len(first.Plugins) > 0), describeSought(&r.Selection, len(r.Plugins) > 0))
}

func clustersOf(runs []*run) []string {
	var lines []string
	add := func(id string) {
		if id != "" {
			lines = append(lines, "In the cluster with the id "+id+".")
		}
	}
	for _, r := range runs {
		if r.Served != nil {
			add(r.Served.ClusterID)
		}
		for _, dir := range r.LogDirs {
			add(dir.ClusterID)
		}
	}
	return selection.Distinct(lines)
}

func describeSought(s *receipt.Selection, withPlugins bool) []string {
	var lines []string
	add := func(applies bool, format string, args ...any) {
		if applies {
			lines = append(lines, fmt.Sprintf(format, args...))
		}
	}
	add(s.Secrets > 0, "%s, such as a password or an address, given as exact text.", counted(s.Secrets, "secret"))
	add(s.Regexes > 0, "Text that fits a pattern (%s).", counted(s.Regexes, "regular expression"))
	add(len(s.Rules) > 0, "Whatever these built-in rules recognize: %s.", list(s.Rules))
	if s.IDs != nil {
		add(true, "Records that hold an identifier, such as a person's, from a list of %s.", number(s.IDs.Listed))
	}
	add(s.Keys > 0, "Records whose key is on a list of %s.", number(s.Keys))
	for _, condition := range s.Where {
		add(true, "Records whose field %s has a value from a list of %s.", condition.Path, number(condition.Listed))
	}
	add(len(lines) == 0 && !withPlugins, "Every record.")
	add(withPlugins && s.Secrets+s.Regexes+len(s.Rules) == 0 && s.IDs == nil, "Where a run had plugins, a record counts as found only if they would change it.")
	add(len(s.Fields) > 0, "Only in these fields: %s.", list(s.Fields))
	add(len(s.SkipFields) > 0, "Not in these fields: %s.", list(s.SkipFields))
	add(s.MaskGroup != "", "Of a pattern's match, only the part named %s.", s.MaskGroup)
	add(s.Exact, "Only in the exact spelling that was given.")
	add(len(s.AbsentOK) > 0, "The operator accepted that records may lack these fields: %s.", list(s.AbsentOK))
	return lines
}

func describeWhere(s *receipt.Selection) []string {
	var lines []string
	if len(s.Topics) > 0 {
		lines = append(lines, "Topics: "+list(s.Topics)+".")
	}
	if s.TopicRegex != "" {
		lines = append(lines, "Topics whose names fit the pattern "+s.TopicRegex)
	}
	if len(lines) == 0 {
		lines = append(lines, "All topics. Some kinds of search pass over those that Kafka keeps for itself; the table of copies names each topic that was read.")
	}
	if len(s.Partitions) > 0 {
		lines = append(lines, "Only partitions "+ranges(s.Partitions)+".")
	}
	if s.OffsetMin != nil {
		lines = append(lines, "Only from position (offset) "+number(*s.OffsetMin)+" of each partition.")
	}
	if s.OffsetMax != nil {
		lines = append(lines, "Only up to position (offset) "+number(*s.OffsetMax)+" of each partition.")
	}
	if s.Since != nil {
		lines = append(lines, "Only records dated since "+utc(time.UnixMilli(*s.Since))+".")
	}
	if s.Until != nil {
		lines = append(lines, "Only records dated until "+utc(time.UnixMilli(*s.Until))+".")
	}
	return lines
}
