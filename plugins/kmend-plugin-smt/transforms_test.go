package main

// A table for each transform. A row is "STEP | RECORD | RESULT", in which STEP is as parseStep reads it.
//
// A record is its value, or "KEY => VALUE". Each of the two is ~ for null, plain data, or data behind its type in
// angle brackets, which stands for Connect's envelope. A result is a record followed by any " #header=value" and
// " @topic", or "same", or "dropped", or "fails: " and a part of the error.

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/kmend/kmend/sdk"
	"github.com/kmend/kmend/sdk/sdktest"
)

const inputTopic = "shop.orders"

// envelopeSchema is written as int8, as Date for that logical type, or as a struct's name and {a:int8,b:string}.
// A ? follows an optional type, and then = and any default.
type envelopeSchema struct {
	Type     string           `json:"type"`
	Field    string           `json:"field,omitempty"`
	Name     string           `json:"name,omitempty"`
	Optional bool             `json:"optional"`
	Default  json.RawMessage  `json:"default,omitempty"`
	Fields   []envelopeSchema `json:"fields,omitempty"`
}

const logicalPackage = "org.apache.kafka.connect.data."

var (
	logicalTypes = map[string]string{"Date": "int32", "Time": "int32", "Timestamp": "int64"}
	typeName     = regexp.MustCompile(`^[\w.]*`)
	typeSuffix   = regexp.MustCompile(`^(\?)?(?:=([^,}>]+))?`)
)

func readSchema(text string) (s envelopeSchema, rest string) {
	s.Type = typeName.FindString(text)
	rest = text[len(s.Type):]
	if stored := logicalTypes[s.Type]; stored != "" {
		s.Type, s.Name = stored, logicalPackage+s.Type
	}
	if rest[0] == '{' {
		s.Type, s.Name = "struct", s.Type
		for rest[0] != '}' {
			name, typed, _ := strings.Cut(rest[1:], ":")
			var field envelopeSchema
			field, rest = readSchema(typed)
			field.Field = name
			s.Fields = append(s.Fields, field)
		}
		rest = rest[1:]
	}
	suffix := typeSuffix.FindStringSubmatch(rest)
	s.Optional, s.Default = suffix[1] != "", []byte(suffix[2])
	return s, rest[len(suffix[0]):]
}

func (s envelopeSchema) String() string {
	text, isLogical := strings.CutPrefix(s.Name, logicalPackage)
	switch {
	case s.Type == "struct":
		var fields []string
		for _, f := range s.Fields {
			fields = append(fields, f.Field+":"+f.String())
		}
		text += "{" + strings.Join(fields, ",") + "}"
	case !isLogical || logicalTypes[text] != s.Type:
		text += s.Type
	}
	if s.Optional {
		text += "?"
	}
	if len(s.Default) > 0 {
		text += "=" + string(s.Default)
	}
	return text
}

func readData(text string) sdk.Data {
	if text == "~" {
		return sdk.Null()
	}
	if typed, ok := strings.CutPrefix(text, "<"); ok {
		schema, rest := readSchema(typed)
		encoded, _ := json.Marshal(schema) // a table's defaults are valid
		text = fmt.Sprintf(`{"schema":%s,"payload":%s}`, encoded, rest[1:])
	}
	return sdk.Bytes([]byte(text))
}

func showData(d sdk.Data) string {
	b, notNull := d.Get()
	var envelope struct {
		Schema  *envelopeSchema
		Payload json.RawMessage
	}
	switch {
	case !notNull:
		return "~"
	case json.Unmarshal(b, &envelope) == nil && envelope.Schema != nil:
		return fmt.Sprintf("<%v>%s", envelope.Schema, envelope.Payload)
	}
	return string(b)
}

