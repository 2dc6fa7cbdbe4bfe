package main

import (
	"strings"
	"testing"

	"github.com/kmend/kmend/sdk"
	"github.com/kmend/kmend/sdk/schema"
	"github.com/kmend/kmend/sdk/sdktest"
	"github.com/kmend/kmend/sdk/wire"
)

func TestAMaskThatItsTypeRefusesBecomesABlank(t *testing.T) {
	const uuid = "123e4567-e89b-12d3-a456-426614174000"
	underRules := func(rules, value string) *sdk.Record {
		compiled, err := schema.Compile(wire.JSON, `{"type":"object","properties":{"v":`+rules+`}}`)
		if err != nil {
			t.Fatal(err)
		}
		layout, err := compiled.Layout(0)
		if err != nil {
			t.Fatal(err)
		}
		r := sdk.NewRecord(sdk.Origin{ValueSchema: layout})
		r.Value = data(`{"v":` + value + `,"w":"zq9x"}`)
		return r
	}
	for _, fields := range []string{"", "v,w"} {
		for _, tt := range []struct {
			secret string
			record *sdk.Record
			want   string // the end of the value; empty if the record fails
		}{
			{"never", underRules(`{"enum":["yes","never"]}`, `"never"`), ""},
			{"DOLLAR", underRules(`{"enum":["DOLLAR","EUR"]}`, `"DOLLAR"`), `{"v":"EUR"   ,"w":"****"}`},
			{"anna", underRules(`{"type":"string"}`, `"an anna"`), `{"v":"an ****","w":"****"}`},
			{uuid, sdktest.Avro(t, `{"type":"record","name":"R","fields":[{"name":"v","type":{"type":"string","logicalType":"uuid"}}]}`, []byte("\x48"+uuid)),
				"\x4800000000-0000-0000-0000-000000000000"},
			{"08:15", sdktest.Value(`{"schema":{"type":"struct","fields":[{"type":"string","name":"io.debezium.time.ZonedTime","field":"v"}]},"payload":{"v":"08:15:00Z"}}`),
				`{"v":"00:00:00Z"}}`},
			{"8675", sdktest.Value(`{"v":{"$numberLong":"8675309"}}`), `{"$numberLong":"0"      }}`},
		} {
			before := valueOf(tt.record)
			err := settings{literals: tt.secret + "\nzq9x", fields: fields}.start(t).Mend(t.Context(), tt.record)
			got := valueOf(tt.record)
			if (err != nil) != (tt.want == "") || err != nil && got != before || len(got) != len(before) || !strings.HasSuffix(got, tt.want) {
				t.Errorf("fields %q: %q gave %q, %v; want %q", fields, before, got, err, tt.want)
			}
		}
	}
}

func TestAFieldWithoutABlankIsNotNamedByTheRecordsNames(t *testing.T) {
	compiled, err := schema.Compile(wire.JSON, `{"type":"object","additionalProperties":{"type":"string","pattern":"^zq9x[0-9]$","not":{"pattern":"[0-6]$"}}}`)
	if err != nil {
		t.Fatal(err)
	}
	layout, err := compiled.Layout(0)
	if err != nil {
		t.Fatal(err)
	}
	r := sdk.NewRecord(sdk.Origin{ValueSchema: layout})
	r.Value = data(`{"anna":"zq9x7"}`)
	if err := (settings{literals: "zq9x"}).start(t).Mend(t.Context(), r); err == nil || strings.Contains(err.Error(), "anna") {
		t.Errorf("got %v; want an error without the member's name", err)
	}
}
