package stream

import (
	"strings"
	"testing"

	"github.com/kmend/kmend/host"
)

type configs = map[string]string

func TestCreatedOutputKeepsWhatItsInputsKeep(t *testing.T) {
	compact := configs{"cleanup.policy": "compact", "retention.ms": "1000"}
	short := configs{"retention.ms": "3600000", "retention.bytes": "5000000"}
	long := configs{"retention.ms": "7200000", "max.message.bytes": "3000000"}
	unlimited := configs{"cleanup.policy": "delete", "retention.ms": "-1", "retention.bytes": "-1"}
	longest := configs{"cleanup.policy": "delete", "retention.ms": "7200000", "retention.bytes": "-1", "max.message.bytes": "3000000"}
	for name, c := range map[string]struct {
		from, pattern string
		a, b, want    configs
	}{
		"one input":         {"a", "", compact, long, compact},
		"a pattern for one": {"", "a.*", compact, long, unlimited},
		"both compacted":    {"a,b", "", compact, compact, unlimited},
		"one compacted":     {"a,b", "", short, compact, unlimited},
		"short and long":    {"a,b", "", short, long, longest},
	} {
		for _, to := range []string{"out", "${topic}"} {
			t.Run(name+" to "+to, func(t *testing.T) {
				r := newRig(t, 1)
				r.must(r.kafka.CreateTopic("a", 2, c.a))
				r.must(r.kafka.CreateTopic("b", 1, c.b))
				r.produce(numbered("a", 0, 0, 1)...)
				r.options.Config["topics"], r.options.Config["topics.regex"], r.options.Config["output.topic"] = c.from, c.pattern, to
				r.options.Merge, r.options.Chain = true, routeFrom(0, "out")
				r.expectWarnings("Kafka may delete", 0)
				for key, want := range c.want {
					if got := r.kafka.TopicInfo("out").Configs[key]; got == nil || *got != want {
						t.Errorf("%s is not %s", key, want)
					}
				}
			})
		}
	}
}

func (r *rig) expectWarnings(text string, want int) {
	r.Helper()
	run := r.start()
	_, err := run.wait()
	r.must(err)
	if got := strings.Count(run.log.String(), text); got != want {
		r.Errorf("the log has %q %d times, want %d", text, got, want)
	}
}

func TestOutputThatKeepsLessIsWarnedOf(t *testing.T) {
	for key, value := range (configs{"cleanup.policy": "compact", "retention.ms": "3600000", "retention.bytes": "5000000"}) {
		t.Run(key, func(t *testing.T) {
			r := newRig(t, 1)
			r.must(r.kafka.CreateTopic("out", 1, configs{key: value}))
			r.produce(numbered("in", 0, 0, 3)...)
			r.expectWarnings("setting="+key, 1)
		})
	}
}

func TestNewKeysInACompactedOutputAreWarnedOf(t *testing.T) {
	for policy, want := range map[string]int{"compact": 1, "delete": 0} {
		t.Run(policy, func(t *testing.T) {
			r := newRig(t, 1)
			r.must(r.kafka.CreateTopic("out", 1, configs{"cleanup.policy": policy}))
			r.produce(numbered("in", 0, 0, 3)...)
			r.options.Chain = fakeChain{each: func(record host.Record) *host.Outcome {
				record.Key = []byte("*")
				return changed(record)
			}}
			r.expectWarnings("changes keys", want)
		})
	}
}
