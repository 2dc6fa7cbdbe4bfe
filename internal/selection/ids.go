package selection

// Selecting by --id-file, and giving the selected records their pseudonyms.

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/kmend/kmend/host"
	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/internal/erasure"
	"github.com/kmend/kmend/internal/findings"
	"github.com/kmend/kmend/sdk"
	"github.com/kmend/kmend/sdk/payload"
	"github.com/kmend/kmend/sdk/wire"
)

// IDs selects the records whose key, a header or a field is a listed id.
type IDs struct {
	// List is nil unless ids are listed.
	List *erasure.List
	// Report may be nil.
	Report *erasure.Report
	// ReusePseudonyms accepts records that already have the pseudonyms of ids that are still there.
	ReusePseudonyms bool
}

// pseudonymStep stands in outcomes for the replacement of ids, which follows the last plugin.
var pseudonymStep = host.Step{Plugin: "pseudonymize"}

func newIDSearch(spec Spec) (*erasure.Search, error) {
	if spec.IDs.List == nil {
		return nil, nil
	}
	if len(spec.Secrets)+len(spec.Regexes)+len(spec.Detect) > 0 {
		return nil, explain.Usagef("--id-file with --secret-file, --regex or --detect would select only the records that have both, and leave the id in the others; " +
			"give them in two runs, --id-file first")
	}
	search, err := erasure.NewSearch(spec.IDs.List, spec.Fields, spec.SkipFields, spec.Exact)
	if err == nil && spec.IDs.ReusePseudonyms {
		search.IgnorePseudonyms()
	}
	return search, err
}

// newIDPaths returns the lists that account for the paths into the value.
func newIDPaths(search *erasure.Search) (lists []*pathList) {
	if search == nil {
		return nil
	}
	add := func(flag string, paths []string) {
		if len(paths) > 0 {
			list := newPathList(strings.Join(Distinct(paths), ","), nil)
			list.flag = flag
			lists = append(lists, list)
		}
	}
	only, skipped := search.ValuePaths()
	add("--fields", only)
	add("--skip-fields", skipped)
	return lists
}

// IDs returns nil unless ids are listed.
func (s *Selector) IDs() *erasure.Search { return s.ids }

// ListedIDs says how the listed ids have fared. It is nil if there are none.
func (s *Selector) ListedIDs() *findings.Condition {
	if s.ids == nil {
		return nil
	}
	return &findings.Condition{Listed: s.ids.List.Len(), NeverSeen: s.ids.List.NeverSeen()}
}

// SelectsWholeHistories reports whether all records of a key that is a listed id are selected. Only then
// may the key change in a compacted topic: a tombstone with the pseudonym does not delete a record without it.
func (s *Selector) SelectsWholeHistories() bool {
	partial := s.ByTime() || s.spec.OffsetMin != nil || s.spec.OffsetMax != nil || s.conditions != nil
	return s.ids != nil && !partial
}

// IDsOutOfSight names what a search for ids does not cover.
func (s *Selector) IDsOutOfSight() []string {
	if s.ids == nil {
		return nil
	}
	gaps := []string{"ids that are hashed, encrypted or encoded, as in base64, and numbers inside binary data that has no schema"}
	if s.ids.List.HasAddresses() {
		gaps = append(gaps, "a listed address where it is a part of what reads as a longer one")
	}
	if len(s.spec.Fields) > 0 {
		gaps = append(gaps, "listed short numbers and words in the fields that --fields leaves out")
	}
	if len(s.spec.SkipFields) > 0 {
		gaps = append(gaps, "ids in the places of --skip-fields")
	}
	if s.ids.List.MayCollide() && !s.spec.IDs.ReusePseudonyms {
		gaps = append(gaps, "whether a short id's pseudonym is somebody's id in records that this run did not read")
	}
	if s.spec.Exact {
		gaps = append(gaps, "ids inside longer texts, in other spellings or in places that --fields leaves out, which --exact accepts")
	}
	return gaps
}

// idIdentity is empty without ids, so that the identities of other selections stay as they are stored.
// The key is no part of what a run seeks, but a run with another key does other work.
func (s *Selector) idIdentity(withKey bool) string {
	if s.ids == nil {
		return ""
	}
	text := fmt.Sprintf(" ids %x %q %q", s.ids.List.Digest(), Distinct(s.spec.Fields), Distinct(s.spec.SkipFields))
	if key := s.ids.List.Key(); withKey && key != nil {
		text += fmt.Sprintf(" key %x", key.Digest())
	}
	return text
}

// idPathProblems has one for each path into the key or the headers that no record has had.
func (s *Selector) idPathProblems() (problems []findings.Problem) {
	if s.ids == nil || s.ValuesRead() == 0 {
		return nil
	}
	for _, path := range s.ids.AbsentPaths() {
		if !slices.Contains(s.absentOK, path) {
			problems = append(problems, unknownPath("", path, fmt.Sprintf("--fields or --skip-fields: no visited record has %q", path)))
		}
	}
	return problems
}

// CheckWritable refuses a list whose ids cannot be replaced safely. Without ids, it accepts everything.
func (s *Selector) CheckWritable() error {
	switch {
	case s.ids == nil:
		return nil
	case s.ids.List.Key() == nil:
		return explain.Usagef("--id-file needs --pseudonym-key-file here. Make a key with: (umask 077; openssl rand -hex 32 > pseudonym.key)\n" +
			"Give the same key to every broker and every run, so that a person gets one pseudonym")
	}
	return s.ids.CheckWritable()
}

