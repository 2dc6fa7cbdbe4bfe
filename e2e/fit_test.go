package e2e

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"
	"text/tabwriter"

	"github.com/kmend/kmend/e2e/internal/kafka"
	"github.com/kmend/kmend/e2e/internal/kmend"
	"github.com/kmend/kmend/e2e/internal/suite"
)

// A fitEdit is a change to one record of each batch of one partition.
type fitEdit struct {
	name   string
	target float64  // the share that must stay in place at default levels
	flags  []string // name the plugin, or else
	field  string   // this field's text is masked as a secret
	apply  func(value []byte) []byte
}

const (
	escapedNUL = `\u0000`
	// oneLarge, as the size of a batch, stands for one large, repetitive record.
	oneLarge = -1
)

var (
	fitSizes = []int{1, 5, 50, 500, oneLarge}
	fitEdits = []fitEdit{
		{name: "blank value", target: 1, flags: []string{"--updater", "destroy-value"}, apply: func(v []byte) []byte { return fill(v, '*') }},
		maskEdit("mask 32 bytes", 1, "token"),
		maskEdit("mask 8 bytes", 0.999, "pin"),
		{name: "strip NUL", target: 0.999, flags: []string{"--updater", "strip-null"}, apply: func(v []byte) []byte {
			v = bytes.Replace(v, []byte(escapedNUL), nil, 1)
			return slices.Insert(v, len(v)-1, fill([]byte(escapedNUL), ' ')...)
		}},
	}
)

func maskEdit(name string, target float64, field string) fitEdit {
	return fitEdit{name: name, target: target, field: field, apply: func(v []byte) []byte {
		return bytes.ReplaceAll(v, eventField(v, field), fill(eventField(v, field), '*'))
	}}
}

func eventField(value []byte, name string) []byte {
	_, rest, _ := bytes.Cut(value, []byte(`"`+name+`":"`))
	text, _, _ := bytes.Cut(rest, []byte(`"`))
	return text
}

func isFitTarget(r kafka.Record) bool { return bytes.Contains(r.Value, []byte(escapedNUL)) }

// A fitOutcome is what became of one edited compressed batch.
type fitOutcome struct {
	fitSource
	edit, records     int
	inPlace, switched bool
}

// measureFit produces batches, edits them, and has Kafka's classes and
// librdkafka read back that each is either edited exactly or left as it was.
func measureFit(t testing.TB, counts map[int]int, seed uint64) (outcomes []fitOutcome) {
	t.Helper()
	suite.Need(t, "java", "javac", "kcat")
	broker := kafka.New(t, kafka.Options{})
	broker.Start(t)
	produceEvents(t, broker, counts, seed)
	broker.Stop(t)
	before, err := kafka.Dump(t, broker.LogDir)
	suite.Must(t, err)

	left := 0
	for i := range fitEdits {
		left += rewriteTargets(t, broker.LogDir, int32(i), before)
	}
	after, err := kafka.Dump(t, broker.LogDir)
	suite.Must(t, err)
	if len(after) != len(before) {
		t.Fatalf("%d records on disk, want %d", len(after), len(before))
	}

	sources, sizes := map[string]fitSource{}, map[kafka.Place]int{}
	for _, s := range fitSources() {
		sources[s.topic()] = s
	}
	for _, s := range before {
		if sizes[s.Place]++; len(s.Value) > 100_000 {
			sizes[s.Place] = oneLarge
		}
	}
	var want []kafka.Record
	for i, was := range before {
		is, expected := after[i], was.Record
		if is.Position != was.Position || is.BatchSize != was.BatchSize || is.Codec != was.Codec && is.Codec != "gzip" {
			t.Fatalf("a batch moved:\n was %+v\n  is %+v", was.Place, is.Place)
		}
		if isFitTarget(was.Record) {
			changed := !is.Equal(was.Record)
			if changed {
				expected.Value = fitEdits[was.Partition].apply(was.Value)
			} else {
				left--
			}
			if was.Codec != "none" { // some clients do not compress what would not shrink
				outcomes = append(outcomes, fitOutcome{sources[was.Topic], int(was.Partition), sizes[was.Place], changed, is.Codec != was.Codec})
			}
		}
		if want = append(want, expected); !is.Equal(expected) {
			t.Fatalf("Kafka's classes:\n got %v\nwant %v", is.Record, expected)
		}
	}
	if left != 0 {
		t.Fatalf("the summaries' count of records left is off by %d", left)
	}

	broker.StartWithRecovery(t)
	var served []kafka.Record
	for topic := range sources {
		records, err := broker.KcatConsume(t, topic)
		suite.Must(t, err)
		served = append(served, records...)
	}
	broker.Stop(t)
	kafka.Same(t, "kcat", served, want)
	return outcomes
}

