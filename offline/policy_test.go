package offline

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/kmend/kmend/host"
	"github.com/kmend/kmend/internal/findings"
	"github.com/kmend/kmend/internal/testlog"
	"github.com/kmend/kmend/offline/internal/logdir"
	"github.com/kmend/kmend/offline/internal/policy"
	"github.com/kmend/kmend/offline/internal/walk"
)

// topicsWith returns the topics whose policy meets a condition.
func topicsWith(t *testing.T, dir, brokerFile string, condition func(policy.Policy) bool) string {
	t.Helper()
	source := Source{DataDirs: []string{dir}}
	if brokerFile != "" {
		source.BrokerConfigs = []string{filepath.Join(t.TempDir(), "server.properties")}
		testlog.Write(t, source.BrokerConfigs[0], []byte(brokerFile))
	}
	opened, _, err := source.open(logdir.DiscoverForReading, findings.Search, nil)
	testlog.Must(t, err)
	p, err := (&walk.Walker{Source: opened}).Plan(t.Context())
	testlog.Must(t, err)
	var topics []string
	for _, part := range p.Partitions {
		if condition(part.Policy) && !strings.HasPrefix(part.Folder.Topic, "__") {
			topics = append(topics, part.Folder.Topic)
		}
	}
	return strings.Join(slices.Compact(topics), " ")
}

// appendSetting adds a ConfigRecord to the metadata log; kind is 2 for a topic, 4 for a broker.
func appendSetting(t *testing.T, dir string, offset int64, kind byte, name, key, value string) {
	path := filepath.Join(dir, "__cluster_metadata-0", firstSegment)
	log, err := os.ReadFile(path)
	testlog.Must(t, err)
	record := fmt.Appendf(nil, "\x01\x04\x00%c%c%s%c%s%c%s\x00", kind, len(name)+1, name, len(key)+1, key, len(value)+1, value)
	testlog.Write(t, path, append(log, testlog.Batch(host.Record{Offset: offset, Value: record})...))
}

func removeAll(t *testing.T, dir string, names ...string) {
	for _, name := range names {
		testlog.Must(t, os.RemoveAll(filepath.Join(dir, name)))
	}
}

const allTieringTopics = "local purged read-only tiered unset"

func TestTheBrokersFileIsTheLastDefault(t *testing.T) {
	dir := testlog.Unpack(t, "kafka-4.4-tiered")
	check := func(file, want string) {
		t.Helper()
		if got := topicsWith(t, dir, file, func(p policy.Policy) bool { return p.Compacted != "" || p.Assumed && file != "" }); got != want {
			t.Errorf("with %q: %q, want %q", file, got, want)
		}
	}
	check("", "")
	check("node.id=1", "")
	check("log.cleanup.policy=compact", allTieringTopics)
	appendSetting(t, dir, 1000, 2, "local", "cleanup.policy", "delete")
	check("log.cleanup.policy=compact", "purged read-only tiered unset")
	appendSetting(t, dir, 1001, 4, "", "log.cleanup.policy", "delete")
	check("log.cleanup.policy=compact", "")
	appendSetting(t, dir, 1002, 4, "1", "log.cleanup.policy", "compact")
	check("log.cleanup.policy=delete", "purged read-only tiered unset")
	removeAll(t, dir, "__cluster_metadata-0")
	check("log.cleanup.policy=delete", allTieringTopics)
}

