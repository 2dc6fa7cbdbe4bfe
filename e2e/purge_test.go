package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kmend/kmend/e2e/internal/kafka"
	"github.com/kmend/kmend/e2e/internal/kmend"
	"github.com/kmend/kmend/e2e/internal/suite"
)

// keyedValues returns a record for each KEY=VALUE.
func keyedValues(topic string, pairs ...string) (records []kafka.Record) {
	for _, pair := range pairs {
		key, value, _ := strings.Cut(pair, "=")
		records = append(records, kafka.Record{Topic: topic, Timestamp: time.Now().UnixMilli(), Key: []byte(key), Value: []byte(value)})
	}
	return records
}

// servesPairs fails unless a consumer with default settings reads just these, with a tombstone as its key alone.
func servesPairs(t *testing.T, broker *kafka.Broker, topic string, want ...string) {
	t.Helper()
	if got := servedPairs(t, broker, topic); !slices.Equal(got, want) {
		t.Errorf("topic %s serves %q, want %q", topic, got, want)
	}
}

func servedPairs(t *testing.T, broker *kafka.Broker, topic string) (pairs []string) {
	for _, r := range broker.Consume(t, topic) {
		if r.Value == nil {
			pairs = append(pairs, string(r.Key))
		} else {
			pairs = append(pairs, fmt.Sprintf("%s=%s", r.Key, r.Value))
		}
	}
	return pairs
}

func TestPurgeTruncatesOnlyWhenEveryTopicAllowsIt(t *testing.T) {
	t.Parallel()
	broker := kafka.Shared(t)
	plain, compacted, group := kafka.Name("a-plain"), kafka.Name("b-compacted"), kafka.Name("slow")
	broker.CreateTopic(t, plain, 1, nil)
	broker.CreateTopic(t, compacted, 1, map[string]string{"cleanup.policy": "compact"})
	all := []string{"a=1", "b=" + leaked, "c=3"}
	broker.Produce(t, slices.Concat(keyedValues(plain, all...), keyedValues(compacted, all...)))
	receipt := filepath.Join(t.TempDir(), "receipt.json")
	purge := func(code int, more ...string) kmend.Result {
		t.Helper()
		run := kmend.Run(t, code, append([]string{"purge", "--bootstrap-server", broker.Addr, "--topic", plain, "--secret-file", secretFile(t, leaked)}, more...)...)
		run.Hides(leaked)
		return run
	}

	purge(5, "--by", "truncate").Says("--yes")
	purge(2, "--by", "trunkate", "--yes").Says(`"truncate"`)
	purge(2, "--by", "", "--yes")
	purge(2, "--by", "truncate", "--yes", "--topic", plain+"x")
	kmend.Run(t, 2, "purge", "--bootstrap-server", broker.Addr, "--topic", plain, "--partition", "0", "--by", "truncate", "--yes").Says("nothing says which records")
	kmend.Run(t, 2, "purge", "--bootstrap-server", broker.Addr, "--regex", "x", "--by", "truncate", "--yes").Says("no topic given")
	purge(5, "--by", "truncate", "--yes", "--force", "--topic", compacted).Says("cleanup.policy=compact")
	purge(5, "--by", "tombstone", "--yes", "--topic", compacted).Says("not compacted")
	expectOutput(t, purge(0, "--by", "truncate", "--dry-run"), "nothing was touched")
	broker.Commit(t, group, plain, 1)
	purge(5, "--by", "truncate", "--yes").Says(group, "--force")
	servesPairs(t, broker, plain, all...)
	servesPairs(t, broker, compacted, all...)

	broker.Commit(t, group, plain, 2)
	if summary := purge(0, "--by", "truncate", "--yes", "--json", "--receipt", receipt).Summary(); summary.Verdict != "clean" || summary.Matched != 1 {
		t.Errorf("the summary is %+v", summary)
	}
	servesPairs(t, broker, plain, "c=3")
	expectOutput(t, purge(0), "Nothing was found to remove")
	text, err := os.ReadFile(receipt)
	suite.Must(t, err)
	var doc struct {
		Command, Scope, Outcome string
		Purged                  []struct {
			Starts map[string]int `json:"start_offsets"`
		}
	}
	suite.Must(t, json.Unmarshal(text, &doc))
	if got := fmt.Sprint(doc); got != "{purge served clean [{map[0:2]}]}" || strings.Contains(string(text), leaked) {
		t.Errorf("the receipt is %s", text)
	}
	expectOutput(t, kmend.Run(t, 4, "receipts", receipt), "served_only")
}

