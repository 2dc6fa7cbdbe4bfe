package batch

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"testing"

	"github.com/kmend/kmend/internal/codec"
	"github.com/kmend/kmend/internal/testlog"
	"github.com/kmend/kmend/sdk/wire"
)

func inner(magic byte, offset int64) []byte {
	return testlog.Message(magic, 0, wire.Record{Offset: offset, Timestamp: 100 + offset, Value: []byte("value")})
}

// wrapper has the timestamp 900.
func wrapper(magic, flags byte, offset int64, messages ...[]byte) []byte {
	return testlog.Message(magic, flags|byte(codec.Gzip), wire.Record{Offset: offset, Timestamp: 900, Value: testlog.Gzip(messages...)})
}

func TestInnerOffsetsAndTimestamps(t *testing.T) {
	for name, test := range map[string]struct {
		raw  []byte
		want string
	}{
		"absolute in magic 0":    {wrapper(0, 0, 12, inner(0, 10), inner(0, 12)), "10@-1 12@-1 "},
		"relative in magic 1":    {wrapper(1, 0, 12, inner(1, 1), inner(1, 3)), "10@101 12@103 "},
		"a wrapper at 0":         {wrapper(1, 0, 0, inner(1, 0), inner(1, 1)), "0@100 1@101 "},
		"log-append time":        {wrapper(1, logAppendTime, 12, inner(1, 0), inner(1, 1)), "11@900 12@900 "},
		"magic 0 inside magic 1": {wrapper(1, logAppendTime, 12, inner(0, 0), inner(1, 1)), "11@-1 12@900 "},
		"magic 1 inside magic 0": {wrapper(0, logAppendTime, 12, inner(1, 11), inner(0, 12)), "11@111 12@-1 "},
	} {
		b, records, err := decode(test.raw)
		got := ""
		for _, r := range records {
			got += fmt.Sprint(r.Offset, "@", r.Timestamp, " ")
			if r.Offset < b.FirstOffset || r.Offset > b.LastOffset {
				t.Errorf("%s: offset %d is outside the bounds", name, r.Offset)
			}
		}
		if err != nil || got != test.want {
			t.Errorf("%s: %s%v", name, got, err)
		}
	}
}

func TestMalformedMessagesGiveNoRecords(t *testing.T) {
	damaged := inner(1, 1)
	damaged[len(damaged)-1] ^= 1
	for name, test := range map[string]struct {
		raw  []byte
		want error
	}{
		"inner CRC":            {wrapper(1, 0, 5, inner(1, 0), damaged), ErrChecksum},
		"bomb":                 {wrapper(1, 0, 5, make([]byte, 9<<20)), ErrTooLarge},
		"bytes after a value":  {testlog.SealMessage(append(inner(0, 0), 7)), errMessage},
		"the same, inside":     {wrapper(1, 0, 5, testlog.SealMessage(append(inner(1, 0), 7))), errMessage},
		"cut value":            {testlog.SealMessage(inner(1, 0)[:36]), errMessage},
		"no room for lengths":  {testlog.SealMessage(inner(1, 0)[:26]), errMessage},
		"cut inner message":    {wrapper(1, 0, 5, inner(1, 0), inner(1, 1)[:30]), nil},
		"empty":                {wrapper(1, 0, 5), nil},
		"nested":               {wrapper(1, 0, 5, wrapper(1, 0, 0, inner(1, 0))), nil},
		"magic 2 inside":       {wrapper(1, 0, 5, testlog.Batch(records...)), nil},
		"wrapper below inner":  {wrapper(1, 0, 5, inner(1, 6)), nil},
		"negative offset":      {wrapper(0, 0, 5, inner(0, -1)), nil},
		"null value":           {testlog.Message(1, 1, wire.Record{}), nil},
		"zstd":                 {testlog.Message(1, 4, wire.Record{Value: []byte("x")}), nil},
		"lz4 without a header": {testlog.Message(0, 3, wire.Record{Value: []byte("\x04\x22\x4d\x18\x68\x40\x00")}), nil},
	} {
		if _, got, err := decode(test.raw); err == nil || len(got) > 0 || test.want != nil && !errors.Is(err, test.want) {
			t.Errorf("%s: %d records, %v", name, len(got), err)
		}
	}
}

func TestTooManyInnerMessages(t *testing.T) {
	b := Batch{Plain: bytes.Repeat(testlog.Message(0, 0, wire.Record{}), MaxRecords+1)}
	if err := b.decodeInner(new(Records)); !errors.Is(err, ErrTooMany) {
		t.Error(err)
	}
}

