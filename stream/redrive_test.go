package stream

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kmend/kmend/host"
	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/internal/findings"
	"github.com/kmend/kmend/internal/selection"
	"github.com/kmend/kmend/internal/wiring"
)

const progressTopic = "kmend-redrive-in"

// redriveRig sends the dead letters of "in" back to "home".
type redriveRig struct {
	*rig
	flags  wiring.Redrive
	spec   selection.Spec
	review func(findings.Result) (bool, error)
}

func newRedriveRig(t *testing.T) *redriveRig {
	r := &redriveRig{rig: newRig(t, 1, kfake.SeedTopics(3, "home", "twin"), kfake.SeedTopics(1, "narrow")), flags: wiring.Redrive{From: "in", MaxRedrives: 3}}
	r.options.Config = host.Config{"bootstrap.servers": r.options.Config["bootstrap.servers"]}
	return r
}

// deadLetters returns the dead letters of numbered records in partition 2 of "home".
func deadLetters(from, to int) []*kgo.Record {
	letters := numbered("in", 0, from, to)
	for i, l := range letters {
		l.Headers = []kgo.RecordHeader{
			{Key: "__connect.errors.topic", Value: []byte("home")}, {Key: "__connect.errors.partition", Value: []byte("2")},
			{Key: "__connect.errors.offset", Value: fmt.Append(nil, 1000+from+i)}, {Key: "__connect.errors.exception.message", Value: []byte("bad hunter2")},
		}
	}
	return letters
}

// startRedrive returns the run, and where its result will be once it is done.
func (r *redriveRig) startRedrive() (*running, *findings.Result) {
	selector, err := selection.New(r.spec, time.Now())
	r.must(err)
	result := new(findings.Result)
	wiring.Attach(&r.options, wiring.Parts{
		Selector: selector, Redrive: new(r.flags), Review: r.review, Listener: findings.Listener{OnResult: func(got findings.Result) { *result = got }},
	})
	return r.start(), result
}

func (r *redriveRig) redrive(want findings.RedriveCounts) *findings.Result {
	r.Helper()
	run, result := r.startRedrive()
	_, err := run.wait()
	r.must(err)
	if got := result.Facts.Fates.RedriveCounts(); got != want {
		r.Fatalf("got %+v, want %+v", got, want)
	}
	return result
}

func (r *redriveRig) redriveToError(texts ...string) error {
	r.Helper()
	run, _ := r.startRedrive()
	_, err := run.wait()
	r.expectError(err, texts...)
	return err
}

func TestRedriveShowsPluginsTheRecordThatFailed(t *testing.T) {
	r := newRedriveRig(t)
	r.produce(deadLetters(0, 3)...)
	r.options.Chain = fakeChain{each: func(record host.Record) *host.Outcome {
		record.Value = fmt.Appendf(nil, "%s %d %d %d", record.Topic, record.Partition, record.Offset, len(record.Headers))
		record.Topic = map[string]string{"0": "home", "1": "twin", "2": "narrow"}[string(record.Key)]
		return changed(record)
	}}
	r.redrive(findings.RedriveCounts{Read: 3, Sent: 3, Changed: 3})
	r.expect("home", []*kgo.Record{{Partition: 2, Value: []byte("home 2 1000 4")}})
	r.expect("twin", []*kgo.Record{{Partition: 2, Value: []byte("home 2 1001 4")}})
	r.expect("narrow", []*kgo.Record{{Partition: 0, Value: []byte("home 2 1002 4")}})
}

func TestRedriveSeeksSurvivingSecretsWithoutTheErrorHeaders(t *testing.T) {
	r := newRedriveRig(t)
	letters := deadLetters(0, 2)
	letters[1].Value = []byte("hunter2")
	r.produce(letters...)
	r.spec.Regexes = []string{"hunter2"}
	result := r.redrive(findings.RedriveCounts{Read: 2, Sent: 1, Left: 1})
	if result.Facts.Problems[findings.SecretSurvives] != 1 {
		t.Errorf("got problems %v", result.Facts.Problems)
	}
	r.expect("home", numbered("home", 2, 0, 1))
}

func TestRedriveEndsWhileItsRecordsFailAgain(t *testing.T) {
	r := newRedriveRig(t)
	r.produce(deadLetters(0, 100)...)
	next := 100
	r.options.Chain = fakeChain{call: func(_ context.Context, records []host.Record) error {
		next += len(records)
		return r.client.ProduceSync(r.Context(), deadLetters(next-len(records), next)...).FirstErr()
	}}
	if result := r.redrive(findings.RedriveCounts{Read: 100, Sent: 100}); len(result.OutOfSight) != 1 {
		t.Errorf("the result does not tell of the new dead letters: %q", result.OutOfSight)
	}
	r.options.Chain = fakeChain{}
	r.redrive(findings.RedriveCounts{Read: 200, Sent: 100, DoneEarlier: 100})
	r.expect("home", numbered("home", 2, 0, 200))
}

