package stream

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kmend/kmend/host"
	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/internal/findings"
	"github.com/kmend/kmend/internal/selection"
	"github.com/kmend/kmend/internal/wiring"
)

const (
	copyOthers   = false
	onlySelected = true
)

// heard is what a run's listener heard. Read it once the run has ended.
type heard struct {
	matches  []findings.Match
	problems []findings.Problem
	facts    findings.Facts
	// outOfSight is what the verdict says nothing of.
	outOfSight []string
}

// selects gives the next run a selection, as the command does.
func (r *rig) selects(spec selection.Spec, only bool) *heard {
	r.Helper()
	selector, err := selection.New(spec, time.Now())
	r.must(err)
	h := new(heard)
	wiring.Attach(&r.options, wiring.Parts{Selector: selector, OnlySelected: only, Listener: findings.Listener{
		OnMatch:   func(m findings.Match) { h.matches = append(h.matches, m) },
		OnProblem: func(p findings.Problem) { h.problems = append(h.problems, p) },
		OnResult: func(result findings.Result) {
			h.facts = result.Facts
			h.outOfSight = result.OutOfSight
		},
	}})
	return h
}

func (r *rig) expectVerdict(h *heard, verdict findings.Verdict, code int, counts findings.StreamCounts, reasons ...findings.Reason) {
	r.Helper()
	var got []findings.Reason
	for _, p := range h.problems {
		got = append(got, p.Reason)
	}
	if h.facts.Verdict() != verdict || h.facts.ExitCode() != code || h.facts.StreamCounts() != counts || !slices.Equal(got, reasons) {
		r.Errorf("got %s, exit %d, %+v, %v\nwant %s, exit %d, %+v, %v",
			h.facts.Verdict(), h.facts.ExitCode(), h.facts.StreamCounts(), got, verdict, code, counts, reasons)
	}
}

func where(path, value string) selection.Spec {
	return selection.Spec{Where: []selection.Condition{{Path: path, Values: [][]string{{value}}}}}
}

// values returns records of a partition of "in".
func values(partition int32, texts ...string) []*kgo.Record {
	var records []*kgo.Record
	for _, text := range texts {
		records = append(records, &kgo.Record{Topic: "in", Partition: partition, Value: []byte(text)})
	}
	return records
}

func oneStep(each func(host.Record) *host.Outcome) fakeChain {
	return fakeChain{steps: []host.Step{{Plugin: "fake"}}, each: each}
}

// marking appends "!" to each value that it sees.
func marking() fakeChain {
	return oneStep(func(record host.Record) *host.Outcome {
		record.Value = append(slices.Clip(record.Value), '!')
		return changed(record)
	})
}

func withEachGuarantee(t *testing.T, partitions int32, test func(*rig)) {
	t.Run("at least once", func(t *testing.T) { test(newRig(t, partitions)) })
	t.Run("exactly once", func(t *testing.T) { test(newRig(t, partitions).exactlyOnce()) })
}

// Partitions 0 and 2 share a task, and so a call to the chain.
func TestOnlySelectedRecordsGoToThePlugins(t *testing.T) {
	spec := selection.Spec{Partitions: []int32{0, 2}, OffsetMin: new(int64(1)), Keys: []string{"0", "1", "3"}}
	prepare := func(r *rig) {
		r.produce(slices.Concat(numbered("in", 0, 0, 5), numbered("in", 1, 0, 5), numbered("in", 2, 0, 3))...)
		r.options.Chain = marking()
	}
	t.Run("the others are copied", func(t *testing.T) {
		withEachGuarantee(t, 3, func(r *rig) {
			prepare(r)
			h := r.selects(spec, copyOthers)
			r.runToEnd()
			r.expect("out", values(0, "0", "1!", "2", "3!", "4"), numbered("", 1, 0, 5), values(2, "0", "1!", "2"))
			r.expectCommitted(5, 5, 3)
			r.expectVerdict(h, findings.Clean, 0, findings.StreamCounts{Read: 13, Written: 13, Changed: 3, NotSelected: 10})
		})
	})
	t.Run("the others are left out", func(t *testing.T) {
		withEachGuarantee(t, 3, func(r *rig) {
			prepare(r)
			r.options.Chain = oneStep(func(record host.Record) *host.Outcome {
				if record.Offset == 3 {
					return &host.Outcome{Action: host.Dropped}
				}
				return nil
			})
			h := r.selects(spec, onlySelected)
			r.runToEnd()
			r.expect("out", values(0, "1"), values(2, "1"))
			r.expectCommitted(5, 5, 3)
			r.expectVerdict(h, findings.Clean, 0, findings.StreamCounts{Read: 13, Written: 2, Dropped: 1, LeftOut: 10})
		})
	})
}

