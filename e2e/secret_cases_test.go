package e2e

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kmend/kmend/e2e/internal/kafka"
	"github.com/kmend/kmend/e2e/internal/kmend"
	"github.com/kmend/kmend/e2e/internal/suite"
)

// An incident is one topic's records, and what an operator does about them.
type incident struct {
	topic     string
	settings  map[string]string
	codec     string
	was, want []kafka.Record // topic and offset are filled in; so is a missing time
	handle    func(t *testing.T, dir string, run operator)
}

// An operator runs kmend with --json, on the incident's topic.
type operator func(code int, args ...string) kmend.Result

func pair(key, value string) kafka.Record {
	return kafka.Record{Key: []byte(key), Value: []byte(value)}
}

func offsetsOf(lines []kmend.Line) (offsets []int64) {
	for _, l := range lines {
		offsets = append(offsets, l.Offset)
	}
	slices.Sort(offsets)
	return offsets
}

func finds(t *testing.T, run kmend.Result, want ...int64) {
	t.Helper()
	if got := offsetsOf(run.Lines("match")); !slices.Equal(got, want) {
		t.Errorf("found offsets %v, want %v\n%v", got, want, run)
	}
}

func changes(t *testing.T, run kmend.Result, changed, left int) {
	t.Helper()
	if sum := run.Summary(); sum.Changed != changed || sum.Left != left {
		t.Errorf("want %d records changed and %d left\n%v", changed, left, run)
	}
}

// One broker takes in every incident's records, and serves them again at the end.
func TestIncidents(t *testing.T) {
	suite.Need(t, "java", "javac")
	incidents := []incident{oneMessageGone(), erasureByKey(), tokenInTimeRange()}
	for _, codec := range kafka.Codecs {
		incidents = append(incidents, encodedForms(codec))
	}
	broker := kafka.New(t, kafka.Options{})
	broker.Start(t)
	var topics []string
	var batches []kafka.Batch
	var want []kafka.Record
	for _, c := range incidents {
		for _, records := range [][]kafka.Record{c.was, c.want} {
			for i := range records {
				r := &records[i]
				r.Topic, r.Offset, r.Timestamp = c.topic, int64(i), max(r.Timestamp, epoch)
			}
		}
		broker.CreateTopic(t, c.topic, 1, c.settings)
		topics, want = append(topics, c.topic), append(want, c.want...)
		batches = append(batches, kafka.Batch{Codec: c.codec, Records: c.was})
	}
	broker.JavaProduce(t, batches)
	broker.Stop(t)

	for _, c := range incidents {
		t.Run(c.topic, func(t *testing.T) {
			c.handle(t, broker.LogDir, func(code int, args ...string) kmend.Result {
				t.Helper()
				return kmend.Run(t, code, append(args, "--json", "--data-dir", broker.LogDir, "--topic", c.topic)...)
			})
		})
	}

	broker.StartWithRecovery(t)
	got, err := broker.JavaConsume(t, topics...)
	suite.Must(t, err)
	kafka.Same(t, "the topics", got, want)
}

// The payload leaves the disk. No offset moves, and no consumer gets a delete event.
func oneMessageGone() incident {
	const payload = "sent by mistake: 12 Elm Street"
	was := []kafka.Record{pair("a", "first"), pair("b", payload), pair("c", "third")}
	want := slices.Clone(was)
	destroyValue(&want[1])
	return incident{"one-message", nil, "none", was, want, func(t *testing.T, dir string, run operator) {
		if paths := filesWith(t, dir, payload); len(paths) != 1 {
			t.Fatalf("the payload is in %v, want one file", paths)
		}
		changes(t, run(0, "rewrite", "--partition", "0", "--offset-min", "1", "--offset-max", "1", "--updater", "destroy-value"), 1, 0)
		if paths := filesWith(t, dir, "Elm Street"); len(paths) > 0 {
			t.Errorf("the payload is still in %v", paths)
		}
	}}
}

