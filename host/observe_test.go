package host_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/kmend/kmend/host"
)

func TestTraceGivesPlacesAndNoDataAlsoAfterARestart(t *testing.T) {
	r := new(rig)
	chain := r.open(t, steps("do=exit at=11 once="+filepath.Join(t.TempDir(), "once"), "do=drop at=10"))
	var calls, restarts int
	chain.Observe(func(c host.Call) {
		if calls++; c.Restart && c.Step.Alias == "a" {
			restarts++
		}
	})
	chain.SetLogLevel(0, host.LevelTrace)
	mend(t, chain, records("a", `{"1":{"2":"hunter2"},"3":4}`))
	log := r.logs.String()
	if !strings.Contains(log, `msg="changed a record" plugin=act-out step=a topic=orders partition=3 offset=11 where="value 1.2"`) ||
		strings.Contains(strings.ToLower(log), "hunter2") || strings.Contains(log, "dropped") {
		t.Errorf("the log is\n%s", log)
	}
	if calls < 3 || restarts != 1 {
		t.Errorf("%d calls, %d restarts", calls, restarts)
	}
}