func TestTieredStorage(t *testing.T) {
	dir := testlog.Unpack(t, "kafka-4.4-tiered")
	check := func(what, file, want string) {
		t.Helper()
		if got := topicsWith(t, dir, file, func(p policy.Policy) bool { return p.Tiered }); got != want {
			t.Errorf("%s: %q, want %q", what, got, want)
		}
	}
	const tiered = "read-only tiered unset"
	check("by metadata", "", tiered)

	// Before 3.9, a broker could take this and keep the remote data.
	appendSetting(t, dir, 1000, 2, "unset", "remote.storage.enable", "false")
	appendSetting(t, dir, 1001, 2, "unset", "remote.log.delete.on.disable", "true")
	check("disabled, data kept", "", tiered)
	snapshot := filepath.Join("__cluster_metadata-0", "00000000000000001002-0000000001.checkpoint")
	testlog.Write(t, filepath.Join(dir, snapshot), nil)
	check("behind a snapshot", "", tiered)
	removeAll(t, dir, snapshot)

	starts := filepath.Join(dir, "log-start-offset-checkpoint")
	noted, err := os.ReadFile(starts)
	testlog.Must(t, err)
	testlog.Write(t, starts, []byte("0\n1\nlocal 0 0\n"))
	testlog.Must(t, os.Rename(filepath.Join(dir, "local-0", firstSegment), filepath.Join(dir, "local-0", "00000000000000000050.log")))
	check("a log that starts before its files", "", "local "+tiered)
	testlog.Write(t, starts, noted)

	removeAll(t, dir, "__cluster_metadata-0")
	check("no metadata, on a broker that tiers", "", allTieringTopics)
	removeAll(t, dir, "__remote_log_metadata-0", "remote-log-index-cache")
	check("the checkpoint alone", "", tiered)
	check("the broker's file", "remote.log.storage.system.enable=TRUE", allTieringTopics)

	dir = testlog.Unpack(t, "kafka-4.4")
	removeAll(t, dir, "__cluster_metadata-0")
	check("a log that starts inside its first segment", "", "")
}

func TestASearchWithoutTheMetadataIsNotClean(t *testing.T) {
	dir := testlog.Unpack(t, "kafka-4.4-killed")
	removeAll(t, dir, "__cluster_metadata-0")
	source := seeking(dir)
	if _, _, problems := mustScan(t, ScanOptions{Source: source}); len(problems) != 1 || problems[0].Reason != ReasonNoMetadata {
		t.Errorf("got %+v", problems)
	}
	source.BrokerConfigs = []string{filepath.Join(t.TempDir(), "server.properties")}
	testlog.Write(t, source.BrokerConfigs[0], []byte("log.dirs="+dir))
	if _, _, problems := mustScan(t, ScanOptions{Source: source}); len(problems) != 0 {
		t.Errorf("with a broker's file that has no tiered storage: %+v", problems)
	}
}

func TestConfluentTieredStorage(t *testing.T) {
	const always = "read-only tiered unset"
	for name, c := range map[string]struct {
		prepare    func(dir string)
		file, want string
	}{
		"turned off":        {func(dir string) { appendSetting(t, dir, 1000, 2, "local", "confluent.tier.enable", "false") }, "confluent.tier.enable=false", always},
		"a topic's setting": {func(dir string) { appendSetting(t, dir, 1000, 2, "local", "confluent.tier.enable", "true") }, "", "local " + always},
		"a node's setting":  {func(dir string) { appendSetting(t, dir, 1000, 4, "1", "confluent.tier.enable", "true") }, "", allTieringTopics},
		"the broker's file": {func(string) {}, "confluent.tier.enable=true", allTieringTopics},
		"an empty state file": {func(dir string) {
			testlog.Write(t, filepath.Join(dir, "local-0", "00000000000000000000.tierstate"), nil)
		}, "", "local " + always},
		"the state topic": {func(dir string) {
			testlog.Write(t, filepath.Join(dir, "_confluent-tier-state-7", firstSegment), nil)
		}, "", "_confluent-tier-state " + allTieringTopics},
	} {
		dir := testlog.Unpack(t, "kafka-4.4-tiered")
		c.prepare(dir)
		if got := topicsWith(t, dir, c.file, func(p policy.Policy) bool { return p.Tiered }); got != c.want {
			t.Errorf("%s: %q, want %q", name, got, c.want)
		}
	}
}

func TestNoAdviceToDeleteWhatMayBeABrokers(t *testing.T) {
	for name, want := range map[string]Reason{"00000000000000000000.tierstate": ReasonTieredStorage, "vendor.state": ReasonForeignFile} {
		dir := smallDir(t, valued(0, "harmless"))
		testlog.Write(t, filepath.Join(dir, "t-0", name), []byte("state"))
		_, _, problems := mustScan(t, ScanOptions{Source: seeking(dir)})
		if len(problems) != 1 || problems[0].Reason != want || regexp.MustCompile(`delete|move`).MatchString(problems[0].Message) {
			t.Errorf("%s: got %+v, want %s", name, problems, want)
		}
	}
}
