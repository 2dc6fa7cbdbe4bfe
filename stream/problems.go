package stream

import (
	"log/slog"
	"sync"
	"time"

	"github.com/kmend/kmend/stream/internal/settings"
	"github.com/kmend/kmend/stream/internal/task"
)

// skipNotice is how often skipped records are mentioned when they are not each logged.
const skipNotice = 10 * time.Second

// Problem is a record that the stream could not mend, write or read.
type Problem struct {
	// Reason is a stable code: plugin_failed, bad_route, output_rejected or offset_out_of_range.
	Reason, Message string
	Topic           string
	Partition       int32
	Offset          int64
	// Skipped says that the stream went on behind it.
	Skipped bool
}

// problems tells the user of failed records. It is safe for concurrent use.
type problems struct {
	errors    settings.Errors
	log       *slog.Logger
	onProblem func(Problem)

	mu      sync.Mutex
	skipped int64
	noticed time.Time
}

func (p *problems) failed(f *task.Failure) {
	p.report(Problem{f.Reason, f.Error(), f.Partition.Topic, f.Partition.ID, f.Offset, f.Skipped})
}

func (p *problems) report(problem Problem) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.onProblem != nil {
		p.onProblem(problem)
	}
	if problem.Skipped {
		p.skipped++
	}
	attrs := []any{"topic", problem.Topic, "partition", problem.Partition, "offset", problem.Offset, "reason", problem.Reason, "cause", problem.Message}
	switch {
	case p.errors.Log:
		p.log.Error("a record failed", append(attrs, "skipped", problem.Skipped)...)
	case problem.Skipped && time.Since(p.noticed) >= skipNotice:
		p.noticed = time.Now()
		p.log.Warn("skipping failed records; errors.log.enable=true logs each", append(attrs, "so_far", p.skipped)...)
	}
}

// announce says at the start what will become of failed records.
func (p *problems) announce() {
	switch e := p.errors; {
	case e.DeadLetters != "":
		p.log.Warn("dead letters are unmended: they hold whatever the plugins should have removed, so guard that topic like the input", "topic", e.DeadLetters)
	case e.Tolerate:
		p.log.Warn("records that fail are skipped and kept nowhere; errors.deadletterqueue.topic.name would keep them")
	}
}
