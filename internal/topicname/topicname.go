// Package topicname knows the names that Kafka allows, and the topics to which Kafka or a registry gives a meaning.
package topicname

import (
	"slices"
	"strings"
)

const (
	// Metadata is KRaft's log, which is never written.
	Metadata = "__cluster_metadata"
	// RemoteMetadata exists only in a cluster with tiered storage.
	RemoteMetadata = "__remote_log_metadata"
	// ConfluentTierState exists only in a cluster with Confluent's tiered storage.
	ConfluentTierState = "_confluent-tier-state"
	// Schemas is where a Schema Registry keeps its schemas, in one partition.
	Schemas = "_schemas"
)

// ConsumerOffsets holds the positions of consumer groups.
const ConsumerOffsets = "__consumer_offsets"

// Internal reports whether brokers themselves parse a topic's records.
func Internal(topic string) bool {
	return slices.Contains([]string{Metadata, ConsumerOffsets, "__transaction_state", "__share_group_state", RemoteMetadata}, topic)
}

// RedrivePrefix starts the name of each topic in which a redrive keeps its progress.
const RedrivePrefix = "kmend-redrive-"

// Protected reports whether Kafka, a registry or kmend depends on each of a topic's records, and on there being no others.
func Protected(topic string) bool {
	isKmends := slices.ContainsFunc([]string{CopyPrefix, StatePrefix, RedrivePrefix}, func(prefix string) bool { return strings.HasPrefix(topic, prefix) })
	return isKmends || Internal(topic) || topic == Schemas || topic == ConfluentTierState
}

// Legal reports whether Kafka allows a topic of that name.
func Legal(name string) bool {
	for _, c := range []byte(name) {
		isLetter := 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z'
		if !isLetter && (c < '0' || c > '9') && c != '.' && c != '_' && c != '-' {
			return false
		}
	}
	return name != "" && len(name) <= 249 && name != "." && name != ".."
}
