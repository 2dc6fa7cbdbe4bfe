package settings

import (
	"slices"
	"strings"

	"github.com/kmend/kmend/internal/kafka/clientconfig"
)

const (
	producerPrefix = clientconfig.ProducerPrefix
	serversKey     = clientconfig.ServersKey
	sessionKey     = "session.timeout.ms"
	heartbeatKey   = "heartbeat.interval.ms"
)

// consumerKeys are obeyed for the input's cluster, where the stream is a member of a group.
var consumerKeys = slices.Concat(clientconfig.ConnectionKeys, []string{sessionKey, heartbeatKey})

// clientFile reads the file of --command-config.
func (p *parser) clientFile(file map[string]string) clientconfig.Properties {
	c, ignored := p.keys.ClientFile(file, consumerKeys)
	if len(ignored) > 0 {
		p.noticef("these keys of --command-config have no effect, as kmend has its own group and commits for itself: %s", strings.Join(ignored, ", "))
	}
	return c
}

// clusters reads how to reach the inputs and, if that differs, the outputs.
func (p *parser) clusters(s *Settings, base clientconfig.Properties) (consumer clientconfig.Properties) {
	consumer = p.keys.Consumer(consumerKeys, base)
	s.Cluster = p.keys.Cluster(consumer, "")
	if len(s.Cluster.Bootstrap) == 0 {
		p.missing = append(p.missing, "bootstrap.servers (--bootstrap-server HOST:PORT)")
	}
	producer := p.keys.TakeProperties(producerPrefix, clientconfig.ConnectionKeys)
	if producer[serversKey] == "" || producer[serversKey] == consumer[serversKey] {
		delete(producer, serversKey)
		if len(producer) > 0 {
			s.Target = new(p.keys.Cluster(producer.Over(consumer), "for the output: "))
		}
		return consumer
	}
	// One cluster's credentials are never sent to another.
	s.Target = new(p.keys.Cluster(producer, "for the output: "))
	s.SecondCluster = true
	if len(s.Target.Bootstrap) == 0 {
		p.faultf("%s%s lists no server", producerPrefix, serversKey)
	}
	return consumer
}
