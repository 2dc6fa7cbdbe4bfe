package selection

import (
	"bytes"
	"slices"
	"strings"

	"github.com/kmend/kmend/host"
	"github.com/kmend/kmend/internal/fieldname"
	"github.com/kmend/kmend/sdk"
	"github.com/kmend/kmend/sdk/payload"
)

const (
	// A record that is traced for a plugin's path alone has to be parsed for it. So of
	// a group's records the first ones are, and then one in so many, until all paths are seen.
	tracedFirst = 4096
	traceEvery  = 64

	// A sample is for suggestions, so it need not be whole.
	maxSampledValue = 1 << 20
	maxSamplePaths  = 512
)

// A tracer follows one list of paths through the records of one picker.
type tracer struct {
	list   *pathList
	fields payload.Fields
	// folded has each path's [foldedPath].
	folded []string
	// names are the paths' member names, each after the quote that JSON puts before it.
	names  [][]byte
	groups map[group]*tracedGroup
	// changed are the groups with news for the list.
	changed []*tracedGroup
	last    *tracedGroup

	envelopes envelopeSchemas

	inValue, inKey []payload.Presence
}

type tracedGroup struct {
	group group
	// unreported is what the list has yet to be told. Its flags stay set.
	unreported groupAccount
	visited    int64
	isChanged  bool
}

func newTracer(list *pathList) *tracer {
	t := &tracer{
		list: list, fields: parseFields(list.text), groups: map[group]*tracedGroup{},
		inValue: make([]payload.Presence, len(list.paths)), inKey: make([]payload.Presence, len(list.paths)),
	}
	for _, path := range list.paths {
		t.folded = append(t.folded, foldedPath(path))
		for name := range strings.SplitSeq(path, ".") {
			if name != "*" && !isDigits(name) {
				t.names = append(t.names, []byte(`"`+name))
			}
		}
	}
	return t
}

// lacksAName reports whether a value may be JSON that lacks a name of the paths.
// Avro and Protobuf take their names from a schema, so one record speaks for its group.
func (t *tracer) lacksAName(value []byte) bool {
	if !bytes.HasSuffix(bytes.TrimRight(value, "\x00 \t\r\n]"), []byte("}")) {
		return false
	}
	return slices.ContainsFunc(t.names, func(name []byte) bool { return !bytes.Contains(value, name) })
}

// groupOf returns the account of a record's group, which is then among the changed ones.
func (t *tracer) groupOf(r *host.Record, origin sdk.Origin) *tracedGroup {
	key := group{topic: r.Topic}
	if origin.ValueSchema != nil {
		key.schema = origin.ValueSchema.ID
	} else {
		key.schema = t.envelopes.nameOf(r.Value)
	}
	if t.last == nil || t.last.group != key {
		if t.groups[key] == nil {
			t.groups[key] = &tracedGroup{group: key, unreported: groupAccount{paths: make([]pathAccount, len(t.list.paths))}}
		}
		t.last = t.groups[key]
	}
	if !t.last.isChanged {
		t.last.isChanged = true
		t.changed = append(t.changed, t.last)
	}
	return t.last
}

// traceCondition calls visit for each field of the value at the paths.
func (t *tracer) traceCondition(r *host.Record, decoded *sdk.Record, visit func(*payload.Field) error) error {
	if err := payload.Value(decoded).Trace(t.fields, t.inValue, visit); err != nil {
		return err
	}
	g := t.groupOf(r, decoded.Origin())
	g.unreported.records++
	t.note(g, decoded, true)
	return nil
}

// tracePlugin looks for a plugin's paths in a record. With always, it does so even
// if the record's group has shown them all, as this record may spell one otherwise.
func (t *tracer) tracePlugin(r *host.Record, origin sdk.Origin, selected, always bool) {
	g := t.groupOf(r, origin)
	if selected {
		g.unreported.records++
	}
	g.visited++
	allSeen := !slices.ContainsFunc(g.unreported.paths, func(a pathAccount) bool { return !a.present() })
	if !always && (allSeen || g.visited > tracedFirst && g.visited%traceEvery != 0) {
		return
	}
	decoded := sdk.NewRecord(origin)
	decoded.Key = sdk.Bytes(r.Key)
	decoded.Value = sdk.Bytes(r.Value)
	leave := func(*payload.Field) error { return nil }
	// A plugin may be meant for keys, so a path that stands there is real too.
	if !allSeen && r.Key != nil && payload.Key(decoded).Trace(t.fields, t.inKey, leave) == nil {
		for i, presence := range t.inKey {
			g.unreported.paths[i].inKey = g.unreported.paths[i].inKey || presence == payload.Present
		}
	}
	// If the value cannot be read, it is for the plugin to fail it.
	if payload.Value(decoded).Trace(t.fields, t.inValue, leave) == nil {
		t.note(g, decoded, selected)
	}
}

// note enters how the last value stood to the paths. meant says that the list is meant for that record.
func (t *tracer) note(g *tracedGroup, decoded *sdk.Record, meant bool) {
	for i, presence := range t.inValue {
		a := &g.unreported.paths[i]
		switch {
		case presence == payload.Present:
			a.inValue = true
		case presence == payload.Vacant:
			a.vacant = true
		case !meant:
		case presence == payload.SpelledOtherwise && !t.otherSpellingIsListed(i):
			if a.spelledOtherwise == 0 && len(g.unreported.sample) < maxSamplePaths {
				g.unreported.sample = append(slices.Clip(g.unreported.sample), samplePaths(decoded)...)
			}
			a.spelledOtherwise++
		default:
			if g.unreported.sample == nil {
				g.unreported.sample = samplePaths(decoded)
			}
			a.absent++
		}
	}
}

// otherSpellingIsListed reports whether the last value had a path that differs from this one only in its spelling.
func (t *tracer) otherSpellingIsListed(path int) bool {
	for other, presence := range t.inValue {
		if presence == payload.Present && t.folded[other] == t.folded[path] {
			return true
		}
	}
	return false
}

// report tells the list what has been seen since the last call. It is called once a
// chunk, so that workers do not contend for every record.
func (t *tracer) report() {
	for _, g := range t.changed {
		t.list.add(g.group, &g.unreported)
		g.isChanged = false
		g.unreported.records = 0
		for i := range g.unreported.paths {
			g.unreported.paths[i].absent = 0
			g.unreported.paths[i].spelledOtherwise = 0
		}
	}
	t.changed = t.changed[:0]
}

// samplePaths returns the paths of a value's fields, with * for the elements of lists. It is never nil.
func samplePaths(decoded *sdk.Record) []string {
	paths := []string{}
	if b, _ := decoded.Value.Get(); len(b) > maxSampledValue {
		return paths
	}
	var add func(prefix string, value any)
	add = func(prefix string, value any) {
		switch v := value.(type) {
		case map[string]any:
			for name, member := range v {
				if len(paths) < maxSamplePaths {
					path := prefix + fieldname.Shown(name)
					paths = append(paths, path)
					add(path+".", member)
				}
			}
		case []any:
			if len(v) > 0 {
				add(prefix+"*.", v[0])
			}
		}
	}
	value, _, _ := payload.Value(decoded).Get("") // it has just been read
	add("", value)
	return paths
}
