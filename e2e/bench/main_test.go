// Package bench runs kmend beside its peers on one real broker, and prints the
// figures of docs/internals/benchmarks.md. It needs Linux, whose /proc it reads.
//
// Each benchmark repeats its runs itself, taking turns with the peer, and
// checks the output of each. So run it with -benchtime 1x, as make bench does.
package bench

import (
	"cmp"
	"fmt"
	"os"
	"strconv"
	"testing"

	"github.com/kmend/kmend/e2e/internal/suite"
)

func TestMain(m *testing.M) {
	code := suite.Main(m)
	printTable(os.Stdout)
	if path := os.Getenv("BENCH_CHART"); path != "" {
		if err := os.WriteFile(path, chart(table), 0o644); err != nil {
			fmt.Fprintln(os.Stderr, err)
			code = 1
		}
	}
	os.Exit(code)
}

var (
	// records is the size of the usual input.
	records = setting("BENCH_RECORDS", 1_000_000)
	// growthBase is the size that the growth benchmarks multiply by ten. The larger
	// input is 1.25 GB, so that it and a copy stay in the page cache.
	growthBase = records / 4
	// runs is how many runs a figure is the median of.
	runs = setting("BENCH_RUNS", 3)
)

func setting(name string, preset int) int {
	n, err := strconv.Atoi(cmp.Or(os.Getenv(name), strconv.Itoa(preset)))
	if err != nil || n < 1 {
		fmt.Fprintf(os.Stderr, "%s must be a positive number\n", name)
		os.Exit(2)
	}
	return n
}
