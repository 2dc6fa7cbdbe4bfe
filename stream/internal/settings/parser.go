package settings

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kmend/kmend/host"
	"github.com/kmend/kmend/host/explain"
)

// chainKeys are read by the plugin host, as is every key beneath them.
var chainKeys = []string{"transforms", "predicates", "key.converter", "value.converter", "tasks.max", "plugin"}

// fixed lists keys that may only state what a stream does anyway.
var fixed = map[string][]string{
	"header.converter":                     {"org.apache.kafka.connect.converters.ByteArrayConverter", "ByteArrayConverter"},
	"consumer.override.isolation.level":    {"read_committed"},
	"consumer.override.auto.offset.reset":  {"earliest"},
	"consumer.override.enable.auto.commit": {"false"},
	"producer.override.acks":               {"all", "-1"},
	"producer.override.enable.idempotence": {"true"},
}

// parser hands out each key of one file once, so that whatever is left was not obeyed.
type parser struct {
	*findings
	left   map[string]string
	known  []string
	source string // starts each fault
}

// findings are shared by the parsers of all files.
type findings struct {
	missing, faults, notices []string
	unfilled                 bool // a reference could not be filled in
}

func newParser(config map[string]string) *parser {
	return (&parser{findings: new(findings)}).another(config, "")
}

func (p *parser) another(file map[string]string, source string) *parser {
	f := &parser{findings: p.findings, left: map[string]string{}, source: source}
	maps.Copy(f.left, file)
	return f
}

// take returns a key's value with its references filled in.
func (p *parser) take(key string) string {
	value, err := host.Expand(p.left[key])
	if err != nil {
		p.unfilled = true
		p.faultf("%s: %s", key, explain.Text(err.Error()))
	}
	delete(p.left, key)
	p.known = append(p.known, key)
	return strings.TrimSpace(value)
}

// choice returns one of the options, the first by default.
func (p *parser) choice(key string, options ...string) string {
	value := strings.ToLower(cmp.Or(p.take(key), options[0]))
	if !slices.Contains(options, value) {
		p.faultf("%s is %q; it must be %s", key, value, strings.Join(options, " or "))
	}
	return value
}

func (p *parser) flag(key string) bool { return p.choice(key, "false", "true") == "true" }

func (p *parser) number(key, value string, preset, least, most int64) int64 {
	if value == "" {
		return preset
	}
	n, err := strconv.ParseInt(value, 10, 64)
	if err != nil || n < least || n > most {
		p.faultf("%s is %q; it must be a whole number from %d to %d", key, value, least, most)
		return preset
	}
	return n
}

func (p *parser) millis(key, value string, preset time.Duration) time.Duration {
	return time.Duration(p.number(key+", in milliseconds,", value, preset.Milliseconds(), 10, math.MaxInt32)) * time.Millisecond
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
	p.faults = append(p.faults, p.source+fmt.Sprintf(format, args...))
}

func (p *parser) noticef(format string, args ...any) {
	p.notices = append(p.notices, fmt.Sprintf(format, args...))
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
