package sdk

import (
	"bytes"
	"context"
	"strings"
	"testing"

	"github.com/kmend/kmend/sdk/wire"
	"github.com/kmend/kmend/sdk/wire/pb"
)

func TestDataKeepsNullAndEmptyApart(t *testing.T) {
	strip := func(b []byte) []byte { return bytes.ReplaceAll(b, []byte("x"), nil) }
	if _, ok := Bytes(nil).Map(strip).Get(); !ok {
		t.Error("empty data became null")
	}
	if _, ok := Null().Map(func([]byte) []byte { return []byte("x") }).Get(); ok {
		t.Error("null data became bytes")
	}
	if Null().Equal(Bytes(nil)) || !Null().Equal(Data{}) || !Bytes([]byte("ax")).Map(strip).Equal(Bytes([]byte("a"))) {
		t.Error("Equal is wrong")
	}
}

type idle struct{}

func (idle) Mend(context.Context, *Record) error { return nil }

type wrongOpen struct{ idle }

func (wrongOpen) Open() error { return nil }

type pointerClose struct{ idle }

func (*pointerClose) Close() error { return nil }

func TestMistakesInSpecs(t *testing.T) {
	for want, spec := range map[string]Spec{
		`"my plugin" is not a name`:    {Name: "my plugin"},
		"New is nil":                   {Name: "a"},
		"New returned nil":             {Name: "a", New: func() Plugin { return (*idle)(nil) }},
		"Open must be a func(context.": {Name: "a", New: func() Plugin { return wrongOpen{} }},
		"Close has a pointer receiver": {Name: "a", New: func() Plugin { return pointerClose{} }},
	} {
		if _, err := declareAll([]Spec{spec}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func TestUnchangedRecordsCostNoAllocation(t *testing.T) {
	allocations := func(records int) float64 {
		var w wire.RequestWriter
		w.Reset(nil)
		for range records {
			w.Add(&wire.Record{Topic: "t", Key: []byte("k"), Value: []byte("v"), Headers: []wire.Header{{Name: []byte("trace"), Value: []byte("1")}}}, "t")
		}
		request := &pb.MendRequest{Frame: &pb.MendRequest_Inline{Inline: w.Finish()}}
		s := &server{steps: map[uint32]*step{0: {plugin: idle{}}}}
		return testing.AllocsPerRun(10, func() {
			if response, err := s.Mend(context.Background(), request); err != nil || int(response.GetDone()) != records {
				t.Fatal(response, err)
			}
		})
	}
	if one, many := allocations(1), allocations(1000); many > one {
		t.Errorf("a frame of 1,000 records allocates %v times, and one of a single record %v", many, one)
	}
}
