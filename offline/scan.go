package offline

import (
	"context"
	"errors"
	"fmt"

	"github.com/kmend/kmend/host"
	"github.com/kmend/kmend/host/locate"
	"github.com/kmend/kmend/sdk"
)

// ScanOptions configure [Scan].
type ScanOptions struct {
	Source
	// Chain, if set, narrows the matches to the records that it would change or drop.
	Chain Chain
	// OnMatch is called for each match, file by file, in an order that does not
	// depend on timing unless a great many matches would have to wait for it.
	OnMatch func(Match)
	Receipt ReceiptOptions
}

// Match says where a selected record is, and never what it holds.
type Match struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Offset    int64  `json:"offset"`
	// Timestamp is in milliseconds, or -1.
	Timestamp int64  `json:"timestamp"`
	File      string `json:"file"`
	// Where are the places that the chain would change, or else those that hold
	// a secret, a listed value or a selected key.
	Where []locate.Place `json:"where"`
}

// Scan finds the selected records, in Kafka's own topics too. It changes nothing
// and is safe beside a running broker.
//
// Without an error, and with neither matches nor problems in the summary, no
// record that the log dirs held when the scan began is within the selection.
func Scan(ctx context.Context, o ScanOptions) (Summary, error) {
	r, err := openRun(o.Source)
	if err != nil {
		return Summary{}, err
	}
	r.readOnly, r.thorough, r.chainless = true, true, o.Chain == nil
	r.report.onMatch = o.OnMatch
	return r.withReceipt("scan", o.Receipt, o.Chain, func() error {
		return r.read(ctx, func() visitor { return &scanner{run: r, chain: o.Chain} })
	})
}

// read plans and walks a run that writes nothing.
func (r *run) read(ctx context.Context, newVisitor func() visitor) error {
	p, err := r.plan(ctx)
	if err == nil {
		err = r.walk(ctx, p, newVisitor)
	}
	if errors.Is(err, context.Canceled) {
		return fmt.Errorf("interrupted (%w); not everything was read", err)
	}
	return err
}

// scanner is one worker of a scan.
type scanner struct {
	*run
	chain  Chain
	picker picker
}

func (s *scanner) chunk(ctx context.Context, v visit) error {
	defer s.picker.reset()
	records, visited, err := s.picker.pick(ctx, s.run, v, nil)
	if err != nil {
		return err
	}
	hits, record := len(records), func(i int) *host.Record { return &records[i] }
	where := func(i int, origin sdk.Origin) []locate.Place { return s.selectedBy(ctx, &records[i], origin) }
	if s.chain != nil && hits > 0 {
		outcomes, err := s.tryChain(ctx, v, records)
		if err != nil {
			return err
		}
		hits, record = len(outcomes), func(i int) *host.Record { return &records[outcomes[i].Index] }
		where = func(i int, origin sdk.Origin) []locate.Place {
			if outcomes[i].Action == host.Dropped {
				return nil
			}
			return locate.Changes(record(i), &outcomes[i].Record, origin, s.selector.secrets)
		}
	}
	s.report.count(v.file, Counts{Visited: visited, Matched: int64(hits)})
	s.report.hits(v.file, hits, record)
	if s.report.onMatch == nil || hits == 0 {
		return nil
	}
	path := v.file.path()
	for i := range hits {
		r := record(i)
		origin, err := s.schemas.Origin(ctx, r)
		if err != nil {
			return err
		}
		m := Match{Topic: r.Topic, Partition: r.Partition, Offset: r.Offset, Timestamp: r.Timestamp, File: path, Where: append([]locate.Place{}, where(i, origin)...)}
		s.report.match(v.file, m)
	}
	return nil
}

// tryChain returns the outcomes that are hits. A record that the chain fails is
// a problem, and so is a secret that it would leave in place: neither is clean.
func (s *scanner) tryChain(ctx context.Context, v visit, records []host.Record) (hits []host.Outcome, err error) {
	outcomes, err := s.chain.Mend(ctx, records)
	if err != nil {
		return nil, err
	}
	problem := func(i int, reason Reason, message string) {
		s.report.problem(v.file.recordProblem(reason, v.batchOf(s.picker.indexOf(i)), records[i].Offset, message))
	}
	for i := range records {
		switch touched := len(outcomes) > 0 && outcomes[0].Index == i; {
		case touched && outcomes[0].Action == host.Failed:
			reason, message := judge(&records[i], &outcomes[0])
			problem(i, reason, message)
			outcomes = outcomes[1:]
		case touched:
			hits, outcomes = append(hits, outcomes[0]), outcomes[1:]
		case s.selector.secrets != nil:
			problem(i, ReasonSurvives, "the record matches, and the plugins would not change it; scan without them to see where")
		}
	}
	return hits, nil
}

func (s *scanner) selectedBy(ctx context.Context, r *host.Record, origin sdk.Origin) []locate.Place {
	switch {
	case s.selector.secrets != nil:
		return locate.Secrets(r, origin, s.selector.secrets)
	case s.selector.where != nil:
		_, _ = s.picker.wants(ctx, s.run, r, true) // it has just succeeded
		return s.picker.places
	case s.selector.keys != nil:
		return []locate.Place{{Part: "key"}}
	}
	return nil
}

func (*scanner) endFile(context.Context, *segmentFile) error { return nil }
