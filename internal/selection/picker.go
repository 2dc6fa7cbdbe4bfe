package selection

import (
	"context"
	"slices"

	"github.com/kmend/kmend/host"
	"github.com/kmend/kmend/host/locate"
	"github.com/kmend/kmend/internal/erasure"
	"github.com/kmend/kmend/internal/findings"
	"github.com/kmend/kmend/internal/topicname"
	"github.com/kmend/kmend/sdk"
	"github.com/kmend/kmend/sdk/payload"
	"github.com/kmend/kmend/sdk/wire"
)

// Picker applies a selector to records. It reuses its memory, so each worker needs its own.
type Picker struct {
	selector *Selector
	schemas  *host.Schemas
	// conditions and plugins have a tracer for each of the selector's lists of paths.
	conditions, plugins []*tracer
	// search is nil unless the selector goes by field. narrowing has a tracer for each of its flags.
	search    *fieldSearch
	narrowing []*tracer
	picked    Picked
	copies    []host.Record
	// valuesRead is added to the selector's count once a call, so that workers do not contend.
	valuesRead int64
	// lacking are the conditions at whose paths the last value had no scalar.
	lacking []*condition
	// ids is nil unless ids are listed.
	ids     *erasure.Finder
	idPaths []*tracer
}

// Picked is a picker's answer about some records. It is valid until the picker's next call.
type Picked struct {
	// Fates has an element for each record that was given. That of a selected record
	// is [findings.Pending], for the caller to replace.
	Fates []findings.Fate
	// Records are the selected ones, and Indexes their places among those given.
	Records []host.Record
	Indexes []int
	// Unjudged are the records whose fate is [findings.Untimed] or [findings.Unjudged].
	Unjudged []Unjudged
	// IDs has what records have of the listed ids, by their places among those given.
	IDs map[int]erasure.Found
	// Detected is what the built-in rules found in the selected records.
	Detected []findings.Detected
}

// Unjudged is a record of which the selection cannot tell whether it is meant.
type Unjudged struct {
	Index int
	// Reason is [findings.NoTimestamp], or [findings.Undecodable] or [findings.PackedUnopened] with a Cause.
	Reason findings.Reason
	Cause  error
	// OfIDs says that the search for ids gave the Reason, which may be any, and that Cause is a whole message.
	OfIDs bool
	// Flag is the one that needs the fields of a record that is [findings.Undecodable].
	Flag string
}

// NewPicker returns a picker that reads values by the schemas, which may be nil.
func (s *Selector) NewPicker(schemas *host.Schemas) *Picker {
	p := &Picker{selector: s, schemas: schemas}
	if s.ids != nil {
		p.ids = s.ids.NewFinder(schemas)
		for _, list := range s.idPaths {
			p.idPaths = append(p.idPaths, newTracer(list))
		}
	}
	if s.ByField() {
		s.schemas.Store(schemas)
		p.search = s.newFieldSearch()
		for _, list := range s.narrowing.lists {
			p.narrowing = append(p.narrowing, newTracer(list))
		}
	}
	for _, c := range s.conditions {
		p.conditions = append(p.conditions, newTracer(c.paths))
	}
	for _, list := range s.pluginPaths {
		p.plugins = append(p.plugins, newTracer(list))
	}
	return p
}

// Pick judges records by their offsets, times and content; their topics and
// partitions are the caller's to check. If resumed is not nil, it is asked about
// each record within the offsets and times. Where it says yes, the record's fate
// is [findings.Resumed], and its content is not judged. An error ends the run.
func (p *Picker) Pick(ctx context.Context, records []host.Record, resumed func(index int) bool) (*Picked, error) {
	p.Release()
	s, picked := p.selector, &p.picked
	picked.Fates = slices.Grow(picked.Fates, len(records))[:len(records)]
	byTime, byContent := s.ByTime(), s.ByContent()
	for i := range records {
		r := &records[i]
		untimed := byTime && r.Timestamp == wire.NoTimestamp
		fate := findings.Pending
		switch {
		case !s.Overlaps(r.Offset, r.Offset), !untimed && (r.Timestamp < s.since || r.Timestamp > s.until):
			fate = findings.OutOfRange
		case !untimed && resumed != nil && resumed(i):
			fate = findings.Resumed
		case byContent:
			var err error
			if fate, err = p.judgeContent(ctx, r, i); err != nil {
				return nil, err
			}
		}
		if p.ids != nil {
			var err error
			if fate, err = p.judgeIDs(ctx, r, i, fate); err != nil {
				return nil, err
			}
		}
		if untimed {
			fate = p.judgeUntimed(fate, i)
		}
		if len(p.plugins) > 0 && fate != findings.OutOfRange {
			if err := p.tracePluginPaths(ctx, r, fate == findings.Pending); err != nil {
				return nil, err
			}
		}
		picked.Fates[i] = fate
		if fate == findings.Pending {
			picked.Indexes = append(picked.Indexes, i)
		}
	}
	for i := 0; s.rules != nil && i < len(picked.Indexes); i++ {
		if err := p.noteDetected(ctx, records, picked.Indexes[i]); err != nil {
			return nil, err
		}
	}
	for _, t := range p.narrowing {
		t.report()
	}
	for _, t := range p.idPaths {
		t.report()
	}
	for _, t := range p.conditions {
		t.report()
	}
	for _, t := range p.plugins {
		t.report()
	}
	s.valuesRead.Add(p.valuesRead)
	p.valuesRead = 0
	picked.Records = records
	if len(picked.Indexes) < len(records) {
		for _, i := range picked.Indexes {
			p.copies = append(p.copies, records[i])
		}
		picked.Records = p.copies
	}
	return picked, nil
}

