package e2e

import (
	"bytes"
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/kmend/kmend/e2e/internal/kafka"
	"github.com/kmend/kmend/e2e/internal/kmend"
	"github.com/kmend/kmend/e2e/internal/suite"
)

// acrossReleases runs a test with today's kmend and release 1's plugins, and the other way round.
func acrossReleases(t *testing.T, test func(*testing.T, runner)) {
	t.Helper()
	old := release1Binaries(t)
	today := kmend.Install(t)
	for name, run := range map[string]runner{"old plugins": runnerOf(today, old), "old kmend": runnerOf(old, today)} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, run)
		})
	}
}

func TestRelease1PluginsOnDisk(t *testing.T) {
	suite.Need(t, "java", "javac")
	t.Parallel()
	acrossReleases(t, func(t *testing.T, run runner) {
		dir, before := onlyPartition(t, "orders-none-1")
		rewrite := func(flags ...string) {
			t.Helper()
			result := run(t, 0, append([]string{"rewrite", "--json", "--data-dir", dir, "--topic", "orders-none"}, flags...)...)
			if result.Summary().Changed == 0 {
				t.Errorf("nothing was changed\n%v", result)
			}
		}

		rewrite("--offset-max", "99", "--secret-file", release1Secrets, "--regex", "Lisbon")
		rewrite("--offset-min", "100", "--updater", "redact", "--set", "file="+release1Secrets)
		rewrite("--updater", "strip-null", "--set", "replacement=<NULL>")
		rewrite("--offset-min", "240", "--updater", "destroy")

		run(t, 0, "scan", "--data-dir", dir, "--secret-file", release1Secrets)
		kafka.Same(t, "the segments", readBack(t, dir, before), edited(plain(before),
			maskRelease1Secrets,
			within("orders-none", 1, 0, 99, func(r *kafka.Record) { r.Value = bytes.ReplaceAll(r.Value, []byte("Lisbon"), []byte("******")) }),
			func(r *kafka.Record) { r.Value = bytes.ReplaceAll(r.Value, []byte(`\u0000`), []byte("<NULL>")) },
			within("orders-none", 1, 240, 249, destroy)))
	})
}

// --to '${topic}' is allowed only with a plugin that routes. Release 1's plugins
// do not declare that they do, and release 1's kmend does not ask.
func TestRelease1RouterInAStream(t *testing.T) {
	t.Parallel()
	acrossReleases(t, func(t *testing.T, run runner) {
		pipe := newPipe(t, 1)
		records := orders(pipe.from, 0, 0, 30)
		pipe.broker.Produce(t, records)

		run(t, 0, "stream", "--bootstrap-server", pipe.broker.Addr, "--name", pipe.from, "--from", pipe.from, "--to", "${topic}", "--until-end",
			"--updater", "RegexRouter", "--set", "regex=(.*)", "--set", "replacement=clean.$1")

		pipe.holds(t, records)
	})
}

// A stream's only state is its group: the default name, the offsets and their metadata.
func TestRelease1StreamIsContinued(t *testing.T) {
	t.Parallel()
	old := release1Binaries(t)
	pipe := newPipe(t, 1)
	records := orders(pipe.from, 0, 0, 40)
	command := []string{"stream", "--json", "--bootstrap-server", pipe.broker.Addr, "--from", pipe.from, "--to", "clean.${topic}",
		"--until-end", "--updater", "scramble"}
	pipe.broker.Produce(t, records[:20])
	first := runnerOf(old, old)(t, 0, command...)
	lines := jsonValues(t, first.Stdout)
	pipe.group = lines[len(lines)-1].(map[string]any)["group"].(string)
	notes := offsetMetadata(t, pipe)
	pipe.broker.Produce(t, records[20:])

	kmend.Run(t, 0, command...)

	pipe.holds(t, edited(records, scrambleValue))
	// The output's id is the one addition.
	want := fmt.Sprintf(`%s,"ids":{%q:%q}}`, strings.TrimSuffix(notes[0], "}"), pipe.to, pipe.broker.TopicID(t, pipe.to))
	if todays := offsetMetadata(t, pipe); !maps.Equal(todays, map[int32]string{0: want}) {
		t.Errorf("the offsets' metadata is %v, and release 1's was %v", todays, notes)
	}

	t.Log("release 1's handback finds the output by today's metadata")
	sink := kafka.Name("sink")
	pipe.broker.Commit(t, sink, pipe.to, 30)
	runnerOf(old, old)(t, 5, "handback", "--bootstrap-server", pipe.broker.Addr, "--group", pipe.group, "--to-group", sink).
		Says("has not yet read topic " + pipe.to + " partition 0 offset 30")
}

// offsetMetadata returns the metadata of the group's committed offsets, by partition.
func offsetMetadata(t *testing.T, p pipe) map[int32]string {
	t.Helper()
	client := p.broker.Client(t)
	defer client.Close()
	offsets, err := kadm.NewClient(client).FetchOffsets(t.Context(), p.group)
	suite.Must(t, err)
	metadata := map[int32]string{}
	for partition, offset := range offsets[p.from] {
		metadata[partition] = offset.Metadata
	}
	return metadata
}
