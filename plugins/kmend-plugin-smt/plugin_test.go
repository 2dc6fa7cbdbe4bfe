package main

// Connect's own classes judge the transforms in e2e, and transforms_test.go has a table for each. These tests are for the rest.

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/kmend/kmend/sdk"
	"github.com/kmend/kmend/sdk/sdktest"
)

func specOf(t testing.TB, class string) sdk.Spec {
	for _, spec := range specs() {
		if strings.HasSuffix(spec.Name, "."+class) {
			return spec
		}
	}
	t.Fatalf("there is no class %s", class)
	return sdk.Spec{}
}

// parseStep reads "Class key=value key=value".
func parseStep(t *testing.T, text string) (sdk.Spec, sdktest.Config) {
	words := strings.Fields(text)
	config := sdktest.Config{}
	for _, pair := range words[1:] {
		key, value, _ := strings.Cut(pair, "=")
		config[key] = value
	}
	return specOf(t, words[0]), config
}

func start(t *testing.T, text string) *sdktest.Runner {
	spec, config := parseStep(t, text)
	return sdktest.Start(t, spec, config)
}

func TestRefusalsAtTheStart(t *testing.T) {
	const avro, protobuf, text = " value.converter=AvroConverter", " value.converter=ProtobufConverter", " value.converter=StringConverter"
	const unregistered, move = " output.register.schemas=false", "HeaderFrom$Value fields=a headers=h operation=move"
	refusals := map[string]string{
		"ReplaceField$Value exclude=a" + avro + unregistered:                 "--register-schemas",
		"ReplaceField$Value exclude=a" + avro:                                "",
		"ReplaceField$Value exclude=a" + protobuf + unregistered:             "",
		"ReplaceField$Value renames=a:b" + protobuf:                          "Protobuf",
		move + avro + unregistered:                                           "--register-schemas",
		move + protobuf:                                                      "",
		"ValueToKey fields=a" + protobuf + " key.converter=StringConverter":  "",
		"ValueToKey fields=a key.converter=AvroConverter" + unregistered:     "--register-schemas",
		"ValueToKey fields=a key.converter=ByteArrayConverter":               "binary number",
		"ValueToKey fields=a,a":                                              "twice",
		"Flatten$Value" + avro:                                               "delimiter=_",
		"Cast$Value spec=a:int8" + text:                                      "text",
		"Cast$Value spec=int8" + text:                                        "",
		"Cast$Value spec=a:int8,a:string":                                    "twice",
		"ExtractField$Value field=a.*":                                       "many fields",
		"HeaderFrom$Value fields=a headers=__value_schema_id operation=copy": "schema's id",
		"InsertField$Value topic.field=a offset.field=a!":                    "name of its own",
		"ExtractNewRecordState add.fields=op,table:op":                       "two added fields",
		"ExtractNewRecordState add.fields=a.b.c":                             "STRUCT.FIELD",
		"ExtractNewRecordState" + text:                                       "text",
	}
	for _, step := range []string{
		"Cast$Value spec=a:int8", "ExtractField$Value field=a", "Flatten$Value delimiter=_", "HoistField$Value field=a", "InsertField$Value topic.field=a",
		"SetSchemaMetadata$Value schema.name=a", "TimestampConverter$Value field=a target.type=unix", "ExtractNewRecordState",
	} {
		refusals[step+protobuf] = "Protobuf"
		refusals[step+avro+unregistered] = "--register-schemas"
		refusals[step+" value.converter=JsonSchemaConverter"+unregistered] = "--register-schemas"
	}
	for step, want := range refusals {
		if err := sdktest.Validate(parseStep(t, step)); (err == nil) != (want == "") || !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %q", step, err, want)
		}
	}
}

func TestEachKeepsTheRulesOfAPlugin(t *testing.T) {
	for _, c := range costCases(t) {
		t.Run(c.name, func(t *testing.T) { sdktest.Start(t, c.spec, c.config).Check(c.record) })
	}
}

