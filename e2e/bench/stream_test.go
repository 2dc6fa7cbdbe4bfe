package bench

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/kmend/kmend/e2e/internal/kafka"
	"github.com/kmend/kmend/e2e/internal/kmend"
	"github.com/kmend/kmend/e2e/internal/proc"
	"github.com/kmend/kmend/e2e/internal/suite"
)

const (
	perRecord = "CPU µs a record"
	perSecond = "thousand records a second"
	// warmUp is the runs of the usual size after which Connect's cost has stopped falling.
	warmUp = 3
)

var stripNull = []string{"--updater", "strip-null"}

func compare(b *testing.B, work, peer, unit string, ours, theirs []streamed, of func(streamed) float64, g goal) {
	report(b, figure{work, peer, unit, median(ours, of), median(theirs, of), g})
}

func BenchmarkStreamBesideConnect(b *testing.B) {
	broker := startBroker(b)
	plain, lz4, zstd := load(b, broker, input{}), load(b, broker, input{codec: "lz4"}), load(b, broker, input{codec: "zstd"})
	masking := []job{newJob(broker, plain, row.masked), newJob(broker, lz4, row.masked), newJob(broker, zstd, row.masked)}
	worker := startConnect(b, broker, usualHeap, nil)
	for i := range warmUp {
		masking[i%len(masking)].warmConnect(b, worker)()
	}
	stripping := func(in input) func() streamed { return newJob(broker, in, row.cleaned).kmend(b, stripNull...) }
	compareStripping := func(name string, ours, theirs []streamed, cpu goal) {
		compare(b, "`strip-null`, "+name, "Connect", perRecord, ours, theirs, cpuEach, cpu)
		compare(b, "`strip-null`, "+name, "Connect", perSecond, ours, theirs, rateOf, timesAtLeast(3, 5))
	}

	r := inTurns(masking[0].warmConnect(b, worker), stripping(plain), masking[0].kmend(b, asProperties(maskNote)...))
	compareStripping("uncompressed", r[1], r[0], timesLess(8, 12))
	compare(b, "`MaskField`, which parses and changes every record", "Connect", perRecord, r[2], r[0], cpuEach, timesLess(3, 6))
	discard(b, broker, plain.topic)

	r = inTurns(masking[1].warmConnect(b, worker), stripping(lz4))
	compareStripping("lz4", r[1], r[0], timesLess(7, 10))
	discard(b, broker, lz4.topic)

	compareEditing(b, broker, worker)

	// Connect parses and compresses every record, dirty or not, so one figure of its serves both inputs.
	r = inTurns(masking[2].warmConnect(b, worker), stripping(zstd), stripping(load(b, broker, input{codec: "zstd", dirtyOneIn: 10_000})))
	compareStripping("zstd", r[1], r[0], timesLess(4.5, 7))
	compare(b, "`strip-null`, zstd, 0.01% dirty", "Connect", perRecord, r[2], r[0], cpuEach, timesLess(8, 15))

	// These come last, since further classes change what the JVM has compiled for MaskField.
	compareReshaping(b, broker, worker)
}

// compareEditing empties the note of one row in a hundred. Two conditions find the same rows. The
// host can search for the string of the first, and the second makes the plugin read every record.
func compareEditing(b *testing.B, broker *kafka.Broker, worker *kafka.Worker) {
	const small = 1000 // of up to 100,000 cents
	in := load(b, broker, input{format: func(r row) []byte {
		if r.cents < small {
			r.name = "guest checkout"
		}
		return r.json()
	}})
	fixing := newJob(broker, in, func(r row) row {
		if r.cents < small {
			return r.masked()
		}
		return r
	})
	editing := func(when string) func() streamed {
		return fixing.kmend(b, "--updater", "edit", "--set", "when="+when, "--set", `do=value.note = ""`)
	}
	r := inTurns(newJob(broker, in, row.masked).warmConnect(b, worker), editing(`value.name == "guest checkout"`), editing(fmt.Sprint("value.cents < ", small)))
	compare(b, "`edit` of 1%, chosen by a string", "Connect", perRecord, r[1], r[0], cpuEach, timesLess(4, 6))
	compare(b, "`edit` of 1%, chosen by a number's size", "Connect", perRecord, r[2], r[0], cpuEach, timesLess(4, 6))
	discard(b, broker, in.topic)
}

func BenchmarkStreamPartitions(b *testing.B) {
	broker := startBroker(b)
	few := newJob(broker, load(b, broker, input{}), row.cleaned).kmend(b, stripNull...)
	few() // warms the broker
	r := inTurns(few, newJob(broker, load(b, broker, input{partitions: 1000}), row.cleaned).kmend(b, stripNull...))
	compare(b, "`strip-null` on 1,000 partitions", "kmend, the same records on 4", perRecord, r[1], r[0], cpuEach, timesAtMost(1.5, 1.1))
}

func BenchmarkStreamFootprint(b *testing.B) {
	broker := startBroker(b)
	in := load(b, broker, input{records: records / 2})
	r := inTurns(newJob(broker, in, row.masked).coldConnect(b), newJob(broker, in, row.cleaned).kmend(b, stripNull...))
	compare(b, "Peak memory, all processes", "Connect, 256 MiB heap", "MiB", r[1], r[0], peakMemory, timesLess(4, 7))
	compare(b, "Launch to first record", "Connect, 256 MiB heap", "s", r[1], r[0], firstRecord, timesLess(10, 20))
}

