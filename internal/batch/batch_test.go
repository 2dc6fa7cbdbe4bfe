package batch

import (
	"bytes"
	"encoding/binary"
	"errors"
	"reflect"
	"slices"
	"testing"

	"github.com/kmend/kmend/internal/codec"
	"github.com/kmend/kmend/internal/testlog"
	"github.com/kmend/kmend/sdk/wire"
)

var records = []wire.Record{
	{Offset: 7, Timestamp: 1000, Key: nil, Value: []byte{}},
	{Offset: 9, Timestamp: 900, Key: []byte{}, Value: nil},
	{Offset: 12, Timestamp: 1100, Key: []byte("k"), Value: []byte("value"), Headers: []wire.Header{
		{Name: []byte("h"), Value: nil}, {Name: []byte("h"), Value: []byte("x")},
	}},
}

func decode(raw []byte) (Batch, []wire.Record, error) {
	var list Records
	b, err := Parse(raw)
	if err == nil {
		err = b.Decode(new(codec.Coder), nil, 8<<20, &list)
	}
	return b, list.List, err
}

func TestEditInPlace(t *testing.T) {
	b, got, err := decode(testlog.Batch(records...))
	if err != nil || !reflect.DeepEqual(got, records) {
		t.Fatalf("got %v, %v", got, err)
	}
	copy(got[2].Value, "*****")
	out, _, err := b.Encode(nil, nil, false)
	testlog.Must(t, err)
	want := slices.Clone(records)
	want[2].Value = []byte("*****")
	if !bytes.Equal(out, testlog.Batch(want...)) {
		t.Error("the edited batch is not the one that a producer would have written")
	}
}

func TestIdentityIsTheHeaderWithoutCRCAndCodec(t *testing.T) {
	edited := testlog.Batch(records...)
	for at := range edited {
		stored := bytes.Clone(edited)
		stored[at] ^= 1
		if want := at >= recordsAt || at >= crcAt && at < attributesAt || at == flagsAt; SameIdentity(stored, edited) != want {
			t.Errorf("byte %d: want %t", at, want)
		}
	}
}

func TestMalformedBatchesGiveNoRecords(t *testing.T) {
	with := func(at int, v int32) []byte {
		raw := testlog.Batch(records...)
		binary.BigEndian.PutUint32(raw[at:], uint32(v))
		return testlog.Seal(raw)
	}
	good := testlog.Batch(records...)
	for name, raw := range map[string][]byte{
		"count too low": with(countAt, 2), "count too high": with(countAt, 4), "count negative": with(countAt, -1),
		"count huge": with(countAt, 1<<30), "offset outside": with(lastDeltaAt, 2),
		"cut":              testlog.Seal(bytes.Clone(good[:len(good)-1])),
		"unknown codec":    testlog.Wrap(records, 7, testlog.Payload(records)),
		"null header name": testlog.Batch(wire.Record{Headers: []wire.Header{{}}}),
	} {
		if _, got, err := decode(raw); err == nil || errors.Is(err, ErrChecksum) || len(got) > 0 {
			t.Errorf("%s: %d records, %v", name, len(got), err)
		}
	}
	good[len(good)-1] ^= 1
	if _, _, err := decode(good); !errors.Is(err, ErrChecksum) {
		t.Errorf("a flipped bit: %v", err)
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(testlog.Batch(records...))
	f.Fuzz(func(t *testing.T, raw []byte) {
		if raw = bytes.Clone(raw); len(raw) >= recordsAt {
			testlog.Seal(raw)
		}
		if b, _, err := decode(raw); err == nil && b.Plain == nil {
			if out, _, err := b.Encode(nil, nil, false); err != nil || !bytes.Equal(out, raw) {
				t.Fatal("an unedited batch changed: ", err)
			}
		}
	})
}
