package wire

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"os"
	"reflect"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/kmend/kmend/sdk/wire/pb"
)

// vector returns bytes that compiled plugins rely on. They never change.
func vector(t *testing.T, name string) []byte {
	t.Helper()
	var vectors map[string]string
	text, err := os.ReadFile("testdata/vectors.json")
	if err == nil {
		err = json.Unmarshal(text, &vectors)
	}
	b, _ := hex.DecodeString(vectors[name])
	if err != nil || len(b) == 0 {
		t.Fatalf("no vector %s: %v", name, err)
	}
	return b
}

func TestRequestVector(t *testing.T) {
	records := []Record{
		{Topic: "t", Partition: 2, Offset: 7, Timestamp: 1000, Key: []byte("k"), Value: []byte("v"), Headers: []Header{{[]byte("h"), nil}}},
		{Topic: "u", Partition: 2, Offset: 8, Timestamp: NoTimestamp, Key: []byte{}},
	}
	request, err := ParseRequest(vector(t, "request"))
	if err != nil || request.Len() != len(records) {
		t.Fatal(request, err)
	}
	var w RequestWriter
	w.Reset(nil)
	for i, want := range records {
		var got Record
		if origin, err := request.Read(i, &got); err != nil || origin != "t" || !reflect.DeepEqual(got, want) {
			t.Errorf("record %d is %+v from %q, %v", i, got, origin, err)
		}
		w.Add(&want, "t")
	}
	if got := w.Finish(); !bytes.Equal(got, vector(t, "request")) {
		t.Errorf("wrote %x", got)
	}
}

func TestReplyVector(t *testing.T) {
	changes := []Change{
		{Index: 0, Action: Replace, Text: "out", HasValue: true, Value: []byte("V!"), HasHeaders: true, Headers: []Header{{[]byte("n"), []byte{}}}},
		{Index: 1, Action: Fail, Text: "why"},
	}
	if got, err := ParseReply(nil, vector(t, "reply"), 2); err != nil || !reflect.DeepEqual(got, changes) {
		t.Errorf("read %+v, %v", got, err)
	}
	var w ReplyWriter
	w.Reset(nil)
	for i := range changes {
		w.Add(&changes[i])
	}
	if got := w.Finish(); !bytes.Equal(got, vector(t, "reply")) {
		t.Errorf("wrote %x", got)
	}
}

func TestMessageVectors(t *testing.T) {
	for _, want := range []proto.Message{
		&pb.DescribeResponse{Plugins: []*pb.Plugin{{Name: "vector", Version: "1", Settings: []*pb.Setting{{Key: "max.size", Type: "integer", Required: true}}}}},
		&pb.ConfigureRequest{Step: 3, Plugin: "vector", Settings: map[string][]byte{"max.size": []byte("9")}, ValueFormat: pb.Format_FORMAT_JSON, LogLevel: -4},
		&pb.MendRequest{Step: 3, Frame: &pb.MendRequest_Inline{Inline: vector(t, "request")}},
		&pb.MendResponse{Done: 2, Result: &pb.MendResponse_Inline{Inline: vector(t, "reply")}},
	} {
		got, name := want.ProtoReflect().New().Interface(), string(want.ProtoReflect().Descriptor().Name())
		if err := proto.Unmarshal(vector(t, name), got); err != nil || !proto.Equal(got, want) {
			t.Errorf("%s is %v, %v", name, got, err)
		}
	}
}
