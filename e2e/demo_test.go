package e2e

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kmend/kmend/e2e/internal/kafka"
	"github.com/kmend/kmend/e2e/internal/kmend"
	"github.com/kmend/kmend/e2e/internal/proc"
	"github.com/kmend/kmend/e2e/internal/suite"
)

func TestDemo(t *testing.T) {
	t.Parallel()
	bin := kmend.Install(t)
	suite.Must(t, kmend.Build(t, bin, "./examples/demo"))
	demo := exec.Command(filepath.Join(bin, "demo"), "-kmend", filepath.Join(bin, "kmend"))
	demo.Env = []string{"PATH="} // no Java, nor any other program

	out, err := proc.Output(demo)
	suite.Must(t, err)

	rest := out
	for _, want := range []string{
		`"note":"ring\u0000 twice"}`, "kmend stream", `"note":"ring twice"}`,
		"kmend scan --bootstrap-server", "topic clean.orders partition 0 offset 3", "topic orders partition 0 offset 3",
		`"note":"ring\u0000 twice"}`, "sk_test_", "kmend scan", "offset 3", "kmend rewrite", "changed 1", "kmend scan", "Clean",
		`"note":"ring twice"      }`, `{"name":"Omar","debug":"key=**************************"}`,
	} {
		var found bool
		if _, rest, found = strings.Cut(rest, want); !found {
			t.Fatalf("the demo does not go on to show %s:\n%s", want, out)
		}
	}
}

func TestKafkaReadsTheDemosLogDir(t *testing.T) {
	t.Parallel()
	records, err := kafka.Dump(t, suite.Root(t, "examples", "demo", "logdir"))
	suite.Must(t, err)
	if len(records) != 5 {
		t.Errorf("%d records, want 5", len(records))
	}
}
