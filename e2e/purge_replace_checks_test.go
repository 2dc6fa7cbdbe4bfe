package e2e

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kmend/kmend/e2e/internal/kmend"
	"github.com/kmend/kmend/e2e/internal/snapshot"
	"github.com/kmend/kmend/e2e/internal/suite"
)

func (r *replacedTopic) copyName() string  { return "kmend-copy-" + r.name }
func (r *replacedTopic) stateName() string { return "kmend-purge-" + r.name }

// rights are those that docs/reference/purge.md names.
func (r *replacedTopic) rights() (rights []replaceRight) {
	allow := func(resource kmsg.ACLResourceType, name string, operations ...kadm.ACLOperation) {
		for _, operation := range operations {
			rights = append(rights, replaceRight{resource, name, operation})
		}
	}
	for _, topic := range []string{r.name, r.copyName(), r.stateName()} {
		allow(kmsg.ACLResourceTypeTopic, topic, kadm.OpRead, kadm.OpWrite, kadm.OpCreate, kadm.OpDelete)
	}
	allow(kmsg.ACLResourceTypeTopic, r.name, kadm.OpAlterConfigs)
	allow(kmsg.ACLResourceTypeTopic, r.copyName(), kadm.OpAlterConfigs)
	for _, group := range r.groups {
		allow(kmsg.ACLResourceTypeGroup, group, kadm.OpRead)
	}
	allow(kmsg.ACLResourceTypeGroup, "*", kadm.OpDescribe)
	allow(kmsg.ACLResourceTypeTransactionalId, r.stateName(), kadm.OpWrite)
	allow(kmsg.ACLResourceTypeCluster, "kafka-cluster", kadm.OpDescribe)
	return rights
}

func (r *replacedTopic) command(more ...string) []string {
	return slices.Concat([]string{"purge", "--topic", r.name}, replaceChain, more)
}

// start starts the one command that both begins and finishes the job.
func (r *replacedTopic) start(hold func(clusterChange) bool) *replaceRun {
	return r.cluster.start(r.T, r.login, hold, r.command("--by", "replace", "--yes", fmt.Sprint("--keep-offsets=", r.keepOffsets))...)
}

// on matches an action on the topic.
func (r *replacedTopic) on(action string) func(clusterChange) bool {
	return func(c clusterChange) bool {
		return c.action == action && c.target == r.name
	}
}

func (r *replacedTopic) whileCopying(c clusterChange) bool {
	return c.action == "Produce" && c.target == r.copyName()
}

// whileFilling matches the first write to the new topic.
func (r *replacedTopic) whileFilling() func(clusterChange) bool {
	var deleted bool
	return func(c clusterChange) bool {
		deleted = deleted || r.on("DeleteTopics")(c)
		return deleted && r.on("Produce")(c)
	}
}

// finish runs the command once more, which must do all that is left.
func (r *replacedTopic) finish() {
	r.Helper()
	r.requireReplaced(r.start(nil).Finish(0))
}

// requireWholeCopy checks that the topic or the copy has all of the original's records, and that one of them has each later one.
func (r *replacedTopic) requireWholeCopy(when any) {
	r.Helper()
	topic, staged, mended := r.look(r.name), r.look(r.copyName()), r.original.Mended(mendForReplace)
	faults := []error{topic.BeginsWith(r.original), topic.BeginsWith(mended), staged.BeginsWith(mended)}
	if !slices.Contains(faults, nil) {
		r.Fatalf("there is no whole copy, as the original, the new topic or the staging topic:\n%v\n%v", errors.Join(faults...), when)
	}
	for _, key := range r.lateKeys {
		if !topic.Holds(key) && !staged.Holds(key) {
			r.Fatalf("the acknowledged record %s is lost\n%v", key, when)
		}
	}
}

func (r *replacedTopic) requireReplaced(result kmend.Result) {
	r.Helper()
	r.requireNoOwnTopics(result)
	after := r.take()
	if err := after.Matches(r.before.Mended(mendForReplace), r.keepOffsets); err != nil {
		r.Fatalf("the replaced topic: %v\n%v", err, result)
	}
	if after.ID == r.original.ID {
		r.Fatalf("the topic was never deleted\n%v", result)
	}
}

// requireUnchanged checks that a run has left the topic as it was, and nothing of its own.
func (r *replacedTopic) requireUnchanged(want snapshot.Topic, result kmend.Result) {
	r.Helper()
	r.requireNoOwnTopics(result)
	got := r.take()
	if err := got.Matches(want, true); err != nil || got.ID != want.ID {
		r.Fatalf("the topic is not as it was: id %x, want %x; %v\n%v", got.ID, want.ID, err, result)
	}
}

func (r *replacedTopic) requireNoOwnTopics(result kmend.Result) {
	r.Helper()
	r.cluster.settle(r.T)
	topics, err := kmsg.NewPtrMetadataRequest().RequestWith(r.Context(), r.cluster.admin)
	suite.Must(r, err)
	for _, topic := range topics.Topics {
		if strings.HasSuffix(*topic.Topic, "-"+r.name) {
			r.Fatalf("the topic %s is left\n%v", *topic.Topic, result)
		}
	}
}
