package e2e

import (
	"bytes"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/kmend/kmend/e2e/internal/kafka"
	"github.com/kmend/kmend/e2e/internal/kmend"
	"github.com/kmend/kmend/e2e/internal/suite"
)

var escape = regexp.MustCompile(`\\u0000|\\.`)

// stripNullOnDisk removes a JSON object's NULs, and pads it to its old length.
func stripNullOnDisk(r *kafka.Record) {
	stripped := escape.ReplaceAllFunc(r.Value, func(e []byte) []byte {
		if string(e) == `\u0000` {
			return nil
		}
		return e
	})
	if lost := len(r.Value) - len(stripped); lost > 0 {
		r.Value = slices.Insert(stripped, len(stripped)-1, bytes.Repeat([]byte(" "), lost)...)
	}
}

func destroyHeaders(r *kafka.Record) {
	r.Headers = slices.Clone(r.Headers)
	for i, h := range r.Headers {
		r.Headers[i].Value = fill(h.Value, '*')
	}
}

// Every selected record is mended, and every batch fits its old length.
// A dry run foretells the counts and writes nothing.
func TestRewriteFixture(t *testing.T) {
	suite.Need(t, "java", "javac")
	jsonTopics := []string{
		"orders-none", "orders-gzip", "orders-snappy", "orders-lz4", "orders-zstd", "mixed-clients",
		"payments-txn", "users-compacted", "append-time", "my.topic-2", "trimmed",
	}
	allTopics := append([]string{"edge", "cdc-avro", "cdc-json"}, jsonTopics...)
	for _, c := range []struct {
		updater string
		topics  []string
		edit    edit
	}{
		{"strip-null", jsonTopics, stripNullOnDisk},
		{"destroy-value", allTopics, destroyValue},
		{"destroy-headers", allTopics, destroyHeaders},
		{"empty-json", allTopics, emptyJSON},
		{"destroy-key", []string{"edge", "mixed-clients"}, func(r *kafka.Record) { r.Key = fill(r.Key, '*') }},
	} {
		t.Run(c.updater, func(t *testing.T) {
			t.Parallel()
			dir, before := kafka.Fixture(t, fixture), kafka.FixtureRecords(t, fixture)
			files := kafka.Snapshot(t, dir)
			args := append([]string{"rewrite", "--json", "--data-dir", dir, "--updater", c.updater}, topicFlags(c.topics)...)

			dry := kmend.Run(t, 0, append(args, "--dry-run")...)
			untouched(t, dir, files)
			run := kmend.Run(t, 0, args...)
			changedFiles(t, dir, files)

			want := plain(before)
			for i, was := range before {
				if slices.Contains(c.topics, was.Topic) && !was.Control {
					c.edit(&want[i])
				}
			}
			kafka.Same(t, "the segments", readBack(t, dir, before), want)
			changed := differing(plain(before), want)
			for _, r := range []kmend.Result{dry, run} {
				if sum := r.Summary(); changed == 0 || sum.Changed != changed || sum.Left != 0 {
					t.Errorf("on disk %d records changed and none is left\n%v", changed, r)
				}
			}
		})
	}
}

// A batch with a wrong CRC must not get a right one.
func TestRewriteListsDamageAndGoesOn(t *testing.T) {
	t.Parallel()
	dir, _ := onlyPartition(t, "orders-none-0")
	const first, second = "orders-none-0/00000000000000000000.log", "orders-none-0/00000000000000000135.log"
	spoil(t, filepath.Join(dir, first), "example.test") // in the batch of offsets 0 to 4
	files := kafka.Snapshot(t, dir)
	args := []string{"rewrite", "--json", "--data-dir", dir, "--topic", "orders-none", "--updater", "destroy-value"}

	run := kmend.Run(t, 4, append(args, "--offset-max", "4")...)
	if p := run.Lines("problem"); len(p) != 1 || !strings.HasSuffix(p[0].File, first) || p[0].Position != 0 {
		t.Errorf("want one problem, at the start of %s\n%v", first, run)
	}
	untouched(t, dir, files)

	kmend.Run(t, 4, args...)
	if changed := changedFiles(t, dir, files); !slices.Contains(changed, second) {
		t.Errorf("the segment after the damage was not mended, only %v", changed)
	}
}