func readRecord(text string) *sdk.Record {
	r := sdk.NewRecord(sdk.Origin{Topic: inputTopic, Partition: 3, Offset: 42, Time: time.UnixMilli(1700000000123)})
	parts := strings.Split(text, " #")
	for _, header := range parts[1:] {
		name, value, _ := strings.Cut(header, "=")
		r.Headers = append(r.Headers, sdk.Header{Name: name, Value: readData(value)})
	}
	key, value, hasKey := strings.Cut(parts[0], " => ")
	if !hasKey {
		key, value = "~", key
	}
	r.Key, r.Value = readData(key), readData(value)
	return r
}

func showRecord(r *sdk.Record) string {
	if r.Dropped() {
		return "dropped"
	}
	text := strings.TrimPrefix(showData(r.Key)+" => ", "~ => ") + showData(r.Value)
	for _, h := range r.Headers {
		text += " #" + h.Name + "=" + showData(h.Value)
	}
	if r.Topic() != inputTopic {
		text += " @" + r.Topic()
	}
	return text
}

// check runs a table. A row without a record gives the refusal of its settings.
func check(t *testing.T, table string) {
	t.Helper()
	for line := range strings.Lines(strings.TrimSpace(table)) {
		row := strings.Split(strings.TrimSpace(line), " | ")
		got, want := "accepted", row[len(row)-1]
		var err error
		if len(row) == 2 {
			err = sdktest.Validate(parseStep(t, row[0]))
		} else {
			var mended *sdk.Record
			if mended, err = start(t, row[0]).Mend(readRecord(row[1])); err == nil {
				got = showRecord(mended)
			}
		}
		if want == "same" {
			want = row[1]
		}
		if part, fails := strings.CutPrefix(want, "fails: "); err != nil && fails && strings.Contains(err.Error(), part) {
			continue
		}
		if err != nil || got != want {
			t.Errorf("%s\n got %s, error %v", strings.TrimSpace(line), got, err)
		}
	}
}

func TestCast(t *testing.T) {
	check(t, `
		Cast$Value spec=a:int32,b:string,c:boolean | {"a":"7","b":8,"c":"TRUE","d":"9"} | {"a":7,"b":"8","c":true,"d":"9"}
		Cast$Value spec=a:boolean,b:int8,c:float64 | {"a":0.5,"b":true,"c":" 2 "} | {"a":false,"b":1,"c":2.0}
		Cast$Value spec=a:int8 | {"a":null} | same
		Cast$Value spec=a:int8 | {"b":1} | same
		Cast$Value spec=a:int8 | ~ | same
		Cast$Key spec=a:string | {"a":1} => {"a":1} | {"a":"1"} => {"a":1}
		Cast$Value spec=a:string,b:int64 | <R{a:int8=5,b:string?}>{"a":1,"b":null} | <R{a:string="5",b:int64?}>{"a":"1","b":null}
		Cast$Value spec=a:string,b:int64 | <{a:Date,b:Date}>{"a":1,"b":1} | <{a:string,b:int64}>{"a":"1970-01-02","b":1}
		Cast$Value spec=int16 | <string>"300" | <int16>300
		Cast$Value spec=a:boolean | {"a":"yes"} | fails: no boolean
		Cast$Value spec=a:int16 | {"a":32768} | fails: no int16
		Cast$Value spec=a:float32 | {"a":1e39} | fails: no float32
		Cast$Value spec=a:float64 | {"a":"Nan"} | fails: no float64
		Cast$Value spec=a:float64 | {"a":"-inf"} | fails: no float64
		Cast$Value spec=a:string | {"a":[1]} | fails: cannot be cast
		Cast$Value spec=a:bytes | fails: is not FIELD:TYPE
		Cast$Value spec=int8,a:int8 | fails: must stand alone
	`)
}

