package metrics

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/kmend/kmend/host"
	"github.com/kmend/kmend/internal/findings"
	"github.com/kmend/kmend/internal/kafka"
	"github.com/kmend/kmend/stream/internal/task"
)

func expect(t *testing.T, m *Metrics, lines ...string) {
	t.Helper()
	page := httptest.NewRecorder()
	m.Handler.ServeHTTP(page, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/metrics", nil))
	for _, line := range lines {
		if !strings.Contains(page.Body.String(), "\n"+line+"\n") {
			t.Errorf("no line %s in\n%s", line, page.Body)
		}
	}
}

func TestSeriesStartAtZeroAndCount(t *testing.T) {
	mask, unnamed := host.Step{Alias: "mask", Plugin: "redact"}, host.Step{Plugin: "json"}
	var reading Reading
	m := New("s", []host.Step{mask, unnamed}, true, func() Reading { return reading })
	expect(t, m,
		`kmend_records_total{outcome="failed",step="",stream="s"} 0`, `kmend_records_total{outcome="left_out",step="",stream="s"} 0`,
		`kmend_records_total{outcome="dropped",step="json",stream="s"} 0`, `kmend_plugin_restarts_total{step="mask",stream="s"} 0`, `kmend_paused{stream="s"} 0`)

	m.CountRecords(task.Tally{
		{Topic: "a", Fate: findings.Unchanged}: 1, {Topic: "b", Fate: findings.NotSelected}: 2, {Fate: findings.LeftOut}: 4,
		{Fate: findings.Skipped, Step: "mask"}: 8, {Fate: findings.Left, Step: "mask"}: 16, {Fate: findings.Changed, Step: "json"}: 32,
	})
	m.ObserveCall(host.Call{Step: mask, Took: time.Second / 4})
	m.ObserveCall(host.Call{Step: mask, Took: time.Second, Restart: true})
	reading = Reading{Lag: kafka.Offsets{{Topic: "a", ID: 3}: 70}, Generations: 2, Paused: true}
	expect(t, m,
		`kmend_records_total{outcome="unchanged",step="",stream="s"} 3`, `kmend_records_total{outcome="left_out",step="",stream="s"} 4`,
		`kmend_records_total{outcome="failed",step="mask",stream="s"} 24`, `kmend_records_total{outcome="changed",step="json",stream="s"} 32`,
		`kmend_plugin_call_seconds_sum{step="mask",stream="s"} 1.25`, `kmend_plugin_restarts_total{step="mask",stream="s"} 1`,
		`kmend_partition_lag{partition="3",stream="s",topic="a"} 70`, `kmend_group_joins_total{stream="s"} 2`, `kmend_paused{stream="s"} 1`)
}