func TestRedriveSendsEachOnceIfATransactionIsLeftOpen(t *testing.T) {
	r := newRedriveRig(t)
	r.produce(deadLetters(0, 300)...)
	// The first commit is of the run's own record, and the second of some letters. No later end gets through.
	var mu sync.Mutex
	allowed := 2
	r.kafka.ControlKey(int16(kmsg.EndTxn), func(request kmsg.Request) (kmsg.Response, error, bool) {
		r.kafka.KeepControl()
		mu.Lock()
		defer mu.Unlock()
		if allowed--; allowed >= 0 {
			return nil, nil, false
		}
		response := request.ResponseKind().(*kmsg.EndTxnResponse)
		response.ErrorCode = kerr.InvalidTxnState.Code
		return response, nil, true
	})
	run, result := r.startRedrive()
	_, err := run.wait()
	r.expectError(err, "run the same command again")
	sent := result.Facts.Fates.RedriveCounts().Sent
	if sent == 0 || r.size("home") <= sent+1 {
		t.Fatalf("%d were sent and the topic ends at %d, so no transaction is open", sent, r.size("home"))
	}
	mu.Lock()
	allowed = 1000
	mu.Unlock()

	want := findings.RedriveCounts{Read: 300, Sent: 300 - sent, DoneEarlier: sent}
	r.options.DryRun = true
	r.redrive(want)
	r.options.DryRun = false
	r.redrive(want)
	r.expect("home", numbered("home", 2, 0, 300))
}

func TestRedriveEndsAnEarlierOneOfItsName(t *testing.T) {
	r := newRedriveRig(t)
	r.produce(deadLetters(0, 10)...)
	mending, resume := make(chan struct{}), make(chan struct{})
	r.options.Chain = fakeChain{call: func(context.Context, []host.Record) error {
		close(mending)
		<-resume
		return nil
	}}
	first, _ := r.startRedrive()
	<-mending
	r.options.Chain = fakeChain{}
	func() {
		defer close(resume)
		r.redrive(findings.RedriveCounts{Read: 10, Sent: 10})
	}()
	_, err := first.wait()
	r.expectError(err, "another redrive of this name")
	r.expect("home", numbered("home", 2, 0, 10))
}

func TestRedriveTouchesNothingWithoutAYes(t *testing.T) {
	r := newRedriveRig(t)
	r.produce(deadLetters(0, 5)...)
	var shown []int64
	r.review = func(trial findings.Result) (bool, error) {
		shown = append(shown, trial.Facts.Fates.RedriveCounts().Sent)
		return len(shown) > 1, nil
	}
	if err := r.redriveToError("not confirmed"); !errors.Is(err, explain.ErrRefused) || r.size("home") > 0 || r.kafka.TopicInfo(progressTopic) != nil {
		t.Fatalf("got %v, and something was written", err)
	}
	r.redrive(findings.RedriveCounts{Read: 5, Sent: 5})
	r.redrive(findings.RedriveCounts{Read: 5, DoneEarlier: 5})
	if !slices.Equal(shown, []int64{5, 5}) {
		t.Errorf("was asked about %v records", shown)
	}
}

func TestRedriveStartsAnewOnANewTopicOfTheSameName(t *testing.T) {
	r := newRedriveRig(t)
	r.produce(deadLetters(0, 5)...)
	r.redrive(findings.RedriveCounts{Read: 5, Sent: 5})
	r.produce(deadLetters(99, 100)...) // so that the next run has something to ask about
	asked, answer := make(chan struct{}), make(chan bool, 1)
	defer close(answer)
	r.review = func(findings.Result) (bool, error) {
		close(asked)
		return <-answer, nil
	}
	waiting, _ := r.startRedrive()
	<-asked
	admin := kadm.NewClient(r.client)
	_, err := admin.DeleteTopic(r.Context(), "in")
	r.must(err)
	_, err = admin.CreateTopic(r.Context(), 1, 1, nil, "in")
	r.must(err)
	r.client = r.newClient()
	r.produce(deadLetters(5, 12)...)
	answer <- true
	_, err = waiting.wait() // it holds the old topic's bits, and would note the new letters under the old id
	r.expectError(err, "created anew")
	r.review = nil
	r.redrive(findings.RedriveCounts{Read: 7, Sent: 7})
	r.expect("home", numbered("home", 2, 0, 12))
}

