package replace

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kmend/kmend/host"
	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/internal/findings"
	"github.com/kmend/kmend/internal/selection"
	"github.com/kmend/kmend/internal/topicname"
)

func (r *rig) requireError(err, kind error, text string) {
	r.Helper()
	if !errors.Is(err, kind) || !strings.Contains(err.Error(), text) {
		r.Fatalf("got %v; want %q with %q", err, kind, text)
	}
}

func (r *rig) set(name, value string) {
	r.withAdmin(func(admin *kadm.Client) {
		change := kadm.AlterConfig{Name: name, Value: &value}
		if value == "" {
			change = kadm.AlterConfig{Name: name, Op: kadm.DeleteConfig}
		}
		_, err := admin.AlterTopicConfigs(r.Context(), []kadm.AlterConfig{change}, topic)
		r.must(err)
	})
}

func (r *rig) commit(partition int32, offset int64) {
	r.next[partition] = offset
	r.withAdmin(func(admin *kadm.Client) {
		var next kadm.Offsets
		next.Add(kadm.Offset{Topic: topic, Partition: partition, At: offset, LeaderEpoch: -1, Metadata: "note"})
		r.must(admin.CommitAllOffsets(r.Context(), group, next))
	})
}

func TestReplace(t *testing.T) {
	bothWays(t, func(r *rig) {
		r.setIntercept(func(request kmsg.Request) error {
			validates := false
			switch q := request.(type) {
			case *kmsg.CreateTopicsRequest:
				validates = q.ValidateOnly
			case *kmsg.IncrementalAlterConfigsRequest:
				validates = q.ValidateOnly
			}
			if changes(request) && !validates {
				r.Errorf("a check has sent %s", kmsg.NameForKey(request.Key()))
			}
			return nil
		})
		plan, err := Check(r.Context(), r.options())
		r.must(err)
		if len(plan.Refusals) > 0 || plan.Records != 4 || r.keepOffsets && plan.Gaps != 3 {
			r.Fatalf("plan %+v", plan)
		}
		r.setIntercept(nil)

		o := r.options()
		result, err := r.runWith(o)
		r.must(err)
		r.requireReplaced()
		if fates := o.Report.Facts(findings.Finished).Fates; result.Records != 4 || result.Resumed || fates[findings.Changed] != 1 || fates[findings.Dropped] != 3 {
			r.Errorf("result %+v, fates %v", result, fates)
		}
		if _, ends := r.read(); r.keepOffsets && (ends[0] != 6 || ends[1] != 3) {
			r.Errorf("the ends are %v", ends)
		}
	})
}

func TestOddRecordsSurvive(t *testing.T) {
	bothWays(t, func(r *rig) {
		noise := make([]byte, 20_000)
		_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
		r.must(r.produce(&kgo.Record{Partition: 1, Value: noise}, &kgo.Record{Partition: 1, Value: []byte("untimed"), Timestamp: time.UnixMilli(-1)}))
		r.set(maxMessageBytes, "10000")
		r.settings = r.ownSettings()
		r.finish()
	})
}

// A run that is killed after one request is as one that is killed before the next.
func TestKilledBeforeEachChange(t *testing.T) {
	t.Parallel()
	const shares = 4
	// The runs mostly wait, so the shares are not left to t.Parallel, which allows one for each core.
	var running sync.WaitGroup
	defer running.Wait()
	for share := range 2 * shares {
		keepOffsets := share >= shares
		running.Go(func() {
			for n, killed := share%shares, true; killed && !t.Failed(); n += shares {
				killed = false
				t.Run(fmt.Sprintf("keep-offsets=%t,%d", keepOffsets, n), func(t *testing.T) {
					r, seen := newRig(t, keepOffsets), 0
					killed = r.runUntil(func(request kmsg.Request) bool {
						if changes(request) {
							seen++
						}
						return seen > n
					})
					if topics := r.topics(); killed && (topics.Has(topicname.State(topic)) || topics[topic].ID == r.oldID) {
						r.finish()
					}
					r.requireReplaced()
				})
			}
		})
	}
}

func TestRefusedRecords(t *testing.T) {
	t.Parallel()
	edit := func(change func(*host.Record)) fakeChain {
		return func(r host.Record) *host.Outcome {
			change(&r)
			return &host.Outcome{Action: host.Changed, Record: r}
		}
	}
	for text, chain := range map[string]fakeChain{
		"cannot be mended":  func(host.Record) *host.Outcome { return &host.Outcome{Action: host.Failed} },
		"another topic":     edit(func(r *host.Record) { r.Topic = "other" }),
		"another key":       edit(func(r *host.Record) { r.Key = []byte("masked") }),
		"max.message.bytes": edit(func(r *host.Record) { r.Value = bytes.Repeat([]byte("x"), 2<<20) }),
	} {
		t.Run(text, func(t *testing.T) {
			r := newRig(t, false)
			r.set("cleanup.policy", "compact")
			r.settings = r.ownSettings()
			r.chain = chain
			_, err := r.run()
			r.requireError(err, explain.ErrRefused, text)
			r.requireAlone(true)
		})
	}
}