func TestPurgeTombstonesGoByCommittedValues(t *testing.T) {
	t.Parallel()
	broker, topic := kafka.Shared(t), kafka.Name("people")
	broker.CreateTopic(t, topic, 1, map[string]string{"cleanup.policy": "compact"})
	before := []string{"gone=" + leaked, "newer=" + leaked, "newer=fine", "abortedHit=fine", "abortedNewer=" + leaked}
	aborted := []string{"abortedHit=" + leaked, "abortedNewer=fine"}
	broker.Produce(t, keyedValues(topic, before...))
	client := broker.Client(t, kgo.TransactionalID(kafka.Name("writer")))
	defer client.Close()
	suite.Must(t, client.BeginTransaction())
	for _, r := range keyedValues(topic, aborted...) {
		suite.Must(t, client.ProduceSync(t.Context(), &kgo.Record{Topic: topic, Key: r.Key, Value: r.Value}).FirstErr())
	}
	purge := []string{"purge", "--bootstrap-server", broker.Addr, "--topic", topic, "--secret-file", secretFile(t, leaked), "--by", "tombstone", "--yes"}
	kmend.Run(t, 5, purge...).Says("a transaction is open in partition 0 from offset 5")
	suite.Must(t, client.EndTransaction(t.Context(), kgo.TryAbort))

	expectOutput(t, kmend.Run(t, 4, purge...), "Wrote 2 tombstones", "max.compaction.lag.ms", " scan --bootstrap-server")
	expectOutput(t, kmend.Run(t, 4, purge...), "Wrote 0 tombstones")
	servesPairs(t, broker, topic, slices.Concat(before, aborted, []string{"abortedNewer", "gone"})...)

	t.Log("compaction then removes every selected record, and no other value")
	broker.AlterTopics(t, map[string]string{"segment.ms": "1", "max.compaction.lag.ms": "1", "min.cleanable.dirty.ratio": "0.01"}, topic)
	suite.Eventually(t, "the compaction", func() bool {
		broker.Produce(t, keyedValues(topic, "later=1"))
		time.Sleep(time.Second)
		return !strings.Contains(strings.Join(servedPairs(t, broker, topic), " "), leaked)
	})
	kmend.Run(t, 0, purge...)
	if pairs := servedPairs(t, broker, topic); !slices.Contains(pairs, "newer=fine") || !slices.Contains(pairs, "abortedHit=fine") {
		t.Errorf("the topic serves %q", pairs)
	}
}

