package main

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/kmend/kmend/sdk/sdktest"
)

func TestTakesTheSelectionsSecretsUnlessItHasItsOwn(t *testing.T) {
	// Parsed as one list, these would be a table. Joined, the regexes would not compile.
	literals := []string{"alpha,one", "bravo,two", "charlie"}
	regexes := []string{`\Qsk_test`, `\d{4}`}
	const value = `{"a":"alpha,one bravo,two charlie sk_test 1234 mine"}`
	for want, config := range map[string]sdktest.Config{
		`{"a":"********* ********* ******* ******* **** mine"}`: nil,
		`{"a":"alpha,one bravo,two charlie sk_test 1234 ****"}`: {"literals": "mine"},
	} {
		mended, err := sdktest.StartWithSecrets(t, spec, config, literals, regexes).Mend(sdktest.Value(value))
		if err != nil {
			t.Fatal(err)
		}
		if got, _ := mended.Value.Get(); string(got) != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestDeclaresTheSecretsOfItsFile(t *testing.T) {
	file := filepath.Join(t.TempDir(), "leak.txt")
	loaded := func(list string) []byte {
		if err := os.WriteFile(file, []byte(list), 0o600); err != nil {
			t.Fatal(err)
		}
		return settings{file: file}.start(t).Loaded()
	}
	first := loaded("alpha\nbravo")
	if !bytes.Equal(first, loaded("alpha\r\nbravo\r\n")) || bytes.Equal(first, loaded("alpha\ncharlie")) {
		t.Error("what it declares does not follow the secrets, and them alone")
	}
	if got := (settings{literals: "alpha"}).start(t).Loaded(); got != nil {
		t.Errorf("got %x without a file", got)
	}
}