func TestPlanTellsOfDropsFromACompactedTopic(t *testing.T) {
	t.Parallel()
	r := newRig(t, false)
	for policy, want := range map[string]bool{"delete": false, "compact": true} {
		r.set("cleanup.policy", policy)
		plan, err := Check(r.Context(), r.options())
		r.must(err)
		if strings.Contains(fmt.Sprint(plan.Changes), "becomes its latest") != want {
			t.Errorf("with %s, the changes are %q", policy, plan.Changes)
		}
	}
}

func TestClientsBeforeTheLastLookStopTheRun(t *testing.T) {
	bothWays(t, func(r *rig) {
		err := r.runAround(r.options(), r.at("keep-producers-out", kmsg.IncrementalAlterConfigs), func() {
			r.must(r.produce(&kgo.Record{Value: []byte("just in time")}))
		})
		r.requireError(err, explain.ErrRefused, "stop its producers")
		r.requireAlone(true)
		err = r.runAround(r.options(), r.at("copy", kmsg.Produce), func() { r.commit(0, 5) })
		r.requireError(err, explain.ErrRefused, group)
		r.requireAlone(true)
		r.must(r.runAround(r.options(), r.at("delete", kmsg.DeleteTopics), func() {
			if r.produceLate() == nil {
				r.Error("a record was acknowledged after the last look")
			}
		}))
		r.requireReplaced()
	})
}

func TestDamagedCopyIsNotTrusted(t *testing.T) {
	bothWays(t, func(r *rig) {
		r.runUntil(r.at("delete", kmsg.DeleteTopics))
		r.withAdmin(func(admin *kadm.Client) {
			var before kadm.Offsets
			before.AddOffset(topicname.Copy(topic), 1, -1, -1)
			_, err := admin.DeleteRecords(r.Context(), before)
			r.must(err)
		})
		_, err := r.run()
		r.requireError(err, ErrUnfinished, "nothing was deleted")
		if r.topics()[topic].ID != r.oldID {
			r.Fatal("the original is gone")
		}
	})
}

func TestClientCreatesTheTopic(t *testing.T) {
	bothWays(t, func(r *rig) {
		err := r.runAround(r.options(), r.at("create", kmsg.CreateTopics), func() {
			r.createTopic(1, map[string]*string{"cleanup.policy": new("compact")})
			r.must(r.produceLate())
		})
		r.requireError(err, ErrUnfinished, "stop that client")
		r.requireError(err, ErrUnfinished, "another partition than its key's older records")
		if result := r.finish(); result.Foreign != 1 || !result.Resumed {
			r.Errorf("result %+v", result)
		}
	})
}

func TestClientWritesInTheGap(t *testing.T) {
	bothWays(t, func(r *rig) {
		for _, moment := range []func(kmsg.Request) bool{r.at("fill", kmsg.Produce), r.at("restore-groups", kmsg.OffsetCommit)} {
			err := r.runAround(r.options(), moment, func() { r.must(r.produceLate()) })
			r.requireError(err, ErrUnfinished, "stop that client")
			// A kill after the copy has got the client's record leaves that there, and the next run adds it again.
			appending, appended := r.at("copy-clients-records", kmsg.Produce), false
			if !r.runUntil(func(request kmsg.Request) bool {
				appended = appended || appending(request)
				return appended && r.inStep("verify-copy")
			}) {
				r.Fatal("the run did not add the client's record")
			}
		}
		if result := r.finish(); result.Foreign != 2 {
			r.Errorf("result %+v", result)
		}
	})
}

func TestOriginalIsUsedAgainAfterAKill(t *testing.T) {
	bothWays(t, func(r *rig) {
		r.runUntil(r.at("delete", kmsg.DeleteTopics))
		r.requireError(Abandon(r.Context(), r.options()), explain.ErrRefused, topicname.Copy(topic))
		r.set(maxMessageBytes, "")
		r.must(r.produce(&kgo.Record{Value: []byte("spam")}, &kgo.Record{Value: []byte("one")}, &kgo.Record{Value: []byte("secret two")}))
		r.commit(0, 8)
		r.commit(1, 1)
		r.finish()
	})
}

