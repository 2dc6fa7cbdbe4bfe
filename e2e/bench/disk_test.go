package bench

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kmend/kmend/e2e/internal/kafka"
	"github.com/kmend/kmend/e2e/internal/kmend"
	"github.com/kmend/kmend/e2e/internal/proc"
	"github.com/kmend/kmend/e2e/internal/suite"
)

const (
	cpuSeconds = "CPU s"
	dumpLog    = "`kafka-dump-log --deep-iteration`"

	// leak is in one row of leakOneIn, in each of its spellings in turn.
	leak      = "Zq7/mT2xK9vB4nL8cR1yH6wD3sF5gJ0p"
	leakOneIn = 9973
	// personal is in the same rows, for the regexes to find.
	personal = "ann.lee@corp.test 4111111111111111"
	listSize = 50_000
)

var spellings = []string{leak, strings.ReplaceAll(leak, "/", `\/`), url.QueryEscape(leak), base64.StdEncoding.EncodeToString([]byte("user:" + leak))}

func (r row) leaks() bool { return r.id%leakOneIn == 0 }

func (r row) leaky() []byte {
	if r.leaks() {
		r.note += " " + spellings[int(r.id/leakOneIn)%len(spellings)] + " " + personal
	}
	return r.json()
}

// cleanedInPlace has spaces before its last bracket, for the bytes of the NUL.
func (r row) cleanedInPlace() []byte {
	value := r.cleaned().leaky()
	if r.dirty {
		value = slices.Insert(value, len(value)-1, bytes.Repeat([]byte(" "), len(`\u0000`))...)
	}
	return value
}

// A stored input lies in the log dir of a stopped broker.
type stored struct {
	input
	dir string
}

// store loads the inputs into a broker of their own. Those without a format have leaks.
func store(b *testing.B, inputs ...input) (all []stored) {
	broker := startBroker(b)
	for _, in := range inputs {
		if in.format == nil {
			in.format = row.leaky
		}
		all = append(all, stored{load(b, broker, in), broker.LogDir})
	}
	broker.Stop(b)
	return all
}

var usualStored stored

// storeUsual returns the usual input, which is loaded once for all benchmarks. They must not change it.
func storeUsual(b *testing.B) stored {
	if usualStored.dir == "" {
		s, kept := store(b, input{})[0], suite.Dir("usual")
		suite.Must(b, os.Rename(s.dir, kept))
		usualStored = stored{s.input, kept}
	}
	return usualStored
}

func (s stored) segments(b *testing.B, partition any) []string {
	paths, err := filepath.Glob(filepath.Join(s.dir, fmt.Sprint(s.topic, "-", partition), "*.log"))
	suite.Must(b, err)
	return paths
}

// rows returns the numbers of the rows that are wanted.
func (in input) rows(wanted func(row) bool) (numbers []int64) {
	for n := range in.records {
		if wanted(newRow(n, in.dirtyOneIn)) {
			numbers = append(numbers, int64(n))
		}
	}
	return numbers
}

func (s stored) run(b *testing.B, code int, command string, flags ...string) (kmend.Result, cost) {
	return runKmend(b, code, append([]string{command, "--json", "--data-dir", s.dir, "--topic", s.topic}, flags...)...)
}

func runKmend(b *testing.B, code int, args ...string) (kmend.Result, cost) {
	kmend.Install(b) // the first call compiles
	began := time.Now()
	p := kmend.Start(b, args...)
	c := watch(p.Process, began)
	return p.Finish(code), c
}

// scan must list exactly the rows with these numbers.
func (s stored) scan(b *testing.B, want []int64, flags ...string) func() cost {
	return func() cost {
		result, c := s.run(b, 3, "scan", flags...)
		s.checkListed(b, result, want)
		return c
	}
}

func (in input) checkListed(b *testing.B, scan kmend.Result, want []int64) {
	var got []int64
	for _, m := range scan.Lines("match") {
		got = append(got, m.Offset*int64(in.partitions)+int64(m.Partition))
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		b.Fatalf("the scan listed %d rows, which are not the %d that it should", len(got), len(want))
	}
}

func (s stored) scanForLeak(b *testing.B, flags ...string) func() cost {
	return s.scan(b, s.rows(row.leaks), append(secretFile(b, leak), flags...)...)
}

func secretFile(b *testing.B, secrets ...string) (flags []string) {
	path := filepath.Join(b.TempDir(), "secrets.txt")
	suite.Must(b, os.WriteFile(path, []byte(strings.Join(secrets, "\n")), 0o600))
	return []string{"--secret-file", path}
}

func (s stored) stripNull(b *testing.B) func() cost {
	return s.rewrite(b, row.cleanedInPlace, stripNull...)
}

// rewrite mends a copy of the topic. It must change the dirty rows, and leave each row as mended gives it.
func (s stored) rewrite(b *testing.B, mended func(row) []byte, flags ...string) func() cost {
	dirty := s.dirty()
	return func() cost {
		twin := stored{s.input, b.TempDir()}
		defer os.RemoveAll(twin.dir)
		folders, err := filepath.Glob(filepath.Join(s.dir, s.topic+"-*"))
		suite.Must(b, err)
		folders = append(folders, filepath.Join(s.dir, "meta.properties"), filepath.Join(s.dir, "__cluster_metadata-0"))
		_, err = proc.Output(exec.Command("cp", append([]string{"-a", "--reflink=never", "-t", twin.dir}, folders...)...))
		suite.Must(b, err)
		syscall.Sync() // or kmend's syncs would pay for the copy

		result, c := twin.run(b, 0, "rewrite", flags...)
		if sum := result.Summary(); sum.Visited != s.records || sum.Changed != dirty {
			b.Fatalf("%d of %d rows were visited, and %d of %d changed", sum.Visited, s.records, sum.Changed, dirty)
		}
		twin.checkRows(b, mended)
		return c
	}
}

