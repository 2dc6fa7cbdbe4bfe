package served

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/kmend/kmend/host"
	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/internal/findings"
	"github.com/kmend/kmend/internal/kafka"
	"github.com/kmend/kmend/internal/scan"
	"github.com/kmend/kmend/internal/testlog"
)

var fetches = []kmsg.Key{kmsg.Fetch}

func TestOrderIsByTopicPartitionAndOffset(t *testing.T) {
	for name, versions := range map[string]*kversion.Versions{"2.4": kversion.V2_4_0(), "2.8": kversion.V2_8_0(), "newest": kversion.Stable()} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, kfake.NumBrokers(3), kfake.MaxVersions(versions))
			r.fill("b", 3, 30, 3000)
			r.fill("a", 150, 1, 1)
			r.source.Workers = 4
			r.afterPlan = func() { r.fill("b", 3, 1, 1) }
			var want string
			for i := range 150 {
				want += fmt.Sprintf("a/%d:0-9 ", i)
			}
			r.expect(want + "b/0:0-299 b/1:0-299 b/2:0-299")
			if o, err := r.dump(); err != nil || o.records != want+"b/0:0-309 b/1:0-309 b/2:0-309" || o.summary.Result.Facts.ExitCode() != 0 {
				t.Errorf("the dump gave %s, %v", o.records, err)
			}
		})
	}
}

func TestSmallPartitionsShareRequests(t *testing.T) {
	r := newRig(t)
	r.fill("small", 1000, 1, 10)
	testlog.Must(t, r.fake.CreateTopic("empty", 1000, nil))
	requests := map[int16]int{}
	r.fake.Control(func(request kmsg.Request) (kmsg.Response, error, bool) {
		requests[request.Key()]++
		return nil, nil, false
	})
	o, err := r.scan()
	r.fake.Close()
	if err != nil || o.summary.Result.Counts().Matched != 10_000 || o.summary.Extent.Partitions != 2000 {
		t.Fatalf("got %+v, %v", o.summary, err)
	}
	if n := requests[kmsg.Fetch.Int16()] + requests[kmsg.ListOffsets.Int16()]; n != 12 {
		t.Errorf("it took %d requests", n)
	}
	for key := range requests {
		if !slices.Contains([]kmsg.Key{kmsg.ApiVersions, kmsg.Metadata, kmsg.ListOffsets, kmsg.Fetch}, kmsg.Key(key)) {
			t.Errorf("it sent %s", kmsg.NameForKey(key))
		}
	}
}

func TestMissingTopics(t *testing.T) {
	r := newRig(t, kfake.AllowAutoTopicCreation())
	if _, err := r.scan(); !errors.Is(err, explain.ErrUsage) {
		t.Errorf("a cluster that shows nothing: %v", err)
	}
	r.fill("orders", 1, 1, 1)
	r.spec.Topics = []string{"orders", "ordres"}
	if _, err := r.scan(); !errors.Is(err, explain.ErrUsage) || !strings.Contains(err.Error(), `"ordres" (did you mean "orders"?)`) {
		t.Errorf("got %v", err)
	}
	r.spec.MissingOK = true
	if o := r.expect("orders/0:0-9"); o.summary.Extent.ByVisibility || r.fake.TopicInfo("ordres") != nil {
		t.Errorf("got %+v, and the topic %v", o.summary.Extent, r.fake.TopicInfo("ordres"))
	}
}

func TestDeniedTopics(t *testing.T) {
	r := newRig(t)
	for _, topic := range []string{"__transaction_state", "closed", "open"} {
		r.fill(topic, 1, 1, 1)
	}
	for _, topic := range []string{"__transaction_state", "closed"} {
		r.fake.Fault(kfake.Fault{Keys: fetches, TopicID: r.fake.TopicInfo(topic).TopicID, Err: kerr.TopicAuthorizationFailed, Count: -1})
	}
	r.fake.Fault(kfake.Fault{Topic: "hidden", Err: kerr.TopicAuthorizationFailed, Count: -1})
	o := r.expect("open/0:0-9", "denied closed/0: offsets 0 to 9 not read")
	if e := o.summary.Extent; !e.ByVisibility || !slices.Equal(e.DeniedInternal, []string{"__transaction_state"}) {
		t.Errorf("got %+v", e)
	}
	r.spec.Topics = []string{"__transaction_state", "hidden", "open"}
	r.spec.MissingOK = true
	r.expect("open/0:0-9", "denied __transaction_state/0: offsets 0 to 9", "denied hidden: none of its offsets")

	t.Log("a run that may read nothing at all is not clean")
	r.spec.Topics = nil
	r.spec.TopicRegex = "__.*"
	r.expect("", "denied __transaction_state/0: offsets 0 to 9")
}

// A broker throttles every fetch of a batch that is larger than its quota's whole window.
func TestAQuotaThatLetsNothingThroughIsGivenUp(t *testing.T) {
	r := newRig(t)
	r.fill("t", 1, 1, 1)
	r.source.LeaderWait = 100 * time.Millisecond
	r.fake.ControlKey(kmsg.Fetch.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		r.fake.KeepControl()
		response := request.ResponseKind().(*kmsg.FetchResponse)
		response.ThrottleMillis = 5
		return response, nil, true
	})
	r.expect("", "unreadable t/0: offsets 0 to 9 not read: a quota")
}

