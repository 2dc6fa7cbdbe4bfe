package registry

import (
	"strings"
	"testing"

	"github.com/kmend/kmend/sdk/schema"
)

func TestReferencesWithoutEnd(t *testing.T) {
	follow := func(text string) (fetched int, d *Definition, err error) {
		d, err = define(&entry{References: []reference{{}}}, func(v version) (*entry, error) {
			fetched++
			return &entry{Schema: text, References: []reference{{Version: v.Number + 1}}}, nil
		})
		return fetched, d, err
	}
	if fetched, _, err := follow(`"int"`); fetched != maxReferences || err == nil || !strings.Contains(err.Error(), "limit of 10000 references") {
		t.Errorf("after %d small ones: %v", fetched, err)
	}
	fetched, d, err := follow(strings.Repeat(" ", 1<<20))
	if err == nil {
		_, err = schema.Compile(d.Encoding, d.Text, d.References...)
	}
	if fetched != 17 || err == nil || !strings.Contains(err.Error(), "limit of 16 MiB") {
		t.Errorf("after %d large ones: %v", fetched, err)
	}
}
