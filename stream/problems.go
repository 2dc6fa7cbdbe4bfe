package stream

import (
	"log/slog"
	"time"

	"github.com/kmend/kmend/internal/findings"
	"github.com/kmend/kmend/stream/internal/settings"
)

// skipNotice is how often skipped records are mentioned when they are not each logged.
const skipNotice = 10 * time.Second

// problemLog logs the problems of a real run. A report's listener calls it, so its calls never overlap.
type problemLog struct {
	each bool // errors.log.enable
	log  *slog.Logger

	skipped int64
	noticed time.Time
}

// before returns a listener's OnProblem that logs, and then calls next, which may be nil.
func (l *problemLog) before(next func(findings.Problem)) func(findings.Problem) {
	return func(p findings.Problem) {
		l.write(p)
		if next != nil {
			next(p)
		}
	}
}

func (l *problemLog) write(p findings.Problem) {
	if p.Offset == nil {
		warnOfSelection(l.log, p)
		return
	}
	if p.Skipped {
		l.skipped++
	}
	attrs := []any{"topic", p.Topic, "partition", *p.Partition, "offset", *p.Offset, "reason", string(p.Reason), "cause", p.Message}
	switch {
	case l.each:
		l.log.Error("a record failed", append(attrs, "skipped", p.Skipped)...)
	case p.Skipped && time.Since(l.noticed) >= skipNotice:
		l.noticed = time.Now()
		l.log.Warn("skipping failed records; errors.log.enable=true logs each", append(attrs, "so_far", l.skipped)...)
	}
}

// announceErrors says at the start what will become of failed records.
func announceErrors(log *slog.Logger, e settings.Errors) {
	switch {
	case e.DeadLetters != "":
		log.Warn("dead letters are unmended: they hold whatever the plugins should have removed, so guard that topic like the input", "topic", e.DeadLetters)
	case e.Tolerate:
		log.Warn("records that fail are skipped and kept nowhere; errors.deadletterqueue.topic.name would keep them")
	}
}
