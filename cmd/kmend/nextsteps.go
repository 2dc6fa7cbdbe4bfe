package main

// What a run advises the user to do next. A pipe gets every step that fits the
// result, and a terminal only the first.

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kmend/kmend/host"
	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/internal/findings"
	"github.com/kmend/kmend/internal/plural"
	"github.com/kmend/kmend/internal/selection"
	"github.com/kmend/kmend/internal/topicname"
	"github.com/kmend/kmend/offline"
)

const outOfReach = "kmend cannot reach copies in backups, disk snapshots, tiered storage, mirrored clusters or consumers' own stores."

// step is one piece of advice, in two wordings. It is not shown where its wording is empty.
type step struct {
	inPipe, onTerminal string
}

// toRun words a step for a terminal. The command has a line to itself, so that it is easy to copy.
func toRun(text string, command commandLine) string { return text + ":\n  " + command.String() }

// request is what the user asked of a run, which decides what its summary advises.
type request struct {
	selector *selection.Selector
	// steps are those of the plugins that the user named. Without any, a rewrite masks the secrets.
	steps []host.Step
	typed commandLine
}

// searched reports whether a match is something to be mended.
func (r request) searched() bool {
	return len(r.steps) > 0 || r.selector.Secrets() != nil || r.selector.IDs() != nil
}

// command is the typed one for another time or place, where a time such as 7d would select other records.
func (r request) command() commandLine { return r.typed.withAbsoluteTimes(r.selector) }

// onAnyBroker allows for a broker that has no replica of a selected partition.
func (r request) onAnyBroker(command commandLine) commandLine {
	spec := r.selector.Spec()
	if len(spec.Topics) > 0 || spec.TopicRegex != "" || len(spec.Partitions) > 0 {
		return command.with("--missing-ok")
	}
	return command
}

// printSteps takes the steps with the most urgent first.
func (p *printer) printSteps(steps []step) {
	heading := "\nNext:\n"
	for _, s := range steps {
		switch {
		case p.onTerminal && s.onTerminal != "":
			p.out.printf("\nNext: %s\n", s.onTerminal)
			return
		case !p.onTerminal && s.inPipe != "":
			p.out.printf("%s  - %s\n", heading, s.inPipe)
			heading = ""
		}
	}
}

// hasProblem reports whether the run had a problem of any of the reasons.
func (p *printer) hasProblem(reasons ...findings.Reason) bool {
	return slices.ContainsFunc(reasons, func(r findings.Reason) bool { return p.result.Facts.Problems[r] > 0 })
}

func correctPathStep() step {
	const text = "Correct the path and run again. If records lack it rightly, add --absent-ok with that path."
	return step{inPipe: text, onTerminal: text}
}

// settleStep is for a terminal after an incomplete run. It is empty after any other.
func (p *printer) settleStep(r request) step {
	switch {
	case p.hasProblem(findings.BadCRC, findings.Corrupt, findings.Truncated) && r.typed.has("data-dir", "broker-config"):
		verify := r.typed.as("verify").only("data-dir", "broker-config")
		return step{onTerminal: toRun("Some batches are damaged, and were not read. To list all damage on this broker, run", verify)}
	case len(p.result.Facts.Problems) > 0:
		return step{onTerminal: "Settle the problems above, and run the command again."}
	}
	return step{}
}

// rewriteFor returns the command that mends the matches in some topics. It reports false if no rewrite may.
func (r request) rewriteFor(matched []string) (commandLine, bool) {
	// Most plugins would ruin the binary records of Kafka's own topics, so kmend
	// offers to rewrite one only to mask a secret, or if the user named it.
	writable := slices.DeleteFunc(slices.Clone(matched), func(topic string) bool {
		return topic == topicname.Metadata || topicname.Internal(topic) && len(r.steps) > 0 && !r.selector.Names(topic)
	})
	if len(writable) == 0 {
		return commandLine{}, false
	}
	command := r.command().as("rewrite")
	if r.selector.IDs() != nil && !command.has("pseudonym-key-file") {
		command = command.with("--pseudonym-key-file", "pseudonym.key")
	}
	if r.selector.Everything() { // a rewrite refuses that in a pipe
		return command.withTopics(writable, ""), true
	}

	// A rewrite takes Kafka's own topics only by name, and only with --allow-internal.
	spec := r.selector.Spec()
	internal := slices.DeleteFunc(writable, func(topic string) bool { return !topicname.Internal(topic) })
	named := selection.Distinct(slices.Concat(spec.Topics, internal))
	if !slices.ContainsFunc(named, topicname.Internal) {
		return command, true
	}
	named = slices.DeleteFunc(named, func(topic string) bool { return topic == topicname.Metadata })
	regex := spec.TopicRegex
	if len(spec.Topics) == 0 && regex == "" {
		regex = ".*" // naming one topic must not leave out the others, which may hold matches on other brokers
	}
	command = command.withTopics(named, regex)
	if slices.ContainsFunc(named, topicname.Internal) {
		command = command.with("--allow-internal")
	}
	return command, true
}

