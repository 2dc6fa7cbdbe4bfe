package logdir

import (
	"fmt"
	"os"
	"path/filepath"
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
