package settings

import (
	"encoding/json"

	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/internal/kafka"
	"github.com/kmend/kmend/stream/internal/topics"
)

const noteVersion = 1

// Note is stored with each committed offset, so that a handback can find the output,
// and a later run can tell that its selection is another, or that an output was deleted.
// Release 1 reads version 1 only, and ignores the members that it does not know.
type Note struct {
	Version   int             `json:"kmend"`
	Output    topics.Template `json:"output"`
	Elsewhere bool            `json:"elsewhere,omitempty"`
	// Selection is the tag of the selection under which the offset was committed, if there was one.
	Selection string `json:"selection,omitempty"`
	// IDs are those of the topics that have got the input's records, the dead-letter topic among them.
	IDs topics.IDs `json:"ids,omitempty"`
	// Cutover is there if kmend changes the sink itself.
	Cutover *Cutover `json:"cutover,omitempty"`
}

// Cutover says how far kmend has got with a sink that it changes through its worker.
type Cutover struct {
	// Feeds says that the sink has got, or will get from the output, all that lies before the offset.
	Feeds bool `json:"feeds,omitempty"`
	// Restore is set while kmend may have the sink stopped. It is the state that the sink had before.
	Restore string `json:"restore,omitempty"`
	// Leaving says that it is a handback which has set Restore.
	Leaving bool `json:"leaving,omitempty"`
}

// NoteFor returns the note of a stream with this output.topic.
func NoteFor(output string) Note { return Note{Output: topics.Template(output)} }

func (n Note) String() string {
	n.Version = noteVersion
	text, _ := json.Marshal(n) // plain fields cannot fail
	return string(text)
}

// ReadNote returns false for what is none, such as the metadata of offsets that a tool has reset.
func ReadNote(text string) (n Note, ok bool) {
	err := json.Unmarshal([]byte(text), &n)
	return n, err == nil && n.Version == noteVersion
}

// CheckNotes refuses a group whose offsets a later kmend has committed. Taken for none, its notes
// would be overwritten, and with them what they say of the output and of a stopped sink.
func CheckNotes(group string, notes map[kafka.Partition]string) error {
	for _, text := range notes {
		if n, _ := ReadNote(text); n.Version > noteVersion {
			return explain.Refusedf("a later kmend has committed the offsets of group %s, with notes of version %d; use that one", explain.Text(group), n.Version)
		}
	}
	return nil
}
