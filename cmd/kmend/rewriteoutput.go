package main

import (
	"maps"
	"slices"
	"strings"

	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/internal/findings"
	"github.com/kmend/kmend/internal/selection"
	"github.com/kmend/kmend/offline"
)

func (p *printer) printRewriteSummary(s offline.Summary) {
	a := p.out
	if s.BatchesRecovered > 0 {
		a.printf("Finished the interrupted writing of %s.\n", counted(s.BatchesRecovered, "batch", "batches"))
	}
	p.printTopics(true)
	verb := "changed"
	if s.DryRun {
		verb = "would change"
	}
	a.printf("Visited %s in %s; %s %d, left %d.\n", counted(s.Visited, "record", "records"), counted(s.Partitions, "partition", "partitions"), verb, s.Changed, s.Left)
	if s.Resumed > 0 {
		a.printf("An earlier run had already changed %d more.\n", s.Resumed)
	}
	if s.BatchesSwitched > 0 {
		a.printf("To fit, switched to gzip: %s.\n", counted(s.BatchesSwitched, "batch", "batches"))
	}
	if s.SegmentsGrown > 0 {
		a.printf("To fit, rebuilt at a larger size: %s.\n", counted(s.SegmentsGrown, "segment", "segments"))
	}
	if s.RecordsBlanked > 0 {
		a.printf("To fit, blanked whole: the value of %s.\n", counted(s.RecordsBlanked, "record", "records"))
	}
	p.printShortfalls()
}

// printRemedies gives the commands that go further with what was left.
func (a *app) printRemedies(s offline.Summary, ifNoFit offline.NoFit, typed commandLine) {
	if s.Problems[offline.ReasonNoFit] > 0 && ifNoFit != offline.NoFitGrow {
		grow := typed.without("live", "live-timeout").with("--if-no-fit", "grow")
		a.printf("To rebuild the segments whose batches do not fit, with the broker stopped, run:\n  %s\n", grow)
	}
	if s.Problems[offline.ReasonKeyGuarded] > 0 {
		a.printf("Compaction deletes all but the newest of the records whose keys have become equal. To accept that, run:\n  %s\n", typed.with("--allow-key-change"))
	}
	if s.Problems[offline.ReasonBusy] > 0 {
		a.printf("Consumers read from a partition's leader. Move leadership to another broker, then run the same command again.\n")
	}
	for _, hold := range s.CleanerHolds {
		a.printCleanerHold(hold)
	}
}

func (p *printer) printAfterRewrite(s offline.Summary, spec selection.Spec, typed commandLine) {
	a := p.out
	if s.DryRun {
		a.printf("This was a dry run: nothing was written.\n")
		return
	}
	if s.Matched == 0 && len(s.OtherBrokers) == 0 {
		return
	}
	a.printf("\nNext:\n")
	if p.result.Facts.Verdict() != findings.Clean {
		a.printf("  - Settle the problems above: until then, this broker is not clean.\n")
	}
	if s.Matched > 0 && len(spec.Secrets)+len(spec.Regexes)+len(spec.Where) > 0 {
		a.printf("  - Confirm that nothing is left: %s\n", typed.as("scan").without("updater", "set", "plugin-path", "plugin-timeout").without(unneededFormatFlags(spec)...))
	}
	if !s.BrokerRunning {
		a.printf("  - Start this broker, and let its replicas catch up.\n")
	}
	a.printOtherBrokers(s, "A replica that keeps the old records serves them when it leads")
}

// unneededFormatFlags are those that a confirming scan does without. They may name
// plugins, which would narrow it, and only --where has to decode records.
func unneededFormatFlags(spec selection.Spec) []string {
	if len(spec.Where) > 0 {
		return nil
	}
	return []string{"config", "property", "command-config", "schema-registry", "schema-dir"}
}

func (a *app) printCleanerHold(h offline.CleanerHold) {
	pairs := func(settings map[string]string) string {
		var list []string
		for _, key := range slices.Sorted(maps.Keys(settings)) {
			list = append(list, key+"="+settings[key])
		}
		return strings.Join(list, ",")
	}
	alter := []string{"kafka-configs.sh", "--bootstrap-server", "HOST:PORT", "--alter", "--entity-type", "topics", "--entity-name", h.Topic}
	undo := slices.Clone(alter)
	if len(h.Restore) > 0 {
		undo = append(undo, "--add-config", pairs(h.Restore))
	}
	if len(h.Delete) > 0 {
		undo = append(undo, "--delete-config", strings.Join(h.Delete, ","))
	}
	a.printf("To hold cleaning off topic %s, run this, and then the rewrite again:\n  %s\nWhen all brokers are done, undo it:\n  %s\n", explain.Text(h.Topic),
		explain.Text(explain.Command(append(alter, "--add-config", pairs(h.Set))...)), explain.Text(explain.Command(undo...)))
}
