package bench

import (
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/kmend/kmend/e2e/internal/suite"
)

// ripgrep prints how often the leak is in each of its inputs.
var ripgrep = []string{"rg", "--no-config", "--text", "--fixed-strings", "--count-matches", "--no-filename", leak}

// counting returns a contender whose command ends in ripgrep. That knows only the leak's plain spelling, and must find all of those.
func (in input) counting(b *testing.B, command ...string) func() cost {
	want := len(in.rows(func(r row) bool { return r.leaks() && strings.Contains(string(r.leaky()), leak) }))
	return func() cost {
		out, c := measure(b, exec.Command(command[0], command[1:]...))
		found := 0
		for field := range strings.FieldsSeq(out) {
			n, err := strconv.Atoi(field)
			suite.Must(b, err)
			found += n
		}
		if found != want {
			b.Fatalf("ripgrep found %d of %d", found, want)
		}
		return c
	}
}

func BenchmarkDiskSearch(b *testing.B) {
	suite.Need(b, "rg")
	s := storeUsual(b)
	leaks := s.rows(row.leaks)
	r := inManyTurns(
		s.counting(b, slices.Concat(ripgrep, s.segments(b, "*"))...),
		s.scanForLeak(b),
		s.scan(b, leaks, "--regex", `[a-z0-9._]+@corp\.[a-z]+`),
		s.scan(b, leaks, "--regex", `\b4[0-9]{15}\b`),
	)
	compareCosts(b, "`scan` for one secret", "ripgrep", cpuSeconds, r[1], r[0], cpuOf, timesAtMost(3.5, 2))
	compareCosts(b, "`scan --regex` with a literal inside", "kmend, one secret", cpuSeconds, r[2], r[1], cpuOf, timesAtMost(2, 1))
	compareCosts(b, "`scan --regex` with only a run of digits", "kmend, one secret", cpuSeconds, r[3], r[1], cpuOf, timesAtMost(5, 2))
}

func BenchmarkServedScan(b *testing.B) {
	suite.Need(b, "kcat", "rg")
	broker := startBroker(b)
	in := load(b, broker, input{format: row.leaky})
	leaks, flags := in.rows(row.leaks), secretFile(b, leak)
	const pipeline = `kcat -F /dev/null -C -b "$1" -t "$2" -o beginning -e -q | { shift 2; exec "$@"; }`
	r := inTurns(
		in.counting(b, slices.Concat([]string{"sh", "-c", pipeline, "sh", broker.Addr, in.topic}, ripgrep)...),
		func() cost {
			result, c := runKmend(b, 3, append([]string{"scan", "--json", "--bootstrap-server", broker.Addr, "--topic", in.topic}, flags...)...)
			in.checkListed(b, result, leaks)
			return c
		},
	)
	compareCosts(b, "`scan --bootstrap-server`", "`kcat -C` piped into ripgrep", cpuSeconds, r[1], r[0], cpuOf, timesLess(2, 4))
}
