package e2e

// Plugins that change the fields of Avro and JSON Schema data, with a real registry and real readers.

import (
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/kmend/kmend/e2e/internal/apicurio"
	"github.com/kmend/kmend/e2e/internal/kafka"
	"github.com/kmend/kmend/e2e/internal/kmend"
	"github.com/kmend/kmend/e2e/internal/proc"
	"github.com/kmend/kmend/e2e/internal/readers"
	"github.com/kmend/kmend/e2e/internal/suite"
)

const (
	ssn           = "078-05-1120"
	ssnField      = `{"name":"ssn","type":"string"},`
	addressSchema = `{"type":"record","name":"Address","namespace":"geo","doc":"Where.","fields":[{"name":"city","type":"string","default":"Oslo"}]}`
	// The places are for the field ssn, the address's type, and the fields of a later version.
	customerSchema = `{"type":"record","name":"Customer","namespace":"shop","doc":"A buyer.","fields":[` +
		`{"name":"id","type":"long","doc":"The key."},%s{"name":"home","type":%s},` +
		`{"name":"born","type":{"type":"int","logicalType":"date"}},` +
		`{"name":"credit","type":{"type":"bytes","logicalType":"decimal","precision":6,"scale":2}},` +
		`{"name":"tier","type":{"type":"enum","name":"Tier","symbols":["LOW","HIGH"]},"default":"LOW"}%s]}`
	mailField = `,{"name":"mail","type":["null","string"],"default":null}`
)

// registry is the suite's Apicurio, through Confluent's API.
type registry struct {
	*testing.T
	url    string
	client *sr.Client
}

func sharedRegistry(t *testing.T) registry {
	url := apicurio.Shared(t).URL
	client, err := sr.NewClient(sr.URLs(url))
	suite.Must(t, err)
	return registry{t, url, client}
}

func (r registry) add(subject string, schema sr.Schema) uint32 {
	r.Helper()
	var answer struct{ ID uint32 }
	suite.Must(r, r.client.Do(r.Context(), http.MethodPost, "/subjects/"+subject+"/versions", schema, &answer))
	return answer.ID
}

func (r registry) setCompatibility(subject, level string) {
	r.Helper()
	suite.Must(r, r.client.Do(r.Context(), http.MethodPut, "/config/"+subject, map[string]string{"compatibility": level}, new(any)))
}

// versions returns a subject's schemas, in order.
func (r registry) versions(subject string) (schemas []sr.Schema) {
	for version := 1; ; version++ {
		s, err := r.client.SchemaByVersion(r.Context(), subject, version)
		if refusal, ok := errors.AsType[*sr.ResponseError](err); ok && refusal.StatusCode == http.StatusNotFound {
			return schemas
		}
		suite.Must(r, err)
		schemas = append(schemas, s.Schema)
	}
}

// expectVersions compares the texts as JSON.
func (r registry) expectVersions(subject string, texts ...string) {
	r.Helper()
	versions := r.versions(subject)
	if len(versions) != len(texts) {
		r.Fatalf("subject %s has %d versions, want %d: %v", subject, len(versions), len(texts), versions)
	}
	for i, s := range versions {
		var got, want any
		suite.Must(r, errors.Join(json.Unmarshal([]byte(s.Schema), &got), json.Unmarshal([]byte(texts[i]), &want)))
		if !reflect.DeepEqual(got, want) || len(s.References) > 0 {
			r.Errorf("version %d of %s is\n%s with %v, want\n%s", i+1, subject, s.Schema, s.References, texts[i])
		}
	}
}

