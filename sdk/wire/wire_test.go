package wire

import (
	"bytes"
	"flag"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// Seeded, unless -rapid.seed says otherwise.
func init() { _ = flag.Set("rapid.seed", "1") }

func nullable() *rapid.Generator[[]byte] {
	return rapid.OneOf(rapid.Just([]byte(nil)), rapid.Just([]byte{}), rapid.SliceOfN(rapid.Byte(), 1, 40))
}

func drawHeaders(t *rapid.T) []Header {
	var headers []Header
	for range rapid.IntRange(0, 3).Draw(t, "headers") {
		headers = append(headers, Header{append([]byte{}, nullable().Draw(t, "name")...), nullable().Draw(t, "header")})
	}
	return headers
}

func TestRequestRoundTrip(t *testing.T) {
	var w RequestWriter
	topics := rapid.SampledFrom([]string{"a", "orders", ""})
	rapid.Check(t, func(t *rapid.T) {
		records := make([]Record, rapid.IntRange(0, 8).Draw(t, "records"))
		origins := make([]string, len(records))
		w.Reset(bytes.Repeat([]byte{0xff}, 300))
		for i := range records {
			records[i] = Record{
				Topic: topics.Draw(t, "topic"), Partition: rapid.Int32().Draw(t, "partition"),
				Offset: rapid.Int64().Draw(t, "offset"), Timestamp: rapid.Int64().Draw(t, "timestamp"),
				Key: nullable().Draw(t, "key"), Value: nullable().Draw(t, "value"), Headers: drawHeaders(t),
			}
			origins[i] = topics.Draw(t, "origin")
			w.Add(&records[i], origins[i])
		}
		request, err := ParseRequest(w.Finish())
		if err != nil || request.Len() != len(records) {
			t.Fatalf("parsed %v, %v", request, err)
		}
		for i := range records {
			var got Record
			origin, err := request.Read(i, &got)
			if err != nil || origin != origins[i] || !reflect.DeepEqual(got, records[i]) {
				t.Fatalf("record %d is %#v from %q (%v), want %#v from %q", i, got, origin, err, records[i], origins[i])
			}
		}
	})
}

func TestReplyRoundTrip(t *testing.T) {
	var w ReplyWriter
	rapid.Check(t, func(t *rapid.T) {
		var want []Change
		w.Reset(nil)
		for i := range 6 {
			c := Change{Index: i, Action: Action(rapid.IntRange(0, 4).Draw(t, "action")), Text: rapid.String().Draw(t, "text")}
			if c.Action == 0 {
				continue
			}
			if c.HasKey = rapid.Bool().Draw(t, "has key"); c.HasKey {
				c.Key = nullable().Draw(t, "key")
			}
			if c.HasValue = rapid.Bool().Draw(t, "has value"); c.HasValue {
				c.Value = nullable().Draw(t, "value")
			}
			if c.HasHeaders = rapid.Bool().Draw(t, "has headers"); c.HasHeaders {
				c.Headers = drawHeaders(t)
			}
			w.Add(&c)
			want = append(want, c)
		}
		got, err := ParseReply(nil, w.Finish(), 6)
		if err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("got %#v, %v; want %#v", got, err, want)
		}
	})
}

func sampleReply() []byte {
	var w ReplyWriter
	w.Reset(nil)
	w.Add(&Change{Index: 0, Action: Replace, HasValue: true, Value: []byte("one"), HasHeaders: true, Headers: []Header{{[]byte("h"), nil}}})
	w.Add(&Change{Index: 2, Action: Fail, Text: "why"})
	return w.Finish()
}

func TestBadRepliesAreRefused(t *testing.T) {
	table := int(le.Uint32(sampleReply()[16:]))
	second := table + replyWidth
	for _, c := range []struct {
		name      string
		at, value int
		want      string
	}{
		{"magic", 0, 0, "not a frame"},
		{"version", 0, 'K' | 'M'<<8 | 'F'<<16 | 2<<24, "version 2"},
		{"narrow descriptors", 4, headerSize | 8<<16, "too narrow"},
		{"frame flag", 8, 4, "flags 0x4"},
		{"count", 12, -1, "table lies outside"},
		{"table in the header", 16, 3, "table lies outside"},
		{"size", 20, 7, "its header says 7"},
		{"record flag", table, 1, "flags 0x1"},
		{"body beyond the end", table + 4, 1 << 20, "outside the frame"},
		{"value into the table", table + 12, table, "outside the frame"},
		{"negative length", table + 12, -3, "outside the frame"},
		{"null header count", table + 16, -1, "outside the frame"},
		{"huge header count", table + 16, 1<<31 - 1, "outside the frame"},
		{"unknown action", table + 24, 9, "action 9"},
		{"shared body", second + 4, headerSize, "overlap"},
		{"repeated index", second + 20, 0, "index 0"},
		{"index beyond the request", second + 20, 3, "index 3"},
		{"negative index", table + 20, -1, "index -1"},
	} {
		frame := sampleReply()
		putInt32(frame[c.at:], c.value)
		if _, err := ParseReply(nil, frame, 3); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want an error with %q", c.name, err, c.want)
		}
	}
}

// A later release may add fields to descriptors; this one must read past them.
func TestWiderDescriptorsAreRead(t *testing.T) {
	narrow := sampleReply()
	table := int(le.Uint32(narrow[16:]))
	wide := slices.Clone(narrow[:table])
	for d := range slices.Chunk(narrow[table:], replyWidth) {
		wide = append(append(wide, d...), "newfield"...)
	}
	le.PutUint16(wide[6:], replyWidth+8)
	putInt32(wide[20:], len(wide))

	want, _ := ParseReply(nil, narrow, 3)
	if got, err := ParseReply(nil, wide, 3); err != nil || len(got) != 2 || !reflect.DeepEqual(got, want) {
		t.Fatalf("got %v, %v; want %v", got, err, want)
	}
}

func FuzzParseReply(f *testing.F) {
	f.Add(sampleReply())
	f.Fuzz(func(t *testing.T, frame []byte) {
		changes, err := ParseReply(nil, frame, 3)
		if err != nil {
			return
		}
		var w ReplyWriter
		w.Reset(nil)
		for i := range changes {
			w.Add(&changes[i])
		}
		if again, err := ParseReply(nil, w.Finish(), 3); err != nil || !reflect.DeepEqual(again, changes) {
			t.Fatalf("%v became %v, %v", changes, again, err)
		}
	})
}

func FuzzParseRequest(f *testing.F) {
	var w RequestWriter
	w.Reset(nil)
	w.Add(&Record{Topic: "t", Key: []byte{}, Value: []byte("v"), Headers: []Header{{[]byte("h"), []byte("x")}}}, "o")
	f.Add(w.Finish())
	f.Fuzz(func(t *testing.T, frame []byte) {
		request, err := ParseRequest(frame)
		if err != nil {
			return
		}
		var r Record
		for i := range request.Len() {
			if _, err := request.Read(i, &r); err == nil && Size(&r) > len(frame) {
				t.Fatalf("a record of %d bytes came from a frame of %d", Size(&r), len(frame))
			}
		}
	})
}