func TestARetryOffersTheSelectedRecordAgain(t *testing.T) {
	r := newRig(t, 1)
	r.produce(numbered("in", 0, 0, 5)...)
	r.options.Config["errors.retry.timeout"] = "-1"
	r.options.Config["errors.retry.delay.max.ms"] = "10"
	var failed atomic.Bool
	r.options.Chain = oneStep(func(record host.Record) *host.Outcome {
		if record.Offset == 4 && !failed.Swap(true) {
			return &host.Outcome{Action: host.Failed, Retriable: true}
		}
		return marking().each(record)
	})
	r.selects(selection.Spec{Keys: []string{"2", "4"}}, copyOthers)
	r.runToEnd()
	r.expect("out", values(0, "0", "1", "2!", "3", "4!"))
}

func TestARecordInDoubtFails(t *testing.T) {
	const secret = "hunter2-hunter2"
	masksOnce := oneStep(func(record host.Record) *host.Outcome {
		if !bytes.Contains(record.Value, []byte("mask")) {
			return nil
		}
		record.Value = bytes.Replace(record.Value, []byte(secret), []byte("*"), 1)
		return changed(record)
	})
	secrets := selection.Spec{Secrets: []string{secret}}
	for name, c := range map[string]struct {
		spec         selection.Spec
		value        string
		timestamp    int64
		reason       findings.Reason
		stage, class string
	}{
		"undecodable":      {where("n", "1"), `{"n":` + secret, 1, findings.Undecodable, "VALUE_CONVERTER", "kmend"},
		"no timestamp":     {selection.Spec{Since: "1h"}, secret, -1, findings.NoTimestamp, "TRANSFORMATION", "kmend"},
		"secret untouched": {secrets, secret, 1, findings.SecretSurvives, "TRANSFORMATION", "kmend"},
		"secret half gone": {secrets, "mask " + secret + " " + secret, 1, findings.SecretSurvives, "TRANSFORMATION", "fake"},
	} {
		prepare := func(r *rig) []*kgo.Record {
			records := values(0, `{"n":0}`, c.value, `{"n":2}`)
			for _, record := range records {
				record.Timestamp = time.UnixMilli(1)
			}
			records[1].Timestamp = time.UnixMilli(c.timestamp)
			for _, record := range records {
				r.produce(record)
			}
			r.options.Chain = masksOnce
			return records
		}
		t.Run(name+" stops the stream", func(t *testing.T) {
			withEachGuarantee(t, 1, func(r *rig) {
				records := prepare(r)
				h := r.selects(c.spec, copyOthers)
				if _, err := r.runToError("offset 1"); strings.Contains(err.Error(), "hunter") {
					r.Errorf("the error quotes the record: %v", err)
				}
				r.expect("out", records[:1])
				r.expectCommitted(1)
				r.expectVerdict(h, findings.Failed, 1, findings.StreamCounts{Read: 2, Written: 1, NotSelected: 1, Failed: 1}, c.reason)
			})
		})
		t.Run(name+" is tolerated, and not just left out", func(t *testing.T) {
			withEachGuarantee(t, 1, func(r *rig) {
				records := prepare(r)
				r.options.Config["errors.tolerance"] = "all"
				r.options.Config["errors.retry.timeout"] = "-1" // no retry can help, so there must be none
				r.options.Config["errors.deadletterqueue.topic.name"] = "dead"
				r.options.Config["errors.deadletterqueue.context.headers.enable"] = "true"
				h := r.selects(c.spec, onlySelected)
				r.runToEnd()
				r.expect("out")
				r.expect("dead", records[1:2])
				r.expectCommitted(3)
				r.expectVerdict(h, findings.Tolerated, 0, findings.StreamCounts{Read: 3, LeftOut: 2, Failed: 1}, c.reason)
				headers := map[string]string{}
				for _, header := range r.read("dead")[0][0].Headers {
					headers[strings.TrimPrefix(header.Key, "__connect.errors.")] = string(header.Value)
				}
				if headers["stage"] != c.stage || headers["class.name"] != c.class || strings.Contains(fmt.Sprint(headers), "hunter") {
					r.Errorf("the dead letter has the headers %v", headers)
				}
			})
		})
	}
}

