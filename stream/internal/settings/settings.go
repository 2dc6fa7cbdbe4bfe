// Package settings turns a stream's Connect-style keys into checked values. A
// key is either obeyed or refused, and every fault is reported at once.
package settings

import (
	"crypto/sha256"
	"fmt"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/IBM/sarama"

	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/stream/internal/cluster"
	"github.com/kmend/kmend/stream/internal/group"
	"github.com/kmend/kmend/stream/internal/topics"
)

const maxNameLength = 200

// Settings is everything that a stream's keys decide.
type Settings struct {
	Name    string
	Cluster cluster.Config
	// Target is the output's cluster, or nil if it is reached as the input's is.
	Target *cluster.Config
	// SecondCluster says that the output has bootstrap servers of its own.
	SecondCluster bool
	Delivery      Delivery
	Listen        Listen
	Group         group.Config
	Inputs        topics.Inputs
	Output        topics.Template
	// Codec compresses the output; nil keeps the source's.
	Codec *sarama.CompressionCodec
}

// Input is what the user gave.
type Input struct {
	// Config holds the stream's keys, and Client a Java client's properties.
	Config, Client map[string]string
	// Group, if set, replaces kmend-<name>.
	Group string
}

// Parse checks the input. The error matches [explain.ErrUsage].
func Parse(in Input) (Settings, error) {
	p := newParser(in.Config)
	s := Settings{
		Cluster: cluster.Config{Bootstrap: p.bootstrap(), ClientID: "kmend"},
		Inputs:  p.inputs(),
		Output:  p.output(),
		Codec:   p.codec(),
	}
	s.Name = p.name("name", p.take("name"))
	if s.Name == "" {
		s.Name = defaultName(s.Inputs, s.Output)
	}
	s.Group = p.group(p.name("--group", strings.TrimSpace(in.Group)), s.Name)
	s.Delivery = p.delivery(s)
	s.Listen = p.listen()
	p.refuseTheRest()
	return s, p.err()
}

// defaultName must never change: a stream that gets a new group starts again
// from the earliest offset.
func defaultName(in topics.Inputs, out topics.Template) string {
	sum := sha256.Sum256([]byte(in.String() + "\x00" + string(out)))
	return fmt.Sprintf("%x", sum[:6])
}

func (p *parser) name(key, value string) string {
	if len(value) > maxNameLength || explain.Text(value) != value {
		p.faultf("%s must be printable text of at most %d bytes", key, maxNameLength)
	}
	return value
}

func (p *parser) bootstrap() []string {
	servers := list(p.take("bootstrap.servers"))
	if len(servers) == 0 {
		p.missing = append(p.missing, "bootstrap.servers (--bootstrap-server HOST:PORT)")
	}
	for i, server := range servers {
		if scheme, rest, ok := strings.Cut(server, "://"); ok {
			if !strings.EqualFold(scheme, "PLAINTEXT") {
				p.faultf("bootstrap.servers: only PLAINTEXT listeners are supported, not %q", scheme)
				continue
			}
			servers[i] = rest
		}
		host, port, err := net.SplitHostPort(servers[i])
		number, _ := strconv.ParseUint(port, 10, 32)
		if err != nil || host == "" || strings.ContainsAny(host, "@ ") || number == 0 || number > 65535 {
			// Not quoted: a pasted URL may hold a password.
			p.faultf("bootstrap.servers: entry %d is not HOST:PORT", i+1)
		}
	}
	return servers
}

func (p *parser) inputs() topics.Inputs {
	names, pattern := list(p.take("topics")), p.take("topics.regex")
	switch {
	case len(names) == 0 && pattern == "":
		p.missing = append(p.missing, "topics or topics.regex (--from TOPIC,... or --from-regex PATTERN)")
	case len(names) > 0 && pattern != "":
		p.faultf("give either topics (--from) or topics.regex (--from-regex), not both")
	case pattern != "":
		// Alone first, or "a)|(b" would slip out of the anchors.
		_, err := regexp.Compile(pattern)
		var whole *regexp.Regexp
		if err == nil {
			whole, err = regexp.Compile(`^(?:` + pattern + `)$`)
		}
		if err != nil {
			p.faultf("topics.regex: %s (the syntax is RE2, without lookaround or backreferences)", explain.Text(err.Error()))
		}
		return topics.Inputs{Pattern: whole}
	}
	for _, name := range names {
		if err := topics.CheckName(name); err != nil {
			p.faultf("topics: %v", err)
		}
	}
	slices.Sort(names)
	return topics.Inputs{Names: slices.Compact(names)}
}

func (p *parser) output() topics.Template {
	template := topics.Template(p.take("output.topic"))
	if template == "" {
		p.missing = append(p.missing, "output.topic (--to TOPIC, which may hold ${topic})")
	} else if topics.CheckName(template.Expand("t")) != nil {
		p.faultf("output.topic: %q is no topic name: use at most 249 letters, digits, '.', '_' and '-', and ${topic}", template)
	}
	return template
}

func (p *parser) codec() *sarama.CompressionCodec {
	const key = "producer.override.compression.type"
	value := p.take(key)
	if value == "" {
		return nil
	}
	codec := new(sarama.CompressionCodec)
	if codec.UnmarshalText([]byte(strings.ToLower(value))) != nil {
		p.faultf("%s: %q is not none, gzip, snappy, lz4 or zstd", key, value)
	}
	return codec
}

func (p *parser) group(id, name string) group.Config {
	if id == "" {
		id = "kmend-" + name
	}
	const session, heartbeat = "consumer.override.session.timeout.ms", "consumer.override.heartbeat.interval.ms"
	c := group.Config{ID: id, SessionTimeout: p.millis(session, 10*time.Second)}
	c.HeartbeatInterval = p.millis(heartbeat, min(time.Second, c.SessionTimeout/3))
	if c.HeartbeatInterval >= c.SessionTimeout {
		p.faultf("%s must be less than %s (%d)", heartbeat, session, c.SessionTimeout.Milliseconds())
	}
	return c
}
