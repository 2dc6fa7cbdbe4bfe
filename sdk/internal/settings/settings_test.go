package settings

import (
	"net/netip"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"
)

type shared struct {
	Topic string `key:"topic"`
}

type everything struct {
	shared
	On      bool           `key:"on"`
	Count   int8           `key:"count"`
	Size    uint16         `key:"max.size"`
	Ratio   float64        `key:"ratio"`
	Wait    time.Duration  `key:"wait"`
	Names   []string       `key:"names"`
	Ports   []int          `key:"ports"`
	Pattern *regexp.Regexp `key:"pattern"`
	Address netip.Addr     `key:"address"`
	Limit   *int           `key:"limit"`
	PIN     int            `key:"pin,secret"`
	Token   string         `key:"token,required,secret" help:"Ask the issuer."`
	Plain   string
}

func fill(t *testing.T, plugin any, values map[string]string) []string {
	t.Helper()
	settings, err := Of(plugin)
	if err != nil {
		t.Fatal(err)
	}
	raw := map[string][]byte{}
	for key, value := range values {
		raw[key] = []byte(value)
	}
	return Fill(settings, raw)
}

func TestFill(t *testing.T) {
	got := everything{Names: []string{"default"}, Ratio: 0.5}
	problems := fill(t, &got, map[string]string{
		"topic": " a ", "on": " TRUE", "count": "-7", "max.size": "010", "wait": "1m30s", "names": "a, b ,,c",
		"ports": "", "pattern": "a{1,2}", "address": "127.0.0.1", "limit": "3", "token": "t",
	})
	want := everything{
		shared: shared{" a "}, On: true, Count: -7, Size: 10, Ratio: 0.5, Wait: 90 * time.Second, Names: []string{"a", "b", "c"},
		Pattern: regexp.MustCompile("a{1,2}"), Address: netip.MustParseAddr("127.0.0.1"), Limit: new(3), Token: "t",
	}
	if problems != nil || !reflect.DeepEqual(got, want) {
		t.Fatalf("got %+v with problems %q, want %+v", got, problems, want)
	}
}

func TestFillReportsEveryProblemAndNoSecret(t *testing.T) {
	got := fill(t, new(everything), map[string]string{
		"on": "yes", "count": "128", "max.size": "-1", "ratio": "NaN", "wait": "5", "ports": "1,x", "pin": "12a4", "other": "",
	})
	want := []string{
		`setting "on": "yes" is not true or false`,
		`setting "count": "128" is not a whole number that fits in 8 bits`,
		`setting "max.size": "-1" is not a whole number, 0 or more, that fits in 16 bits`,
		`setting "ratio": "NaN" is not a number, such as 1.5`,
		`setting "wait": "5" is not a duration with a unit, such as 500ms or 2h`,
		`setting "ports": "x" is not a whole number that fits in 64 bits`,
		`setting "pin" is not a valid integer (it is secret, so no more is shown)`,
		`setting "token" is required. Ask the issuer.`,
		`there is no setting "other"`,
	}
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("got\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func TestDefaultsAreDescribedAndNeverOverwritten(t *testing.T) {
	common := regexp.MustCompile("x+")
	plugin := &everything{Wait: time.Second, Ports: []int{1, 2}, Pattern: common, Token: "hidden"}
	settings, err := Of(plugin)
	if err != nil {
		t.Fatal(err)
	}
	got := map[string]string{}
	for _, s := range settings {
		got[s.Key] = s.Type + "=" + s.Text()
	}
	for key, want := range map[string]string{
		"wait": "duration=1s", "ports": "list of integer=1,2", "pattern": "regular expression=x+",
		"token": "string=", "limit": "integer=", "on": "boolean=false",
	} {
		if got[key] != want {
			t.Errorf("%s is described as %q, want %q", key, got[key], want)
		}
	}
	fill(t, plugin, map[string]string{"pattern": "y", "token": "t"})
	if common.String() != "x+" || plugin.Pattern.String() != "y" {
		t.Errorf("the default is now %v and the setting %v", common, plugin.Pattern)
	}
}

func TestMistakesInTags(t *testing.T) {
	for want, plugin := range map[string]any{
		"must be exported": &struct {
			a string `key:"a"`
		}{a: "x"},
		"must return a pointer": shared{},
		`has "requird"`: &struct {
			A string `key:"a,requird"`
		}{},
		"is not a key": &struct {
			A string `help:"No key."`
		}{},
		"reserved for the host": &struct {
			A string `key:"type"`
		}{},
		"[]uint8 cannot be a setting": &struct {
			A []byte `key:"a"`
		}{},
		`the key "Topic" too`: &struct {
			shared
			A string `key:"Topic"`
		}{},
		"behind a nil pointer": &struct{ *shared }{},
	} {
		if _, err := Of(plugin); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}
