package locate

import (
	"fmt"
	"testing"

	"github.com/kmend/kmend/sdk"
	"github.com/kmend/kmend/sdk/match"
	"github.com/kmend/kmend/sdk/wire"
)

func TestAMatchInAFractionHasItsPath(t *testing.T) {
	secrets, err := match.New([]string{"48.13715400", "4111111111111111111111"}, nil)
	if err != nil {
		t.Fatal(err)
	}
	r := wire.Record{Value: []byte(`{"a":1.5,"at":{"lat":-48.13715400e0},"b":[2.5,0.4111111111111111111111],"c":4111111111111111111111}`)}
	if got := fmt.Sprint(Secrets(&r, sdk.Origin{}, secrets)); got != "[value at.lat value b.1 value c]" {
		t.Errorf("got %s", got)
	}
}
