package offline

// What a rewrite refuses before it touches anything.

import (
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/internal/topicname"
	"github.com/kmend/kmend/offline/internal/live"
	"github.com/kmend/kmend/offline/internal/logdir"
)

// check judges the options by themselves. topics are those that the selection names.
func (o RewriteOptions) check(topics []string) error {
	if o.Chain == nil {
		return explain.Usagef("a rewrite needs a chain of plugins")
	}
	if o.AllowInternal && len(topics) == 0 {
		return explain.Usagef("--allow-internal needs --topic: Kafka's own topics are rewritten only by name")
	}
	for _, topic := range topics {
		if topic == topicname.Metadata {
			return explain.Refusedf("%s is the cluster's metadata log, which is never written", topic)
		}
		if topicname.Internal(topic) && !o.AllowInternal {
			return &Refusal{
				Cause:  fmt.Sprintf("%s is Kafka's own topic, and a broker that cannot parse its records loses their state", topic),
				Remedy: "to rewrite it all the same, run", Flags: []string{"--allow-internal"},
			}
		}
	}
	if o.MaxRecords != nil && *o.MaxRecords < 0 {
		return explain.Usagef("--max-records cannot be negative")
	}
	if !slices.Contains([]NoFit{"", NoFitReport, NoFitGrow, NoFitBlank}, o.IfNoFit) {
		return explain.Usagef("--if-no-fit is %q; it must be report, grow or blank", o.IfNoFit)
	}
	return o.checkLive()
}

func (o RewriteOptions) checkLive() error {
	switch {
	case o.Live == "" && o.LiveTimeout != nil:
		return explain.Usagef("--live-timeout needs --live")
	case o.Live == "":
		return nil
	case o.Live != LiveGuarded && o.Live != LiveMincore && o.Live != LiveUnguarded:
		return explain.Usagef("--live is %q; give it no value, --live=mincore or --live=unguarded", o.Live)
	case o.LiveTimeout != nil && *o.LiveTimeout < 0:
		return explain.Usagef("--live-timeout cannot be negative")
	case o.IfNoFit == NoFitGrow:
		return explain.Refusedf("--if-no-fit grow moves batches, whose positions a running broker remembers; stop the broker and leave out --live, or use --if-no-fit blank")
	case o.Workers > 1:
		return explain.Usagef("--live reads with one worker, since a second would look like a consumer; leave out --workers")
	}
	return nil
}

func refuseUnconfirmed(extent Plan) *Refusal {
	return &Refusal{
		Cause:  fmt.Sprintf("with no selection, every record of %d partitions would go through the plugins, and that was not confirmed", extent.Partitions),
		Remedy: "narrow it with --topic, preview it with --dry-run, or run", Flags: []string{"--yes"},
	}
}

func refuseDeclined(changed int64) *Refusal {
	return &Refusal{
		Cause:  fmt.Sprintf("the change of %d records was not confirmed", changed),
		Remedy: "narrow it with --topic, or run", Flags: []string{"--yes"},
	}
}

func refuseTooMany(changed, most int64) *Refusal {
	return &Refusal{
		Cause:  fmt.Sprintf("this would change %d records, and --max-records is %d", changed, most),
		Remedy: "narrow the selection, see the records with kmend scan, or run", Flags: []string{"--max-records", strconv.FormatInt(changed, 10)},
	}
}

func refuseUnguardable(dir *logdir.Dir, why error) *Refusal {
	cause := fmt.Sprintf("log dir %q cannot be guarded against torn reads: %s", dir.Path, explain.Text(why.Error()))
	if errors.Is(why, live.ErrOnlyMincore) {
		return &Refusal{Cause: cause, Remedy: "stop the broker; or accept a weaker guard, which prevents most torn reads, and run", Flags: []string{"--live=mincore"}}
	}
	return &Refusal{Cause: cause, Remedy: "put that right, or stop the broker; or, if no consumer reads these records from it, run", Flags: []string{"--live=unguarded"}}
}
