package e2e

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kmend/kmend/e2e/internal/kafka"
	"github.com/kmend/kmend/e2e/internal/kmend"
	"github.com/kmend/kmend/e2e/internal/proc"
	"github.com/kmend/kmend/e2e/internal/suite"
)

// shell runs a line in dir, with the kmend of the folder bin, and returns its output.
func shell(t *testing.T, bin, dir, line string) string {
	t.Helper()
	cmd := exec.Command("sh", "-c", line)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "PATH="+bin+":"+os.Getenv("PATH"), "KMEND_PLUGIN_PATH=", "CGO_ENABLED=0")
	out, err := proc.Output(cmd)
	suite.Must(t, err)
	return out
}

// Each project is made by the manual's command, and then follows its own README.
func TestFromPluginNewToBothHosts(t *testing.T) {
	t.Parallel()
	suite.Need(t, "python3")
	bin, broker := kmend.Install(t), kafka.New(t, kafka.Options{})
	broker.Start(t)
	broker.CreateTopic(t, "orders", 2, nil)
	words := []string{"secret", "São Paulo"}
	records := edited(orders("orders", 0, 0, 60), func(r *kafka.Record) {
		if len(r.Value) > 0 && r.Offset%3 == 0 {
			r.Value = bytes.Replace(r.Value, []byte("{"), []byte(`{"note":"a secret",`), 1)
		}
	})
	broker.Produce(t, records)
	hide := func(word string) edit {
		return func(r *kafka.Record) {
			if len(r.Value) > 0 {
				r.Value = bytes.ReplaceAll(r.Value, []byte(word), fill([]byte(word), '*'))
			}
		}
	}

	var rewrites []func()
	for _, create := range readPage(t, suite.Root(t, "docs", "jobs", "writing-plugins.md")).commands() {
		if !strings.HasPrefix(create, "kmend plugin new ") {
			continue
		}
		home, name, word := t.TempDir(), strings.Fields(create)[3], words[len(rewrites)]
		shell(t, bin, home, create)
		project := filepath.Join(home, name)
		here := strings.NewReplacer("localhost:9092", broker.Addr, "/var/lib/kafka", broker.LogDir, "clean.orders", name+" --until-end --name "+name)
		for _, line := range readPage(t, filepath.Join(project, "README.md")).commands() {
			if line = here.Replace(line); strings.HasPrefix(line, "kmend rewrite") {
				// The second project is given a setting, and so has work left on disk.
				rewrites = append(rewrites, func() { shell(t, bin, project, line+" --set 'word="+word+"'") })
			} else if out := shell(t, bin, project, line); strings.Contains(line, "plugin try") && !strings.Contains(out, "a ****** recipe") {
				t.Errorf("%s printed\n%s", line, out)
			}
		}
		kafka.Same(t, name, broker.Consume(t, name), edited(records, hide("secret"), func(r *kafka.Record) { r.Topic = name }))
	}
	if len(rewrites) != 2 {
		t.Fatalf("the manual makes %d projects; want one in Go and one in Python", len(rewrites))
	}

	broker.Stop(t)
	for _, rewrite := range rewrites {
		rewrite()
	}
	broker.StartWithRecovery(t)
	kafka.Same(t, "the topic", broker.Consume(t, "orders"), edited(records, hide(words[0]), hide(words[1])))
}
