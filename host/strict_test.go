package host_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/kmend/kmend/host"
	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/sdk"
	"github.com/kmend/kmend/sdk/payload"
)

// pather uses its paths in the way that its "do" setting says.
type pather struct {
	Do     string           `key:"do"`
	Fields payload.Fields   `key:"fields"`
	Keep   payload.Fields   `key:"keep"`
	Each   []payload.Fields `key:"each"`
	When   []string         `key:"when"`
}

func (p *pather) Triggers() []string { return p.When }

func (p *pather) Mend(_ context.Context, r *sdk.Record) error {
	switch p.Do {
	case "erase":
		return payload.Value(r).Erase(p.Fields.Except(p.Keep))
	case "erase-key":
		return payload.Key(r).Erase(p.Fields)
	case "glance":
		payload.Value(r).MayContain(p.Fields, "absent")
	case "rename":
		return payload.Value(r).Reshape(p.Fields, payload.Rename{From: p.Each[0], To: "new"})
	case "pass-over":
		p.Fields.PassOver()
	case "replace":
		r.Value = r.Value.Map(func([]byte) []byte { return []byte(`{"a":0}`) })
	}
	return nil
}

func TestStrictPaths(t *testing.T) {
	const (
		null     = "(null)"
		envelope = `{"schema":{"type":"struct","optional":true,"fields":[{"type":"int32","field":"a"}]},"payload":`
	)
	data := func(text string) []byte {
		if text == null {
			return nil
		}
		return []byte(text)
	}
	type sample struct{ key, value, want string }
	lacksA := "the value has none of the paths a;"
	anyWay := []sample{
		{null, `{"a":1}`, ""},
		{null, `{"hunter2":1}`, lacksA},
		{null, `{"a":null}`, ""},
		{`{"a":1}`, `{"b":{"a":1}}`, lacksA},
		{`{"b":1}`, null, ""},
		{null, "", lacksA},
		{null, envelope + `{"a":1}}`, ""},
		{null, envelope + "null}", ""},
	}
	for settings, samples := range map[string][]sample{
		"do=erase fields=a":               anyWay,
		"do=glance fields=a":              anyWay,
		"do=erase fields=a when=absent":   anyWay,
		"do=nothing fields=a":             anyWay,
		"do=replace fields=a":             anyWay,
		"do=erase keep=a":                 anyWay,
		"do=rename each=a":                anyWay,
		"do=pass-over fields=a":           {{null, `{"b":1}`, ""}},
		"do=erase fields=a keep=b":        {{null, `{"a":1}`, ""}, {null, `{"b":1}`, lacksA}},
		"do=rename fields=a each=b":       {{null, `{"a":1}`, ""}, {null, `{"b":1}`, ""}, {null, `{"c":1}`, "none of the paths a,b;"}},
		"do=glance fields=a.b,users.*.id": {{null, `{"users":[{},{"id":1}]}`, ""}, {null, `{"a":null,"users":[]}`, "a.b,users.*.id"}, {null, "hunter2", "is no JSON"}},
		"do=erase-key fields=a": {
			{`{"a":1}`, `{"b":1}`, ""}, {null, `{"b":1}`, ""},
			{`{"b":1}`, `{"a":1}`, "the key has none"}, {`{"b":1}`, null, "the key has none"},
		},
	} {
		var in []host.Record
		for _, s := range samples {
			in = append(in, host.Record{Topic: "t", Key: data(s.key), Value: data(s.value)})
		}
		o := host.Options{Updater: "pather", Settings: pairs(strings.Fields(settings)...), StrictPaths: true}
		reasons := make([]string, len(in))
		for _, outcome := range mend(t, openIn(t, "strict", o), in) {
			reasons[outcome.Index] = outcome.Reason
		}
		for i, s := range samples {
			if got := reasons[i]; !strings.Contains(got, s.want) || (got == "") != (s.want == "") || strings.Contains(got, "hunter2") {
				t.Errorf("%s, given %s and %s: got %q, want %q", settings, s.key, s.value, got, s.want)
			}
		}
	}
}

func TestStrictPathsLeavesOtherStepsAndRunsAlone(t *testing.T) {
	o := host.Options{Config: with(steps("do=upper when=z"), "transforms=a,b", "transforms.b.type=field-upper", "transforms.b.fields=a")}
	in := records(`{"a":"1"}`, `{"b":"1"}`)
	if got := mend(t, new(rig).openWith(t, o), in); len(got) != 0 {
		t.Errorf("without strict paths: got %+v", got)
	}
	o.StrictPaths = true
	if got := mend(t, new(rig).openWith(t, o), in); len(got) != 1 || got[0].Index != 1 || got[0].Action != host.Failed || got[0].Step.Alias != "b" {
		t.Errorf("got %+v, want the second record to fail in step b", got)
	}
}

func TestStrictPathsThatWouldDoNothingAreRefused(t *testing.T) {
	for _, c := range []struct {
		options host.Options
		want    string
	}{
		{host.Options{}, "no step has a path"},
		{host.Options{Updater: "field-upper", Settings: pairs("fields=*"), Config: steps("do=upper")}, "no step has a path"},
		{host.Options{Updater: "rogue", PluginPath: []string{install(t, "rogue")}}, "too old to enforce --strict-paths"},
	} {
		c.options.StrictPaths = true
		_, err := new(rig).try(t, c.options)
		if wantError(t, err, c.want); !errors.Is(err, explain.ErrUsage) {
			t.Errorf("%v is no usage error", err)
		}
	}
}