func TestChangesDuringTheRun(t *testing.T) {
	for name, c := range map[string]struct {
		change   func(*rig) error
		records  string
		problems []string
	}{
		"records deleted": {
			func(r *rig) error { return r.fake.DeleteRecords("a", 0, 15) },
			"a/0:15-29 b/0:0-9", []string{"removed a/0: offsets 0 to 14 not read"},
		},
		"all records deleted, and later ones": {
			func(r *rig) error { r.fill("a", 1, 1, 1); return r.fake.DeleteRecords("a", 0, 35) },
			"b/0:0-9", []string{"removed a/0: offsets 0 to 29 not read"},
		},
		"topic deleted": {
			func(r *rig) error { return r.fake.DeleteTopic("a") },
			"b/0:0-9", []string{"topic_deleted a/0: offsets 0 to 29 not read: the topic was deleted during"},
		},
		"topic recreated": {
			func(r *rig) error { defer r.fill("a", 1, 5, 1); return r.fake.DeleteTopic("a") },
			"b/0:0-9", []string{"topic_deleted a/0: offsets 0 to 29 not read: the topic was deleted and created anew"},
		},
		"leader moved": {
			func(r *rig) error { return r.fake.MoveTopicPartition("a", 0, 1-r.fake.LeaderFor("a", 0)) },
			"a/0:0-29 b/0:0-9", nil,
		},
		"leader moved to a shorter log": {
			func(r *rig) error {
				r.fake.ControlKey(kmsg.OffsetForLeaderEpoch.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
					response := request.ResponseKind().(*kmsg.OffsetForLeaderEpochResponse)
					response.Topics = []kmsg.OffsetForLeaderEpochResponseTopic{{Topic: "a", Partitions: []kmsg.OffsetForLeaderEpochResponseTopicPartition{{EndOffset: 20}}}}
					return response, nil, true
				})
				return r.fake.MoveTopicPartition("a", 0, 1-r.fake.LeaderFor("a", 0))
			},
			"a/0:0-19 b/0:0-9", []string{"log_truncated a/0: offsets 20 to 29 not read"},
		},
		"a quota": {
			func(r *rig) error {
				r.fake.ControlKey(kmsg.Fetch.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
					response := request.ResponseKind().(*kmsg.FetchResponse)
					response.ThrottleMillis = 5
					return response, nil, true
				})
				return nil
			},
			"a/0:0-29 b/0:0-9", nil,
		},
		"a cut connection": {
			func(r *rig) error {
				r.fake.ControlKey(kmsg.Fetch.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) { return nil, errors.New("cut"), true })
				return nil
			},
			"a/0:0-29 b/0:0-9", nil,
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, kfake.NumBrokers(2))
			r.fill("a", 1, 3, 1)
			r.fill("b", 1, 1, 1)
			r.afterPlan = func() {
				if err := c.change(r); err != nil {
					t.Error(err)
				}
			}
			r.expect(c.records, c.problems...)
		})
	}
}

func TestRecreatedTopicIsNoticedWithoutIDsInFetches(t *testing.T) {
	r := newRig(t, kfake.MaxVersions(kversion.V2_8_0()))
	r.fill("a", 1, 1, 1)
	r.afterPlan = func() {
		testlog.Must(t, r.fake.DeleteTopic("a"))
		r.fill("a", 1, 2, 1)
	}
	r.expect("a/0:0-9", "topic_deleted a/0: offsets 0 to 9 not read")
}

func TestPartitionsOutOfReach(t *testing.T) {
	for name, c := range map[string]struct {
		fault   kfake.Fault
		problem string
	}{
		"at launch":     {kfake.Fault{Keys: []kmsg.Key{kmsg.ListOffsets}, Err: kerr.LeaderNotAvailable}, "offline t/1: none of its offsets read: the partition was out of reach for 100ms"},
		"later":         {kfake.Fault{Keys: fetches, Err: kerr.KafkaStorageError}, "offline t/1: offsets 0 to 9 not read"},
		"short log":     {kfake.Fault{Keys: fetches, Err: kerr.OffsetOutOfRange}, "log_truncated t/1: offsets 0 to 9 not read"},
		"lasting error": {kfake.Fault{Keys: fetches, Err: kerr.UnsupportedCompressionType}, "unreadable t/1: offsets 0 to 9 not read"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.fill("t", 3, 1, 1)
			r.source.LeaderWait = 100 * time.Millisecond
			c.fault.Partitions = []int32{1}
			c.fault.Count = -1
			r.fake.Fault(c.fault)
			r.expect("t/0:0-9 t/2:0-9", c.problem)
		})
	}
}

