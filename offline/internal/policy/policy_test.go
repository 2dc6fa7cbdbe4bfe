package policy

import (
	"log/slog"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kmend/kmend/internal/testlog"
	"github.com/kmend/kmend/offline/internal/logdir"
	"github.com/kmend/kmend/sdk/wire"
)

func compactText(s string) string { return string(rune(len(s)+1)) + s }

// setting returns the ConfigRecord that sets a key of the topic t.
func setting(key, value string) string {
	return "\x01\x04\x00\x02" + compactText("t") + compactText(key) + compactText(value) + "\x00"
}

// withMetadata returns the files of a log dir whose metadata log creates the topic t, and then has these records.
func withMetadata(records ...string) map[string]string {
	topicRecord := "\x01\x02\x00" + compactText("t") + strings.Repeat("i", 16) + "\x00"
	var log []byte
	for offset, value := range append([]string{topicRecord}, records...) {
		log = append(log, testlog.Batch(wire.Record{Offset: int64(offset), Value: []byte(value)})...)
	}
	return map[string]string{"__cluster_metadata-0/00000000000000000000.log": string(log)}
}

func and(files map[string]string, path, content string) map[string]string {
	files[path] = content
	return files
}

// policyOf returns that of partition t-0, whose first segment starts at offset 10.
func policyOf(t *testing.T, files map[string]string) Policy {
	t.Helper()
	dir := &logdir.Dir{Path: t.TempDir(), NodeID: "1"}
	for path, content := range and(files, "t-0/00000000000000000010.log", "") {
		testlog.Write(t, filepath.Join(dir.Path, path), []byte(content))
	}
	all, _, err := dir.Partitions()
	testlog.Must(t, err)
	settings, err := Load(t.Context(), []*logdir.Dir{dir}, all, slog.New(slog.DiscardHandler))
	testlog.Must(t, err)
	folder, _ := dir.Partition("t-0")
	return settings.Policy(folder)
}

func TestPolicy(t *testing.T) {
	compact, deletes := setting("cleanup.policy", "delete, Compact"), setting("cleanup.policy", "delete")
	for name, test := range map[string]struct {
		files map[string]string
		want  string
	}{
		"no metadata":          {map[string]string{}, "compacted"},
		"no setting":           {withMetadata(), "assumed never"},
		"delete":               {withMetadata(deletes), "never"},
		"compact":              {withMetadata(compact), "compacted"},
		"compacted earlier":    {withMetadata(compact, deletes), ""},
		"cleaned here":         {and(withMetadata(deletes), logdir.CleanerFile, "0\n1\nt 3 5\n"), "compacted"},
		"an earlier namesake":  {and(withMetadata(deletes), "t-0/"+logdir.TopicIDFile, string(logdir.FormatTopicID([16]byte{1}))), "compacted"},
		"held":                 {withMetadata(compact, setting(MinCompactionLag, "9223372036854775807")), "compacted held"},
		"tiered":               {withMetadata(deletes, setting("remote.storage.enable", "true")), "never tiered"},
		"starts before a file": {map[string]string{logdir.LogStartFile: "0\n1\nt 0 4\n"}, "compacted tiered"},
		"starts within one":    {map[string]string{logdir.LogStartFile: "0\n1\nt 0 12\n"}, "compacted"},
	} {
		p := policyOf(t, test.files)
		holds := map[string]bool{"compacted": p.Compacted != "", "assumed": p.Assumed, "never": p.NeverCompacted, "tiered": p.Tiered, "held": p.Held}
		maps.DeleteFunc(holds, func(_ string, set bool) bool { return !set })
		if got := strings.Join(slices.Sorted(maps.Keys(holds)), " "); got != test.want {
			t.Errorf("%s: %q, want %q", name, got, test.want)
		}
	}
}

func TestAHoldRestoresWhatWasSet(t *testing.T) {
	hold := policyOf(t, withMetadata(setting(MinCompactionLag, "5000"))).Hold
	if len(hold.Set) != 2 || hold.Set[maxCompactionLag] != "9223372036854775807" ||
		!maps.Equal(hold.Restore, map[string]string{MinCompactionLag: "5000"}) || !slices.Equal(hold.Delete, []string{maxCompactionLag}) {
		t.Errorf("%+v", hold)
	}
}