func TestMaskField(t *testing.T) {
	check(t, `
		MaskField$Value fields=s,n,b,l,z | {"s":"x","n":7,"b":true,"l":[1],"z":null,"k":1} | {"s":"","n":0,"b":false,"l":[],"z":null,"k":1}
		MaskField$Value fields=s,n,z replacement=9 | {"s":"x","n":7,"z":null} | {"s":"9","n":9,"z":null}
		MaskField$Value fields=u.*.s | {"u":[{"s":"x"},{"t":"y"}]} | {"u":[{"s":""},{"t":"y"}]}
		MaskField$Key fields=s | {"s":"x"} => ~ | {"s":""} => ~
		MaskField$Value fields=s | ~ | same
		MaskField$Value fields=s,d,z | <{s:string,d:Date,z:int8?=1}>{"s":"x","d":9,"z":null} | <{s:string,d:Date,z:int8?=1}>{"s":"","d":0,"z":null}
		MaskField$Value fields=n replacement=300 | <{n:int8}>{"n":1} | fails: cannot hold
		MaskField$Value fields=n replacement=x | {"n":7} | fails: the field n: it is a number
		MaskField$Value fields=u.* replacement=x | {"u":{"name":true}} | fails: a field of u.*: replacement is for strings and numbers
		MaskField$Value fields=* | fails: the plugin erase
	`)
}

func TestReplaceField(t *testing.T) {
	check(t, `
		ReplaceField$Value exclude=a renames=b:c | {"a":1,"b":null,"d":2} | {"c":null,"d":2}
		ReplaceField$Value include=a,b exclude=b | {"a":1,"b":2,"c":3} | {"a":1}
		ReplaceField$Value whitelist=a.x | {"a":{"x":1,"y":2},"b":3} | {"a":{"x":1}}
		ReplaceField$Key blacklist=a | {"a":1,"b":2} => ~ | {"b":2} => ~
		ReplaceField$Value exclude=a | ~ | same
		ReplaceField$Value exclude=a renames=b:c | <R{a:int8,b:int8?=1}>{"a":1,"b":null} | <R{c:int8?=1}>{"c":null}
		ReplaceField$Value renames=a:b | {"a":1,"b":2} | fails: name
		ReplaceField$Value renames=a | fails: is not PATH:NAME
		ReplaceField$Value include=a whitelist=b | fails: one setting
	`)
}

func TestExtractField(t *testing.T) {
	check(t, `
		ExtractField$Value field=a | {"a":{"b":1},"c":2} | {"b":1}
		ExtractField$Key field=id | {"id":7} => {"id":8} | 7 => {"id":8}
		ExtractField$Value field=a | {"a":null} | ~
		ExtractField$Value field=a | ~ | same
		ExtractField$Value field=a | <{a:In{b:int8}}>{"a":{"b":1}} | <In{b:int8}>{"b":1}
		ExtractField$Value field=a | <{a:int8?=5}>{"a":null} | <int8?=5>5
		ExtractField$Value field=a replace.null.with.default=false | <{a:int8?=5}>{"a":null} | <int8?=5>null
		ExtractField$Value field=b | {"a":1} | fails: would become null
		ExtractField$Value field=b | <{a:int8}>{"a":1} | fails: the schema has no field b
		ExtractField$Value field=a field.syntax.version=V3 | fails: V1 or V2
	`)
}

func TestHoistField(t *testing.T) {
	check(t, `
		HoistField$Value field=w | {"a":1} | {"w":{"a":1}}
		HoistField$Key field=w | k => v | {"w":"k"} => v
		HoistField$Value field=w | ~ | same
		HoistField$Value field=w | <int8>1 | <{w:int8}>{"w":1}
		HoistField$Value field=w | <int8?>null | <{w:int8?}>{"w":null}
		HoistField$Value | fails: field
	`)
}

func TestValueToKey(t *testing.T) {
	check(t, `
		ValueToKey fields=b,a | {"a":1,"b":null,"c":3} | {"b":null,"a":1} => {"a":1,"b":null,"c":3}
		ValueToKey fields=x | old => {"a":1} | {"x":null} => {"a":1}
		ValueToKey fields=a key.converter=JsonConverter | <{a:int8?=5}>{"a":null} | <{a:int8?=5}>{"a":5} => <{a:int8?=5}>{"a":null}
		ValueToKey fields=x | <{a:int8}>{"a":1} | fails: the schema has no field x
		ValueToKey fields=a | old => ~ | fails: RecordIsTombstone
	`)
}

