package scan

import (
	"io"
	"strings"
	"testing"

	"github.com/kmend/kmend/internal/batch"
	"github.com/kmend/kmend/internal/findings"
	"github.com/kmend/kmend/internal/segment"
)

func TestFaultProblem(t *testing.T) {
	unit := &findings.Unit{Topic: "t", Partition: 2, File: "f"}
	for err, want := range map[error]findings.Reason{
		batch.ErrChecksum: findings.BadCRC, segment.ErrTruncated: findings.Truncated, batch.ErrTooMany: findings.TooLarge,
		batch.ErrTooLarge: findings.TooLarge, &segment.IOError{Err: io.ErrClosedPipe}: findings.Unreadable, io.ErrUnexpectedEOF: findings.Corrupt,
	} {
		if p := FaultProblem(unit, segment.Fault{Position: 7, Size: 80, Err: err}); p.Reason != want || p.Position != 7 || p.Offset != nil || *p.Partition != 2 {
			t.Errorf("%v: %+v", err, p)
		}
	}
	p := FaultProblem(unit, segment.Fault{Size: 80, Err: batch.ErrChecksum, Header: &batch.Header{FirstOffset: 4, LastOffset: 6}})
	if *p.Offset != 4 || !strings.HasSuffix(p.Message, findings.RunRepair) ||
		p.WithoutAdvice().Message != "offsets 4 to 6, 80 bytes not read: the batch's CRC does not match its bytes" {
		t.Errorf("%+v", p)
	}
}
