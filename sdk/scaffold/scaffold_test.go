package scaffold

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestRequirementsAreThisModules(t *testing.T) {
	for template, own := range map[string]string{"go/kmend/go.mod.txt": "../../go.mod", "go/go.sum.txt": "../../go.sum"} {
		theirs, _ := templates.ReadFile(template)
		ours, err := os.ReadFile(own)
		if err != nil || len(theirs) == 0 {
			t.Fatal(template, err)
		}
		for line := range strings.Lines(string(theirs)) {
			if line = strings.TrimSpace(line); !strings.HasSuffix(line, "// indirect") && !strings.Contains(string(ours), line) {
				t.Errorf("%s has %q, and %s does not; run make generate", template, line, own)
			}
		}
	}
}

func TestRefusalsLeaveTheFolderAsItWas(t *testing.T) {
	dir := t.TempDir()
	for want, err := range map[string]error{
		"is no name":       Write(filepath.Join(dir, `a"b`), Go),
		"not go or python": Write(filepath.Join(dir, "a"), "cobol"),
		"already there":    Write(filepath.Dir(dir), Go),
		"no such file":     Write(filepath.Join(dir, "a", "b"), Go),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
	if entries, err := os.ReadDir(dir); err != nil || len(entries) > 0 {
		t.Error(entries, err)
	}
}
