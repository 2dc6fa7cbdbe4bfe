package cutover

import (
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"path"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/internal/connect"
	"github.com/kmend/kmend/internal/kafka"
	"github.com/kmend/kmend/stream/internal/group"
	"github.com/kmend/kmend/stream/internal/settings"
	"github.com/kmend/kmend/stream/internal/topics"
)

// worker has one sink. It shows the passing states, one for each request, before the sink's own.
type worker struct {
	mu      sync.Mutex
	config  connect.Config
	state   connect.State
	passing []connect.State
	changes []string
}

func (w *worker) ServeHTTP(out http.ResponseWriter, r *http.Request) {
	w.mu.Lock()
	defer w.mu.Unlock()
	route := path.Base(r.URL.Path)
	if r.Method != http.MethodGet {
		w.changes = append(w.changes, route)
	}
	switch route {
	case "s":
		_ = json.NewEncoder(out).Encode(map[string]any{"config": w.config})
	case "status":
		state := w.state
		if len(w.passing) > 0 {
			state, w.passing = w.passing[0], w.passing[1:]
		}
		_, _ = fmt.Fprintf(out, `{"connector":{"state":%q}}`, state)
	case "config":
		var change connect.Config
		_ = json.NewDecoder(r.Body).Decode(&change)
		w.config = w.config.With(change)
	case "stop", "pause", "resume":
		w.state = map[string]connect.State{"stop": connect.Stopped, "pause": connect.Paused, "resume": connect.Running}[route]
	}
}

// rig has a sink that stands at offset 0 of the empty topic "in".
type rig struct {
	*testing.T
	worker  *worker
	cluster *kafka.Cluster
	link    *connect.Link
}

func newRig(t *testing.T, state connect.State) *rig {
	t.Parallel()
	r := &rig{T: t, worker: &worker{config: connect.Config{"topics": new("in")}, state: state}}
	fake := kfake.MustCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "in", "out"))
	t.Cleanup(fake.Close)
	server := httptest.NewServer(r.worker)
	t.Cleanup(server.Close)
	log := slog.New(slog.DiscardHandler)
	sink, err := connect.New(connect.Options{URL: server.URL, Name: "s", Wait: time.Minute, Log: log})
	r.must(err)
	r.link = &connect.Link{Sink: sink, Review: func(connect.Plan) error { return nil }, OnDone: func(connect.Outcome) {}}
	r.cluster, err = kafka.Open(t.Context(), kafka.Config{Bootstrap: fake.ListenAddrs(), ClientID: "test"}, log)
	r.must(err)
	t.Cleanup(r.cluster.Close)
	r.must(group.New(r.cluster, group.Config{ID: "connect-s"}).Commit(t.Context(), group.Outsider, kafka.Offsets{{Topic: "in"}: 0}))
	return r
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) takeOver() error {
	own, err := r.link.Read(r.Context())
	r.must(err)
	s, err := settings.Parse(settings.Input{Config: map[string]string{"bootstrap.servers": "unused:1", "output.topic": "out"}, Sink: own, Group: "kmend-s"})
	r.must(err)
	takeover, err := PlanTakeover(r.Context(), r.cluster, r.link, s, topics.Layout{"in": 1}, false)
	if err != nil {
		return err
	}
	return takeover.Run(r.Context())
}

func (r *rig) handBack() error {
	_, err := r.link.Read(r.Context())
	r.must(err)
	_, err = Handback{Cluster: r.cluster, From: "kmend-s", To: "connect-s"}.RunThrough(r.Context(), r.link)
	return err
}

func (r *rig) pass(states ...connect.State) {
	r.worker.mu.Lock()
	defer r.worker.mu.Unlock()
	r.worker.passing = states
}

// expect takes the sink's topics and state, and the changes since the last call.
func (r *rig) expect(want string) {
	r.Helper()
	w := r.worker
	w.mu.Lock()
	defer w.mu.Unlock()
	if got := fmt.Sprintf("%s %s %v", w.config.Topics(), w.state, w.changes); got != want {
		r.Fatalf("got %s, want %s", got, want)
	}
	w.changes = nil
}

func TestASinkKeepsItsStateBothWays(t *testing.T) {
	for state, last := range map[connect.State]string{connect.Running: " resume", connect.Paused: " pause", connect.Stopped: ""} {
		t.Run(string(state), func(t *testing.T) {
			r := newRig(t, state)
			for _, way := range []struct {
				run    func() error
				topics string
			}{{r.takeOver, "out"}, {r.handBack, "in"}} {
				r.pass("UNASSIGNED", "RESTARTING") // neither tells the state that its owner wants
				r.must(way.run())
				r.expect(fmt.Sprintf("%s %s [stop config%s]", way.topics, state, last))
				r.must(way.run())
				r.expect(fmt.Sprintf("%s %s []", way.topics, state))
			}
		})
	}
}

func TestASinkThatNoWorkerTakesIsLeftAlone(t *testing.T) {
	r := newRig(t, "UNASSIGNED")
	r.link.Sink.Wait = time.Millisecond
	if err := r.takeOver(); !errors.Is(err, explain.ErrRefused) || !strings.Contains(err.Error(), "still UNASSIGNED") {
		t.Errorf("got %v", err)
	}
	r.expect("in UNASSIGNED []")
}

func TestProgressIsWhatAllNotesAgreeOn(t *testing.T) {
	note := func(c settings.Cutover) string { return settings.Note{Cutover: &c}.String() }
	stopped, fed := settings.Cutover{Feeds: true, Restore: "PAUSED"}, settings.Cutover{Feeds: true}
	for _, c := range []struct {
		a, b string
		want settings.Cutover
	}{
		{note(stopped), note(stopped), stopped},
		{note(stopped), note(fed), fed},
		{note(stopped), note(settings.Cutover{Restore: "PAUSED"}), settings.Cutover{}},
		{note(stopped), "", settings.Cutover{}},
	} {
		if got := progressOf(map[kafka.Partition]string{{ID: 0}: c.a, {ID: 1}: c.b}); got != c.want {
			t.Errorf("%s and %s: got %+v, want %+v", c.a, c.b, got, c.want)
		}
	}
}
