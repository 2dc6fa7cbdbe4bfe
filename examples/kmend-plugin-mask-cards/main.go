// Command kmend-plugin-mask-cards masks payment card numbers inside strings.
//
// It shows how to edit part of a string in any format, and how to keep a
// record's size, so that the plugin also runs on a broker's disk.
package main

import (
	"context"
	"regexp"

	"github.com/kmend/kmend/sdk"
	"github.com/kmend/kmend/sdk/payload"
)

const (
	shortest, longest = 13, 19 // digits of a card number
	shown             = 4      // its last digits stay
)

type maskCards struct {
	Fields payload.Fields `key:"fields" help:"Where to look; everywhere by default."`
}

// runs are digits, in groups that a space or a hyphen may part.
var runs = regexp.MustCompile(`\d(?:[ -]?\d){12,}`)

func (p *maskCards) Mend(_ context.Context, r *sdk.Record) error {
	// The same code serves JSON, Avro and Protobuf. A tombstone has no strings, and passes.
	return payload.Value(r).EditStrings(p.Fields, func(s *payload.String) error {
		s.Set(runs.ReplaceAllStringFunc(s.Text(), mask)) // a byte for a byte
		return nil
	})
}

// mask tries every sequence of whole groups, as an expiry date may follow the number.
func mask(run string) string {
	masked := []byte(run)
	parts := func(i int) bool { return i < 0 || i == len(run) || run[i] < '0' }
	for start := range run {
		var digits []int // their positions
		for i := start; parts(start-1) && i < len(run) && len(digits) < longest; i++ {
			if parts(i) {
				continue
			}
			if digits = append(digits, i); len(digits) >= shortest && parts(i+1) && luhn(run, digits) {
				for _, at := range digits[:len(digits)-shown] {
					masked[at] = '*'
				}
			}
		}
	}
	return string(masked)
}

func luhn(text string, digits []int) bool {
	sum := 0
	for i, at := range digits {
		n := int(text[at]-'0') << ((len(digits) - 1 - i) % 2)
		sum += n/10 + n%10
	}
	return sum%10 == 0
}

var spec = sdk.Spec{
	Name: "mask-cards", Version: "1.0.0", Summary: "Masks card numbers that pass the Luhn check, but for their last four digits.",
	New: func() sdk.Plugin { return new(maskCards) },
}

func main() { sdk.Serve(spec) }