func BenchmarkStreamVariants(b *testing.B) {
	broker := startBroker(b)
	in := load(b, broker, input{records: records / 2})
	usual := newJob(broker, in, row.cleaned)
	schemas := b.TempDir()
	suite.Must(b, os.WriteFile(filepath.Join(schemas, "1.avsc"), []byte(avroSchema), 0o644))

	contenders := []func() streamed{
		usual.kmend(b, stripNull...),
		newJob(broker, in, row.asItIs).kmend(b),
		usual.kmend(b, "--updater", "strip-null", "--exactly-once"),
		newJob(broker, load(b, broker, input{records: in.records, format: row.avro}), row.cleaned).kmend(b, "--updater", "strip-null", "--schema-dir", schemas),
		newJob(broker, load(b, broker, input{records: in.records, dirtyOneIn: 1}), row.cleaned).kmend(b, stripNull...),
	}
	for _, warmTheBroker := range contenders[:3] {
		warmTheBroker()
	}
	// These differences are small beside the noise of one run.
	r := takeTurns(2*runs-1, contenders)
	compare(b, "`strip-null`", "kmend, no plugin", perRecord, r[0], r[1], cpuEach, timesAtMost(1.15, 1.05))
	compare(b, "Exactly once", "kmend, at least once", perSecond, r[2], r[0], rateOf, timesAtLeast(0.8, 0.9))
	compare(b, "`strip-null` on Avro", "kmend on JSON", perRecord, r[3], r[0], cpuEach, timesAtMost(1.5, 1))
	compare(b, "`strip-null`, every record dirty", "kmend, 1% dirty", perRecord, r[4], r[0], cpuEach, timesAtMost(0, 0))
}

const pythonPlugin = `from dataclasses import dataclass

from kmend import Plugin, Record, serve


@dataclass
class Strip(Plugin, name="strip"):
    def mend(self, record: Record) -> None:
        if record.value is not None:
            record.value = record.value.replace(b"\\u0000", b"")


@dataclass
class StripNote(Plugin, name="strip-note", fields_of="value"):
    def mend(self, record: Record) -> None:
        record.value_fields.edit_strings("note", lambda text: text.replace("\0", ""))


@dataclass
class EmptyNote(Plugin, name="empty-note", fields_of="value"):
    def mend(self, record: Record) -> None:
        record.value_fields.set("note", "")


serve(Strip, StripNote, EmptyNote)
`

func BenchmarkStreamPython(b *testing.B) {
	suite.Need(b, "python3")
	project := filepath.Join(b.TempDir(), "strip")
	cmd := exec.Command("sh", "-ec", `"$0" plugin new strip --lang python; cd strip; python3 -m venv .venv; .venv/bin/pip install -r requirements.txt`,
		filepath.Join(kmend.Install(b), "kmend"))
	cmd.Dir = filepath.Dir(project)
	_, err := proc.Output(cmd)
	suite.Must(b, err)
	suite.Must(b, os.WriteFile(filepath.Join(project, "plugin.py"), []byte(pythonPlugin), 0o644))

	broker := startBroker(b)
	in := load(b, broker, input{records: records / 2})
	j := newJob(broker, in, row.cleaned)
	python := func(name string) []string { return []string{"--plugin-path", project, "--updater", name} }
	r := inTurns(j.kmend(b, stripNull...), j.kmend(b, python("strip")...), j.kmend(b, python("strip-note")...), newJob(broker, in, row.masked).kmend(b, python("empty-note")...))
	compare(b, "A Python plugin that strips NUL", "kmend, `strip-null`", perRecord, r[1], r[0], cpuEach, timesAtMost(0, 0))
	for i, work := range []string{"Python, visiting a field of every record", "Python, setting a field of every record"} {
		compare(b, work, "kmend, Python on bytes", perRecord, r[2+i], r[1], cpuEach, timesAtMost(0, 0))
		compare(b, work, "kmend, Python on bytes", perSecond, r[2+i], r[1], rateOf, timesAtLeast(0, 0))
	}
}

func BenchmarkGrowthStream(b *testing.B) {
	broker := startBroker(b)
	run := func(in input) func() streamed {
		return newJob(broker, load(b, broker, in), row.cleaned).kmend(b, stripNull...)
	}
	base := run(input{records: growthBase})
	base() // warms the broker
	r := inTurns(base, run(input{records: 10 * growthBase}),
		run(input{records: growthBase, partitions: 100}), run(input{records: 10 * growthBase, partitions: 1000}))
	seconds := func(s streamed) float64 { return s.cost.wall }
	for i, size := range []string{"ten times the records", "ten times the records, on 1,000 partitions"} {
		small, large := r[2*i], r[2*i+1]
		compare(b, "Stream, "+size, "kmend, a tenth of that", "s", large, small, seconds, timesAtMost(10, 10))
		report(b, figure{work: "Stream, " + size, unit: "peak MiB", ours: median(large, peakMemory), goal: under(256)})
	}
}
