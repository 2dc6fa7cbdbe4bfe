package kraft

import (
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"slices"
)

const (
	registerBrokerRecord   = 0
	unregisterBrokerRecord = 1
	partitionRecord        = 3
	partitionChangeRecord  = 5

	logDirsTag     = 0 // of a registration
	replicasTag    = 2 // of a change
	directoriesTag = 8 // of a change
)

// newestVersions are those of Kafka 4.4.
var newestVersions = map[uint64]uint64{registerBrokerRecord: 4, unregisterBrokerRecord: 0, partitionRecord: 2, partitionChangeRecord: 2}

// Placement says where the cluster keeps its replicas.
type Placement struct {
	Brokers map[int32]Broker
	// Partitions are by topic id and number.
	Partitions map[[16]byte]map[int32]Partition
}

// Broker is a registered broker.
type Broker struct {
	Host string // of its first listener
	// LogDirs is empty before Kafka 3.7.
	LogDirs [][16]byte
}

// Partition has a directory for each replica, or none. Those being added or removed are among them.
type Partition struct {
	Replicas    []int32
	Directories [][16]byte
}

// Placement fails if a record about it could not be read. Topics' settings do not depend on those.
func (m *Metadata) Placement() (*Placement, error) { return &m.placement, m.placementErr }

// Topics returns the names of all topics, in order.
func (m *Metadata) Topics() []string { return slices.Sorted(maps.Keys(m.ids)) }

// IsDirectory tells a log dir's id from the first hundred, which mean unassigned, lost or migrating.
func IsDirectory(id [16]byte) bool {
	return binary.BigEndian.Uint64(id[:]) != 0 || binary.BigEndian.Uint64(id[8:]) >= 100
}

func (p *Placement) apply(kind, version uint64, f *fields) error {
	if version > newestVersions[kind] {
		return fmt.Errorf("a metadata record of type %d has version %d, which is newer than this program", kind, version)
	}
	switch id := f.int32(); kind {
	case registerBrokerRecord:
		p.Brokers[id] = readBroker(version, f)
	case unregisterBrokerRecord:
		delete(p.Brokers, id)
	case partitionRecord:
		topic := f.uuid()
		if p.Partitions[topic] == nil {
			p.Partitions[topic] = map[int32]Partition{}
		}
		p.Partitions[topic][id] = readPartition(version, f)
	case partitionChangeRecord:
		topic := f.uuid()
		partition, known := p.Partitions[topic][id]
		if !known {
			return errors.New("a metadata record changes a partition that is not there")
		}
		tags := f.tags()
		if replicas := tags[replicasTag]; replicas != nil {
			// Kafka leaves the directories out if their list stays the same.
			partition.Replicas = list(replicas, (*fields).int32)
			f.bad = f.bad || replicas.bad
		}
		if directories := tags[directoriesTag]; directories != nil && version >= 1 {
			partition.Directories = list(directories, (*fields).uuid)
			f.bad = f.bad || directories.bad
		}
		p.Partitions[topic][id] = partition
	}
	if f.bad {
		return errMalformed
	}
	return nil
}

func readBroker(version uint64, f *fields) (b Broker) {
	if version >= 2 {
		f.take(1) // whether it is migrating
	}
	f.take(16 + 8) // incarnation and epoch
	hosts := list(f, func(f *fields) string {
		f.text()
		host, _ := f.text()
		f.take(2 + 2) // port and protocol
		f.tags()
		return host
	})
	if len(hosts) > 0 {
		b.Host = hosts[0]
	}
	list(f, func(f *fields) any { // features
		f.text()
		f.take(2 + 2)
		return f.tags()
	})
	f.text()                         // rack
	f.take(1 + int(min(version, 1))) // fenced, and shutting down
	if dirs := f.tags()[logDirsTag]; dirs != nil {
		b.LogDirs = list(dirs, (*fields).uuid)
		f.bad = f.bad || dirs.bad
	}
	return b
}

func readPartition(version uint64, f *fields) (p Partition) {
	p.Replicas = list(f, (*fields).int32)
	for range 3 { // in sync, being removed, being added
		list(f, (*fields).int32)
	}
	f.take(4 + 4 + 4) // the leader, and two epochs
	if version >= 1 {
		p.Directories = list(f, (*fields).uuid)
	}
	return p
}
