package journal

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/internal/testlog"
	"github.com/kmend/kmend/offline/internal/logdir"
	"github.com/kmend/kmend/offline/internal/vfs"
	"github.com/kmend/kmend/sdk/wire"
)

// damage writes patch over a copy of content, and may go beyond its end.
func damage(content []byte, at uint16, patch []byte) []byte {
	i := int(at) % (len(content) + 1)
	return slices.Concat(content[:i], patch, content[min(i+len(patch), len(content)):])
}

func sealed(magic string, bodies ...[]byte) []byte {
	content := []byte(magic)
	for _, body := range bodies {
		content = appendFrame(content, func(dst []byte) []byte { return append(dst, body...) })
	}
	return content
}

// A journal of any kind is replayed only if it is whole, and else nothing is written.
func FuzzDamagedJournal(f *testing.F) {
	old, edited := testlog.Batch(before), testlog.Batch(after)
	torn := slices.Concat(edited[:30], old[30:])
	var growth bytes.Buffer
	growth.WriteString(growthMagic)
	w := frameWriter{out: &growth}
	w.start(replacement{Target: Target{"s", int64(len(old)), mtime}, newSize: int64(len(edited))})
	w.data(edited)
	testlog.Must(f, w.finish())
	names, journals := []string{journalName, liveName, growthName}, [][]byte{journalOf("s"), journalOf("s"), growth.Bytes()}
	for kind, journal := range journals {
		f.Add(uint8(kind), uint16(0), []byte{})
		f.Add(uint8(kind), uint16(20), journal[len(journalMagic)+frameHeader:][:20])
	}
	dir := &logdir.Dir{Path: f.TempDir()}
	f.Fuzz(func(t *testing.T, kind uint8, at uint16, patch []byte) {
		good, path, segment := journals[kind%3], filepath.Join(dir.Path, Interlock, names[kind%3]), filepath.Join(dir.Path, "s")
		defer os.Remove(path)
		testlog.Write(t, segment, torn)
		// Behind a right checksum, any bytes are read or refused.
		testlog.Write(t, path, sealed(string(good[:bytes.IndexByte(good, '\n')+1]), patch, nil))
		if _, err := load(dir); err != nil && !errors.Is(err, explain.ErrRefused) {
			t.Fatal(err)
		}
		journal := damage(good, at, patch)
		testlog.Write(t, path, journal)
		_, err := Recover(vfs.OS{}, []*logdir.Dir{dir})
		got, _ := os.ReadFile(segment)
		if whole := bytes.Equal(journal, good); whole && (err != nil || !bytes.Equal(got, edited)) || !whole && (!errors.Is(err, explain.ErrRefused) || !bytes.Equal(got, torn)) {
			t.Fatalf("whole = %t, and the segment is %q: %v", whole, got, err)
		}
	})
}

// Damage that spares the last frame must never cost a mark in silence: its record would be mended twice.
func FuzzDamagedProgress(f *testing.F) {
	dirs := []*logdir.Dir{{Path: f.TempDir()}}
	p, err := OpenProgress(vfs.OS{}, dirs, job)
	testlog.Must(f, err)
	topics, last := []string{"a", "b", "c", "d"}, 0
	var marks []byte
	for _, topic := range topics {
		marks, last = appendMarks(nil, topic, 0, []Mark{{Offset: after.Offset, Digest: Digest(&after), KeyEdit: NewKeyEdit([]byte("k"), []byte("*"))}}), int(p.end)
		testlog.Must(f, p.record(dirs[0], marks))
	}
	p.Close()
	good, err := os.ReadFile(p.Path())
	testlog.Must(f, err)
	for at := range last {
		f.Add(uint16(at), []byte{good[at] ^ 0x10})
	}
	f.Add(uint16(0), marks)
	f.Fuzz(func(t *testing.T, at uint16, patch []byte) {
		for _, content := range [][]byte{
			slices.Concat(damage(good[:last], at, patch)[:last], good[last:]),
			slices.Concat(good, sealed("", patch)),
		} {
			testlog.Write(t, p.Path(), content)
			reread, err := OpenProgress(vfs.OS{}, dirs, job)
			if errors.Is(err, explain.ErrRefused) {
				continue
			}
			testlog.Must(t, err)
			for _, topic := range topics {
				marks, err := reread.Marks(topic, 0, 0, 9)
				if _, found := marks.Find(&wire.Record{Offset: after.Offset, Value: after.Value}); !found && err == nil {
					t.Errorf("the mark of topic %s is gone", topic)
				}
			}
			reread.Close()
		}
	})
}
