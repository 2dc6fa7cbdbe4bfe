package main

import (
	"testing"

	"github.com/kmend/kmend/sdk"
	"github.com/kmend/kmend/sdk/sdktest"
)

type costCase struct {
	name        string
	spec        sdk.Spec
	config      sdktest.Config
	record      *sdk.Record
	allocations int // at most
}

func costCases(t testing.TB) []costCase {
	envelope := sdktest.Value(`{"schema":{"type":"struct","fields":[{"type":"int64","field":"id"},{"type":"string","field":"name"},` +
		`{"type":"string","field":"email"},{"type":"string","optional":true,"field":"note"},{"type":"int32","field":"cents"}]},` +
		`"payload":{"id":123456,"name":"ring twice","email":"u0badcafe@example.com","note":"leave the parcel at the back door, and call before delivery","cents":4200}}`)
	avro := sdktest.Avro(t, `{"type":"record","name":"order","fields":[{"name":"id","type":"long"},{"name":"name","type":"string"},`+
		`{"name":"email","type":"string"},{"name":"note","type":["null","string"]},{"name":"cents","type":"int"}]}`,
		[]byte("\x80\x89\x0f\x14ring twice\x2au0badcafe@example.com\x02\x42leave the parcel at the back door\xd0\x41"))
	mask, replace := specs()[1], specs()[3] // for the value
	return []costCase{
		{"MaskField/json", mask, sdktest.Config{"fields": "note"}, envelope, 0},
		{"MaskField/integer", mask, sdktest.Config{"fields": "id,cents"}, envelope, 0},
		{"MaskField/avro", mask, sdktest.Config{"fields": "note"}, avro, 0},
		{"MaskField/replacement", mask, sdktest.Config{"fields": "note", "replacement": "gone"}, envelope, 2}, // Field.Value makes a copy
		{"ReplaceField", replace, sdktest.Config{"exclude": "note", "renames": "email:mail"}, envelope, 0},
	}
}

func TestAllocationsForAChangedRecord(t *testing.T) {
	for _, c := range costCases(t) {
		plugin := sdktest.Start(t, c.spec, c.config)
		if mended, err := plugin.Mend(c.record); err != nil || mended.Value.Equal(c.record.Value) {
			t.Errorf("%s: the record was not changed; error %v", c.name, err)
		}
		if n := plugin.Allocations(c.record); n > c.allocations {
			t.Errorf("%s: %d allocations, want at most %d", c.name, n, c.allocations)
		}
	}
}

func BenchmarkChangedRecord(b *testing.B) {
	for _, c := range costCases(b) {
		b.Run(c.name, func(b *testing.B) { sdktest.Benchmark(b, c.spec, c.config, c.record) })
	}
}
