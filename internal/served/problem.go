package served

import (
	"errors"
	"fmt"

	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/internal/findings"
	"github.com/kmend/kmend/internal/kafka"
	"github.com/kmend/kmend/internal/topicname"
)

// Why offsets were not read, besides an error of the broker's.
var (
	errDeleted      = errors.New("the topic was deleted during the run")
	errRecreated    = errors.New("the topic was deleted and created anew during the run")
	errRemoved      = errors.New("retention or DeleteRecords removed them during the run")
	errTruncated    = errors.New("the log was truncated during the run, as after an unclean leader election")
	errShortLog     = errors.New("the log now ends before them")
	errRemoteSilent = errors.New("the broker sends nothing from tiered storage")
	errNoBounds     = errors.New("the broker does not tell where the log starts and ends")
)

// mayPass reports whether an error can go away by itself. A log that is too
// short can: a new leader's high watermark takes a moment to catch up.
func mayPass(err error) bool {
	return kafka.Transient(err) || errors.Is(err, errShortLog) || errors.Is(err, errRemoteSilent)
}

// unread is a range of offsets that were not read. Both bounds are -1 if not even they are known.
type unread struct {
	first, last int64
	cause       error
}

func (r *run) reportUnread(p *partition, u unread) {
	incidental := topicname.Internal(p.id.Topic) && !r.scan.Selector.Names(p.id.Topic) && r.plan.hasUserTopic
	if errors.Is(u.cause, kafka.ErrTopicDenied) && incidental {
		p.excused = true
		return
	}
	r.scan.Report.Fault(&p.unit, r.unreadProblem(p, u))
}

func (r *run) unreadProblem(p *partition, u unread) findings.Problem {
	const mayRemain = "; their bytes may still be on a broker's disk"
	reason := findings.Unreadable
	cause := explain.Text(u.cause.Error())
	switch {
	case errors.Is(u.cause, kafka.ErrTopicDenied):
		reason = findings.Denied
		cause = "this user needs the ACLs Describe and Read on topic " + p.id.Topic
	case errors.Is(u.cause, errDeleted), errors.Is(u.cause, errRecreated):
		reason = findings.TopicDeleted
		cause += mayRemain
	case errors.Is(u.cause, errRemoved):
		reason = findings.Removed
		cause += mayRemain
	case errors.Is(u.cause, errTruncated), errors.Is(u.cause, errShortLog):
		reason = findings.LogTruncated
		cause = errTruncated.Error() + "; another replica may still hold them"
	case errors.Is(u.cause, kafka.ErrCorrupt):
		reason = findings.Corrupt
		cause = "the broker has no sound batch to give for them; run kmend verify on its disk"
	case errors.Is(u.cause, kafka.ErrResponseTooLarge):
		reason = findings.TooLarge
	case errors.Is(u.cause, kafka.ErrThrottled):
		cause = fmt.Sprintf("a quota let nothing through for %v; raise this client's consumer_byte_rate, or --leader-wait", r.source.LeaderWait)
	case mayPass(u.cause):
		if errors.Is(u.cause, kafka.ErrNoLeader) {
			cause = "it has no leader"
		}
		reason = findings.Offline
		cause = fmt.Sprintf("the partition was out of reach for %v (%s); run again when it is back, or raise --leader-wait", r.source.LeaderWait, cause)
	}
	if u.first < 0 {
		return p.unit.Problem(reason, "none of its offsets read: "+cause)
	}
	problem := p.unit.Problem(reason, fmt.Sprintf("offsets %d to %d not read: %s", u.first, u.last, cause))
	problem.Offset = new(u.first)
	return problem
}

// undescribed words a selected topic whose partitions the cluster does not tell.
func undescribed(topic string, cause error, visible []string) findings.Problem {
	if errors.Is(cause, kafka.ErrTopicDenied) {
		return findings.Problem{Reason: findings.Denied, Topic: topic, Message: fmt.Sprintf(
			"none of its offsets read: this user needs the ACLs Describe and Read on topic %s, and cannot even learn whether it exists%s",
			explain.Text(topic), explain.DidYouMean(topic, visible))}
	}
	if cause == nil {
		cause = kafka.ErrNoLeader
	}
	return findings.Problem{Reason: findings.Offline, Topic: topic, Message: fmt.Sprintf(
		"none of its offsets read: the cluster does not tell its partitions (%s); run again when it does", explain.Text(cause.Error()))}
}
