package e2e

import (
	"os"
	"strings"
	"testing"

	"github.com/kmend/kmend/e2e/internal/suite"
)

// An operator reads these pages in an incident. What only a maintainer needs belongs in docs/internals.
func TestManualStaysShort(t *testing.T) {
	t.Parallel()
	const limit = 25_000
	words := 0
	for _, path := range pagesIn(t, ".", "jobs", "reference") {
		text, err := os.ReadFile(path)
		suite.Must(t, err)
		words += len(strings.Fields(string(text)))
	}
	if words >= limit {
		t.Errorf("the jobs and the reference have %d words, and must stay under %d", words, limit)
	}
}
