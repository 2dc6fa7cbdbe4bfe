package host_test

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/kmend/kmend/host"
	"github.com/kmend/kmend/sdk/wire"
)

const sourceGUID = "0123456789abcdef"

// growingRegistry is a contextRegistry that takes new schemas, and gives GUIDs.
type growingRegistry struct {
	contextRegistry
	// refusals are the statuses of the next registrations.
	refusals []int
	// losesRace has a registration succeed and be refused, as when another client has just made it.
	losesRace bool
	// rewrite, if set, changes a schema's text as it is stored and looked for.
	rewrite func(string) string
}

func newGrowingRegistry(t *testing.T, schemas ...registered) *growingRegistry {
	r := &growingRegistry{contextRegistry: contextRegistry{schemas: schemas}}
	var mu sync.Mutex
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		if request.Method == http.MethodPost {
			r.post(w, request)
			return
		}
		if strings.HasPrefix(request.URL.Path, "/schemas/guids/") && !strings.HasSuffix(request.URL.Path, "/ids") {
			request.URL.Path = "/schemas/ids/7"
		}
		r.ServeHTTP(w, request)
	}))
	t.Cleanup(server.Close)
	r.url = server.URL
	return r
}

func (r *growingRegistry) post(w http.ResponseWriter, request *http.Request) {
	var given registered
	_ = json.NewDecoder(request.Body).Decode(&given)
	if r.rewrite != nil {
		given.Schema = r.rewrite(given.Schema)
	}
	subject, adds := strings.CutSuffix(strings.TrimPrefix(request.URL.Path, "/subjects/"), "/versions")
	if adds && len(r.refusals) > 0 {
		w.WriteHeader(r.refusals[0])
		_, _ = fmt.Fprintf(w, `{"error_code":%d}`, r.refusals[0])
		r.refusals = r.refusals[1:]
		return
	}
	if adds {
		given.Subject = subject
		given.ID = 100 + len(r.posted)
		r.schemas = append(r.schemas, given)
		r.posted = append(r.posted, subject)
	}
	if adds && r.losesRace {
		w.WriteHeader(http.StatusConflict)
		return
	}
	found := r.matching(func(s registered) bool { return s.Subject == subject && s.Schema == given.Schema })
	if len(found) == 0 {
		w.WriteHeader(http.StatusNotFound)
		_, _ = fmt.Fprint(w, `{"error_code":40403}`)
		return
	}
	_ = json.NewEncoder(w).Encode(map[string]any{"id": found[0].ID, "schema": found[0].Schema, "guid": fmt.Sprintf("%08x-0000-0000-0000-000000000000", found[0].ID)})
}

// read reads a framed key or value as a consumer would.
func (r *growingRegistry) read(t *testing.T, data []byte) string {
	t.Helper()
	id, _ := wire.SchemaID(data)
	found := r.matching(func(s registered) bool { return s.ID == int(id) })
	if len(found) == 0 {
		t.Fatalf("the registry lacks the id of %q", data)
	}
	return byGoavro(t, found[0].Schema, data[wire.PrefixSize:])
}

func (r *growingRegistry) open(t *testing.T, rig *rig, keys []string, descriptions ...string) *host.Chain {
	o := reshaping(t, descriptions...)
	with(o.Config, keys...)
	o.SchemaDir = ""
	o.SchemaRegistry = r.url
	return rig.openWith(t, o)
}

// deliver mends one record, and makes it ready for a topic.
func deliver(t *testing.T, chain *host.Chain, in []host.Record, topic string, dryRun bool) (host.Record, error) {
	t.Helper()
	o := onlyOutcome(t, chain, in, host.Changed)
	err := chain.Schemas().Register(t.Context(), &in[0], &o.Record, topic, dryRun)
	return o.Record, err
}