// checkRows reads every row with franz-go, which checks the CRCs.
func (s stored) checkRows(b *testing.B, want func(row) []byte) {
	count := 0
	for partition := range int32(s.partitions) {
		next := int64(0)
		for _, path := range s.segments(b, partition) {
			data, err := os.ReadFile(path)
			suite.Must(b, err)
			read, _ := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{}, &kmsg.FetchResponseTopicPartition{RecordBatches: data}, kgo.DefaultDecompressor(), nil)
			suite.Must(b, read.Err)
			for _, r := range read.Records {
				if r.Offset != next || !bytes.Equal(r.Value, want(s.row(partition, next))) {
					b.Fatalf("offset %d of partition %d is not its row, mended", next, partition)
				}
				next, count = next+1, count+1
			}
		}
	}
	if count != s.records {
		b.Fatalf("%d of %d rows are left", count, s.records)
	}
}

// dumpLog is Kafka's own reader. Its output is checked in a run ahead of the
// timed ones, which write to /dev/null so that printing costs it the least.
func (s stored) dumpLog(b *testing.B) func() cost {
	command := func() *exec.Cmd {
		return kafka.FastJava(b, "org.apache.kafka.tools.DumpLogSegments", "--deep-iteration", "--files", strings.Join(s.segments(b, "*"), ","))
	}
	out, err := proc.Output(command())
	suite.Must(b, err)
	if n := strings.Count(out, "\n| offset: "); n != s.records {
		b.Fatalf("Kafka's tool listed %d of %d rows", n, s.records)
	}
	return func() cost {
		null, err := os.OpenFile(os.DevNull, os.O_WRONLY, 0)
		suite.Must(b, err)
		defer null.Close()
		cmd := command()
		cmd.Stdout = null
		_, c := measure(b, cmd)
		return c
	}
}

func compareCosts(b *testing.B, work, peer, unit string, ours, theirs []cost, of func(cost) float64, g goal) {
	report(b, figure{work, peer, unit, median(ours, of), median(theirs, of), g})
}

func BenchmarkDiskBesideKafka(b *testing.B) {
	s := storeUsual(b)
	r := inTurns(s.dumpLog(b), s.scanForLeak(b), s.stripNull(b))
	compareCosts(b, "`scan --secret-file`", dumpLog, cpuSeconds, r[1], r[0], cpuOf, timesLess(10, 25))
	compareCosts(b, "`rewrite --updater strip-null`", dumpLog, cpuSeconds, r[2], r[0], cpuOf, timesLess(4, 10))
}

func BenchmarkDiskManySecrets(b *testing.B) {
	s := storeUsual(b)
	random, tokens := rand.NewChaCha8([32]byte{}), []string{leak}
	for raw := make([]byte, len(leak)*3/4); len(tokens) < listSize; {
		_, _ = random.Read(raw) // it never fails
		tokens = append(tokens, base64.StdEncoding.EncodeToString(raw))
	}
	// Addresses are the hard case: every row has one, which ends as all of the list do.
	// A hundred are those of rows, and the rest are made in the same way.
	var addresses []string
	listed := map[string]bool{}
	for n := range listSize {
		address := newRow(s.records-100+n, s.dirtyOneIn).email
		addresses, listed[address] = append(addresses, address), true
	}
	r := inManyTurns(
		s.scanForLeak(b),
		s.scan(b, s.rows(row.leaks), secretFile(b, tokens...)...),
		s.scan(b, s.rows(func(r row) bool { return r.email == addresses[0] }), secretFile(b, addresses[0])...),
		s.scan(b, s.rows(func(r row) bool { return listed[r.email] }), secretFile(b, addresses...)...),
	)
	compareCosts(b, "`scan` for 50,000 keys", "kmend, one key", cpuSeconds, r[1], r[0], cpuOf, timesAtMost(3, 1.5))
	compareCosts(b, "`scan` for 50,000 e-mail addresses", "kmend, one address", cpuSeconds, r[3], r[2], cpuOf, timesAtMost(3, 1.5))
}

func BenchmarkDiskZstd(b *testing.B) {
	s := store(b, input{codec: "zstd"})[0]
	last := int64((s.records - 1) / s.partitions)
	r := inManyTurns(
		s.scanForLeak(b, "--workers", "1"),
		s.scanForLeak(b, "--workers", "2"),
		s.scan(b, s.rows(func(r row) bool { return r.id/int64(s.partitions) == last }), "--workers", "1", "--offset-min", fmt.Sprint(last)),
	)
	faster := timesLess(1.7, 1.9)
	faster.words = "%s× faster"
	compareCosts(b, "`scan` on zstd, two workers", "kmend, one worker", "s", r[1], r[0], wallOf, faster)
	compareCosts(b, "`scan` on zstd, the last offset only", "kmend, all offsets", cpuSeconds, r[2], r[0], cpuOf, timesLess(0, 0))
}
