package kraft

import (
	"encoding/binary"
	"errors"
	"fmt"
	"strings"
)

// A record's value is three unsigned varints (frame version, type, version of
// the type), then the type's fields.
const (
	frameVersion = 1

	topicRecord       = 2 // name, id
	configRecord      = 4 // resource type, resource name, key, value or null
	removeTopicRecord = 9 // id
)

var errMalformed = errors.New("a metadata record is malformed")

func (m *Metadata) apply(value []byte) error {
	f := fields{data: value}
	frame, kind, version := f.uvarint(), f.uvarint(), f.uvarint()
	if f.bad || frame > frameVersion {
		return errMalformed
	}
	if _, placing := newestVersions[kind]; placing && m.placementErr == nil {
		m.placementErr = m.placement.apply(kind, version, &f)
	}
	if kind != topicRecord && kind != configRecord && kind != removeTopicRecord {
		return nil
	}
	if version != 0 {
		return fmt.Errorf("a metadata record of type %d has version %d, which is newer than this program", kind, version)
	}
	switch kind {
	case topicRecord:
		name, _ := f.text()
		id := f.uuid()
		m.names[id], m.ids[name] = name, id
	case configRecord:
		owner := resource{kind: f.take(1)[0]}
		owner.name, _ = f.text()
		key, _ := f.text()
		if owner.kind == topicResource && (key == remoteStorageKey || key == ConfluentTierKey) {
			m.touched = append(m.touched, owner.name)
		}
		setting, ok := f.text()
		if id, exists := m.ids[owner.name]; exists && owner.kind == topicResource && key == "cleanup.policy" && strings.Contains(strings.ToLower(setting), "compact") {
			m.compacted[id] = true
		}
		if !ok {
			delete(m.configs[owner], key)
		} else if m.configs[owner] == nil {
			m.configs[owner] = map[string]string{key: setting}
		} else {
			m.configs[owner][key] = setting
		}
	case removeTopicRecord: // takes the settings along, without records of their own
		id := f.uuid()
		if name, ok := m.names[id]; ok {
			delete(m.names, id)
			delete(m.ids, name)
			delete(m.placement.Partitions, id)
			delete(m.configs, resource{topicResource, name})
		}
	}
	if f.bad {
		return errMalformed
	}
	return nil
}

// fields reads a record. After a fault it sets bad and gives zero values.
type fields struct {
	data []byte
	bad  bool
}

func (f *fields) uvarint() uint64 {
	v, n := binary.Uvarint(f.data)
	if n <= 0 {
		f.bad = true
		return 0
	}
	f.data = f.data[n:]
	return v
}

func (f *fields) take(n int) []byte {
	if n > len(f.data) {
		f.bad = true
		return make([]byte, n)
	}
	taken := f.data[:n]
	f.data = f.data[n:]
	return taken
}

// text reads a string, whose length is stored plus one so that 0 can mean null.
func (f *fields) text() (s string, present bool) {
	n := f.uvarint()
	if n > uint64(len(f.data))+1 {
		f.bad = true
	}
	if n == 0 || f.bad {
		return "", false
	}
	return string(f.take(int(n - 1))), true
}

func (f *fields) int32() int32   { return int32(binary.BigEndian.Uint32(f.take(4))) }
func (f *fields) uuid() [16]byte { return [16]byte(f.take(16)) }

// list reads an array, whose length is stored like a string's.
func list[T any](f *fields, item func(*fields) T) (items []T) {
	for n := f.uvarint(); n > 1 && !f.bad; n-- {
		items = append(items, item(f))
	}
	return items
}

// tags reads the tagged fields that end a structure.
func (f *fields) tags() (tagged map[uint64]*fields) {
	for n := f.uvarint(); n > 0 && !f.bad; n-- {
		tag, size := f.uvarint(), f.uvarint()
		if f.bad = f.bad || size > uint64(len(f.data)); f.bad {
			break
		}
		if tagged == nil {
			tagged = map[uint64]*fields{}
		}
		tagged[tag] = &fields{data: f.take(int(size))}
	}
	return tagged
}
