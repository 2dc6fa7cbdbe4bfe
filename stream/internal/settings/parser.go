package settings

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kmend/kmend/host/explain"
)

// chainKeys are read by the plugin host, as is every key beneath them.
var chainKeys = []string{"transforms", "predicates", "key.converter", "value.converter", "tasks.max", "plugin"}

// fixed lists keys that may only state what a stream does anyway.
var fixed = map[string][]string{
	"output.register.schemas":              {"false"},
	"header.converter":                     {"org.apache.kafka.connect.converters.ByteArrayConverter", "ByteArrayConverter"},
	"consumer.override.isolation.level":    {"read_committed"},
	"consumer.override.auto.offset.reset":  {"earliest"},
	"consumer.override.enable.auto.commit": {"false"},
	"producer.override.acks":               {"all", "-1"},
	"producer.override.enable.idempotence": {"true"},
}

var providerReference = regexp.MustCompile(`\$\{(env|file|directory):`)

// parser hands out each key once, so that whatever is left was not obeyed.
type parser struct {
	left    map[string]string
	known   []string
	missing []string
	faults  []string
}

func newParser(config map[string]string) *parser {
	p := &parser{left: maps.Clone(config)}
	for _, key := range slices.Sorted(maps.Keys(config)) {
		if m := providerReference.FindStringSubmatch(config[key]); m != nil {
			p.faultf("%s: ${%s:...} is not supported; give the value itself", explain.Text(key), m[1])
		}
	}
	return p
}

func (p *parser) take(key string) string {
	value := p.left[key]
	delete(p.left, key)
	p.known = append(p.known, key)
	return strings.TrimSpace(value)
}

func (p *parser) millis(key string, preset time.Duration) time.Duration {
	value := p.take(key)
	if value == "" {
		return preset
	}
	n, err := strconv.ParseInt(value, 10, 32)
	if err != nil || n < 10 {
		p.faultf("%s: %q is not a number of milliseconds from 10 to 2147483647", key, value)
		return preset
	}
	return time.Duration(n) * time.Millisecond
}

func (p *parser) refuseTheRest() {
	for _, key := range slices.Sorted(maps.Keys(fixed)) {
		value := p.take(key)
		if value != "" && !slices.ContainsFunc(fixed[key], func(v string) bool { return strings.EqualFold(v, value) }) {
			p.faultf("%s=%s is not supported; only %s is", key, explain.Text(value), fixed[key][0])
		}
	}
	for _, key := range slices.Sorted(maps.Keys(p.left)) {
		forChain := slices.ContainsFunc(chainKeys, func(k string) bool { return key == k || strings.HasPrefix(key, k+".") })
		if !forChain {
			p.faultf("%s is not supported by kmend stream%s; remove it", explain.Text(key), p.nearest(key))
		}
	}
}

// nearest compares what follows a shared prefix such as "consumer.override.",
// which would otherwise make any two keys look alike.
func (p *parser) nearest(key string) string {
	before, rest, ok := strings.Cut(key, ".override.")
	if !ok {
		return explain.DidYouMean(key, p.known)
	}
	var names []string
	for _, known := range p.known {
		if name, ok := strings.CutPrefix(known, before+".override."); ok {
			names = append(names, name)
		}
	}
	return explain.DidYouMean(rest, names)
}

func (p *parser) faultf(format string, args ...any) {
	p.faults = append(p.faults, fmt.Sprintf(format, args...))
}

func (p *parser) err() error {
	var lines []string
	for _, key := range p.missing {
		lines = append(lines, "missing "+key)
	}
	switch lines = append(lines, p.faults...); len(lines) {
	case 0:
		return nil
	case 1:
		return explain.Usagef("%s", lines[0])
	}
	return explain.Usagef("the stream's settings have %d problems:\n%s", len(lines), strings.Join(lines, "\n"))
}

func list(value string) []string {
	var items []string
	for item := range strings.SplitSeq(value, ",") {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}
