package selection

import (
	"slices"
	"testing"

	"github.com/kmend/kmend/sdk"
)

func TestSuggestionsLeaveOutNamesThatAreData(t *testing.T) {
	r := sdk.NewRecord(sdk.Origin{})
	r.Value = sdk.Bytes([]byte(`{"by_mail":{"anna@gmail.test":{"line2":1}},"tokens":{"sk_live_4eC39HqLyjWD":1}}`))
	got := samplePaths(r)
	slices.Sort(got)
	if want := []string{"by_mail", "by_mail.*", "by_mail.*.line2", "tokens", "tokens.*"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