// purgeNamesMissingRights runs on a cluster with ACLs, where the user "app" has none on the topic or the cluster yet.
func purgeNamesMissingRights(t *testing.T, broker *kafka.Broker, login ...string) {
	const topic = "to-purge"
	broker.CreateTopic(t, topic, 1, nil)
	broker.Produce(t, keyedValues(topic, "a=1", "b=2"))
	broker.Commit(t, "unseen", topic, 0)
	purge := slices.Concat([]string{"purge", "--topic", topic, "--key", "a", "--by", "truncate", "--yes"}, login)
	allow := func(operations ...kadm.ACLOperation) {
		broker.Allow(t, "app", kadm.NewACLs().Topics(topic).ResourcePatternType(kadm.ACLPatternLiteral).Operations(operations...))
	}
	kmend.Run(t, 5, append(purge, "--force")...).Says("the scan was incomplete", "denied")
	allow(kadm.OpRead)
	kmend.Run(t, 5, append(purge, "--force")...).Says("ACL DescribeConfigs on topic", "ACL Delete on topic")
	allow(kadm.OpDescribeConfigs, kadm.OpDelete)
	kmend.Run(t, 5, purge...).Says("Describe on the cluster")
	broker.Allow(t, "app", kadm.NewACLs().Clusters().ResourcePatternType(kadm.ACLPatternLiteral).Operations(kadm.OpDescribe))
	kmend.Run(t, 5, purge...).Says("Describe on every group")
	servesPairs(t, broker, topic, "a=1", "b=2")
	expectOutput(t, kmend.Run(t, 0, append(purge, "--force")...), "lacks Describe on kmend-purge-to-purge")
	servesPairs(t, broker, topic, "b=2")
}

// purgeWorksWithoutTopicIDs runs on the oldest broker.
func purgeWorksWithoutTopicIDs(t *testing.T, broker *kafka.Broker) {
	const topic = "to-purge"
	broker.CreateTopic(t, topic, 1, map[string]string{"cleanup.policy": "compact,delete"})
	broker.Produce(t, keyedValues(topic, "a=1", "b=2", "c=3"))
	broker.Commit(t, "reader", topic, 0)
	purge := []string{"purge", "--bootstrap-server", broker.Addr, "--topic", topic, "--yes", "--by"}
	kmend.Run(t, 5, append(purge, "replace", "--key", "a", "--updater", "destroy-value")...).Says("2.8")
	kmend.Run(t, 5, append(purge, "truncate", "--key", "a")...).Says("(reader)")
	kmend.Run(t, 0, append(purge, "truncate", "--key", "a", "--force")...)
	kmend.Run(t, 4, append(purge, "tombstone", "--key", "b")...)
	servesPairs(t, broker, topic, "b=2", "c=3", "b")
}

func TestPurgeKnowsMembersOfEveryKindOfGroup(t *testing.T) {
	t.Parallel()
	broker, topic := kafka.Shared(t), kafka.Name("watched")
	broker.CreateTopic(t, topic, 1, nil)
	broker.Produce(t, keyedValues(topic, "a=1", "b=2"))
	classic, consumer, share := kafka.Name("classic"), kafka.Name("consumer"), kafka.Name("share")
	for _, options := range [][]kgo.Opt{
		{kgo.ConsumerGroup(classic), kgo.DisableAutoCommit()},
		{kgo.ConsumerGroup(consumer), kgo.DisableAutoCommit(), kgo.ServerSideBalancer()},
		{kgo.ShareGroup(share)},
	} {
		client := broker.Client(t, append(options, kgo.ConsumeTopics(topic))...)
		defer client.Close()
	}
	suite.Eventually(t, "the three groups", func() bool {
		run := kmend.Run(t, 3, "purge", "--bootstrap-server", broker.Addr, "--topic", topic, "--key", "a")
		return strings.Contains(run.Stdout, fmt.Sprintf("3 groups have yet to read some of the records (%s, %s, %s)", classic, consumer, share))
	})
}
func TestManualOfPurge(t *testing.T) {
	t.Parallel()
	u, broker := follow(t, "docs/jobs/purge.md"), kafka.Shared(t)
	orders, clicks, customers, billing := kafka.Name("orders"), kafka.Name("clicks"), kafka.Name("customers"), kafka.Name("billing")
	u.here = strings.NewReplacer("localhost:9092", broker.Addr, "orders", orders, "clicks", clicks, "customers", customers, "billing", billing)
	broker.CreateTopic(t, orders, 1, nil)
	broker.CreateTopic(t, clicks, 1, nil)
	broker.CreateTopic(t, customers, 1, map[string]string{"cleanup.policy": "compact"})
	const anna, ben = `{"email":"anna@example.com"}`, `{"email":"ben@example.com"}`
	broker.Produce(t, slices.Concat(keyedValues(orders, "a=1", "b=2", "c=3", "d=is "+leaked, "e=5"),
		keyedValues(clicks, "a=0", "a=1", "a=2", "a=3", "a=4", "a=5"), keyedValues(customers, "7="+anna, "8="+ben, "7="+anna)))
	broker.Commit(t, billing, orders, 2)
	u.save("leak.txt", leaked)
	outputs := u.outputLines()

	u.run("--secret-file", 3, outputs[0]...)
	servesPairs(t, broker, orders, "a=1", "b=2", "c=3", "d=is "+leaked, "e=5")
	u.run("--by replace", 0, outputs[1]...)
	servesPairs(t, broker, orders, "a=1", "b=2", "c=3", "d=is "+strings.Repeat("*", len(leaked)), "e=5")
	if at := broker.Committed(t, billing, orders); at[0] != 2 {
		t.Errorf("the group is at %v", at)
	}
	expectOutput(t, kmend.Run(t, 4, "receipts", filepath.Join(u.dir, "purge.json")), "served_only")
	u.run("--by truncate", 0, outputs[2]...)
	servesPairs(t, broker, clicks, "a=5")
	u.run("--by tombstone", 4, outputs[3]...)
	servesPairs(t, broker, customers, "7="+anna, "8="+ben, "7="+anna, "7")
}