func TestOnlyTheLastSchemaIsRegisteredAndOnlyOnce(t *testing.T) {
	source := people
	source.Subject = ":.eu:orders-value"
	source.Metadata = json.RawMessage(`{"tags":{"Person.ssn":["PII"]}}`)
	registry := newGrowingRegistry(t, source)
	registry.refusals = []int{503, 500}
	for run := range 2 {
		r := new(rig)
		chain := registry.open(t, r, nil, "do=remove fields=ssn", "do=upper-names")
		if _, err := deliver(t, chain, records(ann), "dry", true); err != nil {
			t.Fatal(err)
		}
		for _, topic := range []string{"a", "b", "a"} {
			got, err := deliver(t, chain, records(ann), topic, false)
			if err != nil || registry.read(t, got.Value) != "map[ID:7 NOTE:hi]" {
				t.Fatalf("got %q, %v", got.Value, err)
			}
		}
		if want := []string{":.eu:a-value", ":.eu:b-value"}; !slices.Equal(registry.posted, want) {
			t.Errorf("run %d has registered under %q, want %q", run, registry.posted, want)
		}
		if n := strings.Count(r.logs.String(), "metadata and rules"); n != 1 || registry.schemas[1].Metadata != nil {
			t.Errorf("%d warnings, and the metadata %s", n, registry.schemas[1].Metadata)
		}
	}
}

func TestAKeyMadeFromTheValueGoesIntoItsContext(t *testing.T) {
	source := people
	source.Subject = ":.eu:orders-value"
	registry := newGrowingRegistry(t, source)
	chain := registry.open(t, new(rig), []string{"key.converter=AvroConverter"}, "do=value-to-key", "do=extract-from-key name=id")
	in := records(ann)
	in[0].Headers = []host.Header{{Name: []byte("__key_schema_id"), Value: []byte(personID)}} // beside a null key
	got, err := deliver(t, chain, in, "a", false)
	if err != nil || registry.read(t, got.Key) != "7" || len(got.Headers) > 0 || !slices.Equal(registry.posted, []string{":.eu:a-key"}) {
		t.Errorf("got %+v and %q, %v", got, registry.posted, err)
	}
}

func TestTheRealIDIsWrittenAsTheSourcesWas(t *testing.T) {
	chain := newGrowingRegistry(t, people).open(t, new(rig), nil, "do=remove fields=ssn")
	guid := binary.BigEndian.AppendUint32([]byte{1}, 100)
	for header, want := range map[string]string{personID: "\x00\x00\x00\x00\x64", "\x01" + sourceGUID: string(guid) + strings.Repeat("\x00", 12)} {
		in := withIDHeader(personRaw, header)
		got, err := deliver(t, chain, in, "a", false)
		if err != nil || string(got.Headers[0].Value) != want || string(got.Value) != "\x0e\x04hi" || string(in[0].Headers[0].Value) != header {
			t.Errorf("got %q, %v", got.Headers, err)
		}
	}
}

func TestRecordNameStrategyRegistersUnderTheRecordsName(t *testing.T) {
	registry := newGrowingRegistry(t, people)
	const strategy = "value.converter.value.subject.name.strategy="
	_, err := deliver(t, registry.open(t, new(rig), []string{strategy + "RecordNameStrategy"}, "do=remove fields=ssn"), records(ann), "a", false)
	if err != nil || !slices.Equal(registry.posted, []string{"a.Person"}) {
		t.Errorf("got %q, %v", registry.posted, err)
	}
	_, err = deliver(t, registry.open(t, new(rig), []string{strategy + "TopicRecordNameStrategy"}, "do=remove fields=ssn"), records(ann), "a", false)
	if err != nil || !slices.Equal(registry.posted, []string{"a.Person", "a-a.Person"}) {
		t.Errorf("got %q, %v", registry.posted, err)
	}
	_, err = deliver(t, registry.open(t, new(rig), []string{strategy + "OwnStrategy"}, "do=remove fields=ssn"), records(ann), "a", true)
	wantError(t, err, "cannot tell the subject for a new schema")
}

