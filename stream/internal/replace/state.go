package replace

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/kmend/kmend/internal/kafka"
	"github.com/kmend/kmend/internal/topicname"
)

const (
	stateVersion = 1
	// maxStateBytes is the most that a state may take before compression.
	maxStateBytes = 4 << 20
)

// phase says which topic holds every record, and what is left to do.
type phase string

const (
	// copying: the original is whole, and no run has asked for its deletion.
	copying phase = "copying"
	// deleting: the copy is verified, and a request to delete the doomed topic may be on its way. There is no way back.
	deleting phase = "deleting"
	// filling: only the copy is whole.
	filling phase = "filling"
	// disturbed: the topic is not what kmend has made of it, and may hold a client's records.
	disturbed phase = "disturbed"
	// opening: the new topic is verified and has its groups' offsets, but not its settings.
	opening phase = "opening"
	// done and undone: only kmend's own topics are left. No run begins anew in this state
	// topic, since a request to delete it may be on its way.
	done   phase = "done"
	undone phase = "undone"
)

// state is all that a run needs to finish another's work. It holds no record and no secret.
type state struct {
	Version int    `json:"version"`
	Topic   string `json:"topic"`
	Phase   phase  `json:"phase"`
	// Job tells selections and plugins apart.
	Job         string `json:"job"`
	KeepOffsets bool   `json:"keep_offsets"`

	OldID    string            `json:"old_id"`
	Replicas [][]int32         `json:"replicas"`
	Settings map[string]string `json:"settings"`
	// Held are the settings of the original that kmend changes.
	Held []string `json:"held"`
	// Working are the settings of the copy, and of the new topic until it is full.
	Working map[string]string `json:"working"`
	// BatchBytes bounds the batches that kmend builds.
	BatchBytes int `json:"batch_bytes"`

	CopyID string `json:"copy_id,omitempty"`
	NewID  string `json:"new_id,omitempty"`
	// Doomed is the id of the topic to delete. Taken says, for each of its partitions,
	// up to where its records are in the copy, and is empty while none are.
	Doomed string  `json:"doomed_id,omitempty"`
	Taken  []int64 `json:"taken,omitempty"`
	// Producers are the producer ids under which kmend has written.
	Producers []int64 `json:"producers"`
	// Layers are the parts of the copy: the original's records, and then each lot that clients have written since.
	Layers  []layer `json:"layers,omitempty"`
	Foreign int64   `json:"foreign,omitempty"`
	// Groups has the offsets of each group, by partition.
	Groups map[string]map[int32]position `json:"groups,omitempty"`
}

// layer has a piece for each partition.
type layer []piece

// piece is the offsets of the copy from From up to To, which belong in the new topic from At on.
// They may follow what an interrupted run has left in the copy, so At may be below From.
type piece struct {
	From int64 `json:"from"`
	To   int64 `json:"to"`
	At   int64 `json:"at"`
	digest
}

func (p piece) end() int64 { return p.At + p.To - p.From }

// position is a group's offset in the original and in the new topic.
type position struct {
	Old      int64  `json:"old"`
	New      int64  `json:"new"`
	Metadata string `json:"metadata,omitempty"`
}

// ends returns those of the new topic once it is full.
func (s *state) ends() []int64 {
	ends := make([]int64, len(s.Replicas))
	for _, l := range s.Layers {
		for id, p := range l {
			ends[id] = p.end()
		}
	}
	return ends
}

func partitionsOf(topic string, n int) []kafka.Partition {
	partitions := make([]kafka.Partition, n)
	for id := range partitions {
		partitions[id] = kafka.Partition{Topic: topic, ID: int32(id)}
	}
	return partitions
}

func (s *state) encode() []byte {
	data, _ := json.Marshal(s) // it has no value that JSON lacks
	return data
}

// parseState refuses whatever this version of kmend would not have written for the topic.
func parseState(data []byte, topic string) (*state, error) {
	var head struct{ Version int }
	if err := json.Unmarshal(data, &head); err != nil {
		return nil, errors.New("it is no state of kmend's")
	}
	if head.Version != stateVersion {
		return nil, fmt.Errorf("it has version %d, and this kmend knows version %d; use the kmend that began the replace", head.Version, stateVersion)
	}
	s := new(state)
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	if decoder.Decode(s) != nil {
		return nil, errors.New("it has a field that this kmend does not know, or one of another type")
	}
	if s.Topic != topic {
		return nil, errors.New("it is about another topic")
	}
	return s, s.check()
}

func (s *state) check() error {
	copied := slices.Contains([]phase{deleting, filling, disturbed, opening, done}, s.Phase)
	switch {
	case !copied && s.Phase != copying && s.Phase != undone:
		return errors.New("its phase is unknown")
	case s.OldID == "" || s.BatchBytes <= 0 || s.Working == nil:
		return errors.New("it lacks the topic's id or settings")
	case len(s.Replicas) == 0 || slices.ContainsFunc(s.Replicas, func(brokers []int32) bool { return len(brokers) == 0 }):
		return errors.New("it lacks the topic's replicas")
	case copied && (s.CopyID == "" || len(s.Layers) == 0):
		return errors.New("it does not describe the copy")
	case s.Phase == deleting && (s.Doomed == "" || s.Doomed == s.CopyID || s.Doomed == s.OldID && len(s.Taken) != len(s.Replicas)):
		return errors.New("it does not describe the topic to delete")
	case slices.ContainsFunc(s.Producers, func(id int64) bool { return id < 0 }): // clients' records would pass for kmend's
		return errors.New("it has a negative producer id")
	}
	for n, l := range s.Layers {
		if len(l) != len(s.Replicas) {
			return errors.New("a part of the copy has another number of partitions than the topic")
		}
		for id, p := range l {
			follows := n == 0 && p.At == p.From || n > 0 && p.At == s.Layers[n-1][id].end() && p.From >= s.Layers[n-1][id].To
			if !follows || p.From < 0 || p.To < p.From || p.Records < 0 || p.Records > p.To-p.From {
				return errors.New("the offsets of the copy contradict each other")
			}
		}
	}
	for _, positions := range s.Groups {
		for id, p := range positions {
			if id < 0 || int(id) >= len(s.Replicas) || p.Old < 0 || p.New < 0 {
				return errors.New("a group's offset is outside the topic")
			}
		}
	}
	return nil
}

// whereabouts says where the records are. s is nil if a run has not got as far as its first state.
func (s *state) whereabouts(topic string) string {
	staging := topicname.Copy(topic)
	switch {
	case s == nil || s.Phase == undone:
		return fmt.Sprintf("topic %s is as it was, and kmend's own topics remain", topic)
	case s.Phase == copying:
		return fmt.Sprintf("topic %s has all its records, but its retention may be off, and its producers may get \"message too large\"", topic)
	case s.Phase == deleting:
		return fmt.Sprintf("topic %s keeps producers out, with \"message too large\", or is deleted, and its mended records are in topic %s; delete neither", topic, staging)
	case s.Phase == opening:
		return fmt.Sprintf("topic %s has all its mended records, as has topic %s, but may lack its settings", topic, staging)
	case s.Phase == done:
		return fmt.Sprintf("topic %s is replaced, and kmend's own topics remain", topic)
	}
	return fmt.Sprintf("topic %s is missing or incomplete, and its mended records are in topic %s; delete neither", topic, staging)
}