func TestPurgeReplacesByEveryKindOfSelection(t *testing.T) {
	t.Parallel()
	broker := kafka.Shared(t)
	const other, hit = `a={"cur":"USD","mail":"-"}`, `b={"cur":"EUT","mail":"anna@example.com"}`
	masked := strings.Replace(hit, "anna@example.com", strings.Repeat("*", 16), 1)
	report := filepath.Join(t.TempDir(), "report.csv")
	for name, c := range map[string]struct {
		flags []string
		want  string // a pattern
	}{
		"regex":  {[]string{"--regex", `anna@[a-z.]+`, "--since", "1d"}, regexp.QuoteMeta(masked)},
		"detect": {[]string{"--detect", "email"}, regexp.QuoteMeta(masked)},
		"where":  {[]string{"--where", "cur=EUT", "--updater", "edit", "--set", "do=remove value.cur"}, `b=\{"mail":"anna@example.com"\}`},
		"offset": {[]string{"--offset-min", "1", "--updater", "edit", "--set", `do=value.cur = it + "!"`}, `b=\{"cur":"EUT!","mail":"anna@example.com"\}`},
		"ids": {
			[]string{"--id-file", writeFile(t, "ids.txt", "Anna@example.com"), "--pseudonym-key-file", writeFile(t, "key", strings.Repeat("0123456789abcdef", 4)), "--id-report", report},
			`b=\{"cur":"EUT","mail":"[a-z]{4}@[a-z]{7}\.[a-z]{3}"\}`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			topic := kafka.Name("mended")
			broker.CreateTopic(t, topic, 1, nil)
			broker.Produce(t, keyedValues(topic, other, hit))
			run := kmend.Run(t, 0, append([]string{"purge", "--bootstrap-server", broker.Addr, "--topic", topic, "--by", "replace", "--yes", "--json"}, c.flags...)...)
			if summary := run.Summary(); summary.Verdict != "clean" || summary.Visited != 2 || summary.Changed != 1 {
				t.Errorf("the summary is %+v", summary)
			}
			if got := servedPairs(t, broker, topic); len(got) != 2 || got[0] != other || got[1] == hit || !regexp.MustCompile("^"+c.want+"$").MatchString(got[1]) {
				t.Errorf("the topic serves %q", got)
			}
			if text, _ := os.ReadFile(report); name == "ids" && !strings.Contains(string(text), topic+",1,1") {
				t.Errorf("the report is %s", text)
			}
		})
	}
}
