// Command kmend-plugin-fix-timestamp repairs times that a producer wrote in
// seconds, microseconds or nanoseconds where milliseconds belong.
//
// It shows typed fields, settings with defaults, logging, and failing a record
// instead of guessing. The number's length changes, so on disk it can only
// shorten JSON.
package main

import (
	"context"
	"errors"
	"time"

	"github.com/kmend/kmend/sdk"
	"github.com/kmend/kmend/sdk/payload"
)

type fixTimestamp struct {
	Fields   payload.Fields `key:"fields,required" help:"The paths of times, in milliseconds since 1970."`
	Earliest time.Time      `key:"earliest" help:"No true time is before this."`
	Latest   time.Time      `key:"latest" help:"No true time is after this."`
}

func (p *fixTimestamp) Validate() error {
	// Units are 1,000 apart, so in a narrower range a number has at most one reading.
	if from, to := p.Earliest.UnixMilli(), p.Latest.UnixMilli(); from <= 0 || to <= from || to/from >= 1000 {
		return errors.New("earliest must be before latest, and far enough from 1970 to tell the units apart")
	}
	return nil
}

func (p *fixTimestamp) Mend(ctx context.Context, r *sdk.Record) error {
	return payload.Value(r).EditFields(p.Fields, func(f *payload.Field) error {
		if f.Value() == nil {
			return nil
		}
		n, ok := f.Value().(int64)
		if !ok {
			return errors.New("a time is not a whole number") // never quote the record
		}
		for _, reading := range []time.Time{time.UnixMilli(n), time.Unix(n, 0), time.UnixMicro(n), time.Unix(0, n)} {
			if reading.Before(p.Earliest) || reading.After(p.Latest) {
				continue
			}
			if reading.UnixMilli() != n {
				sdk.Logger(ctx).Debug("rescaled a time", "offset", r.Origin().Offset)
				f.Set(reading.UnixMilli())
			}
			return nil
		}
		return errors.New("a time is outside earliest and latest in every unit")
	})
}

var spec = sdk.Spec{
	Name: "fix-timestamp", Version: "1.0.0", Summary: "Rescales times to milliseconds.",
	New: func() sdk.Plugin {
		return &fixTimestamp{Earliest: time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC), Latest: time.Date(2100, 1, 1, 0, 0, 0, 0, time.UTC)}
	},
}

func main() { sdk.Serve(spec) }
