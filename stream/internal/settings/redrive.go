package settings

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/internal/codec"
	"github.com/kmend/kmend/internal/kafka"
	"github.com/kmend/kmend/internal/topicname"
	"github.com/kmend/kmend/internal/wiring"
	"github.com/kmend/kmend/stream/internal/topics"
)

// Redrive is everything that the flags and keys of a redrive decide.
type Redrive struct {
	Flags   wiring.Redrive
	Cluster kafka.Config
	// Progress names the topic of the redrive's progress, and its transactions.
	Progress           string
	TransactionTimeout time.Duration
	// Codec compresses the output; nil keeps the source's.
	Codec *codec.Type
	// Notices say what is ignored.
	Notices []string
}

// ParseRedrive checks the flags, and takes the way to the cluster from the keys. The file may be
// that of the stream which wrote the dead letters, whose topics and name are not the redrive's.
// The error matches [explain.ErrUsage].
func ParseRedrive(flags wiring.Redrive, config, client map[string]string) (Redrive, error) {
	p := newParser(config, client)
	var reach Settings
	p.clusters(&reach, p.clientFile(client))
	if reach.Target != nil {
		p.faultf("a redrive reads and writes over one connection to one cluster; remove the servers and credentials under %s", producerPrefix)
	}
	r := Redrive{Flags: flags, Cluster: reach.Cluster, TransactionTimeout: p.transactionTimeout(), Codec: p.codec()}
	p.checkRedrive(flags)
	r.Progress = topicname.RedrivePrefix + cmp.Or(flags.Name, defaultRedriveName(flags.From))
	if ignored := slices.DeleteFunc(slices.Sorted(maps.Keys(p.keys.Left)), isChainKey); len(ignored) > 0 {
		p.noticef("these keys have no effect on a redrive: %s", explain.Text(strings.Join(ignored, ", ")))
	}
	r.Notices = p.notices
	return r, p.errOf("the redrive's")
}

func (p *parser) checkRedrive(flags wiring.Redrive) {
	switch err := topics.CheckName(flags.From); {
	case flags.From == "":
		p.missing = append(p.missing, "the dead-letter topic (--from TOPIC)")
	case strings.Contains(flags.From, ","):
		p.faultf("--from takes one topic; run a redrive for each dead-letter topic")
	case err != nil:
		p.faultf("--from: %v", err)
	case topicname.Internal(flags.From), strings.HasPrefix(flags.From, topicname.RedrivePrefix):
		p.faultf("--from is %s, which is Kafka's or kmend's own topic and holds no dead letters", flags.From)
	}
	if flags.To != "" && !topicname.Legal(topics.Template(flags.To).Expand("t")) {
		p.faultf("--to: %.300q is no topic name: use at most 249 letters, digits, '.', '_' and '-', and ${topic}", flags.To)
	}
	if flags.Name != "" && !topicname.Legal(topicname.RedrivePrefix+flags.Name) {
		p.faultf("--name becomes part of a topic's name, so use at most %d letters, digits, '.', '_' and '-'", 249-len(topicname.RedrivePrefix))
	}
	if flags.MaxRedrives < 1 {
		p.faultf("--max-redrives is %d; it must be at least 1", flags.MaxRedrives)
	}
}

// defaultRedriveName must never change: a redrive that gets a new name sends every dead letter again.
func defaultRedriveName(from string) string {
	if topicname.Legal(topicname.RedrivePrefix + from) {
		return from
	}
	return fmt.Sprintf("%x", sha256.Sum256([]byte(from)))
}
