package kafka

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
)

// Record is a Kafka record, in the JSON form that the Java programs read and
// print. Nil bytes are null, which differs from empty.
type Record struct {
	Topic     string   `json:"topic"`
	Partition int32    `json:"partition"`
	Offset    int64    `json:"offset"`
	Timestamp int64    `json:"timestamp"`
	Key       []byte   `json:"key"`
	Value     []byte   `json:"value"`
	Headers   []Header `json:"headers"`
}

// Header is one of a record's headers.
type Header struct {
	Name  string `json:"name"`
	Value []byte `json:"value"`
}

// Equal reports whether both records hold the same, at the same place.
func (r Record) Equal(o Record) bool {
	same := func(a, b []byte) bool { return (a == nil) == (b == nil) && bytes.Equal(a, b) }
	return compare(r, o) == 0 && r.Timestamp == o.Timestamp && same(r.Key, o.Key) && same(r.Value, o.Value) &&
		slices.EqualFunc(r.Headers, o.Headers, func(a, b Header) bool { return a.Name == b.Name && same(a.Value, b.Value) })
}

func (r Record) String() string {
	show := func(b []byte) string {
		if b == nil {
			return "null"
		}
		return fmt.Sprintf("%.300q (%d bytes)", b, len(b))
	}
	s := fmt.Sprintf("%s-%d@%d time=%d key=%s value=%s", r.Topic, r.Partition, r.Offset, r.Timestamp, show(r.Key), show(r.Value))
	for _, h := range r.Headers {
		s += fmt.Sprintf(" %q=%s", h.Name, show(h.Value))
	}
	return s
}

func compare(a, b Record) int {
	return cmp.Or(strings.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition, b.Partition), cmp.Compare(a.Offset, b.Offset))
}

// Same fails the test unless got and want hold the same records at the same
// offsets. It refuses to compare nothing with nothing.
func Same(t testing.TB, what string, got, want []Record) {
	t.Helper()
	if len(want) == 0 {
		t.Fatalf("%s: no records are expected, so the check proves nothing", what)
	}
	got, want = slices.SortedFunc(slices.Values(got), compare), slices.SortedFunc(slices.Values(want), compare)
	for i := range min(len(got), len(want)) {
		if !got[i].Equal(want[i]) {
			t.Fatalf("%s: first difference (of %d records, want %d):\n got %v\nwant %v", what, len(got), len(want), got[i], want[i])
		}
	}
	if len(got) != len(want) {
		t.Fatalf("%s: %d records, want %d", what, len(got), len(want))
	}
}

func decodeLines[T any](r io.Reader) ([]T, error) {
	var all []T
	for d := json.NewDecoder(r); d.More(); {
		var v T
		if err := d.Decode(&v); err != nil {
			return nil, fmt.Errorf("line %d: %w", len(all)+1, err)
		}
		all = append(all, v)
	}
	return all, nil
}
