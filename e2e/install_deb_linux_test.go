package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/kmend/kmend/e2e/internal/kmend"
	"github.com/kmend/kmend/e2e/internal/proc"
	"github.com/kmend/kmend/e2e/internal/suite"
)

func TestInstallFromTheDeb(t *testing.T) {
	t.Parallel()
	suite.Need(t, "dpkg", "systemd-sysusers", "systemd-analyze", "unshare")
	deb, root := kmend.MakeRelease(t).Stem+".deb", t.TempDir()
	suite.Must(t, os.MkdirAll(filepath.Join(root, "var", "lib", "dpkg"), 0o755))
	// dpkg needs to be root, if only in a namespace, and a PATH like root's.
	dpkg := func(args ...string) {
		t.Helper()
		mustRun(t, "unshare", append([]string{"--map-root-user", "env", "PATH=" + os.Getenv("PATH") + ":/usr/sbin:/sbin",
			"dpkg", "--root", root, "--log", os.DevNull, "--force-script-chrootless", "--path-include=*"}, args...)...)
	}

	dpkg("--install", deb)
	prefixIsComplete(t, filepath.Join(root, "usr"), "vendor-completions")
	prefixDoesTheJobs(t, filepath.Join(root, "usr"))
	t.Run("as a service", func(t *testing.T) { unitStreams(t, root) })

	dpkg("--purge", "kmend")
	if exists(filepath.Join(root, "usr")) {
		t.Errorf("the package left behind:\n%s", mustRun(t, "find", filepath.Join(root, "usr")))
	}
}

// unitStreams has systemd check the installed unit, then starts and stops it by hand.
func unitStreams(t *testing.T, root string) {
	text, err := os.ReadFile(filepath.Join(root, "usr/lib/systemd/system/kmend@.service"))
	suite.Must(t, err)
	unit := strings.NewReplacer("/usr/", root+"/usr/", "/etc/", root+"/etc/", "%i", "orders").Replace(string(text))
	setting := func(name string) string {
		found := regexp.MustCompile(`(?m)^` + name + `=(.*)`).FindStringSubmatch(unit)
		if found == nil {
			t.Fatalf("the unit has no %s", name)
		}
		return found[1]
	}

	// It only warns of a setting that it cannot read.
	out, err := exec.Command("systemd-analyze", "verify", "--man=no", writeFile(t, "kmend-orders.service", unit)).CombinedOutput()
	if err != nil || strings.Contains(string(out), "kmend-orders.service") {
		t.Errorf("systemd-analyze verify: %v\n%s", err, out)
	}
	if users, err := os.ReadFile(filepath.Join(root, "etc", "passwd")); !strings.Contains("\n"+string(users), "\n"+setting("User")+":") {
		t.Errorf("the package has not made the unit's user (%v):\n%s", err, users)
	}

	p, clean := pipeWithNULs(t)
	config := fmt.Sprintf("bootstrap.servers=%s\nname=%s\ntopics=%[2]s\noutput.topic=%s\ntransforms=nul\ntransforms.nul.type=strip-null\n", p.broker.Addr, p.from, p.to)
	suite.Must(t, os.WriteFile(filepath.Join(root, "etc", "kmend", "orders.conf"), []byte(config), 0o640))
	words := strings.Fields(setting("ExecStart"))
	cmd := exec.Command(words[0], words[1:]...)
	cmd.Dir, cmd.Env = setting("WorkingDirectory"), []string{}
	service, err := proc.Start(cmd)
	suite.Must(t, err)
	t.Cleanup(service.Kill)
	suite.Eventually(t, "the output", func() bool { return service.Ended() || p.broker.Written(t, p.to) == len(clean) })
	service.Signal(syscall.SIGTERM)
	suite.Must(t, service.Wait())
	if service.ExitCode() != 0 {
		t.Fatalf("exit code %d\n%s", service.ExitCode(), service.Stderr())
	}
	p.holds(t, clean)
}
