package kraft

import (
	"encoding/base64"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kmend/kmend/internal/testlog"
)

func TestRealPlacement(t *testing.T) {
	dir := testlog.Unpack(t, "kafka-4.4")
	m, err := Load(t.Context(), folderIn(dir))
	testlog.Must(t, err)
	p, err := m.Placement()
	testlog.Must(t, err)
	meta, err := os.ReadFile(filepath.Join(dir, "meta.properties"))
	testlog.Must(t, err)
	b := p.Brokers[1]
	if b.Host != "127.0.0.1" || len(b.LogDirs) != 1 || !strings.Contains(string(meta), "directory.id="+base64.RawURLEncoding.EncodeToString(b.LogDirs[0][:])) {
		t.Fatalf("got %+v", p.Brokers)
	}
	for _, name := range m.Topics() {
		id, _ := m.TopicID(name)
		folders, _ := filepath.Glob(filepath.Join(dir, name+"-[0-9]"))
		first := p.Partitions[id][0]
		if len(p.Partitions[id]) != len(folders) || !slices.Equal(first.Replicas, []int32{1}) || !slices.Equal(first.Directories, b.LogDirs) {
			t.Errorf("%s has %d folders, and %+v", name, len(folders), p.Partitions[id])
		}
	}
}

const (
	zero, one, two = "\x00\x00\x00\x00", "\x00\x00\x00\x01", "\x00\x00\x00\x02"
	// Partition 0 of topic aaaa… on broker 1, and its move to 2 and 1.
	placed = "\x01\x03\x00" + zero + "aaaaaaaaaaaaaaaa\x02" + one + "\x02" + one + "\x01\x01" + one + zero + zero + "\x00"
	moved  = "\x01\x05\x00" + zero + "aaaaaaaaaaaaaaaa\x01\x02\x09\x03" + two + one
)

func TestPlacementFollowsChanges(t *testing.T) {
	m := newMetadata()
	for _, record := range []string{topic("a", "a"), placed, moved} {
		testlog.Must(t, m.apply([]byte(record)))
	}
	if p, err := m.Placement(); err != nil || !slices.Equal(p.Partitions[[16]byte([]byte(id("a")))][0].Replicas, []int32{2, 1}) {
		t.Errorf("got %+v, %v", p, err)
	}
}

func TestAnUnreadablePlacementLeavesTheSettings(t *testing.T) {
	for _, record := range []string{moved, placed[:30], "\x01\x03\x09" + placed[3:]} {
		m := newMetadata()
		testlog.Must(t, m.apply([]byte(record)))
		if _, err := m.Placement(); err == nil {
			t.Errorf("%q was taken", record)
		}
	}
}
