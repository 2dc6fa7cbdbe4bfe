package wire

import (
	"bytes"
	"strings"
)

// Probe is a record of a kind that plugins tend to overlook.
type Probe struct {
	Name string
	Record
}

// Probes returns new records that any plugin must survive. It may fail them.
func Probes() []Probe {
	everyByte := make([]byte, 256)
	for i := range everyByte {
		everyByte[i] = byte(i)
	}
	text := func(s string) Record { return Record{Key: []byte("key"), Value: []byte(s)} }
	probes := []Probe{
		{"a tombstone", Record{Key: []byte("key")}},
		{"a null key and value", Record{}},
		{"an empty key and value", Record{Key: []byte{}, Value: []byte{}}},
		{"one byte", text("{")},
		{"text", text("plain text, é and \U0001F600")},
		{"binary data", Record{Key: bytes.Clone(everyByte), Value: everyByte}},
		{"data with an unknown schema id", text("\x00\x00\x00\x00\x07\x02a\x00")},
		{"a JSON object", text(`{"id":1,"note":"a\u0000b","user":{"mail":"a@example.test"},"tags":["x"],"none":null}`)},
		{"a JSON null", text("null")},
		{"a JSON array", text(`[1,"two",[]]`)},
		{"cut JSON", text(`{"id":1,"note":"a`)},
		{"JSON with invalid Unicode", text("{\"a\":\"\xe9\",\"b\":\"\\ud83d\"}")},
		{"deep JSON", text(strings.Repeat("[", 100_000) + strings.Repeat("]", 100_000))},
		{"null, empty and repeated headers", Record{Value: []byte("{}"), Headers: []Header{{[]byte("h"), nil}, {[]byte("h"), []byte{}}, {[]byte{}, []byte{0xff}}, {[]byte{0xff}, nil}}}},
		{"a value of 10 MiB", text(`{"note":"` + strings.Repeat("large ", 10<<20/6) + `"}`)},
	}
	for i := range probes {
		probes[i].Topic, probes[i].Offset, probes[i].Timestamp = "probes", int64(i), int64(i%2)*1_700_000_000_001-1
	}
	return probes
}
