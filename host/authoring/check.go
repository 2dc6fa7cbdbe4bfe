package authoring

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/kmend/kmend/host"
	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/sdk/wire"
)

// Verdict is the outcome of one check.
type Verdict string

// The verdicts. Only Fail breaks a rule; Yes, No and Unknown answer a question.
const (
	Pass    Verdict = "pass"
	Fail    Verdict = "fail"
	Skipped Verdict = "skipped"
	Yes     Verdict = "yes"
	No      Verdict = "no"
	Unknown Verdict = "unknown"
)

// Finding is one check of one plugin.
type Finding struct {
	Plugin string `json:"plugin"`
	// Check is starts, shared_memory, inline, records, deterministic, same_size or idempotent.
	Check   string  `json:"check"`
	Verdict Verdict `json:"verdict"`
	Message string  `json:"message"`
}

// Check runs each plugin of the binary at o.Updater over the samples and over
// records that plugins tend to overlook. o.Select narrows that to one.
func Check(ctx context.Context, o host.Options, samples []host.Record, report func(Finding)) error {
	plugins, err := host.Installed(ctx, o)
	if err != nil {
		if ctx.Err() == nil {
			report(Finding{Check: "starts", Verdict: Fail, Message: err.Error()})
		}
		return ctx.Err()
	}
	selected := o.Select
	if selected != "" {
		chain, err := host.Open(ctx, o) // it finds the plugin by any of its names
		if err != nil {
			return err
		}
		selected = chain.Steps()[0].Plugin
		_ = chain.Close() // checked below
	}
	for _, p := range plugins {
		if selected != "" && p.Name != selected {
			continue
		}
		c := checker{options: o, plugin: p, report: report, samples: len(samples)}
		c.options.Select = p.Name
		for i, sample := range samples {
			c.names, c.records = append(c.names, fmt.Sprint("record ", i+1, " of --records")), append(c.records, sample)
		}
		for _, probe := range wire.Probes() {
			c.names, c.records = append(c.names, probe.Name), append(c.records, probe.Record)
		}
		if c.run(ctx); ctx.Err() != nil {
			return ctx.Err()
		}
	}
	return nil
}

type checker struct {
	options host.Options
	plugin  host.Declaration
	report  func(Finding)
	names   []string
	records []host.Record
	samples int // how many of the records, from the first, the user gave
}

func (c *checker) say(check string, verdict Verdict, format string, args ...any) {
	c.report(Finding{c.plugin.Name, check, verdict, fmt.Sprintf(format, args...)})
}

// pass mends records in a new process, together or one by one from the last. The chain gets
// the sources first, so that it knows the provisional ids of the schemas that it derives from them.
func (c *checker) pass(ctx context.Context, transport string, records []host.Record, together bool, sources ...host.Record) (results []Result, err error) {
	o := c.options
	o.Config = maps.Clone(o.Config)
	o.Config["plugin.transport"], o.Config["tasks.max"] = transport, "1"
	chain, err := host.Open(ctx, o)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, chain.Close()) }()
	var restarted atomic.Bool
	chain.Observe(func(call host.Call) { restarted.CompareAndSwap(false, call.Restart) })
	if _, err := chain.Mend(ctx, sources); err != nil {
		return nil, err
	}
	if together {
		results, err = mend(ctx, chain, records)
	}
	for i := len(records) - 1; i >= 0 && !together; i-- {
		one, err := mend(ctx, chain, records[i:i+1])
		if err != nil {
			return nil, fmt.Errorf("given %s: %w", c.names[i], err)
		}
		results = append(results, one...)
	}
	if !together {
		slices.Reverse(results)
	}
	if err == nil && restarted.Load() {
		err = errors.New("it crashed or hung once, and not when it was tried again; the warning above has the cause")
	}
	return results, err
}

func (c *checker) run(ctx context.Context) {
	first, err := c.pass(ctx, "inline", c.records, false)
	if errors.Is(err, explain.ErrUsage) {
		c.say("starts", Skipped, "%v\ngive it settings with --set, and name it with --updater if the binary serves several", err)
		return
	} else if err != nil {
		c.say("inline", Fail, "%v", err)
		return
	}
	count := func(action host.Action) int {
		return len(slices.DeleteFunc(slices.Clone(first), func(r Result) bool { return r.Action != action }))
	}
	var why string
	if count(host.Failed) > 0 {
		why = "; some of the check's own records are malformed on purpose, and a plugin may fail those"
	}
	c.say("inline", Pass, "answered for %d records: %d changed, %d dropped, %d failed%s", len(first), count(host.Changed), count(host.Dropped), count(host.Failed), why)
	if c.samples > 0 && !slices.ContainsFunc(first[:c.samples], func(r Result) bool { return r.Action != host.Failed }) {
		c.say("records", Fail, "it failed every record of --records, the first with: %s\ncheck its settings, and the converter for these records", first[0].Reason)
	}
	c.compare(ctx, "deterministic", "inline", first, "the same results in another order, in one frame and in a new process")
	if c.plugin.SharedMemory {
		c.compare(ctx, "shared_memory", "auto", first, "the same results as inline")
	}
	if count(host.Changed)+count(host.Dropped) == 0 {
		const why = "it changed no record; give some that it mends with --records"
		c.say("same_size", Unknown, why)
		c.say("idempotent", Unknown, why)
		return
	}
	if i := slices.IndexFunc(first, func(r Result) bool { return r.misfit() != "" }); i >= 0 {
		c.say("same_size", No, "given %s, %s; on disk such records are refused", c.names[i], first[i].misfit())
	} else {
		c.say("same_size", Yes, "each result could be written on disk")
	}
	c.secondPass(ctx, first)
}

func (c *checker) compare(ctx context.Context, check, transport string, first []Result, success string) {
	again, err := c.pass(ctx, transport, c.records, true)
	if err != nil {
		c.say(check, Fail, "%v", err)
		return
	}
	for i := range first {
		if first[i].Action != again[i].Action || !wire.Same(&first[i].After, &again[i].After) {
			c.say(check, Fail, "given %s again, it gave another result; that must depend on the record and the settings alone", c.names[i])
			return
		}
	}
	c.say(check, Pass, "%s", success)
}

func (c *checker) secondPass(ctx context.Context, first []Result) {
	mended := make([]host.Record, len(first))
	var sources []host.Record
	for i := range first {
		mended[i] = first[i].After
		if first[i].newSchema {
			sources = append(sources, first[i].Before)
		}
	}
	second, err := c.pass(ctx, "inline", mended, true, sources...)
	if err != nil {
		c.say("idempotent", Fail, "on its own results: %v", err)
		return
	}
	for i := range first {
		if first[i].Action == host.Changed && second[i].Action != 0 {
			c.say("idempotent", No, "a second pass does not leave its result for %s alone, so never run it twice over the same records", c.names[i])
			return
		}
	}
	c.say("idempotent", Yes, "a second pass changes nothing")
}
