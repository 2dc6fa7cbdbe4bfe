package findings

// Unit is what one worker reads from start to end: a segment file, or a
// partition that a broker serves.
type Unit struct {
	Topic     string
	Partition int32
	// File is empty where records come from a broker.
	File string

	account Account // the lock of the unit's report guards it
}

// Problem returns a problem that concerns the unit.
func (u *Unit) Problem(reason Reason, message string) Problem {
	return Problem{Reason: reason, Message: message, File: u.File, Topic: u.Topic, Partition: new(u.Partition)}
}

// Account is what happened to one unit.
type Account struct {
	Fates Tally
	// ReadToEnd says that reading got to the unit's end, and Faults counts the
	// parts that could not be read on the way.
	ReadToEnd bool
	Faults    int
	// Decoded spans the batches that the selection did not rule out. It is nil if there were none.
	Decoded *OffsetRange
	// Matched and Changed are kept only after [Report.KeepOffsets].
	Matched, Changed OffsetRanges
}

// Complete reports whether every batch was read and sound.
func (a *Account) Complete() bool { return a.ReadToEnd && a.Faults == 0 }

// OffsetRange is a first and a last offset.
type OffsetRange = [2]int64

// OffsetRanges are the offsets of some records.
type OffsetRanges []OffsetRange

// Add adds an offset, to the last range if it follows that.
func (r *OffsetRanges) Add(offset int64) {
	if n := len(*r); n > 0 && (*r)[n-1][1] == offset-1 {
		(*r)[n-1][1] = offset
		return
	}
	*r = append(*r, OffsetRange{offset, offset})
}
