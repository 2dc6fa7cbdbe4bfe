package bench

import (
	"fmt"
	"testing"
)

func BenchmarkGrowthDiskRecords(b *testing.B) {
	// Small enough for checkRows to hold one in memory.
	settings := map[string]string{"segment.bytes": fmt.Sprint(64 << 20)}
	all := store(b, input{records: growthBase, settings: settings}, input{records: 10 * growthBase, settings: settings})
	compareGrowth(b, "ten times the records", all[0], all[1])
}

func BenchmarkGrowthDiskFiles(b *testing.B) {
	// The public segment.bytes has a minimum of 1 MiB, which would give half as many files.
	settings := map[string]string{"internal.segment.bytes": fmt.Sprint(growthBase / 2), "segment.index.bytes": "4096"}
	all := store(b, input{records: growthBase, partitions: 100, settings: settings}, input{records: 10 * growthBase, partitions: 1000, settings: settings})
	if n := len(all[1].segments(b, "*")); n < 10_000 {
		b.Fatalf("the broker made only %d segments", n)
	}
	compareGrowth(b, "ten times the records, in 1,000 partitions and 10,000 files", all[0], all[1])
}

func compareGrowth(b *testing.B, size string, small, large stored) {
	for _, c := range []struct {
		command string
		results [][]cost
	}{
		{"`scan`", inManyTurns(small.scanForLeak(b), large.scanForLeak(b))},
		{"`rewrite`", inTurns(small.stripNull(b), large.stripNull(b))},
	} {
		work, r := c.command+", "+size, c.results
		compareCosts(b, work, "kmend, a tenth of that", "s", r[1], r[0], wallOf, timesAtMost(10, 10))
		compareCosts(b, work, "kmend, a tenth of that", cpuSeconds, r[1], r[0], cpuOf, timesAtMost(10, 10))
		report(b, figure{work: work, unit: "peak MiB", ours: median(r[1], memoryOf), goal: under(256)})
	}
}