func TestAWrappersOwnKeyIsShownAndMended(t *testing.T) {
	raw := testlog.Message(1, 1, wire.Record{Offset: 4, Key: []byte("secret"), Value: testlog.Gzip(inner(1, 0))})
	stored := bytes.Clone(raw)
	b, got, err := decode(raw)
	if err != nil || !b.WrapperKey || len(got) != 2 || string(got[1].Key) != "secret" || got[1].Offset != 4 {
		t.Fatal(got, err)
	}
	copy(got[1].Key, "******")
	out, _, err := b.Encode(new(codec.Coder), nil, true)
	testlog.Must(t, err)
	if _, again, err := decode(out); err != nil || !reflect.DeepEqual(again, got) || !SameIdentity(stored, out) {
		t.Error(again, err)
	}
}

func TestIdentityOfAMessage(t *testing.T) {
	edited := testlog.Message(1, 0, wire.Record{Key: []byte("kk"), Value: []byte("vv")})
	const mayDiffer = "............cccc..............kk....vv"
	for at := range edited {
		stored := bytes.Clone(edited)
		stored[at] ^= 1
		if want := mayDiffer[at] != '.'; SameIdentity(stored, edited) != want {
			t.Errorf("byte %d: want %t", at, want)
		}
	}
}

// compressed returns a batch of one record, as tight as its codec gets.
func compressed(t *testing.T, magic byte, kind codec.Type, r wire.Record) []byte {
	plain := testlog.Payload([]wire.Record{r})
	if magic < 2 {
		plain = testlog.Message(magic, 0, r)
	}
	payload, err := new(codec.Coder).Compress(kind, nil, plain)
	testlog.Must(t, err)
	if magic == 2 {
		return testlog.Wrap([]wire.Record{r}, uint16(kind), payload)
	}
	r.Value = payload
	return testlog.Message(magic, byte(kind), r)
}

func TestSwitchAndGrow(t *testing.T) {
	coder, random := new(codec.Coder), rand.NewChaCha8([32]byte{})
	for magic := range byte(3) {
		for _, kind := range []codec.Type{codec.Snappy, codec.LZ4} {
			value := make([]byte, 4000)
			_, _ = random.Read(value[:2000])
			stored := compressed(t, magic, kind, wire.Record{Offset: 3, Value: value})
			b, got, err := decode(bytes.Clone(stored))
			testlog.Must(t, err)
			check := func(out []byte, want codec.Type) {
				t.Helper()
				if again, records, err := decode(out); err != nil || again.Codec != want || !reflect.DeepEqual(records, got) {
					t.Fatalf("magic %d, %v to %v: %v", magic, kind, want, err)
				}
			}
			// Only a codec with entropy coding gains on few letters in no order.
			_, _ = random.Read(got[0].Value)
			for i := range got[0].Value {
				got[0].Value[i] &= 7
			}
			if _, _, err := b.Encode(coder, nil, true); !isNoFit(err) {
				t.Fatalf("magic %d, %v, kept: %v", magic, kind, err)
			}
			out, switched, err := b.Encode(coder, nil, false)
			if err != nil || !switched {
				t.Fatalf("magic %d, %v: %v", magic, kind, err)
			}
			check(out, codec.Gzip)
			for at := range out {
				if !SameIdentity(append(out[:at:at], stored[at:]...), out) || !SameIdentity(append(stored[:at:at], out[at:]...), out) {
					t.Fatalf("magic %d, %v: a write torn at %d is not recognized", magic, kind, at)
				}
			}

			_, _ = random.Read(got[0].Value)
			if _, switched, err := b.Encode(coder, nil, false); !isNoFit(err) || switched {
				t.Fatalf("magic %d, %v, noise: %v", magic, kind, err)
			}
			out, err = b.EncodeGrown(coder, nil)
			testlog.Must(t, err)
			check(out, kind)
		}
	}
}

// FuzzMessage puts the fuzzer's bytes where CRCs and codecs would shield them.
func FuzzMessage(f *testing.F) {
	f.Add(inner(1, 0), byte(1))
	f.Add(inner(0, 3), byte(0))
	f.Add(wrapper(1, 0, 3, inner(1, 0)), byte(1))
	f.Add(testlog.Message(0, 3, wire.Record{Value: []byte(brokenFrame + "\x00\x00\x00\x00")}), byte(0))
	coder := new(codec.Coder)
	f.Fuzz(func(t *testing.T, raw []byte, magic byte) {
		if raw = bytes.Clone(raw); len(raw) >= PrefixSize {
			testlog.SealMessage(raw)
		}
		payload, err := coder.Compress(codec.Snappy, nil, append(inner(1, 0), raw...))
		testlog.Must(t, err)
		for _, raw := range [][]byte{raw, testlog.Message(magic&1, byte(codec.Snappy)|magic&logAppendTime, wire.Record{Offset: 9, Value: payload})} {
			b, records, err := decode(raw)
			if err != nil {
				continue
			}
			out, err := b.EncodeGrown(coder, nil)
			testlog.Must(t, err)
			if _, again, err := decode(out); err != nil || !reflect.DeepEqual(again, records) {
				t.Fatal("an unedited batch changed: ", err)
			}
		}
	})
}
