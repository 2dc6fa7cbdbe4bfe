package purge

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kmend/kmend/host"
	"github.com/kmend/kmend/internal/findings"
	"github.com/kmend/kmend/internal/receipt"
	"github.com/kmend/kmend/internal/selection"
	"github.com/kmend/kmend/internal/served"
	"github.com/kmend/kmend/stream/internal/replace"
)

// masking drops the records with the key "spam", and masks the others.
type masking struct{ noPlugins }

func (masking) Steps() []host.Step { return []host.Step{{Plugin: "masking"}} }

func (masking) Mend(_ context.Context, records []host.Record) (outcomes []host.Outcome, _ error) {
	for i, r := range records {
		r.Value = bytes.ReplaceAll(r.Value, []byte("secret"), []byte("***"))
		outcome := host.Outcome{Index: i, Action: host.Changed, Record: r}
		if string(r.Key) == "spam" {
			outcome = host.Outcome{Index: i, Action: host.Dropped}
		}
		outcomes = append(outcomes, outcome)
	}
	return outcomes, nil
}

func newReplaceRig(t *testing.T, records ...string) *rig {
	r := newRig(t, findings.Replace, "delete", records...)
	r.Chain = masking{}
	return r
}

type writerFunc func([]byte)

func (f writerFunc) Write(p []byte) (int, error) {
	f(p)
	return len(p), nil
}

// stopAt leaves a replace unfinished: it is interrupted at a step, and can then change no setting to undo itself.
func (r *rig) stopAt(topic, step string) {
	r.Helper()
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	var stopped atomic.Bool
	defer stopped.Store(false)
	r.fake.ControlKey(kmsg.IncrementalAlterConfigs.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		r.fake.KeepControl()
		response := request.ResponseKind().(*kmsg.IncrementalAlterConfigsResponse)
		response.Resources = []kmsg.IncrementalAlterConfigsResponseResource{{ResourceName: topic, ErrorCode: kerr.PolicyViolation.Code}}
		return response, nil, stopped.Load()
	})
	o := r.Options
	o.Source.Logger = slog.New(slog.NewTextHandler(writerFunc(func(line []byte) {
		if bytes.HasSuffix(line, []byte("topic="+topic+" step="+step+"\n")) {
			stopped.Store(true)
			cancel()
		}
	}), nil))
	var err error
	o.Source.Selector, err = selection.New(r.spec, time.Now())
	r.must(err)
	if err := Run(ctx, o); !errors.Is(err, replace.ErrUnfinished) {
		r.Fatalf("got %v", err)
	}
}

func (r *rig) hasTopics(want ...string) {
	r.Helper()
	topics, err := kadm.NewClient(r.newClient()).ListTopics(r.Context()) // a client caches the list
	r.must(err)
	if got := topics.Names(); !slices.Equal(got, want) {
		r.Errorf("the topics are %q, want %q", got, want)
	}
}

func TestAReplaceOfSeveralTopicsThatStopsAndIsFinished(t *testing.T) {
	r := newReplaceRig(t, "a=secret", "b=2")
	for _, topic := range []string{"u", "v"} {
		r.create(topic, "delete")
		r.produce(topic, 0, "a=secret", "b=2")
	}
	r.spec.Topics = []string{"t", "u", "v"}
	r.Receipt = receipt.Options{Path: filepath.Join(t.TempDir(), "receipt.json")}
	r.stopAt("u", "fill")
	text, err := os.ReadFile(r.Receipt.Path)
	r.must(err)
	var doc struct {
		Outcome  string
		Purged   []findings.Purged
		Problems map[findings.Reason]int64
	}
	r.must(json.Unmarshal(text, &doc))
	if doc.Outcome != "failed" || len(doc.Purged) != 1 || doc.Problems[findings.UnfinishedReplace] != 1 ||
		r.result.Counts() != (findings.Counts{Visited: 6, Matched: 3, Changed: 1}) {
		t.Errorf("the counts are %+v, and the receipt is %s", r.result.Counts(), text)
	}
	r.Receipt = receipt.Options{}

	t.Log("a scan does not call the emptied topic clean, and it is too late to abandon")
	source := r.Source
	source.Selector, err = selection.New(selection.Spec{Topics: []string{"u"}, Secrets: []string{"secret"}}, time.Now())
	r.must(err)
	summary, err := served.Scan(t.Context(), source, nil, receipt.Options{})
	if err != nil || summary.Result.Facts.Problems[findings.UnfinishedReplace] != 1 {
		t.Errorf("the scan gave %+v, %v", summary.Result.Facts, err)
	}
	r.Abandon, r.DryRun = true, true
	r.refused("cannot be abandoned")
	r.Abandon, r.DryRun = false, false

	r.ends(findings.ExitIncomplete, findings.StillServed)
	if len(r.plans) != 1 || r.plans[0].BeginsAnew || !strings.Contains(r.problems[0].Message, "run the same command again") {
		t.Errorf("the plan is %+v, and the problems are %+v", r.plans, r.problems)
	}
	r.serves("v", 0, "a=secret", "b=2")
	r.ends(0)
	for _, topic := range r.spec.Topics {
		r.serves(topic, 0, "a=***", "b=2")
	}
	r.hasTopics("t", "u", "v")
}