func TestAnUnselectedRecordThatTheOutputRefusesCountsOnce(t *testing.T) {
	r := newRig(t, 1)
	r.must(r.kafka.CreateTopic("out", 1, map[string]string{"max.message.bytes": "1000"}))
	r.produce(values(0, "a", strings.Repeat("b", 2000), "c")...)
	r.options.Config["errors.tolerance"] = "all"
	r.options.Chain = marking()
	h := r.selects(selection.Spec{OffsetMax: new(int64(0))}, copyOthers)
	r.runToEnd()
	r.expect("out", values(0, "a!", "c"))
	r.expectVerdict(h, findings.Tolerated, 0, findings.StreamCounts{Read: 3, Written: 2, Changed: 1, NotSelected: 1, Failed: 1}, findings.OutputRejected)
}

func TestADryRunUnderASelection(t *testing.T) {
	const secret = "hunter2-hunter2"
	r := newRig(t, 1)
	r.produce(values(0, `{"a":1}`, `{"`+secret+`":"x"}`, `{"b":2}`)...)
	r.options.DryRun = true
	r.options.Config["errors.tolerance"] = "all"
	r.options.Chain = oneStep(func(record host.Record) *host.Outcome {
		record.Value = []byte(`{"gone":"x"}`)
		return changed(record)
	})
	h := r.selects(selection.Spec{Secrets: []string{secret}}, onlySelected)
	r.runToEnd()
	r.expectVerdict(h, findings.Matches, 0, findings.StreamCounts{Read: 3, Changed: 1, LeftOut: 2})
	if len(h.matches) != 1 || h.matches[0].Offset != 1 || len(h.matches[0].Where) == 0 || strings.Contains(fmt.Sprint(h.matches), secret) {
		t.Errorf("got the matches %+v", h.matches)
	}

	// A record that would fail is no match, and tolerance does not excuse it.
	r.options.Chain = marking()
	h = r.selects(selection.Spec{Secrets: []string{secret}}, copyOthers)
	r.runToEnd()
	r.expectVerdict(h, findings.Incomplete, 4, findings.StreamCounts{Read: 3, NotSelected: 2, Failed: 1}, findings.SecretSurvives)
	if len(h.matches) != 0 || h.problems[0].Skipped {
		t.Errorf("got %+v and %+v", h.matches, h.problems)
	}
	r.expectCommitted(-1)
}

func TestAWhereThatMissesRecordsIsNotClean(t *testing.T) {
	for reason, spec := range map[findings.Reason]selection.Spec{
		findings.UnknownPath: where("curency", "EUT"), findings.OtherSpelling: where("currency", "eut"),
	} {
		counts := findings.StreamCounts{Read: 1, Written: 1, NotSelected: 1}
		t.Run(string(reason)+" at the end", func(t *testing.T) {
			r := newRig(t, 1)
			r.produce(values(0, `{"currency":"EUT"}`)...)
			r.options.Chain = marking()
			h := r.selects(spec, copyOthers)
			r.runToEnd()
			r.expectVerdict(h, findings.Incomplete, 4, counts, reason)

			t.Log("a resumed run that reads no value has nothing to say")
			r.produce(&kgo.Record{Topic: "in"})
			h = r.selects(spec, copyOthers)
			run := r.start()
			_, err := run.wait()
			r.must(err)
			r.expectVerdict(h, findings.Clean, 0, counts)
			if strings.Contains(run.log.String(), "level=WARN") {
				t.Error("the resumed run warns")
			}
		})
		t.Run(string(reason)+" while it runs", func(t *testing.T) {
			r := newRig(t, 1)
			r.produce(values(0, `{"currency":"EUT"}`)...)
			r.options.Chain = marking()
			r.options.UntilEnd = false
			h := r.selects(spec, copyOthers)
			log := &logWatcher{text: "reason=" + string(reason)}
			r.options.Logger = slog.New(slog.NewTextHandler(log, nil))
			ctx, stop := context.WithCancel(t.Context())
			defer stop()
			ended := make(chan error, 1)
			go func() {
				_, err := runWith(ctx, r.options, r.timing)
				ended <- err
			}()
			r.await("the log has the warning", log.seen.Load)
			stop()
			r.must(<-ended)
			r.expectVerdict(h, findings.Incomplete, 4, counts, reason)
		})
	}
}