func TestFlatten(t *testing.T) {
	check(t, `
		Flatten$Value | {"a":{"b":{"c":1},"l":[{"x":1}]},"z":null} | {"a.b.c":1,"a.l":[{"x":1}],"z":null}
		Flatten$Key delimiter=_ | {"a":{"b":1}} => ~ | {"a_b":1} => ~
		Flatten$Value | ~ | same
		Flatten$Value | <R{a:{b:int8},c:{d:int8}?}>{"a":{"b":1},"c":null} | <R{a.b:int8,c.d:int8?}>{"a.b":1,"c.d":null}
		Flatten$Value | {"a":{"b":1},"a.b":2} | fails: the same name
		Flatten$Value | <{a:{b:int8},a.b:int8}>{"a":{"b":1},"a.b":2} | fails: the same name
		Flatten$Value | [1] | fails: has no fields
	`)
}

func TestInsertField(t *testing.T) {
	check(t, `
		InsertField$Value topic.field=t partition.field=p offset.field=o timestamp.field=w | {"a":1} | {"a":1,"t":"shop.orders","p":3,"o":42,"w":1700000000123}
		InsertField$Key static.field=s static.value=x | {"s":null} => ~ | {"s":"x"} => ~
		InsertField$Value topic.field=t | ~ | same
		InsertField$Value partition.field=p! timestamp.field=w? | <R{a:int8}?>{"a":1} | <R{a:int8,p:int32,w:Timestamp?}>{"a":1,"p":3,"w":1700000000123}
		InsertField$Value topic.field=a | {"a":1} | fails: there is a field a already
		InsertField$Value topic.field=a | <{a:int8?}>{"a":null} | fails: there is a field a already
		InsertField$Value topic.field=t | <int8>1 | fails: has no fields
		InsertField$Value static.field=s | fails: needs static.value
		InsertField$Value | fails: nothing is inserted
	`)
}

func TestSetSchemaMetadata(t *testing.T) {
	check(t, `
		SetSchemaMetadata$Value schema.name=a.New | <Old{a:int8?}>{"a":null} | <a.New{a:int8?}>{"a":null}
		SetSchemaMetadata$Key schema.name=K | <{a:int8}>{"a":1} => ~ | <K{a:int8}>{"a":1} => ~
		SetSchemaMetadata$Value schema.name=New | ~ | same
		SetSchemaMetadata$Value schema.name=New | {"a":1} | fails: has no schema
		SetSchemaMetadata$Value | fails: set schema.name, schema.version or both
	`)
	mended, err := start(t, "SetSchemaMetadata$Value schema.version=4").Mend(readRecord(`<Old{a:int8}>{"a":1}`))
	if err != nil {
		t.Fatal(err)
	}
	if got, _ := mended.Value.Get(); !strings.Contains(string(got), `"name":"Old"`) || !strings.Contains(string(got), `"version":4`) {
		t.Errorf("got %s", got)
	}
}