// expectRead has confluent-kafka's deserializer read the values that are not null.
func (r registry) expectRead(format string, records []kafka.Record, want ...string) {
	r.Helper()
	var samples []readers.Sample
	for _, record := range records {
		if record.Value != nil {
			samples = append(samples, readers.Sample{Format: format, Value: record.Value})
		}
	}
	var got []string
	for _, reading := range readers.Read(r, r.url, samples) {
		got = append(got, reading.Text+reading.Refusal)
	}
	if !slices.Equal(got, want) {
		r.Errorf("a consumer reads\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

// customers registers both versions for a topic, and returns a record of each.
func (r registry) customers(topic string) []kafka.Record {
	r.add(topic+"-address", sr.Schema{Schema: addressSchema})
	references := []sr.SchemaReference{{Name: "geo.Address", Subject: topic + "-address", Version: 1}}
	// Apicurio gives equal texts one id, whatever their references, and other tests register these too.
	own := strings.Replace(ssnField, `"type"`, `"doc":"`+topic+`","type"`, 1)
	first := r.add(topic+"-value", sr.Schema{Schema: fmt.Sprintf(customerSchema, own, `"geo.Address"`, ""), References: references})
	second := r.add(topic+"-value", sr.Schema{Schema: fmt.Sprintf(customerSchema, own, `"geo.Address"`, mailField), References: references})
	return []kafka.Record{
		{Topic: topic, Timestamp: epoch, Key: []byte("1"), Value: framed(first, 1, ssn, "Bergen", 365, "\x04\xd2", 1)},
		{Topic: topic, Timestamp: epoch, Key: []byte("2"), Value: framed(second, 2, ssn, "Oslo", 0, "\x01", 0, 1, "b@shop.test")},
	}
}

var (
	customersRead = []string{
		`{"id": 1, "home": {"city": "Bergen"}, "born": "1971-01-01", "credit": "12.34", "tier": "HIGH"}`,
		`{"id": 2, "home": {"city": "Oslo"}, "born": "1970-01-01", "credit": "0.01", "tier": "LOW", "mail": "b@shop.test"}`,
	}
	derivedCustomers = []string{fmt.Sprintf(customerSchema, "", addressSchema, ""), fmt.Sprintf(customerSchema, "", addressSchema, mailField)}
)

func (r registry) droppingSSN(more ...string) []string {
	return append([]string{"--schema-registry", r.url, "--updater", "ReplaceField", "--set", "exclude=ssn"}, more...)
}

func TestAFieldIsDroppedFromAnAvroTopic(t *testing.T) {
	t.Parallel()
	p, r := newPipe(t, 1), sharedRegistry(t)
	records := r.customers(p.from)
	records = append(records, kafka.Record{Topic: p.from, Timestamp: epoch, Key: []byte("1")}, records[0])
	p.broker.Produce(t, records)
	subject := p.to + "-value"

	refused := kmend.Run(t, 1, p.stream(r.droppingSSN("--until-end")...)...)
	refused.Says("offset 0", "--register-schemas")
	refused.Hides(ssn)
	dry := kmend.Run(t, 0, p.stream(r.droppingSSN("--register-schemas", "--dry-run")...)...)
	if n := strings.Count(dry.Stdout, "value ssn"); n != 3 {
		t.Errorf("the dry run shows the field %d times\n%v", n, dry)
	}
	// Unchanged records keep their schemas, which only a run without the flag would leave missing.
	copying := p.stream("--schema-registry", r.url, "--dry-run")
	kmend.Run(t, 0, copying...).Says("lacks the schema")
	kmend.Run(t, 0, append(copying, "--register-schemas")...).Hides("lacks the schema")
	r.expectVersions(subject)

	kmend.Run(t, 0, p.stream(r.droppingSSN("--register-schemas", "--until-end")...)...)
	r.expectVersions(subject, derivedCustomers...)
	// The rerun registers nothing again, and gives the same ids.
	p.broker.Produce(t, records)
	kmend.Run(t, 0, p.stream(r.droppingSSN("--register-schemas", "--until-end", "--exactly-once")...)...)
	r.expectVersions(subject, derivedCustomers...)
	var out []kafka.Record
	p.broker.EachCommitted(t, p.to, func(record kafka.Record) { out = append(out, record) })
	if len(out) != 2*len(records) || out[2].Value != nil {
		t.Fatalf("the output is %v", out)
	}
	read := append(slices.Clone(customersRead), customersRead[0])
	r.expectRead("avro", out, slices.Concat(read, read)...)
	if n := len(r.versions(p.from + "-value")); n != 2 {
		t.Errorf("the input's subject has %d versions", n)
	}

	line := fmt.Sprintf(`{"topic":%q,"value":{"base64":%q}}`, p.from, base64.StdEncoding.EncodeToString(records[0].Value))
	tried := kmend.Pipe(t, line, append([]string{"plugin", "try", "--decode"}, r.droppingSSN()...)...).Finish(0)
	if !strings.Contains(tried.Stdout, `"value_json":{"id":1,"home":{"city":"Bergen"},"born":365,"credit":12.34,"tier":"HIGH"}`) {
		t.Errorf("plugin try gives\n%v", tried)
	}
	checked := kmend.Run(t, 0, append([]string{"plugin", "check", filepath.Join(kmend.Install(t), "kmend-plugin-smt"), "--records", writeFile(t, "in.jsonl", line)}, r.droppingSSN()...)...)
	for _, want := range []string{"it got a new schema", "a second pass changes nothing"} {
		if !strings.Contains(checked.Stdout, want) {
			t.Errorf("plugin check does not say %q\n%v", want, checked)
		}
	}
}

func TestAnIncompatibleSchemaStopsTheStreamAndLosesNothing(t *testing.T) {
	t.Parallel()
	p, r := newPipe(t, 1), sharedRegistry(t)
	records := r.customers(p.from)
	subject := p.to + "-value"
	r.add(subject, sr.Schema{Schema: `{"type":"record","name":"shop.Customer","fields":[{"name":"id","type":"string"}]}`})
	r.setCompatibility(subject, "BACKWARD")
	p.broker.Produce(t, records)
	// The second record is not selected, and so keeps its schema.
	args := p.stream(r.droppingSSN("--register-schemas", "--until-end", "--where", "id=1")...)

	kmend.Run(t, 1, args...).Says("subject "+subject, "incompatible", "compatibility to NONE")
	if written, committed := p.broker.Written(t, p.to), p.broker.Committed(t, p.group, p.from)[0]; written > 0 || committed > 0 {
		t.Fatalf("%d records are written, and %d committed", written, committed)
	}
	r.setCompatibility(subject, "NONE")
	kmend.Run(t, 0, args...)
	r.expectRead("avro", p.broker.Consume(t, p.to), customersRead[0], strings.Replace(customersRead[1], `"home"`, `"ssn": "`+ssn+`", "home"`, 1))
	if n := len(r.versions(subject)); n != 3 {
		t.Errorf("the output's subject has %d versions", n)
	}
}

func TestARoutedKeyIsPartitionedByItsRealID(t *testing.T) {
	t.Parallel()
	p, r := newPipe(t, 1), sharedRegistry(t)
	const partitions, keySchema = 7, `{"type":"record","name":"Key","fields":[{"name":"%s","type":"long"}]}`
	routed := p.from + ".routed"
	p.broker.CreateTopic(t, routed, partitions, nil)
	id := r.add(p.from+"-key", sr.Schema{Schema: fmt.Sprintf(keySchema, "id")})
	var records []kafka.Record
	for i := range 20 {
		records = append(records, kafka.Record{Topic: p.from, Timestamp: epoch, Key: framed(id, i)})
	}
	p.broker.Produce(t, records)
	p.to = "${topic}"
	kmend.Run(t, 0, p.stream("--until-end", "--register-schemas", "--schema-registry", r.url, "--config", writeFile(t, "chain.properties", strings.Join([]string{
		"output.partitioning=key", "transforms=rename,route", "transforms.rename.type=ReplaceField$Key", "transforms.rename.renames=id:number",
		"transforms.route.type=RegexRouter", "transforms.route.regex=.*", "transforms.route.replacement=" + routed,
	}, "\n")))...)

	r.expectVersions(routed+"-key", fmt.Sprintf(keySchema, "number"))
	derived := r.add(routed+"-key", r.versions(routed + "-key")[0])
	out := p.broker.Consume(t, routed)
	if len(out) != len(records) {
		t.Fatalf("the output has %d records", len(out))
	}
	byKey := kgo.StickyKeyPartitioner(nil).ForTopic(routed)
	for _, record := range out {
		if binary.BigEndian.Uint32(record.Key[1:]) != derived || int(record.Partition) != byKey.Partition(&kgo.Record{Key: record.Key}, partitions) {
			t.Errorf("the key %x is in partition %d; its schema is %d", record.Key, record.Partition, derived)
		}
	}
}

func TestADeadLetterKeepsItsSchemaAndARedriveAddsNoneToItsSubject(t *testing.T) {
	d := newDeadEnd(t, 1)
	r := sharedRegistry(t)
	customer := r.customers(d.topic)[0]
	d.broker.Produce(t, []kafka.Record{customer})
	p := pipe{broker: d.broker, from: d.topic, to: "clean." + d.topic}
	// The first step gives the record a new schema, and the second fails it.
	kmend.Run(t, 0, p.stream("--until-end", "--register-schemas", "--schema-registry", r.url, "--config", writeFile(t, "chain.properties", strings.Join([]string{
		"errors.tolerance=all", "errors.deadletterqueue.topic.name=" + d.dead, "errors.deadletterqueue.context.headers.enable=true",
		"transforms=drop,mask", "transforms.drop.type=ReplaceField", "transforms.drop.exclude=ssn",
		"transforms.mask.type=MaskField", "transforms.mask.fields=id", "transforms.mask.replacement=none",
	}, "\n")))...)
	if letters := d.committed(d.dead); len(letters) != 1 || !slices.Equal(letters[0].Value, customer.Value) {
		t.Fatalf("the dead letters are %v", letters)
	}
	r.expectVersions(p.to + "-value")

	redrive := r.droppingSSN("--register-schemas", "--new-timestamps")
	d.expectPrinted(d.expect(4, redriveSummary{Verdict: "incomplete", Left: 1}, redrive...), "subject "+d.topic+"-value lacks")
	d.expect(0, redriveSummary{Verdict: "clean", Sent: 1}, append(redrive, "--to", p.to)...)
	r.expectVersions(p.to+"-value", derivedCustomers[0])
	r.expectRead("avro", d.committed(p.to), customersRead[0])
	if n := len(r.versions(d.topic + "-value")); n != 2 {
		t.Errorf("the first topic's subject has %d versions", n)
	}
}

func TestAFieldIsDroppedUnderAJSONSchema(t *testing.T) {
	t.Parallel()
	p, r := newPipe(t, 1), sharedRegistry(t)
	const (
		address = `{"type":"object","properties":{"city":{"type":"string","minLength":2}},"required":["city"]}`
		schema  = `{"$schema":"http://json-schema.org/draft-07/schema#","title":"Customer","description":"A buyer.","type":"object","properties":{` +
			`"id":{"type":"integer","description":"The key."},%s"home":%s,"born":{"type":"string","format":"date","default":"1970-01-01"}%s},` +
			`"required":["id",%s"home"],"additionalProperties":false}`
		mail = `,"mail":{"type":["null","string"]}`
	)
	r.add(p.from+"-address", sr.Schema{Schema: address, Type: sr.TypeJSON})
	var records []kafka.Record
	var want []string
	for _, version := range [][2]string{{"", ""}, {mail, `, "mail": null`}} {
		id := r.add(p.from+"-value", sr.Schema{
			Schema: fmt.Sprintf(schema, `"ssn":{"type":"string"},`, `{"$ref":"address.json"}`, version[0], `"ssn",`), Type: sr.TypeJSON,
			References: []sr.SchemaReference{{Name: "address.json", Subject: p.from + "-address", Version: 1}},
		})
		rest := `"home": {"city": "Oslo"}, "born": "1971-01-01"` + version[1] + "}"
		records = append(records, kafka.Record{Topic: p.from, Timestamp: epoch, Value: append(framed(id), `{"id": 1, "ssn": "`+ssn+`", `+rest...)})
		want = append(want, `{"id": 1, `+rest)
	}
	p.broker.Produce(t, records)

	kmend.Run(t, 1, p.stream(r.droppingSSN("--until-end")...)...).Says("--register-schemas")
	kmend.Run(t, 0, p.stream(r.droppingSSN("--register-schemas", "--until-end")...)...)
	derived := strings.TrimSuffix(schema, "}") + `,"definitions":{"address":` + address + "}}"
	const local = `{"$ref":"#/definitions/address"}`
	r.expectVersions(p.to+"-value", fmt.Sprintf(derived, "", local, "", ""), fmt.Sprintf(derived, "", local, mail, ""))
	r.expectRead("any-jsonschema", p.broker.Consume(t, p.to), want...)
}

func TestProtobufLosesAFieldWithoutANewSchema(t *testing.T) {
	t.Parallel()
	p, r := newPipe(t, 1), sharedRegistry(t)
	samples := readers.Invent(t, r.url, p.from, 1, 1)
	sample := samples[slices.IndexFunc(samples, func(s readers.Sample) bool { return s.Format == "protobuf" })]
	p.broker.Produce(t, []kafka.Record{{Topic: p.from, Timestamp: epoch, Value: sample.Value}})
	args := p.stream("--until-end", "--schema-registry", r.url, "--updater", "ReplaceField", "--set")

	kmend.Run(t, 1, slices.Concat(args, []string{"renames=nick:alias", "--register-schemas"})...).Says("Protobuf")
	kmend.Run(t, 0, append(args, "exclude=nick")...)
	out := p.broker.Consume(t, p.to)[0].Value
	var before, after map[string]any
	readings := readers.Read(t, r.url, []readers.Sample{sample, {Format: "protobuf", Value: out}})
	suite.Must(t, errors.Join(json.Unmarshal([]byte(readings[0].Text), &before), json.Unmarshal([]byte(readings[1].Text), &after)))
	if before["nick"] == nil || !slices.Equal(out[:5], sample.Value[:5]) {
		t.Fatalf("%v has become %x", before, out)
	}
	delete(before, "nick")
	if !reflect.DeepEqual(after, before) {
		t.Errorf("got %v, want %v", after, before)
	}
}

func TestNewSchemasAreRefused(t *testing.T) {
	t.Parallel()
	dir, _ := onlyPartition(t, "cdc-avro-0")
	drop := []string{"--schema-dir", suite.Root(t, "e2e", "fixtures", "cdc-avro-schemas"), "--updater", "edit", "--set", "do=remove value.op"}
	avro := []string{"--property", "value.converter=io.confluent.connect.avro.AvroConverter"}
	stream := newPipe(t, 1).stream("--until-end")
	rewrite := []string{"rewrite", "--data-dir", dir, "--topic", "cdc-avro"}

	kmend.Run(t, 2, slices.Concat(stream, drop, avro)...).Says("--register-schemas")
	kmend.Run(t, 2, slices.Concat(stream, drop, avro, []string{"--register-schemas"})...).Says("needs a registry")
	kmend.Run(t, 2, slices.Concat(rewrite, drop, avro)...).Says("on disk")
	segments, err := filepath.Glob(filepath.Join(dir, "cdc-avro-0", "*.log"))
	suite.Must(t, err)
	before, err := os.ReadFile(segments[0])
	suite.Must(t, err)
	run := kmend.Run(t, 4, slices.Concat(rewrite, drop)...)
	after, err := os.ReadFile(segments[0])
	if err != nil || !slices.Equal(before, after) || !strings.Contains(run.Stdout+run.Stderr, "on disk cannot get one") {
		t.Errorf("without a converter, each record is to be left: %v\n%v", err, run)
	}
}

func TestAMissingRegisterSchemasIsNotTolerated(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	schema := `{"type":"record","name":"A","fields":[{"name":"a","type":"int"},{"name":"b","type":"int"}]}`
	suite.Must(t, os.WriteFile(filepath.Join(dir, "7.avsc"), []byte(schema), 0o600))
	p := newPipe(t, 1)
	p.broker.Produce(t, []kafka.Record{{Topic: p.from, Timestamp: epoch, Value: []byte("\x00\x00\x00\x00\x07\x02\x04")}})
	for range 2 { // the second run meets the record again
		kmend.Run(t, 1, p.stream("--until-end", "--schema-dir", dir, "--updater", "ReplaceField", "--set", "exclude=b",
			"--property", "errors.tolerance=all")...).Says("give --register-schemas")
	}
}

func TestApacheAvroReadsSchemasDerivedFromRandomOnes(t *testing.T) {
	suite.Need(t, "java", "javac")
	t.Parallel()
	r := sharedRegistry(t)
	sources, derived := t.TempDir(), t.TempDir()
	invented, err := proc.Output(kafka.Java(t, "AvroJudge", "invent", sources, "18", "60"))
	suite.Must(t, err)
	var records []kafka.Record
	for _, line := range strings.Fields(invented) {
		value, err := base64.StdEncoding.DecodeString(line)
		suite.Must(t, err)
		records = append(records, kafka.Record{Timestamp: epoch, Value: value})
	}
	var pairs strings.Builder
	out := streamed(t, records, "--schema-dir", sources, "--schema-registry", r.url, "--register-schemas",
		"--updater", "ReplaceField", "--set", "exclude=f0", "--set", "renames=f1:first")
	for i, record := range out {
		id := int(binary.BigEndian.Uint32(record.Value[1:]))
		s, err := r.client.SchemaByID(t.Context(), id)
		suite.Must(t, err)
		suite.Must(t, os.WriteFile(filepath.Join(derived, fmt.Sprint(id, ".avsc")), []byte(s.Schema), 0o600))
		fmt.Fprintln(&pairs, base64.StdEncoding.EncodeToString(records[i].Value), base64.StdEncoding.EncodeToString(record.Value))
	}
	cmd := kafka.Java(t, "AvroDerived", sources, derived, "f0", "f1:first")
	cmd.Stdin = strings.NewReader(pairs.String())
	judged, err := proc.Output(cmd)
	if err != nil || judged != fmt.Sprint(len(records)) {
		t.Errorf("%s of %d records are judged: %v", judged, len(records), err)
	}
}
