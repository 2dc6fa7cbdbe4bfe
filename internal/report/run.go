package report

// What the page says of each receipt.

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"

	"github.com/kmend/kmend/internal/findings"
	"github.com/kmend/kmend/internal/receipt"
)

// A run is one receipt. Files with the same bytes are one run, or its records would count twice.
type run struct {
	*receipt.Receipt
	Number int
	Files  []string
	SHA256 string
	// Joined says that the verdict goes by it.
	Joined bool
	// Search is nil for an undo.
	Search *search
}

func newRuns(all, joined []receipt.Filed) []*run {
	var runs []*run
	bySum := map[[sha256.Size]byte]*run{}
	for _, f := range all {
		if bySum[f.SHA256] == nil {
			bySum[f.SHA256] = &run{Receipt: f.Receipt, SHA256: fmt.Sprintf("%x", f.SHA256)}
			runs = append(runs, bySum[f.SHA256])
		}
		bySum[f.SHA256].Files = append(bySum[f.SHA256].Files, f.Path)
	}
	for _, f := range joined {
		bySum[f.SHA256].Joined = true
	}
	// Of runs that ended at the same time, the verdict goes by the one that was given first. So that one comes last.
	slices.Reverse(runs)
	slices.SortStableFunc(runs, func(a, b *run) int { return a.Finished.Compare(b.Finished) })
	for i, r := range runs {
		r.Number = i + 1
	}
	return runs
}

// Rewrote tells a run that wrote to disks from a dry run, whose receipt counts what it would have changed.
func (r *run) Rewrote() bool { return r.Command == "rewrite" && !r.DryRun }

// Purging tells a purge that acted from its plan or dry run.
func (r *run) Purging() bool { return r.Command == "purge" && !r.DryRun }

func (r *run) served() bool { return r.Scope == findings.Served }

// backupPlace names the file in which a rewrite kept what it removed.
func (r *run) backupPlace() string {
	if len(r.LogDirs) == 0 || r.LogDirs[0].NodeID == "" {
		return "the file " + r.Backup
	}
	return "the file " + r.Backup + " of server " + r.LogDirs[0].NodeID
}

// mendedUnsearched tells a replace that had no secret or id to seek in the new topic. A mended record may
// still have the key or the field that selected it, so the closing scan matches records that are not at fault.
func (r *run) mendedUnsearched() bool {
	s := r.Selection
	return s.Secrets+s.Regexes+len(s.Rules) == 0 && s.IDs == nil &&
		slices.ContainsFunc(r.Purged, func(p findings.Purged) bool { return p.Way == findings.Replace })
}

// Action says what kind of run it was.
func (r *run) Action() string {
	switch {
	case r.PutBack():
		return "Undo: put back on disk what a rewrite had removed"
	case r.IsUndo():
		return "Undo, which put nothing back"
	case r.Rewrote() && r.Changed == 0:
		return "Rewrite on disk, which counts no record as changed"
	case r.Rewrote() && r.BrokerRunning:
		return "Rewrite: changed records on the disks of a running server"
	case r.Rewrote():
		return "Rewrite: changed records on disk"
	case r.Command == "rewrite":
		return "Dry run of a rewrite: changed nothing"
	case r.Purging() && len(r.Purged) == 0:
		return "Purge, which finished no topic and saw no disk"
	case r.Purging():
		return "Purge: asked the cluster to remove records, and saw no disk"
	case r.Command == "purge":
		return "Plan or dry run of a purge: changed nothing"
	case r.Command == "scan" && r.served():
		return "Scan over the network: changed nothing, and saw no disk"
	case r.Command == "scan":
		return "Scan of disks: changed nothing"
	}
	return r.Command
}

// Ending says how the run ended, by the same test as the verdict.
func (r *run) Ending() string {
	verdict := r.Verdict()
	words := map[findings.Verdict]string{
		findings.Clean:      "Clean: all was read, and nothing that was sought was left",
		findings.Matches:    "Found: all was read, and the records that were found were still there",
		findings.Incomplete: "Incomplete: something was not read, not judged or not changed",
		findings.Failed:     "Failed: the run ended with an error",
	}[verdict]
	switch {
	case r.PutBack():
		return "Earlier runs on these disks no longer show what is on them"
	case r.IsUndo():
		return "The disks stayed as they were"
	case verdict != r.Outcome:
		return words + ". The file says “clean”, which its own numbers contradict"
	case verdict == findings.Clean && r.mendedUnsearched():
		return "Done: the records that were found were changed or left out. The new topic was not searched, and disks may still hold the old one"
	case verdict == findings.Clean && r.served():
		return "Clean as served: the cluster handed out nothing that was sought, but its disks may still hold it"
	}
	return cmp.Or(words, string(verdict))
}

// Notes returns what else a reader must know to weigh the run.
func (r *run) Notes() []string {
	var notes []string
	add := func(n int64, what string) {
		if n > 0 {
			notes = append(notes, what+": "+number(n)+".")
		}
	}
	for _, reason := range slices.Sorted(maps.Keys(r.Problems)) {
		add(r.Problems[reason], fmt.Sprintf("Problem “%s” (%s)", meaning(reason), reason))
	}
	if u := r.Undone; u != nil {
		add(u.Restored, "Groups of records that were put back")
		add(u.Already, "Groups of records that were back already")
		add(u.Left, "Groups of records that stay as the rewrite made them")
	}
	add(r.Resumed, "Records that an earlier, interrupted run had already changed")
	if r.Rewrote() {
		add(r.RecordsBlanked, "Records that were blanked, since their changed form did not fit")
		add(r.BatchesSwitched, "Groups of records that were compressed in another way, to fit")
		add(r.SegmentsGrown, "Files that were written anew at a larger size")
	}
	s := r.Selection
	add(int64(s.KeysNeverSeen), "Listed keys that no record had")
	for _, condition := range s.Where {
		add(int64(condition.NeverSeen), "Values listed for "+condition.Path+" that no record had")
	}
	if s.IDs != nil {
		add(int64(s.IDs.NeverSeen), "Listed identifiers that no record had")
	}
	for _, path := range r.Paths {
		found := "which no record had"
		if path.Matched {
			found = "which records had"
		}
		notes = append(notes, fmt.Sprintf("The setting %s of the plugin %s named the field %s, %s.", path.Setting, cmp.Or(path.Step, path.Plugin), path.Path, found))
	}
	if r.PseudonymKey != "" {
		notes = append(notes, "The key for pseudonyms had the fingerprint "+r.PseudonymKey+". Whoever holds that key can tell whose pseudonym is whose.")
	}
	return notes
}

// Purges says what a purge did to each topic.
func (r *run) Purges() []string {
	var lines []string
	for _, p := range r.Purged {
		did := string(p.Way)
		switch p.Way {
		case findings.Truncate:
			did = "the oldest records of " + counted(len(p.Starts), "partition") + " were deleted, up to the last one that was found"
		case findings.Tombstone:
			did = counted(p.Tombstones, "deletion marker") + " (tombstones) were written. The old records stay until Kafka compacts the topic"
			if !p.Compacted {
				did += ", which it is not set to do"
			}
		case findings.Replace:
			did = "it was deleted and built anew, with " + counted(p.Records, "record") + ", in which those that were found are changed or left out"
		}
		lines = append(lines, fmt.Sprintf("Topic %s: %s.", p.Topic, did))
	}
	return lines
}
