package wire

import (
	"bytes"
	"reflect"
	"strings"
	"testing"
)

func readAll(text string) (records []Record, err error) {
	for r, err := range ReadLines(strings.NewReader(text)) {
		if err != nil {
			return records, err
		}
		records = append(records, r)
	}
	return records, nil
}

func TestLinesKeepEveryProbe(t *testing.T) {
	for _, p := range Probes() {
		if got, err := readAll(string(AppendLines(nil, p.Record))); err != nil || !reflect.DeepEqual(got, []Record{p.Record}) {
			t.Errorf("%s changed: %v", p.Name, err)
		}
	}
}

func TestLinesAsPeopleSaveThem(t *testing.T) {
	want := []Record{{Topic: "test", Timestamp: NoTimestamp, Value: []byte("é")}, {Topic: "test", Offset: 1, Timestamp: NoTimestamp}}
	const first, second = `{"value":"é"}`, `{"value":null}`
	utf16 := func(bigEndian bool) (text string) {
		for _, r := range "\ufeff" + first + "\r\n" + second {
			text += string(map[bool][]byte{true: {byte(r >> 8), byte(r)}, false: {byte(r), byte(r >> 8)}}[bigEndian])
		}
		return text
	}
	for _, text := range []string{
		first + "\n" + second, byteOrderMark + first + "\r\n" + second + "\r\n", first + "\r" + second + "\r",
		"\n  " + first + "\t\n\n" + `{ "Value" : null }` + "\n\n", utf16(true), utf16(false),
	} {
		if got, err := readAll(text); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q gave %+v, %v", text, got, err)
		}
	}
}

func TestAWrongLineIsPlacedAndNotQuoted(t *testing.T) {
	for line, want := range map[string]string{
		`hunter2`:                          "one JSON object",
		`{"key":"hunter2"}`:                `with "value"`,
		`{"value":"a","hunter2":1}`:        "at most topic",
		`{"value":"a"} {"value":"b"}`:      "one JSON object",
		`{"value":{"hunter2":1}}`:          "write JSON as a string",
		`{"value":{"base64":"hunter2!"}}`:  "base64",
		`{"value":"a","offset":"hunter2"}`: "offset has the wrong type",
		"{\"value\":\"hunter2\xe9\"}":      "not UTF-8",
	} {
		got, err := readAll("{\"value\":null}\n\n" + line)
		if len(got) != 1 || err == nil || !strings.HasPrefix(err.Error(), "line 3: ") || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s gave %v", line, err)
		}
	}
}

func FuzzReadLines(f *testing.F) {
	f.Add(`{"key":{"base64":"/w=="},"value":"a","headers":[{"name":"h","value":null}]}` + "\r\n")
	f.Fuzz(func(t *testing.T, text string) {
		records, _ := readAll(text)
		written := AppendLines(nil, records...)
		if again, err := readAll(string(written)); err != nil || !bytes.Equal(AppendLines(nil, again...), written) {
			t.Fatalf("%q does not read back: %v", written, err)
		}
	})
}
