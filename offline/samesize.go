package offline

import (
	"bytes"
	"encoding/json"
	"fmt"

	"github.com/kmend/kmend/host"
	"github.com/kmend/kmend/sdk/wire"
)

// judge says why an outcome cannot be written over the old record; the reason
// is "" if it can.
func judge(old *host.Record, o *host.Outcome) (Reason, string) {
	switch {
	case o.Action == host.Failed:
		return ReasonFailed, fmt.Sprintf("%v failed the record: %s", o.Step, o.Reason)
	case o.Action == host.Dropped:
		return ReasonDropped, fmt.Sprintf("%v dropped the record, but on disk a record can only be overwritten", o.Step)
	case o.Record.Topic != old.Topic:
		return ReasonTopicChanged, fmt.Sprintf("%v gave the record another topic, but on disk it cannot move", o.Step)
	}
	if change := sizeChange(old, &o.Record); change != "" {
		advice := ""
		if n := len(o.Record.Value); n > 0 && n < len(old.Value) && !canPad(old.Value, o.Record.Value) {
			advice = "; only JSON can be padded, so where a plugin removes a character, give it a one-byte replacement, as in --set 'replacement=?'"
		}
		return ReasonSizeChanged, fmt.Sprintf("%v changed %s, but on disk every part of a record must keep its size%s", o.Step, change, advice)
	}
	return "", ""
}

func sizeChange(old, mended *host.Record) string {
	describe := func(part string, a, b []byte) string {
		return fmt.Sprintf("%s from %s to %s", part, sizeOf(a), sizeOf(b))
	}
	if !sameSize(old.Key, mended.Key) {
		return describe("the key", old.Key, mended.Key)
	}
	if !sameSize(old.Value, mended.Value) && (len(mended.Value) >= len(old.Value) || !canPad(old.Value, mended.Value)) {
		return describe("the value", old.Value, mended.Value)
	}
	if len(old.Headers) != len(mended.Headers) {
		return fmt.Sprintf("the number of headers from %d to %d", len(old.Headers), len(mended.Headers))
	}
	for i, a := range old.Headers {
		b := mended.Headers[i]
		if len(a.Name) != len(b.Name) {
			return fmt.Sprintf("the name of header %d from %d bytes to %d bytes", i+1, len(a.Name), len(b.Name))
		}
		if !sameSize(a.Value, b.Value) {
			return describe(fmt.Sprintf("the value of header %d", i+1), a.Value, b.Value)
		}
	}
	return ""
}

func sameSize(a, b []byte) bool { return len(a) == len(b) && (a == nil) == (b == nil) }

func sizeOf(b []byte) string {
	if b == nil {
		return "null"
	}
	return fmt.Sprintf("%d bytes", len(b))
}

const (
	jsonSpace     = " \t\r\n"
	byteOrderMark = "\xef\xbb\xbf"
)

// canPad reports whether a mended value is a JSON object or array, which spaces
// can lengthen without changing its meaning. Spaces before it must be the old
// ones: in Avro and Protobuf, those bytes are the length of a string of JSON.
func canPad(old, mended []byte) bool {
	text := mended
	if _, framed := wire.SchemaID(text); framed {
		text = text[wire.PrefixSize:]
	}
	text = bytes.TrimPrefix(text, []byte(byteOrderMark))
	value := bytes.TrimLeft(text, jsonSpace)
	if len(value) == 0 || value[0] != '{' && value[0] != '[' {
		return false
	}
	return (len(value) == len(text) || bytes.HasPrefix(old, mended[:len(mended)-len(value)+1])) && json.Valid(value)
}

// overwrite copies a record that judge has passed into the old one's memory, and
// reports whether any byte changed. scratch is reused, since the parts of
// mended may point into old.
func overwrite(old, mended *host.Record, keepKey bool, scratch *[]byte) (changed bool) {
	staged := (*scratch)[:0]
	if keepKey {
		staged = append(staged, old.Key...)
	} else {
		staged = append(staged, mended.Key...)
	}
	staged = appendPadded(staged, mended.Value, len(old.Value))
	for _, h := range mended.Headers {
		staged = append(append(staged, h.Name...), h.Value...)
	}
	*scratch = staged
	put := func(part []byte) {
		changed = changed || !bytes.Equal(part, staged[:len(part)])
		staged = staged[copy(part, staged):]
	}
	put(old.Key)
	put(old.Value)
	for _, h := range old.Headers {
		put(h.Name)
		put(h.Value)
	}
	return changed
}

// appendPadded puts the spaces that a JSON value lacks before its closing bracket.
func appendPadded(dst, value []byte, size int) []byte {
	if len(value) == size {
		return append(dst, value...)
	}
	bracket := len(bytes.TrimRight(value, jsonSpace)) - 1
	dst = append(dst, value[:bracket]...)
	for range size - len(value) {
		dst = append(dst, ' ')
	}
	return append(dst, value[bracket:]...)
}
