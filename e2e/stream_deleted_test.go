package e2e

import (
	"strings"
	"syscall"
	"testing"

	"github.com/kmend/kmend/e2e/internal/kmend"
)

const deletedSince = "a topic that this group wrote to has been deleted since"

// Each case is a kind of topic that a stream writes to.
func TestDeletedOutput(t *testing.T) {
	t.Parallel()
	for name, flagsOf := range map[string]func(p pipe) (victim string, flags []string){
		"the output":               func(p pipe) (string, []string) { return p.to, nil },
		"the output, exactly once": func(p pipe) (string, []string) { return p.to, []string{"--exactly-once"} },
		"a routed output": func(p pipe) (string, []string) {
			return "routed." + p.from, []string{"--to", "${topic}", "--updater", "RegexRouter", "--set", "regex=(.*)", "--set", "replacement=routed.$1"}
		},
		"the dead-letter topic": func(p pipe) (string, []string) {
			return "dead." + p.from, []string{"--property", "errors.tolerance=all", "--property", "errors.deadletterqueue.topic.name=dead." + p.from}
		},
	} {
		t.Run(name, func(t *testing.T) {
			p := newPipe(t, 1)
			victim, flags := flagsOf(p)
			sent := int64(0)
			send := func() {
				p.broker.Produce(t, orders(p.from, 0, sent, sent+5))
				sent += 5
			}
			remove := func() {
				p.broker.DeleteTopic(t, victim)
				p.broker.AwaitGone(t, victim)
			}
			runWarned := func(want int) {
				t.Helper()
				send()
				run := kmend.Run(t, 0, p.stream(append(flags, "--until-end")...)...)
				if got := strings.Count(run.Stderr, deletedSince); got != want {
					t.Errorf("%d warnings, want %d\n%v", got, want, run)
				}
				if want > 0 {
					run.Says("topic=" + victim)
				}
			}

			send()
			running := kmend.Start(t, p.stream(flags...)...)
			running.Await("the commit", func() bool { return p.broker.Committed(t, p.group, p.from)[0] == sent })
			remove()
			p.broker.CreateTopic(t, victim, 1, nil)
			if name != "the output" { // one case waits for the regular look, and the others get that of a stop
				running.Signal(syscall.SIGTERM)
			}
			running.Finish(1).Says("topic " + victim + " was deleted and created anew")

			runWarned(1) // by its id
			runWarned(0)
			remove()
			runWarned(1) // as it is missing
		})
	}
}
