package wiring

import (
	"github.com/kmend/kmend/internal/findings"
	"github.com/kmend/kmend/internal/receipt"
)

// Backup is what rewrite --backup asks for.
type Backup struct {
	Path string
	// OtherFiles are those that the command writes too, and that must not be the backup.
	OtherFiles []string
	// OnKept gets the file's full path at the end of the run, if it holds any batch.
	OnKept func(path string)
}

// Undo is what kmend undo asks for.
type Undo struct {
	// Path is that of the backup.
	Path   string
	DryRun bool
	// AllowKeyChange puts back keys also where the cleaner has been.
	AllowKeyChange bool
	// Receipt has no path unless one is asked for.
	Receipt receipt.Options
	// Confirm, if set, gets the counts of a dry run, and says whether the undo may write.
	Confirm func(trial findings.Undone) (bool, error)
	OnLeft  func(findings.NotUndone)
	// OnDone is called if the undo ends without an error.
	OnDone func(findings.Undone)
}