func TestResults(t *testing.T) {
	const event = `{"op":"d","source":{"table":"t"},"transaction":null,"before":`
	deep := strings.Repeat(`{"a":`, maxFlatDepth+2) + "1" + strings.Repeat("}", maxFlatDepth+2)
	longNames := `{"` + strings.Repeat("n", 1<<20) + `":{` + strings.Repeat(`"a":1,`, 100) + `"a":1}}`
	const order = `{"schema":{"type":"struct","name":"shop.Envelope","fields":[{"type":"int8","field":"a"}]},"payload":{"a":1}}`
	const micros = `{"schema":{"type":"int64","name":"io.debezium.time.MicroTimestamp"},"payload":1700000000000000}`
	for _, c := range [][3]string{
		{"Cast$Value spec=u.*.n:int8,p[0]:string", `{"u":[{"n":"1"},{"n":null}], "p[0]":1.50}`, `{"u":[{"n":1},{"n":null}], "p[0]":"1.5"}`},
		{"Cast$Value spec=a:float64,b:float32", `{"a":5,"b":"1e10"}`, `{"a":5.0,"b":1.0E10}`},
		{"Cast$Value spec=a:int8,b:int8", `{"a":-128.9,"b":127}`, `{"a":-128,"b":127}`},
		{"Cast$Value spec=a:int8,b:int8", `{"a":1,"b":128}`, "the field a or b has a value that is no int8"},
		{"Cast$Value spec=a:int64", `{"a":9223372036854775807.5}`, `{"a":9223372036854775807}`},
		{"Cast$Value spec=a:int64", `{"a":NaN}`, "no int64"},
		{"Cast$Value spec=a:float64", `{"a":"1_0"}`, "no float64"},
		{"ExtractField$Value field=u.1.n", `{"u":[0,{"n":[1.0]}]}`, `[1.0]`},
		{"ExtractField$Value field=a.b", `{"a":{"b":[1]},"a.b":[2]}`, `[2]`},
		{"ExtractField$Value field=a.b field.syntax.version=V2", `{"a":{"b":[1]},"a.b":[2]}`, `[1]`},
		{"ExtractField$Value field=a", `no JSON`, "which has no fields"},
		{"HeaderFrom$Value fields=u.0,u.1,s.x headers=a,b,c operation=move", `{"u":[1,2,3],"s":{"x":1}}`, `{"u":[3],"s":{}}`},
		{"HoistField$Value field=line", `no JSON`, `{"line":"no JSON"}`},
		{"InsertField$Value static.field=a static.value=", `{"a":null,"b":1E3}`, `{"a":"","b":1E3}`},
		{"Flatten$Value", deep, "limit of 100 levels"},
		{"Flatten$Value", longNames, "limit of 64 MiB"},
		{"TimestampConverter$Value field=a target.type=Date format=yy-DDD", `{"a":"69-365"}`, `{"a":-1}`},
		{"TimestampConverter$Value field=a target.type=Time", `{"a":-1}`, `{"a":86399999}`},
		{"TimestampConverter$Value target.type=string format=yyyy", micros, "set unix.precision=microseconds"},
		{"TimestampConverter$Value target.type=string format=yyyy unix.precision=microseconds", micros, `{"schema":{"type":"string","optional":false},"payload":"2023"}`},
		{"ExtractNewRecordState delete.handling.mode=rewrite add.fields=id", event + `{"a":1}}`, `{"a":1,"__deleted":"true","__id":null}`},
		{"ExtractNewRecordState delete.handling.mode=rewrite", event + `null}`, "no old row"},
		{"ExtractNewRecordState", `{"op":"c","after":{"a":1}}`, `{"op":"c","after":{"a":1}}`},
		{"ExtractNewRecordState", `{"op":"c","source":{},"after":"{}"}`, "MongoDB"},
		{"ExtractNewRecordState", `{"op":"u","source":{},"before":{"a":1}}`, "no new row"},
		{"ExtractNewRecordState", `{"op":"u","source":{},"before":null,"after":null}`, "no new row"},
		{"ExtractNewRecordState", event + `{"a":`, "may be a damaged event"},
		{"ExtractNewRecordState", "\xff", "may be a damaged event"},
		{"ExtractNewRecordState", `{"schema":{"type":"string"},"payload":"{"}`, `{"schema":{"type":"string"},"payload":"{"}`},
		{"ExtractNewRecordState", order, "no new row"},
		{"ExtractNewRecordState route.by.field=b", event + `{"a":1}}`, "no column b"},
	} {
		mended, err := start(t, c[0]).Mend(sdktest.Value(c[1]))
		if err != nil && strings.Contains(err.Error(), c[2]) {
			continue
		}
		if err != nil {
			t.Errorf("%s on %.200s: %v", c[0], c[1], err)
		} else if got, _ := mended.Value.Get(); string(got) != c[2] {
			t.Errorf("%s on %.200s gives %.200s, want %s", c[0], c[1], got, c[2])
		}
	}
}

