package task

import (
	"slices"
	"testing"
	"time"

	"github.com/kmend/kmend/host"
	"github.com/kmend/kmend/internal/findings"
)

const (
	second      = "the record at topic in partition 0 offset 11 "
	pluginFault = second + "failed in plugin fake (step first): it is bad"
)

func TestWhatBecomesOfAFailedRecord(t *testing.T) {
	for value, c := range map[string]struct {
		reason, err string
		tolerable   bool
	}{
		"fail":   {"plugin_failed", pluginFault, true},
		"huge":   {"output_rejected", second + "cannot be written to topic out: it is too large", true},
		"astray": {"bad_route", second + "has a bad route", false},
	} {
		for _, guarantee := range []string{"at least once", "exactly once"} {
			t.Run(value+", "+guarantee, func(t *testing.T) {
				rig := func() *rig {
					r := newRig(t, "a "+value+" b", "c")
					if guarantee == "exactly once" {
						r.exactlyOnce()
					}
					return r
				}
				want := outcome{written: "out0:[a] out1:[c]", offsets: "0:11 1:11", problems: "0@11 " + c.reason + " skipped=false", err: c.err}
				rig().expect(want)
				if c.tolerable {
					want = outcome{written: "out0:[a b] out1:[c]", offsets: "0:13 1:11", problems: "0@11 " + c.reason + " skipped=true"}
				}
				rig().tolerating().expect(want)
				want.written = "dead0:[" + value + "] " + want.written
				rig().tolerating().withDeadLetters().expect(want)
			})
		}
	}
}

func TestNoRecordIsLostForLackOfRegisterSchemas(t *testing.T) {
	for _, exactlyOnce := range []bool{false, true} {
		rig := func() *rig {
			r := newRig(t, "a reshape b", "c")
			if exactlyOnce {
				r.exactlyOnce()
			}
			return r
		}
		stopped := outcome{
			written: "out0:[a] out1:[c]", offsets: "0:11 1:11", problems: "0@11 plugin_failed skipped=false",
			err: second + "failed in plugin fake (step first): needs a new schema; give --register-schemas",
		}
		rig().expect(stopped)
		rig().tolerating().expect(stopped)

		skipped := outcome{written: "out0:[a b] out1:[c]", offsets: "0:13 1:11", problems: "0@11 plugin_failed skipped=true"}
		withFlag := rig().tolerating()
		withFlag.task.Errors.RegistersSchemas = true
		withFlag.expect(skipped)

		skipped.written = "dead0:[reshape] " + skipped.written // as in release 1
		rig().tolerating().withDeadLetters().expect(skipped)
	}
}

func TestAPartitionStopsAtItsFirstFailure(t *testing.T) {
	r := newRig(t, "change huge drop fail", "fail a").withDeadLetters()
	r.expect(outcome{
		written: "dead0:[huge fail] out0:[CHANGE]", offsets: "0:11", problems: "0@11 output_rejected skipped=false, 1@10 plugin_failed skipped=false",
		err: second + "cannot be written to topic out: it is too large",
	})
	r.expectTally(Tally{{"in", findings.Changed, "first"}: 1, {"in", findings.Left, ""}: 1, {"in", findings.Left, "first"}: 1})
}

func TestADryRunListsEveryFailureAndSkipsNone(t *testing.T) {
	r := newRig(t, "reshape fail a").tolerating()
	r.task.DryRun = true
	r.expect(outcome{written: "out0:[a]", offsets: "0:13", problems: "0@10 plugin_failed skipped=false, 0@11 plugin_failed skipped=false"})
	r.expectTally(Tally{{"in", findings.Left, "first"}: 2, {"in", findings.Unchanged, ""}: 1})
}

func TestARecordIsNotSkippedWithoutItsDeadLetter(t *testing.T) {
	want := outcome{problems: "0@11 plugin_failed skipped=false", err: pluginFault + "; and it cannot be written to the dead-letter topic dead: it is too large"}
	r := newRig(t, "a fail b").tolerating().withDeadLetters().exactlyOnce()
	r.refuses = "fail"
	r.expect(want) // the transaction holds b, which its offset would not cover

	r = newRig(t, "a fail b").tolerating().withDeadLetters()
	r.refuses = "fail"
	want.written, want.offsets = "out0:[a b]", "0:11"
	r.expect(want)

	newRig(t, "a fail b", "lost").tolerating().withDeadLetters().expect(outcome{written: "out0:[a b]", offsets: "0:11", err: errOutage.Error()})
}

func TestADeadLetterHasConnectsHeadersAfterItsOwn(t *testing.T) {
	const prefix, exception = "__connect.errors.", "org.apache.kafka.connect.errors."
	for value, c := range map[string]struct{ stage, class, exception, message string }{
		"fail": {"TRANSFORMATION", "fake", "DataException", pluginFault},
		"busy": {"TRANSFORMATION", "fake", "RetriableException", pluginFault},
		"huge": {"KAFKA_PRODUCE", "kmend", "ConnectException", second + "cannot be written to topic out: it is too large"},
	} {
		r := newRig(t, "a "+value).tolerating().withDeadLetters()
		r.task.Errors.Context = &Context{Connector: "orders", Task: 2}
		failed := &r.chunks[0].Records[1]
		failed.Timestamp, failed.Headers = 1234, []host.Header{{Name: []byte("own"), Value: []byte("1")}}
		if err := r.task.Run(r.reading, t.Context()); err != nil || len(r.letters) != 1 {
			t.Fatalf("got %v, %v", r.letters, err)
		}
		letter := r.letters[0]
		var got []string
		for _, h := range letter.Headers {
			got = append(got, string(h.Name)+"="+string(h.Value))
		}
		want := []string{
			"own=1", prefix + "topic=in", prefix + "partition=0", prefix + "offset=11", prefix + "connector.name=orders", prefix + "task.id=2",
			prefix + "stage=" + c.stage, prefix + "class.name=" + c.class, prefix + "exception.class.name=" + exception + c.exception,
			prefix + "exception.message=" + c.message, prefix + "exception.stacktrace=" + exception + c.exception + ": " + c.message + "\n",
		}
		if !slices.Equal(got, want) || string(letter.Key) != value || string(letter.Value) != value || letter.Timestamp != 1234 {
			t.Errorf("got %q at %d with\n%q, want\n%q", letter.Value, letter.Timestamp, got, want)
		}
	}
}

func TestRetries(t *testing.T) {
	retrying := func(values string, timeout, delay time.Duration) *rig {
		r := newRig(t, values)
		r.task.Errors.RetryTimeout, r.task.Errors.RetryMaxDelay = timeout, delay
		return r
	}
	r := retrying("a late change", -1, time.Millisecond)
	r.expect(outcome{written: "out0:[a LATE CHANGE]", offsets: "0:13"})
	if want := []string{"a", "late", "change", "late"}; !slices.Equal(r.mended, want) {
		t.Errorf("the chain got %q, want %q", r.mended, want)
	}

	givenUp := outcome{written: "out0:[a]", offsets: "0:11", problems: "0@11 plugin_failed skipped=false", err: pluginFault}
	retrying("a late b", 0, time.Millisecond).expect(givenUp)
	retrying("a busy b", 5*time.Millisecond, time.Millisecond).expect(givenUp)

	r = retrying("a busy b", -1, time.Hour)
	r.onMend = r.stop
	r.expect(outcome{}) // a stop leaves the whole chunk to the next run
}