const internalTopicWarning = "The rewrite below covers Kafka's own topics, which the broker must still be able to parse."

// mendSteps follow a scan that found something to mend. place says which log dirs
// the rewrite is to run on, and leadIn is the text before that command.
func (p *printer) mendSteps(r request, leadIn string, place func(commandLine) commandLine) []step {
	steps := p.chanceSteps(r)
	onTerminal := leadIn
	rotate := ""
	if len(r.selector.Spec().Secrets) > 0 || p.detectedSecret() {
		const text = "If it is a credential, rotate it first: anyone may have read it by now."
		steps = append(steps, step{inPipe: text})
		rotate = text + "\n"
	}
	if command, ok := r.rewriteFor(matchedTopics(p.result)); ok {
		if command.has("allow-internal") {
			steps = append(steps, step{inPipe: internalTopicWarning})
			onTerminal = internalTopicWarning + "\n" + onTerminal
		}
		command = place(command)
		steps = append(steps, step{inPipe: leadIn + ": " + command.String(), onTerminal: rotate + toRun(onTerminal, command)})
	}
	if p.result.Topics[topicname.Metadata].Matched > 0 && len(r.steps) == 0 {
		const text = "The cluster's metadata holds a match, and is never written: change or delete that setting."
		steps = append(steps, step{inPipe: text, onTerminal: rotate + text})
	}
	return steps
}

// dumpStep is for a terminal, after a scan that only selected records.
func dumpStep(r request) step {
	return step{onTerminal: toRun("To see what these records hold, run", r.command().as("dump").with("--decode"))}
}

// otherBrokersSteps end the steps of a run on a disk. On a terminal, first is what comes before the other brokers.
func (p *printer) otherBrokersSteps(s offline.Summary, r request, first, why string) []step {
	command := r.onAnyBroker(r.command())
	if !command.has("receipt") && s.OtherBrokers != nil {
		command = command.with("--receipt", "receipt.json")
	}
	var others step
	switch {
	case s.OtherBrokers == nil:
		others.inPipe = "Do the same on every other broker that holds these partitions. " + why + "."
		others.onTerminal = first + toRun("On every other broker that holds these partitions, run", command)
	case len(s.OtherBrokers) == 0:
		return []step{{inPipe: "No other broker holds these partitions."}, {inPipe: outOfReach}}
	default:
		others.inPipe = "Do the same on these brokers, with --receipt, and join the files with kmend receipts. " + why + "."
		var ids []int32
		for _, b := range s.OtherBrokers {
			ids = append(ids, b.ID)
			others.inPipe += "\n      " + describeBroker(b)
		}
		brokers := "brokers "
		if len(ids) == 1 {
			brokers = "broker "
		}
		others.onTerminal = first + toRun("Run this on "+brokers+explain.Some(ids)+", and join all receipts with kmend receipts", command)
	}
	if p.readWholeLogDirs() {
		others.inPipe += "\n      The command there: " + command.String()
	} else {
		others.onTerminal = "" // the files that the command names are this broker's alone
	}
	return []step{others, {inPipe: outOfReach}}
}

func describeBroker(b offline.Broker) string {
	holds := plural.Count(b.Selected, "selected partition", "selected partitions")
	if len(b.Affected) > 0 {
		holds += "; affected: " + explain.Some(b.Affected)
	}
	return explain.Text(strings.TrimSuffix(fmt.Sprintf("broker %d (%s)", b.ID, b.Host), " ()") + ": " + holds)
}

// copiesStep is the last on a terminal, when nothing is left for kmend to do.
func copiesStep() step {
	return step{onTerminal: "Look for copies in backups, snapshots, mirrored clusters and consumers' own stores."}
}
