package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/kmend/kmend/e2e/internal/kafka"
	"github.com/kmend/kmend/e2e/internal/kmend"
	"github.com/kmend/kmend/e2e/internal/proc"
	"github.com/kmend/kmend/e2e/internal/suite"
	"github.com/kmend/kmend/host"
)

// This file gives the same records and settings to Connect's transforms and to ours.
// It runs our plugin's binary through package host, as a topic would add nothing.

type trial struct {
	Config host.Config  `json:"config"`
	Record kafka.Record `json:"record"`
}

// transformConfig reads "Class key=value key=value | Predicate key=value".
func transformConfig(text string, schemas bool) host.Config {
	const connect = "org.apache.kafka.connect."
	c := host.Config{"transforms": "t", "tasks.max": "1"}
	for _, side := range []string{"key", "value"} {
		c[side+".converter"], c[side+".converter.schemas.enable"] = connect+"json.JsonConverter", fmt.Sprint(schemas)
	}
	for i, part := range strings.Split(text, " | ") {
		prefix, class := []string{"transforms.t.", "predicates.p."}[i], []string{"transforms.", "transforms.predicates."}[i]
		words := strings.Fields(part)
		if c[prefix+"type"] = connect + class + words[0]; i == 1 {
			c["predicates"], c["transforms.t.predicate"] = "p", "p"
		}
		for _, pair := range words[1:] {
			key, value, _ := strings.Cut(pair, "=")
			c[prefix+key] = value
		}
	}
	return c
}

// meaning spells a result so that the order of members and the form of numbers do not count.
func meaning(t *testing.T, r *kafka.Record) string {
	if r == nil {
		return "dropped"
	}
	text := fmt.Sprintf("%s key=%s value=%s", r.Topic, sortedJSON(t, string(r.Key)), sortedJSON(t, string(r.Value)))
	for _, h := range r.Headers {
		text += fmt.Sprintf(" %s=%s", h.Name, h.Value)
	}
	return text
}

func byConnect(t *testing.T, trials []trial) (results []string) {
	var in bytes.Buffer
	for _, each := range trials {
		suite.Must(t, json.NewEncoder(&in).Encode(each))
	}
	cmd := kafka.Java(t, "Transform")
	cmd.Stdin = &in
	out, err := proc.Output(cmd)
	suite.Must(t, err)
	for line := range strings.Lines(out) {
		var answer struct {
			Record *kafka.Record
			Error  string
		}
		if suite.Must(t, json.Unmarshal([]byte(line), &answer)); answer.Error != "" {
			results = append(results, "failed")
		} else {
			results = append(results, meaning(t, answer.Record))
		}
	}
	if len(results) != len(trials) {
		t.Fatalf("%d results of %d trials", len(results), len(trials))
	}
	return results
}

// byKmend starts a chain for each run of trials with one configuration.
func byKmend(t *testing.T, trials []trial) (results []string) {
	bin := kmend.Install(t)
	var chain *host.Chain
	var err error
	for i, each := range trials {
		if i == 0 || fmt.Sprint(each.Config) != fmt.Sprint(trials[i-1].Config) {
			chain, err = host.Open(t.Context(), host.Options{Config: each.Config, PluginPath: []string{bin}})
		}
		if err != nil {
			results = append(results, "failed")
			continue
		}
		results = append(results, mendOne(t, chain, each.Record))
		if i == len(trials)-1 || fmt.Sprint(each.Config) != fmt.Sprint(trials[i+1].Config) {
			suite.Must(t, chain.Close())
		}
	}
	return results
}

func mendOne(t *testing.T, chain *host.Chain, r kafka.Record) string {
	in := host.Record{Topic: r.Topic, Timestamp: r.Timestamp, Key: r.Key, Value: r.Value}
	for _, h := range r.Headers {
		in.Headers = append(in.Headers, host.Header{Name: []byte(h.Name), Value: h.Value})
	}
	outcomes, err := chain.Mend(t.Context(), []host.Record{in})
	switch suite.Must(t, err); {
	case len(outcomes) == 0:
		return meaning(t, &r)
	case outcomes[0].Action == host.Failed:
		return "failed"
	case outcomes[0].Action == host.Dropped:
		return meaning(t, nil)
	}
	out := outcomes[0].Record
	r = kafka.Record{Topic: out.Topic, Key: out.Key, Value: out.Value}
	for _, h := range out.Headers {
		r.Headers = append(r.Headers, kafka.Header{Name: string(h.Name), Value: h.Value})
	}
	return meaning(t, &r)
}