// Every old value of the key goes. The keys and the tombstone stay.
func erasureByKey() incident {
	was := []kafka.Record{pair("u1", "old-name-1"), pair("u2", "w"), pair("u1", "old-name-2"), {Key: []byte("u1")}, pair("u10", "x")}
	want := slices.Clone(was)
	destroyValue(&want[0])
	destroyValue(&want[2])
	return incident{"users", map[string]string{"cleanup.policy": "compact"}, "none", was, want, func(t *testing.T, dir string, run operator) {
		finds(t, run(3, "scan", "--key", "u1"), 0, 2, 3)
		guarded := run(4, "rewrite", "--key", "u1", "--updater", "destroy-key")
		changes(t, guarded, 0, 3)
		changes(t, run(0, "rewrite", "--key", "u1", "--updater", "destroy-value"), 2, 0)
		finds(t, run(0, "scan", "--key", "u1", "--updater", "destroy-value"))
		if paths := filesWith(t, dir, "old-name"); len(paths) > 0 {
			t.Errorf("an old value is still in %v", paths)
		}
	}}
}

// Three days of hourly records hold the token twice, on the second and the third day.
func tokenInTimeRange() incident {
	var was []kafka.Record
	for hour := range int64(72) {
		r := pair(fmt.Sprint("call-", hour), fmt.Sprintf(`{"hour":%d,"auth":"none"}`, hour))
		if hour == 47 || hour == 48 {
			r.Value = fmt.Appendf(nil, `{"hour":%d,"auth":"Bearer %s"}`, hour, leaked)
		}
		r.Timestamp = epoch + hour*3_600_000
		was = append(was, r)
	}
	return incident{"calls", nil, "zstd", was, edited(was, maskLeak), func(t *testing.T, _ string, run operator) {
		leak := secretFile(t, leaked)
		between := func(code int, since, until string, args ...string) kmend.Result {
			return run(code, append(args, "--secret-file", leak, "--since", since, "--until", until)...)
		}
		finds(t, between(0, "2025-03-01", "2025-03-01", "scan"))
		finds(t, between(3, "2025-03-02", "2025-03-02", "scan"), 47)
		finds(t, between(3, "2025-03-03T01:00:00+01:00", "2025-03-03T00:00:00Z", "scan"), 48)
		changes(t, between(0, "2025-03-01", "2025-03-01", "rewrite"), 0, 0)

		preview := between(3, "2025-03-02", "2025-03-03", "scan")
		finds(t, preview, 47, 48)
		for _, m := range preview.Lines("match") {
			if len(m.Where) != 1 || m.Where[0].Path != "auth" {
				t.Errorf("want the field auth\n%v", preview)
			}
		}
		changes(t, between(0, "2025-03-02", "2025-03-03", "rewrite", "--dry-run"), 2, 0)
		changes(t, between(0, "2025-03-02", "2025-03-03", "rewrite"), 2, 0)
		finds(t, run(0, "scan", "--secret-file", leak))
	}}
}

// Whatever surrounds the secret stays, and stays decodable.
func encodedForms(codec string) incident {
	const secret = `pä/ss"w+rd?>~7f3a9c1e5b`
	stars := func(s string) string { return strings.Repeat("*", len(s)) }
	var was, want []kafka.Record
	add := func(in func(string) kafka.Record, form string) {
		was, want = append(was, in(form)), append(want, in(stars(form)))
	}
	value := func(format string) func(string) kafka.Record {
		return func(s string) kafka.Record { return pair("k", fmt.Sprintf(format, s)) }
	}
	add(value(`{"password":"%s","n":1}`), `pä/ss\"w+rd?>~7f3a9c1e5b`)
	add(value(`{"password":"%s","n":2}`), `p\u00e4\/ss\u0022w+rd?\u003E~7f3a9c1e5b`)
	add(value(`{"doc":"{\"password\":\"%s\"}"}`), `pä/ss\\\"w+rd?>~7f3a9c1e5b`)
	add(value("GET /login?password=%s&next=1"), url.QueryEscape(secret))
	add(value("GET /reset/%s/now"), strings.ToLower(url.PathEscape(secret)))
	for _, encoding := range []*base64.Encoding{base64.StdEncoding, base64.RawURLEncoding} {
		for _, user := range []string{"a:", "ab:", "abc:"} { // each alignment
			add(func(s string) kafka.Record {
				return pair("k", `{"auth":"Basic `+encoding.EncodeToString([]byte(user+s+";v=1"))+`"}`)
			}, secret)
		}
	}
	add(func(s string) kafka.Record { return pair("user/"+s, "{}") }, url.QueryEscape(secret))
	add(func(s string) kafka.Record {
		return kafka.Record{Headers: []kafka.Header{{Name: "auth", Value: []byte(base64.StdEncoding.EncodeToString([]byte(s)))}}}
	}, secret)
	add(func(s string) kafka.Record {
		return kafka.Record{Headers: []kafka.Header{{Name: "x-" + s, Value: []byte("1")}}}
	}, secret)
	var hits []int64
	for i := range was {
		hits = append(hits, int64(i))
	}
	nearMiss := pair("k", url.QueryEscape(secret[:len(secret)-1]))
	was, want = append(was, nearMiss), append(want, nearMiss)

	return incident{"encoded-" + codec, nil, codec, was, want, func(t *testing.T, _ string, run operator) {
		leak := secretFile(t, secret)
		scan := run(3, "scan", "--secret-file", leak)
		finds(t, scan, hits...)
		scan.Hides("7f3a9c1e5b")
		changes(t, run(0, "rewrite", "--secret-file", leak), len(hits), 0)
		finds(t, run(0, "scan", "--secret-file", leak))
	}}
}

