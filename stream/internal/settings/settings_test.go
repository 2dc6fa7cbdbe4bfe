package settings

import (
	"errors"
	"maps"
	"strings"
	"testing"

	"github.com/kmend/kmend/host/explain"
)

func with(key, value string) map[string]string {
	config := map[string]string{"bootstrap.servers": "a:1", "topics": "b,a", "output.topic": "clean.${topic}"}
	maps.Copy(config, map[string]string{key: value})
	return config
}

func TestEverythingMissingIsNamedAtOnce(t *testing.T) {
	_, err := Parse(Input{})
	for _, flag := range []string{"--bootstrap-server", "--from", "--to"} {
		if !errors.Is(err, explain.ErrUsage) || !strings.Contains(err.Error(), flag) {
			t.Errorf("%v does not name %s", err, flag)
		}
	}
}

func TestKeysAreObeyedOrRefused(t *testing.T) {
	for _, c := range []struct{ key, value, fault string }{
		{"transforms.a.type", "x", ""},
		{"errors.tolerance", "NONE", ""},
		{"bootstrap.servers", "PLAINTEXT://a:1, [::1]:2,", ""},
		{"errors.tolerance", "some", "none or all"},
		{"errors.retry.timeout", "-2", "whole number from -1"},
		{"errors.log.enable", "yes", "false or true"},
		{"processing.guarantee", "exactly_once", "exactly_once_v2"},
		{"errors.deadletterqueue.topic.name", "dead letters", "no topic name"},
		{"listeners", "HTTP://127.0.0.1:8083/", ""},
		{"listeners", "https://me:hunter2@127.0.0.1:8083", "HOST:PORT"},
		{"consumer.override.sasl.jaas.config", "hunter2", "security.protocol"},
		{"consumer.override.bootstrap.servers", "b:1", "differ"},
		{"producer.override.security.protocol", "TLS", "for the output: security.protocol"},
		{"consumer.override.sesion.timeout.ms", "1", `did you mean "session.timeout.ms"`},
		{"consumer.override.heartbeat.interval.ms", "10000", "must be less"},
		{"consumer.override.session.timeout.ms", "soon", "milliseconds"},
		{"producer.override.compression.type", "brotli", "lz4 or zstd"},
		{"name", "${env:KMEND_UNSET}", "is not set"},
		{"bootstrap.servers", "localhost", "HOST:PORT"},
		{"bootstrap.servers", "me:hunter2@host:1", "HOST:PORT"},
		{"bootstrap.servers", "SASL_SSL://a:1", "sasl.mechanism"},
		{"topics.regex", "a.*", "not both"},
		{"topics", "a b", "no topic name"},
		{"output.topic", "${Topic}", "no topic name"},
		{"name", "a\x1b", "printable"},
	} {
		switch _, err := Parse(Input{Config: with(c.key, c.value)}); {
		case c.fault == "" && err == nil:
		case c.fault == "" || !errors.Is(err, explain.ErrUsage) || !strings.Contains(err.Error(), c.fault) || strings.Contains(err.Error(), "hunter2"):
			t.Errorf("%s=%q: got %v, want %q", c.key, c.value, err, c.fault)
		}
	}
}

func TestGroupNames(t *testing.T) {
	for _, c := range []struct{ key, value, group, want string }{
		{"name", "n", "", "kmend-n"},
		{"name", "n", "g", "g"},
		{"topics", "a,b", "", "kmend-daf88835192d"},
		{"topics", " b , a,a", "", "kmend-daf88835192d"},
	} {
		if s, err := Parse(Input{Config: with(c.key, c.value), Group: c.group}); err != nil || s.Group.ID != c.want {
			t.Errorf("%+v: got %q, %v", c, s.Group.ID, err)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add("topics.regex", "a)|(b")
	f.Add("bootstrap.servers", "PLAINTEXT://[::1]:9092")
	f.Add("output.topic", "\x1b")
	f.Fuzz(func(t *testing.T, key, value string) {
		config := with(key, value)
		if key == "topics.regex" {
			delete(config, "topics")
		}
		_, err := Parse(Input{Config: config})
		if err == nil {
			return
		}
		if text := strings.ReplaceAll(err.Error(), "\n", ""); !errors.Is(err, explain.ErrUsage) || explain.Text(text) != text {
			t.Errorf("got %q", err)
		}
	})
}