func TestADeadBrokerIsWaitedForOnce(t *testing.T) {
	r := newRig(t, kfake.NumBrokers(2))
	r.fill("t", 300, 1, 1)
	var records, problems []string
	for i := range int32(300) {
		if r.fake.LeaderFor("t", i) == 0 {
			records = append(records, fmt.Sprintf("t/%d:0-9", i))
		} else {
			problems = append(problems, fmt.Sprintf("offline t/%d: offsets 0 to 9 not read", i))
		}
	}
	slices.Sort(problems)
	attempts := 0
	r.fake.ControlKey(kmsg.Fetch.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
		r.fake.KeepControl()
		if r.fake.CurrentNode() == 0 {
			return nil, nil, false
		}
		attempts++
		return nil, errors.New("dead"), true
	})
	r.source.LeaderWait = 500 * time.Millisecond
	r.source.Workers = 1
	r.expect(strings.Join(records, " "), problems...)
	r.fake.Close()
	if attempts >= len(problems)/2 {
		t.Errorf("%d attempts for %d partitions", attempts, len(problems))
	}
}

func TestAnOldOutageDoesNotShortenTheWait(t *testing.T) {
	p := newPartition("t", 0, kafka.TopicID{})
	metadata := kafka.Metadata{Topics: map[string]kafka.Topic{"t": {Leaders: []kafka.Leader{{Addr: "b"}}}}}
	l := newLeaders(new(kafka.Cluster), metadata, nil, time.Minute, nil)
	now := time.Now()
	l.outages["b"] = outage{since: now.Add(-time.Hour), givenUp: true, retryAt: now.Add(-time.Hour), cause: io.EOF}
	l.noteRequest("b", now, io.EOF)
	if _, err := l.find(p); err != nil || l.outOfReachSince(p).Before(now) {
		t.Errorf("got %v, and out of reach since %v", err, l.outOfReachSince(p))
	}
}

func TestASilentBrokerIsLeftAloneFarLongerThanAnAttemptTakes(t *testing.T) {
	p := newPartition("t", 0, kafka.TopicID{})
	metadata := kafka.Metadata{Topics: map[string]kafka.Topic{"t": {Leaders: []kafka.Leader{{Addr: "b"}}}}}
	l := newLeaders(new(kafka.Cluster), metadata, nil, 0, nil)
	l.noteRequest("b", time.Now().Add(-time.Minute), io.EOF)
	if _, err := l.find(p); !errors.Is(err, io.EOF) {
		t.Errorf("got %v", err)
	}
	l.noteRequest("b", time.Now(), nil)
	if _, err := l.find(p); err != nil {
		t.Errorf("after an answer: %v", err)
	}
}

func TestTheWholeClusterDies(t *testing.T) {
	r := newRig(t)
	r.fill("t", 2, 1, 1)
	r.source.LeaderWait = 100 * time.Millisecond
	r.afterPlan = r.fake.Close
	r.expect("", "offline t/0: offsets 0 to 9", "offline t/1: offsets 0 to 9")
}

func TestAnErrorEndsTheRun(t *testing.T) {
	r := newRig(t)
	r.fill("t", 2, 1, 1)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	closed := errors.New("the pipe is closed")
	for _, want := range []error{closed, context.Canceled} {
		o, err := r.run(func(source Source, _ func(string, int32, int64)) (Summary, error) {
			return Dump(ctx, source, scan.Undecoded(func([]host.Record) error {
				if errors.Is(want, closed) {
					return closed
				}
				cancel()
				return nil
			}))
		})
		if !errors.Is(err, want) || len(o.problems) > 0 || o.summary.Result.Facts.Verdict() != findings.Failed {
			t.Errorf("got %+v, %v; want %v", o, err, want)
		}
	}
}

func TestRangesAreNotFetchedOutside(t *testing.T) {
	r := newRig(t)
	testlog.Must(t, r.fake.CreateTopic("t", 1, nil))
	base := time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)
	at := func(minute int) time.Time { return base.Add(time.Duration(minute) * time.Minute) }
	var batches [][]*kgo.Record
	for offset := range 1000 {
		if offset%10 == 0 {
			batches = append(batches, nil)
		}
		minute, odd := map[int]int{905: 2000, 950: 0}[offset]
		if !odd {
			minute = offset
		}
		batches[offset/10] = append(batches[offset/10], &kgo.Record{Topic: "t", Timestamp: at(minute), Value: make([]byte, 4000)})
	}
	r.produce(batches...)
	const whole = 4_000_000
	check := func(records string, mostBytes int64) {
		t.Helper()
		if got := r.expect(records).summary.Extent.Bytes; got > mostBytes {
			t.Errorf("%s took %d bytes", records, got)
		}
	}
	r.spec.OffsetMin = new(int64(405))
	r.spec.OffsetMax = new(int64(514))
	check("t/0:405-514", whole/7)
	r.spec.OffsetMin = nil
	r.spec.OffsetMax = nil
	r.spec.Since = at(990).Format(time.RFC3339)
	check("t/0:905-905 t/0:990-999", whole/9)
	r.spec.Since = at(2001).Format(time.RFC3339)
	check("", 0)
	r.spec.Since = ""
	r.spec.Until = at(4).Format(time.RFC3339)
	check("t/0:0-4 t/0:950-950", 2*whole)
}