// rewriteTargets applies a partition's edit, and returns the number of records
// that kmend says it left.
func rewriteTargets(t testing.TB, logDir string, partition int32, stored []kafka.Stored) int {
	t.Helper()
	e := fitEdits[partition]
	var keys, secrets []byte
	for _, s := range stored {
		if s.Partition == partition && isFitTarget(s.Record) {
			keys, secrets = fmt.Appendf(keys, "%s\n", s.Key), fmt.Appendf(secrets, "%s\n", eventField(s.Value, e.field))
		}
	}
	file := func(content []byte) string {
		path := filepath.Join(t.TempDir(), "list")
		suite.Must(t, os.WriteFile(path, content, 0o600))
		return path
	}
	args := append([]string{"rewrite", "--json", "--data-dir", logDir, "--topic-regex", "fit-.*",
		"--partition", fmt.Sprint(partition), "--key-file", file(keys)}, e.flags...)
	if e.field != "" {
		args = append(args, "--secret-file", file(secrets))
	}
	result := kmend.Run(t, kmend.AnyCode, args...)
	if result.Code != 0 && result.Code != 4 {
		t.Fatalf("%s: %v", e.name, result)
	}
	return result.Summary().Left
}

// fitShares counts an edit's batches: all, those in place, and those in place
// in their own codec.
func fitShares(outcomes []fitOutcome, edit int, keep func(fitOutcome) bool) (all, inPlace, ownCodec float64) {
	for _, o := range outcomes {
		if o.edit != edit || !keep(o) {
			continue
		}
		if all++; o.inPlace {
			inPlace++
			if !o.switched {
				ownCodec++
			}
		}
	}
	return all, inPlace, ownCodec
}

func atDefaultLevel(o fitOutcome) bool { return o.level == 0 }

func printFit(out io.Writer, outcomes []fitOutcome) {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	defer w.Flush()
	fmt.Fprint(w, "Percent of edited batches in place: in their own codec / with the switch to gzip (batches)\n\n")
	for _, e := range fitEdits {
		fmt.Fprint(w, "\t", e.name)
	}
	row := func(name string, keep func(fitOutcome) bool) {
		fmt.Fprint(w, "\n", name)
		for i := range fitEdits {
			all, inPlace, ownCodec := fitShares(outcomes, i, keep)
			fmt.Fprintf(w, "\t%.2f / %.2f (%.0f)", 100*ownCodec/all, 100*inPlace/all, all)
		}
	}
	row("default levels", atDefaultLevel)
	for _, codec := range kafka.Codecs[1:] {
		row("  "+codec, func(o fitOutcome) bool { return atDefaultLevel(o) && o.codec == codec })
	}
	for _, size := range fitSizes {
		name := "  batches of " + strconv.Itoa(size)
		if size == oneLarge {
			name = "  one large record"
		}
		row(name, func(o fitOutcome) bool { return atDefaultLevel(o) && o.records == size })
	}
	row("high levels", func(o fitOutcome) bool { return !atDefaultLevel(o) })
	for _, s := range fitSources() {
		if s.level != 0 {
			row(fmt.Sprintf("  %s %d, %s", s.codec, s.level, s.client), func(o fitOutcome) bool { return o.fitSource == s })
		}
	}
	fmt.Fprintln(w)
}

// BenchmarkFit measures the share of edited batches that keep their length.
// Each iteration adds other records. "make bench-fit" runs it.
func BenchmarkFit(b *testing.B) {
	var outcomes []fitOutcome
	for seed := uint64(1); b.Loop(); seed++ {
		outcomes = append(outcomes, measureFit(b, map[int]int{1: 100, 5: 50, 50: 8, 500: 1, oneLarge: 2}, seed)...)
	}
	printFit(os.Stdout, outcomes)
	for i, e := range fitEdits {
		if all, inPlace, _ := fitShares(outcomes, i, atDefaultLevel); all == 0 || inPlace < e.target*all {
			b.Errorf("%s: %.0f of %.0f batches stay in place, want %.1f%%", e.name, inPlace, all, 100*e.target)
		}
	}
}

func TestEditedBatchesOfEveryClientStayInPlace(t *testing.T) {
	outcomes := measureFit(t, map[int]int{1: 4, 5: 2, 50: 1, 500: 1}, 0)
	for i, e := range fitEdits {
		for _, s := range fitSources() {
			if all, _, _ := fitShares(outcomes, i, func(o fitOutcome) bool { return o.fitSource == s }); all == 0 {
				t.Errorf("%s: %+v wrote no compressed batch", e.name, s)
			}
		}
		// kcat stamps records with the time, so its batches differ from run to run.
		allowed := 0.0
		if e.target < 1 {
			allowed = 1
		}
		if all, inPlace, _ := fitShares(outcomes, i, atDefaultLevel); inPlace < all-allowed {
			t.Errorf("%s: %.0f of %.0f batches stay in place", e.name, inPlace, all)
		}
	}
}