// Damage is located and stays exactly as it is. All that is sound gets mended,
// and no command says that all is well.
func TestDamageIsReportedAndLeft(t *testing.T) {
	suite.Need(t, "java", "javac")
	const file = "orders-none-0/00000000000000000000.log"
	for _, c := range []struct {
		name, reason string
		last         bool // hit the file's last batch, not its second
		damage       func(content []byte, middle int64) []byte
	}{
		{"flipped bit", "bad_crc", false, func(content []byte, middle int64) []byte { content[middle] ^= 4; return content }},
		{"cut file", "truncated", true, func(content []byte, middle int64) []byte { return content[:middle] }},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			dir, before := onlyPartition(t, "orders-none-0")
			var batch []kafka.Stored
			for _, s := range before {
				switch {
				case s.File != file || s.Position == 0:
				case len(batch) == 0 || c.last && s.Position != batch[0].Position:
					batch = []kafka.Stored{s}
				case s.Position == batch[0].Position:
					batch = append(batch, s)
				}
			}
			path, from, to := filepath.Join(dir, file), batch[0].Position, batch[0].Position+int64(batch[0].BatchSize)
			first, last := batch[0].Offset, batch[len(batch)-1].Offset
			sound, err := os.ReadFile(path)
			suite.Must(t, err)
			damaged := c.damage(bytes.Clone(sound), (from+to)/2)
			suite.Must(t, os.WriteFile(path, damaged, 0o644))

			leak, span := secretFile(t, leaked), fmt.Sprintf("offsets %d to %d", first, last)
			for _, args := range [][]string{
				{"verify"}, {"scan", "--secret-file", leak}, {"rewrite", "--topic", "orders-none", "--updater", "destroy-value"},
				{"rewrite", "--secret-file", leak, "--if-no-fit", "grow"}, {"scan", "--secret-file", leak}, {"verify"},
			} {
				run := kmend.Run(t, 4, append(args, "--json", "--data-dir", dir)...)
				inLog := slices.DeleteFunc(run.Lines("problem"), func(p kmend.Line) bool { return !strings.HasSuffix(p.File, ".log") })
				if len(inLog) != 1 || inLog[0].Reason != c.reason || !strings.HasSuffix(inLog[0].File, file) ||
					inLog[0].Position != from || !strings.Contains(inLog[0].Message, span) {
					t.Errorf("want one problem: %s in %s at position %d, %s\n%v", c.reason, file, from, span, run)
				}
			}
			kmend.Run(t, 4, "scan", "--data-dir", dir, "--secret-file", leak).Hides("Clean")

			after, err := os.ReadFile(path)
			suite.Must(t, err)
			end := min(to, int64(len(damaged)))
			if len(after) != len(damaged) || !bytes.Equal(after[from:end], damaged[from:end]) {
				t.Fatal("the damaged batch was written")
			}
			// With the batch put back, Kafka's classes can read the rest.
			suite.Must(t, os.WriteFile(path, slices.Concat(after[:from], sound[from:to], after[end:]), 0o644))
			kafka.Same(t, "the segments", readBack(t, dir, before), edited(plain(before), func(r *kafka.Record) {
				if r.Offset < first || r.Offset > last {
					destroyValue(r)
					maskLeak(r)
				}
			}))
		})
	}
}