func TestRedriveRefusesProgressThatItCannotTrust(t *testing.T) {
	for want, test := range map[string]struct{ policy, value string }{
		"newer kmend":              {"compact", `{"kmend":2,"done":[1]}`},
		"not written by a redrive": {"compact", `{"id":7}`},
		"cleanup.policy=compact":   {"delete", `{"kmend":1,"run":"X"}`},
	} {
		t.Run(want, func(t *testing.T) {
			r := newRedriveRig(t)
			_, err := kadm.NewClient(r.client).CreateTopic(r.Context(), 1, 1, map[string]*string{"cleanup.policy": &test.policy, "retention.ms": new("86400000")}, progressTopic)
			r.must(err)
			r.produce(append(deadLetters(0, 1), &kgo.Record{Topic: progressTopic, Key: []byte("k"), Value: []byte(test.value)})...)
			if err := r.redriveToError(want); !errors.Is(err, explain.ErrRefused) || r.size("home") > 0 || r.size(progressTopic) > 1 {
				t.Errorf("got %v, and something was written", err)
			}
		})
	}
}

func TestRedriveChecksItsTopicsFirst(t *testing.T) {
	r := newRedriveRig(t)
	r.produce(deadLetters(0, 1)...)
	for want, test := range map[string]struct {
		from, to, topic string
		kind            error
	}{
		`no topic "inn" (did you mean "in"?)`:   {from: "inn", kind: explain.ErrUsage},
		`no topic "hom" (did you mean "home"?)`: {from: "in", to: "hom", kind: explain.ErrUsage},
		"the dead-letter topic itself":          {from: "in", to: "in", kind: explain.ErrRefused},
		"a registry's":                          {from: "in", to: "_schemas", kind: explain.ErrRefused},
		"kmend's own":                           {from: "in", to: "kmend-copy-home", kind: explain.ErrRefused},
		`no topic "twim"`:                       {from: "in", topic: "twim", kind: explain.ErrUsage},
		"--topic names the dead-letter topic":   {from: "in", topic: "in", kind: explain.ErrUsage},
		"holds no dead letters":                 {from: progressTopic, kind: explain.ErrUsage},
		"--from takes one topic":                {from: "in,home", kind: explain.ErrUsage},
	} {
		r.flags.From = test.from
		r.flags.To = test.to
		r.spec.Topics = nil
		if test.topic != "" {
			r.spec.Topics = []string{test.topic}
		}
		if err := r.redriveToError(want); !errors.Is(err, test.kind) {
			t.Errorf("%v is no %v", err, test.kind)
		}
	}
	if r.kafka.TopicInfo(progressTopic) != nil {
		t.Error("a refused run has created its topic")
	}
}

func TestRedriveIsIncompleteIfNoLetterHasACause(t *testing.T) {
	r := newRedriveRig(t)
	letters := deadLetters(0, 2)
	letters[0].Headers = append(letters[0].Headers, kgo.RecordHeader{Key: "__connect.errors.stage", Value: []byte("TASK_PUT")})
	r.produce(letters...)
	r.flags.Causes = []string{"TASK_PUTT"}
	if result := r.redrive(findings.RedriveCounts{Read: 2, NotSelected: 2}); result.Facts.Problems[findings.UnknownCause] != 1 {
		t.Errorf("got problems %v", result.Facts.Problems)
	}
	r.flags.Causes = []string{"TASK_PUT"}
	r.redrive(findings.RedriveCounts{Read: 2, Sent: 1, NotSelected: 1})
	if result := r.redrive(findings.RedriveCounts{Read: 2, DoneEarlier: 1, NotSelected: 1}); result.Facts.Verdict() != findings.Clean {
		t.Errorf("a rerun has the problems %v", result.Facts.Problems)
	}
}

func TestRedriveIsIncompleteBehindAnOpenTransaction(t *testing.T) {
	r := newRedriveRig(t)
	writer, err := kgo.NewClient(kgo.SeedBrokers(r.kafka.ListenAddrs()...), kgo.TransactionalID("writer"), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	r.must(err)
	defer writer.Close()
	r.must(writer.BeginTransaction())
	r.must(writer.ProduceSync(r.Context(), deadLetters(0, 1)...).FirstErr())
	r.produce(deadLetters(1, 2)...)
	if result := r.redrive(findings.RedriveCounts{}); result.Facts.Problems[findings.Uncommitted] != 1 {
		t.Errorf("got problems %v", result.Facts.Problems)
	}
	r.must(writer.EndTransaction(r.Context(), kgo.TryCommit))
	if result := r.redrive(findings.RedriveCounts{Read: 2, Sent: 2}); result.Facts.Verdict() != findings.Clean {
		t.Errorf("got problems %v", result.Facts.Problems)
	}
}
