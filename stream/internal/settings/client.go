package settings

import (
	"cmp"
	"maps"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/internal/kafka"
	"github.com/kmend/kmend/internal/kafka/security"
)

const (
	consumerPrefix = "consumer.override."
	producerPrefix = "producer.override."
	serversKey     = "bootstrap.servers"
	sessionKey     = "session.timeout.ms"
	heartbeatKey   = "heartbeat.interval.ms"
)

var (
	// connectionKeys are obeyed for either cluster, and memberKeys for the input's.
	connectionKeys = append([]string{serversKey, "client.id"}, security.Keys...)
	memberKeys     = []string{sessionKey, heartbeatKey}

	// otherSpellings are librdkafka's.
	otherSpellings = map[string]string{
		"sasl.mechanisms": "sasl.mechanism", "metadata.broker.list": serversKey, "ssl.ca.location": "ssl.truststore.location",
		"sasl.oauthbearer.client.id":     "sasl.oauthbearer.client.credentials.client.id",
		"sasl.oauthbearer.client.secret": "sasl.oauthbearer.client.credentials.client.secret",
	}

	// Each family says one thing in several keys, so a layer that names any replaces all.
	families = [][]string{
		{"sasl.jaas.config", "sasl.username", "sasl.password"},
		{"ssl.truststore.location", "ssl.truststore.certificates"},
		{"ssl.keystore.location", "ssl.keystore.key", "ssl.keystore.certificate.chain"},
	}

	// irrelevant are keys of a client's file that say nothing about the brokers.
	irrelevant = regexp.MustCompile(`^(client\.dns\.lookup|acks|ssl\.client\.auth|(key|value)\.(de)?serializer.*|(key|value)\.subject\.name\.strategy|` +
		`auto\.register\.schemas|use\.latest\.version|specific\.avro\.reader|(zookeeper|schema\.registry|basic\.auth|bearer\.auth|config\.providers)(\..*)?)$`)
	// keyLike tells a key from a stray line, which may be a password.
	keyLike = regexp.MustCompile(`^[a-z]+([._-][a-z0-9]+)+$`)
)

// client is some of a Kafka client's properties, filled in.
type client map[string]string

// over returns c with what it lacks taken from base.
func (c client) over(base client) client {
	merged := client{}
	maps.Copy(merged, base)
	for _, family := range families {
		if slices.ContainsFunc(family, func(key string) bool { return c[key] != "" }) {
			maps.DeleteFunc(merged, func(key, _ string) bool { return slices.Contains(family, key) })
		}
	}
	maps.Copy(merged, c)
	return merged
}

// takeClient takes those of keys that are there, beneath prefix.
func (p *parser) takeClient(prefix string, keys []string) client {
	c := client{}
	for _, spelling := range slices.Concat(slices.Sorted(maps.Keys(otherSpellings)), keys) {
		_, given := p.left[prefix+spelling]
		if key, value := cmp.Or(otherSpellings[spelling], spelling), p.take(prefix+spelling); given {
			if other, twice := c[key]; twice && other != value {
				p.faultf("%s%s is set in two spellings, with two values; remove one", prefix, key)
			}
			c[key] = value
		}
	}
	return c
}

// clientFile reads the file of --command-config. Other tools read it too, so a
// key that kmend does not know is a warning, unless it looks like a misspelt one.
func (p *parser) clientFile(file map[string]string) client {
	f := p.another(file, "--command-config: ")
	c := f.takeClient("", slices.Concat(connectionKeys, memberKeys))
	var ignored []string
	for _, key := range slices.Sorted(maps.Keys(f.left)) {
		switch typo := misspelt(key, f.known); {
		case irrelevant.MatchString(key):
		case strings.HasPrefix(key, "sasl.kerberos."):
			f.faultf("%s: kmend does not support Kerberos; use a listener with another mechanism", explain.Text(key))
		case key == "ssl.certificate.location" || key == "ssl.key.location":
			f.faultf("%s: put the key and its certificates in one PEM file, and name that in ssl.keystore.location", key)
		case typo != "":
			f.faultf("the key %q is unknown (did you mean %q?)", key, typo)
		case keyLike.MatchString(key) && f.left[key] != "":
			ignored = append(ignored, key)
		case !strings.Contains(key, ".") || !keyLike.MatchString(key):
			f.faultf("a line that starts %q is no setting; is the line before it not continued with a backslash?", key[:min(len(key), 4)])
		}
	}
	if len(ignored) > 0 {
		p.noticef("these keys of --command-config have no effect, as kmend has its own group and commits for itself: %s", strings.Join(ignored, ", "))
	}
	return c
}

// misspelt returns the known key that is at most two slips away.
func misspelt(key string, known []string) string {
	for _, k := range known {
		if levenshtein.ComputeDistance(key[:min(len(key), 100)], k) <= 2 {
			return k
		}
	}
	return ""
}

// clusters reads how to reach the inputs and, if that differs, the outputs.
func (p *parser) clusters(s *Settings, base client) (consumer client) {
	consumer = p.takeClient(consumerPrefix, slices.Concat(connectionKeys, memberKeys))
	if servers := p.take(serversKey); servers != "" {
		if other := consumer[serversKey]; other != "" && other != servers {
			p.faultf("%s and %s%[1]s differ; give the input's cluster once, and the output's as %s%[1]s", serversKey, consumerPrefix, producerPrefix)
		}
		consumer[serversKey] = servers
	}
	consumer = consumer.over(base)
	s.Cluster = p.cluster(consumer, "")
	if len(s.Cluster.Bootstrap) == 0 {
		p.missing = append(p.missing, "bootstrap.servers (--bootstrap-server HOST:PORT)")
	}
	producer := p.takeClient(producerPrefix, connectionKeys)
	if producer[serversKey] == "" || producer[serversKey] == consumer[serversKey] {
		if delete(producer, serversKey); len(producer) > 0 {
			s.Target = new(p.cluster(producer.over(consumer), "for the output: "))
		}
		return consumer
	}
	// One cluster's credentials are never sent to another.
	s.Target, s.SecondCluster = new(p.cluster(producer, "for the output: ")), true
	if len(s.Target.Bootstrap) == 0 {
		p.faultf("%s%s lists no server", producerPrefix, serversKey)
	}
	return consumer
}

func (p *parser) cluster(c client, role string) kafka.Config {
	config := kafka.Config{Bootstrap: list(c[serversKey]), ClientID: cmp.Or(c["client.id"], "kmend")}
	c = maps.Clone(c)
	for i, server := range config.Bootstrap {
		// Java ignores such a prefix, which may also be a listener's name.
		if scheme, rest, ok := strings.Cut(server, "://"); ok {
			if config.Bootstrap[i] = rest; c["security.protocol"] == "" && slices.Contains(security.Protocols, strings.ToUpper(scheme)) {
				c["security.protocol"] = scheme
			}
		}
		host, port, err := net.SplitHostPort(config.Bootstrap[i])
		number, _ := strconv.ParseUint(port, 10, 32)
		if err != nil || host == "" || strings.ContainsAny(host, "@ ") || number == 0 || number > 65535 {
			// Not quoted: a pasted URL may hold a password.
			p.faultf("%sbootstrap.servers: entry %d is not HOST:PORT", role, i+1)
		}
	}
	p.name(role+"client.id", config.ClientID)
	if p.unfilled { // the faults that would follow from an empty value only mislead
		return config
	}
	var err error
	if config.Security, err = security.New(c, config.Bootstrap); err != nil {
		for line := range strings.SplitSeq(err.Error(), "\n") {
			p.faultf("%s%s", role, explain.Text(line))
		}
	}
	return config
}
