package e2e

import (
	"regexp"
	"slices"
	"testing"

	"github.com/kmend/kmend/e2e/internal/kafka"
	"github.com/kmend/kmend/e2e/internal/kmend"
)

func TestOnlyADryRunEstimatesItsTime(t *testing.T) {
	rewrite := []string{"rewrite", "--data-dir", kafka.Fixture(t, fixture), "--topic", "mixed-clients", "--updater", "destroy-value"}
	estimate := regexp.MustCompile(`A real run would take about \d+ (second|minute)|"estimated_seconds":[1-9]\d*[,}]`)
	for _, flags := range [][]string{{"--dry-run"}, {"--dry-run", "--json"}, {"--json"}} {
		result := kmend.Run(t, 0, slices.Concat(rewrite, flags)...)
		if estimate.MatchString(result.Stdout) != slices.Contains(flags, "--dry-run") {
			t.Errorf("%v", result)
		}
	}
}
