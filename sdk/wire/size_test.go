package wire

import "testing"

func TestALengthThatLooksLikeASpaceIsNotPadded(t *testing.T) {
	const prefix = "\x00\x00\x00\x00\x07"
	if canPad([]byte(prefix+"\x2c"+`{"a":"12345678\u0000"}`), []byte(prefix+"\x20"+`{"a":"12345678"}`)) {
		t.Error("an Avro string would be padded beyond its length")
	}
	if !canPad([]byte(prefix+` {"a":"\u0000"}`), []byte(prefix+` {"a":""}`)) {
		t.Error("JSON behind a registry's prefix is not padded")
	}
}
