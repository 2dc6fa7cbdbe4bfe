package offline

// What a rewrite does about its selection: choosing the records for the chain,
// and proving afterwards that no secret is left in them.

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/kmend/kmend/host"
	"github.com/kmend/kmend/host/locate"
	"github.com/kmend/kmend/offline/internal/logdir"
	"github.com/kmend/kmend/sdk"
)

// pick returns the selected records that may be written, and that no earlier
// attempt has mended.
func (m *mender) pick(ctx context.Context) (records []host.Record, err error) {
	first, last := m.offsets()
	earlier, err := m.progress.Marks(m.file.Topic, m.file.Number, first, last)
	if err != nil {
		return nil, err
	}
	var resumed func(int) bool
	if earlier != nil {
		resumed = func(index int) bool {
			r := &m.Records[index]
			mark, done := earlier.Find(r)
			if !done {
				return false
			}
			m.counts.Matched++
			m.counts.Resumed++
			if mark.KeyLeft {
				m.leaveKey(index)
			} else {
				m.leaveIfSecret(index)
			}
			return true
		}
	}
	records, m.counts.Visited, err = m.picker.pick(ctx, m.run, m.visit, resumed)
	if err != nil || !m.offLimits(m.file.Topic) {
		return records, err
	}
	for i := range records {
		m.leave(m.picker.indexOf(i), ReasonInternal, internalAdvice(m.file.Topic))
	}
	return nil, nil
}

func internalAdvice(topic string) string {
	if topic == logdir.MetadataTopic {
		return "the cluster's metadata holds a match, and is never written; change or delete that setting, " +
			"and Kafka drops it with the snapshots and segments that it expires"
	}
	return "Kafka's own topic holds a match; to rewrite it, give --topic " + topic + " --allow-internal"
}

// noteHits adds the chunk's matched records to the topic's timeline.
func (m *mender) noteHits(outcomes []host.Outcome) {
	if m.selector.secrets != nil {
		m.report.hits(m.file, len(m.picker.picked), func(i int) *host.Record { return &m.picker.picked[i] })
	} else {
		m.report.hits(m.file, len(outcomes), func(i int) *host.Record { return &m.Records[outcomes[i].Index] })
	}
}

// matchAgain reports the picked records that still hold a secret after their
// edits. Whatever the chain did, each of them counts as matched.
func (m *mender) matchAgain() {
	if m.selector.secrets == nil {
		return
	}
	m.counts.Matched = m.counts.Resumed + int64(len(m.picker.indexes))
	slices.Sort(m.left)
	reported := m.left
	for _, index := range m.picker.indexes {
		if _, left := slices.BinarySearch(reported, index); !left {
			m.leaveIfSecret(index)
		}
	}
}

func (m *mender) leaveIfSecret(index int) {
	r := &m.Records[index]
	if m.selector.secrets == nil || !m.selector.holdsSecret(r) {
		return
	}
	var places []string
	for _, place := range locate.Secrets(r, sdk.Origin{}, m.selector.secrets) {
		places = append(places, place.String())
	}
	m.leave(index, ReasonSurvives, fmt.Sprintf(
		"after the plugins, the record still matches in its %s; use one that covers that, such as redact", strings.Join(places, ", ")))
}

// readBack searches the files that were written once more, from the disk. It
// checks the whole path of a write: any match or damage beyond what the run has
// reported is a problem.
func (r *rewrite) readBack(ctx context.Context, p *plan) error {
	if r.selector.secrets == nil {
		return nil
	}
	again, originals := new(plan), map[*segmentFile]*segmentFile{}
	for _, file := range p.segments {
		if file.tally.Changed+file.tally.Resumed > 0 {
			twin := &segmentFile{partition: file.partition, name: file.name, size: file.size}
			again.segments, originals[twin] = append(again.segments, twin), file
		}
	}
	check := r.silent()
	if err := check.walk(ctx, again, func() visitor { return &scanner{run: check} }); err != nil {
		return err
	}
	for _, twin := range again.segments {
		known := &originals[twin].tally
		if twin.tally.Matched > known.Left || twin.tally.faults > known.faults {
			r.report.problem(twin.problem(ReasonSurvives, 0, fmt.Sprintf(
				"read back after writing, the file has %d matching records and %d unreadable ranges, not %d and %d; run kmend scan and kmend verify",
				twin.tally.Matched, twin.tally.faults, known.Left, known.faults)))
		}
	}
	return nil
}