func TestPartitionsAreAddedAfterAKill(t *testing.T) {
	bothWays(t, func(r *rig) {
		r.runUntil(r.at("delete", kmsg.DeleteTopics))
		r.set(maxMessageBytes, "")
		r.withAdmin(func(admin *kadm.Client) {
			added, err := admin.UpdatePartitions(r.Context(), 5, topic)
			r.must(errors.Join(err, added.Error()))
		})
		r.must(r.produce(&kgo.Record{Partition: 4, Value: []byte("spam")}, &kgo.Record{Partition: 4, Value: []byte("one")}, &kgo.Record{Partition: 4, Value: []byte("secret two")}))
		r.commit(3, 0)
		r.commit(4, 2)
		r.runUntil(r.at("copy-clients-records", kmsg.Produce))
		r.finish()
	})
}

func TestOtherPluginsMakeNoGroupMissARecord(t *testing.T) {
	t.Parallel()
	r := newRig(t, false)
	r.runUntil(r.at("delete", kmsg.DeleteTopics))
	r.commit(1, 1) // behind a record that the copy lacks, and these plugins keep
	r.chain = func(host.Record) *host.Outcome { return nil }
	r.finish()
}

func TestRecordsMendedByAnotherCommandAreNotForgotten(t *testing.T) {
	t.Parallel()
	r := newRig(t, false)
	r.requireError(r.runAround(r.options(), r.at("fill", kmsg.Produce), func() { r.must(r.produceLate()) }), ErrUnfinished, "stop that client")
	other := r.options()
	other.KeepOffsets = true
	_, err := r.runWith(other)
	r.requireError(err, ErrUnfinished, "use the first command")
	r.want[0][len(r.want[0])-1].Value = []byte("late secret")
	r.keepOffsets, r.chain = true, func(host.Record) *host.Outcome { return nil }
	r.runUntil(r.at("delete", kmsg.DeleteTopics))
	r.keepOffsets, r.chain = false, mend
	if _, err := r.run(); err == nil || !strings.Contains(err.Error(), "not mended as this command asks") {
		t.Errorf("got %v", err)
	}
	r.requireReplaced()
}

// The copy is then just what kmend meant to write, so only the source can show the fault.
func TestCopyOfAFaultyReadIsRefused(t *testing.T) {
	bothWays(t, func(r *rig) {
		var served atomic.Bool
		r.kafka.ControlKey(kmsg.Fetch.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
			q := request.(*kmsg.FetchRequest)
			for _, asked := range q.Topics {
				for i, p := range asked.Partitions {
					if (asked.Topic == topic || asked.TopicID == r.oldID) && p.Partition == 0 && r.inStep("copy") && !served.Swap(true) {
						asked.Partitions[i].FetchOffset = 6 // the second batch
					}
				}
			}
			return nil, nil, false
		})
		r.must(r.produce(&kgo.Record{Value: []byte("in a second batch")}))
		_, err := r.run()
		r.requireError(err, explain.ErrRefused, "that its copy was made from")
		r.requireAlone(true)
		r.finish()
	})
}

func TestRetentionAfterTheCheckDoesNotStopTheRun(t *testing.T) {
	bothWays(t, func(r *rig) {
		r.must(r.runAround(r.options(), r.at("hold", kmsg.IncrementalAlterConfigs), func() {
			r.withAdmin(func(admin *kadm.Client) {
				var before kadm.Offsets
				before.AddOffset(topic, 0, 3, -1)
				_, err := admin.DeleteRecords(r.Context(), before)
				r.must(err)
			})
		}))
		r.want[0] = r.want[0][1:]
		r.requireReplaced()
	})
}

func TestTransactionUnderTheSeal(t *testing.T) {
	t.Parallel()
	begin := func(r *rig) {
		client := r.client(kgo.TransactionalID("payments"))
		r.Cleanup(client.Close)
		r.must(client.BeginTransaction())
		r.must(client.ProduceSync(r.Context(), &kgo.Record{Value: []byte("open")}).FirstErr())
	}
	t.Run("is no refusal", func(t *testing.T) {
		r := newRig(t, false)
		err := r.runAround(r.options(), r.at("keep-producers-out", kmsg.IncrementalAlterConfigs), func() { begin(r) })
		if err == nil || errors.Is(err, explain.ErrRefused) || !strings.Contains(err.Error(), "do not abort it by hand") {
			t.Errorf("got %v", err)
		}
		r.requireAlone(true)
	})
	t.Run("can end after a kill", func(t *testing.T) {
		r := newRig(t, false)
		r.runUntil(r.at("delete", kmsg.DeleteTopics))
		r.set(maxMessageBytes, "")
		begin(r)
		r.set(maxMessageBytes, "0")
		_, err := r.run()
		r.requireError(err, ErrUnfinished, "do not abort it by hand")
		if limit := r.ownSettings()[maxMessageBytes]; limit != markerBytes {
			t.Errorf("the limit is %s, which refuses the marker", limit)
		}
	})
}