// Release lets go of the last records, whose memory the picker would otherwise keep alive.
func (p *Picker) Release() {
	clear(p.copies)
	p.copies = p.copies[:0]
	p.picked = Picked{Fates: p.picked.Fates[:0], Indexes: p.picked.Indexes[:0], Unjudged: p.picked.Unjudged[:0]}
}

// judgeUntimed corrects the fate of a record that has no timestamp. If its content
// rules it out, its time does not matter.
func (p *Picker) judgeUntimed(byContent findings.Fate, index int) findings.Fate {
	switch byContent {
	case findings.NotSelected:
		return findings.OutOfRange
	case findings.Pending:
		p.picked.Unjudged = append(p.picked.Unjudged, Unjudged{Index: index, Reason: findings.NoTimestamp})
		return findings.Untimed
	}
	return byContent
}

func (p *Picker) judgeContent(ctx context.Context, r *host.Record, index int) (findings.Fate, error) {
	s := p.selector
	if s.keys != nil && (r.Key == nil || !s.keys.hasKey(r.Key, r.Headers)) {
		return findings.NotSelected, nil
	}
	for _, regex := range s.pastedRegexes {
		regex.note(r)
	}
	if p.search != nil {
		if fate, err := p.judgeByField(ctx, r, index); err != nil || fate != findings.Pending {
			return fate, err
		}
	} else if s.secrets != nil {
		if fate := p.judgeSecrets(r, index); fate != findings.Pending {
			return fate, nil
		}
	}
	switch {
	case s.conditions == nil:
		return findings.Pending, nil
	case r.Value == nil:
		return findings.NotSelected, nil
	}
	r, err := withOpenedValue(r)
	if err != nil {
		return p.leaveUnopened(index, err), nil
	}
	origin, err := p.schemas.Origin(ctx, r)
	if err != nil {
		return 0, err
	}
	switch met, cause := p.meetsConditions(r, origin); {
	case cause != nil:
		p.picked.Unjudged = append(p.picked.Unjudged, Unjudged{Index: index, Reason: findings.Undecodable, Cause: cause, Flag: "--where"})
		return findings.Unjudged, nil
	case met:
		return findings.Pending, nil
	}
	return findings.NotSelected, nil
}

// meetsConditions applies every condition, also after one has failed, since each
// keeps count of the values that it has seen. The error says why the value cannot be read.
func (p *Picker) meetsConditions(r *host.Record, origin sdk.Origin) (bool, error) {
	decoded := sdk.NewRecord(origin)
	decoded.Value = sdk.Bytes(r.Value)
	for i := 0; i < len(r.Headers) && origin.ValueSchema == nil; i++ {
		if name := r.Headers[i].Name; wire.IsSchemaHeader(string(name)) { // it tells why the value cannot be read
			decoded.Headers = append(decoded.Headers, sdk.Header{Name: string(name)})
		}
	}
	differs := false
	p.lacking = p.lacking[:0]
	for i, c := range p.selector.conditions {
		var found, hasScalar bool
		err := p.conditions[i].traceCondition(r, decoded, func(f *payload.Field) error {
			listed, scalar := c.matches(f)
			found = found || listed
			hasScalar = hasScalar || scalar
			return nil
		})
		if err != nil {
			return false, err
		}
		differs = differs || hasScalar && !found
		if !hasScalar {
			p.lacking = append(p.lacking, c)
		}
	}
	p.valuesRead++
	if !differs {
		noteMisplaced(decoded, p.lacking)
	}
	return !differs && len(p.lacking) == 0, nil
}

// tracePluginPaths looks for the plugins' paths in a visited record. Any selected record
// may spell a path otherwise, so each is looked into, unless a stream passes them all.
func (p *Picker) tracePluginPaths(ctx context.Context, r *host.Record, selected bool) error {
	if topicname.Internal(r.Topic) {
		return nil
	}
	r = withOpenedParts(r)
	origin, err := p.schemas.Origin(ctx, r)
	if err != nil {
		return err
	}
	if selected && len(p.conditions) == 0 {
		p.valuesRead++
	}
	for _, t := range p.plugins {
		always := selected && (p.selector.ByContent() || !p.selector.spareParsing || t.lacksAName(r.Value))
		t.tracePlugin(r, origin, selected, always)
	}
	return nil
}

// Places returns the parts of a selected record that it was selected by.
func (s *Selector) Places(r *host.Record, origin sdk.Origin) []locate.Place {
	var places []locate.Place
	switch {
	case s.ByField():
		places = s.SecretPlaces(r)
	case s.secrets != nil:
		places = locate.Secrets(r, origin, s.secrets)
	case s.conditions != nil:
		// These are the user's paths, as a field's own path may be made of data.
		for _, c := range s.conditions {
			places = append(places, locate.Place{Part: "value", Path: c.path})
		}
	case s.keys != nil:
		places = []locate.Place{{Part: "key"}}
	}
	return places
}
