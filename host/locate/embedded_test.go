package locate_test

import (
	"fmt"
	"testing"

	"github.com/kmend/kmend/host/locate"
	"github.com/kmend/kmend/sdk"
	"github.com/kmend/kmend/sdk/match"
	"github.com/kmend/kmend/sdk/wire"
)

func TestAMatchInJSONThatAStringHoldsHasItsPath(t *testing.T) {
	secrets, err := match.New([]string{"zq9x", `7,"b`}, nil)
	if err != nil {
		t.Fatal(err)
	}
	for value, want := range map[string]string{
		`{"after":"{\"mail\":[\"zq9x\"]}"}`: "[value after.mail.0]",
		`{"after":"{\"mail\":\"zq9x"}`:      "[value after]",
		`{"after":"{\"a\":7,\"b\":1}"}`:     "[value after]",
	} {
		if got := fmt.Sprint(locate.Secrets(&wire.Record{Value: []byte(value)}, sdk.Origin{}, secrets)); got != want {
			t.Errorf("%s: got %s, want %s", value, got, want)
		}
	}
}

func TestNaNIsNoChange(t *testing.T) {
	before, after := wire.Record{Value: []byte(`{"t":NaN,"a":1}`)}, wire.Record{Value: []byte(`{"t":NaN,"a":0}`)}
	if got := fmt.Sprint(locate.Changes(&before, &after, sdk.Origin{}, nil)); got != "[value a]" {
		t.Errorf("got %s", got)
	}
}
