package clientconfig

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/kmend/kmend/host/explain"
)

func TestForReading(t *testing.T) {
	const login = "bootstrap.servers=a:1|security.protocol=SASL_SSL|sasl.mechanism=PLAIN|sasl.username=u|sasl.password=hunter2"
	keys := func(text string) map[string]string {
		m := map[string]string{}
		for pair := range strings.SplitSeq(text, "|") {
			key, value, _ := strings.Cut(pair, "=")
			m[key] = value
		}
		return m
	}
	for _, c := range []struct{ config, file, want string }{
		{"topics=t", login + "|group.id=g|session.timeout.ms=45000", "[a:1] SASL_SSL kmend"},
		{"bootstrap.servers=b:1|consumer.override.security.protocol=SSL|consumer.override.client.id=c", login, "[b:1] SSL c"},
		{"topics=t", login + "|ssl.trustore.location=x", `did you mean "ssl.truststore.location"`},
		{"bootstrap.servers=u:hunter2@b", login + "|hunter2;=", "have 2 problems"},
		{"topics=t", "acks=1", "missing bootstrap.servers"},
	} {
		cluster, err := ForReading(keys(c.config), keys(c.file))
		got := fmt.Sprint(cluster.Bootstrap, " ", cluster.Security.Protocol(), " ", cluster.ClientID)
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, c.want) || strings.Contains(got, "hunter2") || err != nil && !errors.Is(err, explain.ErrUsage) {
			t.Errorf("%+v:\ngot %s", c, got)
		}
	}
}