func TestAbandonPutsTheTopicBack(t *testing.T) {
	r := newReplaceRig(t, "a=secret", "b=2")
	r.stopAt("t", "verify-copy")
	r.DryRun = true
	r.ends(findings.ExitIncomplete, findings.UnfinishedReplace)
	if !r.plans[0].BeginsAnew {
		t.Errorf("the plan is %+v", r.plans)
	}
	r.Abandon = true
	r.must(r.run())
	r.hasTopics("kmend-copy-t", "kmend-purge-t", "t")
	r.DryRun = false
	r.must(r.run())
	r.hasTopics("t")
	r.produce("t", 0, "c=3")
	r.serves("t", 0, "a=secret", "b=2", "c=3")
	r.refused("nothing to abandon")
}

func TestAReplaceIsOfTheTopicThatWasPlannedFor(t *testing.T) {
	r := newReplaceRig(t, "a=secret", "spam=secret")
	r.PluginsSelect = true
	r.whileAsked(func() {
		_, err := r.admin.DeleteTopic(r.Context(), "t")
		r.must(err)
		r.create("t", "delete")
		r.produce("t", 0, "spam=secret")
	})
	r.refused("(it was deleted and created anew)")
	r.serves("t", 0, "spam=secret")
	if plan := r.plans[0].Ways[0]; plan.Dropped != 1 || !slices.Contains(plan.Effects, everyRecord) {
		t.Errorf("the plan is %+v", plan)
	}
}

func TestAUserWhoCannotSeeAReplaceIsToldSo(t *testing.T) {
	r := newRig(t, findings.Truncate, "delete", "a=secret", "b=2")
	isTold := func() bool {
		return strings.Contains(strings.Join(r.result.OutOfSight, "\n"), "Describe on kmend-purge-t")
	}
	r.DryRun = true
	if r.ends(0); isTold() {
		t.Errorf("out of sight are %q", r.result.OutOfSight)
	}
	r.fake.ControlKey(kmsg.Metadata.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		asked := request.(*kmsg.MetadataRequest).Topics
		if len(asked) != 1 || *asked[0].Topic != "kmend-purge-t" {
			return nil, nil, false
		}
		response := request.ResponseKind().(*kmsg.MetadataResponse)
		response.Topics = []kmsg.MetadataResponseTopic{{Topic: asked[0].Topic, ErrorCode: kerr.TopicAuthorizationFailed.Code}}
		return response, nil, true
	})
	r.DryRun = false
	if r.ends(0); !isTold() {
		t.Errorf("out of sight are %q", r.result.OutOfSight)
	}
}

func TestAReplaceThatKeepsTheValueOfWhereNeedsForce(t *testing.T) {
	const before, after = `a={"mail":"ann","note":"secret"}`, `a={"mail":"ann","note":"***"}`
	r := newReplaceRig(t, before)
	r.spec = selection.Spec{Topics: []string{"t"}, Where: []selection.Condition{{Path: "mail", Values: [][]string{{"ann"}}}}}
	r.refused("would still match --where")
	r.serves("t", 0, before)
	r.Force = true
	r.ends(0)
	r.serves("t", 0, after)
}

func TestARepeatedPurgeKeepsTheFirstReceipt(t *testing.T) {
	r := newReplaceRig(t, `a={"note":"secret"}`)
	r.spec = selection.Spec{Topics: []string{"t"}, Where: []selection.Condition{{Path: "note", Values: [][]string{{"secret"}}}}}
	r.Receipt.Path = filepath.Join(t.TempDir(), "purge.json")
	r.ends(0)
	first, err := os.ReadFile(r.Receipt.Path)
	r.must(err)
	r.ends(0)
	r.ends(0)
	copies, err := filepath.Glob(r.Receipt.Path + ".*")
	if err != nil || len(copies) != 1 {
		t.Fatalf("the copies are %q: %v", copies, err)
	}
	if kept, err := os.ReadFile(copies[0]); err != nil || !bytes.Equal(kept, first) {
		t.Errorf("the copy is %s: %v", kept, err)
	}
}