// randomObject has the fields a to f, of random types.
func randomObject(random *rand.Rand, schemas bool) []byte {
	var fields, members []string
	for _, name := range random.Perm(6) {
		kind := [][2]string{
			{`"string"`, fmt.Sprintf(`"é\n%d"`, random.IntN(99))}, {`"string"`, `""`}, {`"string"`, "null"}, {`"int64"`, fmt.Sprint(random.Int64N(1 << 50))},
			{`"int8"`, "-7"}, {`"double"`, "2.5"}, {`"boolean"`, "true"}, {`"array","items":{"type":"int32","optional":false}`, "[1,2]"},
			{`"map","keys":{"type":"string","optional":false},"values":{"type":"int32","optional":false}`, `{"a":1}`},
		}[random.IntN(9)]
		fields = append(fields, fmt.Sprintf(`{"type":%s,"optional":true,"field":"%c"}`, kind[0], 'a'+name))
		members = append(members, fmt.Sprintf(`"%c": %s`, 'a'+name, kind[1]))
	}
	object := "{" + strings.Join(members, ", ") + "}"
	if schemas {
		object = `{"schema":{"type":"struct","optional":false,"name":"Row","fields":[` + strings.Join(fields, ",") + `]},"payload":` + object + "}"
	}
	return []byte(object)
}

func randomTransform(random *rand.Rand, kind int) (text string, tombstones bool) {
	pick := func(options ...string) string { return options[random.IntN(len(options))] }
	some := func() string { return pick("a", "b,c", "f,a,d", "e", "a,b,c,d,e,f") }
	switch side := pick("$Key", "$Value"); kind {
	case 0:
		text = "MaskField" + side + " fields=" + some()
	case 1:
		text = "MaskField" + side + " fields=" + pick("a", "b", "c,d") + " replacement=" + pick("XXX", "42")
	case 2, 3:
		text = "ReplaceField" + side + pick("", " include="+some()) + pick("", " exclude="+some()) + pick("", " renames=a:x", " renames=b:y,c:z,missing:m")
	case 4:
		text = pick("Filter", "InsertHeader header=h value.literal="+pick("text", "5", "true"), "DropHeaders headers="+pick("h", "h,i", "H"))
	case 5:
		text = "RegexRouter " + pick(`regex=(.*) replacement=clean.$1_x`, `regex=([^.]+)\.(\w+)\.(.*) replacement=$3-$10\_$0`,
			`regex=(?<db>\w+)\..* replacement=${db}`, `regex=shop|shop.* replacement=x`, `regex=(?i)ORDERS(-\d)? replacement=o$1`, `regex=.*? replacement=pre-`)
	default:
		text = "TimestampRouter" + pick("", " topic.format=${timestamp}_${topic}.${timestamp}") +
			pick("", " timestamp.format=YYYY-ww", " timestamp.format=yy.M.d'T'HHmmssSSS", " timestamp.format=EEE-MMMM-D-u-k-K-h-a-X")
	}
	return text + pick("", "", " negate=true | RecordIsTombstone", " | HasHeaderKey name=h", ` negate=true | TopicNameMatches pattern=shop\..*`), kind > 1
}

