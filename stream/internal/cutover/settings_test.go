package cutover

import (
	"fmt"
	"strings"
	"testing"

	"github.com/kmend/kmend/stream/internal/settings"
	"github.com/kmend/kmend/stream/internal/topics"
)

func TestSinkSettingsOfAChainThatRoutes(t *testing.T) {
	for output, wantTopics := range map[string]string{"clean.${topic}": "", "all": "all"} {
		s, err := settings.Parse(settings.Input{
			Config: map[string]string{"bootstrap.servers": "a:1", "output.topic": output},
			Sink:   map[string]string{"name": "s", "topics": "a"},
		})
		if err != nil {
			t.Fatal(err)
		}
		keys, advice := SinkSettings(s, topics.Layout{"a": 1}, true)
		saysCannot := strings.Contains(fmt.Sprint(advice), "cannot give settings that cover them")
		if keys["topics"] != wantTopics || saysCannot != (wantTopics == "") {
			t.Errorf("%s: got %v, %q", output, keys, advice)
		}
	}
}

func TestSinkSettings(t *testing.T) {
	for _, c := range []struct {
		sink, config string
		want         []string
	}{
		{"topics=a,b transforms=x,y", "output.topic=clean.${topic}", []string{
			"topics:clean.a,clean.b ", "transforms:kmendRouter,x,y ", `regex:clean\.(.+) `, "replacement:$1 ", "[]",
		}},
		{"topics=a,b,c", "output.topic=${topic}-1.${topic} topics=a,b", []string{"topics:c,a-1.a,b-1.b ", `regex:(.+)-1\.\1 `}},
		{`topics.regex=^a[^$]?$|^b\$?`, "output.topic=c.${topic}", []string{`topics.regex:c\.(a[^$]?|b\$?) `}},
		{"topics.regex=.", "output.topic=c.${topic} topics=a,b", []string{"topics:c.a,c.b topics.regex: ", "still cover"}},
		{"topics=a,b", "output.topic=all", []string{"map[topics:all]", "no router"}},
		{"topics=a pk.mode=kafka consumer.override.auto.offset.reset=latest", "output.topic=a.clean processing.guarantee=exactly_once_v2", []string{
			`regex:a\.clean `, "replacement:a ", "reset:earliest", "isolation.level:read_committed", "primary key",
		}},
	} {
		in := settings.Input{Config: map[string]string{"bootstrap.servers": "a:1"}, Sink: map[string]string{"name": "s"}}
		for text, keys := range map[string]map[string]string{c.sink: in.Sink, c.config: in.Config} {
			for pair := range strings.FieldsSeq(text) {
				key, value, _ := strings.Cut(pair, "=")
				keys[key] = value
			}
		}
		s, err := settings.Parse(in)
		if err != nil {
			t.Fatal(err)
		}
		layout := topics.Layout{"a": 1}
		if s.Inputs.Selects("b") {
			layout["b"] = 1
		}
		keys, advice := SinkSettings(s, layout, false)
		for _, want := range c.want {
			if got := fmt.Sprint(keys, advice); !strings.Contains(got, want) {
				t.Errorf("%s: got %s, want %q in it", c.sink, got, want)
			}
		}
	}
}
