package payload_test

// Walks reuse their memory. Nothing that a plugin may keep can lie in it.

import (
	"slices"
	"strings"
	"testing"

	"github.com/kmend/kmend/sdk"
	"github.com/kmend/kmend/sdk/internal/scratch"
	"github.com/kmend/kmend/sdk/payload"
)

func TestTextOutlivesItsRecord(t *testing.T) {
	value := []byte(`["a\n","b\t","plain"]`)
	r := &sdk.Record{Value: sdk.Bytes(value)}
	var texts []string
	err := payload.Value(r).EditStrings(payload.Fields{}, func(s *payload.String) error {
		texts = append(texts, s.Text())
		return nil
	})
	clear(value)
	if err != nil || !slices.Equal(texts, []string{"a\n", "b\t", "plain"}) {
		t.Errorf("got %q, error %v", texts, err)
	}
}

func TestEditsOfOneRecordDoNotShareMemory(t *testing.T) {
	memory := new(scratch.Memory)
	for _, size := range []int{1, 1, 500, 500, 2, 2 << 20, 1} {
		memory.Reset()
		r := &sdk.Record{Key: sdk.Bytes([]byte(`{"a":"key"}`)), Value: sdk.Bytes([]byte(`{"a":"value"}`))}
		*scratch.Of(r) = memory
		var results []sdk.Data
		for i, letter := range "wxyz" {
			part := []payload.Part{payload.Key(r), payload.Value(r)}[i%2]
			if _, err := part.Set("a", strings.Repeat(string(letter), size)); err != nil {
				t.Fatal(err)
			}
			results = append(results, []sdk.Data{r.Key, r.Value}[i%2])
		}
		for i, letter := range "wxyz" {
			if got, _ := results[i].Get(); string(got) != `{"a":"`+strings.Repeat(string(letter), size)+`"}` {
				t.Errorf("size %d, edit %d: got %.40q", size, i, got)
			}
		}
	}
}

func TestEachReshapingOfASchemaHasItsOwnResult(t *testing.T) {
	list := func(text string) (f payload.Fields) {
		if err := f.UnmarshalText([]byte(text)); err != nil {
			t.Fatal(err)
		}
		return f
	}
	envelope := func(names ...string) string {
		var fields, members []string
		for _, name := range names {
			fields = append(fields, `{"type":"int32","field":"`+name+`"}`)
			members = append(members, `"`+name+`":1`)
		}
		return `{"schema":{"type":"struct","fields":[` + strings.Join(fields, ",") + `]},"payload":{` + strings.Join(members, ",") + `}}`
	}
	a, b, all := list("a"), list("b"), payload.Fields{}
	cases := []struct {
		keep    payload.Fields
		renames []payload.Rename
		want    string
	}{
		{a, nil, envelope("a")},
		{b, nil, envelope("b")},
		{all, nil, envelope("a", "b")},
		{all.Except(a), nil, envelope("b")},
		{all.Except(b), nil, envelope("a")},
		{all.Except(list("*")), nil, envelope()},
		{all, []payload.Rename{{From: a, To: "x"}}, envelope("x", "b")},
		{all, []payload.Rename{{From: a, To: "y"}}, envelope("y", "b")},
		{all, []payload.Rename{{From: b, To: "y"}}, envelope("a", "y")},
	}
	for _, first := range cases {
		for i, second := range cases {
			for range 2 {
				r := &sdk.Record{Value: sdk.Bytes([]byte(envelope("a", "b")))}
				other := *r
				errFirst := payload.Value(&other).Reshape(first.keep, first.renames...)
				err := payload.Value(r).Reshape(second.keep, second.renames...)
				if got, _ := r.Value.Get(); errFirst != nil || err != nil || string(got) != second.want {
					t.Fatalf("case %d: got %s, errors %v and %v", i, got, errFirst, err)
				}
			}
		}
	}
}