func TestTransformsAgreeWithConnect(t *testing.T) {
	suite.Need(t, "java", "javac")
	t.Parallel()
	random := rand.New(rand.NewPCG(7, 7))
	var trials []trial
	for i := range 84 {
		schemas := i%2 == 0
		text, tombstones := randomTransform(random, i%7)
		for range 25 {
			const day = 86_400_000
			r := kafka.Record{
				Topic: []string{"orders", "orders-7", "shop.public.customers"}[random.IntN(3)], Key: randomObject(random, schemas), Value: randomObject(random, schemas),
				// Half of them near a year's end, where its weeks begin.
				Timestamp: (random.Int64N(60)*36525/100+random.Int64N([]int64{365, 8}[random.IntN(2)])+361)*day + random.Int64N(day), Headers: []kafka.Header{},
			}
			for range random.IntN(4) {
				r.Headers = append(r.Headers, kafka.Header{Name: []string{"h", "i", "j"}[random.IntN(3)], Value: []byte("text")})
			}
			if tombstones && random.IntN(5) == 0 {
				r.Value = nil
			}
			trials = append(trials, trial{transformConfig(text, schemas), r})
		}
	}
	theirs, ours, changed := byConnect(t, trials), byKmend(t, trials), 0
	for i, each := range trials {
		if ours[i] != theirs[i] {
			t.Fatalf("%v\n%v\nConnect: %s\nkmend:   %s", each.Config, each.Record, theirs[i], ours[i])
		}
		if ours[i] != "failed" && ours[i] != meaning(t, &each.Record) {
			changed++
		}
	}
	if t.Logf("%d of %d records changed", changed, len(trials)); changed < len(trials)/3 {
		t.Fail()
	}
}

// Each of these is in the manual's table of differences.
func TestTransformsDifferOnPurpose(t *testing.T) {
	suite.Need(t, "java", "javac")
	t.Parallel()
	const row = `{"schema":{"type":"struct","fields":[{"type":"string","optional":true,"default":"basic","field":"tier"},{"type":"bytes","field":"b"},{"type":"int8","field":"n"}]},"payload":{"tier":null,"b":"AQ==","n":1}}`
	const typed = `{"schema":{"type":"struct","fields":[{"type":"string","name":"io.debezium.time.ZonedTime","field":"t"}]},"payload":{"t":"08:00:00Z"}}`
	cases := []struct{ transform, value, connect, kmend string }{
		{"MaskField$Value fields=a", "", "failed", "value="},
		{"MaskField$Value fields=u.*.mail", `{"u":[{"mail":"a@x.test","id":1}]}`, `"mail":"a@x.test"`, `{"u":[{"id":1,"mail":""}]}`},
		{"MaskField$Value fields=a.b", `{"a.b":"x"}`, `{"a.b":""}`, `{"a.b":"x"}`},
		{"MaskField$Value fields=absent", `{"a":1}`, `"absent":null`, `{"a":1}`},
		{"MaskField$Value fields=n", row, `"tier":"basic"`, `"tier":null`},
		{"MaskField$Value fields=b", row, "failed", `"b":"AA=="`},
		{"MaskField$Value fields=t", typed, `"t":""`, `"t":"00:00:00Z"`},
		{"MaskField$Value fields=t replacement=XXX", typed, `"t":"XXX"`, "failed"},
		{"MaskField$Value fields=a replacement=1.5", `{"a":1}`, `{"a":1}`, "failed"},
		{"ReplaceField$Value exclude=a.b", `{"a":{"b":1}}`, `{"a":{"b":1}}`, `{"a":{}}`},
		{"ReplaceField$Value renames=a:b", `{"a":1,"b":2}`, `{"b":`, "failed"},
		{"InsertHeader header=h value.literal=007", `{}`, "h=7", "h=007"},
		{"DropHeaders headers=__value_schema_id", `{}`, "value={}", "failed"},
		{"RegexRouter regex=(?=t)(.*) replacement=$1x", `{}`, "tx ", "failed"},
		{"TimestampRouter timestamp.format=G", `{}`, "t-AD", "failed"},
		{"Flatten$Value", `{"a":{"b":1}}`, `{"a.b":1}`, "failed"},
	}
	var trials []trial
	for _, c := range cases {
		r := kafka.Record{Topic: "t", Timestamp: epoch, Headers: []kafka.Header{}}
		if c.value != "" {
			r.Value = []byte(c.value)
		}
		trials = append(trials, trial{transformConfig(c.transform, c.value == row || c.value == typed), r})
	}
	theirs, ours := byConnect(t, trials), byKmend(t, trials)
	for i, c := range cases {
		if !strings.Contains(theirs[i], c.connect) || !strings.Contains(ours[i], c.kmend) || theirs[i] == ours[i] {
			t.Errorf("%s on %s\nConnect: %s\nkmend:   %s", c.transform, c.value, theirs[i], ours[i])
		}
	}
}
