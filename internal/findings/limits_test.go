package findings

import (
	"strconv"
	"testing"
)

func TestKindsBeyondTheLimitsShareARow(t *testing.T) {
	const beyond = 5
	r := NewReport(Search, Listener{})
	for i := range maxLetterKinds + beyond {
		r.CountLetter("t", LetterKind{Exception: strconv.Itoa(i)}, SentBack)
	}
	if len(r.letters) != maxLetterKinds+1 || r.letters[otherLetters].Total() != beyond {
		t.Errorf("%d kinds of dead letters, and the others are %v", len(r.letters), r.letters[otherLetters])
	}
	for i := range maxDetectionRows + beyond {
		r.AddDetected([]Detected{{Topic: "t", Field: strconv.Itoa(i), Rule: "r"}})
	}
	if others := r.detections[detectionKey{"t", otherFields, "r"}]; len(r.detections) != maxDetectionRows+1 || others.records != beyond {
		t.Errorf("%d rows of detections, and the others are %v", len(r.detections), others)
	}
}