func TestTasksAndCopiesThatRaceAddOneVersion(t *testing.T) {
	registry := newGrowingRegistry(t, people)
	registry.losesRace = true
	chain := registry.open(t, new(rig), nil, "do=remove fields=ssn")
	var tasks sync.WaitGroup
	for range 8 {
		tasks.Go(func() {
			in := records(ann)
			outcomes, err := chain.Mend(t.Context(), in)
			if err == nil {
				err = chain.Schemas().Register(t.Context(), &in[0], &outcomes[0].Record, "a", false)
			}
			if err != nil || string(outcomes[0].Record.Value) != "\x00\x00\x00\x00\x64\x0e\x04hi" {
				t.Errorf("got %+v, %v", outcomes, err)
			}
		})
	}
	tasks.Wait()
	if len(registry.posted) != 1 {
		t.Errorf("registered under %q", registry.posted)
	}
}

func TestASubjectGetsABoundedNumberOfSchemas(t *testing.T) {
	registry := newGrowingRegistry(t, people)
	chain := registry.open(t, new(rig), nil, "do=name-by-offset")
	in := records(slices.Repeat([]string{ann}, 1001)...)
	var err error
	for _, o := range mend(t, chain, in) {
		err = chain.Schemas().Register(t.Context(), &in[o.Index], &o.Record, "a", false)
	}
	if wantError(t, err, "limit of 1000 schemas for subject a-value"); len(registry.posted) != 1000 {
		t.Errorf("%d are registered", len(registry.posted))
	}
}

func TestARegistrationThatFailsNamesTheNextStep(t *testing.T) {
	registry := newGrowingRegistry(t, people)
	chain := registry.open(t, new(rig), nil, "do=remove fields=ssn")
	registry.refusals = []int{409}
	_, err := deliver(t, chain, records(ann), "a", false)
	wantError(t, err, "subject a-value", "incompatible", "compatibility to NONE, and start again")

	for _, dryRun := range []bool{true, false} {
		if _, err := deliver(t, chain, records(ann), "orders", dryRun); !errors.Is(err, host.ErrInputsSubject) || len(registry.posted) > 0 {
			t.Errorf("got %v and %q", err, registry.posted)
		}
	}

	registry.rewrite = func(string) string {
		return `{"type":"record","name":"a.Person","fields":[{"name":"note","type":"string"},{"name":"id","type":"long"}]}`
	}
	_, err = deliver(t, chain, records(ann), "a", false)
	wantError(t, err, "subject a-value", "no id under which it is laid out as the data is")

	_, err = deliver(t, new(rig).openWith(t, reshaping(t, "do=remove fields=ssn")), records(ann), "a", false)
	wantError(t, err, "no registry", "--schema-registry")
}

func TestASubjectThatMayComeFromARecordIsNotShown(t *testing.T) {
	registry, r := newGrowingRegistry(t, people), new(rig)
	chain := registry.open(t, r, nil, "do=remove fields=ssn", "do=route name=private")
	registry.refusals = []int{409}
	_, refusal := deliver(t, chain, records(ann), "private", false)
	wantError(t, refusal, "subject <topic>-value")
	_, err := deliver(t, chain, records(ann), "private", false)
	mustSucceed(t, err)
	mustSucceed(t, chain.Schemas().Announce(t.Context(), &records(ann)[0], "private-too", false))

	chain = registry.open(t, r, []string{"value.converter.value.subject.name.strategy=TopicRecordNameStrategy"}, "do=name-schema name=private")
	_, err = deliver(t, chain, records(ann), "a", false)
	mustSucceed(t, err)

	said := r.logs.String()
	if strings.Contains(said+refusal.Error(), "private") || strings.Count(said, "<topic>-value") != 2 || !strings.Contains(said, "a-<name>") {
		t.Errorf("got %v, and the log\n%s", refusal, said)
	}
	if !slices.Equal(registry.posted, []string{"private-value", "a-private"}) {
		t.Errorf("registered under %q", registry.posted)
	}
}