func TestTimestampConverter(t *testing.T) {
	check(t, `
		TimestampConverter$Value field=a target.type=string format=yyyy-MM-dd'T'HH:mm:ss.SSSX | {"a":1700000000123} | {"a":"2023-11-14T22:13:20.123Z"}
		TimestampConverter$Value field=a target.type=unix unix.precision=seconds format=dd.MM.yyyyXXX | {"a":"02.01.1970+01:00"} | {"a":82800}
		TimestampConverter$Key field=a target.type=Timestamp unix.precision=microseconds | {"a":1999} => ~ | {"a":1} => ~
		TimestampConverter$Value field=a target.type=Date | {"a":null} | same
		TimestampConverter$Value field=a target.type=Date | ~ | same
		TimestampConverter$Value field=a target.type=Date | <{a:Timestamp?}>{"a":86400001} | <{a:Date?}>{"a":1}
		TimestampConverter$Value field=a target.type=Time | <{a:int64?=86400007}>{"a":null} | <{a:Time?}>{"a":7}
		TimestampConverter$Value target.type=unix | <Date>2 | <int64>172800000
		TimestampConverter$Value field=a target.type=unix | {"a":"2023"} | fails: needs the setting format
		TimestampConverter$Value field=a target.type=unix | {"a":true} | fails: put Cast before this step
		TimestampConverter$Value field=a target.type=Timestamp unix.precision=seconds | {"a":9223372036854776} | fails: too far from 1970
		TimestampConverter$Value target.type=string | fails: needs format
		TimestampConverter$Value target.type=date | fails: target.type is one of
		TimestampConverter$Value target.type=unix unix.precision=days | fails: unix.precision is one of
	`)
}

func TestHeaderFrom(t *testing.T) {
	check(t, `
		HeaderFrom$Value fields=a,b,c headers=x,y,z operation=copy | {"a":"t","b":1.50,"c":null} #x=old | {"a":"t","b":1.50,"c":null} #x=old #x=t #y=1.5 #z=~
		HeaderFrom$Key fields=a headers=x operation=move | {"a":1,"b":2} => ~ | {"b":2} => ~ #x=1
		HeaderFrom$Value fields=a headers=x operation=move | ~ | same
		HeaderFrom$Value fields=a,d headers=x,y operation=move | <{a:int8?=5,b:int8,d:Date}>{"a":null,"b":2,"d":1} | <{b:int8}>{"b":2} #x=5 #y=1970-01-02
		HeaderFrom$Value fields=c headers=x operation=copy | <{a:int8}>{"a":1} | fails: the schema has no field c
		HeaderFrom$Value fields=a,b headers=x operation=copy | fails: the same number
		HeaderFrom$Value fields=a headers=x operation=cut | fails: copy or move
	`)
}

func TestInsertHeaderDropHeadersAndFilter(t *testing.T) {
	check(t, `
		InsertHeader header=h value.literal=1.50 | v #h=old | v #h=old #h=1.50
		InsertHeader header=h value.literal=x | k => ~ | k => ~ #h=x
		InsertHeader header=h | fails: value.literal
		DropHeaders headers=a,b | v #a=1 #A=2 #b=~ #a=3 | v #A=2
		DropHeaders headers=a | k => ~ #a=1 | k => ~
		DropHeaders headers=apicurio.value.globalId | fails: a schema's id
		Filter | {"a":1} | dropped
		Filter | k => ~ | dropped
	`)
}

func TestRouters(t *testing.T) {
	check(t, `
		RegexRouter regex=(\w+)\.(?<table>\w+) replacement=${table}_$1_x | v | v @orders_shop_x
		RegexRouter regex=(.*) replacement=$12\. | k => ~ | k => ~ @shop.orders2.
		RegexRouter regex=shop replacement=x | v | same
		RegexRouter regex=.*? replacement=x | v | v @xshop.orders
		RegexRouter regex=(a) replacement=$2 | fails: a group that regex lacks
		RegexRouter regex=(?=a) replacement=x | fails: RE2
		TimestampRouter | v | v @shop.orders-20231114
		TimestampRouter topic.format=${timestamp}.${topic} timestamp.format=yy-MM'h'HH | k => ~ | k => ~ @23-11h22.shop.orders
		TimestampRouter timestamp.format=q | fails: timestamp.format
	`)
	if _, err := start(t, "TimestampRouter").Mend(sdktest.Value("v")); !strings.Contains(fmt.Sprint(err), "no timestamp") {
		t.Errorf("a record without a time gives %v", err)
	}
}