// judgeIDs takes the fate that the other conditions have given a record. One that has an id is
// selected even if a part of it is in doubt, which is reported once it has been mended. So is
// one whose value only mentions an id, since a plugin may blank that text.
func (p *Picker) judgeIDs(ctx context.Context, r *host.Record, index int, fate findings.Fate) (findings.Fate, error) {
	switch fate {
	case findings.Pending:
	case findings.NotSelected, findings.OutOfRange:
		return p.watchUnselected(ctx, r, index, fate)
	default:
		return fate, nil
	}
	found, err := p.ids.Find(ctx, r)
	if err == nil {
		err = p.traceIDPaths(ctx, r)
	}
	if err != nil {
		return 0, err
	}
	if len(p.conditions) == 0 {
		p.valuesRead++
	}
	if len(found.Items)+len(found.Doubted) > 0 {
		if p.picked.IDs == nil {
			p.picked.IDs = map[int]erasure.Found{}
		}
		p.picked.IDs[index] = found
	}
	switch {
	case (len(found.Items) > 0 || found.Mention.Part != "") && found.Reason != findings.PseudonymTaken:
		return findings.Pending, nil
	case found.Reason != "":
		p.picked.Unjudged = append(p.picked.Unjudged, Unjudged{Index: index, Reason: found.Reason, Cause: found.Cause, OfIDs: true})
		return findings.Unjudged, nil
	}
	return findings.NotSelected, nil
}

// watchUnselected looks for somebody whose id is a pseudonym, as the other conditions may well leave that person out.
func (p *Picker) watchUnselected(ctx context.Context, r *host.Record, index int, fate findings.Fate) (findings.Fate, error) {
	if !p.selector.ids.WatchesPseudonyms() {
		return fate, nil
	}
	taken, err := p.ids.Watch(ctx, r)
	if taken == nil {
		return fate, err
	}
	p.picked.Unjudged = append(p.picked.Unjudged, Unjudged{Index: index, Reason: findings.PseudonymTaken, Cause: taken, OfIDs: true})
	return findings.Unjudged, err
}

// traceIDPaths passes over a value that cannot be read, which the search itself reports.
func (p *Picker) traceIDPaths(ctx context.Context, r *host.Record) error {
	if len(p.idPaths) == 0 || r.Value == nil {
		return nil
	}
	r = withOpenedParts(r)
	origin, err := p.schemas.Origin(ctx, r)
	if err != nil {
		return err
	}
	decoded := sdk.NewRecord(origin)
	decoded.Value = sdk.Bytes(r.Value)
	for _, t := range p.idPaths {
		_ = t.traceCondition(r, decoded, func(*payload.Field) error { return nil })
	}
	return nil
}

// Pseudonymize follows the chain. It takes the selected records and their outcomes, and returns the outcomes
// once each id has become its pseudonym. left has, by its index, each record that may still hold one.
func (p *Picker) Pseudonymize(ctx context.Context, records []host.Record, outcomes []host.Outcome) (mended []host.Outcome, left map[int]Unjudged, err error) {
	if p.ids == nil {
		return outcomes, nil, nil
	}
	mended = make([]host.Outcome, 0, len(records))
	left = map[int]Unjudged{}
	for i := range records {
		o := host.Outcome{Index: i, Action: host.Changed, Record: records[i]}
		byPlugins := len(outcomes) > 0 && outcomes[0].Index == i
		if byPlugins {
			o = outcomes[0]
			outcomes = outcomes[1:]
		}
		if o.Action != host.Changed {
			mended = append(mended, o)
			continue
		}
		replaced, failure, err := p.ids.Replace(ctx, &o.Record, o.NewSchema)
		if err != nil {
			return nil, nil, err
		}
		if failure != nil {
			mended = append(mended, host.Outcome{Index: i, Action: host.Failed, Step: pseudonymStep, Reason: explain.Text(failure.Error()), Cause: failure})
			continue
		}
		changed := !wire.Same(&replaced, &o.Record)
		if changed && !byPlugins {
			o.Step = pseudonymStep
		}
		o.Record = replaced
		remainder, err := p.IDLeft(ctx, &o.Record, o.NewSchema)
		if err != nil {
			return nil, nil, err
		}
		if remainder.Reason != "" {
			left[i] = remainder
		}
		if remainder.Reason != "" && byPlugins {
			// A record that only mentions the person may be somebody else's. So the plugins change it only if that clears it.
			before, err := p.ids.Check(ctx, &records[i], false)
			if err != nil {
				return nil, nil, err
			}
			byPlugins = len(before.Items) > 0
			changed = changed && byPlugins
		}
		if changed || byPlugins {
			mended = append(mended, o)
		}
	}
	return mended, left, nil
}

// IDLeft says how a mended record may still hold an id. The reason is empty if it holds none.
func (p *Picker) IDLeft(ctx context.Context, r *host.Record, newSchema bool) (Unjudged, error) {
	if p.ids == nil {
		return Unjudged{}, nil
	}
	found, err := p.ids.Check(ctx, r, newSchema)
	if len(found.Items) > 0 {
		found.Reason = findings.IDSurvives
		found.Cause = fmt.Errorf("id number %d is still in the %v; blank that with --updater erase", found.Items[0]+1, found.Places[0])
	}
	return Unjudged{Reason: found.Reason, Cause: found.Cause, OfIDs: true}, err
}
