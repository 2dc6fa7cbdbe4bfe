package kafka

import (
	"net"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kmend/kmend/e2e/internal/proc"
	"github.com/kmend/kmend/e2e/internal/suite"
)

// oldestVersion is the oldest release that kmend is tested with.
const oldestVersion = "2.4.1"

// StartOldest starts a broker of the oldest release, and the ZooKeeper that comes
// with it. They cannot be restarted, and are killed when the test ends.
func StartOldest(t testing.TB) *Broker {
	t.Helper()
	classPath := jars(t, oldestVersion, "org.slf4j:slf4j-simple:1.7.36", "org.apache.kafka:kafka_2.12:"+oldestVersion)
	start := func(ready string, options []string, class, config string) *proc.Process {
		p, err := proc.Start(jvm(classPath, options, class, config))
		suite.Must(t, err)
		t.Cleanup(p.Kill)
		suite.Eventually(t, class+" to start", func() bool {
			if p.Ended() {
				t.Fatalf("%s did not start:\n%s", class, proc.Tail(p.Stderr(), 40))
			}
			return strings.Contains(p.Stderr(), ready)
		})
		return p
	}

	dir, zookeeper := t.TempDir(), proc.FreeAddr(t)
	host, port, err := net.SplitHostPort(zookeeper)
	suite.Must(t, err)
	start("binding to port", []string{"-Dzookeeper.jmx.log4j.disable=true"}, "org.apache.zookeeper.server.ZooKeeperServerMain",
		writeProperties(t, filepath.Join(dir, "zookeeper.properties"), map[string]string{
			"dataDir": filepath.Join(dir, "zookeeper"), "clientPortAddress": host, "clientPort": port,
			"admin.enableServer": "false", "preAllocSize": "64", "forceSync": "no",
		}))

	b := &Broker{ID: 1, Addr: proc.FreeAddr(t), LogDir: filepath.Join(dir, "data")}
	b.Settings = map[string]string{
		"broker.id": "1", "log.dirs": b.LogDir, "listeners": "PLAINTEXT://" + b.Addr,
		"zookeeper.connect": zookeeper, "zookeeper.session.timeout.ms": "60000", "zookeeper.connection.timeout.ms": "60000",
		"offsets.topic.replication.factor": "1", "offsets.topic.num.partitions": "1",
		"auto.create.topics.enable": "false", "group.initial.rebalance.delay.ms": "0",
		"log.retention.ms": "-1", "log.cleaner.enable": "false",
	}
	b.Config = writeProperties(t, filepath.Join(dir, "server.properties"), b.Settings)
	b.process = start("[KafkaServer id=1] started", nil, "kafka.Kafka", b.Config)
	return b
}
