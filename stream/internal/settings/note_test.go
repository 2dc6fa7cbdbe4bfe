package settings

import "testing"

// Any client may commit any text beside an offset, and what kmend reads of it is committed again.
func FuzzReadNote(f *testing.F) {
	f.Add(`{"kmend":1,"output":"clean.${topic}","selection":"tag","ids":{"a":"b"},"cutover":{"feeds":true,"restore":"PAUSED"}}`)
	f.Add(`{"kmend":2}`)
	f.Add("null")
	f.Fuzz(func(t *testing.T, text string) {
		note, ok := ReadNote(text)
		if !ok {
			return
		}
		if again, ok := ReadNote(note.String()); !ok || again.String() != note.String() || again.Output != note.Output {
			t.Errorf("%s is read again as %s", note, again)
		}
	})
}
