package findings

// RunRepair is the advice for damage in a log dir.
const RunRepair = "run kmend repair, or restore this replica from another"

// RepairWay is the stable code of a way to mend damage.
type RepairWay string

// The ways. All but the last two leave every record as it was written.
const (
	FromReplica   RepairWay = "replica"
	FlippedBit    RepairWay = "flipped_bit"
	Framing       RepairWay = "framing"
	RestoreOffset RepairWay = "offset"
	RestoreEpoch  RepairWay = "epoch"
	RemoveFile    RepairWay = "remove"
	RebuildFile   RepairWay = "rebuild"
	CutTail       RepairWay = "cut"
	SkipBatches   RepairWay = "skip"
)

// DamagePlace is where in a log dir damage lies. A file in the root has no partition.
type DamagePlace struct {
	File      string `json:"file"`
	Position  int64  `json:"position"`
	Topic     string `json:"topic,omitempty"`
	Partition *int32 `json:"partition,omitempty"`
}

// Repair is one step of a repair's plan.
type Repair struct {
	Way     RepairWay `json:"way"`
	Message string    `json:"message"`
	// Rescan says that the batches come from a replica which may have missed a rewrite.
	Rescan bool `json:"rescan,omitempty"`
	DamagePlace
}

// Loss is a range of offsets whose records cannot be restored.
type Loss struct {
	FirstOffset int64 `json:"first_offset"`
	LastOffset  int64 `json:"last_offset"`
	// Skipped says that consumers pass over them after the repair.
	Skipped bool   `json:"skipped"`
	Message string `json:"message"`
	DamagePlace
}

// RepairPlan is what a repair would do, and what it cannot bring back.
type RepairPlan struct {
	Repairs []Repair
	Losses  []Loss
}
