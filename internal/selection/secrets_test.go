package selection

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/kmend/kmend/host"
	"github.com/kmend/kmend/internal/findings"
	"github.com/kmend/kmend/internal/testlog"
)

func TestLinesThatRecordsHoldOtherwiseAreProblems(t *testing.T) {
	const token = "Zq7mT2xK9vB4nL8cR1yH"
	file := filepath.Join(t.TempDir(), "leak.txt")
	testlog.Must(t, os.WriteFile(file, []byte("first;\nANNA@x.test\n"), 0o600))
	var spec Spec
	testlog.Must(t, Lists{SecretFiles: []string{file, stdinPath}}.AddTo(&spec, strings.NewReader("17,"+token)))
	s, err := New(spec, time.Now())
	testlog.Must(t, err)

	picked, err := s.NewPicker(nil).Pick(t.Context(), []host.Record{{Value: []byte(token)}, {Key: []byte("anna@x.test")}}, nil)
	testlog.Must(t, err)
	if len(picked.Records) > 0 {
		t.Errorf("%d records were selected", len(picked.Records))
	}
	problems := s.secretProblems()
	if len(problems) != 2 {
		t.Fatalf("got %v", problems)
	}
	for i, want := range []string{"line 1 of --secret-file number 2", "line 2 of --secret-file number 1"} {
		p := problems[i]
		if p.Reason != findings.OtherSpelling || !strings.Contains(p.Message, want) || strings.Contains(p.Message, token) || strings.Contains(p.Message, "x.test") {
			t.Errorf("got %v, want %s", p, want)
		}
	}
}
