package logdir

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// What Kafka wrote is read back, whatever stands before it in the file.
func FuzzBrokerFiles(f *testing.F) {
	f.Add("0\n2\nt 1 x", "orders.v-1", uint16(3), int64(77))
	f.Add("#\\\nk=\\u00e9${a}\r", "a", uint16(0), int64(-1))
	path := f.TempDir()
	f.Fuzz(func(t *testing.T, junk, topic string, number uint16, offset int64) {
		if topic == "" || strings.Trim(topic, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-") != "" {
			topic = "t"
		}
		for name, text := range map[string]string{
			MetaFile:                        fmt.Sprintf("%s\n\n\nnode.id=%d\n", junk, number),
			"replication-offset-checkpoint": fmt.Sprintf("%s\n%s %d %d\r\n", junk, topic, number, offset),
		} {
			if err := os.WriteFile(filepath.Join(path, name), []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		if dir, err := open(path); err == nil && dir.NodeID != fmt.Sprint(number) {
			t.Errorf("the node's id is %q", dir.NodeID)
		}
		if got, err := (&Dir{Path: path}).HighWatermarks(); err != nil || got[TopicPartition{topic, int32(number)}] != offset {
			t.Errorf("got %v, %v", got, err)
		}
		for suffix, state := range map[string]string{"": "", ".0a1b-delete": "delete", ".0a1b-future": Future} {
			if p, ok := parseFolder(fmt.Sprintf("%s-%d%s", topic, number, suffix)); !ok || p.Topic != topic || p.Number != int32(number) || p.State != state {
				t.Errorf("got %+v", p)
			}
		}
	})
}

// A file that verify passes is read alike by the lenient reader, and what repair writes passes.
func FuzzStartupFiles(f *testing.F) {
	f.Add("0\n2\nt 1 5\r\nu 0 7\n", []byte("sixteen bytes id"))
	f.Add("0\n1\nt -1 +5", []byte{0xff})
	dir := &Dir{Path: f.TempDir()}
	f.Fuzz(func(t *testing.T, table string, id []byte) {
		if err := os.WriteFile(filepath.Join(dir.Path, HighWatermarkFile), []byte(table), 0o600); err != nil {
			t.Fatal(err)
		}
		offsets, err := dir.HighWatermarks()
		rows, _ := parseTable(table, 3)
		if sound := dir.SoundCheckpoint(HighWatermarkFile); err != nil || (len(offsets) == 0) != (len(rows) == 0) || sound != nil && !maps.Equal(sound, offsets) {
			t.Errorf("the table has the rows %v, and is read as %v, %v", rows, offsets, err)
		}
		for p, offset := range offsets {
			if !slices.Contains(rows, row{p.Topic, p.Number, offset}) {
				t.Errorf("%v is at %d, which none of the rows %v says", p, offset, rows)
			}
		}
		var topicID [16]byte
		copy(topicID[:], id)
		if text := FormatTopicID(topicID); !topicIDText.Match(text) {
			t.Errorf("%q does not pass", text)
		}
	})
}