func TestAbandon(t *testing.T) {
	bothWays(t, func(r *rig) {
		r.runUntil(r.at("keep-producers-out", kmsg.Produce))
		if text, err := Unfinished(r.Context(), r.options()); err != nil || !strings.Contains(text, "has all its records") {
			r.Fatalf("%q, %v", text, err)
		}
		r.must(Abandon(r.Context(), r.options()))
		r.requireAlone(true)
	})
}

func TestStopBeforeTheDeletionUndoes(t *testing.T) {
	t.Parallel()
	r := newRig(t, false)
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	probe := r.at("keep-producers-out", kmsg.Produce)
	r.setIntercept(func(request kmsg.Request) error {
		if probe(request) {
			cancel()
		}
		return nil
	})
	o := r.options()
	o.silence = usualSilence
	_, err := Run(ctx, o)
	r.requireError(err, explain.ErrRefused, "stopped")
	r.requireAlone(true)
}

func TestSecondRunIsRefused(t *testing.T) {
	t.Parallel()
	r := newRig(t, false)
	first, second := r.options(), r.options()
	second.silence = usualSilence
	r.must(r.runAround(first, r.at("fill", kmsg.Produce), func() {
		_, err := r.runWith(second)
		r.requireError(err, explain.ErrRefused, "another run")
	}))
	r.requireReplaced()
}

func TestPausedRunDoesNoHarm(t *testing.T) {
	t.Parallel()
	for _, moment := range []struct {
		step string
		key  kmsg.Key
	}{
		{"hold", kmsg.IncrementalAlterConfigs}, {"copy", kmsg.Produce}, {"keep-producers-out", kmsg.IncrementalAlterConfigs},
		{"delete", kmsg.DeleteTopics}, {"create", kmsg.CreateTopics}, {"fill", kmsg.Produce},
	} {
		t.Run(moment.step, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, false)
			r.mute = true
			paused := r.options()
			paused.goneAfter = 100 * time.Millisecond
			if err := r.runAround(paused, r.at(moment.step, moment.key), func() { r.finish() }); err == nil || !strings.Contains(err.Error(), "taken over") {
				t.Errorf("the paused run ended with %v", err)
			}
			r.requireReplaced()
		})
	}
}

func TestOtherCommandFinishesAndSaysSo(t *testing.T) {
	t.Parallel()
	r := newRig(t, true)
	r.runUntil(r.at("fill", kmsg.Produce))
	o := r.options()
	o.KeepOffsets = false
	if _, err := r.runWith(o); err == nil || !strings.Contains(err.Error(), "its records are mended, but the offsets are not as this command asks, since the first run had --keep-offsets") {
		t.Errorf("got %v", err)
	}
	r.requireReplaced()
}

// configuredChain has settings and a loaded file.
type configuredChain struct {
	fakeChain
	settings byte
	loaded   string
}

func (c configuredChain) Fingerprint() [32]byte { return [32]byte{c.settings} }
func (c configuredChain) Loaded() []byte        { return []byte(c.loaded) }

var _ configured = (*host.Chain)(nil)

func TestJobTellsCommandsApart(t *testing.T) {
	t.Parallel()
	job := func(chain configuredChain, secret string, topics ...string) string {
		selector, err := selection.New(selection.Spec{Topics: topics, Secrets: []string{secret}}, time.Now())
		if err != nil {
			t.Fatal(err)
		}
		tag, err := (&run{Options: Options{Topic: topic, Chain: chain, Selector: selector}}).job()
		if err != nil {
			t.Fatal(err)
		}
		return tag
	}
	const secret = "the-first-leaked-token"
	first := job(configuredChain{}, secret, topic)
	if job(configuredChain{}, secret, topic, "payments") != first {
		t.Error("naming another topic too changes the job")
	}
	for what, other := range map[string]string{
		"setting": job(configuredChain{settings: 1}, secret, topic),
		"file":    job(configuredChain{loaded: "x"}, secret, topic),
		"secret":  job(configuredChain{}, "the-second-leaked-token", topic),
	} {
		if other == first {
			t.Errorf("another %s leaves the job as it is", what)
		}
	}
}
