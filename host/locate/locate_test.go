package locate

import (
	"fmt"
	"strings"
	"testing"

	"github.com/kmend/kmend/sdk"
	"github.com/kmend/kmend/sdk/wire"
)

func headers(pairs ...string) (all []wire.Header) {
	for _, pair := range pairs {
		name, value, _ := strings.Cut(pair, "=")
		all = append(all, wire.Header{Name: []byte(name), Value: []byte(value)})
	}
	return all
}

func TestChanges(t *testing.T) {
	value := func(text string) wire.Record { return wire.Record{Value: []byte(text)} }
	for _, c := range []struct {
		before, after wire.Record
		want          string
	}{
		{value(`{"a":[1,{"b":"x"}],"c":1,"d":null,"e":{}}`), value(`{"a":[1,{"b":"y"}],"c":2,"e":[]}`), "[value a.1.b value c value d value e]"},
		{value(`{"a":1}`), value(`{"a":1,"f":1}`), "[value f]"},
		{value(`{"m":{"hunter2":1,"n":1}}`), value(`{"m":{"*******":1,"n":2}}`), "[value m value m.n]"},
		{value(`{"schema":null,"payload":{"n":"a\u0000"}}`), value(`{"schema":null,"payload":{"n":"a"}}`), "[value n]"},
		{value(`{"a": 1}`), value(`{"a":1}`), "[value]"},
		{value("text"), value("other"), "[value]"},
		{value(""), wire.Record{Topic: "new", Key: []byte{}}, "[topic key value]"},
		{wire.Record{Headers: headers("a=1", "b=2", "b=3", "c=4")}, wire.Record{Headers: headers("b=2", "b=9", "c=4")}, `[header b header a]`},
		{wire.Record{}, wire.Record{Headers: headers("d\x1b=5")}, `[header d\x1b]`},
		{wire.Record{Headers: headers("hunter2=1")}, wire.Record{Headers: headers("*******=1")}, `[header name]`},
	} {
		if got := fmt.Sprint(Changes(&c.before, &c.after, sdk.Origin{}, nil)); got != c.want {
			t.Errorf("got %s, want %s", got, c.want)
		}
	}
}

func TestPathsAreBounded(t *testing.T) {
	deep := func(leaf string) *wire.Record {
		return &wire.Record{Value: []byte(strings.Repeat("[", 5000) + strings.Repeat(leaf+",", 999) + "0" + strings.Repeat("]", 5000))}
	}
	if got := Changes(deep("1"), deep("2"), sdk.Origin{}, nil); len(got) != 1 || strings.Count(got[0].Path, ".") != maxDepth-1 {
		t.Errorf("got %d places", len(got))
	}
}
