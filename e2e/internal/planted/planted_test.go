package planted

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

// checkWith judges a case's folder after its records were replaced.
func checkWith(t *testing.T, c *Case, records []record) State {
	t.Helper()
	dir := t.TempDir()
	if err := c.Write(dir); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(dir, segmentPath), buildBatch(0, records, nil), 0o600); err != nil {
		t.Fatal(err)
	}
	return c.Check(dir)
}

func TestTheCheckerTellsMendedFromLeftAndDamaged(t *testing.T) {
	c := &Case{format: &format{name: plainJSON}, value: "sk_live_0123456789abcdef", layers: stack{hexLayer(New(1, 0).random)}}
	document := func(level, secret string) []byte {
		return []byte(`{"level":"` + level + `","detail":"` + string(c.layers.wrap([]byte(secret))) + `"}`)
	}
	const stars = "************************"
	c.records = []record{{value: document("a", c.value), spots: []string{"value.detail"}}, {value: document("a", "harmless")}}
	c.segment = buildBatch(0, c.records, nil)
	c.files = map[string]string{segmentPath: string(c.segment)}
	for name, want := range map[string]struct {
		planted, bystander []byte
		remains, damaged   bool
	}{
		"mended":              {planted: document("a", stars)},
		"untouched":           {planted: document("a", c.value), remains: true},
		"half masked":         {planted: document("a", stars[:12]+c.value[12:]), remains: true},
		"another field":       {planted: document("b", stars), damaged: true},
		"no longer JSON":      {planted: bytes.Replace(document("a", stars), []byte("}"), []byte("*"), 1), damaged: true},
		"no longer hex":       {planted: []byte(`{"level":"a","detail":"` + stars + stars + `"}`), damaged: true},
		"a changed bystander": {planted: document("a", stars), bystander: document("a", "harmles*"), damaged: true},
	} {
		records := slices.Clone(c.records)
		records[0].value = want.planted
		if want.bystander != nil {
			records[1].value = want.bystander
		}
		if got := checkWith(t, c, records); len(got.Remains) > 0 != want.remains || got.Damage != nil != want.damaged {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestACaseDependsOnItsSeedAndNumberAlone(t *testing.T) {
	for number := range 20 {
		first := New(7, number)
		if again := New(7, number); !bytes.Equal(first.segment, again.segment) || first.String() != again.String() {
			t.Errorf("case %d varies", number)
		}
		if bytes.Equal(first.segment, New(8, number).segment) {
			t.Errorf("case %d ignores the seed", number)
		}
	}
}
