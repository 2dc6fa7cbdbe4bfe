package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kmend/kmend/e2e/internal/kafka"
	"github.com/kmend/kmend/e2e/internal/kmend"
	"github.com/kmend/kmend/e2e/internal/suite"
)

func TestResultsComeFirstOnATerminal(t *testing.T) {
	t.Parallel()
	const found, backupWarning = `level=INFO msg="found a log dir"`, "the backup will hold what this run removes"
	u := newShellUser(t, true, leaked)
	u.run(3, "kmend scan --secret-file leak.txt"+myLogs, "!level=")
	u.run(3, "kmend scan --secret-file leak.txt --json"+myLogs, "!level=")
	u.run(0, "kmend dump --topic orders"+myLogs, "!level=")
	u.run(3, "kmend scan --secret-file leak.txt --log-format json"+myLogs, `"level":"INFO"`)

	output := u.run(0, "kmend rewrite --secret-file leak.txt --live --backup old.backup"+myLogs, "!level=", "\nWarning: "+backupWarning)
	if strings.Index(output, backupWarning) < strings.Index(output, "changed 1") {
		t.Errorf("the warning comes before the result:\n%s", output)
	}

	u.logs = true
	u.run(0, "kmend scan --secret-file leak.txt --log-level info"+myLogs, found)
	u.run(0, "kmend scan --secret-file leak.txt > results.txt"+myLogs, found)
	u.run(0, "kmend scan --secret-file leak.txt 2> log.txt"+myLogs+" && cat log.txt", found)
	u.onTerminal = false
	u.run(0, "kmend scan --secret-file leak.txt"+myLogs, found)
}

func TestAClusterIsQuietOnATerminalButForAStream(t *testing.T) {
	t.Parallel()
	broker, dead, topic := kafka.Shared(t), kafka.Name("dead"), kafka.Name("orders")
	broker.CreateTopic(t, dead, 1, nil)
	broker.CreateTopic(t, topic, 1, nil)
	broker.Produce(t, []kafka.Record{deadEnd{dead: dead}.letter(1, topic, 0)})
	u, cluster := newShellUser(t, true, leaked), " --bootstrap-server "+broker.Addr

	u.run(0, "kmend scan --secret-file leak.txt --missing-ok --topic absent,"+dead+cluster, "!level=")
	u.run(4, "kmend health --broker 99 --wait 3s"+cluster, "!level=", "waiting for the cluster to be healthy")

	u.answer = "no"
	output := u.run(5, "kmend redrive --from "+dead+cluster, "!level=")
	if warning := strings.Index(output, "Warning: every group"); warning < 0 || warning > strings.Index(output, "Type yes") {
		t.Errorf("the warning does not come before the question:\n%s", output)
	}

	stream := "kmend stream --from " + dead + " --to " + topic + cluster
	u.run(0, stream+" --dry-run", "!level=", "Warning: no plugin is chosen")
	u.logs = true
	u.run(0, stream+" --until-end", "level=INFO msg=streaming", `level=WARN msg="no plugin is chosen`)
}

func TestREADMEShowsWhatItsScanPrints(t *testing.T) {
	t.Parallel()
	u := &shellUser{t: t, dir: t.TempDir(), bin: kmend.Install(t), onTerminal: true}
	suite.Must(t, os.CopyFS(filepath.Join(u.dir, "logdir"), os.DirFS(suite.Root(t, "examples", "demo", "logdir"))))
	suite.Must(t, os.WriteFile(filepath.Join(u.dir, "leak.txt"), []byte("sk_test_4f9a1c7e2b8d6035e1\n"), 0o600))
	readme := pageUser{t: t, page: readPage(t, suite.Root(t, "README.md")), here: strings.NewReplacer("/var/lib/kafka", "logdir")}
	commands := readme.page.commands()
	scan := readme.here.Replace(commands[len(commands)-1])
	// The terminal first echoes the empty line that the user types.
	printed := strings.TrimPrefix(u.run(3, scan), "\n")
	if printed != readme.block("text") {
		t.Errorf("the README must show:\n%s", printed)
	}
}