func TestExtractNewRecordState(t *testing.T) {
	check(t, strings.NewReplacer(
		"UNWRAP", "ExtractNewRecordState", "MODE", "delete.tombstone.handling.mode",
		"UPDATE", `{"before":{"a":1},"after":{"a":2,"to":"t2"},"source":{"table":"t"},"op":"u"}`,
		"DELETE", `{"before":{"a":1},"after":null,"source":{"table":"t"},"op":"d"}`,
		"TYPE", `<db.Envelope{before:Row{a:int8}?,after:Row{a:int8,to:string}?,source:{table:string},op:string}>`,
	).Replace(`
		UNWRAP | k => UPDATE | k => {"a":2,"to":"t2"}
		UNWRAP add.fields=op,source.table:T add.headers=table route.by.field=to | UPDATE | {"a":2,"to":"t2","__op":"u","__T":"t"} #__table=t @t2
		UNWRAP drop.fields.header.name=h | UPDATE #h=["to"] | {"a":2} #h=["to"]
		UNWRAP | k => DELETE | k => ~
		UNWRAP | k => ~ | dropped
		UNWRAP MODE=drop | DELETE | dropped
		UNWRAP MODE=rewrite | DELETE | {"a":1,"__deleted":"true"}
		UNWRAP MODE=rewrite-with-tombstone add.headers=op | k => ~ | k => ~ #__op=d
		UNWRAP drop.tombstones=false | k => ~ | same
		UnwrapFromEnvelope | DELETE | dropped
		UNWRAP | {"source":{},"op":"t"} | dropped
		UNWRAP MODE=rewrite add.fields=table | TYPEUPDATE | <Row{a:int8,to:string,__deleted:string?,__table:string?}>{"a":2,"to":"t2","__deleted":"false","__table":"t"}
		UNWRAP | k => TYPEDELETE | k => ~
		UNWRAP | <Heartbeat{a:int8}>{"a":1} | same
		UNWRAP route.by.field=a | UPDATE | fails: is no string
		UNWRAP drop.fields.header.name=h | UPDATE #h=to | fails: no JSON list
		UNWRAP MODE=keep | fails: is one of drop
	`))
}

func TestAvroGetsTheSchemaOfItsNewShape(t *testing.T) {
	const schema = `{"type":"record","name":"R","fields":[{"name":"n","type":"long"},` +
		`{"name":"in","type":["null",{"type":"record","name":"In","fields":[{"name":"s","type":"string"}]}]}]}`
	for step, want := range map[string]struct{ json, avro string }{
		"Cast$Value spec=n:string":                           {`{"n":"1","in":{"s":"x"}}`, "\x021\x02\x02x"},
		"MaskField$Value fields=in.s":                        {`{"n":1,"in":{"s":""}}`, "\x02\x02\x00"},
		"ReplaceField$Value exclude=in renames=n:m":          {`{"m":1}`, "\x02"},
		"ExtractField$Value field=n":                         {`1`, "\x02"},
		"Flatten$Value delimiter=_":                          {`{"n":1,"in_s":"x"}`, "\x02\x02\x02x"},
		"HoistField$Value field=w":                           {`{"w":{"n":1,"in":{"s":"x"}}}`, "\x02\x02\x02x"},
		"InsertField$Value topic.field=t":                    {`{"n":1,"in":{"s":"x"},"t":"test"}`, "\x02\x02\x02x\x02\x08test"},
		"HeaderFrom$Value fields=n headers=h operation=move": {`{"in":{"s":"x"}}`, "\x02\x02x"},
	} {
		mended, err := start(t, step).Mend(sdktest.Avro(t, schema, []byte("\x02\x02\x02x")))
		if err != nil {
			t.Errorf("%s: %v", step, err)
			continue
		}
		stored, _ := mended.Value.Get()
		if got := sdktest.JSON(t, mended); got != want.json || string(stored[5:]) != want.avro {
			t.Errorf("%s gives %s, stored as %q", step, got, stored[5:])
		}
	}
}
