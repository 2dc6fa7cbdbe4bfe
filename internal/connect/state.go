package connect

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/kmend/kmend/host/explain"
)

// State is that of a connector or a task, as Connect names it.
type State string

// The states that kmend tells apart.
const (
	Running State = "RUNNING"
	Paused  State = "PAUSED"
	Stopped State = "STOPPED"
	Failed  State = "FAILED"

	unassigned State = "UNASSIGNED"
	restarting State = "RESTARTING"
)

// Status leaves out the traces of failures, as they may quote a record.
type Status struct {
	Connector struct{ State State }
	Tasks     []struct{ State State }
}

// Wanted returns the state that the sink's owner has asked for. A failed sink is meant to run.
func (s Status) Wanted() State {
	if state := s.Connector.State; state == Paused || state == Stopped {
		return state
	}
	return Running
}

// Settled reports whether [Status.Wanted] can be trusted. A connector that has no worker, as for
// minutes after its own has left, or that is being restarted, does not show that it is paused.
func (s Status) Settled() bool {
	return s.Connector.State != unassigned && s.Connector.State != restarting
}

// HasTask reports whether any task is in a state.
func (s Status) HasTask(state State) bool {
	return slices.ContainsFunc(s.Tasks, func(task struct{ State State }) bool { return task.State == state })
}

// HasFailed reports whether the connector or a task has.
func (s Status) HasFailed() bool { return s.Connector.State == Failed || s.HasTask(Failed) }

// Status waits for a status, which a new connector lacks for a moment.
func (s *Sink) Status(ctx context.Context) (status Status, err error) {
	_, waitErr := s.Await(ctx, func() (bool, error) {
		err = s.call(ctx, http.MethodGet, s.route("/status"), nil, &status)
		if !hasStatus(err, http.StatusNotFound) {
			return true, nil
		}
		_, gone := s.Config(ctx)
		return false, gone
	})
	if waitErr != nil {
		return status, waitErr
	}
	return status, err
}

// AwaitSettled returns the first status that is [Status.Settled].
func (s *Sink) AwaitSettled(ctx context.Context) (status Status, err error) {
	s.log.Info("waiting for a worker to take the sink, to learn whether it is paused", "limit", s.Wait)
	settled, err := s.Await(ctx, func() (bool, error) {
		status, err = s.Status(ctx)
		return status.Settled(), err
	})
	if err == nil && !settled {
		err = explain.Refusedf("after %v, the sink is still %s, so kmend cannot tell whether it is meant to run; "+
			"run this again once a worker has taken it, or raise --wait", s.Wait, status.Connector.State)
	}
	return status, err
}

// Peek asks for the status once, and does not wait for a worker that is busy or away.
func (s *Sink) Peek(ctx context.Context) (status Status, err error) {
	err = s.send(ctx, http.MethodGet, s.route("/status"), nil, &status)
	return status, err
}

// Ask asks for a state. The worker answers before the sink has reached it.
func (s *Sink) Ask(ctx context.Context, state State) error {
	route := map[State]string{Running: "/resume", Paused: "/pause", Stopped: "/stop"}[state]
	err := s.call(ctx, http.MethodPut, s.route(route), nil, nil)
	if state != Stopped || !hasStatus(err, http.StatusNotFound, http.StatusMethodNotAllowed) {
		return err
	}
	if _, err := s.Config(ctx); err != nil { // 404 is also the answer for a connector that has been deleted
		return err
	}
	return errNoStop
}

// A paused sink keeps its group, whose offsets then cannot be set. Deleting the connector would
// free the group, but a kill before it is created again would lose its settings and secrets.
var errNoStop = explain.Refusedf("this worker cannot stop a connector, which needs Kafka 3.5 or later; " +
	"save the sink's settings to a file, and give that as --for-sink without --connect")

// CheckWorker refuses a worker whose version cannot stop this sink or change its settings.
// One that hides its version is found out by [Sink.Ask] and [Sink.Change].
func (s *Sink) CheckWorker(ctx context.Context, config Config) error {
	var root struct{ Version string }
	_ = s.send(ctx, http.MethodGet, "/", nil, &root) // a gateway may pass only /connectors
	var major, minor int
	if n, _ := fmt.Sscanf(root.Version, "%d.%d", &major, &minor); n < 2 {
		return nil
	}
	if strings.HasSuffix(root.Version, "-ccs") || strings.HasSuffix(root.Version, "-ce") {
		major -= 4 // Confluent Platform 7.5 has Kafka 3.5
	}
	switch {
	case major < 3 || major == 3 && minor < 5:
		return errNoStop
	case major == 3 && minor < 8:
		return config.checkUnmasked()
	}
	return nil
}
