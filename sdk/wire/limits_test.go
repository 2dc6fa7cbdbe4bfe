package wire

import (
	"strings"
	"testing"
)

func TestALongReasonIsCut(t *testing.T) {
	var w ReplyWriter
	w.Reset(nil)
	w.Add(&Change{Action: Fail, Text: strings.Repeat("a", MaxText+1)})
	if got, err := ParseReply(nil, w.Finish(), 1); err != nil || len(got) != 1 || len(got[0].Text) != MaxText {
		t.Errorf("got %d changes, %v", len(got), err)
	}
}