// logWatcher notes that a log's line had a text.
type logWatcher struct {
	text string
	seen atomic.Bool
}

func (w *logWatcher) Write(line []byte) (int, error) {
	if bytes.Contains(line, []byte(w.text)) {
		w.seen.Store(true)
	}
	return len(line), nil
}

func TestAStreamThatIsStoppedBeforeItStarts(t *testing.T) {
	r := newRig(t, 1)
	ctx, stop := context.WithCancel(t.Context())
	stop()
	r.options.Chain = nil
	for untilEnd, code := range map[bool]int{true: 4, false: 0} {
		r.options.UntilEnd = untilEnd
		h := r.selects(selection.Spec{}, copyOthers)
		if _, err := runWith(ctx, r.options, r.timing); err != nil || h.facts.ExitCode() != code {
			t.Errorf("with UntilEnd %t, got %v and exit %d", untilEnd, err, h.facts.ExitCode())
		}
	}
}

func TestSelectionsThatAreWrongUsage(t *testing.T) {
	r := newRig(t, 2, kfake.SeedTopics(1, "orders", "other"))
	r.options.Config["topics"] = "in,orders"
	r.options.Config["output.topic"] = "out.${topic}"
	refuses := func(spec selection.Spec, only bool, texts ...string) {
		t.Helper()
		r.selects(spec, only)
		if _, err := r.runToError(texts...); !errors.Is(err, explain.ErrUsage) {
			t.Errorf("%v is no wrong usage", err)
		}
	}
	refuses(where("a", "b"), copyOthers, "would do nothing", "--updater", "--only-selected")
	refuses(selection.Spec{MissingOK: true}, onlySelected, "needs a selection")
	refuses(selection.Spec{Topics: []string{"ordres"}}, onlySelected, `"ordres"`, `"orders"`, "--missing-ok")
	refuses(selection.Spec{Topics: []string{"other"}}, onlySelected, `"other"`, "--from")
	refuses(selection.Spec{TopicRegex: "ord"}, onlySelected, "whole name")
	refuses(selection.Spec{Topics: []string{"orders"}, Partitions: []int32{1}}, onlySelected, "partition 1")
	r.options.Sink = host.Config{"name": "sink"}
	refuses(where("a", "b"), onlySelected, "--for-sink")
	if r.kafka.PartitionInfos("out.in") != nil {
		t.Error("a refused run has created an output")
	}

	r.options.Sink = nil
	r.produce(slices.Concat(numbered("in", 0, 0, 2), numbered("orders", 0, 0, 2))...)
	r.options.Chain = marking()
	r.selects(selection.Spec{Topics: []string{"orders", "later"}, MissingOK: true}, copyOthers)
	r.runToEnd()
	r.expect("out.in", values(0, "0", "1"))
	r.expect("out.orders", values(0, "0!", "1!"))
}

func TestUnselectedRecordsKeepTheirTopicBesideARouter(t *testing.T) {
	spec := selection.Spec{OffsetMax: new(int64(1))}
	prepare := func(t *testing.T, to string, only bool) *rig {
		r := newRig(t, 1)
		r.produce(numbered("in", 0, 0, 4)...)
		r.options.Config["output.topic"] = to
		r.options.Chain = routeFrom(0, "routed")
		r.selects(spec, only)
		return r
	}
	t.Run("their output is created", func(t *testing.T) {
		r := prepare(t, "out.${topic}", copyOthers)
		r.runToEnd()
		r.expect("out.routed", numbered("", 0, 0, 2))
		r.expect("out.in", numbered("", 0, 2, 4))
	})
	t.Run("a loop is refused before anything is written", func(t *testing.T) {
		r := prepare(t, "${topic}", copyOthers)
		if _, err := r.runToError("not selected keep their topic", "loop"); !errors.Is(err, explain.ErrRefused) || r.size("routed") != 0 {
			t.Errorf("got %v, and %d routed records", err, r.size("routed"))
		}
	})
	t.Run("left out, they cannot loop", func(t *testing.T) {
		r := prepare(t, "${topic}", onlySelected)
		r.runToEnd()
		r.expect("routed", numbered("", 0, 0, 2))
		r.expect("in", numbered("", 0, 0, 4))
	})
}
