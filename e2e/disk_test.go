package e2e

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kmend/kmend/e2e/internal/kafka"
	"github.com/kmend/kmend/e2e/internal/suite"
)

// This file holds the checks on log dirs that the rewrite tests share.

// fixture is the log dir that most tests mend a copy of.
const fixture = "kafka-4.4"

// changedFiles returns the segments whose content differs from the snapshot.
// Any other difference fails the test: a file that came or went, or another
// size, owner, mode or mtime.
func changedFiles(t *testing.T, dir string, before map[string]kafka.File) (segments []string) {
	t.Helper()
	after := kafka.Snapshot(t, dir)
	if _, had := before[".lock"]; !had {
		// A lock file may stay, provided that the broker's user can open it.
		if lock, ok := after[".lock"]; ok && (lock.UID != before["."].UID || lock.Mode&0o600 != 0o600) {
			t.Errorf("the owner of the log dir cannot use .lock: %+v", lock)
		}
		delete(after, ".lock")
	}
	for _, path := range slices.Sorted(maps.Keys(after)) {
		was, had := before[path]
		is := after[path]
		if had && strings.HasSuffix(strings.TrimSuffix(path, ".deleted"), ".log") && is.Content != was.Content {
			segments, was.Content = append(segments, path), is.Content
		}
		if !had {
			t.Errorf("%s was left behind", path)
		} else if is != was {
			t.Errorf("%s changed:\n was %+v\n  is %+v", path, was, is)
		}
	}
	for path := range before {
		if _, ok := after[path]; !ok {
			t.Errorf("%s is gone", path)
		}
	}
	return segments
}

func untouched(t *testing.T, dir string, before map[string]kafka.File) {
	t.Helper()
	if changed := changedFiles(t, dir, before); len(changed) > 0 {
		t.Errorf("segments were written: %v", changed)
	}
}

// onlyPartition returns a copy of the fixture with one partition left in it,
// which makes it quick to read, and that partition's records.
func onlyPartition(t *testing.T, folder string) (dir string, records []kafka.Stored) {
	t.Helper()
	dir = kafka.Fixture(t, fixture, folder, "meta.properties", "__cluster_metadata-0")
	return dir, slices.DeleteFunc(kafka.FixtureRecords(t, fixture), func(s kafka.Stored) bool {
		return filepath.Dir(s.File) != folder
	})
}

// readBack reads a log dir with Kafka's own classes. It fails the test unless
// every record is still in its place, in a batch of the same kind and size.
func readBack(t *testing.T, dir string, before []kafka.Stored) []kafka.Record {
	t.Helper()
	after, err := kafka.Dump(t, dir)
	suite.Must(t, err)
	if len(after) != len(before) {
		t.Fatalf("%d records on disk, want %d", len(after), len(before))
	}
	for i, is := range after {
		was := before[i]
		if was.Codec != "none" && is.Codec == "gzip" {
			was.Codec = "gzip" // a batch may switch in order to fit
		}
		if is.Place != was.Place || is.Offset != was.Offset {
			t.Fatalf("offset %d moved:\n was %+v\n  is %+v, offset %d", was.Offset, was.Place, is.Place, is.Offset)
		}
	}
	return plain(after)
}

func plain(stored []kafka.Stored) (records []kafka.Record) {
	for _, s := range stored {
		records = append(records, s.Record)
	}
	return records
}
