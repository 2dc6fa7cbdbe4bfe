package main

import (
	"strings"
	"testing"

	"github.com/kmend/kmend/sdk"
	"github.com/kmend/kmend/sdk/sdktest"
	"github.com/kmend/kmend/sdk/wire"
)

func TestAnEncryptedFieldIsNotPassedAsClean(t *testing.T) {
	layout := &wire.Schema{Encoding: wire.JSON, Encrypted: true, EncryptedMembers: []string{"email"}}
	for field, fails := range map[string]bool{"email": true, "note": false} {
		r := sdk.NewRecord(sdk.Origin{ValueSchema: layout})
		r.Value = sdk.Bytes([]byte(`{"email":"QUJD","note":"n"}`))
		_, err := sdktest.StartWithSecrets(t, spec, sdktest.Config{"fields": field}, []string{"anna@example.test"}, nil).Mend(r)
		if (err != nil) != fails || fails && !strings.Contains(err.Error(), "ENCRYPT rule") {
			t.Errorf("fields=%s: %v", field, err)
		}
	}
}
