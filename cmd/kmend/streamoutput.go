package main

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/internal/findings"
	"github.com/kmend/kmend/stream"
)

func (a *app) printStreamSummary(s stream.Summary, dryRun bool) {
	switch {
	case a.json:
		a.printJSON(struct {
			Type    string `json:"type"`
			Group   string `json:"group"`
			Read    int64  `json:"records_read"`
			Written int64  `json:"records_written"`
			Changed int64  `json:"records_changed"`
			Dropped int64  `json:"records_dropped"`
			Failed  int64  `json:"records_failed"`
			DryRun  bool   `json:"dry_run"`
		}{"summary", s.Group, s.Read, s.Written, s.Changed, s.Dropped, s.Failed, dryRun})
	case dryRun:
		a.printf("dry run, nothing written: %d read, %d would change, %d would be dropped, %d would fail\n", s.Read, s.Changed, s.Dropped, s.Failed)
	default:
		a.printf("records: %d read, %d written, %d changed, %d dropped, %d failed\n", s.Read, s.Written, s.Changed, s.Dropped, s.Failed)
	}
}

// printStreamProblem leaves a real run's text to the log and the final error.
func (a *app) printStreamProblem(p stream.Problem, dryRun bool) {
	if a.json {
		a.printJSON(struct {
			Type      string `json:"type"`
			Reason    string `json:"reason"`
			Message   string `json:"message"`
			Topic     string `json:"topic"`
			Partition int32  `json:"partition"`
			Offset    int64  `json:"offset"`
			Skipped   bool   `json:"skipped"`
		}{"problem", p.Reason, p.Message, p.Topic, p.Partition, p.Offset, p.Skipped && !dryRun})
	} else if dryRun {
		a.printf("%s\n", explain.Text(p.Message))
	}
}

func (a *app) printStreamMatch(m stream.Match) {
	a.newPrinter(false).match(findings.Match{Topic: m.Topic, Partition: m.Partition, Offset: m.Offset, Timestamp: m.Timestamp, Where: m.Where, Dropped: m.Dropped})
}

// printSinkSettings prints the body of Connect's PATCH request, where null removes a key.
func (a *app) printSinkSettings(s stream.SinkSettings) {
	patch := map[string]*string{}
	for key, value := range s.Config {
		if patch[key] = nil; value != "" {
			patch[key] = &value
		}
	}
	for _, advice := range s.Advice {
		a.log.Warn("for the sink: " + advice)
	}
	if a.json {
		a.printJSON(struct {
			Type   string             `json:"type"`
			Name   string             `json:"name"`
			Config map[string]*string `json:"config"`
		}{"sink_settings", s.Name, patch})
	} else if len(patch) > 0 {
		text, _ := json.MarshalIndent(patch, "", "  ") // strings cannot fail
		a.printf("Change these settings of the sink %s, and keep its name and all others (PATCH /connectors/NAME/config takes them as they are):\n%s\n",
			explain.Text(s.Name), escapeForTerminals(text))
	}
}

// statusLine returns the function that shows a stream's progress, or nil if nobody would see it.
func (a *app) statusLine() func(stream.Status) {
	if a.progress.terminal == nil || a.jsonLog {
		return nil
	}
	last, then := int64(0), time.Now()
	return func(s stream.Status) {
		state := fmt.Sprintf("%.0f/s", float64(s.Read-last)/time.Since(then).Seconds())
		if last, then = s.Read, time.Now(); s.Paused {
			state = "paused"
		}
		a.progress.show(fmt.Sprintf("%d read, %d changed, %d dropped, %d failed | %s | lag %d in %s",
			s.Read, s.Changed, s.Dropped, s.Failed, state, s.Lag, counted(s.Partitions, "partition", "partitions")))
	}
}
