package e2e

import (
	"strings"
	"testing"

	"github.com/kmend/kmend/e2e/internal/kafka"
	"github.com/kmend/kmend/e2e/internal/kmend"
)

func TestASlipInASettingIsNeverClean(t *testing.T) {
	t.Parallel()
	broker := kafka.Shared(t)
	topic := kafka.Name("slips")
	broker.CreateTopic(t, topic, 1, nil)
	const record = `a={"email":"ann","status":"bad"}`
	broker.Produce(t, keyedValues(topic, record))
	ends := func(code int, says string, args []string) {
		t.Helper()
		if run := kmend.Run(t, code, args...); !strings.Contains(run.Stdout+run.Stderr, says) {
			t.Errorf("the output lacks %q\n%v", says, run)
		}
	}
	stream := func(code int, says string, more ...string) {
		t.Helper()
		args := []string{"stream", "--bootstrap-server", broker.Addr, "--from", topic, "--to", topic + ".out", "--dry-run", "--until-end"}
		ends(code, says, append(args, more...))
	}
	purge := func(code int, says string, more ...string) {
		t.Helper()
		args := []string{"purge", "--bootstrap-server", broker.Addr, "--topic", topic, "--by", "replace", "--yes", "--where", "status=bad"}
		ends(code, says, append(args, more...))
	}
	const slip = `do=value.emial = "x"`
	stream(4, `(did you mean "email"?)`, "--updater", "edit", "--set", slip)
	stream(0, "", "--updater", "edit", "--set", slip, "--absent-ok", "emial")
	stream(4, "so the step cleans nothing", "--updater", "strip-null", "--set", "topic="+topic+"s")
	stream(0, "", "--updater", "strip-null", "--set", "topic="+topic+"s", "--missing-ok")
	stream(0, "", "--updater", "strip-null", "--set", "topic=other, "+topic)

	purge(5, "unknown_path", "--updater", "edit", "--set", slip, "--force")
	purge(5, "would leave 1 selected record unchanged", "--updater", "strip-null")
	purge(5, "would still match --where", "--updater", "edit", "--set", `do=value.email = "x"`)
	servesPairs(t, broker, topic, record)
	purge(0, "", "--updater", "edit", "--set", `do=value.email = "x"`, "--force")
	servesPairs(t, broker, topic, `a={"email":"x","status":"bad"}`)
}