// With quotes around some of the new keys, one id would have two keys, and a tombstone would miss its records.
func TestTextThatStartsLikeJSONStaysText(t *testing.T) {
	for _, text := range []string{"plain", "{user}:7", "[eu] 7", "{6B29FC40-CA47-1067}"} {
		r := sdktest.Value(`{"id":"x"}`)
		r.Key = sdk.Bytes([]byte(text))
		for _, step := range []string{"ValueToKey fields=id", "ExtractField$Key field=id"} {
			var err error
			if r, err = start(t, step).Mend(r); err != nil {
				t.Fatal(err)
			}
		}
		if got, _ := r.Key.Get(); string(got) != "x" {
			t.Errorf("the key %s became %s", text, got)
		}
		if r, err := start(t, "Cast$Value spec=string").Mend(sdktest.Value(text)); err != nil || !r.Value.Equal(sdk.Bytes([]byte(text))) {
			t.Errorf("a cast to string changed the text %s; error %v", text, err)
		}
	}
}

func TestASchemaThatContainsItselfIsNotFlattened(t *testing.T) {
	tree := sdktest.Avro(t, `{"type":"record","name":"n","fields":[{"name":"l","type":["null","n"]},{"name":"r","type":["null","n"]}]}`, []byte{0, 0})
	if _, err := start(t, "Flatten$Value delimiter=_").Mend(tree); !strings.Contains(fmt.Sprint(err), "contains itself") {
		t.Errorf("got %v", err)
	}
}

func TestTheNamesOfAFlatSchemaAreBounded(t *testing.T) {
	var fields []string
	for i := range 100 {
		fields = append(fields, fmt.Sprintf(`{"type":"int8","optional":true,"field":"f%d"}`, i))
	}
	name := strings.Repeat("n", 1<<20)
	value := `{"schema":{"type":"struct","fields":[{"type":"struct","optional":true,"field":"` + name + `","fields":[` + strings.Join(fields, ",") + `]}]},"payload":{}}`
	if _, err := start(t, "Flatten$Value").Mend(sdktest.Value(value)); !strings.Contains(fmt.Sprint(err), "limit of 64 MiB") {
		t.Errorf("got %.200v", err)
	}
}

func TestUnwrapSaysWhetherItRoutes(t *testing.T) {
	if p := (&unwrap{}); p.RenamesTopics() {
		t.Error("it routes without route.by.field")
	}
	var router sdk.Router = &unwrap{unwrapSettings: unwrapSettings{RouteBy: "a"}}
	if !router.RenamesTopics() {
		t.Error("it does not route with route.by.field")
	}
}

// A time that a text gives must come back when it is written and read again.
func FuzzDateFormat(f *testing.F) {
	f.Add("yyyy-MM-dd'T'HH:mm:ss.SSSXXX", "2024-02-29T23:59:59.123456+05:30")
	f.Add("EEE, d MMMM yy h:mm a z", "Thu, 1 January 70 12:00 AM GMT-8")
	f.Add("yyyyDDDkk", "202436624")
	const layout = "yyyy-MM-dd HH:mm:ss.SSS Z"
	full, err := parseDateFormat(layout)
	if err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, pattern, text string) {
		format, err := parseDateFormat(pattern)
		if err != nil {
			return
		}
		when, err := format.parse(text)
		if err != nil || when.Year() < 0 || when.After(time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)) {
			return
		}
		format.text(when)
		if again, err := full.parse(full.text(when)); err != nil || !again.Equal(when) {
			t.Errorf("%v came back as %v, %v", when, again, err)
		}
	})
}

func TestAvrosFinerTimesAreNotTakenForMilliseconds(t *testing.T) {
	for logicalType, unit := range map[string]string{"timestamp-micros": "microseconds", "local-timestamp-nanos": "nanoseconds"} {
		schema := `{"type":"record","name":"r","fields":[{"name":"at","type":{"type":"long","logicalType":"` + logicalType + `"}}]}`
		record := sdktest.AvroJSON(t, schema, `{"at":7000000000}`)
		const step = "TimestampConverter$Value field=at target.type=string format=HH:mm:ss"
		if _, err := start(t, step).Mend(record); err == nil || !strings.Contains(err.Error(), "set unix.precision="+unit) {
			t.Errorf("%s in the default unit: error %v", logicalType, err)
		}
		mended, err := start(t, step+" unix.precision="+unit).Mend(record)
		if err != nil {
			t.Fatal(err)
		}
		want := map[string]string{"microseconds": "01:56:40", "nanoseconds": "00:00:07"}[unit]
		if got, _ := mended.Value.Get(); !strings.HasSuffix(string(got), want) {
			t.Errorf("%s gives %q, want %s", logicalType, got, want)
		}
	}
}
