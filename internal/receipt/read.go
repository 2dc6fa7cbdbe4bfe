package receipt

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"

	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/internal/findings"
	"github.com/kmend/kmend/sdk/textfile"
)

const maxSize = 512 << 20

// Filed is a receipt, and the path that it was read from.
type Filed struct {
	Path    string
	Receipt *Receipt
	// SHA256 is that of the very bytes that Receipt was parsed from.
	SHA256 [sha256.Size]byte
}

// ReadAll reads receipts. The error matches [explain.ErrUsage].
func ReadAll(paths []string) ([]Filed, error) {
	var all []Filed
	for _, path := range paths {
		f, err := read(path)
		if err != nil {
			return nil, explain.Usagef("%q: %w", path, err)
		}
		all = append(all, f)
	}
	return all, nil
}

// read returns the receipt in a file. A shell may have saved it as UTF-16 on its way.
func read(path string) (Filed, error) {
	raw, err := textfile.Read(path, maxSize)
	if err != nil {
		return Filed{}, err
	}
	text, err := io.ReadAll(textfile.NewReader(bytes.NewReader(raw)))
	if err != nil {
		return Filed{}, err
	}
	r, err := parse(text)
	return Filed{Path: path, Receipt: r, SHA256: sha256.Sum256(raw)}, err
}

func parse(text []byte) (*Receipt, error) {
	var r Receipt
	err := json.Unmarshal(text, &r) // its errors may quote the file, which may be anything
	switch {
	case len(bytes.TrimSpace(text)) == 0:
		return nil, errors.New("it is empty, as after a run that was killed; run that again")
	case r.Kind == kind && r.Version > version:
		return nil, fmt.Errorf("it is a receipt of version %d, which needs a newer kmend", r.Version)
	case err != nil || r.Kind != kind || r.Version < 1 ||
		slices.ContainsFunc(r.LogDirs, func(d LogDir) bool { return slices.Contains(d.Partitions, nil) }):
		return nil, errors.New("it is not a whole receipt; give the file that --receipt wrote, unedited")
	}
	return &r, nil
}

// Verdict returns the run's outcome. The word in the file could have been edited,
// so a clean one must also follow from the numbers beside it.
func (r *Receipt) Verdict() findings.Verdict {
	if r.Outcome != findings.Clean {
		return r.Outcome
	}
	facts := findings.Facts{Purpose: findings.Search, Ending: findings.Finished, Problems: r.Problems}
	if !r.DryRun && (r.Command == "rewrite" || r.Command == "purge" && r.Scope == findings.Served) {
		facts.Purpose = findings.Mend
	}
	// Counts do not tell all fates apart. These two are enough to judge by.
	add := func(c findings.Counts) {
		facts.Fates[findings.Changed] = max(facts.Fates[findings.Changed], c.Matched)
		facts.Fates[findings.Left] = max(facts.Fates[findings.Left], c.Left)
	}
	add(r.Counts)
	for _, dir := range r.LogDirs {
		for _, p := range dir.Partitions {
			for _, file := range p.Files {
				add(file.Counts)
			}
		}
	}
	return facts.Verdict()
}

// SameSearch reports whether two runs were on one cluster, and nothing shows that they selected differently.
func (r *Receipt) SameSearch(other *Receipt) bool {
	return r.clusterID() == other.clusterID() && r.difference(other) == ""
}

// difference names what two runs on one cluster selected differently, or is empty.
func (r *Receipt) difference(other *Receipt) string {
	a, b := r.Selection, other.Selection
	switch {
	case !slices.Equal(a.Topics, b.Topics) || a.TopicRegex != b.TopicRegex || !slices.Equal(a.Partitions, b.Partitions):
		return "topics or partitions"
	case !reflect.DeepEqual([]*int64{a.OffsetMin, a.OffsetMax}, []*int64{b.OffsetMin, b.OffsetMax}):
		return "offsets"
	case !reflect.DeepEqual([]*int64{a.Since, a.Until}, []*int64{b.Since, b.Until}):
		return "times (one such as 7d means another moment in each run, so give a date)"
	case !slices.Equal(a.Rules, b.Rules) || a.MaskGroup != b.MaskGroup:
		return "--detect or --mask-group"
	case !slices.Equal(a.Fields, b.Fields) || !slices.Equal(a.SkipFields, b.SkipFields):
		return "--fields or --skip-fields"
	}
	tags := r.tags()
	for ref, otherTag := range other.tags() {
		if tag, shared := tags[ref]; shared && tag != otherTag {
			return "secrets, regexes, keys, values or plugins"
		}
	}
	return ""
}
