package offline

import (
	"bytes"
	"encoding/json"
	"fmt"

	"github.com/kmend/kmend/host"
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
		return ReasonSizeChanged, fmt.Sprintf("%v changed %s, but on disk every part of a record must keep its size", o.Step, change)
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
	if !sameSize(old.Value, mended.Value) && (len(mended.Value) >= len(old.Value) || !isJSONContainer(mended.Value)) {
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
	jsonSpace = " \t\r\n"
	// A schema registry's prefix is a zero byte and the schema's id.
	registryPrefix = 1 + 4
	byteOrderMark  = "\xef\xbb\xbf"
)

// isJSONContainer reports whether a mended value is an object or array, which
// spaces can lengthen without changing its meaning.
func isJSONContainer(value []byte) bool {
	if len(value) > registryPrefix && value[0] == 0 {
		value = value[registryPrefix:]
	}
	value = bytes.TrimLeft(bytes.TrimPrefix(value, []byte(byteOrderMark)), jsonSpace)
	return len(value) > 0 && (value[0] == '{' || value[0] == '[') && json.Valid(value)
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
