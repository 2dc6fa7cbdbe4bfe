package kraft

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kmend/kmend/internal/testlog"
	"github.com/kmend/kmend/internal/topicname"
	"github.com/kmend/kmend/offline/internal/logdir"
	"github.com/kmend/kmend/sdk/wire"
)

func folderIn(path string) logdir.Partition {
	return logdir.Partition{Dir: &logdir.Dir{Path: path}, Folder: topicname.Metadata + "-0", Topic: topicname.Metadata}
}

func TestRealMetadata(t *testing.T) {
	folder := folderIn(testlog.Unpack(t, "kafka-4.4"))
	m, err := Load(t.Context(), folder)
	testlog.Must(t, err)
	if policy, _ := m.TopicConfig("users-compacted", "cleanup.policy"); policy != "compact" {
		t.Errorf("cleanup.policy = %q", policy)
	}
	folder.Folder = "my.topic-2-0"
	id, _ := folder.TopicID()
	if name, _ := m.TopicName(id); name != "my.topic-2" {
		t.Errorf("the folder's id names %q", name)
	}
}

func text(s string) string     { return string(rune(len(s)+1)) + s }
func id(c string) string       { return strings.Repeat(c, 16) }
func topic(n, c string) string { return "\x01\x02\x00" + text(n) + id(c) + "\x00" }
func config(kind, name, value string) string {
	return "\x01\x04\x00" + kind + text(name) + text("k") + value + "\x00"
}

func batches(from int64, values ...string) (data []byte) {
	for i, value := range values {
		data = append(data, testlog.Batch(wire.Record{Offset: from + int64(i), Value: []byte(value)})...)
	}
	return data
}

func TestSnapshotThenLog(t *testing.T) {
	folder := folderIn(t.TempDir())
	write := func(base int, suffix string, data []byte) {
		testlog.Write(t, filepath.Join(folder.Path(), fmt.Sprintf("%020d%s", base, suffix)), data)
	}
	write(3, "-0000000001.checkpoint", batches(0, topic("outdated", "o")))
	write(11, "-0000000001.checkpoint", batches(0, topic("a", "a"), config("\x02", "a", text("1")), topic("b", "b"),
		config("\x02", "b", text("2")), topic("c", "c"), config("\x02", "c", text("3")), config("\x04", "", text("all"))))
	log := batches(10, config("\x02", "c", text("before the snapshot")), "\x01\x09\x00"+id("a")+"\x00", topic("a", "A"),
		config("\x02", "b", "\x00"), config("\x04", "2", text("two")), "\x01\x63\x07 of no interest")
	write(10, ".log", slices.Concat(log, batches(16, topic("torn", "t"))[:40]))
	m, err := Load(t.Context(), folder)
	testlog.Must(t, err)
	var got []string
	for _, name := range []string{"a", "b", "c"} {
		value, _ := m.TopicConfig(name, "k")
		got = append(got, value)
	}
	for _, node := range []string{"1", "2"} {
		value, _ := m.BrokerConfig(node, "k")
		got = append(got, value)
	}
	if !slices.Equal(got, []string{"", "", "3", "all", "two"}) || m.HasTopic("outdated") || !m.HasTopic("a") {
		t.Errorf("got %q", got)
	}

	log[len(log)-1] ^= 1
	write(10, ".log", log)
	if _, err := Load(t.Context(), folder); err == nil {
		t.Error("damage went unnoticed")
	}
	write(10, ".log", nil)
	write(20, ".log", nil)
	if _, err := Load(t.Context(), folder); err == nil {
		t.Error("a gap went unnoticed")
	}
}

func FuzzApply(f *testing.F) {
	f.Add([]byte(topic("a", "a")))
	f.Add([]byte(placed))
	f.Add([]byte(moved))
	f.Add([]byte(config("\x02", "a", text("1"))))
	f.Fuzz(func(t *testing.T, value []byte) {
		if m := newMetadata(); m.apply(value) == nil && len(m.ids) != len(m.names) {
			t.Fatal("names and ids disagree")
		}
	})
}
