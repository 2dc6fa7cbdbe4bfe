package scan

import (
	"errors"
	"fmt"

	"github.com/kmend/kmend/internal/batch"
	"github.com/kmend/kmend/internal/findings"
	"github.com/kmend/kmend/internal/segment"
)

// FaultProblem words a range of a unit that was not read.
func FaultProblem(unit *findings.Unit, f segment.Fault) findings.Problem {
	reason := findings.Corrupt
	cause := f.Err.Error()
	_, isIOError := errors.AsType[*segment.IOError](f.Err)
	switch {
	case isIOError:
		reason = findings.Unreadable
	case errors.Is(f.Err, batch.ErrChecksum):
		reason = findings.BadCRC
	case errors.Is(f.Err, segment.ErrTruncated):
		reason = findings.Truncated
		cause += "; after a crash, the broker's next start cuts such a tail off"
	case errors.Is(f.Err, batch.ErrTooMany):
		reason = findings.TooLarge
	case errors.Is(f.Err, batch.ErrTooLarge):
		reason = findings.TooLarge
		cause = fmt.Sprintf("the batch exceeds the limit of %d MiB, stored or decompressed", batch.MaxSize>>20)
	}
	problem := unit.Problem(reason, fmt.Sprintf("%d bytes not read: %s", f.Size, cause))
	problem.Position = f.Position
	if h := f.Header; h != nil {
		problem.Offset = new(h.FirstOffset)
		problem.Message = fmt.Sprintf("offsets %d to %d, %s", h.FirstOffset, h.LastOffset, problem.Message)
	}
	if reason == findings.BadCRC {
		return problem.Advise("damage is never given a new CRC, so " + findings.RunRepair)
	}
	return problem
}
