package main

import (
	"testing"

	"github.com/kmend/kmend/sdk/sdktest"
)

func TestJSON(t *testing.T) {
	plugin := sdktest.Start(t, spec, nil)
	plugin.Golden("testdata/in.jsonl", "testdata/out.jsonl")
	plugin.CheckSameSize(sdktest.Read(t, "testdata/in.jsonl")...)
}

func TestAvro(t *testing.T) {
	const schema = `{"type":"record","name":"Payment","fields":[{"name":"id","type":"long"},{"name":"card","type":["null","string"]}]}`
	// The id 7, the union's second branch, and a string of 16 bytes.
	in := sdktest.Avro(t, schema, []byte("\x0e\x02\x204111111111111111"))
	want := sdktest.Avro(t, schema, []byte("\x0e\x02\x20************1111"))

	got, err := sdktest.Start(t, spec, sdktest.Config{"fields": "card"}).Mend(in)
	if err != nil || !got.Value.Equal(want.Value) {
		t.Errorf("got %v, %v", got, err)
	}
}
