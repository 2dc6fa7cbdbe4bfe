package logdir

import (
	"maps"
	"path/filepath"
	"slices"
	"testing"

	"github.com/kmend/kmend/internal/testlog"
)

func TestObstaclesInAPartition(t *testing.T) {
	id := [16]byte{7}
	for _, test := range []struct {
		name, content string
		blocks        bool
	}{
		{"00000000000000000000.log.swap", "", false},
		{"00000000000000000000.index.cleaned", "", false},
		{"00000000000000000000.log.bak", "", false},
		{"copy.log", "", true},
		{"._00000000000000000000.log", "", true}, // as macOS adds to an archive
		{"copy.swap", "", true},
		{"copy.log.cleaned", "", true},
		{TopicIDFile, string(FormatTopicID(id)) + "\nlater: line\n", false},
		{TopicIDFile, string(FormatTopicID([16]byte{})), true},
		{EpochFile, "0\n1\n0 0\n", false},
		{EpochFile, "0\n2\n0 0\n", true},
	} {
		p := Partition{Dir: &Dir{Path: t.TempDir()}, Folder: "t-0", Topic: "t"}
		testlog.Write(t, filepath.Join(p.Path(), test.name), []byte(test.content))
		if found := p.Obstacles(); len(found) > 0 != test.blocks {
			t.Errorf("%s with %q: %v", test.name, test.content, found)
		}
		if got, ok := p.TopicID(); test.name == TopicIDFile && !test.blocks && (!ok || got != id) {
			t.Errorf("the id in %q is %v", test.content, got)
		}
	}
}

func TestADamagedCheckpointStillListsItsTopics(t *testing.T) {
	dir := &Dir{Path: t.TempDir()}
	for text, want := range map[string]map[TopicPartition]int64{
		"0\n2\na 0 5\nb 1 6\n": {{"a", 0}: 5, {"b", 1}: 6},
		"0\n2\na 0 5\nb 1 x\n": nil,
		"0\n3\na 0 5\nb 1 6\n": nil,
		"1\n2\na 0 5\nb 1 6\n": nil,
	} {
		testlog.Write(t, filepath.Join(dir.Path, CleanerFile), []byte(text))
		topics, err := dir.CleanedTopics()
		if got := dir.SoundCheckpoint(CleanerFile); !maps.Equal(got, want) || len(dir.Obstacles()) > 0 != (want == nil) || err != nil || !topics["a"] || !topics["b"] {
			t.Errorf("%q: %v, topics %v, %v", text, got, topics, err)
		}
	}
}

func FuzzParseEpochs(f *testing.F) {
	f.Add("0\n2\n0 0\n3 17\n")
	f.Add("0\r\n1\r\n0 0")
	f.Fuzz(func(t *testing.T, text string) {
		epochs, _ := parseEpochs(text)
		if again, err := parseEpochs(string(epochs.Format())); err != nil || !slices.Equal(again, epochs) {
			t.Fatalf("%v came back as %v: %v", epochs, again, err)
		}
	})
}
